"""Exports for editing programs. `edit.py` counts the frames, and each other module is a format."""
