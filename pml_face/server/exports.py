"""The formats of the app's Export menu, and the route that downloads them."""

import logging
import zipfile
from dataclasses import dataclass
from typing import IO, Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import Response

from pml_face.archive import Archive
from pml_face.archive.cards import GROUPS_ON_A_SHEET, cards_of, with_largest_groups
from pml_face.errors import DataError
from pml_face.names import listing
from pml_face.report.exports import is_available
from pml_face.report.outputs import Outputs
from pml_face.report.timeline import people_sheet
from pml_face.server.downloads import download, openapi_file
from pml_face.server.query_api import MomentQuery
from pml_face.server.read_only import REFUSAL

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Format:
    """One entry of the Export menu.

    `form` is an argument of `Outputs`, with any variant after a hyphen. `ending` ends the name of
    the download. It is empty unless the query finds what it `needs`.
    """

    section: str
    title: str
    form: str
    ending: str
    needs: Literal["faces", "videos", "footage", "speech"] = "videos"

    @property
    def kind(self) -> str:
        """The type of the file, as the menu shows it."""
        return self.ending.rpartition(".")[2].upper()


#: In the order of the menu. A new format needs only a row here, once `Outputs` writes it.
FORMATS = (
    Format("Video", "One reel of all moments", "reel", "-reel.mp4", "footage"),
    Format("Video", "A clip of each moment", "cuts", "-cuts.zip", "footage"),
    Format("For editors", "Final Cut Pro or Resolve", "fcpxml", ".fcpxml"),
    Format("For editors", "Premiere", "premiere", ".xml"),
    Format("For editors", "Markers for Resolve", "markers", "-markers.zip"),
    Format("For editors", "The reel, for OpenTimelineIO", "reel-otio", "-reel.otio"),
    Format("For editors", "The reel, as an edit list", "reel-edl", "-reel.edl"),
    Format("For editors", "Each video, for OpenTimelineIO", "otio", ".otio"),
    Format("For editors", "Each video, as an edit list", "edl", "-edl.zip"),
    Format("For editors", "Each video, for ELAN", "elan", "-elan.zip"),
    Format("Words", "Transcript", "text", "-transcript.txt", "speech"),
    Format("Words", "Transcript as subtitles", "transcript", "-transcript.zip", "speech"),
    Format("Words", "Names as subtitles", "subtitles", "-subtitles.zip"),
    Format("Data", "Table of moments", "csv", ".csv", "faces"),
    Format("Data", "Table of face boxes", "boxes", "-boxes.csv", "faces"),
    Format("Data", "Report with pictures", "report", ".html", "faces"),
    Format("Data", "Contact sheet of people", "people", "-people.html", "faces"),
    Format("Data", "XMP sidecars", "xmp", "-xmp.zip", "faces"),
)
_BY_FORM = {each.form: each for each in FORMATS}
_LACKING = {
    "faces": "no face was found",
    "videos": "no face was found in a video",
    "footage": "no face was found in a video that is at hand",
    "speech": "no line of speech was found",
}


class ExportQuery(MomentQuery):
    """Query parameters that choose intervals, and the format to export them in."""

    form: Literal[tuple(_BY_FORM)]  # type: ignore[valid-type]
    with_guesses: bool = False


def export_routes(archive: Archive) -> APIRouter:
    """Return the route that downloads an export."""
    routes = APIRouter()

    @routes.get("/export", **openapi_file("application/octet-stream"))
    def export(request: Request, asked: Annotated[ExportQuery, Query()]) -> Response:
        """Download who appears when, in the chosen format.

        A format that has a file for each video comes as a zip file. One that would be empty is
        refused, and the header `X-Warnings` says what was left out.
        """
        options, chosen = asked.options(), _BY_FORM[asked.form]
        name = ", ".join(options.get("person", [archive.path.stem])) + chosen.ending
        if chosen.form == "people":
            return download(name, lambda file: _write_people(archive, options, file))
        if chosen.form != "xmp":
            return download(name, lambda file: _write(archive, chosen, options, file))
        if request.state.is_read_only:  # the archive records which sidecars it has written
            raise HTTPException(403, REFUSAL)
        options["with_guesses"] = asked.with_guesses
        return download(name, lambda file: _write_sidecars(archive, options, file))

    return routes


def _write(archive: Archive, chosen: Format, options: dict[str, Any], into: IO[bytes]) -> None:
    outputs = Outputs(**{chosen.form.partition("-")[0]: chosen.ending})
    timelines = list(archive.timelines(keep_boxes=outputs.needs_boxes, **options))
    failures = []
    if chosen.needs == "speech":
        timelines = [each for each in timelines if each.lines]
    elif chosen.needs == "footage":
        lost = [each.video for each in timelines if each.intervals and not is_available(each)]
        failures = [f"{video} is missing, or has changed" for video in lost]
        timelines = [each for each in timelines if each.video not in lost]
    usable = [each for each in timelines if chosen.needs == "faces" or not each.is_photo]
    if not any(each.intervals or chosen.needs == "speech" for each in usable):
        raise _nothing(failures or [_LACKING[chosen.needs]])
    videos = [each.path for each in archive.videos() if not each.is_photo]
    failures += outputs.pack(timelines, videos, into)
    if outputs.folders and not zipfile.ZipFile(into).namelist():
        raise _nothing(failures or [_LACKING[chosen.needs]])
    _warn_of(failures)


def _write_people(archive: Archive, options: dict[str, Any], into: IO[bytes]) -> None:
    people = archive.people()
    if options:
        seen = {
            e.person or f"g{e.group}" for t in archive.timelines(**options) for e in t.intervals
        }
        people = [each for each in people if (each.person or each.id) in seen]
    if not (shown := with_largest_groups(people, GROUPS_ON_A_SHEET)):
        raise _nothing([_LACKING["faces"]])
    into.write(people_sheet(cards_of(archive, shown), len(people) - len(shown)).encode())


def _write_sidecars(archive: Archive, options: dict[str, Any], into: IO[bytes]) -> None:
    packed = archive.pack_sidecars(into, **options)
    if not packed.files:
        raise _nothing([*packed.failures] or ["no file has a name that its sidecar lacks"])
    log.warning(
        "Unpack it into %s, so that each sidecar lies beside its file", listing(packed.folders)
    )
    _warn_of([*packed.failures])


def _nothing(reasons: list[str]) -> DataError:
    return DataError(f"there is nothing to export: {listing(reasons, 3)}")


def _warn_of(failures: list[str]) -> None:
    if failures:
        log.warning("Left out: %s", listing(failures, 3))
