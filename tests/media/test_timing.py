"""Rates, edit lists and fields, as cameras and editors write them."""

from fractions import Fraction

import av
import numpy as np
import pytest

from pml_face.media import Clip, read_frames
from pml_face.media.fingerprint import Fingerprint
from pml_face.media.timebase import Timebase
from pml_face.media.video import Video
from pml_face.media.video_copy import write_part
from tests.support.videos import ANN, BOB, blank, encode, frames_of, remux

TICKS = np.arange(120)
JITTER = np.random.default_rng(0).integers(-1, 2, 120)


@pytest.mark.parametrize(
    ("times", "rate"),
    [
        (TICKS / 30 + JITTER / 120, 30),
        (np.delete(TICKS, 57) / 30, 30),
        (TICKS / 30 + JITTER / 500, 30),
        (np.delete(TICKS, slice(20, 100, 3)) / 25, 25),
        (TICKS / 10, 10),
        (TICKS / 8, 8),
        (np.delete(TICKS, 30) / 16, 16),
        (np.delete(TICKS, 30) / 12.5, 12.5),
    ],
    ids=[
        "on a finer grid",
        "a dropped frame",
        "jitter",
        "many dropped",
        "even",
        "even and rare",
        "rare",
        "half",
    ],
)
def test_the_rate_is_the_one_that_most_frames_keep(tmp_path, times, rate):
    video = encode(tmp_path / "v.mp4", blank(0.1) * len(times), times=list(times - times[0]))
    assert Timebase.of(Clip(video), 5).rate == rate


@pytest.mark.parametrize("rate", [Fraction(24_000, 1001), Fraction(30_000, 1001), Fraction(18), 50])
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_an_even_rate_is_exact(tmp_path, rate, suffix):
    with av.open(str(path := tmp_path / f"v.{suffix}"), "w") as container:
        stream = container.add_stream("libx264", rate, width=160, height=160)
        for image in blank(4):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode(None))
    assert Timebase.of(Clip(path), 5).rate == rate


def test_a_trim_by_an_edit_list_is_no_damage(tmp_path):
    whole = encode(
        tmp_path / "whole.mp4",
        frames_of(ANN, 4) + frames_of(BOB, 2),
        tweak=lambda s: s.options.update(g="10"),
    )
    warnings = []
    frames = list(read_frames(Clip(remux(whole, tmp_path / "t.mp4", skip=4.3)), 5, warnings.append))
    assert (warnings, frames[-1].until) == ([], pytest.approx(1.7, abs=0.11))


def test_a_cut_of_interlaced_video_is_not_combed(tmp_path):
    def combed(image):
        return np.abs(image[2::2].astype(int) - image[1:-1:2]).mean()

    def interlace(stream):
        stream.options.update(flags="+ildct+ilme")

    still, frames = frames_of(ANN, 0.1)[0], []
    for step in range(0, 80, 8):
        frames.append(frame := np.roll(still, step, axis=1))
        frame[1::2] = np.roll(still, step + 4, axis=1)[1::2]
    source = encode(tmp_path / "v.mkv", frames, tweak=interlace)
    write_part(Clip(source), cut := tmp_path / "cut.mp4", 0.2, 0.8)
    written = [frame.image for frame in read_frames(Clip(cut), 100)]
    assert len(written) == 6
    assert max(map(combed, written)) < 0.6 * combed(frames[0])


@pytest.mark.parametrize(
    ("codec", "first", "second"),
    [
        ("libx264", "mp4", "ts"),
        ("libx265", "mkv", "ts"),
        ("mpeg2video", "ts", "mkv"),
        ("mpeg4", "avi", "mp4"),
        ("libvpx-vp9", "webm", "mp4"),
    ],
)
def test_a_fingerprint_follows_the_pictures_and_not_the_container(tmp_path, codec, first, second):
    def fingerprint(path):
        with Video(path) as video:
            return Fingerprint.of(video)

    times = [number / 25 for number in range(30)] if codec == "mpeg2video" else None
    ann, bob = (
        encode(tmp_path / f"{who}.{first}", blank(2) + frames_of(who, 1), codec, times=times)
        for who in (ANN, BOB)
    )
    assert (
        fingerprint(remux(ann, tmp_path / f"copy.{second}")).relation_to(fingerprint(ann)) == "same"
    )
    assert fingerprint(bob).relation_to(fingerprint(ann)) is None
