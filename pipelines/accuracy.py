"""Regenerate the tables of docs/accuracy.md. It takes about an hour on two cores."""

import argparse
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tables import percent, publish

from pml_face import Recognizer
from pml_face.arrays import Features
from pml_face.evaluation import evaluate
from pml_face.evaluation.splits import random_splits
from pml_face.extraction import Example
from pml_face.extraction.export import extract
from pml_face.identity.balanced import balanced_labels
from pml_face.learn import METHODS
from pml_face.settings import Protocol

Table = Iterator[dict[str, object]]
Labelled = tuple[list[Features], list[str]]
COLUMNS = [
    "auto",
    "mean",
    "lda-mean",
    "pm",
    "pml",
    "pml-paper",
    "gda",
    "pml-gda",
    "emd",
    "sinkhorn",
]
DATA_TITLES = {
    "lfw_sets": "LFW photos",
    "lfw_16px": "LFW at 16 pixels",
    "yaleb": "Yale B lightings",
    "eth80": "ETH-80 objects",
}


@dataclass(frozen=True)
class Row:
    data: str
    embedder: str | None = None
    cropped: bool = False
    gallery_clips: int = 3

    def __str__(self) -> str:
        title = DATA_TITLES[self.data]
        return f"{title}, `{self.embedder}`" if self.embedder else title

    def examples(self, root: Path) -> tuple[Example, ...]:
        return extract(root / self.data, embedder=self.embedder, cropped=self.cropped).examples

    def splits(self, root: Path) -> Iterator[tuple[Labelled, Labelled]]:
        """The same ten splits as `evaluate` draws."""
        examples = self.examples(root)
        for split in random_splits(examples, Protocol(gallery_clips=self.gallery_clips), seed=0):
            gallery, probes = (
                (
                    [examples[i].clip.features for i in side],
                    [examples[i].entry.person for i in side],
                )
                for side in (split.gallery, split.probes)
            )
            yield gallery, probes


PIXELS, HOG, FACENET = (Row("lfw_sets", name) for name in ("pixels", "hog", "facenet"))
TINY, TINY_JOINED = (Row("lfw_16px", name, cropped=True) for name in ("facenet", "facenet+hog"))
ROWS = [PIXELS, HOG, FACENET, TINY, TINY_JOINED, Row("yaleb"), Row("eth80", gallery_clips=5)]


def identification(root: Path) -> Table:
    for row in ROWS:
        options = {key: value for key, value in vars(row).items() if key != "data"}
        results = evaluate(root / row.data, methods=COLUMNS, **options).methods
        yield _ranked(str(row), {name: results[name].rank1_by_split for name in COLUMNS})

    scores: dict[str, list[float]] = {name: [] for name in COLUMNS}
    random = np.random.default_rng(0)
    for gallery, (probes, people) in FACENET.splits(root):
        mixed = []
        for frames, person in zip(probes, people, strict=True):
            other = probes[random.choice(np.flatnonzero(np.array(people) != person))]
            foreign = round(0.4 * len(frames))
            mixed.append(np.vstack([frames[foreign:], other[:foreign]]))
        for name in COLUMNS:
            scores[name].append(METHODS[name]().fit(*gallery).score(mixed, people))
    yield _ranked(f"{FACENET}, with 40% of frames from another person", scores)


def open_set(root: Path) -> Table:
    for row in (FACENET, HOG):
        found = evaluate(root / row.data, embedder=row.embedder, methods="auto", strangers=0.5)
        rates = found.methods["auto"].at_threshold
        assert rates is not None
        assert rates.strangers_named is not None
        yield {"Data and embedder": row} | {
            "Enrolled people named rightly (%)": percent(rates.known_named),
            "Enrolled people named wrongly (%)": percent(rates.known_misnamed),
            "Strangers named (%)": percent(rates.strangers_named),
        }


def enrolment(root: Path) -> Table:
    for row in (PIXELS, HOG, FACENET, TINY, Row("yaleb")):
        scores: dict[str, list[float]] = {
            "auto, trained on 4 people": [],
            "auto, trained on half of the people": [],
            "mean": [],
        }
        for seed, ((clips, owners), (probes, people)) in enumerate(row.splits(root)):
            names = np.random.default_rng(seed).permutation(sorted(set(owners))).tolist()
            own = {n: [c for c, o in zip(clips, owners, strict=True) if o == n] for n in names}
            half = len(names) // 2
            late = [i for i, person in enumerate(people) if person in names[half:]]
            for column, first in zip(scores, (4, half, 4), strict=True):
                method = column.partition(",")[0]
                recognizer = Recognizer.train({n: own[n] for n in names[:first]}, method=method)
                for name in names[first:]:
                    recognizer.enroll(name, own[name])
                answers = recognizer.classify_many([probes[i] for i in late], closed_set=True)
                right = [
                    answer.person == people[i] for answer, i in zip(answers, late, strict=True)
                ]
                scores[column].append(float(np.mean(right)))
        yield _ranked(str(row), scores)


def balanced(root: Path) -> Table:
    alone = jointly = total = 0
    for gallery, (probes, people) in TINY.splits(root):
        model = METHODS["auto"]().fit(*gallery)
        present = np.isin(model.classes_, people)  # some people have no clip to spare
        batch = [probes[people.index(name)] for name in model.classes_[present]]
        distances = model.distances(batch)[:, present]
        truth = np.arange(len(distances))
        alone += int((distances.argmin(axis=1) != truth).sum())
        jointly += int((balanced_labels(distances, np.ones_like(truth)) != truth).sum())
        total += len(truth)
    yield {
        "Data and embedder": TINY,
        "Probes": total,
        "Errors, one clip at a time": alone,
        "Errors with `--balanced`": jointly,
    }


def _ranked(title: str, scores: Mapping[str, Sequence[float]]) -> dict[str, object]:
    """Means in percent, with the best in bold."""
    means = {name: round(100 * float(np.mean(values)), 1) for name, values in scores.items()}
    best = max(means.values())
    return {"Data and embedder": title} | {
        n: f"**{m}**" if m == best else m for n, m in means.items()
    }


def main() -> None:
    tables = {t.__name__: t for t in (identification, open_set, enrolment, balanced)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--write", action="store_true", help="update the docs")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in arguments.only:
        publish(name, list(tables[name](arguments.data)), arguments.write)


if __name__ == "__main__":
    main()
