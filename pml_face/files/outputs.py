"""Protection against overwriting: an output may replace only our own unchanged files."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pml_face.errors import OutputError
from pml_face.files.digests import file_digest
from pml_face.files.storage import remove_leftovers, replacing

LEDGER = ".pml-face-outputs"


@dataclass(frozen=True)
class OutputKind:
    """A kind of file that pml-face writes, with its rule for replacing an existing one.

    `name` goes into messages and ledgers. `objection` returns why an existing file must stay, or
    None. A kind that has one needs no ledger.
    """

    name: str
    objection: Callable[[Path], str | None] | None = None
    is_private: bool = False

    def check(self, path: str | Path, force: bool = False) -> None:
        """Raise `OutputError` if writing `path` would replace a file that must be kept."""
        Ledger(Path(path).parent).check(Path(path), self, force)

    @contextmanager
    def writing(self, path: str | Path, force: bool = False) -> Iterator[Path]:
        """Yield a temporary path that atomically replaces `path`, if `check` allows it."""
        remove_leftovers(Path(path).parent)
        with Ledger(Path(path).parent).writing(Path(path), self, force) as scratch:
            yield scratch

    def write(self, path: str | Path, content: bytes, force: bool = False) -> None:
        """Write `content` to `path` atomically, if `check` allows it."""
        with self.writing(path, force) as scratch:
            scratch.write_bytes(content)


class Ledger:
    """A hidden file with the checksums of what pml-face has written in and below a folder.

    A line stands for a file's place, its content and its origin. All three are hashed, so the
    ledger holds nobody's name. Lines are only added, so writers at once lose none.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        #: For each place, the origin of each content that it has had.
        self._written: dict[str, dict[str, str]] = {}
        with suppress(OSError):
            for line in (folder / LEDGER).read_text("ascii", "replace").splitlines():
                if len(hashes := line.split()) == 3:
                    self._written.setdefault(hashes[0], {})[hashes[1]] = hashes[2]

    def check(self, path: Path, kind: OutputKind, force: bool) -> None:
        """Raise `OutputError` unless `path` is free, empty, or our own unchanged output.

        `force` allows any regular file.
        """
        if not path.exists():
            return
        if not path.is_file():
            what = "a folder" if path.is_dir() else "a device or a pipe"
            raise OutputError(f"{path} is {what}; name a file to write")
        if not (force or path.stat().st_size == 0) and (reason := self._objection(path, kind)):
            raise OutputError(f"{path} {reason}; name another file, or pass --force")

    @contextmanager
    def writing(
        self, path: Path, kind: OutputKind, force: bool, origin: str = ""
    ) -> Iterator[Path]:
        """Yield a temporary path that atomically replaces `path`, and record its checksum."""
        self.check(path, kind, force)
        with replacing(path, kind.is_private) as scratch:
            yield scratch
            self.check(path, kind, force)  # again, as writing may have taken hours
            if kind.objection is None:
                self._note(self._place(path, kind), _content(scratch), _hashed(origin))

    def move(self, path: Path, target: Path, kind: OutputKind, origin: str) -> None:
        """Rename one of our files to an unused path, and record it there."""
        target.parent.mkdir(parents=True, exist_ok=True)
        self._note(self._place(target, kind), _content(path), _hashed(origin))
        path.rename(target)

    def untouched(
        self, paths: Iterable[Path], kind: OutputKind, origins: Collection[str]
    ) -> Iterator[Path]:
        """Yield the paths that were written from one of `origins` and are unchanged since."""
        wanted = set(map(_hashed, origins))
        for path in paths:
            contents = self._written.get(self._place(path, kind), {})
            if wanted.intersection(contents.values()) and contents.get(_content(path)) in wanted:
                yield path

    def _objection(self, path: Path, kind: OutputKind) -> str | None:
        if kind.objection:
            return kind.objection(path)
        if not (contents := self._written.get(self._place(path, kind))):
            return f"exists, and is not {kind.name} that pml-face remembers writing"
        return None if _content(path) in contents else "was changed after pml-face wrote it"

    def _note(self, place: str, content: str, origin: str) -> None:
        if self._written.setdefault(place, {}).get(content) != origin:
            self._written[place][content] = origin
            # Without the line, the next run only asks for --force.
            with suppress(OSError), (self.folder / LEDGER).open("a", encoding="ascii") as ledger:
                ledger.write(f"{place} {content} {origin}\n")

    def _place(self, path: Path, kind: OutputKind) -> str:
        return _hashed(f"{kind.name}/{path.relative_to(self.folder).as_posix()}")


def _content(path: Path) -> str:
    return file_digest(path, remember=False)[:32]


def _hashed(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
