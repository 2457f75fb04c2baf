"""Asking a gallery that is too large to prepare whole: shortlist by mean, then measure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pml_face.arrays import Features, Floats, Integers, spread
from pml_face.matching import Index, Matcher
from pml_face.matching.neighbours import Codes, codes_of, shortlist
from pml_face.recognizer.deciding import Decisions, Probe, limits_for
from pml_face.recognizer.model import Gallery, Model

#: Preparing this many clips takes about a second, and beyond it a shortlist is used.
LARGE = 2000
_CANDIDATES, _CLIPS_OF_EACH = 50, 20
_STRANGERS = 100  # people whose distances stand for everybody's in the threshold
_CLIPS_AT_ONCE = 4096


def gallery_codes(matcher: Matcher, gallery: Gallery) -> Codes:
    """The neighbour index of each clip's mean in the learned space."""
    clips = gallery.clips
    blocks = (clips[at : at + _CLIPS_AT_ONCE] for at in range(0, len(clips), _CLIPS_AT_ONCE))
    return np.vstack([codes_of(_means(matcher, block)) for block in blocks])


@dataclass(frozen=True, eq=False)
class Shortlister:
    """Compares each probe with the people of its nearest clips. All others are infinitely far."""

    model: Model
    codes: Codes

    def decide(
        self, probes: Sequence[Probe], rate: float, threshold: float | None, top: int
    ) -> Decisions:
        people = len(self.model.gallery.names)
        distances = np.full((len(probes), people), np.inf, np.float32)
        for row, probe in zip(distances, probes, strict=True):
            candidates, found = self._candidates(probe.features, max(top, _CANDIDATES))
            row[candidates] = found
        usual = self._strangers.distances([probe.features for probe in probes])
        rule, share = self.model.fit.thresholds, usual.shape[1] / people
        return Decisions(distances, limits_for(rule, usual, probes, share * rate, threshold))

    def _candidates(self, probe: Features, count: int) -> tuple[Integers, Floats]:
        mean = _means(self.model.fit.matcher, [probe])[0]
        near = shortlist(self.codes, mean, _CLIPS_OF_EACH * count)
        owners = self.model.gallery.people[near]
        candidates = np.sort(owners[np.sort(np.unique(owners, return_index=True)[1])[:count]])
        nearest = [near[owners == person][:_CLIPS_OF_EACH] for person in candidates]
        chosen = np.unique(np.concatenate([*nearest, self._clips_of(candidates)]))
        return candidates, self._index(chosen).distances([probe])[0]

    @property
    def _strangers(self) -> Index:
        return self._index(self._clips_of(spread(len(self.model.gallery.names), _STRANGERS)))

    def _clips_of(self, people: Integers) -> Integers:
        owned = (np.flatnonzero(self.model.gallery.people == person) for person in people)
        return np.concatenate([own[spread(len(own), _CLIPS_OF_EACH)] for own in owned])

    def _index(self, positions: Integers) -> Index:
        members = self.model.gallery.members
        return self.model.index_of(Gallery([members[at] for at in positions.tolist()]))


def _means(matcher: Matcher, clips: Sequence[Features]) -> Floats:
    return np.array([frames.mean(axis=0) for frames in matcher.transform(clips)])
