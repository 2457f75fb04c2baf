"""Regenerate the tables of docs/benchmarks.md that compare the methods."""

import argparse
import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
from scipy.stats import sem
from tables import percent, publish

from pml_face import Recognizer
from pml_face.arrays import Features
from pml_face.evaluation import Evaluation, evaluate
from pml_face.evaluation.splits import random_splits
from pml_face.extraction import Example
from pml_face.extraction.export import extract
from pml_face.identity.balanced import balanced_labels
from pml_face.learn import METHODS
from pml_face.settings import Protocol

Table = Iterator[dict[str, object]]
#: Each method's rank-1 on each split.
Scores = Mapping[str, Sequence[float]]
Labelled = tuple[list[Features], list[str]]
OURS = ["auto", "pml", "pml-paper", "pml-gda", "emd", "sinkhorn"]
COLUMNS = [*OURS, *(name for name in METHODS if name not in OURS)]
DESCENDING = ["pml", "auto"]
EMBEDDERS = ["sface", "edgeface", "facenet", "hog", "pixels"]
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

    def evaluate(self, root: Path, **options: Any) -> Evaluation:
        own: dict[str, Any] = {key: value for key, value in vars(self).items() if key != "data"}
        return evaluate(root / self.data, **own, **options)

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


PHOTOS = [Row("lfw_sets", name) for name in ("sface", "facenet", "hog", "pixels")]
SFACE, FACENET, HOG, PIXELS = PHOTOS
SMALL = [Row("lfw_16px", name, cropped=True) for name in ("sface", "facenet", "facenet+hog")]
TINY, YALE, ETH = SMALL[1], Row("yaleb"), Row("eth80", gallery_clips=5)
ROWS = [*PHOTOS, *SMALL, YALE, ETH]


def identification(root: Path) -> dict[str, list[dict[str, object]]]:
    """Return the tables of all methods and of what the descent adds, which share their fits."""
    scores, starts = dict[str, Scores](), dict[str, Scores]()
    timings = []
    for row in ROWS:
        print(row, file=sys.stderr)
        found = row.evaluate(root, methods=COLUMNS)
        unmoved = row.evaluate(root, methods=DESCENDING, cost="none")
        scores[str(row)], starts[str(row)] = (
            {name: result.rank1_by_split for name, result in each.methods.items()}
            for each in (found, unmoved)
        )
        timings.append(found.timing)
    title = f"{FACENET}, with 40% of frames from another person"
    scores[title] = with_bystanders(root, COLUMNS)
    starts[title] = with_bystanders(root, DESCENDING, cost="none")

    times = {
        "Time to fit (s)": ("fit_seconds", 1),
        "Time for a query (ms)": ("query_seconds", 1000),
    }
    table = [_ranked(title, own) for title, own in scores.items()]
    for title, (field, factor) in times.items():
        usual = {n: factor * median(getattr(each[n], field) for each in timings) for n in COLUMNS}
        table.append({"Data and embedder": title} | {n: f"{t:.2f}" for n, t in usual.items()})
    return {"identification": table, "descent": [_gains(t, starts[t], scores[t]) for t in scores]}


def with_bystanders(root: Path, methods: Sequence[str], **params: Any) -> Scores:
    """Return each method's rank-1 by split, when 40% of each probe shows somebody else."""
    scores: dict[str, list[float]] = {name: [] for name in methods}
    random = np.random.default_rng(0)
    for gallery, (probes, people) in FACENET.splits(root):
        mixed = []
        for frames, person in zip(probes, people, strict=True):
            other = probes[random.choice(np.flatnonzero(np.array(people) != person))]
            foreign = round(0.4 * len(frames))
            mixed.append(np.vstack([frames[foreign:], other[:foreign]]))
        for name in methods:
            scores[name].append(METHODS[name](**params).fit(*gallery).score(mixed, people))
    return scores


def _gains(title: str, starts: Scores, ends: Scores) -> dict[str, object]:
    """The rank-1 at each start, and the descent's gain with its standard error over the splits."""
    row: dict[str, object] = {"Data and embedder": title}
    for name in DESCENDING:
        gains = 100 * np.subtract(ends[name], starts[name])
        row[f"`{name}` at its start"] = percent(fmean(starts[name]))
        row[f"`{name}`: the descent adds"] = f"{gains.mean():+z.1f} ± {sem(gains):.1f}"
    return row


def another_day(root: Path) -> Table:
    days = root / "webcam/gallery", root / "webcam/probe"
    for enrolled, (gallery, probes) in {"The first": days, "The second": days[::-1]}.items():
        for embedder in EMBEDDERS:
            row: dict[str, object] = {"Day enrolled": enrolled, "Embedder": f"`{embedder}`"}
            for method in ("auto", "mean", "pml"):
                model = Recognizer.train(gallery, embedder=embedder, method=method)
                row[method] = percent(evaluate(probes, model=model).methods["model"].rank1)
            yield row


def open_set(root: Path) -> Table:
    for row, method in (
        (SFACE, "auto"),
        (FACENET, "auto"),
        (HOG, "auto"),
        (YALE, "auto"),
        (YALE, "pm"),
        (YALE, "gda"),
    ):
        found = row.evaluate(root, methods=method, strangers=0.5)
        rates = found.methods[method].at_threshold
        assert rates is not None
        assert rates.strangers_named is not None
        yield {"Data and embedder": row, "Method": f"`{method}`"} | {
            "Enrolled people named rightly (%)": percent(rates.known_named),
            "Enrolled people named wrongly (%)": percent(rates.known_misnamed),
            "Strangers named (%)": percent(rates.strangers_named),
        }


def enrolment(root: Path) -> Table:
    for row in (PIXELS, HOG, FACENET, TINY, YALE):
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


def _ranked(title: str, scores: Scores) -> dict[str, object]:
    """Means in percent, with the best in bold."""
    means = {name: round(100 * float(np.mean(values)), 1) for name, values in scores.items()}
    best = max(means.values())
    return {"Data and embedder": title} | {
        n: f"**{m}**" if m == best else m for n, m in means.items()
    }


def main() -> None:
    tables = {t.__name__: t for t in (another_day, open_set, enrolment, balanced)}
    names = ["identification", *tables]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--write", action="store_true", help="update the docs")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in arguments.only:
        made = {name: list(tables[name](arguments.data))} if name in tables else None
        for marker, rows in (made or identification(arguments.data)).items():
            publish(marker, rows, arguments.write)


if __name__ == "__main__":
    main()
