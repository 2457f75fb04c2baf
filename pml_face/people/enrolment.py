"""Conversion of a data set into gallery members, with warnings about possibly wrong faces."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from pml_face.errors import DataError
from pml_face.extraction import Example, Extractor
from pml_face.extraction.examples import with_views
from pml_face.identity import ClipFeatures, Identifier, Member
from pml_face.names import listing

log = logging.getLogger(__name__)

IN_A_TABLE = "list the clip in a CSV file with start, x and y"
WITH_FLAGS = "point at it with --at X,Y, and in a video with --start too"


def warn_of_others(clips: Iterable[ClipFeatures], remedy: str) -> None:
    """Warn about the clips that show several people, and suggest `remedy`."""
    if crowded := [clip.name for clip in clips if clip.others]:
        log.warning(
            "There are several people in %s. The one seen longest was used, or among equals the "
            "largest; for another face, %s",
            listing(crowded),
            remedy,
        )


def members_of(
    examples: Sequence[Example],
    extractor: Extractor,
    views: int,
    known: Identifier | None = None,
    remedy: str = WITH_FLAGS,
) -> list[Member]:
    """Return the examples as gallery members, with their augmented views.

    An example that could not be read raises its error. A face that `known` identifies as somebody
    else is refused, if its clip has other faces to choose from.
    """
    clips = [example.clip for example in examples]
    if known and clips:
        found = known.distances(list(map(known.probe, clips)))
        for at in np.flatnonzero(found.is_named).tolist():
            _check(examples[at], known.gallery.names[found.nearest[at]])
    warn_of_others(clips, remedy)
    for example in examples:
        if example.entry.is_loose and example.clip.strays:
            strays, person = listing(example.clip.strays), example.entry.person
            log.warning(
                "Left out %s: no face there looks like the other photos of %s", strays, person
            )
    return [example.member for example in with_views(examples, extractor, views)]


def _check(example: Example, name: str) -> None:
    if name != example.entry.person and example.clip.others:
        raise DataError(
            f"{example.clip.name} holds several people, and its main face is {name}'s; "
            f"for {example.entry.person}'s face, {WITH_FLAGS}"
        )
    if name != example.entry.person:
        log.warning("%s looks like %s", example.clip.name, name)
