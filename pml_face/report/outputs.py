"""The writing of timelines in every export format that was asked for."""

import logging
import os
import shutil
import traceback
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from pml_face.errors import ClipError, OutputError, UsageError
from pml_face.files.outputs import Ledger, OutputKind
from pml_face.files.storage import distinct_names, remove_leftovers
from pml_face.media.files import ANNOTATED
from pml_face.media.video_writer import Target
from pml_face.names import printable
from pml_face.report import elan, exports
from pml_face.report.editors.edit import Edit
from pml_face.report.editors.edl import RESOLVE_COLOURS, edl_texts, marker_texts
from pml_face.report.editors.fcpxml import fcpxml_text
from pml_face.report.editors.otio import otio_text
from pml_face.report.editors.premiere import premiere_text
from pml_face.report.editors.source import Source, assign_colours
from pml_face.report.formats import UNKNOWN
from pml_face.report.page import SCAN_REPORT
from pml_face.report.stale_files import CutName, delete_stale
from pml_face.report.timeline import scan_report
from pml_face.timeline import Timeline

log = logging.getLogger(__name__)

Place = str | os.PathLike[str] | None

_FILES = {
    "csv": OutputKind("a table of intervals"),
    "boxes": OutputKind("a table of boxes"),
    "report": SCAN_REPORT,
    "otio": OutputKind("a timeline"),
    "fcpxml": OutputKind("an FCPXML file"),
    "premiere": OutputKind("an XML file for Premiere"),
    "text": OutputKind("a transcript as text"),
    "reel": OutputKind("a reel"),
}
_FOLDERS = {
    "subtitles": OutputKind("a file of subtitles"),
    "transcript": OutputKind("a transcript"),
    "edl": OutputKind("an edit list"),
    "markers": OutputKind("a list of markers"),
    "elan": OutputKind("an ELAN file"),
    "annotate": OutputKind("an annotated copy"),
    "cuts": OutputKind("a cut-out clip"),
}
#: The forms in which one video can have fewer files than it had before, and where those lie.
_VARYING = {"edl": "*.edl", "markers": "*.edl", "cuts": "*/*.mp4"}


@dataclass(frozen=True)
class _OutputFile:
    """One output file, and the function that makes it.

    `make` writes a video to the `Target` itself, and returns any other content as text.
    """

    form: str
    path: Path
    make: Callable[[Target], str | None]
    origin: str = ""

    def write(self, target: Target) -> None:
        if (text := self.make(target)) is not None:
            write = target.write_bytes if isinstance(target, Path) else target.write
            write(text.encode(errors="backslashreplace"))


