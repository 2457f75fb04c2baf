"""Which faces may stay visible. A name is only the start: the face itself must bear it out.

Cosines are measured from the same-person cosine, in units of the calibration's room.
pipelines/redaction.py shows what the constants trade.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, groupby

import numpy as np

from pml_face.arrays import Floats, Integers, Mask
from pml_face.faces import boxes
from pml_face.identity import Identifier, Template
from pml_face.redaction.candidates import SAME_FACE, CandidateTrack
from pml_face.redaction.sightings import ROUNDING, Sightings

# How like the person's other tracks a track must be, by its seconds. A brief one says less.
_TRACK_SECONDS, _TRACK_BARS = (1.0, 3.0), (0.05, -0.7)
# The same for one sample, by its evidence. A clear face has no excuse.
_SAMPLE_EVIDENCE, _SAMPLE_BARS = (0.2, 0.7), (-0.85, -0.35)
_CLEAR = 0.3  # the evidence with which a face can show that it is not somebody
_PLAIN, _UNLIKE = 0.55, -0.8  # the same for a stranger, and how unlike they must then be
_LONGEST_DOUBT = 1.3  # seconds of poor samples between two good ones
_LEAST_JUMP, _TIMES_THE_USUAL = 0.2, 6  # of a face between two frames, where the picture is steady
_HANDOVER = 0.7  # seconds
_AFTER_A_CUT = 0.25  # seconds by which a track may start late


@dataclass(frozen=True)
class VisibleRun:
    """A candidate from the first of these good `samples` to the last."""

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
    """With nobody to `keep`, it is whoever is surely not somebody to `hide`."""
    templates = {each: known.calibration.template(each) for each in candidates if each.times}
    by_person = defaultdict(list)
    for each in templates:
        by_person[each.person].append(each)
    unwanted = [known.people[at] for at, name in enumerate(known.gallery.names) if name in hide]
    unwanted += (_sum([templates[c] for c in by_person[name]]) for name in hide if by_person[name])
    # Without a clear face of somebody to hide, any stranger could be them.
    knows_hidden = set(hide) <= set(known.gallery.names)
    for person, own in by_person.items():
        if person in hide or (keep and person not in keep) or not (person or knows_hidden):
            continue
        sums = np.array([templates[each].evidence * templates[each].mean for each in own])
        for candidate, rest in zip(own, sums.sum(axis=0) - sums, strict=True):
            samples = _samples(known, candidate)
            if person is None:
                is_good = _of_a_stranger(known, templates[candidate], samples, unwanted)
            else:
                is_good = _of_the_person(known, candidate, templates[candidate], samples, rest)
                is_good &= _unlike_hidden(known, candidate, templates[candidate], samples, unwanted)
            yield from _runs(candidate, is_good, np.array([s.evidence >= _CLEAR for s in samples]))


def short_of_others(seen: Sightings, shown: VisibleRun, others: Floats) -> Iterator[VisibleRun]:
    """Without the samples near a handover: another's sighting in the same place, with no cut.

    `others` are rows of other people's sightings, in order of time. In a dissolve, a wipe or a
    crossing, a face still passes for the kept person when much of the other one shows.
    """
    rows, samples = shown.candidate.rows, np.array(shown.samples)
    places = rows[np.searchsorted(rows[:, 0], samples - ROUNDING), 2:]
    spans = np.searchsorted(others[:, 0], samples[:, None] + [-_HANDOVER, _HANDOVER])

    def is_free(take: int, place: Floats, span: Integers) -> bool:
        near = others[span[0] : span[1]]
        near = near[seen.takes[seen.nearest(near[:, 0])] == take]
        return not (boxes.iou(place, near[:, 2:]) > SAME_FACE).any()

    free = map(is_free, seen.takes[seen.nearest(samples)], places, spans)
    for is_kept, run in groupby(zip(free, shown.samples, strict=True), lambda pair: pair[0]):
        if is_kept:
            yield VisibleRun(shown.candidate, [time for _, time in run])


def faces_of(seen: Sightings, shown: VisibleRun) -> list[int]:
    """The positions of its faces that are linked to a sample with no gap or sudden change."""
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
    """A face that another comes too close to is left out."""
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
    gliding = np.column_stack([np.interp(times[frames], own[:, 0], edge) for edge in own[:, 2:].T])
    is_there = (times[frames] <= latest[:, 1] - ROUNDING) & (seen.shots[frames] <= seen.shots[last])
    for frame, *expected in compress(zip(frames, gliding, latest[:, 2:], strict=True), is_there):
        found = seen.faces.rows[span := seen.faces.span(frame), :4]
        overlaps = boxes.pairwise_iou(np.array(expected), found).max(axis=0)
        if np.count_nonzero(overlaps > SAME_FACE) == 1:
            yield span.start + int(overlaps.argmax())


def _of_the_person(
    known: Identifier,
    candidate: CandidateTrack,
    whole: Template,
    samples: list[Template],
    rest: Floats,
) -> Mask:
    """Each sample must match the gallery by itself, or be like the person's other faces here."""
    found = known.distances([whole, *samples])
    is_match = found.is_named & (np.array(known.gallery.names)[found.nearest] == candidate.person)
    is_sure = is_match[0] or candidate.is_confirmed
    if not is_sure and _leads(known, [whole], [_as_one(rest)])[0] < np.interp(
        candidate.seconds, _TRACK_SECONDS, _TRACK_BARS
    ):
        return np.zeros(len(samples), bool)
    sure = list(compress(samples, is_match[1:])) or ([whole] if is_sure else [])
    person = _as_one(rest + sum(each.evidence * each.mean for each in sure) / max(len(sure), 1))
    bars = np.interp([each.evidence for each in samples], _SAMPLE_EVIDENCE, _SAMPLE_BARS)
    return is_match[1:] | (_leads(known, samples, [person]) >= bars)


