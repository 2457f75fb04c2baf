"""Commands for footage with several people."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from pml_face.cli import console
from pml_face.cli.intervals import OutputFlags, absence, checked_outputs, show_and_write
from pml_face.cli.options import (
    FeatureFlags,
    Force,
    Json,
    NamingFlags,
    ReadingFlags,
    check_folders,
    check_outputs,
    files_named,
    given,
    require,
)
from pml_face.names import counted
from pml_face.report.formats import clock
from pml_face.stores import open_people

if TYPE_CHECKING:
    from pml_face.timeline import Appearance


def scan(
    model: Path,
    /,
    *videos: str,
    person: str | None = None,
    max_gap: float = 3.0,
    min_size: float = 0.0,
    closed_set: bool = False,
    outputs: OutputFlags | None = None,
    naming: NamingFlags | None = None,
    reading: ReadingFlags | None = None,
    force: Force = False,
    json: Json = False,
) -> int:
    """Find who appears when.

    Parameters
    ----------
    model
        A file that train wrote, or an archive.
    videos
        Videos, or folders to search for them.
    person
        List only this person.
    max_gap
        Bridge a person's gaps of up to this many seconds (default 3).
    min_size
        List only the time in which a face has this share of the frame's height, such as 0.15.
    closed_set
        Always name the nearest person, and never say unknown.
    """
    from pml_face.timeline import scan_videos

    require(videos, "video or folder")
    wanted = checked_outputs(outputs, [model, *videos, *files_named(None, reading)], force)
    recognizer = open_people(model, **given(naming, reading))
    found = scan_videos(
        recognizer,
        videos,
        max_gap,
        person=person,
        keep_boxes=wanted.needs_boxes,
        closed_set=closed_set,
        min_size=min_size,
    )
    absent = absence([person] if person else [], min_size > 0)
    return show_and_write(list(found), wanted, absent, force, json)


def cluster(
    *videos: str,
    out: Path | None = None,
    report: Path | None = None,
    likeness: float | None = None,
    features: FeatureFlags | None = None,
    reading: ReadingFlags | None = None,
    force: Force = False,
    json: Json = False,
) -> int:
    """Group the faces in unlabelled videos by person.

    Parameters
    ----------
    videos
        Videos, or folders to search for them.
    out
        Write a new data set CSV file. Type names over its labels, and pass it to train.
    report
        Write a contact sheet to this HTML file.
    likeness
        The cosine at which groups merge. Higher gives more and purer groups.
    """
    from pml_face import timeline
    from pml_face.report.page import CONTACT_SHEET
    from pml_face.report.timeline import write_contact_sheet

    require(videos, "video or folder")
    inputs = [*videos, *files_named(features, reading)]
    check_outputs([(report, CONTACT_SHEET)], [*inputs, out], force)
    if out:
        check_outputs([(out, timeline.clusters.CLUSTERS)], inputs, force)
    clustering = timeline.cluster(videos, likeness, **given(features, reading))
    if out and clustering.appearances:
        clustering.write_dataset(out, force)
    if report:
        write_contact_sheet(clustering, report, force)
    if json:
        rows = map(asdict, clustering.appearances)
        console.show_json([{k: v for k, v in row.items() if k != "thumbnail"} for row in rows])
    else:
        groups = clustering.by_cluster()
        console.say(
            f"{counted(len(clustering.appearances), 'track')} in {counted(len(groups), 'cluster')}"
        )
        console.show_table(
            (_cluster_row(label, own) for label, own in groups.items()),
            numeric=["Tracks", "Videos", "On screen"],
        )
    for failure in clustering.failures:
        console.error(str(failure))
    return 1 if clustering.failures else 0


def track(
    *videos: str,
    out: Path,
    features: FeatureFlags | None = None,
    reading: ReadingFlags | None = None,
    force: Force = False,
    json: Json = False,
) -> int:
    """Write every face's boxes, landmarks and features, from unlabelled videos.

    Parameters
    ----------
    videos
        Videos, or folders to search for them.
    out
        The folder to write faces.csv and features.npy into.
    """
    from pml_face.timeline import write_tracks

    require(videos, "video or folder")
    check_folders(out)
    done = write_tracks(videos, out, force=force, **given(features, reading))
    if json:
        failures = [error.to_json() for error in done.failures]
        console.show_json(vars(done) | {"failures": failures, "out": str(out)})
    elif done.videos:
        found = f"{counted(done.tracks, 'track')} in {counted(done.videos, 'video')}"
        sizes = f"{counted(done.sightings, 'sighting')}, {done.features} of them with features"
        console.say(f"Wrote {found} to {out}: {sizes}")
    for failure in done.failures:
        console.error(str(failure))
    return 1 if done.failures else 0


def _cluster_row(label: str, appearances: list["Appearance"]) -> dict[str, object]:
    return {
        "Cluster": label,
        "Tracks": len(appearances),
        "Videos": len({each.video for each in appearances}),
        "On screen": clock(sum(each.end - each.start for each in appearances)),
        "First in": appearances[0].video,
    }
