"""Regenerate the archive's tables in docs/accuracy.md, from the shows and the talks."""

import argparse
import logging
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from shows import Show, shows
from tables import percent, publish

from pml_face import Archive
from pml_face.archive import Person
from pml_face.evaluation.footage import OBJECT, STRANGER

Table = Iterator[dict[str, object]]
EVERY_TRACK = 10_000


class Indexed:
    """An archive of a show and of the talks, and who each of the show's tracks really is."""

    def __init__(self, archive: Archive, show: Show) -> None:
        self.archive, self.show, self.shown = archive, show, show.who_in(archive)
        self.talks = {v.id for v in archive.videos() if Path(v.path).parent.name == "talks"}

    def who(self, tracks: Iterable[str]) -> str | None:
        """The person whom a user would see in these tracks."""
        seen = sum((self.shown[track] for track in tracks), Counter[str]())
        return seen.most_common(1)[0][0] if seen else None

    def shares(self, names: Mapping[str, str | None], people: Sequence[str]) -> tuple[float, float]:
        """Of these people's time, what has the right name, and of everybody's, a wrong one."""
        named = [(who, name, n) for t, name in names.items() for who, n in self.shown[t].items()]
        right = sum(n for who, name, n in named if who == name)
        wrong = sum(n for who, name, n in named if name in people and who != name)
        return right / sum(map(self.show.counts.__getitem__, people)), wrong / len(self.show.listed)

    def names(self) -> dict[str, str | None]:
        named = self.archive.people(named=True)
        return {each.track: each.person for p in named for each in self.archive.tracks(p.id)}

    def groups(self, limit: int | None = None) -> list[tuple[Person, str | None]]:
        """The unnamed groups that are not of a talk, and who each shows."""
        own = [(group, self.archive.tracks(group.id)) for group in self.archive.people(named=False)]
        ours = [(g, tracks) for g, tracks in own if tracks[0].video_id not in self.talks]
        return [(group, self.who(each.track for each in tracks)) for group, tracks in ours[:limit]]

    def finding(self, photos: slice) -> dict[str, object]:
        shares, talks = [], 0
        for entry in self.show.photos:
            for photo in sorted(Path(entry.clip.name).iterdir())[photos]:
                found = [each for each in self.archive.find(photo, top=EVERY_TRACK) if each.match]
                shares.append(self.shares({f.track: entry.person for f in found}, [entry.person]))
                talks += any(each.video_id in self.talks for each in found)
        right, wrong = np.array(shares).T
        return {
            "Searches": len(shares),
            "Person's time found, mean (%)": percent(right.mean()),
            "Person's time found, worst search (%)": percent(right.min()),
            "Other people's time matched (%)": percent(wrong.mean()),
            "Searches that matched a clip of strangers": talks,
        }

    def strangers(self, photos: Iterable[Path]) -> dict[str, object]:
        """Searches for people who are not there."""
        found = [any(each.match for each in self.archive.find(photo, top=1)) for photo in photos]
        return {"Searches for absent people that matched": f"{sum(found)} of {len(found)}"}

    def labelling(self) -> Table:
        """The groups are listed once, before any label. A guest gets a name of their own."""
        for count, (group, person) in enumerate(groups := self.groups(10), start=1):
            if person != OBJECT:
                self.archive.label(
                    group.id if person in (None, STRANGER) else str(person), group.id
                )
            if count in (6, len(groups)):
                right, wrong = self.shares(self.names(), self.show.people)
                talks = [self.archive.tracks(video) for video in self.talks]
                yield {
                    "Groups labelled": count,
                    "Named rightly (%)": percent(right),
                    "Named wrongly (%)": percent(wrong),
                    "Clips of strangers with a name (of 23)": sum(
                        any(each.person for each in talk) for talk in talks
                    ),
                }

    def first_label(self) -> Table:
        """Each actor in turn is the only one with a label."""
        largest = {person: group for group, person in reversed(self.groups())}
        with closing(sqlite3.connect(self.archive.path)) as db:
            by_quality = [f"t{n}" for (n,) in db.execute("SELECT id FROM tracks ORDER BY quality")]
        choices: dict[str, list[tuple[str, str | None]]] = {
            "Their largest group": [(p, largest[p].id) for p in self.show.people],
            "Its clearest track": [(p, largest[p].face) for p in self.show.people],
            "One of their three poorest tracks": [
                (person, track)
                for person in self.show.people
                for track in [each for each in by_quality if self.who([each]) == person][:3]
            ],
        }
        for title, labels in choices.items():
            shares = []
            for person, chosen in labels:
                self.archive.label(person, chosen or "")
                shares.append(self.shares(self.names(), [person]))
                self.archive.undo()
            right, wrong = np.array(shares).T
            yield {
                "Labelled": title,
                "Person's time named (%)": percent(right.mean()),
                "Other people's time named, at most (%)": percent(wrong.max()),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--embedders", nargs="+", default=["sface", "edgeface"])
    parser.add_argument("--write", action="store_true", help="put the tables into the docs")
    given, tables = parser.parse_args(), defaultdict(list)
    logging.disable(logging.WARNING)
    absent = [min(each.iterdir()) for each in sorted(given.data.glob("cfp/frontal/*"))[::2]]
    for show, embedder in product(shows(given.data), given.embedders):
        with TemporaryDirectory() as scratch:
            archive = Archive.create(Path(scratch, "a.pmla"), embedder=embedder)
            archive.index([show.footage, given.data / "talks"])
            indexed, title = Indexed(archive, show), {"Show": f"{show.title}, `{embedder}`"}
            tables["archive-find"].append(
                title | indexed.finding(slice(None)) | indexed.strangers(absent)
            )
            tables["archive-first"] += (title | row for row in indexed.first_label())
            tables["archive-labels"] += (title | row for row in indexed.labelling())
    for name, rows in tables.items():
        publish(name, rows, given.write)


if __name__ == "__main__":
    main()
