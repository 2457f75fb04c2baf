"""The summary of a redacted copy for the user: who is left visible, and what to review."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import find_objects, label

from pml_face.arrays import Floats, Mask
from pml_face.faces import boxes
from pml_face.identity.visibility import is_doubtful, is_permitted
from pml_face.redaction.choices import Choices
from pml_face.redaction.covers import covered_shares
from pml_face.redaction.drawn_boxes import held_doubts
from pml_face.redaction.heads import SAME_HEAD, SURE, Head
from pml_face.redaction.results import Doubt, Visible
from pml_face.redaction.search import SearchedFile
from pml_face.redaction.sightings import SCORE, FrameBoxes, Sightings
from pml_face.redaction.stretch import Stretch

_TOGETHER = 1.0  # seconds within which doubts of one kind at one place are one moment
_PARTLY, _WHOLLY = 0.2, 0.95  # covered shares of a face
_BY_CAUSE = {
    "stillness": "Something here looks a little like a face. It never moves, so it has no cover.",
    "check": "The first search missed a face here, or something like one, which a check found.",
    "last check": "The last check found something like a face. Its cover was not checked again.",
}
_LOST = "A head is lost here, in the middle of a shot, and its cover ends."


def visible(
    seen: Sightings, stretches: Iterable[Stretch], covers: FrameBoxes
) -> tuple[Visible, ...]:
    """Return the time ranges in which a face that is shown is not wholly under other covers.

    A deleted cover shows a face if that has a name, or if the detector is sure of it.
    """
    shown = [
        part
        for each in stretches
        if each.state == "visible" or (each.state == "deleted" and (each.person or each.is_sure))
        for part in _where(each, _shares(each, covers) < _WHOLLY)
    ]
    found = (Visible(own[0].person, *_place(seen, own)) for own in _joined(seen, shown, 0))
    return tuple(sorted(found, key=lambda each: each.start))


def doubts(
    searched: SearchedFile, choices: Choices, stretches: Sequence[Stretch], covers: FrameBoxes
) -> tuple[Doubt, ...]:
    """Return the doubtful moments in order of time, after any damage to the file."""
    seen, by_reason = searched.seen, defaultdict(list)
    for reason, stretch in _doubtful(choices, stretches, covers):
        by_reason[reason].append(replace(stretch, person=None))
    for head in searched.found.heads:
        by_reason[_LOST] += _lost(seen, head, covers)
    found = [
        Doubt(start, end, reason, box)
        for reason, own in by_reason.items()
        for start, end, box in (_place(seen, each) for each in _joined(seen, own, _TOGETHER))
    ]
    found += held_doubts(choices.add, float(seen.ends[-1]))
    damage = [Doubt(0.0, 0.0, f"{text.capitalize()}.") for text in searched.warnings]
    return (*damage, *sorted(found, key=lambda each: each.start))


def _doubtful(
    choices: Choices, stretches: Iterable[Stretch], covers: FrameBoxes
) -> Iterator[tuple[str, Stretch]]:
    for each in stretches:
        name = each.person or "a stranger"
        is_wanted = is_permitted(each.person, choices.keep, choices.hide)
        if each.state != "covered" and each.person in choices.hide:
            yield f"This seems to be {name}, who is to be hidden, but your edit shows them.", each
        if each.state == "visible":
            if each.cause != "user" and is_doubtful(each.confidence):
                yield (
                    f"This face is shown as {name}, at a confidence of {each.confidence:.0%}.",
                    each,
                )
            for part in _where(each, _shares(each, covers) > _PARTLY):
                yield f"Another cover lies over the face of {name}.", part
        elif each.cause in _BY_CAUSE:
            yield _BY_CAUSE[each.cause], each
        elif each.cause == "search" and each.person and is_wanted:
            yield f"This may be {name}, but it is not sure enough, so it is covered.", each


def _lost(seen: Sightings, head: Head, covers: FrameBoxes) -> Iterator[Stretch]:
    """Yield the frame at each end of a sure head's cover, if it cannot have simply left."""
    for at, step in ((0, -1), (-1, 1)) if (head.rows[:, SCORE] >= SURE).sum() > 2 else ():
        box, beyond = head.boxes[at][None], head.frames[at] + step
        if 0 <= beyond < len(seen.times) and seen.shots[beyond] == seen.shots[head.frames[at]]:
            wide = boxes.shifted(box, np.array([-1, 0, 1, 0]))
            was, now = (covered_shares(box, covers.at(n))[0] for n in (head.frames[at], beyond))
            if ((wide > 0) & (wide < 1)).all() and was > 0.5 > now:
                yield Stretch(beyond, box, box)


def _shares(stretch: Stretch, covers: FrameBoxes) -> Floats:
    """Return the covered share of a stretch's face in each of its frames."""
    ours, theirs = covers.pairs(np.array(stretch.frames))
    shares = np.zeros(len(stretch.faces))
    for at in np.unique(ours[boxes.iou(stretch.faces[ours], covers.rows[theirs, :4]) > 0]):
        shares[at] = covered_shares(stretch.faces[at, None], covers.at(stretch.first + at))[0]
    return shares


def _where(stretch: Stretch, is_wanted: Mask) -> Iterator[Stretch]:
    return (stretch.part(run.start, run.stop) for (run,) in find_objects(label(is_wanted)[0]))


def _joined(seen: Sightings, stretches: Iterable[Stretch], gap: float) -> list[list[Stretch]]:
    """Group the stretches of one person that follow each other at one place, within `gap`."""
    groups: list[list[Stretch]] = []
    recent: list[list[Stretch]] = []
    for each in sorted(stretches, key=lambda each: each.first):
        start = seen.times[each.first]
        recent = [own for own in recent if seen.ends[own[-1].frames[-1]] + gap >= start]
        for own in recent:
            is_near = boxes.iou(own[-1].faces[-1], each.faces[0]) > SAME_HEAD
            if is_near and own[-1].person == each.person and own[-1].frames[-1] < each.first:
                own.append(each)
                break
        else:
            groups.append([each])
            recent.append(groups[-1])
    return groups


def _place(seen: Sightings, own: Sequence[Stretch]) -> tuple[float, float, tuple[float, ...]]:
    """Return the start and end of these stretches, and their box nearest to the middle."""
    start, end = float(seen.times[own[0].first]), float(seen.ends[own[-1].frames[-1]])
    frames = np.concatenate([each.frames for each in own])
    middle = np.abs(frames - seen.frame_at((start + end) / 2)).argmin()
    box = np.vstack([each.faces for each in own])[middle]
    return round(start, 3), round(end, 3), tuple(round(edge, 4) for edge in box.tolist())
