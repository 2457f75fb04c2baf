"""Videos, galleries and the peer for the benchmarks, made from the test data."""

import csv
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.video.frame import PictureType

from pml_face.faces.embedders.edgeface import EdgeFace
from pml_face.networks.device import Device
from pml_face.networks.runtime import export
from pml_face.settings import Extraction

PML_FACE = [sys.executable, "-m", "pml_face"]
_FRAME_RATE, _SAMPLE_RATE, _SAMPLES = 30, 48_000, 1024


def grid_gallery(data: Path, out: Path) -> Path:
    """A data set CSV of the first seven clips of each GRID talker."""
    people = sorted((data.absolute() / "grid/people").iterdir())
    rows = [(clip, person.name) for person in people for clip in sorted(person.iterdir())[:7]]
    with out.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("path", "person"), *rows])
    return out


def export_edgeface(path: Path) -> Path:
    """EdgeFace as an ONNX file, such as a user would pass to the `onnx` embedder."""
    path.write_bytes(export(EdgeFace(Extraction(), Device()).blueprint()))
    return path


def peer_command(python: Path, scratch: Path) -> list[object]:
    """The start of a command that runs InsightFace with SCRFD and EdgeFace."""
    (folder := scratch / "models/peer").mkdir(parents=True)
    shutil.copy(Path(os.environ["PML_FACE_MODELS"], "scrfd_2.5g.onnx"), folder)
    export_edgeface(folder / "edgeface.onnx")
    return [python, Path(__file__).with_name("insightface_peer.py"), scratch]


def enlarged(clips: Iterable[Path], target: Path, height: int, seconds: float) -> Path:
    """Clips one after another, as up to that many seconds of 16:9 H.264 at x264's usual quality."""
    frames = (frame for clip in clips for frame in _frames_of(clip))
    with av.open(str(target), "w") as output:
        stream = output.add_stream("libx264", _FRAME_RATE, {"preset": "veryfast"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.thread_type = height * 16 // 9, height, "FRAME"
        encoder.colorspace = 6  # the clips' BT.601, which HD would not be taken for
        for number, frame in enumerate(islice(frames, round(seconds * _FRAME_RATE))):
            large = frame.reformat(encoder.width, encoder.height, interpolation="BICUBIC")
            large.pts, large.time_base = number, Fraction(1, _FRAME_RATE)
            large.pict_type = PictureType.NONE
            output.mux(stream.encode(large))
        output.mux(stream.encode(None))
    return target


def _frames_of(clip: Path) -> Iterator[av.VideoFrame]:
    with av.open(str(clip)) as container:
        yield from container.decode(video=0)


def loop(source: Path, target: Path, seconds: float, is_mute: bool = False) -> Path:
    """Repeat a video whole without re-encoding it, and add a tone as its sound unless `is_mute`."""
    with av.open(str(source)) as original, av.open(str(target), "w") as output:
        stream = original.streams.video[0]
        assert stream.duration
        assert stream.time_base
        video = output.add_stream_from_template(stream)
        sound = output.add_stream("aac", _SAMPLE_RATE, layout="mono")
        tone = np.sin(np.arange(_SAMPLES, dtype=np.float32) * np.pi / 32)[None] / 10
        samples = 0
        for shift in range(0, int(seconds / stream.time_base), stream.duration):
            original.seek(0)
            for packet in original.demux(stream):
                if packet.pts is None or packet.dts is None:
                    continue
                packet.pts, packet.dts, packet.stream = (
                    packet.pts + shift,
                    packet.dts + shift,
                    video,
                )
                output.mux(packet)
            end = 0 if is_mute else (shift + stream.duration) * stream.time_base * _SAMPLE_RATE
            while samples < end:
                frame = av.AudioFrame.from_ndarray(tone, format="fltp", layout="mono")
                frame.sample_rate, frame.pts = _SAMPLE_RATE, samples
                output.mux(sound.encode(frame))
                samples += _SAMPLES
        output.mux(sound.encode(None))
    return target
