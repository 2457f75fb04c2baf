"""Videos, galleries and the peer for the benchmarks, made from the test data."""

import csv
import os
import shutil
import sys
from itertools import takewhile
from pathlib import Path

import av
import numpy as np

from pml_face.faces.embedders.edgeface import EdgeFace
from pml_face.networks.device import Device
from pml_face.networks.runtime import export
from pml_face.settings import Extraction

PML_FACE = [sys.executable, "-m", "pml_face"]
_SAMPLE_RATE, _SAMPLES = 48_000, 1024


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


def enlarge(source: Path, folder: Path, seconds: float) -> Path:
    """The start of a video, encoded again at 1080p."""
    with av.open(str(source)) as original, av.open(str(folder / "1080p.mp4"), "w") as output:
        rate = original.streams.video[0].average_rate
        stream = output.add_stream("libx264", rate, {"preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = 1920, 1080
        for frame in takewhile(lambda f: (f.time or 0) < seconds, original.decode(video=0)):
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return folder / "1080p.mp4"


def loop(source: Path, target: Path, seconds: float) -> Path:
    """Repeat a video without re-encoding it, and add a tone as its sound."""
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
            while samples < (shift + stream.duration) * stream.time_base * _SAMPLE_RATE:
                frame = av.AudioFrame.from_ndarray(tone, format="fltp", layout="mono")
                frame.sample_rate, frame.pts = _SAMPLE_RATE, samples
                output.mux(sound.encode(frame))
                samples += _SAMPLES
        output.mux(sound.encode(None))
    return target
