"""Opening a model or an archive, for the jobs that take either."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pml_face.files.kinds import is_archive

if TYPE_CHECKING:
    from pml_face.people import PeopleStore

log = logging.getLogger(__name__)


def open_people(
    path: str | os.PathLike[str], *, create: bool = False, **options: Any
) -> "PeopleStore":
    """Open the people of a model file or of an archive. Each change is saved at once.

    With `create`, a `.pmla` file that is missing becomes an empty archive.
    `options` are those of `Recognizer.load`.
    """
    # Imported here, so that a model does not wait for the archive's modules.
    if is_archive(Path(path)):
        from pml_face.archive import Archive

        if create and not Path(path).exists():
            log.info("%s is new, and has no videos yet", path)
            Archive.create(path)
        return Archive(path, **options).recognizer()
    from pml_face.people.saved_model import SavedModel

    return SavedModel(Path(path), **options)
