"""Finding a network's weights, and running it on a CPU or a GPU."""
