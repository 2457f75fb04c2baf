"""Regenerate the table of docs/accuracy.md in which `auto` goes without each of its parts."""

import argparse
import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import ground_truth as truth
from accuracy import ROWS, Row
from real_footage import EMBEDDERS, listed, percent
from tables import publish

from pml_face import Recognizer
from pml_face.datasets import load_dataset
from pml_face.evaluation import evaluate
from pml_face.learn import ClipClassifier
from pml_face.recognizer.fitting import estimator_for, labelled
from pml_face.recognizer.model import Model, Provenance
from pml_face.settings import Extraction, Reading, Training
from pml_face.timeline import scan_videos

SPLITS = 3
#: For each column, how many views it has and how its estimator differs.
VARIANTS: dict[str, tuple[int, dict[str, Any]]] = {
    "auto": (Training().views, {}),
    "No views": (0, {}),
    "No whitening": (Training().views, {"shrinkage": 1.0}),
    "No descent": (Training().views, {"rounds": 0}),
    "Subspace alone": (Training().views, {"mean_weight": 0.0}),
    "Mean alone": (Training().views, {"mean_weight": 1.0}),
}


def estimator(embedder: str | None, changes: dict[str, Any]) -> ClipClassifier:
    source = Provenance(Extraction(embedder=embedder), {}, {}) if embedder else None
    return estimator_for(Training(), source, people=2).set_params(**changes)


def on_splits(data: Path, row: Row) -> Iterator[float]:
    options = {key: value for key, value in vars(row).items() if key != "data"}
    for views, changes in VARIANTS.values():
        methods = {"it": estimator(row.embedder, changes)}
        found = evaluate(data / row.data, methods=methods, views=views, splits=SPLITS, **options)
        yield found.methods["it"].rank1


def from_photos(photos: Any, embedder: str, score: Callable[[Model], float]) -> Iterator[float]:
    """Closed-set scores, for which the thresholds need not follow the changes."""
    model = Recognizer.train(photos, embedder=embedder).model
    for views, changes in VARIANTS.values():
        training = Training(views=views)
        lesson = estimator(embedder, changes).learn(labelled(model.gallery, training))
        fit = replace(model.fit, matcher=lesson.matcher)
        yield score(replace(model, training=training, fit=fit))


def on_the_sitcom(data: Path, model: Model) -> float:
    recognizer, video = Recognizer(model), data / "sitcom/scene.mp4"
    (timeline,) = scan_videos(recognizer, [video], 0, keep_boxes=True, closed_set=True)
    return truth.score_intervals(timeline.intervals, listed(data), recognizer.people).named_rightly


def rank1(probes: list[tuple[Any, str]], cropped: bool, model: Model) -> float:
    recognizer = Recognizer(model, Reading(cropped=cropped))
    answers = recognizer.classify_many([clip for clip, _ in probes], closed_set=True)
    return fmean(a.person == person for a, (_, person) in zip(answers, probes, strict=True))


def rows(data: Path) -> Iterator[tuple[str, Iterator[float]]]:
    profiles = [(each.clip, each.person) for each in load_dataset(data / "cfp/profile")]
    for name in EMBEDDERS:
        score = partial(on_the_sitcom, data)
        yield f"sitcom, {name}", from_photos(data / "sitcom/enrol", name, score)
        score = partial(rank1, profiles, False)
        yield f"cfp profiles, {name}", from_photos(data / "cfp/frontal", name, score)
    sharp = {each.parent.name: [each] for each in sorted(data.glob("lfw_sets/*/set1"))}
    tiny = [(each, each.parent.name) for each in sorted(data.glob("lfw_16px/*/set[2-9]"))]
    yield (
        "sharp photos, 16 pixels, facenet",
        from_photos(sharp, "facenet", partial(rank1, tiny, True)),
    )
    yield from ((str(row), on_splits(data, row)) for row in ROWS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--write", action="store_true", help="update the docs")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    table = [
        {"Data, features": title} | dict(zip(VARIANTS, map(percent, scores), strict=True))
        for title, scores in rows(arguments.data)
    ]
    publish("ablation", table, arguments.write)


if __name__ == "__main__":
    main()
