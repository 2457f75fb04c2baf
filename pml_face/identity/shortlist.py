"""Approximate search of a large gallery: shortlist clips by their means, then measure those."""

from collections.abc import Iterator

import numpy as np

from pml_face.arrays import Clips, Floats, Integers, spread
from pml_face.identity.gallery import Gallery
from pml_face.metric import Matcher
from pml_face.metric.neighbour_codes import Codes, codes_of, shortlist

#: Preparing this many clips takes about a second, and beyond it a shortlist is used.
LARGE = 2000
_CANDIDATES, _CLIPS_OF_EACH = 50, 20
_STRANGERS = 100  # how many people are sampled to estimate the threshold
_CLIPS_AT_ONCE = 4096


def gallery_codes(matcher: Matcher, gallery: Gallery) -> Codes:
    """Return the nearest-neighbour codes of each clip's mean in the learned space."""
    clips = gallery.clips
    blocks = (clips[at : at + _CLIPS_AT_ONCE] for at in range(0, len(clips), _CLIPS_AT_ONCE))
    return np.vstack([codes_of(_means(matcher, block)) for block in blocks])


def candidates(matcher: Matcher, gallery: Gallery, probes: Clips, top: int) -> Iterator[Integers]:
    """Yield for each probe the clip indices of at least the `top` approximately nearest people."""
    assert gallery.codes is not None
    count = max(top, _CANDIDATES)
    for mean in _means(matcher, probes):
        near = shortlist(gallery.codes, mean, _CLIPS_OF_EACH * count)
        owners = gallery.people[near]
        people = owners[np.sort(np.unique(owners, return_index=True)[1])[:count]]
        nearest = [near[owners == person][:_CLIPS_OF_EACH] for person in people]
        yield np.unique(np.concatenate([*nearest, _clips_of(gallery, people)]))


def sample(gallery: Gallery) -> Integers:
    """Return the clip indices of an evenly spaced sample of the gallery's people."""
    return _clips_of(gallery, spread(len(gallery.names), _STRANGERS))


def _clips_of(gallery: Gallery, people: Integers) -> Integers:
    owned = (np.flatnonzero(gallery.people == person) for person in people)
    return np.concatenate([own[spread(len(own), _CLIPS_OF_EACH)] for own in owned])


def _means(matcher: Matcher, clips: Clips) -> Floats:
    return np.array([frames.mean(axis=0) for frames in matcher.transform(clips)])
