"""Regenerate the table in docs/accuracy.md of how well corrections hold for copies of videos.

Every other clip of the shows and of GRID is indexed, with the sitcom, and every track is rejected.
It needs the ffmpeg program, and PML_FACE_MODELS must name the networks' folder.
"""

import argparse
import logging
import random
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from tables import publish

from pml_face import Archive, Clip
from pml_face.faces import boxes
from pml_face.media import read_frames

SETS = {"drama": "drama/clips/*", "seasons": "seasons/clips/*", "grid": "grid/people/*/*"}
#: Each kind's most seconds, suffix and FFmpeg options. All start within a track, with no sound.
KINDS = {
    "Excerpt": (4, ".mp4", ""),
    "One second": (1, ".mp4", ""),
    "MPEG-4, half the size, 15 fps": (4, ".avi", "-c:v mpeg4 -q:v 6 -vf scale=iw/2:-2,fps=15"),
    "Low bitrate (CRF 38)": (4, ".mp4", "-crf 38"),
    "Black bars": (4, ".mp4", "-vf pad=iw:ih*1.5:0:-1"),
    "One frame, as a smaller JPEG": (0, ".jpg", "-frames:v 1 -q:v 5 -vf scale=iw*0.7:-1"),
}
WHOLE = {"The whole sitcom": (130, ".mp4", "-preset ultrafast")}
JOINED = "All the seconds, joined"


class Copy(NamedTuple):
    """A copy, and the rows of (time, until, box) of each face that it must have covered."""

    path: Path
    faces: list[np.ndarray]


def copy_of(archive: Archive, video: str, start: float, kind: str, scratch: Path) -> Copy:
    (seconds, suffix, options), source = (KINDS | WHOLE)[kind], archive.video(video).path
    path = scratch / f"{video}-{start:.1f}-{list(KINDS | WHOLE).index(kind)}{suffix}"
    command = ["ffmpeg", "-v", "error", "-ss", f"{max(start - 0.002, 0)}", "-i", source, "-an"]
    command += ["-t", f"{seconds or 1}", "-preset", "veryfast", "-threads", "1", *options.split()]
    if not path.exists():
        subprocess.run([*command, path], check=True)
    faces = []
    for rows in archive.boxes(video, start, start + seconds + 0.01).values():
        rows = rows - [start, start, 0, 0, 0, 0]
        is_in = (rows[:, 0] > -0.01) & (rows[:, 0] < max(seconds - 0.05, 0.01))
        if kind == "Black bars":
            rows[:, [3, 5]] = (rows[:, [3, 5]] + 0.25) / 1.5
        faces += [rows[is_in]] if is_in.any() else []
    return Copy(path, faces)


def joined(copies: Sequence[Copy], path: Path) -> Copy:
    """Join copies into one of 640×360 at 25 fps, with black bars beside the narrower ones."""
    faces, start, inputs = [], 0.0, [word for each in copies for word in ("-i", each.path)]
    for each in copies:
        with Clip(each.path).open_video() as video:
            coded = video.stream.codec_context
            share = coded.width / coded.height / (640 / 360)
        bar = (1 - share) / 2
        faces += [
            r * [1, 1, share, 1, share, 1] + [start, start, bar, 0, bar, 0] for r in each.faces
        ]
        start += Clip(each.path).duration() or 0
    fit = "scale=640:360:force_original_aspect_ratio=decrease,pad=640:360:-1:-1,setsar=1"
    graph = "".join(f"[{n}]{fit}[v{n}];" for n in range(len(copies)))
    graph += "".join(f"[v{n}]" for n in range(len(copies))) + f"concat={len(copies)},fps=25"
    if not path.exists():
        command = ["ffmpeg", "-v", "error", *inputs, "-filter_complex", graph]
        subprocess.run([*command, "-preset", "veryfast", "-threads", "1", path], check=True)
    return Copy(path, faces)


