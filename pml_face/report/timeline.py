"""The HTML report of a scan, and the contact sheets of clusters and of an archive's people."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from pml_face.files.table import relative_to_file
from pml_face.report.exports import is_guess
from pml_face.report.page import CONTACT_SHEET, page
from pml_face.timeline import Clustering, Interval, Timeline
from pml_face.timeline.spans import covered_seconds


@dataclass(frozen=True)
class Lane:
    """One person's intervals, shown as a row of the report's timeline.

    Unnamed people share a lane, whose `person` is None.
    """

    person: str | None
    intervals: list[Interval]

    @property
    def thumbnail(self) -> bytes:
        """The face of the interval with the smallest distance, as JPEG."""
        return min(self.intervals, key=lambda interval: interval.distance).thumbnail

    @property
    def photos(self) -> int:
        """The number of photos that the person is in."""
        return len({each.video for each in self.intervals if each.is_photo})

    @property
    def screen_time(self) -> float:
        """The seconds on screen, in which intervals that overlap count once."""
        by_video = defaultdict[str, list[tuple[float, float]]](list)
        for each in self.intervals:
            by_video[each.video] += each.spans
        return sum(map(covered_seconds, by_video.values()))


def lanes(intervals: Sequence[Interval]) -> list[Lane]:
    """Group intervals into a lane for each person, by screen time, with the unnamed last."""
    by_person = defaultdict(list)
    for interval in intervals:
        by_person[interval.person].append(interval)
    found = [Lane(person, own) for person, own in by_person.items()]
    return sorted(found, key=lambda lane: (lane.person is None, -lane.screen_time))


def scan_report(timelines: Sequence[Timeline], path: str | Path) -> str:
    """Return the HTML report of a scan, to be saved at `path`.

    Everything is inside the page but the videos, which it links to relative to `path`.
    """
    everyone = lanes([interval for timeline in timelines for interval in timeline.intervals])
    hues = {lane.person: round(210 + 137.5 * number) % 360 for number, lane in enumerate(everyone)}
    videos = [(t, link(t.video, path), lanes(t.intervals)) for t in timelines if not t.is_photo]
    photos = [(t, link(t.video, path)) for t in timelines if t.is_photo and t.intervals]
    has_guesses = any(is_guess(each) for lane in everyone for each in lane.intervals)
    return page(
        "scan.html",
        everyone=everyone,
        hues=hues,
        videos=videos,
        photos=photos,
        has_guesses=has_guesses,
    )


def write_contact_sheet(clustering: Clustering, path: str | Path, force: bool = False) -> None:
    """Write an HTML page that shows the faces of each cluster."""
    text = page("clusters.html", clusters=clustering.by_cluster(), failures=clustering.failures)
    CONTACT_SHEET.write(path, text.encode(), force)


def people_sheet(cards: Sequence[object], left_out: int = 0) -> str:
    """Return an HTML page with an archive's `Card`s, which says how many groups are `left_out`."""
    return page("people.html", cards=cards, left_out=left_out)


def link(video: str, report: str | Path) -> str:
    """Return the URL of a video relative to a report, or a file URL if there is no such path.

    It is quoted and starts with "./", so that no file name can read as a URL of another kind.
    """
    relative = relative_to_file(Path(video), report)
    return (
        Path(relative).as_uri()
        if Path(relative).is_absolute()
        else "./" + quote(os.fsencode(relative))
    )
