"""Repeating an evaluation from its JSON, and saying what has changed since."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from pml_face.datasets import DataSetLike
from pml_face.errors import DataError, UsageError
from pml_face.evaluation.comparison import Comparison, compare
from pml_face.evaluation.identification import evaluate
from pml_face.evaluation.results import Evaluation
from pml_face.evaluation.run_record import READING
from pml_face.evaluation.verification import PairEvaluation, evaluate_pairs
from pml_face.learn import make_estimator
from pml_face.names import listing
from pml_face.settings import Reading, Training

_FILES = ("model", "pairs", "load_splits")
_HEADLINES = ("rank1", "accuracy", "eer")


class _File(BaseModel):
    path: str
    sha256: str


class _Arguments(BaseModel):
    by: str | None = None
    grid: dict[str, list[Any]] | None = None
    restricted: bool | None = None
    embedders: dict[str, str] | None = None


class _Run(BaseModel):
    """The fields of `run` that a replay reads. The file may be anybody's."""

    version: str
    libraries: dict[str, str | None]
    settings: dict[str, Any]
    methods: dict[str, str | dict[str, Any] | None]
    arguments: _Arguments
    dataset: str | None
    files: dict[str, _File]
    objects: list[str]
    weights: dict[str, str]
    data_digest: str
    features_digest: str
    clips: dict[str, str]


@dataclass(frozen=True)
class Replay:
    """The result of `replay`: the new evaluation, and a sentence for each way that it differs."""

    result: Evaluation | PairEvaluation | Comparison
    same_figures: bool
    differences: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        found = {"same_figures": self.same_figures, "differences": self.differences}
        return self.result.to_json() | {"replay": found}


def replay(
    path: str | os.PathLike[str], dataset: DataSetLike | None = None, **options: Any
) -> Replay:
    """Repeat the evaluation whose `to_json` is in this file.

    `dataset`, and the options `model`, `pairs` and `load_splits`, say where inputs are that have
    moved. The other options are the fields of `Reading`.
    """
    options = {name: value for name, value in options.items() if value is not None}
    old, before = _read(Path(path))
    allowed = [*Reading.model_fields, *(name for name in _FILES if name in old.files)]
    for name in options.keys() - set(allowed):
        raise UsageError(f"a replay takes its settings from {path}, so {name} cannot be given")
    if old.objects:
        raise DataError(
            f"{path}: the run took Python objects, which no file holds: {listing(old.objects)}"
        )
    if (dataset := dataset or old.dataset) is None:
        raise UsageError(f"{path}: the run's data set was no file or folder; give it again")

    # A file must not choose where clips are sent, or which device is used.
    local = Reading.model_fields.keys() - set(READING)
    given: dict[str, Any] = {name: old.files[name].path for name in _FILES if name in old.files}
    given |= old.arguments.model_dump(exclude_none=True) | options
    given["config"] = {name: value for name, value in old.settings.items() if name not in local}
    if old.methods and "method" not in (old.arguments.grid or {}):
        given["methods"] = {
            name: make_estimator(Training().updated(made)) if isinstance(made, dict) else made
            for name, made in old.methods.items()
        }
    job: Any = compare if "embedders" in given else evaluate_pairs if "pairs" in given else evaluate
    result = job(dataset, **given)

    after = _figures(json.loads(json.dumps(result.to_json())))
    found = [*_changed_inputs(old, _Run(**result.run)), *_changed_figures(before, after)]
    return Replay(result, before == after, tuple(found))


def _read(path: Path) -> tuple[_Run, dict[str, dict[str, Any]]]:
    """Return a saved result's run and figures. It may be UTF-16, as PowerShell redirects."""
    advice = "give a file with what `evaluate --json` printed"
    try:
        saved = json.loads(path.read_bytes())
        return _Run.model_validate(saved["run"]), _figures(saved)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    except ValidationError as error:
        field = ".".join(map(str, ["run", *error.errors()[0]["loc"]]))
        raise DataError(f"{path}: {field} is missing or damaged; {advice}") from error
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path}: not JSON; {advice}") from error
    except (LookupError, TypeError, AttributeError) as error:
        raise DataError(f"{path}: it records no run of evaluate; {advice}") from error


def _figures(result: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return each method's figures, for each embedder if several were compared."""
    return {
        f"{method} {embedder}".strip(): dict(figures)
        for embedder, own in result.get("embedders", {"": result}).items()
        for method, figures in own["methods"].items()
    }


def _changed_inputs(old: _Run, new: _Run) -> Iterator[str]:
    versions = [{"pml-face": run.version} | run.libraries for run in (old, new)]
    for name in _differing(*versions):
        yield f"{name} was {versions[0][name]}, and is {versions[1][name]}"
    for name in _differing(*({n: each.sha256 for n, each in r.files.items()} for r in (old, new))):
        yield f"The content of {new.files[name].path} has changed"
    for name in _differing(old.weights, new.weights):
        yield f"The weights of {name} have changed"
    for name in _differing(old.settings, new.settings):
        yield f"The setting {name} was {old.settings[name]}, and is {new.settings[name]}"
    changes = {
        "are gone": old.clips.keys() - new.clips.keys(),
        "are new": new.clips.keys() - old.clips.keys(),
        "have another content or label": _differing(old.clips, new.clips),
    }
    for change, names in changes.items():
        if names:
            yield f"Clips that {change} ({len(names)}): {listing(sorted(names))}"
    if old.clips == new.clips and old.data_digest != new.data_digest:
        yield "The data set lists its clips in another order"
    if old.data_digest == new.data_digest and old.features_digest != new.features_digest:
        yield "The same clips gave other features, as another processor or library may"


def _changed_figures(
    before: dict[str, dict[str, Any]], after: dict[str, dict[str, Any]]
) -> Iterator[str]:
    for method in _differing(before, after):
        old, new = before[method], after[method]
        changed = _differing(old, new)
        moves = [f"{key} was {old[key]}, and is {new[key]}" for key in _HEADLINES if key in changed]
        yield f"{method}: {'; '.join(moves) or f'its {listing(changed)} changed'}"


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Return the keys that both have, with different values."""
    return [key for key in old if key in new and old[key] != new[key]]
