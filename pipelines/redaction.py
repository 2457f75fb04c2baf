"""Regenerate the redaction tables of docs/accuracy.md.

PML_FACE_MODELS must name the networks' folder. The table of peers needs an idle machine.
"""

import argparse
import json
import logging
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from footage import PML_FACE, peer_command
from shows import Show, shows
from stopwatch import run
from tables import percent, publish

from pml_face import Clip, Recognizer
from pml_face.files.table import read_table
from pml_face.media.file_search import find_videos
from pml_face.media.pictures import resize
from pml_face.media.video_copy import write_part
from pml_face.networks.device import Device
from pml_face.redaction import redact, styles
from pml_face.redaction.covers import cover
from pml_face.redaction.face_search import HighRecallYuNet, every_frame
from pml_face.redaction.plan import SearchResults
from pml_face.redaction.run import scanner_for
from pml_face.timeline.scan import Scanner

Row = dict[str, object]
Face = tuple[float, str, np.ndarray]
EDGES = ("left", "top", "right", "bottom")
_COVERED, _VISIBLE = 0.9, 0.1  # of a box's pixels
_FILLS = {"ours": 40, "deface": 0}
_SAMPLE_SECONDS = 45
_MATCH = 0.3  # EdgeFace's cosine to a person's photos


def listed_faces(show: Show) -> dict[Path, list[Face]]:
    """With those that are marked as unclear, and without the objects."""
    found = defaultdict(list)
    for row in read_table(show.folder / "faces.csv", ["time", "person", *EDGES]):
        video = row.path("video") if row.has("video") else show.footage
        box = np.array([row.number(edge, is_signed=True) for edge in EDGES])
        if row.text("person") != "none":
            found[video].append((row.seconds("time"), row.text("person"), box))
    return found


def sample_of(show: Show, scratch: Path) -> dict[Path, list[Face]]:
    """Every twelfth clip, or the start of the only one. These measures read each frame often."""
    if len(listed := listed_faces(show)) > 1:
        return dict(sorted(listed.items())[::12])
    write_part(Clip(show.footage), part := scratch / "start.mp4", 0, _SAMPLE_SECONDS)
    return {part: [face for face in listed[show.footage] if face[0] < _SAMPLE_SECONDS - 0.1]}


def covered_shares(source: Path, copy: Path, faces: Sequence[Face], fill: int) -> list[float]:
    """Of the pixels in each box that did not have the fill's colour anyway, those that now do."""
    times = np.array([time for _, time, _ in _timed(source)])
    by_frame, shares = defaultdict(list), [0.0] * len(faces)
    for at, (time, _, box) in enumerate(faces):
        by_frame[int(np.abs(times - time).argmin())].append((at, box))
    pairs = (every_frame(Clip(each), wanted=by_frame) for each in (source, copy))
    for number, before, after in zip(sorted(by_frame), *pairs, strict=False):
        images = before.image, resize(after.image, *before.image.shape[1::-1])  # deface rounds it
        for at, box in by_frame[number]:
            was, now = (np.abs(_part(each, box) - fill).max(axis=2) for each in images)
            shares[at] = float((now <= 10)[was > 20].mean()) if (was > 20).any() else 1.0
    return shares


def _timed(video: Path) -> Iterator[tuple[object, float, float]]:
    with Clip(video).open_video() as opened:
        yield from opened.timed_frames()


