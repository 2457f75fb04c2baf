"""Worker pools on local processes or a Dask cluster, behind one interface."""

import logging
import multiprocessing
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
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits

from pml_face.errors import ClipError, ResourceError, UnreadableClipError, UsageError, WeightsError
from pml_face.faces import Encoder
from pml_face.faces.custom_networks import CustomDetector, CustomEmbedder
from pml_face.faces.detectors import Detector
from pml_face.media import Clip, nvdec
from pml_face.networks.device import Device, worker_environment
from pml_face.networks.gpu_client import or_cpu
from pml_face.settings import STAGES, Extraction, Reading, is_own
from pml_face.tracking.finder import FaceFinder, make_detector
from pml_face.tracking.observation import Observation

log = logging.getLogger(__name__)

_CONNECTION_TIMEOUT = 10  # seconds
MOST_ON_A_CLUSTER = 2000  # tasks
_QUEUED_FOR_A_JOB = 8  # tasks, which keep a worker busy while the parent names a window of tracks
_WORKERS_FOR_A_GPU_DECODER = 2
_KILLED = "the process that read it died; if memory ran out, lower --jobs or raise --min-face"

Key = TypeVar("Key")
Result = TypeVar("Result")


@dataclass(frozen=True)
class FinderSpec:
    """A picklable description from which another process builds the same `FaceFinder`."""

    settings: Extraction
    weights: tuple[tuple[str, str], ...]
    cropped: bool
    device: Device

    def finder(self, threads: int | None = None, own: Reading | None = None) -> FaceFinder:
        """Build the `FaceFinder`, with any custom detector or embedder that `own` holds."""
        device, weights = or_cpu(replace(self.device, threads=threads)), dict(self.weights)
        settings, shared = self.settings, device.single()
        for stage in STAGES:
            if getattr(own, f"own_{stage}", None) and not is_own(name := getattr(settings, stage)):
                raise UsageError(
                    f"this model's {stage} is {name}, and no object can take its place"
                )
        if is_own(settings.embedder):
            encoder = Encoder(
                {settings.embedder: CustomEmbedder(_custom_object(settings, "embedder", own))}
            )
        else:
            encoder = Encoder.named(settings, shared, weights)
        if is_own(settings.detector):
            detector: Detector = CustomDetector(_custom_object(settings, "detector", own))
        else:
            detector = make_detector(settings, shared, weights.get(settings.detector))
            detector.needs_exact_landmarks = not encoder.knows_faces
        return FaceFinder(settings, encoder, device, None if self.cropped else detector)


def _custom_object(settings: Extraction, stage: str, reading: Reading | None) -> object:
    if (own := getattr(reading, f"own_{stage}", None)) is None:
        raise UsageError(
            f"this model was trained with an object as its {stage} ({getattr(settings, stage)}); "
            f"use it from Python, with Recognizer.load(path, {stage}=...)"
        )
    return own


@dataclass(frozen=True)
class WorkerPool:
    """How to open an executor, how many tasks to submit at once, and what each task calls."""

    open_pool: Callable[[], AbstractContextManager[Executor]]
    at_once: int
    observe: Callable[[Clip, int, int | None], list[Observation]]


def on_processes(
    jobs: int, threads: int, spec: FinderSpec, fingerprints: dict[str, str]
) -> WorkerPool:
    """Return a pool of `jobs` local processes, each with its own networks and `threads`."""
    observe = partial(observe_in_worker, spec, fingerprints, threads)
    return WorkerPool(partial(local_processes, jobs, threads), _QUEUED_FOR_A_JOB * jobs, observe)


def on_cluster(address: str, spec: FinderSpec, fingerprints: dict[str, str]) -> WorkerPool:
    """Return a pool of the workers of the Dask cluster at `address`."""
    observe = partial(observe_in_worker, spec, fingerprints, 1)
    return WorkerPool(partial(dask_cluster, address), MOST_ON_A_CLUSTER, observe)


