"""Planning of a redaction: name tracks, detect faces in every frame, and choose those to hide."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from pml_face import progress
from pml_face.arrays import Floats
from pml_face.errors import ClipError, UnreadableClipError, confined_to
from pml_face.identity import Identifier
from pml_face.media import Clip, Frame
from pml_face.media.frame import Warn
from pml_face.redaction.candidates import CandidateTrack, sampling
from pml_face.redaction.face_search import HighRecallYuNet, every_frame, search
from pml_face.redaction.sightings import ROUNDING, FrameBoxes, Sightings
from pml_face.redaction.visible_runs import VisibleRun, choose, faces_of, short_of_others
from pml_face.timeline.scan import Scanner, ScanOptions

log = logging.getLogger(__name__)

_FRAGMENT = 1.5  # seconds. A shorter unnamed track is usually the kept face turning away
_TRACKED_SCORE = 0.7  # the detection score given to tracked boxes, which store none


@dataclass(frozen=True)
class Plan:
    """The faces to hide and to show in one file.

    `visible` has, for each visible run, its person and the indices of its faces in `seen`.
    """

    seen: Sightings
    visible: Sequence[tuple[str | None, list[int]]]
    #: The boxes of tracks that are not shown. A separate detection pass found them, at another
    #: scale.
    tracked: FrameBoxes
    warnings: Sequence[str] = ()

    @property
    def faces(self) -> tuple[FrameBoxes, FrameBoxes]:
        """The boxes to hide, and the boxes to show."""
        is_shown = np.zeros(len(self.seen.faces.frames), bool)
        is_shown[[at for _, own in self.visible for at in own]] = True
        return self.seen.faces.only(~is_shown).plus(self.tracked), self.seen.faces.only(is_shown)


@dataclass(frozen=True)
class SearchResults:
    """The faces that were detected in all the files of a redaction.

    All files are searched first, as a person's faces in one help to recognise them in another.
    """

    searched: dict[Path, Sightings | ClipError]
    candidates: dict[CandidateTrack, Path]
    warnings: dict[Path, list[str]] = field(default_factory=dict)
    #: The boxes of further tracks, which are always covered.
    covered: dict[Path, list[Floats]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        sources: Sequence[Path],
        detector: HighRecallYuNet,
        scanner: Scanner | None,
        only: Collection[str] = (),
    ) -> "SearchResults":
        """Detect the faces in every frame of these files, and embed samples of their tracks.

        If `only` names people, other people's tracks are not sampled, which saves time.
        """
        tracks = dict(_tracks(scanner, sources)) if scanner else {}
        own = {source: tracks.get(source.resolve(), []) for source in sources}
        searched, warnings = {}, {source: list[str]() for source in sources}
        for source in progress.steps(sources, "Searching"):
            sampled = [each for each in own[source] if not only or each.person in only]
            searched[source] = _search(source, detector, scanner, sampled, warnings[source].append)
            for text in warnings[source]:
                log.warning("%s: %s", source, text)
        return cls(searched, {each: source for source in sources for each in own[source]}, warnings)

    def plans(
        self, known: Identifier | None, keep: Collection[str], hide: Collection[str]
    ) -> dict[Path, Plan]:
        """Return the redaction plan of each file that could be read."""
        shown, own = (
            defaultdict[CandidateTrack, list[VisibleRun]](list),
            defaultdict[Path, list[CandidateTrack]](list),
        )
        for each in choose(known, list(self.candidates), keep, hide) if known else ():
            shown[each.candidate].append(each)
        for candidate, source in self.candidates.items():
            own[source].append(candidate)
        for source, tracks in self.covered.items():
            own[source] += (CandidateTrack(None, False, rows) for rows in tracks)
        return {
            source: _plan(seen, {c: shown[c] for c in own[source]}, self.warnings.get(source, ()))
            for source, seen in self.searched.items()
            if isinstance(seen, Sightings)
        }


def _plan(
    seen: Sightings, chosen: dict[CandidateTrack, list[VisibleRun]], warnings: Sequence[str]
) -> Plan:
    @cache
    def sightings_besides(person: str | None) -> Floats:
        others = (c for c in chosen if c.person != person and (c.person or c.seconds > _FRAGMENT))
        rows = np.vstack([np.empty((0, 6)), *(each.rows for each in others)])
        return rows[rows[:, 0].argsort()]

    visible, tracked = [], list[tuple[int, Floats]]()
    for candidate, own in chosen.items():
        runs = [
            r
            for each in own
            for r in short_of_others(seen, each, sightings_besides(candidate.person))
        ]
        visible += [(candidate.person, faces_of(seen, run)) for run in runs]
        rest = candidate.rows
        for run in runs:
            rest = rest[(rest[:, 0] < run.first - ROUNDING) | (rest[:, 0] > run.last + ROUNDING)]
        scored = np.column_stack([rest[:, 2:], np.full(len(rest), _TRACKED_SCORE)])
        tracked += zip(seen.nearest(rest[:, 0]).tolist(), scored[:, None], strict=True)
    return Plan(seen, visible, FrameBoxes.of(tracked, 5), warnings)


def _tracks(
    scanner: Scanner, sources: Sequence[Path]
) -> Iterator[tuple[Path, list[CandidateTrack]]]:
    if not scanner.extractor.encoder.knows_faces:
        log.warning("These features know faces poorly; check with care who is left visible")
    for timeline in scanner.timelines(sources, ScanOptions(0, keep_boxes=True)):
        own = [
            CandidateTrack(each.person, b.confirmed, b.rows)
            for each in timeline.intervals
            for b in each.boxes
        ]
        yield Path(timeline.video).resolve(), own


def _search(
    source: Path,
    detector: HighRecallYuNet,
    scanner: Scanner | None,
    candidates: list[CandidateTrack],
    warn: Warn,
) -> Sightings | ClipError:
    clip = Clip(source)
    try:
        with (
            confined_to(clip.name),
            progress.task(f"Searching {source.name}", clip.duration()) as update,
            closing(every_frame(clip, warn)) as read,
        ):
            found = search(detector, _reporting(read, update), clip.is_stills)
            if scanner:
                found = sampling(found, candidates, detector, scanner.extractor.encoder)
            seen = Sightings.of(found)
    except ClipError as error:
        return error
    return seen if len(seen.times) else UnreadableClipError(clip.name, "no frame can be decoded")


def _reporting(frames: Iterable[Frame], update: progress.Update) -> Iterator[Frame]:
    for frame in frames:
        update(frame.time)
        yield frame
