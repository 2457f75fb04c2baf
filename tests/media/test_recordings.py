"""What recorders and broadcasters really write, and annotated copies of it."""

from fractions import Fraction

import av
import numpy as np
import pytest

from pml_face.media import Clip, read_frames
from pml_face.media.video_copy import CopyOptions, write_copy
from tests.support.videos import ANN, BOB, FPS, encode, frames_of

RATE, CLOCK_WRAP = 48_000, 2**33 / 90_000


def read(path):
    warnings = []
    return list(read_frames(Clip(path), 5, warnings.append)), warnings


def recording(path, start=0, layout="mono", sound="aac", sound_for=2.0, **options):
    """Two seconds of picture, with a beep at the start of the second one."""
    with av.open(str(path), "w", **options) as container:
        video = container.add_stream("libx264", FPS, width=160, height=160)
        audio = container.add_stream(sound, RATE, layout=layout)
        for number, image in enumerate(frames_of()):
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame.pts, frame.time_base = round(start * FPS) + number, Fraction(1, FPS)
            container.mux(video.encode(frame))
        time = np.arange(round(sound_for * RATE)) / RATE
        beep = (np.sin(5000 * time) * (abs(time - 1.1) < 0.1) / 2).astype("f4")
        frame = av.AudioFrame.from_ndarray(
            np.tile(beep, (audio.layout.nb_channels, 1)), "fltp", layout
        )
        frame.sample_rate, frame.pts = RATE, round(start * RATE)
        container.mux([*video.encode(None), *audio.encode(frame), *audio.encode(None)])
    return path


def joined(path, *parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


def annotated(source):
    write_copy(Clip(source), target := source.with_name("copy.mp4"), lambda *_: None, CopyOptions())
    return target


def beeps_and_length(path):
    with av.open(str(path)) as container:
        frames = list(container.decode(audio=0))
    loud = np.array([frame.time for frame in frames if np.abs(frame.to_ndarray()).max() > 0.1])
    return loud[np.diff(loud, prepend=-1) > 0.3].tolist(), frames[-1].time


def test_a_second_video_stream_is_warned_of(tmp_path):
    with av.open(str(tmp_path / "two.mkv"), "w") as container:
        streams = [container.add_stream("libx264", FPS, width=160, height=160) for _ in "ab"]
        for stream, images in zip(streams, (frames_of(), frames_of(BOB)), strict=True):
            for image in images:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
            container.mux(stream.encode(None))
    assert read(tmp_path / "two.mkv")[1] == [
        "it holds 2 video streams, and only stream 0 was read; --stream chooses among 0, 1"
    ]
    for stream, person in enumerate([ANN, BOB]):
        warnings = []
        (first, *_) = read_frames(Clip(tmp_path / "two.mkv", stream=stream), 5, warnings.append)
        assert (np.abs(first.image - frames_of(person)[0].astype(int)).mean() < 3, warnings) == (
            True,
            [],
        )


@pytest.mark.parametrize("before", [0.5, 1.5])
def test_a_clock_that_wraps_is_no_damage(tmp_path, before):
    frames, warnings = read(recording(tmp_path / "v.ts", start=CLOCK_WRAP - before))
    assert frames[-1].until == pytest.approx(2, abs=0.05)
    assert warnings == []


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
@pytest.mark.parametrize("second_starts", [0, 2, 500])
def test_a_change_of_size_is_no_damage(tmp_path, codec, second_starts):
    later = [second_starts + n / FPS for n in range(2 * FPS)]
    parts = (
        encode(tmp_path / "a.ts", frames_of(), codec),
        encode(tmp_path / "b.ts", [f[:128] for f in frames_of(BOB)], codec, times=later),
    )
    frames, warnings = read(joined(tmp_path / "v.ts", *parts))
    assert [frames[n].image.shape[0] for n in (0, -1)] == [160, 128]
    assert warnings == []


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
@pytest.mark.parametrize("aspects", [(1, Fraction(16, 9)), (Fraction(16, 9), Fraction(4, 3))])
def test_a_change_of_aspect_is_applied_from_its_own_frame(tmp_path, codec, aspects):
    def part(aspect):
        def tweak(stream):
            stream.codec_context.sample_aspect_ratio = Fraction(aspect)

        return encode(tmp_path / f"{float(aspect)}.ts", frames_of(), codec, tweak=tweak)

    frames, _ = read(joined(tmp_path / "v.ts", *map(part, aspects)))
    widths = [frame.image.shape[1] for frame in frames]
    assert widths == [round(160 * aspect) for aspect in aspects for _ in range(10)]


def test_an_annotated_copy_says_what_its_colours_are_and_keeps_them(tmp_path):
    colour = np.full((720, 1280, 3), (200, 40, 60), np.uint8)
    with av.open(str(annotated(encode(tmp_path / "v.mp4", [colour] * 3)))) as container:
        frame = next(container.decode(video=0))
    assert (frame.colorspace, frame.color_primaries, frame.color_trc) == (1, 1, 1)
    assert frame.to_ndarray()[100, 100] == pytest.approx(81, abs=2)  # BT.709; BT.601 gives 93
    assert np.abs(frame.to_ndarray(format="rgb24").astype(int) - colour).max() <= 4


@pytest.mark.parametrize("sound", ["aac", "mp2", "ac3"])
def test_an_annotated_copy_survives_mono_turning_to_stereo(tmp_path, sound):
    parts = (
        recording(tmp_path / f"{n}.ts", 10 + 2 * n, layout, sound)
        for n, layout in enumerate(["mono", "stereo"])
    )
    beeps, length = beeps_and_length(annotated(joined(tmp_path / "v.ts", *parts)))
    assert beeps == pytest.approx([1, 3], abs=0.12)
    assert length == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize("sound_for", [1.5, 2, 2.6])
@pytest.mark.parametrize("starts", [(10, 1000), (1000, 10), (10, 10), (10, 500, 20)])
def test_sound_leaps_with_the_pictures(tmp_path, starts, sound_for):
    parts = (recording(tmp_path / f"{n}.ts", s, sound_for=sound_for) for n, s in enumerate(starts))
    beeps, length = beeps_and_length(annotated(joined(tmp_path / "v.ts", *parts)))
    assert beeps == pytest.approx([1, 3, 5][: len(starts)], abs=0.12)
    assert length == pytest.approx(2 * len(starts) - 2 + sound_for, abs=0.2)


@pytest.mark.parametrize("lost", [slice(300, 302), slice(700, 703)])
def test_a_broadcast_that_lost_data_is_still_called_damaged(tmp_path, lost):
    noise = np.random.default_rng(0).integers(0, 256, (20, 160, 160, 3), np.uint8)
    packets = np.fromfile(encode(tmp_path / "v.ts", list(noise)), np.uint8).reshape(-1, 188)
    np.delete(packets, lost, axis=0).tofile(tmp_path / "v.ts")
    assert "damaged" in read(tmp_path / "v.ts")[1][0]


def test_sound_keeps_in_step_when_a_recording_overlaps_the_last(tmp_path):
    parts = (recording(tmp_path / f"{start}.ts", start) for start in (10, 11.4))
    beeps, _ = beeps_and_length(annotated(joined(tmp_path / "v.ts", *parts)))
    assert beeps == pytest.approx([1, 3], abs=0.12)
