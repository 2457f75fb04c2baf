"""Regenerate the tables of docs/accuracy.md that start from a few photos, or use real video."""

import argparse
import json
import logging
import subprocess
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import ground_truth as truth
import numpy as np
from footage import export_edgeface, peer_command
from tables import publish

from pml_face import Recognizer
from pml_face.datasets import Entry, load_dataset
from pml_face.media.pictures import read_picture
from pml_face.settings import Reading
from pml_face.timeline import cluster, scan_videos, track

Table = Iterator[dict[str, object]]
EMBEDDERS = ("edgeface", "facenet")
PEER_COSINE = 0.3  # InsightFace sets no threshold. At this one it names few strangers
DRAWS = 20
VARIANTS: dict[str, dict[str, Any]] = {
    "auto": {},
    "auto with `--views 0`": {"views": 0},
    "mean": {"method": "mean"},
}


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def sitcom_row(system: str, whole: truth.Shares, left_out: float, talks: int) -> dict[str, object]:
    return {
        "System": system,
        "Found": percent(whole.found),
        "Named rightly": percent(whole.named_rightly),
        "Named wrongly": percent(whole.named_wrongly),
        "Left out, yet named": percent(left_out),
        "Objects": percent(whole.objects_taken),
        "Talks named": talks,
    }


def sitcom_shares(data: Path, recognizer: Recognizer) -> truth.Shares:
    (timeline,) = scan_videos(recognizer, [data / "sitcom/scene.mp4"], 0, keep_boxes=True)
    return truth.score_intervals(timeline.intervals, listed(data), recognizer.people)


@cache
def listed(data: Path) -> list[truth.Listed]:
    return truth.read_listed(data / "sitcom/faces.csv")


def ours(data: Path, system: str, **options: Any) -> dict[str, object]:
    photos = load_dataset(data / "sitcom/enrol")
    recognizer = Recognizer.train(photos, **options)
    without = (
        Recognizer.train([each for each in photos if each.person != person], **options)
        for person in recognizer.people
    )
    left_out = fmean(sitcom_shares(data, each).strangers_named for each in without)
    talks = scan_videos(recognizer, [data / "talks"])
    named = sum(any(each.person for each in talk.intervals) for talk in talks)
    return sitcom_row(system, sitcom_shares(data, recognizer), left_out, named)


def theirs(data: Path, command: list[object]) -> dict[str, object]:
    videos = [data / "sitcom/scene.mp4", *sorted((data / "talks").iterdir())]
    arguments = [*command, "--photos", data / "sitcom/enrol", *videos]
    printed = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, check=True)
    faces = [json.loads(line) for line in printed.stdout.splitlines()]
    scene, people = [f for f in faces if f["video"] == str(videos[0])], list(faces[0]["cosines"])
    seen = np.array([[face["time"], face["until"], *face["box"]] for face in scene])

    def name(face: dict[str, Any], enrolled: Sequence[str]) -> str | None:
        nearest = max(enrolled, key=face["cosines"].get)
        return nearest if face["cosines"][nearest] >= PEER_COSINE else None

    def shares(enrolled: Sequence[str]) -> truth.Shares:
        return truth.score_sightings(
            seen, [name(f, enrolled) for f in scene], listed(data), enrolled
        )

    left_out = fmean(shares([p for p in people if p != gone]).strangers_named for gone in people)
    talks = {face["video"] for face in faces if name(face, people)} - {str(videos[0])}
    return sitcom_row("InsightFace with EdgeFace", shares(people), left_out, len(talks))


def sitcom(data: Path, peer: Path | None = None) -> Table:
    for name in EMBEDDERS:
        yield ours(data, f"pml-face, `{name}`", embedder=name)
    yield ours(data, "`edgeface` with `--views 0`", embedder="edgeface", views=0)
    yield ours(data, "`edgeface` with `--method mean`", embedder="edgeface", method="mean")
    with TemporaryDirectory() as scratch:
        options = {"embedder": "onnx", "weights": export_edgeface(Path(scratch, "e.onnx"))}
        yield ours(data, "EdgeFace as your own `onnx` file", detector="yunet", **options)
        if peer:
            yield theirs(data, peer_command(peer, Path(scratch)))


