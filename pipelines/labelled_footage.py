"""The tracks of the three shows and the crowd, each with who it really is."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import Any, Self

import numpy as np
from shows import Scan, Show, sightings_of

from pml_face import Clip, Recognizer
from pml_face.evaluation.footage import OBJECT, STRANGER
from pml_face.extraction.examples import usable
from pml_face.faces import Track, boxes
from pml_face.faces.track import sharing_frames
from pml_face.identity import Cue, Identifier, TrackTable
from pml_face.identity.template import Samples
from pml_face.identity.track_table import CLOTHES

UNKNOWN = ""
_PART = 8  # seconds. A long video is sampled in parts of this length


@dataclass(frozen=True)
class LabelledFootage:
    """`people` has each track's person, and `parts` its clip or its stretch of a long video."""

    title: str
    tracks: TrackTable
    people: np.ndarray
    parts: np.ndarray
    seconds: np.ndarray
    known: Identifier

    @classmethod
    def of_show(cls, show: Show, network: str) -> Self:
        scan = Scan(show, embedder=network)
        videos = [[t for b in own for t in b.convincing(False)] for _, own in scan.streams]
        people = []
        for (clip, _), tracks in zip(scan.streams, videos, strict=True):
            shown = show.who(clip.name, {track: sightings_of(track) for track in tracks})
            listed = (max(shown[t], key=shown[t].__getitem__, default=OBJECT) for t in tracks)
            people += [UNKNOWN if each in (OBJECT, "skip") else each for each in listed]
        return cls._of(show.title, videos, people, scan.recognizer)

    @classmethod
    def of_crowd(cls, folder: Path, network: str) -> Self:
        enrolled = {photo.stem: [photo] for photo in sorted((folder / "enrol").iterdir())}
        recognizer = Recognizer.train(enrolled, embedder=network)
        clips, videos, people = list(map(Clip, sorted(folder.glob("photos/*/*")))), [], []
        for clip, stream in recognizer.extractor.tracks(clips):
            if tracks := [track for batch in stream for track in batch.convincing(True)]:
                videos.append([min(tracks, key=lambda t: abs(boxes.centres(t.boxes) - 0.5).sum())])
                people.append(Path(clip.name).parent.name)
        return cls._of("Crowd", videos, people, recognizer)

    @classmethod
    def of_crops(cls, data: Path, **networks: Any) -> Iterator[Self]:
        """Yield runs of tiny crops twice, with half of the people enrolled from crops or photos."""

        def enrolled(name: str) -> Recognizer:
            halved = sorted((data / name).iterdir())[::2]
            known = {person.name: sorted(person.iterdir())[:2] for person in halved}
            return Recognizer.train(known, cropped=name == "lfw_16px", **networks)

        clips = [
            run for own in sorted(data.glob("lfw_16px/*")) for run in sorted(own.iterdir())[2:]
        ]
        poor = enrolled("lfw_16px")
        read = map(usable, poor.extractor.features(list(map(Clip, clips))))
        runs = (
            Samples(run.features[:frames], run.sample_qualities[:frames])
            for run, frames in zip(read, cycle((1, 2, 5)), strict=False)
        )
        faces, parts = list(map(poor.identifier.calibration.template, runs)), np.arange(len(clips))
        cues = {CLOTHES: Cue.of([np.empty(0)] * len(faces))}
        table = TrackTable(faces, scenes=parts.tolist(), cues=cues)
        people, seconds = np.array([clip.parent.name for clip in clips]), np.ones(len(clips))
        for title, by in (("crops", poor), ("sharp photos", enrolled("lfw_sets"))):
            yield cls(title, table, people, parts, seconds, by.identifier)

    @classmethod
    def _of(cls, title: str, videos: list[list[Track]], people: list[str], by: Recognizer) -> Self:
        firsts = np.cumsum([0, *map(len, videos)])
        apart = np.vstack([at + sharing_frames(v) for at, v in zip(firsts, videos, strict=False)])
        tracks, known = [track for own in videos for track in own], by.identifier
        scenes = np.repeat(range(len(videos)), np.diff(firsts))
        cues = {CLOTHES: Cue.of([track.clothes for track in tracks])}
        faces = list(map(known.calibration.template, tracks))
        table = TrackTable(faces, apart, scenes=scenes.tolist(), cues=cues)
        parts = scenes if videos[1:] else np.array([t.start // _PART for t in tracks], int)
        seconds = np.array([track.end - track.start for track in tracks])
        return cls(title, table, np.array(people), parts, seconds, known)

    def only(self, is_kept: np.ndarray) -> Self:
        """Return the footage with just these tracks."""
        rows, table = np.flatnonzero(is_kept).tolist(), self.tracks
        apart = (np.cumsum(is_kept) - 1)[table.apart[is_kept[table.apart].all(axis=1)]]
        cues = {CLOTHES: Cue.of(list(table.cues[CLOTHES].vectors[rows]))}
        faces, scenes = [table.faces[at] for at in rows], [table.scenes[at] for at in rows]
        return replace(
            self,
            tracks=TrackTable(faces, apart, scenes=scenes, cues=cues),
            people=self.people[rows],
            parts=self.parts[rows],
            seconds=self.seconds[rows],
        )

    def samples(self, share: float, count: int) -> Iterator[Self]:
        """Yield seeded random subsets, each with this share of the parts."""
        random, parts = np.random.default_rng(0), np.unique(self.parts)
        for _ in range(count):
            chosen = random.choice(parts, round(share * len(parts)), replace=False)
            yield self.only(np.isin(self.parts, chosen))

    @property
    def names(self) -> list[str]:
        """The people whose tracks are known to belong together."""
        return sorted(set(self.people) - {UNKNOWN, STRANGER})

    def precision(self, groups: np.ndarray) -> float:
        """Return the B-cubed precision of these groups, over the time of the known people."""
        seconds, of_group = Counter[tuple[int, str]](), Counter[int]()
        for at in np.flatnonzero(np.isin(self.people, self.names)):
            seconds[groups[at], self.people[at]] += self.seconds[at]
            of_group[groups[at]] += self.seconds[at]
        return sum(t * t / of_group[group] for (group, _), t in seconds.items()) / seconds.total()
