"""Reading photos into the archive. They are many and small, so a batch is one transaction."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pml_face import progress
from pml_face.archive import storing
from pml_face.archive.file.database import Database
from pml_face.archive.storing import Footage, VideoFile
from pml_face.archive.tables import recordings, setup, videos
from pml_face.archive.tables.connection import Connection
from pml_face.archive.tables.recordings import Recording
from pml_face.errors import ClipError, confined_to
from pml_face.extraction import Extractor
from pml_face.files.digests import file_digest
from pml_face.media import Clip
from pml_face.media.timebase import Timebase
from pml_face.tracking.photos import Photo, read_photo

#: The title under which progress counts them.
PHOTOS_STEP = "Photos"
_BATCH = 200


def add_photos(
    database: Database, get_extractor: Callable[[], Extractor], paths: Sequence[Path]
) -> Iterator[list[bool | ClipError]]:
    """After each batch, whether each of its photos was new, or why it could not be read."""
    with progress.task(PHOTOS_STEP, len(paths)) as update:
        for first in range(0, len(paths), _BATCH):
            hashed = list(map(_hashed, paths[first : first + _BATCH]))
            outcomes: list[bool | ClipError] = [e for e in hashed if isinstance(e, ClipError)]
            files = [each for each in hashed if isinstance(each, VideoFile)]
            with database.writing() as db:
                new = {file.clip: file for file in files if not _is_linked(db, file)}
            outcomes += [False] * (len(files) - len(new))
            read: dict[Clip, Photo] = {}
            try:
                for clip, photo in get_extractor().each(read_photo, list(new)) if new else ():
                    if isinstance(photo, ClipError):
                        outcomes.append(photo)
                    else:
                        read[clip] = photo
                    update(first + len(outcomes) + len(read))
            finally:  # those that are finished are kept, also when the run is cancelled
                if read:
                    with database.writing() as db:
                        setup.record_networks(db, get_extractor())
                        outcomes += (_store(db, new[c], read[c]) for c in new if c in read)
            yield outcomes


def _hashed(path: Path) -> VideoFile | ClipError:
    try:
        with confined_to(str(path)):
            signs = videos.signs_of(path)
            return VideoFile(Clip(path), path.resolve(), signs, file_digest(path, remember=False))
    except ClipError as error:
        return error


def _is_linked(db: Connection, file: VideoFile) -> bool:
    """Whether the archive has these very bytes as a photo. If so, it now knows the file too."""
    video = recordings.with_digest(db, file.digest)
    if is_known := bool(video) and videos.duration_of(db, video or 0) == 0:
        storing.link(db, file, video or 0)
    return is_known


def _store(db: Connection, file: VideoFile, photo: Photo) -> bool:
    recording = Recording(photo.fingerprint, Timebase(), turns=photo.turns)
    video, is_new = storing.store(db, file, Footage([[[t]] for t in photo.tracks], 0.0, recording))
    videos.make_photo(db, video)
    return is_new
