"""Progress reporting for long jobs. Nothing is shown unless a caller installs a display."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")
#: Called with the amount of work done so far.
Update: TypeAlias = Callable[[float], None]
Display: TypeAlias = Callable[[str, float | None], AbstractContextManager[Update]]

_display: ContextVar[Display] = ContextVar(
    "display", default=lambda title, total: nullcontext(lambda done: None)
)


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Send the progress of all work inside the block to `display(title, total)`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def task(title: str, total: float | None = None) -> AbstractContextManager[Update]:
    """Open a job whose progress is reported by calling the value of the `with` block."""
    return _display.get()(title, total)


def steps(items: Iterable[Item], title: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, reporting each as one step."""
    with task(title, len(items) if isinstance(items, Sized) else total) as update:
        for done, item in enumerate(items, start=1):
            yield item
            update(done)
