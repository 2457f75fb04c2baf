"""The rules for which tracks to erase with a person, and which to leave for the user to review.

Erasure is irreversible, so only the user's label or the face itself decides. Evidence from a
track's group or scene can only list it as a near miss.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pml_face.identity.decide_name import Labels
from pml_face.identity.identifier import Identifier
from pml_face.identity.policy import ERASURE
from pml_face.identity.template import Template
from pml_face.identity.track_table import TrackTable

# A near miss is within this multiple of the threshold, or falls short of the same-person cosine by
# this share of the calibration's room. Wider lists more of the person, and then other people too.
# pipelines/forgetting.py shows both.
_NEAR_THRESHOLD, _NEAR_GROUPING = 1.7, 0.6


@dataclass(frozen=True)
class Erasure:
    """The ids of the tracks to erase, and of the near misses, the likeliest first."""

    sure: Sequence[int]
    near_misses: Sequence[int] = ()

    def including(self, tracks: Sequence[int]) -> "Erasure":
        """Return a copy that also erases these tracks."""
        sure = {*self.sure, *tracks}
        return Erasure(sorted(sure), [each for each in self.near_misses if each not in sure])


@dataclass
class ErasureSearch:
    """A search for one person's tracks to erase, which is given one video at a time.

    The sets hold track ids, and are initialised from the user's labels.
    """

    known: Identifier
    name: str
    confirmed: Collection[int]
    ruled_out: set[int]
    suspected: set[int]
    #: The faces that will be erased, by their ids.
    sure: dict[int, Template] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.known = replace(self.known, policy=self.known.policy.for_use(ERASURE))
        self._column = self.known.gallery.names.index(self.name)

    def add(self, tracks: TrackTable, labels: Labels) -> None:
        """Classify one video's tracks as certainly the person, possibly them, or somebody else."""
        known, ours, apart = self.known, self._column, tracks.apart
        caution = known.policy.use.poor_face_caution * bool(self.confirmed)
        found, is_alike = known.distances(tracks.faces), known.resembles(tracks.faces)[:, ours]
        is_named, nearest = found.is_named, found.nearest
        is_own = np.array([track in self.confirmed for track in tracks.ids])
        self.ruled_out |= {tracks.ids[at] for at, who in labels.are_not if who == self.name}
        for at in np.argsort(found.values[:, ours] - found.limits[:, ours]).tolist():
            track, face = tracks.ids[at], tracks.faces[at]
            if is_own[at] or track in self.ruled_out:
                continue
            distance, limit = found.values[at, ours], found.limits[at, ours]
            share = 1 - caution * (1 - min(face.quality, known.gallery.qualities[ours]))
            is_match = is_alike[at] and face.is_recognisable and distance <= share * limit
            if nearest[at] != ours:
                self.ruled_out |= {track} if is_named[at] else set()
            # Of two faces in one frame, the second may be a look-alike.
            elif is_match and not is_own[apart[(apart == at).any(axis=1)]].any():
                is_own[at] = True
            elif distance <= _NEAR_THRESHOLD * limit:
                self.suspected.add(track)
        self.sure |= {tracks.ids[at]: tracks.faces[at] for at in np.flatnonzero(is_own).tolist()}

    def finish(self, videos: Iterable[TrackTable], related: Collection[int]) -> Erasure:
        """Return the tracks to erase and the ranked near misses, after a second pass over `videos`.

        `related` has the tracks that have the person's name, or share a group with a certain match.
        """
        calibration, likeness = self.known.calibration, {}
        # Certain matches show the person in this footage's lighting, so they find more than photos
        # do.
        person = Template.pooled([self.known.people[self._column], *self.sure.values()])
        least = calibration.same_person - _NEAR_GROUPING * calibration.room
        suspected, settled = self.suspected.union(related), self.ruled_out | self.sure.keys()
        for tracks in videos:
            cosines = calibration.similarity(tracks.faces, [person])[:, 0]
            for track, cosine in zip(tracks.ids, cosines, strict=True):
                if track not in settled and (cosine >= least or track in suspected):
                    likeness[track] = cosine
        return Erasure(sorted(self.sure), sorted(likeness, key=lambda track: -likeness[track]))
