"""Writing H.264 in MP4, marked so that a later run knows the file for its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias

import av

MARK = "Written by pml-face"

#: A file to make, or an open one that can seek.
Target: TypeAlias = Path | IO[bytes]


@contextmanager
def new_mp4(target: Target) -> Iterator[av.container.OutputContainer]:
    # Moving the index to the front opens the file again, which takes a name.
    options = {"movflags": "+faststart"} if isinstance(target, Path) else {}
    place = str(target.absolute()) if isinstance(target, Path) else target
    with av.open(place, "w", "mp4", options=options) as container:
        container.metadata["comment"] = MARK
        yield container
