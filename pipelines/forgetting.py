"""Regenerate the tables of docs/accuracy.md on what `forget --tracks` takes, leaves and lists."""

import argparse
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from shows import LISTED_FPS, Show, seasons, shows
from tables import publish

from pml_face import Archive
from pml_face.archive import TrackInfo
from pml_face.evaluation.footage import OBJECT


def by_one_label(archive: Archive, show: Show) -> dict[str, int]:
    """Each track of a known person in turn is the only label."""
    shown, people = show.who_in(archive), show.people
    who = {track: own.most_common(1)[0][0] for track, own in shown.items()}
    tried, harmful = [track for track in who if who[track] in people], 0
    for track in tried:
        archive.label("Somebody", track)
        erased = archive.forget("Somebody", tracks=True, dry_run=True).erased
        harmful += any(who.get(e.track) not in (who[track], OBJECT, None) for e in erased)
        archive.undo()
    return {"Labels tried": len(tried), "Labels that would erase somebody else": harmful}


def forget_in_turn(whole: Archive, show: Show, afresh: bool) -> list[dict[str, float]]:
    """With `afresh`, each person is the first to be forgotten."""
    shown, listed = show.who_in(whole), show.counts

    def sightings(tracks: Iterable[TrackInfo]) -> Counter[str]:
        found = sum((shown[each.track] for each in tracks), Counter[str]())
        return Counter({who: count for who, count in found.items() if who != OBJECT})

    rows, photos = [], {entry.person: entry.clip for entry in show.photos}
    for number, person in enumerate(whole.names()):
        if afresh or number == 0:
            archive = Archive(shutil.copy(whole.path, f"{whole.path}-{number}-{afresh}"))
        done = archive.forget(person, tracks=True)
        erased, near = sightings(done.erased), sightings(done.near_misses)
        rows.append(
            {
                "erased": erased[person] / listed[person],
                "reached": (erased + near)[person] / listed[person],
                "others_erased": (erased.total() - erased[person]) / LISTED_FPS,
                "others_listed": (near.total() - near[person]) / LISTED_FPS,
                "matches": sum(each.match for each in archive.find(photos[person])),
            }
        )
    return rows


def spread(title: str, shares: Sequence[float]) -> dict[str, str]:
    """Two columns, with the mean and the range of the people's shares in percent."""
    return {
        f"{title}, mean (%)": f"{100 * fmean(shares):.0f}",
        f"{title}, range (%)": f"{100 * min(shares):.0f} to {100 * max(shares):.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true", help="put the tables into the docs")
    given, table, singles = parser.parse_args(), [], []
    with TemporaryDirectory() as scratch:
        every = [*shows(given.data), seasons(given.data)]
        archives = [Archive.create(Path(scratch, f"{show.title}.pmla")) for show in every]
        for show, archive in zip(every, archives, strict=True):
            archive.index(show.footage)
        # Forgetting empties the cache, which must not be the user's.
        os.environ["PML_FACE_CACHE"] = str(Path(scratch, "cache"))
        for show, archive in zip(every, archives, strict=True):
            singles.append({"Footage": show.title} | by_one_label(archive, show))
            archive.enroll_all(show.photos)
            for order, afresh in [("Each alone", True), ("One after another", False)]:
                rows = forget_in_turn(archive, show, afresh)
                erased = sum(row["others_erased"] for row in rows)
                listed = sum(row["others_listed"] for row in rows)
                table.append(
                    {
                        "Footage": show.title,
                        "Forgotten": order,
                        **spread("Person's time erased", [r["erased"] for r in rows]),
                        **spread("Erased or listed as near misses", [r["reached"] for r in rows]),
                        "Other people's time erased": f"{erased:.1f} s",
                        "Other people's time listed as near misses": f"{listed:.1f} s",
                        "Tracks that their photos still match": sum(r["matches"] for r in rows),
                    }
                )
    publish("forgetting", table, given.write)
    publish("forgetting-by-one", singles, given.write)


if __name__ == "__main__":
    main()
