"""Choosing which of a face's frames are worth embedding."""

from collections.abc import Iterable
from copy import copy
from enum import Enum

import numpy as np

from pml_face.arrays import Floats

# A tracklet's first frames are all embedded, and then the pause grows with its length. More
# samples cost time in proportion, and on pipelines/real_footage.py name hardly anyone more. A
# quarter fewer give wrong names there.
_EAGER_SAMPLES, _PAUSE_GROWTH = 5, 0.4
_MOST_SAMPLES = 40
# In sampled frames. A dissolve may have brought another person, most of all after a doubt.
_LONGEST_PAUSE, _LONGEST_PAUSE_AFTER_DOUBT = 25, 10
# Changes between templates, as 1 − cosine. Two people in one studio differ by 0.13 and up, while
# a small face that talks often changes by 0.2 in a fifth of a second. So what is too much change
# depends on how much this face usually shows.
_REPEAT_BELOW = 0.002
_TIMES_THE_USUAL, _LEAST_TOLERANCE, _MOST_TOLERANCE = 4.0, 0.1, 0.35
_DRIFT = 1.5  # how much more a face may differ from all embedded ones than from its last frame
_UNCHANGED_BELOW = 0.05  # well under what two people differ by
_TEMPLATES_KEPT = 32


class Reason(Enum):
    """The reason why a face is embedded."""

    #: To describe the person better.
    SAMPLE = 1
    #: Because it is new or looks different, so that only its features can tell who it is.
    DOUBT = 2


class Sampler:
    """Chooses which faces of one tracklet to embed, from cheap pixel templates alone."""

    def __init__(self) -> None:
        self._embedded: tuple[Floats, ...] = ()  # immutable, as copies of a sampler share it
        self._latest: Floats = np.empty(0)
        self._seen, self._samples, self._due = 0, 0, 0.0
        self._usual = 0.0  # its change between two frames, of late
        self._is_new = True

    @classmethod
    def for_new_face(cls, template: Floats, across_cut: Iterable["Sampler"]) -> "Sampler":
        """Return a new sampler, or a copy of one whose face a partial cut left unchanged.

        A partial cut changes only part of the frame. A face that outlasts it is embedded once to
        confirm who it is, and then keeps its sampling schedule.
        """
        for sampler in across_cut:
            if 1 - sampler._latest @ template < _UNCHANGED_BELOW:
                resumed = copy(sampler)
                resumed._is_new = True
                return resumed
        return cls()

    def choose(self, template: Floats, is_clear: bool) -> Reason | None:
        """Return why the tracklet's next face should be embedded, or None to skip it.

        A face that is not `is_clear` is embedded only if its identity is in doubt.
        """
        self._seen += 1
        previous, self._latest = self._latest, template
        change = 1 - float(previous @ template) if self._embedded else 1.0
        novelty = 1 - (np.array(self._embedded) @ template).max() if self._embedded else 1.0
        tolerance = min(max(_TIMES_THE_USUAL * self._usual, _LEAST_TOLERANCE), _MOST_TOLERANCE)
        if self._embedded:
            self._usual += (change - self._usual) / min(self._seen - 1, 4)
        if self._is_new or change > tolerance or novelty > _DRIFT * tolerance:
            reason = Reason.DOUBT
        elif is_clear and self._is_due() and novelty > _REPEAT_BELOW:
            reason = Reason.SAMPLE
        else:
            return None
        self._embedded = (*self._embedded[1 - _TEMPLATES_KEPT :], template)
        self._samples, self._is_new = self._samples + 1, False
        pause = 0 if self._samples < _EAGER_SAMPLES else _PAUSE_GROWTH * self._seen
        longest = _LONGEST_PAUSE_AFTER_DOUBT if reason is Reason.DOUBT else _LONGEST_PAUSE
        self._due = self._seen + min(pause, longest)
        return reason

    def _is_due(self) -> bool:
        return self._seen >= self._due and self._samples < _MOST_SAMPLES
