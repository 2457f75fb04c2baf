"""The shows whose faces are listed, and how well they are named and grouped."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from pml_face import Archive, Clip, Recognizer
from pml_face.datasets import Entry, load_dataset
from pml_face.evaluation import footage
from pml_face.evaluation.footage import OBJECT, STRANGER, FootageEvaluation, Listed
from pml_face.faces import Track, TrackBatch, boxes
from pml_face.identity import Calibration, name
from pml_face.media import read_frames
from pml_face.media.file_search import find_videos
from pml_face.people.fit import fit_gallery
from pml_face.settings import Overrides
from pml_face.timeline.windows import Windows

LISTED_FPS, _MOVING_FPS = 5, 25


@dataclass(frozen=True)
class Show:
    folder: Path
    footage: Path
    enrolment: Path

    @property
    def title(self) -> str:
        return self.folder.name.capitalize()

    @cached_property
    def photos(self) -> list[Entry]:
        return load_dataset(self.enrolment)

    @cached_property
    def people(self) -> list[str]:
        return sorted({each.person for each in self.photos})

    @cached_property
    def listed(self) -> list[Listed]:
        return footage.read_truth(self.folder / "faces.csv")

    @cached_property
    def by_video(self) -> dict[Path, list[Listed]]:
        found = defaultdict(list)
        for face in self.listed:
            found[face.video].append(face)
        return found

    def who(self, video: str, rows: Mapping[Any, np.ndarray]) -> dict[Any, Counter[str]]:
        """How many listed faces of each person each track has, given the tracks' sightings."""
        owners = [key for key in rows for _ in rows[key]]
        shown: dict[Any, Counter[str]] = defaultdict(Counter)
        faces = self.by_video[Path(video).resolve()]
        found = footage.matches(faces, np.vstack([np.empty((0, 6)), *rows.values()]))
        for face, row in zip(faces, found, strict=True):
            if row is not None:
                shown[owners[row]][face.person] += 1
        return shown

    def who_in(self, archive: Archive) -> dict[str, Counter[str]]:
        shown: dict[str, Counter[str]] = defaultdict(Counter)
        for video in archive.videos():
            shown |= self.who(video.path, archive.boxes(video.id, 0, video.duration))
        return shown

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(face.person for face in self.listed)

    def grouping(self, seen: Iterable[tuple[Clip, Track, int]]) -> tuple[float, float]:
        """B-cubed precision and recall over time. Missed faces count against recall."""
        seconds: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(len(self.people)))
        for clip, track, group in seen:
            centre = boxes.centres(track.boxes[0])
            under = [
                (abs(face.time - track.start), face.person)
                for face in self.by_video[Path(clip.name).resolve()]
                if face.person in self.people and abs(face.time - track.start) < 0.5
                if (face.box[:2] <= centre).all() and (centre <= face.box[2:]).all()
            ]
            if under:
                seconds[group][self.people.index(min(under)[1])] += track.end - track.start
        table = np.array(list(seconds.values()))
        whole = np.array([self.counts[person] for person in self.people]) / LISTED_FPS
        precision = (table**2 / table.sum(axis=1, keepdims=True)).sum() / table.sum()
        return float(precision), float((np.minimum(table, whole) ** 2 / whole).sum() / whole.sum())


def shows(data: Path) -> list[Show]:
    """Return the sitcom and the drama."""
    pairs = [("sitcom", "scene.mp4"), ("drama", "clips")]
    return [
        Show(data / name, data / name / videos, data / name / "enrol") for name, videos in pairs
    ]


def seasons(data: Path) -> Show:
    """Return the clips from many years, in which the sitcom's people meet others who recur."""
    return Show(data / "seasons", data / "seasons/clips", data / "sitcom/enrol")


