"""Regenerate the redaction tables of docs/accuracy.md.

PML_FACE_MODELS must name the networks' folder. The table of peers needs an idle machine.
"""

import argparse
import json
import logging
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from covered_faces import Covering, ListedFrame, as_planned, as_written, listed_frames, listed_in
from footage import PML_FACE, peer_command
from shows import Show, seasons, shows
from stopwatch import run
from tables import percent, publish

from pml_face import Clip, Recognizer
from pml_face.evaluation.footage import UNCLEAR
from pml_face.faces import boxes
from pml_face.media.video_copy import write_part
from pml_face.redaction.choices import Choices
from pml_face.redaction.face_search import every_frame
from pml_face.redaction.redactor import Redactor

Row = dict[str, object]
Videos = dict[Path, list[ListedFrame]]
_FILLS = {"pml-face": 40, "deface": 0}
_SAMPLE_SECONDS = 30
_MATCH = 0.3  # EdgeFace's cosine to a person's photos


@dataclass(frozen=True)
class Searched:
    """A show whose one search serves for every choice of people."""

    show: Show
    videos: Videos
    redactor: Redactor

    @classmethod
    def of(cls, show: Show, videos: Videos) -> "Searched":
        return cls(show, videos, Redactor.search(list(videos), Recognizer.train(show.photos)))

    def planned(self, choices: Choices) -> Iterator[Covering]:
        for video, frames in self.videos.items():
            yield from as_planned(self.redactor.plan(video, choices), frames)

    def area(self) -> Row:
        return {"Show": self.show.title, **all_hidden(self.planned(Choices()))}

    def in_turns(self) -> Iterator[Row]:
        for flag in ("keep", "hide"):
            counts = Counter[str]()
            for person in self.show.people:
                choices = Choices([person]) if flag == "keep" else Choices(hide=[person])
                counts += tally(self.planned(choices), choices)
            yield {"Show": self.show.title, "Flag": f"`--{flag}`", **figures(counts)}

    def in_the_copies(self, out: Path, peer: list[object] | None) -> Row:
        """The whole job at default settings, with the most-seen person kept."""
        choices = Choices([max(self.show.people, key=self.show.counts.__getitem__)])
        counts = Counter[str]()
        out.mkdir()
        for video, frames in self.videos.items():
            self.redactor.write(video, out / video.name, choices)
            counts += tally(as_written(out / video.name, _FILLS["pml-face"], frames), choices)
        row = {"Show": self.show.title, **figures(counts)}
        return row | self._found_again(peer, out, choices) if peer else row

    def _found_again(self, peer: list[object], out: Path, choices: Choices) -> Row:
        """Count the faces in any frame whose nearest person is a hidden one, and near enough."""
        copies = {str(out / video.name): video for video in self.videos}
        command = [*peer, *copies, "--photos", self.show.enrolment, "--every-frame"]
        lines = subprocess.check_output(list(map(str, command)), text=True).splitlines()
        matched = on_the_kept = 0
        for face in map(json.loads, lines):
            person, cosine = max(face["cosines"].items(), key=lambda pair: pair[1])
            if person not in choices.keep and cosine >= _MATCH:
                matched += 1
                on_the_kept += self._listed_as(copies[face["video"]], face) in choices.keep
                print(face, flush=True)
        return {
            "Faces that SCRFD finds": len(lines),
            "Matched to a hidden person": matched,
            "Of those, listed as the kept person": on_the_kept,
        }

    def _listed_as(self, video: Path, face: dict) -> str | None:
        near = (each for each in self.show.by_video[video] if abs(each.time - face["time"]) <= 0.2)
        return next((e.person for e in near if boxes.iou(e.box, np.array(face["box"])) > 0.4), None)


def tally(coverings: Iterable[Covering], choices: Choices) -> Counter[str]:
    counts = Counter[str]()
    for each in coverings:
        for face in each.frame.faces:
            if face.person in choices.hide or (choices.keep and face.person not in choices.keep):
                is_bare = not each.covers(face)
                counts.update(hidden=1, bare=is_bare, unclear=is_bare and face.person == UNCLEAR)
            elif face.person != UNCLEAR:
                counts.update(permitted=1, visible=each.shows(face))
    return counts