def observe_in_worker(
    spec: FinderSpec,
    fingerprints: dict[str, str],
    threads: int,
    clip: Clip,
    first: int,
    stop: int | None,
) -> list[Observation]:
    """Return the observations of a clip's segments, in a worker process."""
    check_visible(clip)
    finder = _finder(spec, threads, tuple(fingerprints.items()))
    if finder.device.decodes:
        with suppress(ClipError):
            observations = list(finder.observe(clip, first, stop))
            if not any(each.warnings for each in observations):
                return observations
        # A GPU's decoder that fails looks like a damaged file, so software has the last word.
        finder = replace(finder, device=replace(finder.device, decodes=False))
    return list(finder.observe(clip, first, stop))


def run_in_worker(
    spec: FinderSpec,
    fingerprints: dict[str, str],
    job: Callable[[FaceFinder, Path], Result],
    path: Path,
) -> Result:
    """Run `job` on a file in a worker process, with that process's `FaceFinder`."""
    check_visible(Clip(path))
    return job(_finder(spec, 1, tuple(fingerprints.items())), path)


def check_visible(clip: Clip) -> None:
    """Raise `UnreadableClipError` if the clip's path does not exist on this worker."""
    if clip.path and not clip.path.exists():
        reason = "a worker cannot see it; workers need the same paths"
        raise UnreadableClipError(clip.name, reason)


@lru_cache(maxsize=1)
def _finder(
    spec: FinderSpec, threads: int, fingerprints: tuple[tuple[str, str], ...]
) -> FaceFinder:
    cv2.setNumThreads(1)
    # A GPU decodes no faster for more processes, and each of them takes it time and memory.
    rank = multiprocessing.current_process().name.rpartition("-")[2]
    decodes = spec.device.server is not None and int(rank) % _WORKERS_FOR_A_GPU_DECODER == 0
    if decodes:  # while the GPU server starts
        nvdec.first_decoder(spec.device.index)
    finder = replace(spec, device=replace(spec.device, decodes=decodes)).finder(threads)
    if finder.fingerprints() != dict(fingerprints):
        raise WeightsError("a worker has other weights than this machine; give it the same files")
    return finder


def run_each(
    open_pool: Callable[[], AbstractContextManager[Executor]],
    tasks: Mapping[Key, Callable[[], Result]],
    at_once: int,
) -> Generator[tuple[Key, Result | ClipError], None, None]:
    """Run the tasks on a pool, and yield each key with its result or error as it finishes.

    A task that kills its process stops no other. A dead process breaks all running tasks, so they
    are run again in halves, until the one at fault runs alone.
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
        broken = list(running.values())
        if len(broken) == 1:
            yield broken[0], UnreadableClipError("", _KILLED)
        else:
            for half in (broken[: len(broken) // 2], broken[len(broken) // 2 :]):
                yield from run_each(open_pool, {key: tasks[key] for key in half}, at_once)


def _outcome(future: Future[Result]) -> Result | ClipError:
    error = future.exception()
    if type(error).__name__ == "KilledWorker":  # Dask has tried it on several workers
        return UnreadableClipError("", _KILLED)
    return error if isinstance(error, ClipError) else future.result()


@contextmanager
def local_processes(jobs: int, threads: int) -> Iterator[Executor]:
    """Open a process pool whose workers are killed on exit."""
    import loky

    pool = loky.ProcessPoolExecutor(
        jobs, initializer=_init_worker, initargs=(os.getpid(),), env=worker_environment(threads)
    )
    earlier = set(threading.enumerate())
    try:
        # The workers fill the cores, so this process's BLAS threads would only wait for each other.
        with threadpool_limits(1):
            yield pool
    finally:
        pool.shutdown(kill_workers=True)
        # loky does not wait for the thread that frees its semaphores, and then reports them leaked.
        for thread in set(threading.enumerate()) - earlier:
            if thread.name == "QueueFeederThread":
                thread.join(timeout=1)


@contextmanager
def dask_cluster(address: str) -> Iterator[Executor]:
    """Connect to a Dask scheduler, and yield its executor."""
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


def _init_worker(parent: int) -> None:
    """Set up a worker process to leave Ctrl-C and warnings to its parent, and to exit with it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    logging.disable(logging.WARNING)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        # A library's lock then has no name, which a killed worker would leave behind as a leak.
        multiprocessing.set_start_method("fork", force=True)
        threading.Thread(target=watch, daemon=True).start()
