"""Conversion of the samples that may be shown into the faces that stay visible in each frame."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, groupby

import numpy as np

from pml_face.arrays import Floats, Integers, Mask
from pml_face.faces import boxes
from pml_face.identity import Identifier
from pml_face.identity.visibility import judge_samples
from pml_face.redaction.candidates import SAME_FACE, CandidateTrack
from pml_face.redaction.sightings import ROUNDING, Sightings

_LONGEST_POOR_GAP = 1.3  # seconds of poor samples between two good ones
# A jump is a change of a face between frames above both this minimum and this multiple of the
# median.
_LEAST_JUMP, _TIMES_THE_USUAL = 0.2, 6
_TRANSITION = 0.7  # seconds
_AFTER_A_CUT = 0.25  # seconds by which a track may start late


@dataclass(frozen=True)
class VisibleRun:
    """A run of a candidate track that may be shown, from its first passing sample to its last."""

    candidate: CandidateTrack
    samples: Sequence[float]

    @property
    def first(self) -> float:
        return self.samples[0]

    @property
    def last(self) -> float:
        return self.samples[-1]


def choose(
    known: Identifier,
    candidates: Sequence[CandidateTrack],
    keep: Collection[str],
    hide: Collection[str],
) -> Iterator[VisibleRun]:
    """Yield the runs of samples in which each candidate may be shown."""
    for judged in judge_samples(known, (each for each in candidates if each.times), keep, hide):
        yield from _runs(*judged)


def short_of_others(seen: Sightings, shown: VisibleRun, others: Floats) -> Iterator[VisibleRun]:
    """Split a run to omit samples where another person is in the same place, with no cut between.

    `others` are rows of other people's boxes, in order of time. In a dissolve, a wipe or a
    crossing, a face still matches the kept person when much of the other one shows.
    """
    rows, samples = shown.candidate.rows, np.array(shown.samples)
    places = rows[np.searchsorted(rows[:, 0], samples - ROUNDING), 2:]
    spans = np.searchsorted(others[:, 0], samples[:, None] + [-_TRANSITION, _TRANSITION])

    def is_free(take: int, place: Floats, span: Integers) -> bool:
        near = others[span[0] : span[1]]
        near = near[seen.takes[seen.nearest(near[:, 0])] == take]
        return not (boxes.iou(place, near[:, 2:]) > SAME_FACE).any()

    free = map(is_free, seen.takes[seen.nearest(samples)], places, spans)
    for is_kept, run in groupby(zip(free, shown.samples, strict=True), lambda pair: pair[0]):
        if is_kept:
            yield VisibleRun(shown.candidate, [time for _, time in run])


def faces_of(seen: Sightings, shown: VisibleRun) -> list[int]:
    """Return the indices of a run's faces that connect to a sample with no gap or sudden change."""
    if not (found := np.array(list(_in_place(seen, shown)), int)).size:
        return []
    changes, times = seen.changes[found], seen.times[frames := seen.faces.frames[found]]
    is_jump = changes > max(_LEAST_JUMP, _TIMES_THE_USUAL * np.median(changes))
    is_jump |= np.diff(seen.takes[frames], prepend=seen.takes[frames[0]]) > 0
    stretches = np.cumsum(is_jump | (np.diff(frames, prepend=frames[0]) > 1))
    samples = np.array(shown.samples)
    is_sampled = np.searchsorted(samples, times - ROUNDING) < np.searchsorted(
        samples, times + ROUNDING
    )
    return found[np.isin(stretches, stretches[is_sampled])].tolist()


def _in_place(seen: Sightings, shown: VisibleRun) -> Iterator[int]:
    """Yield the index of the run's face in each frame, unless another face is too close to it."""
    rows, times = shown.candidate.rows, seen.times
    own = rows[(rows[:, 0] > shown.first - ROUNDING) & (rows[:, 0] < shown.last + ROUNDING)]
    first, last = seen.nearest(np.array([shown.first, shown.last])).tolist()
    opening = int(np.searchsorted(seen.shots, seen.shots[first]))
    if times[first] - times[opening] < _AFTER_A_CUT and own[0, 0] == rows[0, 0]:
        first = opening
    # A face that fails its next sample may have changed at any moment before that.
    stop = seen.between(0, own[-1, 1]).stop if own[-1, 0] == rows[-1, 0] else 0
    frames = np.arange(first, max(stop, last + 1))
    latest = own[(np.searchsorted(own[:, 0], times[frames] + ROUNDING) - 1).clip(0)]
    interpolated = np.column_stack(
        [np.interp(times[frames], own[:, 0], edge) for edge in own[:, 2:].T]
    )
    is_there = (times[frames] <= latest[:, 1] - ROUNDING) & (seen.shots[frames] <= seen.shots[last])
    for frame, *expected in compress(
        zip(frames, interpolated, latest[:, 2:], strict=True), is_there
    ):
        found = seen.faces.rows[span := seen.faces.span(frame), :4]
        overlaps = boxes.pairwise_iou(np.array(expected), found).max(axis=0)
        if np.count_nonzero(overlaps > SAME_FACE) == 1:
            yield span.start + int(overlaps.argmax())


def _runs(candidate: CandidateTrack, is_good: Mask, is_clear: Mask) -> Iterator[VisibleRun]:
    """Yield runs of passing samples, which bridge poor samples but never a clear one that fails."""
    run: list[float] = []
    for time, good, clear in zip(candidate.times, is_good, is_clear, strict=True):
        if run and (time - run[-1] > _LONGEST_POOR_GAP or (clear and not good)):
            yield VisibleRun(candidate, run)
            run = []
        if good:
            run.append(time)
    if run:
        yield VisibleRun(candidate, run)
