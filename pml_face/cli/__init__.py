"""The command line, which parses arguments, calls the library and prints the results.

Commands import the library when they run, so that `--help` and quick commands start at once.
"""

import os

from pml_face.cli.app import main

# Our own threads fill the cores, and OpenCV's would spin beside them. It reads this when it loads.
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

__all__ = ["main"]
