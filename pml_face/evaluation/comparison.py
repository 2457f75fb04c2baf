"""The comparison of several embedders on the same splits, with paired confidence intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations
from typing import Any

from pml_face.datasets import DataSetLike, load_dataset
from pml_face.errors import UsageError
from pml_face.evaluation.identification import common_examples, draw_splits, run_splits
from pml_face.evaluation.results import Evaluation, Lead, paired_difference
from pml_face.evaluation.run_record import record_run
from pml_face.evaluation.study import Study, refuse
from pml_face.settings import Config


@dataclass(frozen=True)
class Difference(Lead):
    """The difference in rank-1 accuracy between two embedders, with one method."""

    method: str


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`: each embedder's evaluation, and the difference of each pair."""

    evaluations: dict[str, Evaluation]
    differences: tuple[Difference, ...]
    run: dict[str, Any] = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        return {
            "embedders": {name: each.to_json() for name, each in self.evaluations.items()},
            "differences": [asdict(each) for each in self.differences],
            "run": self.run,
        }


def compare(
    dataset: DataSetLike,
    embedders: Sequence[str] | Mapping[str, Any],
    config: Config = None,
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
    base = Study.plan(None, config, options)
    if not base.settings.strangers:
        refuse(options, ["false_alarm"], "without --strangers")
    base.check_used([base])
    studies = [base.varied({"embedder": each}) for each in named.values()]
    entries = load_dataset(dataset, by)
    read = [(study, study.read(entries)) for study in studies]
    common, seed = common_examples([examples for _, examples in read]), base.settings.seed
    evaluations = {
        name: run_splits(study, examples, draw_splits(study, common))
        for name, (study, examples) in zip(named, read, strict=True)
    }
    differences = tuple(
        Difference(a, b, *paired_difference(result, evaluations[b].methods[method], seed), method)
        for a, b in combinations(evaluations, 2)
        for method, result in evaluations[a].methods.items()
    )
    used = {name: study.settings.embedder for name, study in zip(named, studies, strict=True)}
    run = record_run(base, read, dataset, {}, ["embedder"], by=by, embedders=used)
    return Comparison(evaluations, differences, run)
