"""The evaluation of verification on a list of pairs, with cross-validation over its folds."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from pml_face import progress
from pml_face.arrays import Floats, Mask
from pml_face.datasets import DataSetLike, Entry, load_dataset
from pml_face.datasets.dataset import dataset_folder
from pml_face.errors import DataError
from pml_face.evaluation import metrics
from pml_face.evaluation.rates import SHARED_RATE, Subgroups, Tally
from pml_face.evaluation.results import FALSE_ACCEPT_RATES, PAIR_SCORE_COLUMNS, SCORES, Curve, score
from pml_face.evaluation.study import ModelLike, Study
from pml_face.extraction import Example
from pml_face.files.table import Row, fill_table, read_table
from pml_face.identity import Gallery, Identifier
from pml_face.identity.threshold import pair_distance
from pml_face.metric import Matcher

_TRUTHS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


@dataclass(frozen=True)
class Pair:
    """Two clips to compare, as indices into the data set, and whether they show one person."""

    first: int
    second: int
    same: bool
    fold: str


@dataclass(frozen=True)
class PairResult:
    """One method's verification accuracy and error rates.

    `accuracy` is the mean over folds, each at a threshold that other pairs set.
    """

    accuracy: float | None
    accuracy_std: float | None
    accuracy_by_fold: tuple[float, ...]
    eer: float
    tar_at_far: dict[str, float | None]
    roc: Curve
    subgroups: Subgroups


@dataclass(frozen=True)
class PairEvaluation:
    """The result of `evaluate_pairs`: the protocol, each method's figures and the distances."""

    protocol: dict[str, Any]
    methods: dict[str, PairResult]
    pairs: Sequence[Pair] = field(repr=False)
    entries: Sequence[Entry] = field(repr=False)
    distances: dict[str, Floats] = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        methods = {name: asdict(result) for name, result in self.methods.items()}
        return {"protocol": self.protocol, "methods": methods}

    def write_scores(self, path: str | Path, force: bool = False) -> None:
        """Write a CSV file of each pair's distance, which is empty where no face was found."""
        names = [entry.clip.name for entry in self.entries]
        rows = (
            [method, pair.fold, names[pair.first], names[pair.second], int(pair.same), score(found)]
            for method, distances in self.distances.items()
            for pair, found in zip(self.pairs, distances, strict=True)
        )
        with SCORES.writing(path, force) as scratch:
            fill_table(scratch, PAIR_SCORE_COLUMNS, rows)


def evaluate_pairs(
    dataset: DataSetLike,
    pairs: str | Path,
    *,
    model: ModelLike | None = None,
    config: str | os.PathLike[str] | None = None,
    by: str | None = None,
    **options: Any,
) -> PairEvaluation:
    """Measure verification on a CSV file with the columns `first`, `second`, `same` and `fold`.

    Each fold is tested by a fit that saw none of its clips, and if possible none of its people, at
    the best threshold for the next fold. A `model` is tested as it is, at its own threshold.
    """
    study, entries = Study.plan(model, config, options), load_dataset(dataset, by)
    listed = read_pairs(Path(pairs), entries, dataset_folder(dataset))
    examples = study.read(entries)
    folds = list(dict.fromkeys(pair.fold for pair in listed))
    study.protocol |= {"kind": "pairs", "pairs": len(listed), "folds": len(folds)}
    is_same = np.array([pair.same for pair in listed])
    in_fold = [np.array([pair.fold == fold for pair in listed]) for fold in folds]

    scorer = _PairScorer(study, examples, listed)
    outcomes = {name: scorer.by_folds(name, in_fold) for name in study.methods}
    if study.model:
        trained = study.model.model
        outcomes["model"] = scorer.by_model(study.model.identifier)
        tested = scorer.keys(_content, np.ones(len(listed), bool))
        if seen := tested & {member.clip.identity for member in trained.gallery.members}:
            study.note(f"Clips that are in the model's gallery flatter the figures ({len(seen)})")
    elif len(folds) == 1:
        study.note("Accuracy needs a fold column, so that other pairs can set the threshold")

    fits = [np.ones_like(is_same)] if study.model else in_fold
    sides = [(entries[pair.first], entries[pair.second]) for pair in listed]
    results = {
        name: _summarise(*each, is_same, in_fold, fits, sides) for name, each in outcomes.items()
    }
    found = {name: distances for name, (distances, _) in outcomes.items()}
    return PairEvaluation(study.protocol, results, listed, entries, found)


