"""Measure how an archive's costs grow, with made-up tracks and clips.

It needs about 10 GB of disk.
"""

import argparse
import json
import os
import resource
import shutil
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import large_archive
import made_up
from footage import PML_FACE
from large_archive import FIXED_PERSON, LARGEST_PERSON
from service import serving
from stopwatch import Run, best_of, run
from tables import publish

from pml_face import Archive, Recognizer
from pml_face.archive import groups
from pml_face.archive.database import Database
from pml_face.arrays import Floats

Table = Iterator[dict[str, object]]
Times = Iterator[tuple[str, float]]
SIZES = 100_000, 1_000_000
PAGES = {
    "People": "/",
    "The largest person": "/people/p1",
    "The largest unnamed group": "/people/g2",
    "Review": "/review",
    "Videos": "/videos",
    "Photos": "/photos",
    "A video": "/videos/v1",
    "Redaction": "/redact/v1",
    "Moments": "/moments",
    "Screen time": "/screen-time",
    "Screen time as a chart": "/api/screen-time/file?form=png",
    "Moments of 20 tracks": f"/moments?person={FIXED_PERSON}",
    "Moments of the largest person": f"/moments?person={LARGEST_PERSON}",
    "Search": "/search",
    "Add": "/add",
    "Archive": "/archive",
}
BETWEEN_LABELS = 1.0  # seconds
WARM_UP = 7.0  # seconds. Not 5, which is just when the server closes an idle connection
MOST_LABELS = 25


class Trial:
    """Times the commands and pages on copies of one archive from `large_archive`."""

    def __init__(self, built: Path, tracks: int, sitcom: Path) -> None:
        self.built, self.path = built, built.with_name("copy.pmla")
        self.clip, self.photo = sitcom / "scene.mp4", sitcom / "enrol/p1/1.jpg"
        last = tracks // large_archive.TRACKS_A_GROUP
        self.unnamed = (f"g{n}" for n in range(last - 1, last - large_archive.FIXED_GROUPS, -1))

    def commands(self) -> Times:
        self.copy()
        fixed = next(self.unnamed)
        yield "`label` a group of 20 tracks", self.cpu("label", "New", fixed)
        guess = Archive(self.path).tracks("p1", confirmed=False, limit=1)[0].track
        yield "`label` a track of the largest person", self.cpu("label", LARGEST_PERSON, guess)
        yield "`find` from a photo", self.cpu("find", self.photo)
        yield "`find` from a group", self.cpu("find", next(self.unnamed))
        yield "`export --person`, 20 tracks", self.cpu("export", "--person", FIXED_PERSON)
        yield "`people --top 50`", self.cpu("people", "--top", 50)
        yield "`people`", self.cpu("people")
        yield "`index` a clip", self.cpu("index", self.clip)
        self.copy(is_w_due=True)
        yield "`index` a clip when W is due", self.cpu("index", self.clip)

    def pages(self) -> Times:
        self.copy()
        with serving(self.path) as (session, home):
            time.sleep(WARM_UP)  # while the server loads its networks
            for title, address in PAGES.items():
                yield f"App: {title}", best_of(5, partial(fetch, session.get, home + address))

    def labels(self) -> Times:
        self.copy()
        with self.labelling() as label:
            yield "App: a label", best_of(5, label)
            yield "Slowest label during `index`", self.slowest(label, "index", self.clip)
            yield "Slowest label during `remove`", self.slowest(label, "remove", "v3")
        self.copy(is_w_due=True)
        with self.labelling() as label:
            slowest = self.slowest(label, "index", self.clip)
            yield "Slowest label during `index` when W is due", slowest
            yield "Slowest label while `index` works off the backlog", self.slowest(label, "index")

    def forgetting(self) -> Times:
        self.copy()
        forget = "forget", FIXED_PERSON, "--tracks"
        yield "`forget --tracks --dry-run`, 20 tracks", self.cpu(*forget, "--dry-run")
        yield "`forget --tracks`, 20 tracks", self.cpu(*forget)

    @contextmanager
    def labelling(self) -> Iterator[Callable[[], None]]:
        """Yield a function that names another group of 20 tracks through the app."""
        with serving(self.path) as (session, home):

            def label() -> None:
                group = next(self.unnamed)
                asked = {"person": f"Name of {group}", "ids": [group]}
                fetch(session.post, f"{home}/api/label", json=asked)

            time.sleep(WARM_UP)
            label()
            yield label

    def slowest(self, label: Callable[[], None], command: str, *arguments: object) -> float:
        """Return the most seconds that a label takes while another process runs a command.

        That is ended after `MOST_LABELS`.
        """
        times, line = list[float](), list(map(str, [*PML_FACE, command, self.path, *arguments]))
        with subprocess.Popen(line, stdout=subprocess.DEVNULL) as other:
            while other.poll() is None and len(times) < MOST_LABELS:
                times.append(best_of(1, label))
                time.sleep(BETWEEN_LABELS)
            if other.poll():
                raise SystemExit(f"failed: {line}")
            other.terminate()
        return max(times)

    def copy(self, is_w_due: bool = False) -> None:
        for leftover in self.path.parent.glob(f"{self.path.name}*"):
            leftover.unlink()
        shutil.copy(self.built, self.path)
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("UPDATE maps SET tracks = tracks / 2 WHERE ?", (is_w_due,))
        os.sync()  # or the first change would wait for the whole copy to reach the disk

    def cpu(self, command: str, *arguments: object) -> float:
        """Return the CPU seconds of a command, from its start to its exit."""
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        run([*PML_FACE, command, self.path, *arguments])
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def fetch(method: Callable, address: str, **options: object) -> None:
    method(address, **options).raise_for_status()


