"""Fitting the weights of the same-person probability, by logistic regression on labelled pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from labelled_footage import LabelledFootage
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from pml_face.evaluation.footage import STRANGER
from pml_face.identity import Calibration, Template, by_group, learn
from pml_face.identity.groups import FOUNDING, Sets, most_different_halves
from pml_face.identity.probability import BY_COSINE, MatchModel, Terms, Weights, for_any_network

_STAGES = (1, 0.5, 0.25, 0.1, 0)  # the groups of a person, as a share of their tracks
_MOST_TRACKS, _MOST_PAIRS = 1200, 4000
_RIDGE, _EVENNESS = 1e-4, 1e-2
# W is learned under a fixed, strict rule here, so that no fit depends on the one before it.
_UNFITTED = MatchModel(BY_COSINE._replace(bias=0.9), BY_COSINE)
# The odds must rise with the cosine everywhere, or the faintest face would match anybody.
_LEAST = Weights(-np.inf, learned=1, plain=1, weaker=-np.inf, amount=-np.inf)
_MOST = Weights(*[np.inf] * len(_LEAST))._replace(amount=0)


class Pairs(NamedTuple):
    """One row of `Terms` for each pair, whether it is one person, and how much it counts."""

    terms: np.ndarray
    is_same: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, terms: Terms, is_same: np.ndarray, weights: np.ndarray) -> "Pairs":
        """Keep the pairs that have a weight, and of many unlike ones a sample."""
        columns = np.stack(np.broadcast_arrays(*terms, is_same, weights), -1)[weights > 0]
        columns = columns[np.lexsort((-columns[:, 1], -columns[:, -2]))]
        step = len(columns) // _MOST_PAIRS + 1
        columns[_MOST_PAIRS:, -1] *= step
        columns = np.vstack([columns[:_MOST_PAIRS], columns[_MOST_PAIRS::step]])
        return cls(columns[:, :-2], columns[:, -2] > 0, columns[:, -1] / (weights.sum() or 1))

    @classmethod
    def joined(cls, parts: Sequence[tuple[float, "Pairs"]]) -> "Pairs":
        """Weigh the parts, so that all the pairs of one person count for 1."""
        terms, is_same = (np.concatenate([own[at] for _, own in parts]) for at in (0, 1))
        weights = np.concatenate([share * own.weights for share, own in parts])
        return cls(terms, is_same, weights / (weights[is_same].sum() or 1))


def training_pairs(whole: LabelledFootage) -> dict[str, Pairs]:
    """Return a set's pairs for each kind of `MatchModel`, from footage of many lengths."""
    found: dict[str, list[tuple[float, Pairs]]] = {"tracks": [], "enrolled": [], "halves": []}
    for share, part in _lengths(whole):
        sample = part.only(np.arange(len(part.tracks)) < _MOST_TRACKS)
        known = learn(sample.tracks, replace(part.known.calibration, fitted=_UNFITTED))
        found["tracks"] += [(share, each) for each in _of_tracks(sample, known)]
        found["enrolled"] += [(share, each) for each in _of_enrolled(part, known)]
        found["halves"] += [(share, each) for each in _of_halves(part, known)]
    return {kind: Pairs.joined(own) for kind, own in found.items() if own}


def pairs_of_crops(*parts: LabelledFootage) -> dict[str, Pairs]:
    """Return the pairs of tiny crops and enrolled people, as one set. Crops teach no grouping."""
    return {"enrolled": Pairs.joined([(1, training_pairs(each)["enrolled"]) for each in parts])}


def fit(sets: Sequence[dict[str, Pairs]], has_crowd: bool = True) -> MatchModel:
    """Fit each kind's weights to the pairs of these sets.

    Without a crowd, nothing settles how much the prior counts, so that is as for any network.
    """

    def weights(kind: str) -> Weights:
        pairs = (own[kind] for own in sets if kind in own)
        terms, is_same, counts = map(np.concatenate, zip(*pairs, strict=True))
        rows, signs = np.column_stack([np.ones(len(terms)), terms]), 2.0 * is_same - 1

        # The two cosines are nearly collinear, so the data alone hardly settle their shares.
        difference = np.array(Weights(0, learned=1, plain=-1, weaker=0)) * terms[:, 0].any()
        penalty = _RIDGE * np.eye(len(difference)) + _EVENNESS * np.outer(difference, difference)

        def loss(free: np.ndarray) -> tuple[float, np.ndarray]:
            leads = signs * (rows @ free)
            slope = 2 * penalty @ free - rows.T @ (counts * signs * expit(-leads))
            return counts @ np.logaddexp(0, -leads) + free @ penalty @ free, slope

        least, most = _LEAST._replace(learned=_LEAST.learned * terms[:, 0].any()), _MOST
        if not has_crowd:
            prior = getattr(for_any_network(), kind).prior
            least, most = least._replace(prior=prior), most._replace(prior=prior)
        best = minimize(loss, np.zeros(rows.shape[1]), jac=True, bounds=Bounds(least, most)).x
        return Weights(*best.round(2).tolist())

    return MatchModel(*map(weights, ("tracks", "enrolled", "halves")))