class Outputs:
    """The export formats to write timelines in, each with its path.

    `csv`, `boxes`, `report`, `otio`, `fcpxml`, `premiere`, `text` and `reel` are files, and the
    rest are folders. `text` is the transcript. A `reel` is MP4, OpenTimelineIO or an EDL, by its
    suffix. `otio` and `edl` then hold it too, as `fcpxml` and `premiere` always do. `font` is for
    the names in annotated copies. Those and `boxes` need timelines with `keep_boxes`.
    """

    def __init__(
        self,
        *,
        csv: Place = None,
        boxes: Place = None,
        report: Place = None,
        otio: Place = None,
        fcpxml: Place = None,
        premiere: Place = None,
        subtitles: Place = None,
        transcript: Place = None,
        text: Place = None,
        annotate: Place = None,
        edl: Place = None,
        markers: Place = None,
        elan: Place = None,
        cuts: Place = None,
        reel: Place = None,
        font: Place = None,
    ) -> None:
        self.font = Path(font) if font else None
        self._files = _given(csv=csv, boxes=boxes, report=report, text=text)
        self._files |= _given(otio=otio, fcpxml=fcpxml, premiere=premiere, reel=reel)
        if reel and Path(reel).suffix.lower() not in (".mp4", ".otio", ".edl"):
            raise UsageError(f"the reel {reel} must end in .mp4, .otio or .edl")
        for file, endings in [(fcpxml, (".fcpxml", ".xml")), (premiere, (".xml",))]:
            if file and not os.fspath(file).lower().endswith(endings):
                log.warning("To import %s, give it a name that ends in %s", file, endings[0])
        self._folders = _given(
            subtitles=subtitles,
            transcript=transcript,
            edl=edl,
            markers=markers,
            elan=elan,
            annotate=annotate,
            cuts=cuts,
        )
        self._failed_cuts: dict[Path, str] = {}
        if annotate:
            from pml_face.report.box_annotator import BoxAnnotator

            self._annotator = BoxAnnotator(self.font)

    @property
    def files(self) -> list[tuple[Path | None, OutputKind]]:
        """The path and the kind of each output that is a single file."""
        return [(path, _FILES[form]) for form, path in self._files.items()]

    @property
    def folders(self) -> list[Path]:
        """The path of each output that is a folder."""
        return list(self._folders.values())

    @property
    def needs_boxes(self) -> bool:
        """Whether the timelines must be made with `keep_boxes`."""
        return "annotate" in self._folders or "boxes" in self._files

    @property
    def has_cuts(self) -> bool:
        return "cuts" in self._folders

    def write(
        self, timelines: Sequence[Timeline], force: bool = False, among: Sequence[str] = ()
    ) -> list[str]:
        """Write every output, and return a message for each file that could not be made.

        One failure stops no other file. Clips that were cut from these videos before, and are now
        out of date, are deleted. `among` has further videos, whose exports must get other names
        than these.
        """
        planned, failures, ledger_of = list(self._output_files(timelines, among)), [], cache(Ledger)
        for folder in {output.path.parent for output in planned}:
            remove_leftovers(folder)
        for output in planned:
            ledger = ledger_of(self._folders.get(output.form, output.path.parent))
            kind = (_FILES | _FOLDERS)[output.form]
            try:
                with ledger.writing(output.path, kind, force, output.origin) as scratch:
                    output.write(scratch)
            except (ClipError, OutputError) as error:
                failures.append(str(error))
            except OSError as error:
                failures.append(f"{output.path}: {error.strerror}")
            except Exception as error:
                log.debug("%s", traceback.format_exc())
                failures.append(
                    f"{output.path} could not be made ({type(error).__name__}: {error})"
                )
        self._failed_cuts = {
            f.path: f.origin for f in planned if f.form == "cuts" and not f.path.exists()
        }
        for form in sorted(_VARYING.keys() & self._folders.keys()):
            if form == "edl" and "reel" in self._files:
                continue
            # An excerpt's clips lie beside the others, while its lists replace the earlier ones.
            whole = [t for t in timelines if not (t.error or t.is_photo)]
            whole = [t for t in whole if not (t.is_excerpt and form == "cuts")]
            for only in dict.fromkeys(each.only for each in whole):
                origins = [_origin(t) for t in whole if t.only == only]
                stale = self._stale(form, {output.path for output in planned}, only)
                failed = self._failed_cuts if form == "cuts" else {}
                failures += delete_stale(
                    self._folders[form], _FOLDERS[form], stale, origins, failed
                )
        return list(dict.fromkeys(failures))

    def withdraw_cuts(
        self,
        timelines: Sequence[Timeline],
        origins: Sequence[str],
        among: Sequence[str] = (),
        is_forgotten: Callable[[str], bool] = lambda name: False,
    ) -> list[str]:
        """Delete the out-of-date clips from these origins, and return a message for each failure.

        A clip stays if some `max_gap` would give it: if it starts with one of its person's
        intervals, and ends with one.
        """
        folder = self._folders["cuts"]
        wanted = {
            f.path: f.origin for f in self._output_files(timelines, among) if f.form == "cuts"
        }
        edges = list(map(_edges, wanted))
        starts, ends = {start for start, _ in edges}, {end for _, end in edges}
        found = {path: _edges(path) for path in folder.glob(_VARYING["cuts"])}
        stale = {
            path for path, (start, end) in found.items() if start not in starts or end not in ends
        }
        absent = {_origin(e) for e in timelines if stale and not exports.is_available(e)}
        unwritable = {path: origin for path, origin in wanted.items() if origin in absent}
        return delete_stale(
            folder, _FOLDERS["cuts"], stale, origins, unwritable | self._failed_cuts, is_forgotten
        )

    def pack(
        self, timelines: Sequence[Timeline], among: Sequence[str], into: IO[bytes]
    ) -> list[str]:
        """Write the only output to an open file, as a zip file if it is a folder.

        Return a message for each member that could not be made. No temporary file gets a name.
        """
        planned, failures = self._output_files(timelines, among), []
        if self._files:
            next(planned).write(into)
            return []
        with zipfile.ZipFile(into, "w") as packed:
            for output in planned:
                name = output.path.relative_to(self._folders[output.form]).as_posix()
                with TemporaryFile() as made:
                    try:
                        output.write(made)
                    except (ClipError, OutputError) as error:
                        failures.append(str(error))
                        continue
                    made.seek(0)
                    with packed.open(printable(name), "w", force_zip64=True) as member:
                        shutil.copyfileobj(made, member)
        return list(dict.fromkeys(failures))

    def _stale(self, form: str, current: set[Path], only: Sequence[str] = ()) -> set[Path]:
        """Return the files of this format on disk that are not among those in `current`."""
        found = set(self._folders[form].glob(_VARYING[form])) - current
        if only and form == "cuts":
            return {
                path for path in found if path.parent.name in map(_folder_names(only).get, only)
            }
        return found

    def _output_files(
        self, timelines: Sequence[Timeline], among: Sequence[str]
    ) -> Iterator[_OutputFile]:
        """Yield every file that these timelines give, in all the formats asked for."""
        films = [each for each in timelines if not (each.error or each.is_photo)]
        sources = list(map(Source, films))
        moments = cache(lambda: Edit.of_moments([e for e in sources if not e.path.is_dir()]))

        @cache
        def checked_moments() -> Edit:
            moments().check_sources()
            return moments()

        texts: dict[str, Callable[[Target], str | None]] = {
            "csv": lambda _: exports.intervals_text(timelines),
            "boxes": lambda _: exports.boxes_text(timelines),
            "report": lambda _: scan_report(timelines, self._files["report"]),
            "otio": lambda _: otio_text(Edit.of_videos(sources)),
            "fcpxml": lambda _: fcpxml_text(checked_moments()),
            "premiere": lambda _: premiere_text(checked_moments()),
            "text": lambda _: exports.plain_transcript(films),
        }
        if reel := self._files.get("reel"):
            texts["reel"] = partial(_write_reel, moments, reel.suffix.lower())
            texts["otio"] = partial(_write_reel, moments, ".otio")
        yield from (_OutputFile(form, path, texts[form]) for form, path in self._files.items())
        videos = list(
            dict.fromkeys([*among, *(each.video for each in timelines if not each.is_photo)])
        )
        paths = [Path(video).absolute() for video in videos]
        stems = dict(zip(videos, exports.output_stems(paths), strict=True))
        names = _folder_names([i.person for t in timelines for i in t.intervals if i.person])
        colours = assign_colours(sources, RESOLVE_COLOURS) if "markers" in self._folders else {}
        for form, folder in self._folders.items():
            if reel and form == "edl":
                if (path := folder / f"{reel.stem}.edl").resolve() != reel.resolve():
                    yield _OutputFile(form, path, partial(_write_reel, moments, ".edl"))
                continue
            for source in sources:
                stem = stems[source.timeline.video]
                if form == "edl":
                    files = _numbered(stem, edl_texts(Edit.of_intervals(source)))
                elif form == "markers":
                    files = _numbered(f"{stem}.markers", marker_texts(source, colours))
                else:
                    files = self._files_of(form, source.timeline, stem, names)
                for name, make in files.items():
                    yield _OutputFile(form, folder / name, make, _origin(source.timeline))

    def _files_of(
        self, form: str, timeline: Timeline, stem: str, folders: dict[str | None, str]
    ) -> dict[str, Callable[..., str | None]]:
        """Return the functions that make one video's files in one format, by file name."""
        if form == "subtitles":
            return {f"{stem}.vtt": lambda _: exports.subtitles_text(timeline)}
        if form == "transcript":
            return {f"{stem}.vtt": lambda _: exports.transcript_text(timeline)}
        if form == "elan":
            path = self._folders[form] / f"{stem}.eaf"
            return {path.name: lambda _: elan.elan_text(timeline, path)}
        if Path(timeline.video).is_dir():
            log.info(
                "Passed over %s: a folder of frames cannot be cut or annotated", timeline.video
            )
            return {}
        if form == "annotate":
            return {stem + ANNOTATED: partial(exports.write_annotated, timeline, self._annotator)}
        return {
            f"{folders[each.person]}/{exports.cut_name(stem, timeline, each)}": partial(
                exports.write_cut, timeline, each
            )
            for each in timeline.intervals
        }


