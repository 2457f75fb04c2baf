"""Sweeps of settings, in which each combination of values is evaluated as a method of its own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any, TypeAlias, TypeVar

from pml_face.errors import UsageError
from pml_face.evaluation.study import Study
from pml_face.learn.methods import uses
from pml_face.settings import Extraction, Parameters, Settings, not_one_of

Item = TypeVar("Item")
#: The values to try, by the name of their setting.
Grid: TypeAlias = Mapping[str, Sequence[Any]]

MAX_CELLS = 100  # every two cells get a bootstrapped difference
_OF_A_FIT = ["method", *Parameters.model_fields, "false_alarm"]
# These change the features or the splits, so each of their values needs a study of its own.
_OF_A_STUDY = [*Extraction.model_fields, "views", "gallery_clips", "probe_clips"]


def parse_grid(flags: Iterable[str]) -> dict[str, list[str]]:
    """Return the grid that flags of the form `NAME=VALUE,VALUE` describe."""
    grid: dict[str, list[str]] = {}
    for flag in flags:
        name, _, listed = flag.partition("=")
        if not (values := listed.replace(",", " ").split()):
            raise UsageError(f"--grid is {flag!r}, not NAME=VALUE,VALUE such as rank=3,10")
        grid.setdefault(name.strip().lstrip("-").replace("-", "_").lower(), []).extend(values)
    return grid


def checked_grid(base: Study, grid: Grid | None) -> dict[str, list[Any]]:
    """Return the grid with its values validated and without repeats, or raise `UsageError`."""
    checked = {}
    for name, values in (grid or {}).items():
        if name in Settings.model_fields and name not in _OF_A_FIT + _OF_A_STUDY:
            raise UsageError(f"a grid cannot sweep {name}; run evaluate once for each value")
        if name not in Settings.model_fields:
            raise UsageError(not_one_of("setting", name, _OF_A_FIT + _OF_A_STUDY))
        typed = {key for key, value in base.options.items() if value is not None}
        if name in typed or (name == "method" and "methods" in typed):
            raise UsageError(f"give {name} by itself or in the grid, not both")
        if base.model or (base.estimators and name in _OF_A_FIT):
            raise UsageError(f"a grid cannot sweep {name} for a model or an estimator object")
        if isinstance(values, str) or not len(values) or None in values:
            raise UsageError(f"the grid needs a list of values for {name}")
        parsed = (getattr(Settings.resolve(**{name: value}), name) for value in values)
        checked[name] = list(dict.fromkeys(parsed))
    if (cells := prod(map(len, checked.values()))) > MAX_CELLS:
        raise UsageError(f"the grid has {cells} cells, and the limit is {MAX_CELLS}")
    return checked


def sweep(base: Study, grid: Grid) -> list[Study]:
    """Return studies whose methods are the cells of the grid, titled such as `pml rank=3`.

    A method is swept only over the settings that have an effect on it.
    """
    studies: dict[tuple[Any, ...], Study] = {}
    titles: dict[str, dict[str, Any]] = {}
    for values in product(*grid.values()):
        cell = dict(zip(grid, values, strict=True))
        outer = {name: value for name, value in cell.items() if name in _OF_A_STUDY}
        if (key := tuple(outer.values())) not in studies:
            studies[key] = replace(base.varied(outer), methods={})
        learning = {name: cell[name] for name in cell if name in [*_OF_A_FIT, "views"]}
        names = {cell["method"]: next(iter(base.methods.values()))} if "method" in cell else None
        for name, training in (names or base.methods).items():
            tried = training.updated(learning)
            used = {k: v for k, v in cell.items() if k != "method" and uses(tried, k)}
            if (title := " ".join([name, *(f"{k}={v}" for k, v in used.items())])) not in titles:
                titles[title] = studies[key].cells[title] = {"method": name} | used
                studies[key].methods[title] = tried
                if name in base.estimators:
                    studies[key].estimators[title] = base.estimators[name]
    for name in grid.keys() - {name for used in titles.values() for name in used}:
        swept = dict.fromkeys(used["method"] for used in titles.values())
        raise UsageError(f"{name} has no effect on {', '.join(swept)}")
    return [study for study in studies.values() if study.methods or study.model]


def combined(studies: Sequence[Study], grid: Grid) -> dict[str, Any]:
    """Return the first study's protocol, with the grid, its cells and all the studies' notes."""
    notes = dict.fromkeys(note for study in studies for note in study.protocol["notes"])
    cells = {title: cell for study in studies for title, cell in study.cells.items()}
    methods = list(dict.fromkeys(cell["method"] for cell in cells.values()))

    def place(title: str) -> list[int]:
        """Each method's cells stand together, in the order of the grid."""
        cell = cells[title]
        return [methods.index(cell["method"]), *(grid[k].index(cell[k]) for k in grid if k in cell)]

    cells = {title: cells[title] for title in sorted(cells, key=place)}
    protocol = studies[0].protocol | {"notes": list(notes)}
    return protocol | {"grid": dict(grid), "cells": cells} if grid else protocol


def in_order(by_title: Mapping[str, Item], protocol: Mapping[str, Any]) -> dict[str, Item]:
    """Return what each method has, in the order of the protocol's cells if there is a grid."""
    return {title: by_title[title] for title in protocol.get("cells", by_title)}
