"""The evaluation of verification on a list of pairs, with cross-validation over its folds."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pml_face.arrays import Floats, Mask
from pml_face.datasets import DataSetLike, Entry, load_dataset
from pml_face.datasets.dataset import dataset_folder
from pml_face.errors import UsageError
from pml_face.evaluation import metrics, score_files
from pml_face.evaluation.fit_log import FitLog, Timing
from pml_face.evaluation.grid import Grid, checked_grid, combined, in_order, sweep
from pml_face.evaluation.identification import DRAWING
from pml_face.evaluation.pair_list import Pair, read_pairs
from pml_face.evaluation.pair_scorer import PairScorer
from pml_face.evaluation.rates import SHARED_RATE, Subgroups, Tally
from pml_face.evaluation.results import FALSE_ACCEPT_RATES, Curve
from pml_face.evaluation.run_record import record_run
from pml_face.evaluation.study import ModelLike, Study, refuse
from pml_face.metric.matcher import FitResult
from pml_face.settings import Config

_SCORE_COLUMNS = ["method", "fold", "first", "second", "same", "distance", "score"]


@dataclass(frozen=True)
class PairResult:
    """One method's verification accuracy and error rates.

    `accuracy` is the mean over folds, each at a threshold that other pairs set. Its 95% interval
    is Wilson's, over the pairs. `settings` are those that the most fits really had.
    """

    accuracy: float | None
    accuracy_std: float | None
    accuracy_interval: tuple[float, float] | None
    accuracy_by_fold: tuple[float, ...]
    eer: float
    auc: float
    tar_at_far: dict[str, float | None]
    roc: Curve
    subgroups: Subgroups
    settings: dict[str, Any]
    settings_by_fold: tuple[dict[str, Any], ...]


@dataclass(frozen=True)
class PairEvaluation:
    """The result of `evaluate_pairs`: the protocol, each method's figures and the distances.

    `false_accept_rates` are the distances on the scale that pools the folds. `fits`, `timing` and
    `run` are as in `Evaluation`.
    """

    protocol: dict[str, Any]
    methods: dict[str, PairResult]
    pairs: Sequence[Pair] = field(repr=False)
    entries: Sequence[Entry] = field(repr=False)
    distances: dict[str, Floats] = field(repr=False)
    false_accept_rates: dict[str, Floats] = field(repr=False)
    fits: dict[str, FitResult] = field(repr=False)
    timing: dict[str, Timing] = field(repr=False)
    run: dict[str, Any] = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        methods = {name: asdict(result) for name, result in self.methods.items()}
        timing = {name: asdict(each) for name, each in self.timing.items()}
        return {"protocol": self.protocol, "methods": methods, "timing": timing, "run": self.run}

    def write_scores(self, path: str | Path, force: bool = False) -> None:
        """Write a CSV file of each pair's distance, and its pooled score."""
        names, cell = [entry.clip.name for entry in self.entries], score_files.distance_cell
        rows = (
            [method, p.fold, names[p.first], names[p.second], int(p.same), cell(found), score]
            for method, rates in self.false_accept_rates.items()
            for p, found, score in zip(
                self.pairs,
                self.distances[method],
                score_files.similarities(rates).tolist(),
                strict=True,
            )
        )
        score_files.write_score_table(path, _SCORE_COLUMNS, rows, force)

    def write_bob(self, folder: str | Path, force: bool = False) -> list[Path]:
        """Write each method's scores into a folder for bob.measure, and return the files."""
        same = np.array([pair.same for pair in self.pairs])
        rates = {name: (own[same], own[~same]) for name, own in self.false_accept_rates.items()}
        return score_files.write_bob_files(folder, rates, force)