def figures(counts: Counter[str]) -> Row:
    return {
        "Faces to hide": counts["hidden"],
        "Not covered": int(counts["bare"]),
        "Of those, too unclear to identify": int(counts["unclear"]),
        "Permitted faces left visible (%)": percent(counts["visible"] / counts["permitted"]),
    }


def all_hidden(coverings: Iterable[Covering]) -> Row:
    ratios, covered = [], list[bool]()
    for each in coverings:
        ratios.append(each.area_ratio)
        covered += map(each.covers, each.frame.faces)
    return {
        "Faces": len(covered),
        "Not covered": covered.count(False),
        "Changed area, median frame": f"{np.median(ratios):.2f}×",
        "Changed area, 90th percentile": f"{np.percentile(ratios, 90):.2f}×",
    }


def by_video(frames: Iterable[ListedFrame]) -> Videos:
    found = defaultdict(list)
    for frame in frames:
        found[frame.video].append(frame)
    return found


def sample_of(videos: Videos, scratch: Path) -> Videos:
    """All the clips, or the start of the only one, as deface is slow."""
    if len(videos) > 1:
        return videos
    ((video, frames),) = videos.items()
    write_part(Clip(video), part := scratch / "start.mp4", 0, _SAMPLE_SECONDS)
    count = sum(1 for _ in every_frame(Clip(part)))
    return {part: [replace(each, video=part) for each in frames if each.number < count]}


def moving(video: Path) -> Videos:
    size = np.tile(next(every_frame(Clip(video))).image.shape[1::-1], 2)
    found = np.loadtxt(video.with_suffix(".csv"), delimiter=",", skiprows=1) / size
    return by_video(listed_frames(video, ((n, "", box) for n, box in enumerate(found))))


def beside_deface(title: str, videos: Videos, scratch: Path, deface: Path | None) -> Iterator[Row]:
    """Hide every face through each program's command line."""
    with TemporaryDirectory(dir=scratch) as folder:
        (links := Path(folder, "sources")).mkdir()
        for video in videos:
            (links / video.name).symlink_to(video)
        jobs: dict[str, tuple[Sequence[object], str]] = {
            "pml-face": ([*PML_FACE, "redact", links, "--out", f"{folder}/out"], "out/{}.mp4"),
            "deface": ([deface, links, "--replacewith", "solid"], "sources/{}_anonymized.mp4"),
        }
        for name, (command, pattern) in list(jobs.items())[: 2 if deface else 1]:
            seconds = run(command).seconds
            copies = ((Path(folder, pattern.format(v.stem)), own) for v, own in videos.items())
            found = (each for copy, own in copies for each in as_written(copy, _FILLS[name], own))
            yield {
                "Videos": title,
                "Program": name,
                **all_hidden(found),
                "Time": f"{seconds:.0f} s",
            }


def main() -> None:
    names = ["redaction-area", "redaction", "redaction-copies", "redaction-peers"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--peer", type=Path, help="a Python that has InsightFace 2.1")
    parser.add_argument("--deface", type=Path, help="the deface program")
    parser.add_argument("--write", action="store_true", help="update the docs")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    data = given.data.resolve()
    listed = {show: by_video(listed_in(show)) for show in [*shows(data), seasons(data)]}
    needs_search = given.only != ["redaction-peers"]
    searched = [Searched.of(*each) for each in listed.items()] if needs_search else []
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        peer = given.peer and peer_command(given.peer, scratch)

        def peers() -> Iterator[Row]:
            for show, videos in listed.items():
                yield from beside_deface(
                    show.title, sample_of(videos, scratch), scratch, given.deface
                )
            for video in sorted(data.glob("moving/*.mp4")):
                title = f"`moving/{video.stem}`"
                yield from beside_deface(title, moving(video), scratch, given.deface)

        rows = {
            "redaction-area": (each.area() for each in searched),
            "redaction": (row for each in searched for row in each.in_turns()),
            "redaction-copies": (e.in_the_copies(scratch / e.show.title, peer) for e in searched),
            "redaction-peers": peers(),
        }
        for name in given.only:
            publish(name, list(rows[name]), given.write)


if __name__ == "__main__":
    main()
