"""Overlapping the stages of a stream on threads."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")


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