class Scan:
    """A show's tracks and models under one network, which are named as `scan` would name them."""

    def __init__(self, show: Show, **options: Any) -> None:
        self.show, self.recognizer = show, Recognizer.train(show.photos, **options)
        clips = list(map(Clip, find_videos([show.footage])))
        self.streams: list[tuple[Clip, list[TrackBatch]]] = [
            (clip, list(stream)) for clip, stream in self.recognizer.extractor.tracks(clips)
        ]
        self.calibration = self.recognizer.identifier.calibration

    def tracks(self) -> Iterable[tuple[Track, str]]:
        """Those of the six people, with whose they are."""
        for clip, stream in self.streams:
            rows = {
                track: sightings_of(track) for batch in stream for track in batch.convincing(False)
            }
            for track, shown in self.show.who(clip.name, rows).items():
                if (person := shown.most_common(1)[0][0]) not in (OBJECT, STRANGER):
                    yield track, person

    def figures(
        self, calibration: Calibration | None = None, left_out: bool = True
    ) -> dict[str, float]:
        windows = Windows(calibration := calibration or self.calibration)
        read, model = list(windows.over(self.streams)), self.recognizer.model
        source = model.source and replace(model.source, calibration=calibration)

        def without(person: str | None) -> FootageEvaluation:
            members = [each for each in model.gallery.members if each.person != person]
            gallery = replace(model.gallery, members=members)
            fit = fit_gallery(model.training, gallery, source, advise=False)[0]
            known = replace(model, source=source, gallery=gallery, fit=fit).identifier(Overrides())
            named = [
                (video.clip, track, verdict.person)
                for w in read
                for video, track, verdict in zip(
                    w.sources,
                    w.tracks,
                    name(known.in_footage(w.calibration, w.table.evidence), w.table),
                    strict=False,
                )
            ]
            return footage.score(self.show.listed, self._sightings(named), gallery.names)

        found = naming_figures(without(None), self.show.people)
        if left_out:
            each = (without(p).per_person[p]["strangers_named"] for p in self.show.people)
            found["Unenrolled people named (%)"] = fmean(rate.value for rate in each)
        groups = (
            (video.clip, track, windows.final(group))
            for w in read
            for video, track, group in zip(w.sources, w.tracks, w.table.groups, strict=False)
        )
        headings = "Clustering precision (%)", "Clustering recall (%)"
        return found | dict(zip(headings, self.show.grouping(groups), strict=True))

    def _sightings(
        self, named: Sequence[tuple[Clip, Track, str | None]]
    ) -> dict[Path, footage.Sightings]:
        found: dict[Path, footage.Sightings] = {}
        for clip, _ in self.streams:
            own = [
                (sightings_of(track), person) for source, track, person in named if source is clip
            ]
            rows = np.vstack([np.empty((0, 6)), *(rows for rows, _ in own)])
            found[Path(clip.name).resolve()] = rows, [p for rows, p in own for _ in rows]
        return found


def naming_figures(scored: FootageEvaluation, people: Sequence[str]) -> dict[str, float]:
    guests = scored.per_person.get(STRANGER)
    return {
        "Faces detected (%)": scored.rates["found"].value,
        "Named rightly (%)": scored.rates["named_rightly"].value,
        "Worst person, named rightly (%)": min(
            scored.per_person[p]["named_rightly"].value for p in people
        ),
        "Named wrongly (%)": scored.rates["named_wrongly"].value,
        "Guest actors named (%)": guests["strangers_named"].value if guests else 0.0,
    }


def followed_share(tracks: Iterable[Track], video: Path) -> float:
    """Of the sampled frames, those in which a track overlaps the video's one face by 0.25."""
    sizes = {f.time: f.image.shape[1::-1] for f in read_frames(Clip(video), LISTED_FPS)}
    truth = np.loadtxt(video.with_suffix(".csv"), delimiter=",", skiprows=1)
    followed = {
        time
        for track in tracks
        for time, box in zip(track.times.tolist(), track.boxes, strict=True)
        if boxes.iou(truth[round(time * _MOVING_FPS)], box[None] * np.tile(sizes[time], 2)) > 0.25
    }
    return len(followed) / len(sizes)


def sightings_of(track: Track) -> np.ndarray:
    """Return a row for each sighting: its time, when it ends, and its box."""
    return np.column_stack([track.times, track.shown_until, track.boxes])
