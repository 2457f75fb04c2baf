"""Spreading clips over local processes or a Dask cluster, behind one executor interface."""

import logging
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    wait,
)
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import cv2

from pml_face.errors import ClipError, ResourceError, UnreadableClipError, WeightsError
from pml_face.faces import Encoder, FaceFinder, TrackBatch
from pml_face.faces.device import choose_device
from pml_face.media import Clip
from pml_face.settings import Extraction

log = logging.getLogger(__name__)

_CONNECTION_TIMEOUT = 10  # seconds
_KILLED = "the process that read it died; if memory ran out, lower --jobs or raise --min-face"

Key = TypeVar("Key")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Recipe:
    """All that another process needs to find the same tracks."""

    settings: Extraction
    weights: tuple[tuple[str, str], ...]
    cropped: bool
    device: str

    def finder(self, threads: int | None = None) -> FaceFinder:
        device = choose_device(self.device, threads)
        encoder = Encoder.named(self.settings, device, dict(self.weights))
        return FaceFinder(self.settings, encoder, device, self.cropped)


def find_tracks(
    recipe: Recipe, fingerprints: dict[str, str], threads: int, clip: Clip
) -> list[TrackBatch]:
    """One worker's task."""
    if clip.path and not clip.path.exists():
        raise ResourceError(f"a worker cannot see {clip.path}; workers need the same paths")
    finder = _finder(recipe, threads, tuple(fingerprints.items()))
    kept = []
    for batch in finder.tracks(clip):
        if batch.tracks:
            kept.append(batch)
    return [*kept, batch]


@lru_cache(maxsize=1)
def _finder(recipe: Recipe, threads: int, fingerprints: tuple[tuple[str, str], ...]) -> FaceFinder:
    cv2.setNumThreads(threads)
    finder = recipe.finder(threads)
    if finder.encoder.fingerprints() != dict(fingerprints):
        raise WeightsError("a worker has other weights than this machine; give it the same files")
    return finder


def run_each(
    open_pool: Callable[[], AbstractContextManager[Executor]],
    tasks: Mapping[Key, Callable[[], Result]],
    at_once: int,
) -> Generator[tuple[Key, Result | ClipError], None, None]:
    """Each task's result or error, as it arrives. A task that kills its process stops no other.

    A death takes down all the tasks in hand, so each of them is run again by itself.
    """
    waiting = deque(tasks)
    while waiting:
        running: dict[Future[Result], Key] = {}
        with open_pool() as pool, suppress(BrokenExecutor):
            while waiting or running:
                while waiting and len(running) < at_once:
                    future = pool.submit(tasks[waiting[0]])
                    running[future] = waiting.popleft()
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    outcome = _outcome(future)
                    yield running.pop(future), outcome
        for key in running.values():
            if len(running) == 1:
                yield key, UnreadableClipError("", _KILLED)
            else:
                yield from run_each(open_pool, {key: tasks[key]}, 1)


def _outcome(future: Future[Result]) -> Result | ClipError:
    error = future.exception()
    if type(error).__name__ == "KilledWorker":  # Dask has tried it on several workers
        return UnreadableClipError("", _KILLED)
    return error if isinstance(error, ClipError) else future.result()


@contextmanager
def local_processes(jobs: int, threads: int) -> Iterator[Executor]:
    import loky

    limits = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "OPENBLAS", "MKL")}
    pool = loky.ProcessPoolExecutor(jobs, initializer=_obey, initargs=(os.getpid(),), env=limits)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def dask_cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError as error:
        raise ResourceError("--scheduler needs the extra: pip install '.[cluster]'") from error
    try:
        client = Client(address, timeout=_CONNECTION_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ResourceError(f"no Dask scheduler answers at {address}") from error
    with client:
        if not client.nthreads():
            log.warning("The cluster at %s has no workers yet; waiting for one", address)
        try:
            yield client.get_executor(pure=False)
        except CancelledError as error:
            raise ResourceError(f"the cluster at {address} failed; run again to go on") from error


def _obey(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