def unlabelled(data: Path) -> Table:
    for name in EMBEDDERS:
        groups = cluster([data / "sitcom/scene.mp4"], embedder=name).appearances
        precision, recall = map(percent, truth.score_clusters(groups, listed(data)))
        row: dict[str, object] = {"Embedder": f"`{name}`", "Precision": precision, "Recall": recall}
        for video in sorted((data / "moving").glob("*.mp4")):
            share = truth.followed_share(track(video, embedder=name), video)
            row[f"Followed in {video.name}"] = percent(share)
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
        yield {"Embedder": f"`{name}`", "Known named": known, "Strangers named": strangers}


def galleries(data: Path) -> Table:
    entries = load_dataset(data / "lfw_sets")
    own: dict[str, list[Entry]] = {}
    for entry in entries:
        own.setdefault(entry.person, []).append(entry)

    def draw(seed: int, trained: int, enrolled: int, is_photo: bool) -> tuple[float, float]:
        names = np.random.default_rng(seed).permutation(list(own))[:enrolled].tolist()
        clips: dict[str, list[Any]] = {name: [e.clip for e in own[name][:3]] for name in names}
        if is_photo:
            clips = {name: [min(sets[0].path.iterdir())] for name, sets in clips.items()}
        recognizer = Recognizer.train({name: clips[name] for name in names[:trained]}, seed=seed)
        if names[trained:]:
            recognizer.enroll_all({name: clips[name] for name in names[trained:]})
        return rates(recognizer, [e for sets in own.values() for e in sets[3:]])

    plans = [(n, n, False) for n in (1, 2, 5, 10, 40)] + [(2, 40, False), (1, 1, True)]
    for plan in [*plans, (10, 10, True), (40, 40, True)]:
        known, strangers = np.array([draw(seed, *plan) for seed in range(DRAWS)]).T
        yield {
            "People": f"{plan[0]}" + (f", enrolled up to {plan[1]}" if plan[1] > plan[0] else ""),
            "Gallery": "One photo each" if plan[2] else "Three sets each",
            "Known named, mean": percent(known.mean()),
            "Worst draw": percent(known.min()),
            "Strangers named, mean": percent(strangers.mean()),
            "Their worst draw": percent(strangers.max()),
        }


def mismatch(data: Path) -> Table:
    """Galleries that show nothing of how the probes differ from them."""

    def row(
        title: str, gallery: Any, probes: list[tuple[Any, str]], embedder: str, cropped: bool
    ) -> Any:
        cells = {"Gallery and probes": title}
        for column, options in VARIANTS.items():
            model = Recognizer.train(gallery, embedder=embedder, **options).model
            recognizer = Recognizer(model, Reading(cropped=cropped))
            answers = recognizer.classify_many([clip for clip, _ in probes], closed_set=True)
            right = [a.person == person for a, (_, person) in zip(answers, probes, strict=True)]
            cells[column] = percent(fmean(right))
        return cells

    def sets(folder: str, numbers: str) -> list[tuple[Any, str]]:
        return [
            (each, each.parent.name) for each in sorted((data / folder).glob(f"*/set{numbers}"))
        ]

    sharp = {person: [clip] for clip, person in sets("lfw_sets", "1")}
    tiny = sets("lfw_16px", "[2-9]")
    yield row("Five sharp photos; 16-pixel faces. `facenet`", sharp, tiny, "facenet", True)
    shaded = [(lit_from_aside(clip), person) for clip, person in sets("lfw_sets", "2")]
    yield row("Five photos; others lit from one side. `hog`", sharp, shaded, "hog", False)


def lit_from_aside(folder: Path) -> np.ndarray:
    """A set of photos that darkens from left to right, to a fifth across the face."""
    photos = np.array([read_picture(each) for each in sorted(folder.iterdir())]) / 255
    light = np.interp(np.linspace(0, 1, photos.shape[2]), [0.35, 0.65], [1, 0.2])
    return (255 * photos**1.5 * light[:, None]).astype(np.uint8)


def main() -> None:
    tables = {t.__name__: t for t in (unlabelled, profiles, mismatch, galleries)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--only", nargs="+", choices=["sitcom", *tables])
    parser.add_argument("--peer", type=Path, help="a Python that has InsightFace 2.1")
    parser.add_argument("--write", action="store_true", help="update the docs")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in given.only or ["sitcom", *tables]:
        rows = sitcom(given.data, given.peer) if name == "sitcom" else tables[name](given.data)
        publish(name, list(rows), given.write)


if __name__ == "__main__":
    main()
