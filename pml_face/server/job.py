"""The runner of the server's background jobs, which index a folder or redact a file."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from pml_face import progress
from pml_face.errors import DataError, PmlFaceError
from pml_face.names import printable

log = logging.getLogger(__name__)


class _HasState(Protocol):
    @property
    def state(self) -> str: ...


Status = TypeVar("Status", bound=_HasState)


@dataclass(frozen=True)
class Step:
    """One step of a running job.

    `share` is the fraction that is done, from 0 to 1, or None if the total is not known.
    """

    title: str
    share: float | None


class Cancelled(BaseException):
    """Raised in a cancelled job's thread when it next reports progress.

    Like `KeyboardInterrupt` it is no `Exception`, so it is not taken for a fault of the file.
    """


class Job(ABC, Generic[Status]):
    """A runner of one cancellable job at a time, on a background thread.

    `status` is what clients poll. It is immutable and is replaced whole, so reading it needs no
    lock. Its `state` is "running" until the job has ended. A subclass starts its work with
    `_launch`, and updates `status` in the `_on_...` methods, which run on the job's thread.
    """

    def __init__(self, idle: Status) -> None:
        self.status = idle
        self._lock, self._is_cancelled = threading.Lock(), False
        #: The steps under way, outermost first.
        self._steps: tuple[Step, ...] = ()

    @property
    def is_running(self) -> bool:
        return self.status.state == "running"

    @contextmanager
    def while_idle(self) -> Iterator[None]:
        """Keep any job from starting during the block. Raise `DataError` if one is running."""
        with self._lock:
            if self.is_running:
                raise DataError(self._busy_message())
            yield

    def cancel(self) -> Status:
        """Ask the running job to stop, and return its status without waiting for that."""
        self._is_cancelled = True
        return self.status

    def _launch(self, running: Status, work: Callable[[], Status]) -> Status:
        """Start `work`, which returns the final status. Call this inside `while_idle`."""
        self.status, self._is_cancelled, self._steps = running, False, ()
        name = type(self).__name__
        threading.Thread(target=self._run, args=(work,), name=name, daemon=True).start()
        return running

    @abstractmethod
    def _busy_message(self) -> str:
        """Return the error message for a request that must wait for the running job."""

    @abstractmethod
    def _on_progress(
        self, steps: tuple[Step, ...], title: str, done: float, total: float | None
    ) -> None:
        """Record that the innermost of `steps`, opened as `title`, has `done` of its `total`."""

    def _on_step_end(self, steps: tuple[Step, ...]) -> None:
        """Record that a step has ended and `steps` remain. By default the status is unchanged."""

    @abstractmethod
    def _on_cancelled(self) -> None:
        """Record that the job has stopped on request."""

    @abstractmethod
    def _on_failure(self, reason: str) -> None:
        """Record that the job has failed, with its reason in one line."""

    def _run(self, work: Callable[[], Status]) -> None:
        try:
            with progress.shown_by(self._step):
                self.status = work()
        except Cancelled:
            self._on_cancelled()
        except Exception as error:  # no caller is left to report it
            log.debug("%s failed", type(self).__name__, exc_info=True)
            reason = str(error) if isinstance(error, PmlFaceError | OSError) else repr(error)
            self._on_failure(printable(reason))

    @contextmanager
    def _step(self, title: str, total: float | None) -> Iterator[progress.Update]:
        outer = self._steps

        def update(done: float) -> None:
            if self._is_cancelled:
                raise Cancelled
            share = min(done / total, 1) if total else None
            self._steps = steps = (*outer, Step(printable(Path(title).name), share))
            self._on_progress(steps, title, done, total)

        update(0)
        try:
            yield update
        finally:
            self._steps = outer
            self._on_step_end(outer)
