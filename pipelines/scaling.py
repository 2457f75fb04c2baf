"""Regenerate the scaling tables of speed.md and benchmarks.md, on an idle Linux machine."""

import argparse
import logging
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from footage import PML_FACE, grid_gallery, loop
from plain_descent import plain_descent
from stopwatch import best_of, run
from tables import publish

from pml_face import Recognizer
from pml_face.datasets import load_dataset
from pml_face.extraction.export import extract
from pml_face.files.table import write_table
from pml_face.geometry import subspaces
from pml_face.learn import PaperPML
from pml_face.metric import Space, SubspaceMatcher
from pml_face.metric.paper_cost import DescentSettings, minimise_paper_cost

Row = dict[str, object]
FIT = """
import sys, timeit, numpy as np
from pml_face.learn import PaperPML
random, people = np.random.default_rng(0), np.arange(int(sys.argv[1])) // 5
means = random.standard_normal((people[-1] + 1, 512), np.float32)
clips = [means[person] + random.standard_normal((12, 512), np.float32) for person in people]
PaperPML().fit(clips[:20], people[:20])  # imports pymanopt
print(min(timeit.repeat(lambda: PaperPML(rank=10).fit(clips, people), number=1, repeat=2)))
"""


def row(what: str, large: float, against: str, small: float, unit: str = "s") -> Row:
    return {
        "Job": what,
        "Cost": f"{large:.3g} {unit}",
        "Compared with": f"{against}, {small:.3g} {unit}",
        "Ratio": f"{large / small:.2f}",
    }


def fit(data: Path, scratch: Path) -> Row:
    small, large = (run([sys.executable, "-c", FIT, clips]) for clips in (1000, 10_000))
    peak = large.peak_megabytes / 1024
    what = f"`pml-paper` fit of 10,000 clips, D = 512, q = 10 (peak {peak:.2f} GB)"
    return row(what, float(large.output), "1,000 clips", float(small.output))


def auto(data: Path, scratch: Path) -> Row:
    examples = extract(data / "lfw_sets").examples
    clips, people = [e.clip.features for e in examples], [e.entry.person for e in examples]
    one_fit = best_of(3, lambda: PaperPML().fit(clips, people))
    training = best_of(2, lambda: Recognizer.train(data / "lfw_sets"))
    return row(
        "`auto` training on cached lfw_sets, thresholds included",
        training,
        "one `pml-paper` fit",
        one_fit,
    )


def search(data: Path, scratch: Path) -> Row:
    frames = np.random.default_rng(0).standard_normal((100_000, 10, 200), np.float32)
    index = SubspaceMatcher(Space(np.zeros(200)), rank=10).index(list(frames), np.arange(100_000))
    product = best_of(7, lambda: frames.reshape(-1, 200) @ frames[0].T)
    query = best_of(7, lambda: index.distances([frames[0]]))
    return row(
        "One query against 100,000 clips, q = 10, d = 200", query, "the bare product", product
    )


def extraction(data: Path, scratch: Path) -> Row:
    seconds = []
    for count in (20, 200):
        entries = load_dataset(data.absolute() / "lfw_sets")[:count]
        write_table(
            scratch / "some.csv", ["path", "person"], [(e.clip.name, e.person) for e in entries]
        )
        seconds.append(run([*PML_FACE, "extract", scratch / "some.csv", "--no-cache"]).seconds)
    return row("`extract` of 200 clips", seconds[1], "20 clips", seconds[0])


def memory(data: Path, scratch: Path) -> Row:
    model, clip = scratch / "grid.pml", max((data / "grid/people/s1").iterdir())
    run([*PML_FACE, "train", grid_gallery(data, scratch / "gallery.csv"), "--out", model])
    short, long = (
        run(
            [*PML_FACE, "scan", model, loop(clip, scratch / "loop.mp4", 60 * minutes), "--no-cache"]
        )
        for minutes in (3, 30)
    )
    what = "Peak memory of `scan`, one face for 30 min"
    return row(what, long.peak_megabytes, "3 min", short.peak_megabytes, "MB")


def descent(clips: int) -> Row:
    """Time the paper's descent and a plain version of it, on subspaces in G(5, 64), with d = 32."""
    random, people = np.random.default_rng(0), np.arange(clips) // 5
    means = random.standard_normal((people[-1] + 1, 64))
    bases = subspaces([means[person] + random.standard_normal((8, 64)) for person in people], 5)
    problem = bases, people, np.eye(64, 32), DescentSettings(cost="paper")
    ours = minimise_paper_cost(*problem).w  # which also imports all that it needs
    times = [time.process_time()]
    minimise_paper_cost(*problem)
    times.append(time.process_time())
    plain = plain_descent(*problem, step_size=(32 / 200) ** 0.5)
    fast, slow = np.diff([*times, time.process_time()])
    return {
        "Clips": f"{clips:,}",
        "pml-face (s)": f"{fast:.3f}",
        "Plain (s)": f"{slow:.2f}",
        "Ratio": f"{slow / fast:.0f}",
        "Largest difference in W": f"{np.abs(ours - plain).max():.0e}",
    }


def main() -> None:
    # A child's peak memory starts from its parent's, so those that measure it come first.
    benchmarks = {each.__name__: each for each in (memory, fit, extraction, auto, search)}
    names = [*benchmarks, "descent"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--write", action="store_true", help="update the docs")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as scratch:
        chosen = [benchmarks[name] for name in arguments.only if name in benchmarks]
        if rows := [each(arguments.data, Path(scratch)) for each in chosen]:
            publish("scaling", rows, arguments.write)
    if "descent" in arguments.only:
        publish("plain-descent", [descent(100), descent(1000)], arguments.write)


if __name__ == "__main__":
    main()
