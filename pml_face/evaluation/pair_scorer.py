"""The distances of a list's pairs, under a trained model or a new fit for each fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pml_face import progress
from pml_face.arrays import Floats, Mask
from pml_face.errors import DataError
from pml_face.evaluation import metrics
from pml_face.evaluation.pair_list import Pair
from pml_face.evaluation.study import Study
from pml_face.extraction import Example
from pml_face.identity import Gallery, Identifier, Member
from pml_face.identity.threshold import pair_distance
from pml_face.metric import Matcher


@dataclass(frozen=True)
class PairScorer:
    """A scorer of pairs, with a trained model or with a new fit for each fold."""

    study: Study
    examples: Sequence[Example]
    pairs: Sequence[Pair]
    is_restricted: bool

    def outcomes(self, folds: list[Mask]) -> dict[str, tuple[Floats, Floats]]:
        """Return each pair's distance and threshold, for each of the study's methods."""
        study = self.study
        if not study.model:
            if len(folds) == 1:
                study.note(
                    "Accuracy needs a fold column, so that other pairs can set the threshold"
                )
            return {name: self.by_folds(name, folds) for name in study.methods}
        trained, tested = study.model.model, self.keys(_content, np.ones(len(self.pairs), bool))
        if seen := tested & {member.clip.identity for member in trained.gallery.members}:
            study.note(f"Clips that are in the model's gallery flatter the figures ({len(seen)})")
        with study.log_model(trained).timed(len(self.pairs)):
            return {"model": self.by_model(study.model.identifier)}

    def by_model(self, identifier: Identifier) -> tuple[Floats, Floats]:
        """Return each pair's distance and threshold, as `verify` would have them."""
        found = np.tile([np.inf, 0], (len(self.pairs), 1))
        for row, pair in zip(found, self.pairs, strict=True):
            a, b = self.examples[pair.first], self.examples[pair.second]
            if a.is_usable and b.is_usable:
                verdict = identifier.verify(*map(identifier.calibration.template, (a.clip, b.clip)))
                row[:] = verdict.distance, verdict.threshold
        return found[:, 0], found[:, 1]

    def by_folds(self, method: str, folds: list[Mask]) -> tuple[Floats, Floats]:
        """Return each pair's distance and threshold, with a new fit for each fold.

        With only one fold, the threshold is NaN.
        """
        distances, limits = np.full((2, len(self.pairs)), np.nan)
        is_same = np.array([pair.same for pair in self.pairs])
        for number, tested in enumerate(progress.steps(folds, f"Verifying with {method}")):
            tuning = folds[(number + 1) % len(folds)]
            gallery, log = self._training(method, tested, tuning), self.study.logs[method]
            with log.timed():
                matcher = self.study.learn(method, gallery)[0].matcher
            with log.timed(int(tested.sum())):
                distances[tested] = self.distances(matcher, tested)
            if tuning is not tested:
                found, same = self.distances(matcher, tuning), is_same[tuning]
                limits[tested] = metrics.best_threshold(found[same], found[~same])
        return distances, limits

    def distances(self, matcher: Matcher, chosen: Mask) -> Floats:
        """Return the chosen pairs' distances, which are infinite if a clip has no face."""

        def distance(a: Example, b: Example) -> float:
            if not (a.is_usable and b.is_usable):
                return np.inf
            return pair_distance(matcher, a.clip.features, b.clip.features)[0]

        pairs = compress(self.pairs, chosen)
        return np.array([distance(self.examples[p.first], self.examples[p.second]) for p in pairs])

    def keys(self, key: Callable[[Example], object], chosen: Mask) -> set[object]:
        """Return the set of `key` over the chosen pairs' clips: their people or their contents."""
        sides = [
            self.examples[i] for p in compress(self.pairs, chosen) for i in (p.first, p.second)
        ]
        return {key(example) for example in sides if example.is_usable}

    def _training(self, method: str, tested: Mask, tuning: Mask) -> Gallery:
        """Return the training set that shares least with these pairs and still has two people."""
        usable = [example for example in self.examples if example.is_usable]
        if self.study.methods[method].method == "mean":  # it learns nothing
            return Gallery([example.member for example in usable])
        for key in (_content,) if self.is_restricted else (_person, _content):
            for barred_pairs in (tested | tuning, tested):
                barred = self.keys(key, barred_pairs)
                allowed = [each for each in usable if key(each) not in barred]
                gallery = Gallery([each.member for each in allowed])
                if self.is_restricted:
                    allowed, gallery = self._from_pairs(allowed, ~barred_pairs)
                if len(gallery.names) < 2:
                    continue
                if self.keys(_person, tested) & set(map(_person, allowed)):
                    self.study.note("Folds share people, so fits saw other clips of them")
                if barred_pairs is tested:
                    self.study.note("With so few folds, thresholds come from pairs that fits saw")
                return gallery
        raise DataError(
            "one fold's pairs leave no two people to train on; add folds, or use --model"
        )

    def _from_pairs(self, allowed: list[Example], chosen: Mask) -> tuple[list[Example], Gallery]:
        """Return the allowed clips of the chosen pairs, and their gallery, which knows no names.

        Clips that same-person pairs join are one person, and any other is a person by itself.
        """
        ids, pairs = set(map(id, allowed)), list(compress(self.pairs, chosen))
        paired = {i for p in pairs for i in (p.first, p.second) if id(self.examples[i]) in ids}
        links = [(p.first, p.second) for p in pairs if p.same and {p.first, p.second} <= paired]
        ends, size = np.array(links, int).reshape(-1, 2).T, len(self.examples)
        graph = coo_array((np.ones(len(links)), tuple(ends)), shape=(size, size))
        people = connected_components(graph, directed=False)[1]
        members = [Member(str(people[at]), self.examples[at].clip) for at in sorted(paired)]
        return [self.examples[at] for at in paired], Gallery(members)


def _person(example: Example) -> object:
    return example.entry.person


def _content(example: Example) -> object:
    return example.clip.identity
