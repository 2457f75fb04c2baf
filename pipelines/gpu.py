"""Time each job on the CPU, on CUDA and with `auto`, and compare the devices' names.

PML_FACE_MODELS must name the networks' folder. Run it on an idle Linux machine with an NVIDIA GPU.
"""

import argparse
import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cached_property, partial
from itertools import count, product
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import av
from av.codec.hwaccel import HWAccel
from footage import PML_FACE, enlarged, loop
from shows import Scan, seasons, shows
from stopwatch import run
from tables import percent, publish

from pml_face.networks.device import usable_cores

Table = Iterator[dict[str, object]]
SECONDS, HEIGHTS = 120, (360, 396, 432, 468, 504, 540)
_SHORT = 20  # seconds on the CPU


class Bench:
    """The footage and the models, each made when a job first needs it."""

    def __init__(self, data: Path, scratch: Path) -> None:
        self.data, self.scratch, self._numbers = data, scratch, count()
        self.drama = sorted((data / "drama/clips").iterdir())

    def model(self, embedder: str = "sface") -> Path:
        if not (path := self.scratch / f"{embedder}.pml").exists():
            enrolment = self.data / "drama/enrol"
            run([*PML_FACE, "train", enrolment, "--embedder", embedder, "--out", path])
        return path

    def video(self, minutes: int) -> Path:
        """Return the drama at 720p, repeated to this length."""
        if not (first := self.scratch / "2.mp4").exists():
            enlarged(self.drama, first, 720, SECONDS)
        if not (path := self.scratch / f"{minutes}.mp4").exists():
            loop(first, path, 60 * minutes, is_mute=True)
        return path

    @cached_property
    def clips(self) -> Path:
        """A folder of the drama's clips at several sizes, so that none is a copy of another."""
        if not (folder := self.scratch / "clips").exists():
            folder.mkdir()
            with processes() as pool:
                for clip, height in product(self.drama, HEIGHTS):
                    pool.submit(enlarged, [clip], folder / f"{height}-{clip.name}", height, SECONDS)
        return folder

    def new(self, suffix: str) -> Path:
        return self.scratch / f"new-{next(self._numbers)}{suffix}"

    def commands(self) -> dict[str, Callable[[], list[object]]]:
        """Return, by its title, a function that prepares each job and gives its command."""

        def scan(minutes: int, embedder: str = "sface") -> list[object]:
            return ["scan", self.model(embedder), self.video(minutes), "--no-cache"]

        def index(folder: Path) -> list[object]:
            return ["index", self.new(".pmla"), folder, "--no-cache"]

        def few_faces() -> list[object]:
            video = loop(self.data / "intel/backs.mp4", self.new(".mp4"), 35 * 60, is_mute=True)
            return ["scan", self.model(), video, "--no-cache"]

        def classify() -> list[object]:
            return ["classify", self.model(), self.drama[0], "--no-cache"]

        def redact() -> list[object]:
            source = enlarged(self.drama, self.new(".mp4"), 720, seconds=10)
            return ["redact", source, "--out", self.new(".mp4")]

        return {
            "`scan` of an hour of 720p": partial(scan, 60),
            f"`index` of {len(self.drama) * len(HEIGHTS)} short clips": lambda: index(self.clips),
            "`scan` of 35 minutes of 432p with few faces": few_faces,
            "`scan` of 2 minutes": partial(scan, 2),
            "`classify` of one clip": classify,
            "`redact` of 10 seconds of 720p": redact,
            "`scan` of 12 minutes with `edgeface`": partial(scan, 12, "edgeface"),
        }


def processes() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(usable_cores(), get_context("fork"))


def seconds_on(device: str, command: Callable[[], list[object]]) -> float:
    return run([*PML_FACE, *command(), "--device", device]).seconds


def jobs(bench: Bench) -> Table:
    # The networks are prepared once on each machine, which is not timed.
    seconds_on("cuda", lambda: ["scan", bench.model(), bench.drama[0], "--no-cache"])
    for title, command in bench.commands().items():
        cpu, auto = (seconds_on(device, command) for device in ("cpu", "auto"))
        # In the long jobs, `auto` is the GPU.
        cuda = f"{seconds_on('cuda', command):.1f} s" if cpu < _SHORT else ""
        print(f"{title}: {cpu:.1f} s, {auto:.1f} s with auto, {cuda}", flush=True)
        yield {
            "Job": title,
            "`cpu`": f"{cpu:.1f} s",
            "`cuda`": cuda,
            "`auto`": f"{auto:.1f} s",
            "Times as fast with `auto`": f"{cpu / auto:.2f}",
        }


def decode(video: Path, on_gpu: bool) -> None:
    hwaccel = HWAccel("cuda", allow_software_fallback=False) if on_gpu else None
    with av.open(str(video), hwaccel=hwaccel) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for _ in container.decode(video=0):
            pass


def decoding(bench: Bench) -> Table:
    video, cores = bench.video(2), usable_cores()
    for title, on_gpu in (("Software", False), ("NVDEC, with the frames copied back", True)):
        began = time.perf_counter()
        with processes() as pool:
            list(pool.map(decode, [video] * cores, [on_gpu] * cores))
        speed = cores * SECONDS / (time.perf_counter() - began)
        yield {f"Decoder, in {cores} processes": title, "Times real time": f"{speed:.0f}"}


def naming(bench: Bench) -> Table:
    for show in [*shows(bench.data), seasons(bench.data)]:
        row: dict[str, object] = {"Show": show.title}
        for device in ("cpu", "cuda"):
            figures = Scan(show, device=device, cache=False).figures(left_out=False)
            right, wrong = figures["Named rightly (%)"], figures["Named wrongly (%)"]
            row[f"Right / wrong on `{device}` (%)"] = f"{percent(right)} / {percent(wrong)}"
        yield row


def main() -> None:
    tables = {table.__name__: table for table in (jobs, decoding, naming)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as folder:
        bench = Bench(given.data.resolve(), Path(folder))
        for name in given.only:
            publish(f"gpu-{name}", list(tables[name](bench)), write=False)


if __name__ == "__main__":
    main()
