"""Which existing files an output may replace: an empty one, or one of its own kind."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pml_face.errors import OutputError

_OPENING_BYTES = 4096


@dataclass(frozen=True)
class OutputKind:
    """A kind of file that pml-face writes. `otherwise` is what to say of any other file."""

    otherwise: str
    recognises: Callable[[Path], bool]

    @classmethod
    def starting_with(cls, otherwise: str, *openings: str) -> "OutputKind":
        """A kind of UTF-8 text file."""
        return cls(
            otherwise, lambda path: opening(path).removeprefix("\ufeff").startswith(openings)
        )

    def check(self, path: str | Path, force: bool = False) -> None:
        """Refuse to write at `path` if that would cost the user a file."""
        path = Path(path)
        if not path.exists():
            return
        if not path.is_file():
            what = "a folder" if path.is_dir() else "a device or a pipe"
            raise OutputError(f"{path} is {what}; name a file to write")
        if not (force or path.stat().st_size == 0 or self.recognises(path)):
            raise OutputError(f"{path} {self.otherwise}; name another file, or pass --force")


def opening(path: Path) -> str:
    """The start of a file, as text."""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(_OPENING_BYTES)