def starts(archive: Archive, count: int, seed: int) -> Iterator[tuple[str, float]]:
    """Yield random sightings of each set, with at least a second of their video after them."""
    for name in [*SETS, "sitcom"]:
        sightings = [
            (video.id, float(time))
            for video in archive.videos()
            if Path(video.path).name.startswith(name)
            for rows in archive.boxes(video.id, 0, video.duration).values()
            for time in rows[rows[:, 0] < video.duration - 1.1, 0]
        ]
        yield from random.Random(seed).sample(sightings, count)


def covered(face: np.ndarray, found: list[np.ndarray]) -> list[bool]:
    """For each sighting of a face, whether a carried box has an IoU of 0.5 with it just then."""

    def is_on(time: float, box: np.ndarray, rows: np.ndarray) -> bool:
        carried = np.array([np.interp(time, rows[:, 0], edge) for edge in rows[:, 2:].T])
        return rows[0, 0] <= time + 0.03 < rows[-1, 1] and boxes.iou(box, carried[None])[0] > 0.5

    return [any(is_on(row[0], row[2:], rows) for rows in found) for row in face]


def carried(archive: Archive, copies: Sequence[Copy]) -> tuple[str, float]:
    """How many faces are covered throughout, with the share of sightings, and the CPU seconds."""
    began = time.process_time()
    found = [archive.recognizer().faces_to_cover(Clip(each.path), True) for each in copies]
    seconds = (time.process_time() - began) / len(copies)
    rows = ([face.rows for face in own] for own in found)
    faces = [covered(face, own) for c, own in zip(copies, rows, strict=True) for face in c.faces]
    return f"{sum(map(all, faces))} of {len(faces)} ({np.concatenate(faces).mean():.0%})", seconds


def falsely_matched(archive: Archive, clips: Sequence[Path]) -> str:
    matched = [each for each in clips if archive.recognizer().faces_to_cover(Clip(each), True)]
    return f"{len(matched)} of {len(clips)} clips"


def decoding_seconds(path: Path) -> float:
    began = time.process_time()
    sum(1 for _ in read_frames(Clip(path), 60))
    return time.process_time() - began


def prepared(data: Path, scratch: Path) -> Archive:
    """Index copies of the files, which can then be taken offline, and reject every track."""
    (footage := scratch / "footage").mkdir()
    shutil.copy(data / "sitcom/scene.mp4", footage / "sitcom.mp4")
    for name, pattern in SETS.items():
        for number, path in enumerate(sorted(data.glob(pattern))[::2]):
            shutil.copy(path, footage / f"{name}{number}.mp4")
    archive = Archive.create(scratch / "footage.pmla")
    archive.index(footage)
    tracks = [each.track for video in archive.videos() for each in archive.tracks(video.id)]
    archive.label("Ada", tracks[0])  # so that the name is known
    archive.label("Ada", tracks, is_them=False)
    return archive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--count", type=int, default=4, help="copies of each kind from each set")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--write", action="store_true", help="update the docs")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as folder:
        archive = prepared(given.data, scratch := Path(folder))
        chosen = list(starts(archive, given.count, given.seed))
        copies = {k: [copy_of(archive, *each, k, scratch) for each in chosen] for k in KINDS}
        copies[JOINED] = [joined(copies["One second"], scratch / "edit.mp4")]
        copies |= {k: [copy_of(archive, chosen[-1][0], 0, k, scratch)] for k in WHOLE}
        others = {
            f"Other clips of `{name}`, falsely matched": random.Random(given.seed).sample(
                sorted(given.data.glob(pattern))[1::2], min(3 * given.count, 18)
            )
            for name, pattern in SETS.items()
        }
        rows = {title: {"Copy": title} for title in [*copies, *others]}
        for state in ("Source at hand", "Source offline"):
            for title, own in copies.items():
                rows[title][state], seconds = carried(archive, own)
                decodes = seconds / decoding_seconds(own[0].path)
                print(f"{state}, {title}: {seconds:.1f} CPU seconds, or {decodes:.1f} decodes")
            for title, clips in others.items():
                rows[title][state] = falsely_matched(archive, clips)
            shutil.rmtree(scratch / "footage", ignore_errors=True)
    publish("redaction-excerpts", list(rows.values()), given.write)


if __name__ == "__main__":
    main()
