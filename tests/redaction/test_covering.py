"""Covers, from made-up sightings."""

import numpy as np
import pytest
from pml_face.redaction.styles import covered_shares, paint

from pml_face.redaction import Added
from pml_face.redaction.covers import cover
from pml_face.redaction.sightings import FrameBoxes, Sightings

RATE, FRAMES = 25, 150
FACE = np.array([0.4, 0.4, 0.5, 0.55])
NOTHING = FrameBoxes.of((), 5)


def covered(seen_in, place=lambda frame: FACE, score=0.9, steps=(), shown_in=(), added=()):
    """The frames in which the face's true place is covered."""

    def sightings(frames):
        return FrameBoxes.of(((n, np.array([[*place(n), score]])) for n in frames), 5)

    changes = np.ones(FRAMES)
    changes[list(steps)] = 60
    seen = Sightings(np.arange(FRAMES) / RATE, changes, NOTHING, np.empty(0))
    covers = cover(seen, sightings(seen_in), sightings(shown_in), added).boxes
    return {n for n in range(FRAMES) if covered_shares(place(n)[None], covers.at(n))[0] == 1}


def test_a_cover_goes_on_both_ways_and_through_a_long_miss():
    assert covered([*range(30, 50), *range(110, 130)]) >= set(range(FRAMES))


def test_a_cover_ends_at_a_cut_but_not_at_a_flash():
    assert covered(range(60, 70), steps=[50, 80]) == set(range(50, 80))
    assert covered(range(60, 70), steps=[80, 81]) >= set(range(50, 90))


def test_a_cover_follows_a_face_out_of_the_frame():
    def leaving(frame):
        return FACE + 0.012 * frame * np.array([1, 0, 1, 0])

    assert covered(range(42), leaving) >= set(range(50))


def test_a_doubtful_face_is_covered_for_longer_if_it_was_once_sure():
    assert covered(range(60, 70), score=0.6) < covered(range(60, 70))


def test_a_face_that_is_shown_from_some_frame_on_has_no_cover_there():
    assert covered(range(20), shown_in=range(20, FRAMES)) == set(range(20))


def test_an_added_box_covers_every_frame_that_it_touches():
    assert covered([], added=[Added("a.mp4", FACE, 1.01, 1.09)]) == {25, 26, 27}


@pytest.mark.parametrize("style", ["fill", "blur", "pixels"])
@pytest.mark.parametrize("side", [40, 800])
def test_no_style_leaves_detail_at_any_size(style, side):
    squares = np.random.default_rng(0).integers(0, 2, (20, 20, 1), np.uint8) * 255
    image = np.ascontiguousarray(np.kron(squares, np.ones((side // 20, side // 20, 3), np.uint8)))
    before = image.copy()
    paint(image, np.array([[-0.1, 0, 1, 1.2], [0.2, 0.2, 0.3, 0.3]]), style)
    assert np.abs(image.astype(int) - before).mean() > 110
