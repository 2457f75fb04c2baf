"""Commands that ask a model take an archive in its place."""

from pathlib import Path
from typing import TYPE_CHECKING

import pml_face
from pml_face.cli.options import NamingFlags, ReadingFlags, given
from pml_face.files.kinds import is_archive

if TYPE_CHECKING:
    from pml_face.people import Recognizer


def open_recognizer(
    path: Path, naming: NamingFlags | None, reading: ReadingFlags | None
) -> "Recognizer":
    options = given(naming, reading)
    if is_archive(path):
        return pml_face.Archive(path, **options).recognizer()
    return pml_face.Recognizer.load(path, **options)
