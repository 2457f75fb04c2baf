"""Learning the map W, with no need for scikit-learn: its whitening start, and PML's descents."""