def cast_of(clip: Path, scratch: Path) -> list[Floats]:
    """Return the mean faces of a clip's main groups. This also caches its features."""
    (archive := Archive.create(scratch / "cast.pmla", embedder="edgeface")).index(clip)
    with Database(archive.path).reading() as db:
        main = [int(each.id[1:]) for each in archive.people(limit=6)]
        return [each.mean for each in groups.stored(db, main).values()]


def large_archives(sitcom: Path, folder: Path, scratch: Path) -> Table:
    cast, trials = cast_of(sitcom / "scene.mp4", scratch), []
    for tracks in SIZES:
        if not (path := folder / f"{tracks}.pmla").exists():
            large_archive.build(path, tracks, cast)
        trials.append(Trial(path, tracks, sitcom))
    # Forgetting empties the cache, so it comes last.
    for jobs in (Trial.commands, Trial.pages, Trial.labels, Trial.forgetting):
        small, large = (dict(jobs(trial)) for trial in trials)
        for job in small:
            times = zip(SIZES, (small[job], large[job]), strict=True)
            cells = {f"{size:,} tracks": f"{seconds:.3g} s" for size, seconds in times}
            yield {"Job": job, **cells, "Ratio": f"{large[job] / small[job]:.1f}"}
    trials[0].path.unlink()


def row(job: str, small: Run, large: Run, check: str) -> dict[str, object]:
    return {
        "Job": job,
        "Small": f"{small.seconds:.1f} s",
        "Large": f"{large.seconds:.1f} s",
        "Ratio": f"{large.seconds / small.seconds:.1f}",
        "Peak memory": f"{large.peak_megabytes:.0f} MB",
        "In the large one": check,
    }


def grouping(scratch: Path) -> Table:
    runs = []
    for tracks in (10_000, 100_000):
        path = scratch / f"groups-{tracks}.pmla"
        runs.append(run([sys.executable, made_up.__file__, path, tracks]))
    people = [person for _, own in made_up.footage(tracks) for person in own]
    with Database(path).reading() as db:
        found = [each for (each,) in db.execute('SELECT "group" FROM tracks ORDER BY id')]
    shared, sizes = Counter(zip(people, found, strict=True)), Counter(found)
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
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--only", choices=["archives", "others"])
    parser.add_argument("--keep", type=Path, help="a folder for the archives, to build them once")
    parser.add_argument("--write", action="store_true", help="put the table into the docs")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        scratch, sitcom = Path(folder), given.data / "sitcom"
        os.environ["PML_FACE_CACHE"] = str((given.keep or scratch) / "cache")
        if given.only != "others":
            rows = list(large_archives(sitcom, given.keep or scratch, scratch))
            publish("large-archives", rows, given.write)
        if given.only != "archives":
            folders = sorted((sitcom / "enrol").iterdir())
            enrolled = {each.name: [each / f"{n}.jpg" for n in range(2, 9)] for each in folders}
            small = Recognizer.train(enrolled, embedder="edgeface")
            photos = [each / "1.jpg" for each in folders]
            rows = [*grouping(scratch), *classifying(scratch, small, photos)]
            publish("archive-scale", rows, write=False)


if __name__ == "__main__":
    main()
