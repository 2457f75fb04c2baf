"""Time the commands as whole processes, on a small and a large input, with no cached features.

PML_FACE_MODELS must name the networks' folder. Run it on an idle Linux machine.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import large_archive
from footage import PML_FACE, loop
from large_archive import FIXED_PERSON
from stopwatch import Run, run
from tables import publish

from pml_face.archive import lines
from pml_face.archive.database import Database
from pml_face.cli.app import app
from pml_face.timeline.lines import minutes_in

#: A job's title, whose first word is its command, and that command's arguments.
Jobs = Iterator[tuple[str, list[object]]]
# `serve`, `watch` and `adapt` have their own tables. The other two have no input to vary.
_LEFT_OUT = {"serve", "watch", "download", "adapt", "demo"}
_SMALL, _LARGE = "Small", "Large"
_LONG_SECONDS = 500


def with_a_model(dataset: Path, probes: list[Path], folder: Path) -> Jobs:
    model, new = folder / "people.pml", "--no-cache"
    yield "`train`", [dataset, "--out", model, new]
    yield "`classify`", [model, *probes, new]
    yield "`verify`", [model, probes[0], probes[-1], new]
    yield "`enroll` in a model", [model, "New", probes[0], new]
    yield "`rename` in a model", [model, "New", "Newer"]
    yield "`info` of a model", [model]
    yield "`refit` of a model", [model]
    yield "`extract`", [dataset]
    yield "`evaluate`, after `extract`", [dataset, "--gallery-clips", 2, "--probe-clips", 1]
    yield "`cache`", []
    yield "`forget` in a model", [model, "Newer"]


def with_a_video(video: Path, folder: Path) -> Jobs:
    yield "`scan`", [folder / "people.pml", video, "--no-cache"]
    yield "`track`", [video, "--out", folder / "tracks", "--no-cache"]
    yield "`cluster`", [video, "--out", folder / "groups.csv", "--no-cache"]
    yield "`index` into a new archive", [folder / "new.pmla", video, "--no-cache"]
    yield "`redact`", [video, "--out", folder / "redacted.mp4", "--no-cache"]


def with_an_archive(tracks: int, photo: Path, folder: Path) -> Jobs:
    large_archive.build(archive := folder / "made-up.pmla", tracks)
    add_lines(archive)
    group = f"g{tracks // large_archive.TRACKS_A_GROUP - 1}"
    yield "`info` of an archive", [archive]
    yield "`people`", [archive]
    yield "`find`", [archive, photo, "--no-cache"]
    yield "`export` of one person", [archive, "--person", FIXED_PERSON]
    yield "`export` of everything", [archive, "--csv", folder / "all.csv"]
    yield "`transcript` of one person", [archive, "--person", FIXED_PERSON]
    yield "`transcript` of one word", [archive, "--says", "word7"]
    yield "`label`", [archive, "New", group]
    yield "`rename` in an archive", [archive, "New", "Newer"]
    yield "`undo` of that renaming", [archive]
    yield "`undo` of that label", [archive]
    yield "`enroll` in an archive", [archive, "Other", photo, "--no-cache"]
    yield "`backup`", [archive, folder / "backup.pmla"]
    yield "`remove` of a video", [archive, "v3"]
    yield "`erase` of a track", [archive, "t1"]
    yield "`forget` of a name", [archive, FIXED_PERSON, "--name-only"]
    yield "`refit` of an archive", [archive]
    yield "`restore`", [folder / "backup.pmla", archive, "--force"]


def add_lines(archive: Path) -> None:
    """Give every track of a video one line of speech, with a word of its own."""
    source = lines.TranscriptSource(subtitles="made up")
    own = "SELECT id, start, end, 'Here is word' || id FROM tracks WHERE video = ?"
    with Database(archive).writing() as db:
        videos = db.execute("SELECT id, duration FROM videos WHERE duration").fetchall()
        for video, length in videos:
            said = [lines.StoredLine(*row) for row in db.execute(own, (video,))]
            lines.put_lines(db, video, range(minutes_in(length)), source, said)


def jobs(data: Path, size: str, folder: Path) -> Jobs:
    is_small = size == _SMALL
    dataset = data / ("webcam/gallery" if is_small else "lfw_sets")
    clips = sorted(dataset.glob("*/*"))
    yield from with_a_model(dataset, clips[:1] if is_small else clips, folder)
    video = min((data / "talks").iterdir())
    if not is_small:
        video = loop(data / "intel/backs.mp4", folder / "long.mp4", _LONG_SECONDS, is_mute=True)
    yield from with_a_video(video, folder)
    photo = min((data / "crowd/enrol").iterdir())
    yield from with_an_archive(10_000 if is_small else 100_000, photo, folder)


def timed(data: Path, size: str, folder: Path) -> dict[str, Run]:
    runs = {}
    for title, arguments in jobs(data, size, folder):
        runs[title] = run([*PML_FACE, title.split("`")[1], *arguments])
        print(f"{size}: {title}: {runs[title].seconds:.1f} s", flush=True)
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--write", action="store_true", help="update the docs")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        os.environ["PML_FACE_CACHE"] = str(Path(scratch, "cache"))
        photos = given.data / "sitcom/enrol"
        for embedder in ("sface", "edgeface"):  # the networks are prepared once on a machine
            out = Path(scratch, embedder)
            run([*PML_FACE, "train", photos, "--embedder", embedder, "--out", out, "--no-cache"])
        runs = {}
        for size in (_SMALL, _LARGE):
            (folder := Path(scratch, size)).mkdir()
            runs[size] = timed(given.data.resolve(), size, folder)
    commands = {name for name in app if not name.startswith("-")}
    if missing := commands - _LEFT_OUT - {title.split("`")[1] for title in runs[_SMALL]}:
        raise SystemExit(f"not timed: {sorted(missing)}")
    rows = [
        {"Job": title}
        | {size: f"{own[title].seconds:.1f} s" for size, own in runs.items()}
        | {"Peak memory of the large": f"{runs[_LARGE][title].peak_megabytes:.0f} MB"}
        for title in runs[_SMALL]
    ]
    publish("every-command", rows, given.write)


if __name__ == "__main__":
    main()
