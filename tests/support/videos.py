"""Awkward videos, made from the shipped photos."""

from fractions import Fraction

import av
import cv2
import numpy as np

from pml_face.cli.demo_videos import FPS, Role, film

ANN, BOB, CAT, STRANGER = "s06", "s11", "s18", "s35"
CAST = ["s05", "s06", "s11", "s18", "s22", "s27", "s34", "s35"]
UNSEEN = (8, 9)


def frames_of(person=ANN, seconds=2.0, photos=UNSEEN):
    return list(film([Role(person, photos, 0, seconds)]))


def blank(seconds):
    return [np.full((160, 160, 3), 48, np.uint8)] * round(seconds * FPS)


def turned(frames, angle):
    matrix = cv2.getRotationMatrix2D((79.5, 79.5), -angle, 1)
    return [cv2.warpAffine(f, matrix, (160, 160), borderValue=(48,) * 3) for f in frames]


def where_the_patch_is(time):
    """Its box in fractions of the frame of `sliding_patch`."""
    left = round(130 + 90 * np.sin(1.5 * time))
    return [left / 320, 60 / 180, (left + 60) / 320, 120 / 180]


def sliding_patch(times):
    """Frames with no face, in which a red textured square swings over a grey textured ground."""
    noise = np.random.default_rng(0).integers(60, 255, (2, 30, 54), np.uint8)
    ground, patch = (cv2.resize(each, (320, 180))[..., None].repeat(3, 2) for each in noise)
    frames = [ground // 4 + 110 for _ in times]
    for frame, time in zip(frames, times, strict=True):
        left = round(320 * where_the_patch_is(time)[0])
        frame[60:120, left : left + 60] = patch[:60, :60] // np.array([1, 3, 3], np.uint8)
    return frames


def encode(
    path,
    frames,
    codec="libx264",
    pixels="yuv420p",
    times=None,
    sound=None,
    tweak=None,
    lead=0,
    **opening,
):
    """`times` are in seconds, `sound` names an audio codec, and `tweak` adjusts the stream.

    The sound starts `lead` seconds before the pictures.
    """
    times = times or [number / FPS for number in range(len(frames))]
    with av.open(str(path), "w", **opening) as container:
        audio = sound and container.add_stream(sound, 48_000, layout="mono")
        if len(frames):
            _add_pictures(container, frames, times, codec, pixels, tweak)
        if audio:
            _add_tone(container, audio, times[0] - lead, times[-1])
    return path


def _add_pictures(container, frames, times, codec, pixels, tweak):
    stream = container.add_stream(codec, 25 if codec == "mpeg2video" else FPS)
    encoder = stream.codec_context
    encoder.height, encoder.width = frames[0].shape[:2]
    encoder.pix_fmt, encoder.bit_rate = pixels, 600_000
    if codec == "libx264":
        encoder.time_base = Fraction(1, 1000)
    if tweak:
        tweak(stream)
    for image, time in zip(frames, times, strict=True):
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
        if frame.height > 576 and pixels == "yuv420p":  # as players read HD that has no tag
            frame = frame.reformat(format=pixels, dst_colorspace="ITU709")
        frame.pts, frame.time_base = round(time * 1000), Fraction(1, 1000)
        container.mux(stream.encode(frame))
    container.mux(stream.encode(None))


def _add_tone(container, audio, start, seconds):
    tone = np.sin(np.arange(round(seconds * 48_000), dtype="f4") / 9)[None] / 4
    frame = av.AudioFrame.from_ndarray(tone, format="fltp", layout="mono")
    frame.sample_rate, frame.pts = 48_000, round(start * 48_000)
    container.mux([*audio.encode(frame), *audio.encode(None)])


def write_pictures(folder, frames, suffix=".png"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(frames, start=1):
        (folder / f"{number}{suffix}").write_bytes(cv2.imencode(suffix, image[..., ::-1].copy())[1])
    return folder


def remux(source, target, tweak=None, skip=0.0, **opening):
    """The same packets in another file. `skip` hides the first seconds behind an edit list."""
    with av.open(str(source)) as old, av.open(str(target), "w", **opening) as new:
        new.metadata["date"] = "1999-12-31"
        stream = new.add_stream_from_template(old.streams.video[0])
        if tweak:
            tweak(stream)
        for packet in old.demux(video=0):
            if packet.size:
                shift = round(skip / packet.time_base)
                packet.pts -= shift
                packet.dts = None if packet.dts is None else packet.dts - shift
                packet.stream = stream
                new.mux(packet)
    return target
