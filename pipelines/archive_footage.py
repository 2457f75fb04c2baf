"""Regenerate the tables of docs/archive.md that use real video: the sitcom and the talks."""

import argparse
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import ground_truth as truth
import numpy as np
from footage import PML_FACE
from stopwatch import run
from tables import publish

from pml_face import Archive
from pml_face.archive import Person

Table = Iterator[dict[str, object]]
EVERY_TRACK = 10_000


class Sitcom:
    """Scores names for the archive's tracks against the listed faces."""

    def __init__(self, archive: Archive, data: Path) -> None:
        (self.video,) = [each for each in archive.videos() if each.path.endswith("scene.mp4")]
        self.boxes = archive.boxes(self.video.id, 0, self.video.duration)
        self.listed = truth.read_listed(data / "sitcom/faces.csv")
        self.people = sorted(each.name for each in (data / "sitcom/enrol").iterdir())
        self._seen = np.vstack(list(self.boxes.values()))

    def score(self, names: Mapping[str, str | None], enrolled: list[str]) -> truth.Shares:
        per_row = [names.get(track) for track, rows in self.boxes.items() for _ in rows]
        return truth.score_sightings(self._seen, per_row, self.listed, enrolled)

    def who(self, tracks: list[str]) -> str | None:
        """The person whom a user would see in these tracks."""
        rows = [self.boxes[track] for track in tracks if track in self.boxes]
        if not rows:
            return None
        seen, tally = np.vstack(rows), Counter[str]()
        for face in self.listed:
            now = seen[np.abs(seen[:, 0] - face.time) < 0.1, 2:]
            tally[face.person] += bool((truth.overlaps(face.box, now) > 0.3).any())
        return max(tally, key=tally.__getitem__) if tally.total() else None


def finding(archive: Archive, sitcom: Sitcom, data: Path, photos: range) -> dict[str, object]:
    shares, talks = [], 0
    for person in sitcom.people:
        for photo in photos:
            found = archive.find(data / f"sitcom/enrol/{person}/{photo}.jpg", top=EVERY_TRACK)
            matches = [each for each in found if each.match]
            shares.append(sitcom.score({each.track: person for each in matches}, [person]))
            talks += any(each.video_id != sitcom.video.id for each in matches)
    return {
        "Searches": len(shares),
        "Their time matched": f"{100 * fmean(each.named_rightly for each in shares):.1f}",
        "Worst search": f"{100 * min(each.named_rightly for each in shares):.1f}",
        "Others' time matched": f"{100 * fmean(each.strangers_named for each in shares):.1f}",
        "Searches that matched a talk": talks,
    }


def labelling(archive: Archive, sitcom: Sitcom) -> Table:
    """The groups are listed once, before any label. A talk's speaker gets a name of their own."""
    groups = [(g.id, [t.track for t in archive.tracks(g.id)]) for g in archive.people(limit=20)]
    for count, (group, tracks) in enumerate(groups, start=1):
        if (person := sitcom.who(tracks)) != truth.OBJECT:
            archive.label(person or f"speaker {group}", group)
        if count in (6, 10, 20):
            names = {each.track: each.person for each in archive.tracks(sitcom.video.id)}
            shares = sitcom.score(names, sitcom.people)
            talks = [v.id for v in archive.videos() if v != sitcom.video]
            wrong = [any(t.person in sitcom.people for t in archive.tracks(v)) for v in talks]
            yield {
                "Groups labelled": count,
                "Named rightly": f"{100 * shares.named_rightly:.1f}",
                "Named wrongly": f"{100 * shares.named_wrongly:.1f}",
                "Talks given an actor's name": sum(wrong),
            }


def first_label(path: Path, sitcom: Sitcom) -> Table:
    """Each actor in turn is the only one with a label, which is on their largest group."""
    archive, largest = Archive(path), dict[str | None, Person]()
    for group in archive.people():
        largest.setdefault(sitcom.who([each.track for each in archive.tracks(group.id)]), group)
    for title, field in [("That group", "id"), ("Only its clearest track", "face")]:
        shares = []
        for person in sitcom.people:
            archive.label(person, getattr(largest[person], field))
            names = {each.track: each.person for each in archive.tracks(sitcom.video.id)}
            shares.append(sitcom.score(names, [person]))
            archive.undo()
        yield {
            "Labelled": title,
            "Their time named": f"{100 * fmean(each.named_rightly for each in shares):.1f}",
            "Others' time named": f"{100 * fmean(each.strangers_named for each in shares):.1f}",
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cached", action="store_true", help="use the cache, and time nothing")
    parser.add_argument("--write", action="store_true", help="put the tables into the docs")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        path, videos = (
            Path(scratch, "a.pmla"),
            [given.data / "sitcom/scene.mp4", given.data / "talks"],
        )
        command = [*PML_FACE, "index", path, *videos, "--embedder", "edgeface"]
        first, second = (run(command + ["--no-cache"] * (not given.cached)).seconds for _ in "12")
        if not given.cached:
            times = {"First index": f"{first:.1f} s", "Second index": f"{second:.2f} s"}
            publish("archive-again", [times | {"Ratio": f"{second / first:.3f}"}], given.write)
        archive = Archive(path)
        sitcom, labelled = Sitcom(archive, given.data), Archive(shutil.copy(path, f"{path}2"))
        publish("archive-first", list(first_label(path, sitcom)), given.write)
        publish("archive-labels", list(labelling(labelled, sitcom)), given.write)
        cases = [
            ("Each actor's first photo", archive, range(1, 2)),
            ("Each of their eight photos", archive, range(1, 9)),
            ("The same, with 20 groups labelled", labelled, range(1, 9)),
        ]
        rows = [{"Query": name} | finding(a, sitcom, given.data, n) for name, a, n in cases]
        publish("archive-find", rows, given.write)


if __name__ == "__main__":
    main()
