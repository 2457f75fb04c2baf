"""The demo command."""

import io
import json as json_text
import shlex
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

from pml_face.cli import console
from pml_face.cli.options import Force, Json

#: Runs one of the other commands, and returns its exit status.
Runner = Callable[[list[str]], int]


def command(run: Runner) -> Callable[..., int]:
    """Return the `demo` command, which calls the other commands through `run`."""

    def demo(*, out: Path = Path("pml-face-demo"), force: Force = False, json: Json = False) -> int:
        """Make a few videos from shipped photos, then train, evaluate, classify, scan and index.

        Parameters
        ----------
        out
            The folder to write (default pml-face-demo).
        """
        return _demonstrate(run, out, force, json)

    return demo


def _demonstrate(run: Runner, out: Path, force: bool, json: bool) -> int:
    from pml_face.cli.demo_data import NOTICE, make_demo

    console.remark(NOTICE)
    made, model = make_demo(out, force), out / "people.pml"
    archive = out / "videos.pmla"
    forcing = ["--force"] if force else []
    commands = [
        ["train", made.people, "--embedder", "hog", "--out", model, *forcing],
        ["evaluate", made.people, "--embedder", "hog", "--gallery-clips", "2", "--splits", "3"],
        ["classify", model, made.probe, "--top", "3"],
        ["scan", model, made.scene, "--report", out / "scan.html", *forcing],
        ["index", archive, made.scene, made.people, "--embedder", "hog"],
        ["find", archive, made.probe, "--top", "6"],
    ]
    results = []
    for parts in commands:
        arguments = list(map(console.as_argument, parts))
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
        console.say("To name the faces in the app (it needs the extra `serve`), run:")
        console.say(shlex.join(["pml-face", "serve", console.as_argument(archive)]), "bold")
    return 0
