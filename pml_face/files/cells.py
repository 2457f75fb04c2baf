"""Parsing names, numbers and times, as people type them in a table or after a flag."""

import re

from pml_face.errors import PmlFaceError, UsageError
from pml_face.names import new_name

_DECIMAL = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?")
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)")


class Cells:
    """Text values by column name, with methods that parse and validate them.

    `delimiter` is that of their table, and hints at its decimal mark.
    """

    def __init__(self, cells: dict[str, str], delimiter: str = ",") -> None:
        self.cells, self.delimiter = cells, delimiter

    def error(self, problem: str) -> PmlFaceError:
        """Return the exception to raise for a bad value."""
        return UsageError(problem)

    def has(self, column: str) -> bool:
        """Return whether the column is present and not empty."""
        return bool(self.cells.get(column))

    def text(self, column: str) -> str:
        """Return a cell's text, which must not be empty."""
        if not self.has(column):
            raise self.error(f"{column} is empty; fill it in, or delete the row")
        return self.cells[column]

    def name(self, column: str) -> str:
        """Parse a cell as a person's name."""
        text = self.text(column)
        try:
            return new_name(text)
        except UsageError as error:
            raise self.error(str(error)) from error

    def number(self, column: str, is_signed: bool = False) -> float:
        """Parse a cell as a number with a decimal point or a decimal comma."""
        sign = -1 if is_signed and self.text(column).startswith("-") else 1
        text = self.text(column)[sign < 0 :]
        if not _DECIMAL.fullmatch(text):
            raise self.error(f"{column} is {text!r}, which is not a number such as 12 or 0.5")
        # Semicolons go with decimal commas. There, and only there, a point may group thousands.
        grouping = r"\." if self.delimiter == ";" else ","
        if re.fullmatch(rf"[1-9]\d{{0,2}}{grouping}\d{{3}}", text):
            whole = re.sub(grouping, "", text)
            raise self.error(f"{column} is {text!r}, which is ambiguous; write {whole} or {text}0")
        return sign * float(text.replace(",", "."))

    def seconds(self, column: str) -> float:
        """Parse a cell that holds seconds, m:ss or h:mm:ss, and return seconds."""
        text = self.text(column)
        if clock := _CLOCK.fullmatch(text):
            hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
            return 3600 * hours + 60 * minutes + seconds
        if not _DECIMAL.fullmatch(text):
            raise self.error(f"{column} is {text!r}, which is neither seconds nor h:mm:ss")
        return self.number(column)
