"""Overlapping the stages of a stream on threads."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_READERS = 6  # threads. More would only wait for the interpreter lock


@contextmanager
def local_threads(count: int) -> Iterator[Executor]:
    """Open a thread pool whose pending tasks are cancelled on exit."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def prefetched(items: Iterable[Item], count: int) -> Iterator[Item]:
    """Yield the items, prefetching `count` of them so that their work is under way."""
    drawn: deque[Item] = deque()
    for item in items:
        drawn.append(item)
        if len(drawn) > count:
            yield drawn.popleft()
    yield from drawn


def threaded_map(
    read: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """Yield `read(item)` in order, from threads that work a few items ahead, as on many files."""
    with local_threads(_READERS) as pool:
        for future in prefetched((pool.submit(read, item) for item in items), 2 * _READERS):
            yield future.result()
