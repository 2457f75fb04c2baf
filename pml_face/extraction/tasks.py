"""Splitting uncached footage into tasks, and dividing the CPU cores among them."""

import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from pml_face.errors import ClipError, confined_to
from pml_face.extraction.segment_source import SegmentSource
from pml_face.extraction.workers import WorkerPool, run_each
from pml_face.media.files import pictures_in
from pml_face.networks.device import usable_cores

# In seconds of footage. A process takes as long to start as about 15 of them take to read. That
# repays itself slowly on the few cores that one process can use, and at once beyond them.
_WORTH_A_PROCESS, _WORTH_AN_IDLE_CORE = 120.0, 25.0
_FOR_OPENING, _FOR_A_PICTURE = 1.0, 0.5  # the seconds of video that take as long
_CORES_OF_ONE_PROCESS = 3
# The seconds of footage for each core at which a GPU has made up for its start, with room to spare
# for small frames with few faces. pipelines/gpu.py times jobs on either side of it.
SECONDS_WORTH_A_GPU = 120.0
_MOST_TASKS_FOR_A_CLIP = 10_000  # a damaged header can claim years


@dataclass(frozen=True)
class Task:
    """One worker's unit of work: a clip's segments from `first` up to `stop` or its end."""

    source: SegmentSource
    first: int
    stop: int | None
    seconds: float


def plan(source: SegmentSource) -> list[Task]:
    """Return one task for each uncached segment, or a single task if the clip cannot seek."""
    segments, entry = source.segments, source.entry
    seconds, can_seek = _measure(source)
    count = min(math.ceil(seconds / segments.seconds), _MOST_TASKS_FOR_A_CLIP) if can_seek else 1
    if count <= 1:
        return [Task(source, 0, None, seconds + _FOR_OPENING)]
    # The last is left open, as a header's duration is only a claim.
    stops = [*range(1, count), None]
    tasks = [Task(source, first, stop, seconds / count) for first, stop in enumerate(stops)]
    return [task for task in tasks if not (entry and entry.has(task.first))] or tasks[-1:]


def share_cores(tasks: list[Task], jobs: int | None) -> tuple[int, int]:
    """Return how many tasks to run at once, and how many threads each may use."""
    cores = usable_cores()
    each = _WORTH_AN_IDLE_CORE if cores > _CORES_OF_ONE_PROCESS else _WORTH_A_PROCESS
    worthwhile = int(sum(task.seconds for task in tasks) / each)
    jobs = max(1, min(len(tasks), jobs or min(cores, worthwhile)))
    return jobs, max(1, cores // jobs)


def is_worth_a_gpu(tasks: list[Task]) -> bool:
    """Return whether a GPU would finish these tasks sooner than the CPU, despite its start."""
    return sum(task.seconds for task in tasks) >= SECONDS_WORTH_A_GPU * usable_cores()


def delegate(tasks: list[Task], pool: WorkerPool | None) -> Generator[None, None, None]:
    """Assign the tasks to a worker pool, and return a generator that runs them.

    Each step of it passes one result to its `SegmentSource`. With no pool, it is empty.
    """

    def deliveries() -> Generator[None, None, None]:
        if pool:
            calls = {
                task: partial(
                    pool.observe, task.source.segments.clip.absolute(), task.first, task.stop
                )
                for task in tasks
            }
            with closing(run_each(pool.open_pool, calls, pool.at_once)) as outcomes:
                for task, outcome in outcomes:
                    task.source.receive(task.first, outcome)
                    yield

    for task in tasks if pool else ():
        task.source.awaited.add(task.first)
    return deliveries()


def _measure(source: SegmentSource) -> tuple[float, bool]:
    """Return the clip's rough cost in seconds of video, and whether a worker can seek in it."""
    clip = source.segments.clip
    try:
        with confined_to(clip.name):
            if clip.path and clip.path.is_dir():
                return _FOR_A_PICTURE * len(pictures_in(clip.path)), False
            if clip.path is None or clip.is_stills:
                return 0, False
            with clip.open_video() as video:
                seconds = min(video.duration or 0, clip.end or math.inf) - (clip.start or 0)
                return max(seconds, 0), seconds > source.segments.seconds and video.has_one_clock()
    except ClipError:  # reading it will say why
        return 0, False
