"""Running the command line."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass

PML_FACE = [sys.executable, "-m", "pml_face"]


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def fails(self, status, *phrases):
        """Whether it ended in one clear line with all the phrases."""
        errors = [line for line in self.err.splitlines() if line.startswith("Error: ")]
        is_clear = len(errors) == 1 and "unexpected" not in errors[0]
        return self.status == status and is_clear and all(p in errors[0] for p in phrases)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def start(*arguments, command=PML_FACE):
    arguments = [*command, *map(str, arguments)]
    return subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True
    )


def after(prelude):
    """The command line, run after some Python."""
    return [
        sys.executable,
        "-c",
        f"{prelude}\nimport runpy; runpy.run_module('pml_face', None, '__main__')",
    ]


def with_room(room):
    """The command line, on a disk that takes no file above this many bytes."""
    return after(f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))")