def cautious(model: MatchModel, tracks: float, enrolled: float = 0.0) -> MatchModel:
    """Return the weights with the log odds of these two kinds lowered."""
    assert model.enrolled
    return replace(
        model,
        tracks=model.tracks._replace(bias=round(model.tracks.bias - tracks, 2)),
        enrolled=model.enrolled._replace(bias=round(model.enrolled.bias - enrolled, 2)),
    )


def _lengths(whole: LabelledFootage) -> Iterator[tuple[float, LabelledFootage]]:
    """Yield the whole, halves, sevenths and neighbouring parts, each kind with the same weight."""
    parts = np.unique(whole.parts)
    short = (whole.only(np.isin(whole.parts, parts[at : at + 2])) for at in range(0, len(parts), 2))
    kinds = [[whole], list(whole.samples(0.5, 2)), list(whole.samples(0.15, 4))]
    # Two photos of a crowd are never one person, and so show nothing.
    for own in kinds if len(parts) == len(whole.tracks) else [*kinds, list(short)]:
        usable = [each for each in own if each.names and len(each.tracks) > 1]
        yield from ((1 / len(usable), each) for each in usable)


def _stages(footage: LabelledFootage, known: Calibration) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield each track's group and each group's person, as a faultless merging would have them."""
    means = known.directions(footage.tracks.faces).astype(float)
    for share in _STAGES:
        groups = np.arange(len(means))
        for person in footage.names:
            own = np.flatnonzero(footage.people == person)
            if len(own) > (count := max(2, round(share * len(own)))):
                parts = fcluster(linkage(means[own], "average", "cosine"), count, "maxclust")
                groups[own] = own[parts - 1]
        _, firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)
        yield numbers, footage.people[firsts]


def _of_tracks(footage: LabelledFootage, known: Calibration) -> Iterator[Pairs]:
    singles = Sets.of(footage.tracks, known)
    for groups, people in _stages(footage, known):
        sets, is_listed = singles.grouped(groups), np.isin(people, footage.names)
        is_anybody = is_listed | (people == STRANGER)
        is_known = np.outer(is_listed, is_anybody) | np.outer(is_anybody, is_listed)
        sizes, is_founded = np.sqrt(sets.means.evidence), sets.means.evidence >= FOUNDING
        may_merge = (sets.pairs[0] == 0) & (is_founded[:, None] | is_founded)
        weights = np.triu(is_known & may_merge, 1) * np.outer(sizes, sizes)
        terms = sets.terms(sets.means, sets.means, sets.pairs)
        yield Pairs.of(terms, people[:, None] == people, weights)


def _of_enrolled(footage: LabelledFootage, known: Calibration) -> Iterator[Pairs]:
    identifier = footage.known.in_footage(known, footage.tracks.evidence)
    for groups, people in _stages(footage, known):
        members = sorted(by_group(footage.tracks.faces, groups).items())
        pooled = [Template.summed(own) for _, own in members]
        sizes = np.sqrt([each.evidence for each in pooled])
        sizes *= np.isin(people, [*footage.names, STRANGER])
        is_same = people[:, None] == identifier.gallery.names
        yield Pairs.of(identifier.terms(pooled), is_same, sizes[:, None] * np.ones(is_same.shape))


def _of_halves(footage: LabelledFootage, known: Calibration) -> Iterator[Pairs]:
    """Halve each person's tracks, alone and together with those of the person most like them."""
    means, people = known.means(footage.tracks.faces), np.array(footage.names)
    centres = np.array([means.plain[footage.people == each].mean(axis=0) for each in people])
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    nearest = people[(centres @ centres.T - 2 * np.eye(len(people))).argmax(axis=1)]
    for person, other in zip(people, nearest, strict=True):
        for names in dict.fromkeys([(person, person), (person, other)]):
            rows = np.isin(footage.people, names)
            if found := most_different_halves(means.at(rows), known):
                terms, is_second = found
                own = footage.people[rows] == person
                is_same = len({own[side].mean() > 0.5 for side in (is_second, ~is_second)}) == 1
                if is_same == (names[1] == person):
                    plain = terms._replace(learned=0 * terms.plain, closeness=0 * terms.plain)
                    yield Pairs.of(plain, np.array([[is_same]]), np.ones((1, 1)))
