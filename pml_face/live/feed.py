"""Sampling of a live source's frames at a steady rate, which drops frames that are late."""

import math
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing

from pml_face.live.sources import Arrival
from pml_face.media import Frame

_QUEUE_SIZE, _LONGEST_WAIT = 2, 0.3  # frames, and seconds


class Feed:
    """An iterable of one connection's frames, read by a background thread.

    Frame times count from `first_time`. A frame is late if it is behind the wall clock. So a source
    that is faster than real time, such as a file through a pipe, loses no frames as long as the
    consumer keeps up with real time.
    """

    def __init__(
        self, arrivals: Generator[Arrival, None, None], fps: float, first_time: float
    ) -> None:
        self._arrivals, self._fps, self._first_time = arrivals, fps, first_time
        self._frames: deque[Frame] = deque()
        self._changed = threading.Condition()
        self._zero = math.inf  # the clock's reading at which a frame of time 0 was due
        self._is_over, self._error = False, list[BaseException]()

    def __iter__(self) -> Iterator[Frame]:
        reader = threading.Thread(target=self._read, name="live", daemon=True)
        reader.start()
        try:
            while frame := self._take():
                yield frame
        finally:
            self._end()
            reader.join(timeout=1)  # it may be waiting for a silent source
        if self._error:
            raise self._error[0]

    def _take(self) -> Frame | None:
        with self._changed:
            was_empty = not self._frames
            while not (self._frames or self._is_over):
                self._changed.wait(timeout=0.5)  # on Windows, Ctrl-C does not end an endless wait
            if not self._frames:
                return None
            if was_empty or self._zero == math.inf:  # no frame can be more recent than this one
                self._zero = time.monotonic() - self._frames[-1].time
            while len(self._frames) > 1 and self._seconds_until_late(self._frames[0]) <= 0:
                self._frames.popleft()
            self._changed.notify_all()
            return self._frames.popleft()

    def _read(self) -> None:
        origin, taken = None, -1
        try:
            with closing(self._arrivals):
                for at, picture in self._arrivals:
                    origin = at if origin is None else origin
                    if self._is_over:
                        return
                    if (tick := math.floor((at - origin) * self._fps + 1e-3)) > taken:
                        taken, start = tick, self._first_time + at - origin
                        self._offer(Frame(picture(), start, start + 1 / self._fps))
        except BaseException as error:  # raised again in the thread that reads the feed
            self._error.append(error)
        finally:
            self._end()

    def _offer(self, frame: Frame) -> None:
        with self._changed:
            while len(self._frames) >= _QUEUE_SIZE and not self._is_over:
                if (remaining := self._seconds_until_late(self._frames[0])) <= 0:
                    self._frames.popleft()
                else:
                    self._changed.wait(min(remaining, 1))
            self._frames.append(frame)
            self._changed.notify_all()

    def _seconds_until_late(self, frame: Frame) -> float:
        """Return the seconds until this frame is late."""
        return self._zero + frame.time + _LONGEST_WAIT - time.monotonic()

    def _end(self) -> None:
        with self._changed:
            self._is_over = True
            self._changed.notify_all()
