"""The summary of a redacted copy for the user: who is left visible, and what to review."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pml_face.redaction.plan import Plan
from pml_face.redaction.results import Doubt, Redacted, Visible
from pml_face.redaction.sightings import Sightings
from pml_face.redaction.writer import CopyOutcome
from pml_face.timeline import spans

_TOGETHER = 1.0  # seconds within which doubts of one kind are one moment
_UNCHECKED = "The last check found a face here. It is covered, but that was not checked again."
_LATE = "The first search missed a face here, which a check then found."
_LOST = "A face is out of sight here, in the middle of a shot, and has no cover."


def of_copy(source: Path, target: Path, plan: Plan, copied: CopyOutcome) -> Redacted:
    """Return the result of one written copy, with its counts, visible faces and doubts."""
    counts = len(plan.seen.times), len(np.unique(copied.covers.boxes.frames)), copied.checks
    damage = tuple(Doubt(0.0, 0.0, f"{text.capitalize()}.") for text in plan.warnings)
    found = _visible(plan.seen, plan.visible), damage + _doubts(plan.seen, copied)
    return Redacted(str(source), str(target), *counts, *found)


def _visible(seen: Sightings, faces: Sequence[tuple[str | None, list[int]]]) -> tuple[Visible, ...]:
    """Return the visible time ranges, given each person's indices into the detected faces."""
    found = [
        Visible(
            person,
            round(float(seen.times[seen.faces.frames[own[0]]]), 3),
            round(float(seen.ends[seen.faces.frames[own[-1]]]), 3),
            tuple(round(edge, 4) for edge in seen.faces.rows[own[len(own) // 2], :4].tolist()),
        )
        for person, own in faces
        if own
    ]
    return tuple(sorted(found, key=lambda each: each.start))


def _doubts(seen: Sightings, copied: CopyOutcome) -> tuple[Doubt, ...]:
    unchecked = copied.unchecked.frames
    frames = {
        _UNCHECKED: unchecked,
        _LATE: np.setdiff1d(copied.late.frames, unchecked),
        _LOST: np.array(copied.covers.lost, int),
    }
    found = [
        Doubt(round(start, 3), round(end, 3), reason)
        for reason, own in frames.items()
        for start, end in spans.joined(((t, t) for t in seen.times[own].tolist()), _TOGETHER)
    ]
    return tuple(sorted(found, key=lambda each: each.start))
