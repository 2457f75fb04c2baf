"""Regenerate the speech tables of docs/accuracy.md, from the drama's list of who says what."""

import argparse
import csv
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
from footage import PML_FACE
from shows import Show, shows
from stopwatch import run
from tables import percents, publish

from pml_face import Archive
from pml_face.evaluation import footage
from pml_face.timeline import Timeline


@dataclass(frozen=True)
class Row:
    video: Path
    speaker: str
    words: str


def rows_of(show: Show) -> list[Row]:
    with (show.folder / "lines.csv").open(encoding="utf-8") as file:
        listed = csv.DictReader(file)
        return [Row((show.folder / r["video"]).resolve(), r["speaker"], r["words"]) for r in listed]


def longest(seconds: Iterable[tuple[str | None, float]]) -> str | None:
    totals = Counter[str]()
    for person, length in seconds:
        if person:
            totals[person] += round(1000 * length)
    return max(totals, key=totals.__getitem__, default=None)


def marked(show: Show, rows: Sequence[Row], timelines: Mapping[Path, Timeline]) -> dict[str, float]:
    """How much of the listed faces' time lies within the timelines' intervals."""
    found: dict[str, list[bool]] = {
        "Speakers' time marked as speech (%)": [],
        "Listeners' time marked as speech (%)": [],
    }
    speakers, listeners = found.values()
    for row in rows:
        intervals = timelines[row.video].intervals if row.video in timelines else ()
        boxes = np.vstack([np.empty((0, 6)), *(b.rows for each in intervals for b in each.boxes)])
        faces = [face for face in show.by_video[row.video] if face.person != footage.OBJECT]
        for face, match in zip(faces, footage.matches(faces, boxes), strict=True):
            (speakers if face.person == row.speaker else listeners).append(match is not None)
    return {title: fmean(own) for title, own in found.items()}


def speakers(show: Show, archive: Archive, rows: Sequence[Row]) -> dict[str, dict[str, float]]:
    """A row's speaker is the person who is given most of its clip's speech."""
    seen, speaking = (
        {Path(each.video): each for each in archive.timelines(keep_boxes=True, speaking=only)}
        for only in (False, True)
    )
    rows = [row for row in rows if row.speaker in show.people]
    answers = {
        "`--speech`": [
            longest((e.person, e.end - e.start) for e in seen[r.video].lines) for r in rows
        ],
        "The longest-seen face": [
            longest((e.person, e.seconds) for e in seen[r.video].intervals) for r in rows
        ],
    }
    chosen = dict(zip((row.video for row in rows), answers["The longest-seen face"], strict=True))
    always = {
        video: Timeline(
            "", intervals=tuple(e for e in seen[video].intervals if person and e.person == person)
        )
        for video, person in chosen.items()
    }
    return {
        method: {
            "Right speaker (%)": fmean(
                said == row.speaker for said, row in zip(own, rows, strict=True)
            ),
            "Wrong speaker (%)": fmean(
                said not in (None, r.speaker) for said, r in zip(own, rows, strict=True)
            ),
            "No speaker (%)": own.count(None) / len(own),
        }
        | marked(show, rows, timelines)
        for (method, own), timelines in zip(answers.items(), (speaking, always), strict=True)
    }


def words_in(text: str) -> list[str]:
    return re.findall(r"\w+", re.sub("['’]", "", text.lower()))


def edits(said: Sequence[str], heard: Sequence[str]) -> int:
    """How many words must be changed, added or dropped."""
    costs = list(range(len(heard) + 1))
    for number, word in enumerate(said, start=1):
        above, costs = costs, [number]
        for at, other in enumerate(heard):
            costs.append(min(above[at] + (word != other), above[at + 1] + 1, costs[at] + 1))
    return costs[-1]


def word_error_rate(archive: Archive, rows: Sequence[Row]) -> float:
    heard = {Path(t.video): " ".join(line.text for line in t.lines) for t in archive.transcripts()}
    pairs = [(words_in(row.words), words_in(heard.get(row.video, ""))) for row in rows]
    return sum(edits(*pair) for pair in pairs) / sum(len(said) for said, _ in pairs)


def label_as_listed(show: Show, archive: Archive) -> None:
    tracks = {track: own.most_common(1)[0][0] for track, own in show.who_in(archive).items()}
    for person in show.people:
        if own := [track for track, shown in tracks.items() if shown == person]:
            archive.label(person, own)


def speaker_table(show: Show, archive: Archive) -> Iterator[dict[str, object]]:
    rows = [row for row in rows_of(show) if row.speaker in show.people]
    for names in ("Two stills each", "Labels"):
        for title, own in (("All", rows), ("The last", rows[len(rows) // 2 :])):
            for method, figures in speakers(show, archive, own).items():
                row = {"Names from": names, "Lines": f"{title} {len(own)}", "Method": method}
                yield {**row, **percents(figures)}
        label_as_listed(show, archive)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--sizes", nargs="+", default=["base"], help="of Whisper")
    parser.add_argument("--write", action="store_true", help="update the docs")
    arguments = parser.parse_args()
    show, rows = shows(arguments.data)[1], []
    with TemporaryDirectory() as folder:
        faces = Path(folder, "faces.pmla")
        indexing = run([*PML_FACE, "index", faces, show.footage, "--no-cache"]).seconds
        Archive(faces).enroll_all(show.photos)
        length = sum(video.duration for video in Archive(faces).videos())
        for size in arguments.sizes:
            archive = Archive(shutil.copy(faces, Path(folder, f"{size}.pmla")))
            timed = run([*PML_FACE, "index", archive.path, "--speech", "--whisper", size])
            in_all = (indexing + timed.seconds) / length
            rows.append(
                {"Whisper": f"`{size}`"}
                | percents({"Word error rate (%)": word_error_rate(archive, rows_of(show))})
                | {"Seconds per second of video, speech alone": f"{timed.seconds / length:.2f}"}
                | {"Seconds per second of video, with the faces": f"{in_all:.2f}"}
                | {"Peak memory": f"{timed.peak_megabytes:,.0f} MB"}
            )
            if size == arguments.sizes[0]:
                publish("speakers", list(speaker_table(show, archive)), arguments.write)
            publish("words", rows, arguments.write)


if __name__ == "__main__":
    main()
