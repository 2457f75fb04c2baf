"""The plans of redactions as the editor reads them: a summary, and the covers of a few seconds."""

import secrets
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pml_face.archive.redaction_edits import RedactionEdits
from pml_face.errors import DataError, NotFoundError, UsageError
from pml_face.faces import boxes
from pml_face.redaction import Doubt, Visible
from pml_face.redaction.plan import Plan
from pml_face.redaction.stretch import State, Stretch
from pml_face.server.redaction_jobs import Searches

LONGEST_WINDOW = 30  # seconds
_PLANS_KEPT = 4


@dataclass(frozen=True)
class PlanSummary:
    """Who would be left visible, and what to review. The plan's `id` gives its covers."""

    id: str
    #: How long a frame usually lasts.
    frame_seconds: float
    visible: tuple[Visible, ...]
    doubts: tuple[Doubt, ...]


@dataclass(frozen=True)
class StretchPart:
    """The part of one head's stretch that lies in a window. The whole is from `start` to `end`.

    `outlines` has the bounding box of its cover in each frame, from the window's frame `first` on.
    `centres` has the centre of its face in each, which is where a decision on it must point.
    The head `is_late` if the check of a copy has added it, and a decision must then say so too.
    """

    id: int
    state: State
    person: str | None
    start: float
    end: float
    first: int
    outlines: list[list[float]]
    centres: list[list[float]]
    is_late: bool


@dataclass(frozen=True)
class Window:
    """The start of each frame that is on screen within a time range, and the heads in them."""

    times: list[float]
    stretches: list[StretchPart]


class Previews:
    """The latest plans, which are kept so that their covers can be fetched a window at a time.

    Like its search, a plan holds until the archive's names or faces change.
    """

    def __init__(self, searches: Searches) -> None:
        self._searches = searches
        self._plans: dict[tuple[str, object], Plan] = {}

    def plan(self, source: Path, edits: RedactionEdits) -> PlanSummary:
        """Plan a file's covers from its search. Raise `DataError` if there is no current one."""
        revision = self._searches.revision()
        if (search := self._searches.current(source)) is None:
            raise DataError("that file has not been searched since the archive last changed")
        key, plan = secrets.token_hex(8), search.plan(self._searches.choices(source, edits))
        self._plans = dict([*self._plans.items(), ((key, revision), plan)][-_PLANS_KEPT:])
        return PlanSummary(
            key, float(np.median(plan.searched.seen.durations)), plan.visible, plan.doubts
        )

    def window(self, key: str, start: float, end: float) -> Window:
        """Return the frames and heads of a plan from `start` to `end`, in seconds."""
        if not 0 <= end - start <= LONGEST_WINDOW:
            raise UsageError(f"end must be up to {LONGEST_WINDOW} seconds after start")
        if (plan := self._plans.get((key, self._searches.revision()))) is None:
            raise NotFoundError("that plan is gone or out of date; make a new one")
        first, last = plan.searched.seen.frame_at(np.array([start, end])).tolist()
        frames = range(first, last + 1)
        parts = [
            _part(plan, number, each, frames)
            for number, each in enumerate(plan.stretches)
            if each.first <= last and first < each.frames.stop
        ]
        return Window(plan.times[frames].round(4).tolist(), parts)


def _part(plan: Plan, number: int, stretch: Stretch, frames: range) -> StretchPart:
    first, last = stretch.frames[0], stretch.frames[-1]
    start, end = np.round([plan.times[first], plan.searched.seen.ends[last]], 3).tolist()
    part = stretch.part(max(frames.start - first, 0), frames.stop - first)
    outlines, centres = (
        each.astype(float).round(4).tolist() for each in (part.outlines, boxes.centres(part.faces))
    )
    offset, is_late = part.first - frames.start, stretch.head in plan.late
    return StretchPart(
        number, part.state, part.person, start, end, offset, outlines, centres, is_late
    )
