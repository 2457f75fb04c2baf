"""Regenerate the tables of docs/benchmarks.md that show what each part of the learning adds."""

import argparse
import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from types import ModuleType
from typing import Any
from unittest.mock import patch

from accuracy import ROWS, Row
from real_footage import EMBEDDERS
from shows import Scan, seasons, shows
from tables import percent, percents, publish

from pml_face import Recognizer
from pml_face.datasets import load_dataset
from pml_face.identity import footage_pairs
from pml_face.learn import ClipClassifier
from pml_face.metric import fit_w
from pml_face.people.fit import estimator_for, labelled
from pml_face.people.model import Model, Provenance
from pml_face.settings import Extraction, Reading, Training

SPLITS = 3
#: For each column, how many views it has and how its estimator differs.
VARIANTS: dict[str, tuple[int, dict[str, Any]]] = {
    "auto": (Training().views, {}),
    "No views": (0, {}),
    "No whitening": (Training().views, {"shrinkage": 1.0}),
    "No descent": (Training().views, {"cost": "none"}),
    "Subspace alone": (Training().views, {"mean_weight": 0.0}),
    "Mean alone": (Training().views, {"mean_weight": 1.0}),
}


def estimator(embedder: str | None, changes: dict[str, Any]) -> ClipClassifier:
    source = Provenance(Extraction(embedder=embedder), {}, {}) if embedder else None
    return estimator_for(Training(), source, people=2).set_params(**changes)


def on_splits(data: Path, row: Row) -> Iterator[float]:
    for views, changes in VARIANTS.values():
        methods = {"it": estimator(row.embedder, changes)}
        found = row.evaluate(data, methods=methods, views=views, splits=SPLITS)
        yield found.methods["it"].rank1


def from_photos(photos: Any, embedder: str, score: Callable[[Model], float]) -> Iterator[float]:
    """Closed-set scores, for which the thresholds need not follow the changes."""
    model = Recognizer.train(photos, embedder=embedder).model
    for views, changes in VARIANTS.values():
        training = Training(views=views)
        lesson = estimator(embedder, changes).learn(labelled(model.gallery, training))
        fit = replace(model.fit, matcher=lesson.matcher)
        yield score(replace(model, training=training, fit=fit))


def in_footage(data: Path) -> Iterator[dict[str, object]]:
    """Each row adds one part of what `scan` and `cluster` learn to the row before."""
    never = 10**9
    no_descent = {"TRACK_DESCENT": replace(fit_w.TRACK_DESCENT, rounds=0)}
    parts: dict[str, tuple[ModuleType, Mapping[str, object]]] = {
        "No W": (footage_pairs, {"FEWEST_TRACKS": never}),
        "The footage's unrecognisable direction": (fit_w, {"TRACK_SHRINKAGE": 1.0, **no_descent}),
        "Whitening": (fit_w, no_descent),
        "The descent": (fit_w, {"TRACK_DESCENT": fit_w.TRACK_DESCENT}),
    }
    for show in [*shows(data), seasons(data)]:
        for embedder in EMBEDDERS[: 1 if show == seasons(data) else None]:
            scan = Scan(show, embedder=embedder)
            for part, (module, constants) in parts.items():
                with patch.multiple(module, **constants):  # type: ignore[call-overload]
                    found = percents(scan.figures(left_out=False), besides="Faces detected (%)")
                yield {"Show": f"{show.title}, `{embedder}`", "Step added": part, **found}


def rank1(probes: list[tuple[Any, str]], cropped: bool, model: Model) -> float:
    recognizer = Recognizer(model, Reading(cropped=cropped))
    answers = recognizer.classify_many([clip for clip, _ in probes], closed_set=True)
    return fmean(a.person == person for a, (_, person) in zip(answers, probes, strict=True))


def rows(data: Path) -> Iterator[tuple[str, Iterator[float]]]:
    profiles = [(each.clip, each.person) for each in load_dataset(data / "cfp/profile")]
    for name in EMBEDDERS:
        score = partial(rank1, profiles, False)
        yield f"CFP profiles, `{name}`", from_photos(data / "cfp/frontal", name, score)
    sharp = {each.parent.name: [each] for each in sorted(data.glob("lfw_sets/*/set1"))}
    tiny = [(each, each.parent.name) for each in sorted(data.glob("lfw_16px/*/set[2-9]"))]
    yield (
        "Sharp LFW gallery and 16-pixel probes, `facenet`",
        from_photos(sharp, "facenet", partial(rank1, tiny, True)),
    )
    yield from ((str(row), on_splits(data, row)) for row in ROWS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--write", action="store_true", help="update the docs")
    parser.add_argument("--only", choices=["footage", "clips"], help="make just one of the tables")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    if arguments.only != "clips":
        publish("footage-ablation", list(in_footage(arguments.data)), arguments.write)
    if arguments.only != "footage":
        table = [
            {"Data and embedder": title} | dict(zip(VARIANTS, map(percent, scores), strict=True))
            for title, scores in rows(arguments.data)
        ]
        publish("ablation", table, arguments.write)


if __name__ == "__main__":
    main()
