"""Regenerate the tables of docs/accuracy.md that start from a few photos, or use real video."""

import argparse
import json
import logging
import subprocess
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from footage import peer_command
from shows import Scan, Show, followed_share, naming_figures, shows
from tables import percent, percents, publish

from pml_face import Recognizer
from pml_face.datasets import Entry, load_dataset
from pml_face.evaluation import FootageEvaluation, footage
from pml_face.media.file_search import find_videos
from pml_face.networks.published import SFACE
from pml_face.timeline import scan_videos, track

Table = Iterator[dict[str, object]]
EMBEDDERS = ("sface", "edgeface", "facenet")
PEER_COSINE = 0.3  # InsightFace sets no threshold. At this one it names few strangers
DRAWS = 20
HARD_VIDEOS = {"dark": "Followed in the dark (%)", "jumping": "Followed while jumping (%)"}


def talks_named(data: Path, recognizer: Recognizer) -> int:
    talks = scan_videos(recognizer, [data / "talks"])
    return sum(any(each.person for each in talk.intervals) for talk in talks)


def theirs(data: Path, show: Show, command: list[object]) -> dict[str, object]:
    videos = [*find_videos([show.footage]), *sorted((data / "talks").iterdir())]
    arguments = [*command, "--photos", show.folder / "enrol", *videos]
    printed = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, check=True)
    faces: dict[Path, list[Any]] = {video.resolve(): [] for video in videos}
    for face in map(json.loads, printed.stdout.splitlines()):
        faces[Path(face["video"]).resolve()].append(face)

    def name(face: dict[str, Any], enrolled: Sequence[str]) -> str | None:
        nearest = max(enrolled, key=face["cosines"].get)
        return nearest if face["cosines"][nearest] >= PEER_COSINE else None

    def without(person: str | None) -> FootageEvaluation:
        enrolled = [each for each in show.people if each != person]
        scanned = {
            video: (
                np.array([[f["time"], f["until"], *f["box"]] for f in own]).reshape(-1, 6),
                [name(face, enrolled) for face in own],
            )
            for video, own in faces.items()
        }
        return footage.score(show.listed, scanned, enrolled)

    left_out = fmean(without(p).per_person[p]["strangers_named"].value for p in show.people)
    found = naming_figures(without(None), show.people) | {"Unenrolled people named (%)": left_out}
    talks = [own for video, own in faces.items() if video.parent.name == "talks"]
    named = sum(any(name(face, show.people) for face in own) for own in talks)
    return percents(found) | {
        "Clustering precision (%)": "",
        "Clustering recall (%)": "",
        "Clips of strangers with a name (of 23)": named,
    }


def naming(data: Path, peer: Path | None = None) -> Table:
    systems: dict[str, dict[str, Any]] = {f"`{name}`": {"embedder": name} for name in EMBEDDERS}
    own = {"weights": SFACE.locate(None), "onnx_mean": 0, "onnx_std": 1, "detector": "yunet"}
    systems["SFace as an unknown `onnx` file"] = {"embedder": "onnx", **own}
    for show in shows(data):
        for system, options in systems.items():
            scan, row = Scan(show, **options), {"Show": show.title, "System": system}
            talks = {"Clips of strangers with a name (of 23)": talks_named(data, scan.recognizer)}
            yield {**row, **percents(scan.figures()), **talks}
        if peer:
            with TemporaryDirectory() as scratch:
                found = theirs(data, show, peer_command(peer, Path(scratch)))
            yield {"Show": show.title, "System": "InsightFace with EdgeFace", **found}


def following(data: Path) -> Table:
    for name in EMBEDDERS:
        row: dict[str, object] = {"Embedder": f"`{name}`"}
        for video in sorted((data / "moving").glob("*.mp4")):
            row[HARD_VIDEOS[video.stem]] = percent(
                followed_share(track(video, embedder=name), video)
            )
        yield row


def rates(recognizer: Recognizer, probes: Sequence[Entry]) -> tuple[float, float]:
    """The shares of known probes that are named rightly, and of strangers that are named."""
    answers = zip(recognizer.classify_many(each.clip for each in probes), probes, strict=True)
    known, strangers = [], []
    for answer, probe in answers:
        if probe.person in recognizer.people:
            known.append(answer.person == probe.person)
        else:
            strangers.append(answer.person is not None)
    return fmean(known), fmean(strangers)


def profiles(data: Path) -> Table:
    frontal, probes = (load_dataset(data / "cfp" / side) for side in ("frontal", "profile"))
    for name in EMBEDDERS:
        halves = [rates(Recognizer.train(frontal[n::2], embedder=name), probes) for n in (0, 1)]
        known, strangers = map(percent, np.mean(halves, axis=0))
        yield {
            "Embedder": f"`{name}`",
            "Enrolled people named rightly (%)": known,
            "Strangers named (%)": strangers,
        }


def galleries(data: Path) -> Table:
    entries = load_dataset(data / "lfw_sets")
    own: dict[str, list[Entry]] = {}
    for entry in entries:
        own.setdefault(entry.person, []).append(entry)

    def draw(
        seed: int, embedder: str, trained: int, enrolled: int, is_photo: bool
    ) -> tuple[float, float]:
        names = np.random.default_rng(seed).permutation(list(own))[:enrolled].tolist()
        clips: dict[str, list[Any]] = {name: [e.clip for e in own[name][:3]] for name in names}
        if is_photo:
            clips = {name: [min(sets[0].path.iterdir())] for name, sets in clips.items()}
        first = {name: clips[name] for name in names[:trained]}
        recognizer = Recognizer.train(first, embedder=embedder, seed=seed)
        if names[trained:]:
            recognizer.enroll_all({name: clips[name] for name in names[trained:]})
        return rates(recognizer, [e for sets in own.values() for e in sets[3:]])

    sizes = [(1, 1), (5, 5), (10, 10), (30, 30), (40, 40), (2, 40)]
    plans = [(*size, False) for size in sizes] + [(n, n, True) for n in (1, 10, 40)]
    for embedder, plan in [*product(EMBEDDERS[:1], plans), *product(EMBEDDERS[1:], plans[3:5])]:
        known, strangers = np.array([draw(seed, embedder, *plan) for seed in range(DRAWS)]).T
        yield {
            "Embedder": f"`{embedder}`",
            "People": f"{plan[0]}" + (f", enrolled up to {plan[1]}" if plan[1] > plan[0] else ""),
            "Gallery": "One photo each" if plan[2] else "15 photos each",
            "Enrolled people named, mean (%)": percent(known.mean()),
            "Enrolled people named, worst gallery (%)": percent(known.min()),
            "Strangers named, mean (%)": percent(strangers.mean()),
            "Strangers named, worst gallery (%)": percent(strangers.max()),
        }


def main() -> None:
    tables = {t.__name__: t for t in (following, profiles, galleries)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--only", nargs="+", choices=["naming", *tables])
    parser.add_argument("--peer", type=Path, help="a Python that has InsightFace 2.1")
    parser.add_argument("--write", action="store_true", help="update the docs")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in given.only or ["naming", *tables]:
        rows = naming(given.data, given.peer) if name == "naming" else tables[name](given.data)
        publish(name, list(rows), given.write)


if __name__ == "__main__":
    main()
