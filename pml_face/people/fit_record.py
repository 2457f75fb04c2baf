"""Serialisation of a `Fit` as JSON and arrays, for both model files and archives."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pml_face.identity import Rule
from pml_face.identity.strangers import StrangerRule
from pml_face.identity.threshold import Level, Thresholds
from pml_face.metric import PARTS
from pml_face.people.model import Fit

Arrays = dict[str, NDArray[Any]]


def record_of(fit: Fit) -> tuple[dict[str, Any], Arrays]:
    """Serialise a fit as a JSON record and the arrays that it refers to."""
    arrays: Arrays = {}
    record = {
        "matcher": _pack(fit.matcher, "matcher", arrays),
        "chosen": fit.chosen,
        "costs": fit.costs,
        "thresholds": asdict(fit.thresholds),
    }
    return record, arrays


def fit_from(record: dict[str, Any], arrays: Arrays) -> Fit:
    """Rebuild a fit from the output of `record_of`."""
    costs = tuple(map(tuple, record["costs"]))
    return Fit(
        _unpack(record["matcher"], arrays), record["chosen"], costs, _rule(record["thresholds"])
    )


def _rule(record: dict[str, Any]) -> Rule:
    if "naming" not in record:
        return StrangerRule(**record)
    levels: dict[str, Any] = {
        use: tuple(Level(**each) for each in record[use]) for use in ("naming", "pairing")
    }
    return Thresholds(**record | levels)


def _pack(value: Any, name: str, arrays: Arrays) -> Any:
    """Return a matcher as JSON, and move its arrays into `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[name] = np.ascontiguousarray(value)
        return {"array": name}
    for kind, part in PARTS.items():
        if type(value) is part:
            names = [field.name for field in fields(part)]
            return {"kind": kind} | {
                field: _pack(getattr(value, field), f"{name}.{field}", arrays) for field in names
            }
    return value


def _unpack(record: Any, arrays: Arrays) -> Any:
    if not isinstance(record, dict):
        return record
    if "array" in record:
        return arrays[record["array"]]
    part = PARTS[record.pop("kind")]
    return part(**{name: _unpack(value, arrays) for name, value in record.items()})
