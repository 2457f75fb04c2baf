"""Frames that nothing refers to are left out, and nothing that is read changes by it."""

import gc
import weakref
import zlib
from itertools import islice

import cv2
import numpy as np
import pytest

from pml_face.media import Clip, cut_detection, frame_skip, read_frames
from tests.support.videos import encode

RATE, FRAMES = 25, 400
CUTS = [17, 43, 44, 71, 100, 134, 166, 202, 233, 261, 299, 328, 357, 398]
FIXED = "keyint=60:scenecut=0:b-adapt=0:bframes=3"
KINDS = {
    "adaptive.mp4": ("libx264", {}),
    "fixed.mp4": ("libx264", {"x264-params": FIXED}),
    "open.mkv": ("libx264", {"x264-params": f"{FIXED}:open-gop=1"}),
    "fixed.ts": ("libx264", {"x264-params": FIXED}),
    "broadcast.ts": ("mpeg2video", {"bf": "2", "g": "15"}),
}


def shots():
    dice = np.random.default_rng(0)
    for number in range(FRAMES):
        if number == 0 or number in CUTS:
            scene = cv2.resize(dice.integers(0, 256, (6, 8, 3), np.uint8), (128, 96))
        yield np.roll(scene, number // 3, axis=1)


def make(folder, name, times=None, count=FRAMES):
    codec, options = KINDS[name]
    return encode(
        folder / name,
        list(shots())[:count],
        codec,
        times=times or [number / RATE for number in range(count)],
        tweak=lambda stream: stream.codec_context.options.update(options),
    )


@pytest.fixture
def read(monkeypatch):
    def both_ways(clip):
        """Yield the frames read and the number decoded, with frame skipping and then without."""
        for codecs in (frame_skip._CODECS, ()):
            with monkeypatch.context() as patch:
                seen, see = [], cut_detection.CutFinder.see
                patch.setattr(frame_skip, "_CODECS", codecs)
                patch.setattr(
                    cut_detection.CutFinder, "see", lambda *a, s=seen, f=see: s.append(f(*a))
                )
                frames = read_frames(clip, 5, pytest.fail)
                yield [(f.time, f.until, f.cut_at, zlib.crc32(f.image)) for f in frames], len(seen)

    return both_ways


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("part", [(None, None), (10.13, 14.5)])
def test_the_same_frames_and_cuts_come_from_fewer_decoded(tmp_path, read, name, part):
    (with_skips, few), (whole, many) = read(Clip(make(tmp_path, name), *part))
    assert with_skips == whole
    assert few < 0.9 * many
    found = {round(cut * RATE) for _, _, cut, _ in with_skips if cut is not None}
    first, last = (RATE * part[0], RATE * part[1]) if part[0] else (0, FRAMES)
    assert found >= {cut for cut in CUTS[3:] if first < cut < last}


def test_a_variable_rate_changes_nothing(tmp_path, read):
    times = np.random.default_rng(1).choice([0.02, 0.04, 0.11], FRAMES).cumsum().tolist()
    (with_skips, few), (whole, many) = read(Clip(make(tmp_path, "fixed.mp4", times)))
    assert with_skips == whole
    assert few < many


def test_broadcasts_that_are_joined_change_nothing(tmp_path, read, monkeypatch):
    # It ends just after a key frame, which must not stand in the way of the next recording's.
    monkeypatch.setitem(KINDS, "odd.ts", ("libx264", {"x264-params": f"{FIXED}:keyint=59"}))
    path = make(tmp_path, "odd.ts", count=355)
    path.write_bytes(2 * path.read_bytes())
    (with_skips, few), (whole, many) = read(Clip(path))
    assert with_skips == whole
    assert few < 0.9 * many


def test_a_gradual_refresh_changes_nothing(tmp_path, read, monkeypatch):
    gradual = "intra-refresh=1:keyint=24:scenecut=0:b-adapt=0:bframes=3"
    monkeypatch.setitem(KINDS, "gradual.ts", ("libx264", {"x264-params": gradual}))
    (with_skips, _), (whole, _) = read(Clip(make(tmp_path, "gradual.ts")))
    assert with_skips == whole


def test_with_no_room_to_go_back_every_frame_is_still_sampled(tmp_path, read, monkeypatch):
    monkeypatch.setattr(frame_skip, "_MOST_BYTES_KEPT", 20_000)
    (with_skips, _), (whole, _) = read(Clip(make(tmp_path, "fixed.mp4")))
    assert [(time, checksum) for time, *_, checksum in with_skips] == [
        (t, checksum) for t, *_, checksum in whole
    ]


@pytest.mark.parametrize("count", [1, None])
def test_a_closed_video_and_its_decoders_do_not_wait_for_the_collector(tmp_path, count):
    clip = Clip(make(tmp_path, "fixed.mp4"))
    gc.disable()
    try:
        with clip.open_video() as video:
            assert list(islice(video.sample(5), count))
        video = weakref.ref(video)
        assert video() is None
    finally:
        gc.enable()
