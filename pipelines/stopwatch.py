"""Timing functions and whole processes."""

import os
import subprocess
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


def run(command: Sequence[object], repeats: int = 1) -> Run:
    """The median run of a command, from its start to its exit. Peak memory assumes Linux."""
    runs = []
    for _ in range(repeats):
        began = time.perf_counter()
        with subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, text=True
        ) as process:
            output = process.stdout.read() if process.stdout else ""
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"failed: {command}")
        runs.append(Run(time.perf_counter() - began, usage.ru_maxrss / 1024, output))
    return sorted(runs, key=lambda each: each.seconds)[repeats // 2]


def best_of(repeats: int, function: Callable[[], object]) -> float:
    """The fewest seconds that a call takes."""
    return min(timeit.repeat(function, number=1, repeat=repeats))
