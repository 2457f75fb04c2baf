"""Reading and writing CSV files, as spreadsheets save and open them."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import quote, unquote_to_bytes

from pml_face.errors import DataError
from pml_face.files.cells import Cells
from pml_face.files.storage import replacing
from pml_face.settings import not_one_of

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER = 20
_FORMULA = re.compile(r"'*\s*[=+\-@]|[\t\r]")
# Line breaks and their like, space at either end, and bytes that are not UTF-8.
_LOST_IN_A_CELL = re.compile(r"[\x00-\x1f\x85\u2028\u2029\ud800-\udfff]|^\s|\s\Z")


@dataclass(frozen=True)
class Row(Cells):
    """One row of a CSV file, whose parsing errors name the file and the line."""

    file: Path
    line: int
    cells: dict[str, str]
    delimiter: str

    def error(self, problem: str) -> DataError:
        return DataError(f"{self.file}, line {self.line}: {problem}")

    def path(self, column: str, folder: Path | None = None) -> Path:
        """Parse a cell as a path relative to `folder`, or by default to the CSV file.

        Both kinds of slash and both Unicode forms of accents are tried.
        """
        text = self.text(column)
        spellings = [text, text.replace("\\", "/")]
        spellings += [unicodedata.normalize(form, spellings[1]) for form in ("NFC", "NFD")]
        spellings.append(os.fsdecode(unquote_to_bytes(text)))  # see `relative_to_table`
        paths = [(folder or self.file.parent) / spelling for spelling in spellings]
        return next((path for path in paths if os.path.lexists(path)), paths[1])


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """Return the non-empty rows of a CSV file.

    The header is the first line that names all the required columns.
    """
    text = _read_text(path)
    delimiter, header_line, header = _find_header(path, text, required)
    _check_header(f"{path}, line {header_line}", header, [*required, *optional])
    lines = io.StringIO(text, newline="").readlines()[header_line:]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, line = [], header_line + 1
    try:
        for record in reader:
            cells = [_unescape_formula(cell.strip()) for cell in record]
            row = Row(path, line, dict(zip(header, cells, strict=False)), delimiter)
            if any(cells[len(header) :]):
                raise row.error(f"more cells than columns; quote any that holds {delimiter!r}")
            if any("\n" in row.cells.get(column, "") for column in [*required, *optional]):
                raise row.error("a cell runs over several lines; is a closing quote missing?")
            if any(cells) and [cell.lower() for cell in cells] != header:
                rows.append(row)
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{path}, line {line}: {error}") from error
    if not rows:
        raise DataError(f"{path}: there are no rows under the header")
    return rows


def write_table(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file atomically, in the format of `fill_table`."""
    with replacing(path) as scratch:
        fill_table(scratch, header, rows)


def fill_table(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], encoding: str = "utf-8-sig"
) -> None:
    """Write CSV in place, escaping text that could run as a formula.

    The default encoding has the byte-order mark that spreadsheets need.
    """
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        _write_rows(file, header, rows)


def table_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return the text that `write_table` would write."""
    _write_rows(text := io.StringIO(newline=""), header, rows)
    return "\ufeff" + text.getvalue()


def records_text(kind: type, records: Iterable[Any]) -> str:
    """Return CSV text with one row for each record of the dataclass `kind`."""
    return table_text([each.name for each in fields(kind)], map(astuple, records))


def _write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(file)
    writer.writerow(header)
    writer.writerows([_escape_formula(cell) for cell in row] for row in rows)


def relative_to_table(path: Path, table: str | Path) -> str:
    """Return a path relative to a CSV file, percent-encoding what a cell would lose."""
    text = relative_to_file(path, table)
    if not _LOST_IN_A_CELL.search(text):
        return text
    return re.sub(f"%|{_LOST_IN_A_CELL.pattern}", lambda found: quote(os.fsencode(found[0])), text)


def relative_to_file(path: Path, file: str | Path) -> str:
    """Return a path relative to the folder of `file`, or absolute if on another drive."""
    target = path.absolute().parent.resolve() / path.name
    try:
        return Path(os.path.relpath(target, Path(file).absolute().parent.resolve())).as_posix()
    except ValueError:  # another drive
        return target.as_posix()


def _escape_formula(cell: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def _read_text(path: Path) -> str:
    advice = "not UTF-8 text; save it as 'CSV UTF-8'"
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataError(f"{path}, line {line}: {advice}") from error
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    if "\0" in text:
        raise DataError(f"{path}: {advice}")
    return text


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    """Return the delimiter, the header's line number and its column names."""
    lacking = list(required)
    for number, line in enumerate(text.split("\n")[:_LINES_BEFORE_HEADER], start=1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            header = [cell.strip().lower() for cell in cells]
            if set(required) <= set(header):
                return delimiter, number, header
            lacking = min(lacking, [each for each in required if each not in header], key=len)
    first = text.partition("\n")[0][:60]
    columns = f"column{'s' * (len(lacking) > 1)} {', '.join(lacking)}"
    raise DataError(f"{path}: no header names the {columns}; line 1 is {first!r}")


def _check_header(where: str, header: list[str], known: list[str]) -> None:
    """Reject duplicate columns, and unknown ones that look like a misspelling of ours.

    Other columns are the user's own notes.
    """
    for column in known:
        if header.count(column) > 1:
            raise DataError(f"{where}: there are two columns called {column}")
    missing = [column for column in known if column not in header]
    for column in header:
        if column not in known and any(_resembles(column, ours) for ours in missing):
            unknown = not_one_of("column", column, missing)
            raise DataError(f"{where}: {unknown} (give a column of your own a less similar name)")


def _resembles(typed: str, ours: str) -> bool:
    return re.split(r"[\W_]", typed)[0] == ours or SequenceMatcher(None, typed, ours).ratio() >= 0.8
