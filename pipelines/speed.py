"""Regenerate the speed tables of docs/speed.md: pml-face beside FFmpeg and InsightFace.

PML_FACE_MODELS must name the networks' folder. Run it on an idle Linux machine.
"""

import argparse
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from footage import PML_FACE, enlarged, peer_command
from stopwatch import Run, run
from tables import publish

Table = Iterator[dict[str, object]]
HERE = Path(__file__).parent
EMBEDDERS = ("sface", "edgeface")
STAGES = ("Decode", "Detect", "Embed", "Other")
DECODE = "import av, sys\nfor frame in av.open(sys.argv[1]).decode(video=0): pass"
SECONDS, HOURS = 130, 100_000
SITCOM = "The sitcom, 360p"


class Bench:
    """The videos, and for each embedder a model of the drama's people."""

    def __init__(self, data: Path, scratch: Path, peer: Path | None) -> None:
        self.data, self.scratch = data, scratch
        self.peer = peer_command(peer, scratch) if peer else None
        for name in EMBEDDERS:  # this also prepares the networks, which happens once on a machine
            options = ["--embedder", name, "--out", scratch / name]
            run([*PML_FACE, "train", data / "drama/enrol", *options])

    @cached_property
    def videos(self) -> dict[str, Path]:
        clips = sorted((self.data / "drama/clips").iterdir())
        return {SITCOM: self.data / "sitcom/scene.mp4"} | {
            f"The drama, {height}p": enlarged(
                clips, self.scratch / f"{height}.mp4", height, SECONDS
            )
            for height in (720, 1080)
        }

    def scan(self, embedder: str, *arguments: object) -> list[object]:
        return [*PML_FACE, "scan", self.scratch / embedder, *arguments, "--no-cache"]


def in_turn(jobs: Mapping[str, Callable[[], Run]], rounds: int = 3) -> dict[str, Run]:
    """Each job's median time and peak memory. They take turns, as a machine's speed drifts."""
    taken = zip(*([job() for job in jobs.values()] for _ in range(rounds)), strict=True)
    return {
        name: Run(median(r.seconds for r in own), max(r.peak_megabytes for r in own), "")
        for name, own in zip(jobs, taken, strict=True)
    }


def speed(bench: Bench) -> Table:
    for title, video in bench.videos.items():
        commands = {name: bench.scan(name, video) for name in EMBEDDERS}
        commands["decode"] = [sys.executable, "-c", DECODE, video]
        taken = in_turn({name: partial(run, each) for name, each in commands.items()})
        decode, peer = taken["decode"].seconds, bench.peer and run([*bench.peer, video]).seconds
        for name in EMBEDDERS:
            own = taken[name].seconds
            yield {
                "Video": title,
                "Embedder": f"`{name}`",
                "`scan`": f"{own:.1f} s",
                "Decoding alone": f"{decode:.1f} s",
                "InsightFace": f"{peer:.0f} s" if peer else "",
                "Times as long as decoding": f"{own / decode:.2f}",
                "Times as fast as InsightFace": f"{peer / own:.1f}" if peer else "",
            }


def stages(bench: Bench) -> Table:
    on_one_core = ["taskset", "-c", min(os.sched_getaffinity(0)), sys.executable]
    for title, video in bench.videos.items():
        for name in EMBEDDERS:
            timed = run([*on_one_core, HERE / "staged_scan.py", bench.scratch / name, video])
            seconds = json.loads(timed.output)
            yield (
                {"Video": title, "Embedder": f"`{name}`"}
                | {stage: f"{seconds[stage]:.1f} s" for stage in STAGES}
                | {"Minutes per hour of video": f"{60 * timed.seconds / SECONDS:.1f}"}
            )


def commands(bench: Bench) -> Table:
    video, photo = bench.videos[SITCOM], min((bench.data / "sitcom/enrol").glob("*/*"))
    archives = (bench.scratch / f"{number}.pmla" for number in count())

    def index(name: str, archive: Path | None = None) -> Run:
        return run(
            [*PML_FACE, "index", archive or next(archives), video, "--embedder", name, "--no-cache"]
        )

    def on_copy(archive: Path | str, command: str, *arguments: object) -> Run:
        return run([*PML_FACE, command, shutil.copy(archive, next(archives)), *arguments])

    for name in EMBEDDERS:
        index(name, plain := next(archives))
        groups = [each["id"] for each in json.loads(on_copy(plain, "people", "--json").output)]
        for number in range(3):
            run([*PML_FACE, "label", plain, f"Person {number}", groups[number]])
        run([*PML_FACE, "refit", fitted := shutil.copy(plain, next(archives)), "--method", "pml"])
        reading = {"`scan`": partial(run, bench.scan(name, video)), "`index`": partial(index, name)}
        asking = {
            "`people`": partial(on_copy, plain, "people"),
            "`find` from a photo": partial(on_copy, plain, "find", photo, "--no-cache"),
            "`label`": partial(on_copy, plain, "label", "Another", groups[3]),
            "`label` with a refit": partial(on_copy, fitted, "label", "Another", groups[3]),
        }
        for (yardstick, theirs), *others in (in_turn(reading).items(), in_turn(asking, 5).items()):
            for command, own in others:
                ratio = own.seconds / theirs.seconds
                yield {
                    "Command": command,
                    "Embedder": f"`{name}`",
                    "Time": f"{own.seconds:.1f} s",
                    "Time relative to another command": f"{ratio:.2f} × {yardstick}",
                    "Peak memory": f"{own.peak_megabytes:.0f} MB",
                }


def cluster(bench: Bench) -> Table:
    from distributed import LocalCluster

    cores = len(os.sched_getaffinity(0))
    with LocalCluster(n_workers=cores, threads_per_worker=1, dashboard_address=None) as local:
        where = ["--scheduler", local.scheduler_address]
        run(bench.scan("sface", bench.videos[SITCOM], *where))  # the workers load the networks
        for title, video in list(bench.videos.items())[1:]:
            copies = [shutil.copy(video, bench.scratch / f"copy{n}.mp4") for n in range(2 * cores)]
            cost = cores * run(bench.scan("sface", *copies, *where)).seconds / SECONDS / len(copies)
            yield {
                "Video": title,
                "Video read": f"{len(copies) * SECONDS} s by {cores} workers",
                "Worker-minutes per hour of video": f"{60 * cost:.1f}",
                f"Worker-hours for {HOURS:,} hours": f"{round(HOURS * cost, -2):,.0f}",
                "Days with 256 workers": f"{HOURS * cost / 256 / 24:.1f}",
            }


def main() -> None:
    tables: Sequence[Callable[[Bench], Table]] = (speed, stages, commands, cluster)
    names = [table.__name__ for table in tables]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--peer", type=Path, help="a Python that has InsightFace 2.1")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--write", action="store_true", help="update the docs")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        bench = Bench(arguments.data, Path(folder), arguments.peer)
        for table in tables:
            if table.__name__ in arguments.only:
                publish(table.__name__, list(table(bench)), arguments.write)


if __name__ == "__main__":
    main()
