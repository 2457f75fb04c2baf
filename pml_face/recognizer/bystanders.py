"""Speaking up when a clip's main face may not be the one that the user meant."""

import logging
from collections.abc import Iterable, Sequence

from pml_face.errors import DataError
from pml_face.extraction import ClipFeatures, Example
from pml_face.names import listing

log = logging.getLogger(__name__)

IN_A_TABLE = "list the clip in a CSV file with start, x and y"
WITH_FLAGS = "point at it with --at X,Y, and in a video with --start too"


def warn_of_others(clips: Iterable[ClipFeatures], remedy: str) -> None:
    if crowded := [clip.name for clip in clips if clip.others]:
        log.warning(
            "There are several people in %s. The one seen longest was used, or among equals the "
            "largest; for another face, %s",
            listing(crowded),
            remedy,
        )


def warn_of_strays(examples: Iterable[Example]) -> None:
    for example in examples:
        if example.entry.is_loose and example.clip.strays:
            log.warning(
                "Left out %s: no face there looks like the other photos of %s",
                listing(example.clip.strays),
                example.entry.person,
            )


def check_enrolment(examples: Sequence[Example], known_as: Iterable[str | None]) -> None:
    """Refuse a face that is known by another name, if the clip holds others to choose from."""
    for example, name in zip(examples, known_as, strict=True):
        if name in (None, example.entry.person):
            continue
        if example.clip.others:
            raise DataError(
                f"{example.clip.name} holds several people, and its main face is {name}'s; "
                f"for {example.entry.person}'s face, {WITH_FLAGS}"
            )
        log.warning("%s looks like %s", example.clip.name, name)
    warn_of_others((example.clip for example in examples), WITH_FLAGS)
    warn_of_strays(examples)
