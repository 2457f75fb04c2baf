"""The results of an identification evaluation, and their computation from trials.

All rates are fractions, and None is a rate that the data is too small to measure.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from pml_face.arrays import Floats
from pml_face.evaluation import metrics, score_files
from pml_face.evaluation.fit_log import Timing
from pml_face.evaluation.rates import SHARED_RATE, UNSTATED, Subgroups, Tally
from pml_face.evaluation.trial import Trial
from pml_face.identity import Gallery
from pml_face.learn import NearestSubspace
from pml_face.learn.base import FitResult
from pml_face.people.fit import labelled

FALSE_ACCEPT_RATES = (0.1, 0.01, 0.001, 0.0001)
_LAST_RANK = 20

Curve = tuple[tuple[float, float], ...]

_SCORE_COLUMNS = ["method", "split", "probe", "person", "candidate", "genuine", "distance", "score"]


@dataclass(frozen=True)
class PersonResult:
    """One person's number of probes and rank-1 accuracy."""

    probes: int
    rank1: float


@dataclass(frozen=True)
class Confusion:
    """How often one person was identified as another.

    `named` is None where no face was found.
    """

    person: str
    named: str | None
    count: int


@dataclass(frozen=True)
class AtThreshold:
    """The open-set rates at the threshold that was set in training.

    They are the shares of enrolled people's probes that were named rightly and wrongly, and of
    strangers' probes that were named (the false positive identification rate).
    """

    known_named: float
    known_misnamed: float
    strangers_named: float | None


@dataclass(frozen=True)
class MethodResult:
    """One method's identification accuracy and error rates.

    `rank1` is the mean over splits. The other rates pool the splits. `cmc` has the
    accuracy at ranks 1, 2 and so on. `roc` and `dir_curve` are (false rate, true rate) points.
    The intervals are at 95%, bootstrapped over people. `settings` are those that the most fits
    really had.
    """

    rank1: float
    rank1_std: float
    rank1_interval: tuple[float, float] | None
    rank1_by_split: tuple[float, ...]
    rank5: float
    cmc: tuple[float, ...]
    eer: float | None
    eer_interval: tuple[float, float] | None
    auc: float | None
    tar_at_far: dict[str, float | None]
    roc: Curve
    dir_at_far: dict[str, float | None]
    dir_curve: Curve
    at_threshold: AtThreshold | None
    per_person: dict[str, PersonResult]
    confusions: tuple[Confusion, ...]
    subgroups: Subgroups
    settings: dict[str, Any] = field(default_factory=dict)
    settings_by_split: tuple[dict[str, Any], ...] = ()


