"""The slow part of a redaction: naming tracks, searching every frame, and following heads."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pml_face import progress
from pml_face.arrays import Floats, Integers
from pml_face.errors import UnreadableClipError
from pml_face.faces import Encoder, boxes
from pml_face.media import Clip, Frame
from pml_face.people.corrected_face import CorrectedFace
from pml_face.redaction import heads
from pml_face.redaction.candidates import CandidateTrack, sampling
from pml_face.redaction.face_search import HighRecallYuNet, every_frame, search
from pml_face.redaction.head_table import HeadTable
from pml_face.redaction.lost_heads import followed
from pml_face.redaction.sightings import SCORE, FrameBoxes, Sightings, placed
from pml_face.timeline.scan import Scanner, ScanOptions

log = logging.getLogger(__name__)

_TRACKED_SCORE = 0.75  # for the boxes of a scan's tracks, which store none
# The IoU at which a detection stands for a scan's box, and for one that must be covered.
_LIKE_TRACKED, _LIKE_FORCED = 0.1, 0.5


@dataclass(frozen=True)
class SearchedFile:
    """All that is known of the faces in one file, whoever is to be kept.

    `objects` are finds that get no cover unless the user asks. `forced` are the faces that the
    user has corrected in an archive, and `drawn` the boxes drawn on a video that this file copies.
    """

    seen: Sightings
    found: HeadTable
    objects: Sequence[heads.Head]
    tracks: Sequence[CandidateTrack] = ()
    forced: Sequence[CorrectedFace] = ()
    drawn: Sequence[CorrectedFace] = ()
    warnings: Sequence[str] = ()

    @cached_property
    def parts(self) -> list[Integers]:
        """`HeadTable.parts` for each head."""
        return [self.found.parts(self.seen, n) for n in range(len(self.found.heads))]


def named_tracks(scanner: Scanner, sources: Sequence[Path]) -> dict[Path, list[CandidateTrack]]:
    """Scan the files together, and return the tracks of each by its resolved path."""
    if not scanner.extractor.encoder.knows_faces:
        log.warning("These features know faces poorly; check with care who is left visible")
    return {
        Path(timeline.video).resolve(): [
            CandidateTrack(
                each.person, 1.0 if b.confirmed and each.person else b.confidence, b.rows
            )
            for each in timeline.intervals
            for b in each.boxes
        ]
        for timeline in scanner.timelines(sources, ScanOptions(0, keep_boxes=True))
    }


def sightings_in(
    clip: Clip,
    detector: HighRecallYuNet,
    encoder: Encoder | None,
    sampled: Sequence[CandidateTrack],
    warnings: list[str],
) -> Sightings:
    """Detect the faces in every frame, and embed samples along these tracks."""
    with (
        progress.task(f"Searching {Path(clip.name).name}", clip.duration()) as update,
        closing(every_frame(clip, warnings.append)) as read,
    ):
        found = search(detector, _reporting(read, update), clip.is_stills)
        seen = Sightings.of(sampling(found, sampled, detector, encoder) if encoder else found)
    if not len(seen.times):
        raise UnreadableClipError(clip.name, "no frame can be decoded")
    for text in warnings:
        log.warning("%s: %s", clip.name, text)
    return seen


def heads_in(
    clip: Clip, seen: Sightings, tracks: Sequence[CandidateTrack], forced: Sequence[CorrectedFace]
) -> tuple[HeadTable, list[heads.Head]]:
    """Return the heads of a file, and apart from them the still objects that look like faces."""
    tracked = in_frames(seen, [_up_to_the_last_sighting(each.rows) for each in tracks])
    faces = _with(seen.faces, tracked, _TRACKED_SCORE, _LIKE_TRACKED)
    faces = _with(faces, in_frames(seen, [each.rows for each in forced]), 1.0, _LIKE_FORCED)
    found = HeadTable.of(list(heads.convincing(seen, heads.linked(seen, faces)))).whole_heads()
    objects = heads.still_objects(seen, found)
    return HeadTable.of(followed(clip, seen, [h for h in found if h not in objects])), objects


def in_frames(seen: Sightings, tracks: Iterable[Floats]) -> FrameBoxes:
    """Return the boxes of tracks, whose rows are as in `CorrectedFace`, frame by frame."""
    parts = []
    for rows in tracks:
        frames = np.unique(np.concatenate([seen.during(*row[:2]) for row in rows]))
        edges = (np.interp(seen.times[frames], rows[:, 0], edge) for edge in rows[:, 2:].T)
        parts.append((frames, np.column_stack(list(edges))))
    return FrameBoxes.of_rows(parts, 4)


def _up_to_the_last_sighting(rows: Floats) -> Floats:
    """Return a track's rows without the time after the last, in which its face may have left."""
    return np.column_stack([rows[:, 0], rows[:, 1].clip(max=rows[-1, 0]), rows[:, 2:]])


def _with(faces: FrameBoxes, known: FrameBoxes, score: float, overlap: float) -> FrameBoxes:
    """Give the detections of known faces at least this score, and add those that were missed."""
    ours, theirs = faces.pairs(known.frames)
    is_same = boxes.iou(known.rows[ours], faces.rows[theirs, :4]) > overlap
    rows, is_missed = faces.rows.copy(), ~np.isin(range(len(known.rows)), ours[is_same])
    rows[theirs[is_same], SCORE] = rows[theirs[is_same], SCORE].clip(score)
    missed = known.frames[is_missed], placed(known.rows[is_missed], score)
    return FrameBoxes.of_rows([(faces.frames, rows), missed])


def _reporting(frames: Iterable[Frame], update: progress.Update) -> Iterator[Frame]:
    for frame in frames:
        update(frame.time)
        yield frame
