"""Regenerate the table of docs/archive.md on how costs grow, with made-up tracks and clips.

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
from pml_face.archive import faces, search
from pml_face.archive.database import Database
from pml_face.arrays import unit_rows
from pml_face.datasets import Entry
from pml_face.extraction import read_examples
from pml_face.extraction.examples import with_views
from pml_face.recognizer.model import Gallery, Member
from pml_face.settings import Overrides, Training

Table = Iterator[dict[str, object]]
# By their exact cosine. Beyond so many, no track can be among the nearest ten.
RIVALS = 10_000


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
    extractor = small.extractor
    examples = read_examples([Entry(Clip(photo), "wanted") for photo in photos], extractor)
    queries = list(map(Member.of, with_views(examples, extractor, Training().views)))
    means = unit_rows(np.array([query.clip.features.mean(axis=0) for query in queries]))
    present, runs = list(means[:-2]), []
    for tracks in (10_000, 1_000_000):
        made_up.build_archive(path := scratch / f"find-{tracks}.pmla", tracks, present, group=False)
        runs.append(run([*PML_FACE, "find", path, photos[0], "--json"], repeats=3))
    cosines = np.vstack([rows @ means.T for rows, _ in made_up.footage(tracks, present)])
    recalls = []
    for photo, query, own in zip(photos, queries, cosines.T, strict=True):
        with Database(path).reading() as db:
            rivals = faces.load(db, "id", np.argsort(-own)[:RIVALS] + 1)
            verdicts = search.judge_for(db, Gallery([query]), Overrides()).weigh(rivals)
        exact = {f"t{t.id}" for t in sorted(rivals, key=lambda t: verdicts[t].distance)[:10]}
        recalls.append(len(exact & {each.track for each in Archive(path).find(photo)[:10]}) / 10)
    check = (
        f"{100 * fmean(recalls[:-2]):.0f}% of the exact top ten, and "
        f"{100 * fmean(recalls[-2:]):.0f}% for somebody who is absent"
    )
    path.unlink()
    yield row("`find` among 10,000 and 1,000,000 tracks", runs[0], runs[1], check)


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
    parser.add_argument("--write", action="store_true", help="put the table into the docs")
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
    publish("archive-scale", rows, given.write)


if __name__ == "__main__":
    main()
