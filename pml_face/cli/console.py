"""Terminal output. Results go to standard output, and all else to standard error.

Text from users is never parsed as markup, and cannot send control codes to the terminal.
"""

import io
import json
import logging
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

from pml_face import progress
from pml_face.names import printable, without_secrets

_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PIPE_WIDTH = 10_000
_MOST_ROWS_FOR_RICH = 500  # it fits a table to the terminal, but takes 0.3 ms for each row

_errors = Console(stderr=True, soft_wrap=True)


def allow_any_name() -> None:
    """Switch redirected output to UTF-8, as the locale's encoding may lack a name's letters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def say(message: str = "", style: str = "") -> None:
    """Print a line to standard output."""
    Console(soft_wrap=True).print(_text(message, style))


def remark(message: str, label: str = "", style: str = "") -> None:
    """Print a line to standard error, with any credentials removed."""
    _errors.print(Text.assemble((label, style), _text(without_secrets(message))))


def warn(message: str) -> None:
    remark(message, "Warning: ", "yellow")


def error(message: str) -> None:
    remark(message, "Error: ", "bold red")


def can_ask() -> bool:
    """Return whether the terminal is interactive, so that `ask` can be used."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def ask(question: str) -> str:
    """Prompt the user and return the line typed, or an empty string at the end of input."""
    _errors.print(_text(question), end="")
    return sys.stdin.readline()


def as_argument(part: object) -> str:
    """Format a command-line argument, so that a path starting with `-` is not read as a flag."""
    return f"./{part}" if isinstance(part, Path) and str(part)[0] == "-" else str(part)


def show_json(value: Any) -> None:
    """Print a value as indented JSON, with dataclasses as objects."""
    sys.stdout.write(json.dumps(value, indent=2, default=asdict, allow_nan=False) + "\n")


def show_line(value: Any) -> None:
    """Print a value as one line of JSON, and flush it."""
    sys.stdout.write(json.dumps(value, default=asdict, allow_nan=False) + "\n")
    sys.stdout.flush()


def show_table(rows: Iterable[Mapping[str, object]], numeric: Iterable[str] = ()) -> None:
    """Print a table with a row for each mapping of headings to cells, and truncate no cell."""
    if not (rows := list(rows)):
        return
    right = set(numeric)
    if len(rows) > _MOST_ROWS_FOR_RICH:
        sys.stdout.writelines(f"{line}\n" for line in _aligned(rows, right))
        return
    columns = [
        Column(heading, justify="right" if heading in right else "left", overflow="fold")
        for heading in rows[0]
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for row in rows:
        table.add_row(*(_text(str(cell)) for cell in row.values()))
    Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH).print(table)


def _aligned(rows: list[Mapping[str, object]], right: set[str]) -> Iterator[str]:
    """Yield a table's lines as rich lays them out in a pipe."""
    cells = [[_safe(str(cell)) for cell in row] for row in (rows[0], *(r.values() for r in rows))]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        parts = zip(rows[0], row, gaps, strict=True)
        line = "  ".join(gap + c if heading in right else c + gap for heading, c, gap in parts)
        yield f"{line} "
        if row is cells[0]:
            yield "─" * (cell_len(line) + 1)


@contextmanager
def reporting(debug: bool) -> Iterator[None]:
    """Show the library's log and progress while a command runs."""
    logger, handler, bars = logging.getLogger("pml_face"), _Handler(), _Bars()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG if debug else logging.INFO)
    try:
        with ExitStack() as stack:
            if _errors.is_terminal:
                stack.enter_context(progress.shown_by(bars.task))
                stack.callback(bars.stop)
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        (warn if record.levelno >= logging.WARNING else remark)(record.getMessage())


class _Bars:
    """Progress bars, on screen only while a task is open, so that results print undisturbed."""

    def __init__(self) -> None:
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=_errors,
            transient=True,
            redirect_stdout=False,
        )
        self.stop = self._bars.stop

    @contextmanager
    def task(self, title: str, total: float | None) -> Iterator[progress.Update]:
        task = self._bars.add_task(_text(title).plain[-50:], total=total)
        self._bars.start()
        try:
            yield lambda done: self._bars.update(task, completed=done)
        finally:
            self._bars.remove_task(task)
            if not self._bars.tasks:
                self.stop()


def _text(message: str, style: str = "") -> Text:
    return Text(_safe(message), style)


def _safe(message: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], printable(message))
