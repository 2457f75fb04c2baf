"""Timing functions and whole processes."""

import subprocess
import sys
import time
import timeit
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


class Stopwatch:
    """Adds up the CPU seconds that wrapped functions take in their own threads, by stage."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    def timed(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapped(*arguments: Any) -> Any:
            began = time.thread_time()
            try:
                return function(*arguments)
            finally:
                self.seconds[stage] += time.thread_time() - began

        return wrapped


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_megabytes: float
    output: str


# A process inherits its parent's peak memory, so a small one starts the command and measures it.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print("\\n", time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def run(command: Sequence[object], repeats: int = 1) -> Run:
    """The median run of a command, from its start to its exit. Peak memory assumes Linux."""
    runs, launching = [], [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    for _ in range(repeats):
        done = subprocess.run(launching, stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            raise SystemExit(f"failed: {command}")
        output, seconds, kilobytes = done.stdout.rsplit(" ", 2)
        runs.append(Run(float(seconds), int(kilobytes) / 1024, output))
    return sorted(runs, key=lambda each: each.seconds)[repeats // 2]


def best_of(repeats: int, function: Callable[[], object]) -> float:
    """The fewest seconds that a call takes."""
    return min(timeit.repeat(function, number=1, repeat=repeats))
