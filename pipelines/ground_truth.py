"""Scoring tracks, timelines and clusters against the faces that are listed for real footage."""

import csv
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pml_face import Archive, Clip
from pml_face.arrays import Floats
from pml_face.faces import Track
from pml_face.media import read_frames
from pml_face.timeline import Appearance, Interval

OBJECT = "none"
LISTED_FPS, _MOVING_FPS = 5, 25


@dataclass(frozen=True)
class Listed:
    """A face, or an object that looks like one. Its box is in fractions of the frame."""

    time: float
    person: str
    box: Floats
    video: str


@dataclass(frozen=True)
class Shares:
    """Of listed face time, but for the last, which is of the objects'."""

    found: float
    named_rightly: float
    named_wrongly: float
    strangers_named: float
    objects_taken: float


def read_listed(table: Path) -> list[Listed]:
    with table.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["person"] != "skip"]
    edges = ("left", "top", "right", "bottom")
    return [
        Listed(
            float(r["time"]),
            r["person"],
            np.array([r[e] for e in edges], float),
            Path(r.get("video", "scene.mp4")).name,
        )
        for r in rows
    ]


def overlaps(box: Floats, others: Floats) -> Floats:
    """Intersection over union."""
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = sides.clip(0).prod(axis=1)
    return shared / (np.prod(box[2:] - box[:2]) + (others[:, 2:] - others[:, :2]).prod(1) - shared)


def row_of(face: Listed, seen: Floats) -> int | None:
    """Among rows of (time, until, box), the one that overlaps the face most, and by over 0.3."""
    now = np.flatnonzero((seen[:, 0] - 0.1 <= face.time) & (face.time < seen[:, 1]))
    overlap = overlaps(face.box, seen[now, 2:])
    return int(now[overlap.argmax()]) if len(now) and overlap.max() > 0.3 else None


def people_by_track(archive: Archive, table: Path) -> tuple[dict[str, Counter[str]], Counter[str]]:
    """How many listed sightings of each person each track has, and how many there are in all."""
    listed, shown = read_listed(table), defaultdict[str, Counter[str]](Counter)
    for video in archive.videos():
        if boxes := archive.boxes(video.id, 0, video.duration):
            seen, tracks = np.vstack(list(boxes.values())), [t for t in boxes for _ in boxes[t]]
            for face in (each for each in listed if each.video == Path(video.path).name):
                if (row := row_of(face, seen)) is not None:
                    shown[tracks[row]][face.person] += 1
    return shown, Counter(face.person for face in listed)


def score_intervals(
    intervals: Iterable[Interval], listed: Sequence[Listed], enrolled: Collection[str]
) -> Shares:
    """The intervals must have their `sightings`."""
    boxed = [(each.sightings, each.person) for each in intervals if each.sightings is not None]
    names = [name for rows, name in boxed for _ in rows]
    return score_sightings(np.vstack([rows for rows, _ in boxed]), names, listed, enrolled)


def score_sightings(
    seen: Floats, names: Sequence[str | None], listed: Sequence[Listed], enrolled: Collection[str]
) -> Shares:
    """`seen` has rows (time, until, box)."""
    tally: Counter[tuple[str, str]] = Counter()
    for face in listed:
        kind = (
            "object" if face.person == OBJECT else "known" if face.person in enrolled else "other"
        )
        tally[kind, "listed"] += 1
        if (row := row_of(face, seen)) is not None:
            tally[kind, "found"] += 1
            if name := names[row]:
                tally[kind, "right" if name == face.person else "wrong"] += 1

    def share(outcome: str, kinds: Sequence[str], of: Sequence[str] = ()) -> float:
        total = sum(tally[kind, "listed"] for kind in of or kinds)
        return sum(tally[kind, outcome] for kind in kinds) / max(total, 1)

    return Shares(
        found=share("found", ["known", "other"]),
        named_rightly=share("right", ["known"]),
        named_wrongly=share("wrong", ["known", "object"], of=["known"]),
        strangers_named=share("wrong", ["other"]),
        objects_taken=share("found", ["object"]),
    )


def score_clusters(
    appearances: Iterable[Appearance], listed: Sequence[Listed]
) -> tuple[float, float]:
    """B-cubed precision and recall, weighted by time. Missed faces count against recall."""
    faces = [face for face in listed if face.person != OBJECT]
    people = sorted({face.person for face in faces})
    seconds: dict[str, Floats] = {}
    for each in appearances:
        under = [
            face
            for face in faces
            if abs(face.time - each.start) < 0.5
            and (face.box[:2] <= (each.x, each.y)).all()
            and (face.box[2:] >= (each.x, each.y)).all()
        ]
        if under:
            person = min(under, key=lambda face: abs(face.time - each.start)).person
            row = seconds.setdefault(each.cluster, np.zeros(len(people)))
            row[people.index(person)] += each.end - each.start
    table = np.array(list(seconds.values()))
    whole = np.array([sum(face.person == name for face in faces) for name in people]) / LISTED_FPS
    precision = (table**2 / table.sum(axis=1, keepdims=True)).sum() / table.sum()
    return float(precision), float((np.minimum(table, whole) ** 2 / whole).sum() / whole.sum())


def followed_share(tracks: Iterable[Track], video: Path) -> float:
    """Of the sampled frames, those in which a track overlaps the video's one face by 0.25."""
    sizes = {f.time: f.image.shape[1::-1] for f in read_frames(Clip(video), LISTED_FPS)}
    truth = np.loadtxt(video.with_suffix(".csv"), delimiter=",", skiprows=1)
    followed = {
        time
        for track in tracks
        for time, box in zip(track.times.tolist(), track.boxes, strict=True)
        if overlaps(truth[round(time * _MOVING_FPS)], box[None] * np.tile(sizes[time], 2)) > 0.25
    }
    return len(followed) / len(sizes)
