"""The command line, which parses arguments, calls the library and prints the results.

Commands import the library when they run, so that `--help` and quick commands start at once.
"""

from pml_face.cli.app import main

__all__ = ["main"]