def _unlike_hidden(
    known: Identifier,
    candidate: CandidateTrack,
    whole: Template,
    samples: list[Template],
    unwanted: list[Template],
) -> Mask:
    """A guess must not pass for somebody to hide, nor a sample be nearer them than its track."""
    if not unwanted:
        return np.ones(len(samples), bool)
    is_other = candidate.is_confirmed or _leads(known, [whole], unwanted)[0] < 0
    return is_other & (_leads(known, samples, unwanted) < _leads(known, samples, [whole]))


def _of_a_stranger(
    known: Identifier, whole: Template, samples: list[Template], unwanted: list[Template]
) -> Mask:
    """Only a clear face can be surely somebody else."""
    is_other = whole.evidence >= _PLAIN and _leads(known, [whole], unwanted)[0] < _UNLIKE
    bars = np.interp([each.evidence for each in samples], _SAMPLE_EVIDENCE, _SAMPLE_BARS)
    is_alike = _leads(known, samples, [whole]) >= np.maximum(bars, _leads(known, samples, unwanted))
    return is_alike & is_other


def _runs(candidate: CandidateTrack, is_good: Mask, is_clear: Mask) -> Iterator[VisibleRun]:
    """From good sample to good sample, over poor ones but never over a clear one that fails."""
    run: list[float] = []
    for time, good, clear in zip(candidate.times, is_good, is_clear, strict=True):
        if run and (time - run[-1] > _LONGEST_DOUBT or (clear and not good)):
            yield VisibleRun(candidate, run)
            run = []
        if good:
            run.append(time)
    if run:
        yield VisibleRun(candidate, run)


def _samples(known: Identifier, candidate: CandidateTrack) -> list[Template]:
    own = zip(candidate.features[:, None], candidate.sample_qualities[:, None], strict=True)
    return [known.calibration.template(_OneFrame(*each)) for each in own]


@dataclass(frozen=True)
class _OneFrame:
    features: Floats
    sample_qualities: Floats


def _leads(known: Identifier, templates: list[Template], others: list[Template]) -> Floats:
    """For each template, how far its best cosine with the others is above the same-person one."""
    calibration = known.calibration
    cosines = calibration.directions(templates) @ calibration.directions(others).T
    return (cosines.max(axis=1) - calibration.same_person) / calibration.room


def _sum(templates: list[Template]) -> Template:
    return _as_one(np.sum([each.evidence * each.mean for each in templates], axis=0))


def _as_one(total: Floats) -> Template:
    return Template(total[None], np.ones(1, np.float32), 1.0)