@dataclass(frozen=True)
class Lead:
    """The amount by which `first` beats `second` in rank-1 accuracy, pooled over the splits.

    The interval is at 95%, from resampling the people with both results together.
    """

    first: str
    second: str
    rank1: float
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`: the protocol, each method's figures, and the raw trials.

    `fits` has what each method learned on the first split, and `gallery` that split's gallery.
    `run` records the software, the settings and the data.
    """

    protocol: dict[str, Any]
    methods: dict[str, MethodResult]
    trials: dict[str, list[Trial]] = field(repr=False)
    fits: dict[str, FitResult] = field(repr=False)
    gallery: Gallery = field(repr=False)
    timing: dict[str, Timing] = field(repr=False)
    run: dict[str, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def differences(self) -> tuple[Lead, ...]:
        """The difference in rank-1 accuracy of each pair of methods."""
        results, seed = self.methods, self.protocol["seed"]
        return tuple(
            Lead(a, b, *paired_difference(results[a], results[b], seed))
            for a, b in combinations(results, 2)
        )

    def to_json(self) -> dict[str, Any]:
        methods = {name: asdict(result) for name, result in self.methods.items()}
        return {
            "protocol": self.protocol,
            "methods": methods,
            "differences": list(map(asdict, self.differences)),
            "timing": {name: asdict(each) for name, each in self.timing.items()},
            "run": self.run,
        }

    def unlearned(self) -> Trial:
        """Return the first split's trial under the projection metric with no learning."""
        first, data = next(iter(self.trials.values()))[0], labelled(self.gallery)
        index = NearestSubspace().learn(data).matcher.index(data.clips, data.people)
        return Trial.run(first.probes, first.people, index)

    def write_scores(self, path: str | Path, force: bool = False) -> None:
        """Write a CSV file of every distance from a probe to a person, and its pooled score."""
        rows = (
            [method, split, *row]
            for method, trials in self.trials.items()
            for split, trial in enumerate(trials, start=1)
            for row in _score_rows(trial)
        )
        score_files.write_score_table(path, _SCORE_COLUMNS, rows, force)

    def write_bob(self, folder: str | Path, force: bool = False) -> list[Path]:
        """Write each method's scores into a folder for bob.measure, and return the files."""
        pooled = {name: _scores_by_person(trials) for name, trials in self.trials.items()}
        rates = {name: (np.hstack(own), np.hstack(other)) for name, (own, other) in pooled.items()}
        return score_files.write_bob_files(folder, rates, force)


def _score_rows(trial: Trial) -> Iterator[list[object]]:
    """Yield a row for each probe and person. A probe with no face has only its genuine score."""
    scores = score_files.similarities(trial.false_accept_rates)
    for row, probe in enumerate(trial.probes):
        for column, person in enumerate(trial.people):
            is_own, entry = trial.is_own[row, column], probe.entry
            distance = score_files.distance_cell(trial.distances[row, column])
            score = scores[row, column].item() if is_own or trial.has_face[row] else None
            yield [entry.clip.name, entry.person, person, int(is_own), distance, score]


def summarise(trials: Sequence[Trial], seed: int) -> MethodResult:
    """Return one method's figures, from its trial on each split."""
    by_split = [float(np.mean(trial.ranks[trial.is_scored] == 1)) for trial in trials]
    ranks = np.concatenate([trial.ranks[trial.is_scored] for trial in trials])
    last_rank = min(_LAST_RANK, max(len(trial.people) for trial in trials))
    tallies, confusions = _tally(trials)
    genuine, impostor = _scores_by_person(trials)
    all_genuine, all_impostor = np.concatenate(genuine), np.concatenate(impostor)
    comparisons = _distinct_impostor_comparisons(trials)
    detected, alarms, alarm_probes = _open_set_scores(trials)
    return MethodResult(
        rank1=float(np.mean(by_split)),
        rank1_std=float(np.std(by_split, ddof=1)) if len(trials) > 1 else 0.0,
        rank1_interval=metrics.bootstrap(
            np.array(list(tallies.values())), lambda sums: sums[0] / sums[1], seed
        ),
        rank1_by_split=tuple(by_split),
        rank5=float(np.mean(ranks <= 5)),
        cmc=tuple(float(np.mean(ranks <= rank)) for rank in range(1, last_rank + 1)),
        eer=metrics.equal_error_rate(all_genuine, all_impostor) if comparisons else None,
        eer_interval=metrics.equal_error_interval(genuine, impostor, seed) if comparisons else None,
        auc=metrics.area_under_curve(all_genuine, all_impostor) if comparisons else None,
        tar_at_far=metrics.true_accept_rates(
            all_genuine, all_impostor, FALSE_ACCEPT_RATES, comparisons
        ),
        roc=metrics.roc_curve(all_genuine, all_impostor, comparisons),
        dir_at_far=metrics.true_accept_rates(
            detected, alarms, FALSE_ACCEPT_RATES[:3], alarm_probes
        ),
        dir_curve=metrics.roc_curve(detected, alarms, alarm_probes),
        at_threshold=_at_threshold(trials),
        per_person={
            name: PersonResult(n, right / n) for name, (right, n) in sorted(tallies.items())
        },
        confusions=tuple(Confusion(*pair, count) for pair, count in confusions.most_common()),
        subgroups=_by_subgroup(trials).rates(seed),
    )


def paired_difference(
    first: MethodResult, second: MethodResult, seed: int
) -> tuple[float, tuple[float, float] | None]:
    """Return the difference in rank-1 accuracy, and its paired 95% bootstrap interval."""
    tallies = np.array(
        [
            (own.probes * (own.rank1 - second.per_person[person].rank1), own.probes)
            for person, own in first.per_person.items()
            if person in second.per_person
        ]
    )
    lead, probes = tallies.sum(axis=0)
    return float(lead / probes), metrics.bootstrap(tallies, lambda sums: sums[0] / sums[1], seed)


def _by_subgroup(trials: Sequence[Trial]) -> Tally:
    """Count each subgroup's errors, with one threshold for all, as there would be in use."""
    tally = Tally()
    for trial in trials if any(probe.entry.subgroup for t in trials for probe in t.probes) else ():
        is_impostor, accepted = trial.is_impostor, trial.false_accept_rates <= SHARED_RATE
        for row, probe in enumerate(trial.probes):
            errors: dict[str, float] = {}
            is_named = trial.limits is not None and trial.distances[row].min() <= trial.limits[row]
            if trial.is_scored[row]:
                errors["rank1_errors"] = trial.ranks[row] > 1
                errors["false_rejects"] = not accepted[row, trial.truth[row]]
            if is_impostor[row].any():
                errors["false_accepts"] = accepted[row, is_impostor[row]].mean()
            if trial.limits is not None and trial.is_scored[row]:
                errors["known_unnamed"] = not is_named
                errors["known_misnamed"] = is_named and trial.ranks[row] > 1
            elif trial.limits is not None and trial.has_face[row]:
                errors["strangers_named"] = is_named
            for rate, share in errors.items():
                tally.add(
                    probe.entry.subgroup or UNSTATED, rate, probe.entry.person, id(probe), share
                )
    return tally


def _tally(trials: Sequence[Trial]) -> tuple[dict[str, list[int]], Counter[tuple[str, str | None]]]:
    """Return each person's counts of right answers and of probes, and who was taken for whom."""
    tallies: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    confusions: Counter[tuple[str, str | None]] = Counter()
    for trial in trials:
        for row in np.flatnonzero(trial.is_scored).tolist():
            person, is_right = trial.probes[row].entry.person, bool(trial.ranks[row] == 1)
            tallies[person][0] += is_right
            tallies[person][1] += 1
            if not is_right:
                confusions[person, trial.wrongly_named(row)] += 1
    return tallies, confusions


def _scores_by_person(trials: Sequence[Trial]) -> tuple[list[Floats], list[Floats]]:
    """Return the genuine and the impostor scores of each person's probes.

    A probe with no face is a false reject, and makes no impostor comparison.
    """
    genuine, impostor = defaultdict(list), defaultdict(list)
    for trial in trials:
        is_impostor, scores = trial.is_impostor, trial.false_accept_rates
        for row, probe in enumerate(trial.probes):
            genuine[probe.entry.person].append(scores[row, trial.is_own[row]])
            impostor[probe.entry.person].append(scores[row, is_impostor[row]])
    return [np.hstack(own) for own in genuine.values()], [np.hstack(o) for o in impostor.values()]


def _distinct_impostor_comparisons(trials: Sequence[Trial]) -> int:
    """Return the number of impostor comparisons, counting each probe once.

    Splits reuse clips, and repeating a comparison measures nothing new.
    """
    others: dict[int, int] = {}
    for trial in trials:
        for row in np.flatnonzero(trial.has_face).tolist():
            others[id(trial.probes[row])] = int((~trial.is_own[row]).sum())
    return sum(others.values())


def _open_set_scores(trials: Sequence[Trial]) -> tuple[Floats, Floats, int]:
    """Return the scores for the detection and identification rate (DIR).

    They are those of enrolled people's probes (infinite unless ranked first), those of strangers'
    nearest matches, and the number of distinct stranger probes. With no strangers, each probe
    stands in as one, with its own person taken out of the gallery.
    """
    has_strangers = any((~trial.is_scored & trial.has_face).any() for trial in trials)
    detected, alarms, distinct = [], [], set[int]()
    for trial in trials:
        strangers = np.flatnonzero(trial.has_face & ~(trial.is_scored & has_strangers))
        nearest, named = (
            trial.nearest_other[strangers],
            np.where(trial.ranks == 1, trial.own, np.inf),
        )
        detected.append(metrics.false_accept_rates(named[trial.is_scored], nearest))
        alarms.append(metrics.false_accept_rates(nearest, nearest))
        distinct.update(id(trial.probes[row]) for row in strangers.tolist())
    return np.concatenate(detected), np.concatenate(alarms), len(distinct)


def _at_threshold(trials: Sequence[Trial]) -> AtThreshold | None:
    if trials[0].limits is None:  # then it is None in all
        return None
    named = np.concatenate([trial.distances.min(axis=1) <= trial.limits for trial in trials])
    right = np.concatenate([trial.ranks == 1 for trial in trials])
    known = np.concatenate([trial.is_scored for trial in trials])
    strangers = ~known & np.concatenate([trial.has_face for trial in trials])
    return AtThreshold(
        known_named=float((named & right)[known].mean()),
        known_misnamed=float((named & ~right)[known].mean()),
        strangers_named=float(named[strangers].mean()) if strangers.any() else None,
    )
