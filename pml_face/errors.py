"""The errors that users can act on. Each message is one line that names its cause."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class PmlFaceError(Exception):
    """Base of every error that pml-face raises on purpose."""


class UsageError(PmlFaceError, ValueError):
    """A setting or an argument is wrong."""


class ClipError(PmlFaceError):
    """One clip cannot be used. Work on other clips can go on."""

    def __init__(self, clip: str, reason: str) -> None:
        super().__init__(clip, reason)
        self.clip, self.reason = clip, reason

    def __str__(self) -> str:
        return f"{self.clip}: {self.reason}"

    def to_json(self) -> dict[str, str]:
        return {"clip": self.clip, "message": self.reason}


class UnreadableClipError(ClipError):
    """The clip is missing, damaged, of an unknown kind or beyond the limits."""


class NoPictureError(UnreadableClipError):
    """The file has no video stream, as with an audio recording."""


class NoFaceError(ClipError):
    """The clip was read, and shows no face."""


class DataError(PmlFaceError, ValueError):
    """A data set, table or array does not hold what the job needs."""


class NotFoundError(DataError):
    """An archive has no such track, group, person or video."""


class OutputError(DataError):
    """Writing an output would replace something that the user may want to keep."""


class ModelFileError(PmlFaceError):
    """A model file cannot be opened."""


class ArchiveError(PmlFaceError):
    """An archive cannot be opened or written."""


class NotAnArchiveError(ArchiveError):
    """A file is of another kind, or so damaged that nothing shows it to be an archive."""


class NewerArchiveError(ArchiveError):
    """An archive was saved in a later format than this version reads."""


class WeightsError(PmlFaceError):
    """A network's weights are missing, broken or not the ones that a model was trained with."""


class ResourceError(PmlFaceError):
    """A device, cluster or optional package that was asked for is not there."""


@contextmanager
def confined_to(clip: str) -> Iterator[None]:
    """Re-raise an unexpected error as this clip's `UnreadableClipError`, so others can go on.

    A full disk or a missing library is no fault of the clip, and is let through.
    """
    try:
        yield
    except Exception as error:
        if interruption := _interruption_behind(error):
            raise interruption from None
        is_disk_full = isinstance(error, OSError) and error.errno in _NO_ROOM
        if is_disk_full or isinstance(error, PmlFaceError | ImportError):
            raise
        if isinstance(error, MemoryError):
            raise UnreadableClipError(clip, "memory ran out while it was read") from error
        reason = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
        raise UnreadableClipError(clip, f"it could not be read ({reason})") from error


def _interruption_behind(error: BaseException | None) -> BaseException | None:
    """Return the `KeyboardInterrupt` or the like that led to this error, if there was one.

    Ctrl-C can land anywhere, even in a lock, and the clean-up after it may then fail.
    """
    while isinstance(error, Exception | GeneratorExit):
        error = error.__context__
    return error
