"""Telling an archive from a model, without loading the code for either."""

from pathlib import Path

_SQLITE = b"SQLite format 3\0"


def is_archive(path: Path) -> bool:
    """Return whether a file is an archive, by its first bytes or else by its suffix.

    The file is not validated: opening it says what is wrong with it.

    Ask before the archive is in use: closing a file drops this process's SQLite locks on it.
    """
    if path.is_file():
        with path.open("rb") as file:
            if (opening := file.read(len(_SQLITE))) == _SQLITE or opening.startswith(b"PK"):
                return opening == _SQLITE
    return path.suffix.lower() == ".pmla"
