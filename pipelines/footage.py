"""Long videos and a model for the benchmarks, made from the test data."""

import csv
import sys
from pathlib import Path

import av
import numpy as np

PML_FACE = [sys.executable, "-m", "pml_face"]
_SAMPLE_RATE, _SAMPLES = 48_000, 1024


def grid_gallery(data: Path, out: Path) -> Path:
    """A data set CSV of the first seven clips of each GRID talker."""
    people = sorted((data.absolute() / "grid/people").iterdir())
    rows = [(clip, person.name) for person in people for clip in sorted(person.iterdir())[:7]]
    with out.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("path", "person"), *rows])
    return out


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
