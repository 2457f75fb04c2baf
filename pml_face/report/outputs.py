"""Writing timelines in all the forms that were asked for."""

import logging
import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from pml_face.errors import ClipError, OutputError
from pml_face.media.files import ANNOTATED
from pml_face.media.writing import OUR_VIDEO
from pml_face.outputs import OutputKind
from pml_face.report import editors, elan, exports
from pml_face.report.formats import UNKNOWN
from pml_face.report.page import SCAN_REPORT
from pml_face.report.timeline import write_scan_report
from pml_face.storage import distinct_names
from pml_face.timeline import Timeline

log = logging.getLogger(__name__)

Place = str | os.PathLike[str] | None
#: A file to write, its kind, and what writes it.
_Job = tuple[Path, OutputKind, Callable[[Path], None]]


class Outputs:
    """Where to write what. `csv`, `report` and `otio` are files, and the others are folders.

    `font` is for the names in annotated copies, whose timelines need `keep_boxes`.
    """

    def __init__(
        self,
        *,
        csv: Place = None,
        report: Place = None,
        otio: Place = None,
        subtitles: Place = None,
        annotate: Place = None,
        edl: Place = None,
        elan: Place = None,
        cuts: Place = None,
        font: Place = None,
    ) -> None:
        self.font = Path(font) if font else None
        self._files = _given(csv=csv, report=report, otio=otio)
        self._folders = _given(
            subtitles=subtitles, edl=edl, elan=elan, annotate=annotate, cuts=cuts
        )
        self._writers = dict(_FOR_EACH)
        if annotate:
            from pml_face.report.labels import Labeller

            write = partial(exports.write_annotated_video, labeller=Labeller(self.font))
            self._writers["annotate"] = ANNOTATED, OUR_VIDEO, write

    @property
    def files(self) -> list[tuple[Path | None, OutputKind]]:
        return [(path, _FOR_ALL[form][0]) for form, path in self._files.items()]

    @property
    def folders(self) -> list[Path]:
        return list(self._folders.values())

    @property
    def needs_boxes(self) -> bool:
        return "annotate" in self._folders

    def write(
        self, timelines: Sequence[Timeline], force: bool = False, among: Sequence[str] = ()
    ) -> list[str]:
        """Returns what went wrong. One file that cannot be made costs no other.

        `among` has further videos, from whose files these must be told apart by name.
        """
        failures = []
        for target, kind, write in self._jobs(list(timelines), among):
            try:
                kind.check(target, force)
                write(target)
            except (ClipError, OutputError) as error:
                failures.append(str(error))
            except OSError as error:
                failures.append(f"{target}: {error.strerror}")
            except Exception as error:
                log.debug("%s", traceback.format_exc())
                failures.append(f"{target} could not be made ({type(error).__name__}: {error})")
        return list(dict.fromkeys(failures))

    def _jobs(self, timelines: list[Timeline], among: Sequence[str]) -> Iterator[_Job]:
        for form, path in self._files.items():
            yield path, _FOR_ALL[form][0], partial(_FOR_ALL[form][1], timelines)
        videos = list(dict.fromkeys([*among, *(each.video for each in timelines)]))
        paths = [Path(video).absolute() for video in videos]
        stems = dict(zip(videos, exports.output_stems(paths), strict=True))
        read = [(stems[each.video], each) for each in timelines if not each.error]
        for form, folder in self._folders.items():
            if form == "cuts":
                yield from _cuts(read, folder)
                continue
            suffix, kind, write = self._writers[form]
            yield from ((folder / (stem + suffix), kind, partial(write, t)) for stem, t in read)


_FOR_ALL: dict[str, tuple[OutputKind, Callable[[Sequence[Timeline], Path], None]]] = {
    "csv": (exports.INTERVALS, exports.write_intervals),
    "report": (SCAN_REPORT, write_scan_report),
    "otio": (editors.OTIO, editors.write_otio),
}
_FOR_EACH: dict[str, tuple[str, OutputKind, Callable[[Timeline, Path], None]]] = {
    "subtitles": (".vtt", exports.SUBTITLES, exports.write_subtitles),
    "edl": (".edl", editors.EDL, editors.write_edl),
    "elan": (".eaf", elan.ELAN, elan.write_elan),
}


def _given(**places: Place) -> dict[str, Path]:
    return {form: Path(place) for form, place in places.items() if place}


def _cuts(timelines: list[tuple[str, Timeline]], folder: Path) -> Iterator[_Job]:
    """A folder for each person, with files that are called by their video and their timecode."""
    names = sorted({each.person for _, t in timelines for each in t.intervals if each.person})
    folders = dict(zip([None, *names], distinct_names([UNKNOWN, *names]), strict=True))
    targets = set()
    for stem, timeline in timelines:
        timebase = timeline.timebase
        for each in timeline.intervals:
            frames = (timebase.frame_at(time) for time in (each.start, each.end))
            span = "-".join(timebase.label(n).replace(":", ".").replace(";", ".") for n in frames)
            name = f"{stem}_{span}{'_guess' * exports.is_guess(each)}.mp4"
            if (target := folder / folders[each.person] / name) not in targets:
                targets.add(target)
                yield target, OUR_VIDEO, partial(exports.write_cut, timeline, each)