def _numbered(stem: str, lists: Iterable[str]) -> dict[str, Callable[..., str | None]]:
    return {
        f"{stem}{f'.part{number}' * (number > 1)}.edl": lambda _, text=text: text
        for number, text in enumerate(lists, start=1)
    }


def _write_reel(moments: Callable[[], Edit], suffix: str, target: Target) -> str | None:
    if not (reel := moments()).events:
        raise OutputError("no reel was made, as no video has such a moment")
    if suffix == ".mp4":
        reel.render(target)
        return None
    if suffix == ".otio":
        return otio_text(reel, by_people=True)
    if any(each.source.rate != reel.record.rate for each in reel.events):
        log.warning("The reel mixes frame rates, which not every program reads from an EDL")
    text, *more = edl_texts(reel)
    if more:
        raise OutputError("the reel has more moments than an EDL can hold; use OpenTimelineIO")
    return text


def _given(**places: Place) -> dict[str, Path]:
    return {form: Path(place) for form, place in places.items() if place}


def _edges(cut: Path) -> tuple[object, object]:
    """Return a clip's start and its end, each with its person and its video."""
    video, start, end = CutName.of(cut)
    return (cut.parent, video, start), (cut.parent, video, end)


def _origin(timeline: Timeline) -> str:
    return timeline.origin or str(Path(timeline.video).resolve())


def _folder_names(people: Sequence[str]) -> dict[str | None, str]:
    names = sorted(set(people))
    return dict(zip([None, *names], distinct_names([UNKNOWN, *names]), strict=True))
