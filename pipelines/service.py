"""Regenerate the service's tables in docs/speed.md: how soon it answers."""

import argparse
import io
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat

import PIL.Image
import requests
from footage import PML_FACE, grid_gallery
from stopwatch import run
from streaming import Broadcast
from tables import publish

Table = Iterator[dict[str, object]]
OUTAGE = 3.0  # seconds


@contextmanager
def running(*arguments: object) -> Iterator[Iterator[dict]]:
    """The lines that a command prints, until the block ends."""
    command = list(map(str, [*PML_FACE, *arguments, "--json"]))
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield map(json.loads, process.stdout or ())
        finally:
            process.terminate()


@contextmanager
def serving(file: Path) -> Iterator[tuple[requests.Session, str]]:
    with running("serve", file, "--port", 0) as lines, requests.Session() as session:
        session.trust_env, link = False, next(lines)["link"]
        yield session, session.get(link).url.rstrip("/")


def _typical(job: Callable[[], None]) -> float:
    return median(repeat(job, number=1, repeat=5))


def warm_classify(models: dict[str, Path], clip: Path) -> Table:
    for name, model in models.items():
        cold = run([*PML_FACE, "classify", model, clip, "--no-cache"], repeats=5).seconds
        with serving(model) as (session, address):

            def post() -> None:
                answer = session.post(f"{address}/api/classify", files={"clip": clip.read_bytes()})
                assert answer.json()["person"] == clip.parent.name

            post()
            warm = _typical(post)
        times = {
            "`pml-face classify`": f"{cold:.2f} s",
            "Request to a running service": f"{warm:.2f} s",
        }
        yield {
            "Embedder": f"`{name}`",
            **times,
            "Request's share of the command's time": f"{warm / cold:.2f}",
        }


def flooding(model: Path) -> Table:
    """Twenty uploads at once of a tiny file that holds a huge picture. It reads Linux's /proc."""
    for mode in ("1", "RGB"):
        PIL.Image.new(mode, (11_300, 11_300)).save(png := io.BytesIO(), "PNG")
        with serving(model) as (session, address), ThreadPoolExecutor(20) as pool:
            post = partial(session.post, f"{address}/api/classify", files={"clip": png.getvalue()})
            answered = sum(each.result().ok for each in [pool.submit(post) for _ in range(20)])
            (server,) = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
            peak = Path(f"/proc/{server}/status").read_text().partition("VmHWM:")[2].split()[0]
        yield {
            "Upload": f"{'Black and white' if mode == '1' else 'Colour'}, {png.tell() // 1000} kB",
            "Answered": f"{answered} of 20",
            "Peak memory": f"{int(peak) / 1024:.0f} MB",
        }


def watching(model: Path, scenes: Path) -> Table:
    """By the clock, from sending a person's first frame to the line with their name."""
    truth = json.loads((scenes / "truth.json").read_text())["panel.mp4"]
    appears = {each["person"]: each["start"] for each in truth[::-1] if each["person"]}
    with Broadcast(scenes / "panel.mp4") as panel, running("watch", model, panel.address) as events:
        for connection in ("First", f"After a cut of {OUTAGE:g} s"):
            delays, present = dict[str, float](), set[int]()
            for event in events:
                panel.is_down = True
                if event["event"] == "name" and event["person"]:
                    delay = time.monotonic() - panel.began[-1] - appears[event["person"]]
                    delays.setdefault(event["person"], delay)
                present ^= {event["track"]} if event["event"] != "name" else set()
                if not present and delays.keys() == appears.keys():
                    break
            yield {
                "Connection": connection,
                "Shortest delay": f"{min(delays.values()):.2f} s",
                "Longest delay": f"{max(delays.values()):.2f} s",
            }
            time.sleep(OUTAGE)
            panel.is_down = False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true", help="put the tables into the docs")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        gallery = grid_gallery(given.data, Path(folder, "gallery.csv"))
        models = {name: Path(folder, name) for name in ("edgeface", "facenet")}
        for name, model in models.items():
            run([*PML_FACE, "train", gallery, "--embedder", name, "--out", model])
        clip = max((given.data / "grid/people/s1").iterdir())
        publish("service-classify", list(warm_classify(models, clip)), given.write)
        publish("service-flood", list(flooding(models["edgeface"])), given.write)
        publish("watch", list(watching(models["edgeface"], given.data / "scenes")), given.write)


if __name__ == "__main__":
    main()
