"""The comparison of several embedders on the same splits, with paired confidence intervals."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

from pml_face.datasets import DataSetLike, load_dataset
from pml_face.errors import UsageError
from pml_face.evaluation.identification import draw_splits, run_splits
from pml_face.evaluation.results import Evaluation, Lead, paired_difference
from pml_face.evaluation.study import Study
from pml_face.settings import Settings


@dataclass(frozen=True)
class Difference(Lead):
    """The difference in rank-1 accuracy between two embedders, with one method."""

    method: str


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`: each embedder's evaluation, and the difference of each pair."""

    evaluations: dict[str, Evaluation]
    differences: tuple[Difference, ...]

    def to_json(self) -> dict[str, Any]:
        return {
            "embedders": {name: each.to_json() for name, each in self.evaluations.items()},
            "differences": [asdict(each) for each in self.differences],
        }


def compare(
    dataset: DataSetLike,
    embedders: Sequence[str] | Mapping[str, Any],
    config: str | os.PathLike[str] | None = None,
    *,
    by: str | None = None,
    **options: Any,
) -> Comparison:
    """Evaluate each embedder on the same random splits. A mapping may give names to objects.

    Galleries are drawn from the clips in which all of them find a face. `options` are as for
    `evaluate`, and each embedder takes the `weights` that it has a use for, given as `NAME=FILE`.
    """
    named = dict(embedders) if isinstance(embedders, Mapping) else {e: e for e in embedders}
    if len(named) < 2:
        raise UsageError("name at least two embedders to compare")
    entries = load_dataset(dataset, by)
    studies = {name: Study.plan(None, config, _own(each, options)) for name, each in named.items()}
    examples = {name: study.read(entries) for name, study in studies.items()}
    worst = [min(each, key=lambda e: e.is_usable) for each in zip(*examples.values(), strict=True)]
    evaluations = {
        name: run_splits(study, examples[name], draw_splits(study, worst))
        for name, study in studies.items()
    }
    seed = next(iter(studies.values())).settings.seed
    differences = tuple(
        Difference(a, b, *paired_difference(result, evaluations[b].methods[method], seed), method)
        for a, b in combinations(evaluations, 2)
        for method, result in evaluations[a].methods.items()
    )
    return Comparison(evaluations, differences)


def _own(embedder: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Return the options for one embedder, without the weights of the others."""
    own = options | {"embedder": embedder}
    settings = Settings.resolve(
        **{key: own.get(key) for key in ("embedder", "detector", "weights")}
    )
    networks = [*settings.embedder.split("+"), settings.detector]
    if bare := [entry for entry in settings.weights if "=" not in entry]:
        raise UsageError(f"say whose weights {bare[0]} are: --weights NAME=FILE")
    return own | {
        "weights": [e for e in settings.weights if e.partition("=")[0] in networks] or None
    }