def evaluate_pairs(
    dataset: DataSetLike,
    pairs: str | Path,
    *,
    model: ModelLike | None = None,
    config: Config = None,
    by: str | None = None,
    grid: Grid | None = None,
    restricted: bool = False,
    **options: Any,
) -> PairEvaluation:
    """Measure verification on a CSV file with the columns `first`, `second`, `same` and `fold`.

    Each fold is tested by a fit that saw none of its clips, and if possible none of its people, at
    the best threshold for the next fold. With `restricted`, a fit sees no names, but only the other
    folds' pairs. A `model` is tested as it is, at its own threshold. The rest is as for `evaluate`.
    """
    if model and restricted:
        raise UsageError("restricted says how to fit, so it has no effect on a trained model")
    base = Study.plan(model, config, options)
    grid = checked_grid(base, grid)
    refuse(options | grid, DRAWING if model else [*DRAWING, "false_alarm"], "on a pair list")
    base.check_used(studies := sweep(base, grid))
    entries = load_dataset(dataset, by)
    listed = read_pairs(Path(pairs), entries, dataset_folder(dataset))
    read = [(study, study.read(entries)) for study in studies]
    names = dict.fromkeys(pair.fold for pair in listed)
    folds = [np.array([pair.fold == fold for pair in listed]) for fold in names]
    is_same = np.array([pair.same for pair in listed])
    sides = [(entries[pair.first], entries[pair.second]) for pair in listed]

    results, found, pooled, logs = {}, {}, {}, dict[str, FitLog]()
    for study, examples in read:
        study.protocol |= {"kind": "pairs", "pairs": len(listed), "folds": len(folds)}
        study.protocol["restricted"] = restricted
        outcomes = PairScorer(study, examples, listed, restricted).outcomes(folds)
        for name, (distances, limits) in outcomes.items():
            rates = distances.copy()
            for own in [np.ones_like(is_same)] if model else folds:  # each fit has its own scale
                rates[own] = metrics.false_accept_rates(distances[own], distances[own & ~is_same])
            is_right = ((distances <= limits) == is_same) & np.isfinite(distances)
            by_fold = [] if np.isnan(limits).any() else [float(is_right[f].mean()) for f in folds]
            found[name], pooled[name], logs[name] = distances, rates, study.logs[name]
            results[name] = _summarise(rates, by_fold, is_same, sides, logs[name])

    files, arguments = {"model": model, "pairs": pairs}, {"by": by, "restricted": restricted}
    return PairEvaluation(
        protocol := combined(studies, grid),
        in_order(results, protocol),
        listed,
        entries,
        distances=found,
        false_accept_rates=pooled,
        fits={name: log.first for name, log in logs.items() if log.first},
        timing={name: log.timing for name, log in logs.items()},
        run=record_run(base, read, dataset, files, grid, grid=grid, **arguments),
    )


def _summarise(
    rates: Floats,
    by_fold: list[float],
    is_same: Mask,
    sides: Sequence[tuple[Entry, Entry]],
    log: FitLog,
) -> PairResult:
    """Return one method's figures, from each pair's false accept rate and each fold's accuracy."""
    genuine, impostor, tally = rates[is_same], rates[~is_same], Tally()
    for row, (one, other) in enumerate(sides):
        if one.subgroup and one.subgroup == other.subgroup:
            rate = "false_rejects" if is_same[row] else "false_accepts"
            tally.add(
                one.subgroup, rate, one.person, row, (rates[row] <= SHARED_RATE) != is_same[row]
            )
    accuracy = float(np.mean(by_fold)) if by_fold else None
    return PairResult(
        accuracy=accuracy,
        accuracy_std=float(np.std(by_fold, ddof=1)) if by_fold[1:] else None,
        accuracy_interval=None
        if accuracy is None
        else metrics.wilson_interval(accuracy, len(rates)),
        accuracy_by_fold=tuple(by_fold),
        eer=metrics.equal_error_rate(genuine, impostor),
        auc=metrics.area_under_curve(genuine, impostor),
        tar_at_far=metrics.true_accept_rates(genuine, impostor, FALSE_ACCEPT_RATES, len(impostor)),
        roc=metrics.roc_curve(genuine, impostor, len(impostor)),
        subgroups=tally.rates(0),
        settings=log.usual_settings,
        settings_by_fold=tuple(log.settings),
    )
