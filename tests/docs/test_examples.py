"""The README and the getting-started page work as typed, from an empty folder.

Each `sh` and `python` block is run in order. A `text` block shows lines that the block before it
must have printed.
"""

import os
import re
import shlex

import pytest

from tests.support.manual import ROOT, code_blocks
from tests.support.serving import Server

#: The commands that make the environment in which this test is already running.
INSTALLING = (
    ["python3", "-m", "venv"],
    [".", ".venv/bin/activate"],
    ["pip", "install"],
    ["pytest"],
)


def commands(block):
    for line in block.splitlines():
        for command in line.split(" && "):
            if words := shlex.split(command, comments=True):
                yield words


def run(words, cli):
    """Run one command, and return what it printed. An unknown program fails the test."""
    match words:
        case ["cd", folder]:
            os.chdir(folder)
        case ["pml-face", "serve", *arguments]:
            # It would run for ever, so it gets a free port and one request.
            with Server(*arguments) as server:
                assert server.client.get("/api/health").is_success
        case ["pml-face", *arguments]:
            outcome = cli(*arguments)
            assert outcome.status == 0, f"{shlex.join(words)}\n{outcome.err}"
            return outcome.out
        case _:
            assert any(words[: len(each)] == each for each in INSTALLING), f"cannot run {words}"
    return ""


def comparable_lines(output):
    """Without rules and padding, and what varies by processor: distances and the clearest frame."""
    varying = r"\b\d\.\d{2,}\b|\S+ \d:\S+ (left|centre|right)"
    masked = re.sub(varying, "#", output.replace("─", ""))
    return {" ".join(line.split()) for line in masked.splitlines() if line.strip()}


def follow(page, cli, capsys):
    printed = ""
    for language, block in code_blocks(page):
        if language == "sh":
            printed = "".join(run(words, cli) for words in commands(block))
        elif language == "python":
            capsys.readouterr()
            exec(compile(block, page.name, "exec"), {})
            printed = capsys.readouterr().out
        else:
            assert language == "text", f"cannot run a block in {language!r}"
            assert comparable_lines(block) <= comparable_lines(printed), printed


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", ["README.md", "docs/getting-started.md"])
def test_the_page_works_as_typed(page, models, empty_folder, monkeypatch, cli, capsys):
    monkeypatch.setenv("PML_FACE_MODELS", str(models))
    follow(ROOT / page, cli, capsys)
    assert (empty_folder / "pml-face-demo/faces.pml").exists()


@pytest.mark.parametrize(
    "text",
    [
        "```sh\npml-face info missing.pml\n```",
        "```sh\npip install . && pml-face train --no-such-flag\n```",
        "```sh\npml-fase demo\n```",
        "```python\nprint('Ada')\n```\n\n```text\nGrace\n```",
    ],
)
def test_a_wrong_example_fails(text, empty_folder, cli, capsys):
    (page := empty_folder / "page.md").write_text(text, "utf-8")
    with pytest.raises(AssertionError):
        follow(page, cli, capsys)
