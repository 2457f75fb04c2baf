"""Following a drawn box by its pixels."""

import cv2
import numpy as np
import pytest

from pml_face import Clip
from pml_face.errors import UsageError
from pml_face.redaction import drawn_boxes
from pml_face.redaction.drawn_boxes import follow
from tests.support.videos import encode, sliding_patch, where_the_patch_is

FPS = 25


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """A patch swings for 14 s, with a flash at 12 s. Then comes another shot."""
    times = (np.arange(15 * FPS) / FPS).tolist()
    frames = sliding_patch(times)
    frames[12 * FPS] = np.full_like(frames[0], 255)
    frames[14 * FPS :] = [cv2.flip(frames[0], 0) // 3] * FPS
    return Clip(encode(tmp_path_factory.mktemp("patch") / "a.mp4", frames, times=times))


def worst_error(path, start, end):
    times, rows = np.arange(start, end, 1 / FPS), np.array(path)
    found = np.column_stack([np.interp(times, rows[:, 0], edge) for edge in rows.T[1:]])
    return abs(found - [where_the_patch_is(time) for time in times]).max()


@pytest.mark.parametrize(("time", "until"), [(1, 3), (3, 1), (11, 13), (13, 11), (2, 0)])
def test_a_box_follows_its_pixels_either_way_in_few_keyframes(clip, time, until):
    found = follow(clip, where_the_patch_is(time), time, until)
    start, end = sorted((time, until))
    assert (found.path[0][0], found.path[-1][0], found.is_lost) == (start, end, False)
    assert worst_error(found.path, start, end) < 0.02
    assert len(found.path) < FPS


def test_a_box_starts_from_the_frame_on_screen_and_is_lost_at_a_cut(clip):
    found = follow(clip, where_the_patch_is(13), 13.03, 15)
    assert (found.path[0][0], found.path[-1][0], found.is_lost) == (13, 14 - 1 / FPS, True)


def test_little_memory_gives_the_same_path_backwards(clip, monkeypatch):
    wanted = follow(clip, where_the_patch_is(1), 1, 0)
    monkeypatch.setattr(drawn_boxes, "_MOST_HELD", 7 * 320 * 180)
    assert follow(clip, where_the_patch_is(1), 1, 0) == wanted


def test_a_box_with_no_area_in_the_frame_is_refused(clip):
    for box in [(0.5, 0.5, 0.4, 0.6), (1.1, 0.1, 1.3, 0.3)]:
        with pytest.raises(UsageError, match="left before right"):
            follow(clip, box, 0, 1)