def _summarise(
    distances: Floats,
    limits: Floats,
    is_same: Mask,
    folds: list[Mask],
    fits: list[Mask],
    sides: Sequence[tuple[Entry, Entry]],
) -> PairResult:
    """Return one method's figures, from each pair's distance and threshold.

    `fits` has a mask for each fit, of the pairs that it measured.
    """
    is_right = ((distances <= limits) == is_same) & np.isfinite(distances)
    by_fold = [] if np.isnan(limits).any() else [float(is_right[fold].mean()) for fold in folds]
    scores = distances.copy()
    for pairs in fits:
        scores[pairs] = metrics.false_accept_rates(distances[pairs], distances[pairs & ~is_same])
    genuine, impostor, tally = scores[is_same], scores[~is_same], Tally()
    for row, (one, other) in enumerate(sides):
        if one.subgroup and one.subgroup == other.subgroup:
            rate = "false_rejects" if is_same[row] else "false_accepts"
            tally.add(
                one.subgroup, rate, one.person, row, (scores[row] <= SHARED_RATE) != is_same[row]
            )
    return PairResult(
        accuracy=float(np.mean(by_fold)) if by_fold else None,
        accuracy_std=float(np.std(by_fold, ddof=1)) if by_fold[1:] else None,
        accuracy_by_fold=tuple(by_fold),
        eer=metrics.equal_error_rate(genuine, impostor),
        tar_at_far=metrics.true_accept_rates(genuine, impostor, FALSE_ACCEPT_RATES, len(impostor)),
        roc=metrics.roc_curve(genuine, impostor, len(impostor)),
        subgroups=tally.rates(0),
    )


def read_pairs(path: Path, entries: Sequence[Entry], root: Path) -> list[Pair]:
    """Read a CSV file of pairs, whose paths are relative to it or to the data set.

    Without the column `same`, the data set's labels decide.
    """
    positions = defaultdict(list)
    for index, entry in enumerate(entries):
        positions[entry.clip.path and entry.clip.path.resolve()].append(index)

    def position(row: Row, column: str) -> int:
        for folder in (path.parent, root):
            if (found := positions[row.path(column, folder).resolve()])[1:]:
                advice = "export them as files of their own with `extract --out`"
                raise row.error(
                    f"{row.text(column)} is {len(found)} clips of the data set; {advice}"
                )
            if found:
                return found[0]
        raise row.error(f"{row.text(column)} is not a clip of the data set")

    pairs = []
    for row in read_table(path, ("first", "second"), ("same", "fold")):
        first, second = position(row, "first"), position(row, "second")
        same = entries[first].person == entries[second].person
        if row.has("same"):
            if (word := row.text("same").lower()) not in _TRUTHS:
                raise row.error(f"same is {word!r}, not 1 or 0")
            same = _TRUTHS[word]
        pairs.append(Pair(first, second, same, row.text("fold") if "fold" in row.cells else "1"))
    for fold in dict.fromkeys(pair.fold for pair in pairs):
        if len({pair.same for pair in pairs if pair.fold == fold}) < 2:
            raise DataError(f"{path}: fold {fold} needs pairs of one person and pairs of two")
    return pairs


@dataclass(frozen=True)
class _PairScorer:
    """A scorer of pairs, with a trained model or with a new fit for each fold."""

    study: Study
    examples: Sequence[Example]
    pairs: Sequence[Pair]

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
            matcher = self.study.learn(method, self._training(method, tested, tuning))[0].matcher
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
        if method == "mean":  # it learns nothing
            return Gallery([example.member for example in usable])
        for key in (_person, _content):
            for barred_pairs in (tested | tuning, tested):
                barred = self.keys(key, barred_pairs)
                gallery = Gallery([each.member for each in usable if key(each) not in barred])
                if len(gallery.names) < 2:
                    continue
                if key is _content:
                    self.study.note("Folds share people, so fits saw other clips of them")
                if barred_pairs is tested:
                    self.study.note("With so few folds, thresholds come from pairs that fits saw")
                return gallery
        raise DataError(
            "one fold's pairs leave no two people to train on; add folds, or use --model"
        )


def _person(example: Example) -> object:
    return example.entry.person


def _content(example: Example) -> object:
    return example.clip.identity
