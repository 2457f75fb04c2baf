"""The demo command."""

import io
import json as json_text
import shlex
from contextlib import redirect_stdout
from pathlib import Path

from pml_face.cli import console
from pml_face.cli.options import Force, Json


def demo(*, out: Path = Path("pml-face-demo"), force: Force = False, json: Json = False) -> int:
    """Make a few videos from shipped photos, then train, evaluate, classify and scan.

    Parameters
    ----------
    out
        The folder to write (default pml-face-demo).
    """
    from pml_face.cli.app import run
    from pml_face.demo import NOTICE, make_demo

    console.remark(NOTICE)
    made, model = make_demo(out, force), out / "people.pml"
    forcing = ["--force"] if force else []
    commands = [
        ["train", made.people, "--embedder", "hog", "--out", model, *forcing],
        ["evaluate", made.people, "--embedder", "hog", "--gallery-clips", "2", "--splits", "3"],
        ["classify", model, made.probe, "--top", "3"],
        ["scan", model, made.scene, "--report", out / "scan.html", *forcing],
    ]
    results = []
    for command in commands:
        arguments = [
            f"./{part}" if isinstance(part, Path) and str(part)[0] == "-" else str(part)
            for part in command
        ]
        line = shlex.join(["pml-face", *arguments])
        if json:
            with redirect_stdout(io.StringIO()) as printed:
                status = run([*arguments, "--json"])
            results.append({"command": line, "result": json_text.loads(printed.getvalue())})
        else:
            console.say()
            console.say(f"$ {line}", "bold")
            status = run(arguments)
        if status:
            return status
    if json:
        console.show_json({"notice": NOTICE, "expected": made.probe_person, "steps": results})
    else:
        console.say()
        console.say(f"{made.probe.name} was made from unseen photos of {made.probe_person}.")
        console.say(f"Open {out / 'scan.html'} to see who appears when.")
    return 0
