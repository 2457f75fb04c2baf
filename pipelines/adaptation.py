"""Regenerate the DINOv2 table of docs/accuracy.md: adapt on some people, test on the rest."""

import argparse
import logging
import time
from pathlib import Path
from typing import Any

from tables import publish

from pml_face.adapt import adapt
from pml_face.datasets import Entry, load_dataset
from pml_face.evaluation import evaluate

SHORT_RUN = 80
RUNS: dict[str, dict[str, Any]] = {
    "Adapted": {},
    "Short run": {"steps": SHORT_RUN},
    "Short run, no Sinkhorn-Knopp centring": {"steps": SHORT_RUN, "centring": False},
    "Short run, no patch loss": {"steps": SHORT_RUN, "patch_weight": 0},
}


def accuracy(entries: list[Entry], weights: Path | None = None) -> dict[str, object]:
    options: dict[str, Any] = {"embedder": "dinov2", "weights": weights, "views": 0}
    results = evaluate(entries, methods="mean,auto", **options).methods
    return {
        f"Rank-1 of `{name}` (%)": f"{100 * result.rank1:.1f}" for name, result in results.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, help="the lfw_sets folder")
    parser.add_argument("work", type=Path, help="an empty folder for the adapted networks")
    parser.add_argument("--write", action="store_true", help="update the docs")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("pml_face").setLevel(logging.INFO)

    entries = load_dataset(arguments.sets)
    people = sorted({entry.person for entry in entries})
    taught = people[: len(people) // 2]
    others = [entry for entry in entries if entry.person not in taught]

    untouched = {"Network": "As published", "Steps": 0, "Minutes": "", "Prototype use": ""}
    rows = [untouched | accuracy(others)]
    for number, (title, options) in enumerate(RUNS.items()):
        out, began = arguments.work / f"run{number}", time.perf_counter()
        history = adapt([arguments.sets / person for person in taught], out, **options).history
        run = {
            "Network": title,
            "Steps": len(history),
            "Minutes": f"{(time.perf_counter() - began) / 60:.0f}",
            "Prototype use": f"{sum(step.prototype_use for step in history[-20:]) / 20:.0%}",
        }
        rows.append(run | accuracy(others, out))
        publish("adaptation", rows, arguments.write)


if __name__ == "__main__":
    main()
