"""Regenerate the speed tables of docs/speed.md: pml-face beside the usual recipe and InsightFace.

PML_FACE_WEIGHTS must name FaceNet's weights, and PML_FACE_MODELS the other networks' folder. Run
it on an idle machine.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from footage import PML_FACE, enlarge, grid_gallery, peer_command
from stopwatch import Run, run
from tables import publish

HERE = Path(__file__).parent
EMBEDDERS = ("sface", "edgeface", "facenet")
STAGES = ("Decode", "Detect", "Embed", "Other")
DECODE = "import av, sys\nfor frame in av.open(sys.argv[1]).decode(video=0): pass"


def comparison(
    job: str, ours: dict[str, Run], yardsticks: dict[str, Run]
) -> list[dict[str, object]]:
    """A row for each embedder, with how many times as fast it is as each yardstick."""

    def cell(theirs: Run | None, own: Run) -> str:
        return f"{theirs.seconds / own.seconds:.1f}× ({theirs.seconds:.1f} s)" if theirs else ""

    columns = ("Usual recipe", "InsightFace with EdgeFace", "Decoding alone")
    return [
        {"Job": job, "Embedder": f"`{name}`", "pml-face": f"{own.seconds:.1f} s"}
        | {column: cell(yardsticks.get(column), own) for column in columns}
        for name, own in ours.items()
    ]


def stages(embedder: str, timed: Run) -> dict[str, object]:
    seconds = json.loads(timed.output)
    return {"Embedder": f"`{embedder}`"} | {stage: f"{seconds[stage]:.1f}" for stage in STAGES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--peer", type=Path, help="a Python that has InsightFace 2.1")
    parser.add_argument("--write", action="store_true", help="update the docs")
    arguments = parser.parse_args()
    data, rows = arguments.data, []
    sitcom, panel = data / "sitcom/scene.mp4", data / "scenes/panel.mp4"

    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        gallery = grid_gallery(data, scratch / "gallery.csv")
        for name in EMBEDDERS:  # this also exports the networks, which happens once on a machine
            run([*PML_FACE, "train", gallery, "--embedder", name, "--out", scratch / name])
        peer = arguments.peer and peer_command(arguments.peer, scratch)

        for job, command, video in (
            ("`scan`, the sitcom: 130 s at 360p", "scan", sitcom),
            ("`scan`, its first 10 s enlarged to 1080p", "scan", enlarge(sitcom, scratch, 10)),
            ("`scan`, the panel: 12 s at 720p", "scan", panel),
            ("`classify`, a 3 s clip", "classify", max((data / "grid/people/s1").iterdir())),
        ):
            repeats = 1 if video == sitcom else 3
            ours = {
                name: run([*PML_FACE, command, scratch / name, video, "--no-cache"], repeats)
                for name in EMBEDDERS
            }
            recipe = [HERE / "usual_recipe.py", video, os.environ["PML_FACE_WEIGHTS"]]
            yardsticks = {
                "Usual recipe": run([sys.executable, *recipe]),
                "Decoding alone": run([sys.executable, "-c", DECODE, video]),
            }
            if peer:
                yardsticks["InsightFace with EdgeFace"] = run([*peer, video])
            rows += comparison(job, ours, yardsticks)
        publish("speed", rows, arguments.write)
        staged = [sys.executable, HERE / "staged_scan.py"]
        rows = [stages(name, run([*staged, scratch / name, sitcom])) for name in EMBEDDERS]
    publish("stages", rows, arguments.write)


if __name__ == "__main__":
    main()