def _part(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    left, top, right, bottom = (box.clip(0, 1) * np.tile(image.shape[1::-1], 2)).round().astype(int)
    return image[top:bottom, left:right].astype(int)


def surveyed(show: Show, embedder: str) -> tuple[Scanner, SearchResults]:
    """One search serves for every person. It has the names of a run that keeps one."""
    scanner = scanner_for(Recognizer.train(show.photos, embedder=embedder), ["one"], [])
    return scanner, SearchResults.of(
        find_videos([show.footage]), HighRecallYuNet(Device(threads=1)), scanner
    )


def each_in_turn(show: Show, scanner: Scanner, survey: SearchResults, is_kept: bool) -> Row:
    """By the covers before any check, which can only add to them."""
    counts, listed = Counter[str](), listed_faces(show)
    for person in show.people:
        names = ([person], []) if is_kept else ([], [person])
        plans = survey.plans(scanner.identifier, *names)
        for video, faces in listed.items():
            plan = plans[video]
            hidden, shown = plan.faces
            covers = cover(plan.seen, hidden, shown, ()).boxes
            for time, who, box in faces:
                frame = int(np.abs(plan.seen.times - time).argmin())
                share = styles.covered_shares(box[None], covers.at(frame))[0]
                counts += tally(who, person, is_kept, share)
    return figures(counts)


def in_the_copies(show: Show, scratch: Path, peer: list[object] | None) -> Row:
    """The whole job at default settings, with the most-seen person kept."""
    person, out = max(show.people, key=show.counts.__getitem__), scratch / show.title
    redact(
        listed := sample_of(show, scratch), out, people=Recognizer.train(show.photos), keep=person
    )
    counts = Counter[str]()
    for video, faces in listed.items():
        shares = covered_shares(video, out / video.name, faces, _FILLS["ours"])
        for (_, who, _), share in zip(faces, shares, strict=True):
            counts += tally(who, person, True, share)
    found = (
        matches(peer, show, sorted(out.glob("*.mp4")), set(show.people) - {person}) if peer else ""
    )
    return {"Show": show.title, **figures(counts), "Faces matched to a hidden person": found}


def tally(who: str, person: str, is_kept: bool, share: float) -> Counter[str]:
    if (who == person) != is_kept:
        is_bare = share < _COVERED
        return Counter(hidden=1, bare=int(is_bare), unclear=int(is_bare and who == "skip"))
    return Counter(kept=int(who != "skip"), visible=int(who != "skip" and share <= _VISIBLE))


def figures(counts: Counter[str]) -> Row:
    return {
        "Faces to hide": counts["hidden"],
        "Covered (%)": f"{100 - 100 * counts['bare'] / counts['hidden']:.2f}",
        "Faces not covered": counts["bare"],
        "Of those, too unclear to identify": counts["unclear"],
        "Permitted faces left visible (%)": percent(counts["visible"] / counts["kept"]),
    }


def in_turns(data: Path) -> Iterator[Row]:
    for show, embedder in product(shows(data), ("sface", "edgeface")):
        found = surveyed(show, embedder)
        for flag in ("keep", "hide"):
            title: Row = {"Show": f"{show.title}, `{embedder}`", "Flag": f"`--{flag}`"}
            yield title | each_in_turn(show, *found, flag == "keep")


def matches(peer: list[object], show: Show, copies: Sequence[Path], hidden: set[str]) -> int:
    """The faces in any frame whose nearest person is a hidden one, and near enough."""
    command = [*peer, *copies, "--photos", show.folder / "enrol", "--every-frame"]
    lines = subprocess.check_output(list(map(str, command)), text=True).splitlines()
    cosines = [json.loads(line)["cosines"] for line in lines]
    return sum(max(c, key=c.__getitem__) in hidden and max(c.values()) >= _MATCH for c in cosines)


def beside_deface(data: Path, scratch: Path, deface: Path | None) -> Iterator[Row]:
    """Every face is to be hidden. A frame is bare if one of its listed faces is not covered."""
    jobs = {show.title: sample_of(show, scratch) for show in shows(data)}
    for video in sorted(data.glob("moving/*.mp4")):
        size = np.tile(next(every_frame(Clip(video))).image.shape[1::-1], 2)
        found = np.loadtxt(video.with_suffix(".csv"), delimiter=",", skiprows=1) / size
        timed = zip(_timed(video), found, strict=False)
        jobs[f"`moving/{video.stem}`"] = {video: [(t, "", box) for (_, t, _), box in timed]}
    for number, (title, listed) in enumerate(jobs.items()):
        (links := scratch / f"sources-{number}").mkdir()
        for video in listed:
            (links / video.name).symlink_to(video)
        runs = {"ours": run([*PML_FACE, "redact", links, "--out", scratch / f"copies-{number}"])}
        if deface:
            runs["deface"] = run([deface, links, "--replacewith", "solid"])
        row: Row = {"Videos": title}
        for name, timed_run in runs.items():
            bare, frames = set(), set()
            for video, faces in listed.items():
                ours, theirs = (
                    scratch / f"copies-{number}" / video.name,
                    f"{video.stem}_anonymized.mp4",
                )
                shares = covered_shares(
                    video, ours if name == "ours" else links / theirs, faces, _FILLS[name]
                )
                frames |= {(video, time) for time, _, _ in faces}
                bare |= {(video, f[0]) for f, s in zip(faces, shares, strict=True) if s < _COVERED}
            who = "pml-face" if name == "ours" else name
            row |= {"Frames": len(frames), f"{who}: frames with an uncovered face": len(bare)}
            row[f"{who}: time"] = f"{timed_run.seconds:.0f} s"
        yield row


def main() -> None:
    tables = ["redaction", "redaction-copies", "redaction-peers"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    parser.add_argument("--peer", type=Path, help="a Python that has InsightFace 2.1")
    parser.add_argument("--deface", type=Path, help="the deface program")
    parser.add_argument("--write", action="store_true", help="update the docs")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as folder:
        data, scratch = given.data.resolve(), Path(folder)
        peer = given.peer and peer_command(given.peer, scratch)
        rows = {
            "redaction": in_turns(data),
            "redaction-copies": (in_the_copies(show, scratch, peer) for show in shows(data)),
            "redaction-peers": beside_deface(data, scratch, given.deface),
        }
        for name in given.only:
            publish(name, list(rows[name]), given.write)


if __name__ == "__main__":
    main()
