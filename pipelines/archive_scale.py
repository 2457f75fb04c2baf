"""Measure how an archive's costs grow, with made-up tracks and clips.

It needs about 3 GB of disk.
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import made_up
import numpy as np
from footage import PML_FACE
from stopwatch import Run, run
from tables import publish

from pml_face import Archive, Clip, Recognizer
from pml_face.archive.database import Database
from pml_face.extraction.examples import usable
from pml_face.identity import Template

Table = Iterator[dict[str, object]]
MOST_TRACKS = 100_000


def row(job: str, small: Run, large: Run, check: str) -> dict[str, object]:
    return {
        "Job": job,
        "Small": f"{small.seconds:.1f} s",
        "Large": f"{large.seconds:.1f} s",
        "Ratio": f"{large.seconds / small.seconds:.1f}",
        "Peak memory": f"{large.peak_megabytes:.0f} MB",
        "In the large one": check,
    }


def finding(scratch: Path, small: Recognizer, photos: list[Path]) -> Table:
    clips = map(usable, small.extractor.features(list(map(Clip, photos))))
    means = np.array([Template.of(clip).mean for clip in clips])
    runs = []
    for tracks in (10_000, MOST_TRACKS):
        made_up.build_archive(path := scratch / f"find-{tracks}.pmla", tracks, list(means), False)
        runs.append(run([*PML_FACE, "find", path, photos[0], "--json"], repeats=3))
    people = np.array([each for _, own in made_up.footage(tracks, list(means)) for each in own])
    found = [
        {each.track for each in Archive(path).find(photo)[: made_up.TRACKS_A_PERSON]}
        for photo in photos
    ]
    recall = fmean(
        f"t{at + 1}" in own for n, own in enumerate(found) for at in np.flatnonzero(people == n)
    )
    path.unlink()
    job = f"`find` among 10,000 and {MOST_TRACKS:,} tracks, each a group of its own"
    yield row(job, runs[0], runs[1], f"{100 * recall:.0f}% of the person's tracks come first")


def grouping(scratch: Path) -> Table:
    runs = []
    for tracks in (10_000, 100_000):
        path = scratch / f"groups-{tracks}.pmla"
        runs.append(run([sys.executable, made_up.__file__, path, tracks]))
    people = [person for _, own in made_up.footage(tracks) for person in own]
    with Database(path).reading() as db:
        groups = [each for (each,) in db.execute('SELECT "group" FROM tracks ORDER BY id')]
    shared, sizes = Counter(zip(people, groups, strict=True)), Counter(groups)
    precision = sum(count**2 / sizes[group] for (_, group), count in shared.items()) / tracks
    recall = sum(count**2 for count in shared.values()) / made_up.TRACKS_A_PERSON / tracks
    check = f"B-cubed precision {100 * precision:.1f}% and recall {100 * recall:.1f}%"
    yield row("Storing and grouping 10,000 and 100,000 tracks", runs[0], runs[1], check)


def classifying(scratch: Path, small: Recognizer, probes: list[Path]) -> Table:
    runs = []
    for clips in (1_000, 100_000):
        made_up.build_model(path := scratch / f"{clips}.pml", small, clips)
        runs.append(run([*PML_FACE, "classify", path, probes[0], "--no-cache"], repeats=3))
    answers = json.loads(run([*PML_FACE, "classify", path, *probes, "--json"]).output)
    right = sum(a["person"] == p.parent.name for a, p in zip(answers, probes, strict=True))
    check = f"{right} of {len(probes)} unseen photos named rightly"
    yield row("One `classify` against 1,000 and 100,000 clips", runs[0], runs[1], check)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    given = parser.parse_args()
    folders = sorted((given.data / "sitcom/enrol").iterdir())
    enrolled = {each.name: [each / f"{n}.jpg" for n in range(2, 9)] for each in folders}
    small, photos = Recognizer.train(enrolled, embedder="edgeface"), [f / "1.jpg" for f in folders]
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        rows = [
            *grouping(scratch),
            *classifying(scratch, small, photos),
            *finding(scratch, small, photos),
        ]
    publish("archive-scale", rows, write=False)


if __name__ == "__main__":
    main()
