"""Mapping boxes between a photo as stored and as shown, for EXIF orientations 1 to 8."""

from typing import TypeAlias

#: Left, top, right and bottom, as fractions of the picture.
Box: TypeAlias = tuple[float, float, float, float]

#: The quarter turns, anticlockwise, that follow any mirroring.
TURNS = {1: 0, 2: 0, 3: 2, 4: 2, 5: 1, 6: 3, 7: 3, 8: 1}
MIRRORED = (2, 4, 5, 7)


def with_turns(orientation: int, turns: int) -> int:
    """Return the EXIF orientation with the same mirroring and `turns` quarter turns."""
    alike = (each for each in TURNS if (each in MIRRORED) == (orientation in MIRRORED))
    return next(each for each in alike if TURNS[each] == turns)


def as_shown(box: Box, orientation: int) -> Box:
    """Map a box from the stored image to the displayed one."""
    left, top, right, bottom = box
    if orientation in MIRRORED:
        left, right = 1 - right, 1 - left
    for _ in range(TURNS[orientation]):
        left, top, right, bottom = top, 1 - right, bottom, 1 - left
    return left, top, right, bottom


def as_stored(box: Box, orientation: int) -> Box:
    """Map a box from the displayed image to the stored one.

    Each orientation is its own inverse, apart from the two plain quarter turns.
    """
    return as_shown(box, {6: 8, 8: 6}.get(orientation, orientation))
