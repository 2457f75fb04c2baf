"""Between a photo as it is stored and as it is shown. EXIF numbers the eight ways from 1."""

from typing import TypeAlias

#: Left, top, right and bottom, as fractions of the picture.
Box: TypeAlias = tuple[float, float, float, float]

#: The quarter turns, anticlockwise, that follow any mirroring.
TURNS = {1: 0, 2: 0, 3: 2, 4: 2, 5: 1, 6: 3, 7: 3, 8: 1}
_MIRRORED = (2, 4, 5, 7)


def with_turns(orientation: int, turns: int) -> int:
    """That of a copy whose tag gives it these quarter turns instead."""
    alike = (each for each in TURNS if (each in _MIRRORED) == (orientation in _MIRRORED))
    return next(each for each in alike if TURNS[each] == turns)


def as_shown(box: Box, orientation: int) -> Box:
    left, top, right, bottom = box
    if orientation in _MIRRORED:
        left, right = 1 - right, 1 - left
    for _ in range(TURNS[orientation]):
        left, top, right, bottom = top, 1 - right, bottom, 1 - left
    return left, top, right, bottom


def as_stored(box: Box, orientation: int) -> Box:
    """Each way undoes itself, apart from the two plain quarter turns."""
    return as_shown(box, {6: 8, 8: 6}.get(orientation, orientation))
