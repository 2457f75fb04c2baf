"""Spreading clips over local processes or a Dask cluster, behind one executor interface."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import cv2

from pml_face.errors import ResourceError, WeightsError
from pml_face.faces import Encoder, FaceFinder, TrackBatch
from pml_face.faces.device import choose_device
from pml_face.media import Clip
from pml_face.settings import Extraction

log = logging.getLogger(__name__)

_CONNECTION_TIMEOUT = 10  # seconds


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


@contextmanager
def local_processes(jobs: int, threads: int) -> Iterator[Executor]:
    import loky

    limits = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "OPENBLAS", "MKL")}
    pool = loky.ProcessPoolExecutor(jobs, initializer=_obey, initargs=(os.getpid(),), env=limits)
    try:
        yield pool
    except loky.BrokenProcessPool as error:
        raise ResourceError("a worker process died; if memory ran out, lower --jobs") from error
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def dask_cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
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
        except (KilledWorker, CancelledError) as error:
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
