"""Listing the different people in a photo or a clip, for a user to choose from."""

from contextlib import closing
from dataclasses import dataclass, field

from pml_face.extraction import Extractor
from pml_face.extraction.main_face import people_in
from pml_face.faces import boxes
from pml_face.media import Clip, ClipLike


@dataclass(frozen=True)
class Choice:
    """One face to choose from, which `Clip(source, start=start, at=at)` selects."""

    start: float
    at: tuple[float, float]
    thumbnail: bytes = field(repr=False)


def faces_in(extractor: Extractor, clip: ClipLike) -> list[Choice]:
    """Return one choice for each person in a clip, by decreasing total face area."""
    with closing(extractor.tracks([Clip.of(clip)])) as streams:
        read, stream = next(streams)
        is_stills = read.is_stills
        tracks = [track for batch in stream for track in batch.convincing(is_stills)]
    people = people_in(read, tracks, extractor.encoder.calibration)
    people.sort(key=lambda own: -sum(boxes.sizes(track.boxes).prod(axis=1).sum() for track in own))
    firsts = (min(own, key=lambda track: track.start) for own in people)
    return [
        Choice(
            track.start, tuple(boxes.centres(track.boxes[0]).clip(0, 1).tolist()), track.thumbnail
        )
        for track in firsts
    ]
