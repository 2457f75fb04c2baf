"""The plan of a redacted copy: which heads are covered in which frames, and by what."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from pml_face.arrays import Floats, Integers
from pml_face.errors import UsageError
from pml_face.faces import boxes
from pml_face.identity.visibility import Evidence
from pml_face.redaction import summary
from pml_face.redaction.added_boxes import Added
from pml_face.redaction.candidates import CandidateTrack
from pml_face.redaction.choices import Choices, Decision
from pml_face.redaction.heads import SURE, Head
from pml_face.redaction.outlines import clear_of, steadied, with_margin
from pml_face.redaction.results import Doubt, Visible
from pml_face.redaction.search import SearchedFile, in_frames
from pml_face.redaction.sightings import SCORE, FrameBoxes, Sightings
from pml_face.redaction.stretch import Cause, State, Stretch, faces_of
from pml_face.redaction.visible_frames import between_samples, is_visible

_DECIDED: dict[str, State] = {"keep": "visible", "hide": "covered", "delete": "deleted"}


@dataclass(frozen=True)
class Plan:
    """What a copy of one file will show. `stretches` are automatic, and lack the added boxes."""

    searched: SearchedFile
    choices: Choices
    stretches: Sequence[Stretch]
    #: The heads that checks of a copy have added.
    late: Sequence[Head] = ()

    @classmethod
    def of(
        cls, searched: SearchedFile, choices: Choices, judged: Mapping[CandidateTrack, Integers]
    ) -> "Plan":
        """Plan a copy, given the `Evidence` of the samples of each track that might be shown."""
        seen = searched.seen
        objects = (
            replace(_whole(seen, each, choices), state="deleted", cause="stillness")
            for each in searched.objects
        )
        stretches = [*_named(searched, choices, judged), *objects]
        for decision in choices.decisions:
            if not decision.is_late:
                stretches = _decided(seen, stretches, decision)
        shown = faces_of(each for each in stretches if each.state == "visible")
        fitted = (
            replace(each, outlines=clear_of(each.outlines, each.faces, shown, each.first))
            if each.state == "covered"
            else each
            for each in stretches
        )
        return cls(searched, choices, list(_uncovered(seen, fitted, choices.uncover)))

    def plus(self, late: Sequence[Head], cause: Cause) -> "Plan":
        """Return the plan with covers for more heads, which a check of the copy has found."""
        seen = self.searched.seen
        more = [replace(_whole(seen, each, self.choices), cause=cause) for each in late]
        both = [*self.stretches, *more]  # so that a decision on a nearer head stays with that
        for decision in self.choices.decisions:
            both = _decided(seen, both, decision)
        new = set(late)
        decided = _uncovered(seen, (s for s in both if s.head in new), self.choices.uncover)
        return replace(self, stretches=[*self.stretches, *decided], late=[*self.late, *late])

    @property
    def times(self) -> Floats:
        """The start of every frame, in seconds from the first."""
        return self.searched.seen.times

    @cached_property
    def covers(self) -> FrameBoxes:
        """The rows that `covers.paint` takes for each frame."""
        is_oval = self.choices.shape == "oval"
        covered = (each for each in self.stretches if each.state == "covered")
        parts = [(np.array(each.frames), each.outlines, is_oval) for each in covered]
        seen, margin = self.searched.seen, self.choices.margin
        spans = ((np.array(_frames_of(seen, each), int), each) for each in self.choices.add)
        added = [(frames, each.at(self.times[frames])) for frames, each in spans]
        carried = in_frames(seen, [each.rows for each in self.searched.drawn])
        for frames, found in [*added, (carried.frames, carried.rows)]:
            parts.append((frames, with_margin(found, margin, is_face=False), False))
        rows = [(own, np.insert(found, 4, kind, axis=1)) for own, found, kind in parts]
        return FrameBoxes.of_rows(rows, 5)

    @cached_property
    def visible(self) -> tuple[Visible, ...]:
        """The times at which some of a face can be seen."""
        return summary.visible(self.searched.seen, self.stretches, self.covers)

    @cached_property
    def doubts(self) -> tuple[Doubt, ...]:
        """The moments that the user should look at."""
        return summary.doubts(self.searched, self.choices, self.stretches, self.covers)


def _whole(seen: Sightings, head: Head, choices: Choices) -> Stretch:
    steady = steadied(
        head.boxes, head.in_every_frame(SCORE), float(np.median(seen.durations[head.span]))
    )
    outlines = with_margin(steady, choices.margin)
    return Stretch(head.span.start, head.boxes, outlines, is_sure=head.score >= SURE, head=head)


def _named(
    searched: SearchedFile, choices: Choices, judged: Mapping[CandidateTrack, Integers]
) -> Iterator[Stretch]:
    """Yield the stretches of all heads, each visible or covered by the evidence that lies on it."""
    seen, marks = searched.seen, _marks(searched, choices, judged)
    for head, parts, (evidence, owners) in zip(
        searched.found.heads, searched.parts, marks, strict=True
    ):
        whole = _whole(seen, head, choices)
        is_shown = is_visible(seen.times[head.span], seen.takes[head.span], parts, evidence)
        edges = np.flatnonzero(np.diff(parts) | np.diff(is_shown)) + 1
        for start, stop in pairwise([0, *edges.tolist(), len(parts)]):
            stretch = whole.part(start, stop)
            is_telling = owners[start:stop] >= 0
            if is_shown[start]:
                stretch = replace(stretch, state="visible")
                is_telling = evidence[start:stop] > Evidence.NONE
            if is_telling.any():
                track = searched.tracks[int(np.bincount(owners[start:stop][is_telling]).argmax())]
                stretch = replace(stretch, person=track.person, confidence=track.confidence)
            yield stretch


def _marks(
    searched: SearchedFile, choices: Choices, judged: Mapping[CandidateTrack, Integers]
) -> list[Integers]:
    """Return two rows for each head: the `Evidence` in each frame, and the track there, or −1.

    Evidence for a face goes to the head that it overlaps most, and evidence against it to all.
    """
    seen, found = searched.seen, searched.found
    marks = [np.repeat([[Evidence.NONE], [-1]], len(each.boxes), axis=1) for each in found.heads]

    def mark(frames: Integers, places: Floats, said: Integers, owner: int) -> None:
        ours, numbers, overlaps = found.under(frames, places)
        best = np.zeros(len(frames))
        np.maximum.at(best, ours, overlaps)
        for at, number, is_best in zip(ours, numbers, overlaps == best[ours], strict=True):
            own = marks[number][:, frames[at] - found.heads[number].span.start]
            if said[at] == Evidence.AGAINST or (is_best and own[0] == Evidence.NONE):
                own[:] = said[at], owner if is_best and owner >= 0 else own[1]

    for number, track in enumerate(searched.tracks):
        said = np.full(len(track.rows), Evidence.AGAINST if track.person else Evidence.NONE)
        if track in judged:
            said = between_samples(len(said), track.sampled, judged[track])
        mark(seen.frame_at(track.rows[:, 0]), track.rows[:, 2:], said, number)
    denied = (each for each in searched.forced if each.must_be_covered(choices.keep, choices.hide))
    forced = in_frames(seen, [each.rows for each in denied])
    mark(forced.frames, forced.rows, np.full(len(forced.frames), Evidence.AGAINST), -1)
    return marks


def _decided(seen: Sightings, stretches: list[Stretch], decision: Decision) -> list[Stretch]:
    """Return the stretches, with a decision's head in its new state for the decision's time."""
    if (clicked := _clicked(seen, stretches, decision)) is None:
        return stretches
    frames = seen.during(*decision.span) if decision.span else clicked.frames
    if decision.action == "hide":
        frames = range(min(frames.start, clicked.first), max(frames.stop, clicked.frames.stop))
    found = []
    for each in stretches:
        if each.head is not clicked.head:
            found.append(each)
            continue
        length = len(each.faces)
        start, stop = (min(max(n - each.first, 0), length) for n in (frames.start, frames.stop))
        within = replace(each.part(start, stop), state=_DECIDED[decision.action], cause="user")
        found += (s for s in (each.part(0, start), within, each.part(stop, length)) if s.frames)
    return found


def _clicked(seen: Sightings, stretches: Sequence[Stretch], decision: Decision) -> Stretch | None:
    """Return the stretch that holds the decision's point most centrally, if any does.

    To show a face, the point must be on the face itself. One in its margin may have been meant for
    a neighbour that is not among these stretches, such as a find of a check.
    """
    frame, point = int(seen.frame_at(decision.time)), np.array([decision.x, decision.y])
    there = {
        n: (each.outlines if decision.action == "hide" else each.faces)[frame - each.first]
        for n, each in enumerate(stretches)
        if frame in each.frames
    }
    offsets = {
        n: np.abs((point - boxes.centres(b)) / boxes.sizes(b)).max() for n, b in there.items()
    }
    if offsets and offsets[at := min(offsets, key=offsets.__getitem__)] <= 0.5:
        return stretches[at]
    return None


def _uncovered(
    seen: Sightings, stretches: Iterable[Stretch], uncover: Sequence[Added]
) -> Iterator[Stretch]:
    """Yield the stretches, with the frames deleted in which a cover's centre is in such a box."""
    spans = [_frames_of(seen, each) for each in uncover]
    for stretch in stretches:
        frames, centres = np.array(stretch.frames), boxes.centres(stretch.outlines)
        is_dropped = np.zeros(len(frames), bool)
        for each, span in zip(uncover, spans, strict=True) if stretch.state == "covered" else ():
            if span.start <= frames[-1] and frames[0] < span.stop:
                is_inside = boxes.contain(each.at(seen.times[frames]), centres)
                is_dropped |= is_inside & (span.start <= frames) & (frames < span.stop)
        edges = np.flatnonzero(np.diff(is_dropped)) + 1
        for start, stop in pairwise([0, *edges.tolist(), len(frames)]):
            part = stretch.part(start, stop)
            yield replace(part, state="deleted", cause="user") if is_dropped[start] else part


def _frames_of(seen: Sightings, box: Added) -> range:
    """Return the frames that a box touches. A photo's one frame is always among them."""
    if len(seen.times) > 1 and box.start > seen.ends[-1]:
        raise UsageError(
            f"a box starts at {box.start:g} s, after the end of {box.video}; "
            "times count from the first frame"
        )
    return seen.during(box.start, box.end)
