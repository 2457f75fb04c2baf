"""Regenerate the speed tables of docs/speed.md: pml-face beside the usual recipe.

PML_FACE_WEIGHTS must name FaceNet's weights. Run it on an idle machine.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from footage import PML_FACE, grid_gallery, loop
from stopwatch import Run, run
from tables import publish

HERE = Path(__file__).parent
STAGES = ("Decode", "Search", "Follow", "Embed")
DECODE = "import av, sys\nfor frame in av.open(sys.argv[1]).decode(video=0): pass"


def comparison(job: str, ours: Run, yardstick: str, theirs: Run) -> dict[str, object]:
    ratio = theirs.seconds / ours.seconds
    return {
        "Job": job,
        "pml-face": f"{ours.seconds:.1f} s",
        "Yardstick": f"{yardstick}, {theirs.seconds:.1f} s",
        "Ratio": f"{ratio:.1f}× faster" if ratio > 1 else f"{1 / ratio:.1f}× as long",
    }


def stages(name: str, timed: Run) -> dict[str, object]:
    seconds = json.loads(timed.output.splitlines()[-1])
    cells = {stage: f"{seconds[stage]:.2f}" if stage in seconds else "" for stage in STAGES}
    return {"Seconds": name, **cells, "Whole process": f"{timed.seconds:.2f}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--write", action="store_true", help="update the docs")
    arguments = parser.parse_args()
    panel = arguments.data / "scenes/panel.mp4"
    clip = max((arguments.data / "grid/people/s1").iterdir())

    def usual(video: Path) -> Run:
        return run(
            [sys.executable, HERE / "usual_recipe.py", video, os.environ["PML_FACE_WEIGHTS"]], 3
        )

    with TemporaryDirectory() as scratch:
        model, gallery = Path(scratch, "grid.pml"), Path(scratch, "gallery.csv")
        # This also exports the networks, which happens once on each machine.
        run(
            [
                *PML_FACE,
                "train",
                grid_gallery(arguments.data, gallery),
                "--out",
                model,
                "--no-cache",
            ]
        )
        long = loop(panel, Path(scratch, "long.mp4"), 300)

        def ours(command: str, video: Path, repeats: int = 3) -> Run:
            return run([*PML_FACE, command, model, video, "--no-cache"], repeats)

        recipe, decoding = usual(panel), run([sys.executable, "-c", DECODE, long])
        rows = [
            comparison("`scan`, 12 s of 720p", ours("scan", panel), "usual recipe", recipe),
            comparison(
                "`classify`, a 3 s clip", ours("classify", clip), "usual recipe", usual(clip)
            ),
            comparison("`scan`, 5 min of 720p", ours("scan", long, 1), "decoding alone", decoding),
        ]
        staged = run([sys.executable, HERE / "staged_scan.py", model, panel], 3)
    publish("speed", rows, arguments.write)
    publish("stages", [stages("Usual recipe", recipe), stages("pml-face", staged)], arguments.write)


if __name__ == "__main__":
    main()
