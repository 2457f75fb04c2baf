"""Commands for footage with several people."""

import logging
import traceback
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pml_face
from pml_face.cli import console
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
from pml_face.errors import ClipError, OutputError
from pml_face.names import counted
from pml_face.outputs import OutputKind
from pml_face.report.formats import UNKNOWN, clock

if TYPE_CHECKING:
    from pml_face.timeline import Appearance, Interval, Timeline

log = logging.getLogger(__name__)

_INTERVAL_FIELDS = ("video", "person", "start", "end", "distance", "nearest")


def scan(
    model: Path,
    /,
    *videos: str,
    person: str | None = None,
    max_gap: float = 3.0,
    closed_set: bool = False,
    csv: Path | None = None,
    subtitles: Path | None = None,
    annotate: Path | None = None,
    font: Path | None = None,
    report: Path | None = None,
    naming: NamingFlags | None = None,
    reading: ReadingFlags | None = None,
    force: Force = False,
    json: Json = False,
) -> int:
    """Find who appears when.

    Parameters
    ----------
    model
        A file that train wrote.
    videos
        Videos, or folders to search for them.
    person
        List only this person.
    max_gap
        Bridge a person's gaps of up to this many seconds (default 3).
    closed_set
        Always name the nearest person, and never say unknown.
    csv
        Write the intervals to this CSV file.
    subtitles
        Write WebVTT subtitles into this folder.
    annotate
        Write copies with names on the faces into this folder.
    font
        A font file for those names, if they are in a script such as Chinese.
    report
        Write an HTML report to this file.
    """
    from pml_face.media.files import ANNOTATED
    from pml_face.media.writing import OUR_VIDEO
    from pml_face.report import exports
    from pml_face.report.page import SCAN_REPORT
    from pml_face.timeline import scan_videos

    require(videos, "video or folder")
    check_outputs(
        [(csv, exports.INTERVALS), (report, SCAN_REPORT)],
        [model, font, *videos, *files_named(None, reading)],
        force,
    )
    check_folders(subtitles, annotate)
    if annotate:
        from pml_face.report.labels import Labeller

        write_copy = partial(exports.write_annotated_video, labeller=Labeller(font))
    recognizer = pml_face.Recognizer.load(model, **given(naming, reading))
    timelines = list(
        scan_videos(
            recognizer,
            videos,
            max_gap,
            person=person,
            keep_boxes=annotate is not None,
            closed_set=closed_set,
        )
    )
    failures = [f"{each.video}: {each.error}" for each in timelines if each.error]
    intervals = [interval for timeline in timelines for interval in timeline.intervals]
    if json:
        console.show_json([{key: getattr(i, key) for key in _INTERVAL_FIELDS} for i in intervals])
    elif intervals:
        console.show_table(map(_interval_row, intervals), numeric=["Start", "End", "Distance"])
    elif len(failures) < len(timelines):
        console.say(f"{person} was not found" if person else "Nobody was found")

    if csv:
        exports.write_intervals(timelines, csv)
    if report:
        from pml_face.report.timeline import write_scan_report

        write_scan_report(timelines, report)
    write_each = partial(_write_for_each, timelines, force)
    if subtitles:
        failures += write_each(subtitles, ".vtt", exports.SUBTITLES, exports.write_subtitles)
    if annotate:
        failures += write_each(annotate, ANNOTATED, OUR_VIDEO, write_copy)
    for failure in failures:
        console.error(failure)
    return 1 if failures else 0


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
        timeline.clusters.CLUSTERS.check(out, force)  # first, as scripts know its status of 1
        check_outputs([(out, timeline.clusters.CLUSTERS)], inputs, force)
    clustering = timeline.cluster(videos, likeness, **given(features, reading))
    if out and clustering.appearances:
        clustering.write_dataset(out, force)
    if report:
        write_contact_sheet(clustering, report)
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


def _interval_row(interval: "Interval") -> dict[str, str]:
    return {
        "Video": interval.video,
        "Person": interval.person or f"({UNKNOWN})",
        "Start": clock(interval.start),
        "End": clock(interval.end),
        "Distance": f"{interval.distance:.2f}",
        "Nearest": "" if interval.person else interval.nearest or "",
    }


def _cluster_row(label: str, appearances: list["Appearance"]) -> dict[str, object]:
    return {
        "Cluster": label,
        "Tracks": len(appearances),
        "Videos": len({each.video for each in appearances}),
        "On screen": clock(sum(each.end - each.start for each in appearances)),
        "First in": appearances[0].video,
    }


def _write_for_each(
    timelines: list["Timeline"],
    force: bool,
    folder: Path,
    suffix: str,
    kind: OutputKind,
    write: Callable[["Timeline", Path], None],
) -> list[str]:
    """Write a file for each scanned video, and return what went wrong."""
    from pml_face.report.exports import output_stems

    videos, failures = [Path(timeline.video).absolute() for timeline in timelines], []
    for stem, timeline in zip(output_stems(videos), timelines, strict=True):
        if timeline.error:
            continue
        target = folder / (stem + suffix)
        try:
            kind.check(target, force)
            write(timeline, target)
        except (ClipError, OutputError) as error:
            failures.append(str(error))
        except OSError as error:
            failures.append(f"{target}: {error.strerror}")
        except Exception as error:  # one odd video must not cost the others their files
            log.debug("%s", traceback.format_exc())
            failures.append(f"{target} could not be made ({type(error).__name__}: {error})")
    return failures
