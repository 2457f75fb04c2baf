"""Writing H.264 in MP4, marked so that a later run knows the file for its own."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import av

from pml_face.errors import UnreadableClipError
from pml_face.media.video import open_container
from pml_face.outputs import OutputKind
from pml_face.storage import replacing

_MARK = "Written by pml-face"


@contextmanager
def new_mp4(path: Path) -> Iterator[av.container.OutputContainer]:
    """A container that takes the place of `path` once the block has finished."""
    with (
        replacing(path) as scratch,
        av.open(str(scratch), "w", "mp4", options={"movflags": "+faststart"}) as container,
    ):
        container.metadata["comment"] = _MARK
        yield container


def _is_marked(path: Path) -> bool:
    try:
        with closing(open_container(path)) as container:
            return container.metadata.get("comment") == _MARK
    except UnreadableClipError:
        return False


OUR_VIDEO = OutputKind("exists and is not marked as written by pml-face", _is_marked)
