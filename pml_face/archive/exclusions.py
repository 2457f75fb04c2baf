"""An archive stores the patterns of files that it never indexes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from pml_face.archive import settings
from pml_face.archive.sql import Connection, decoding
from pml_face.errors import UsageError
from pml_face.media.file_search import is_excluded
from pml_face.settings import not_one_of


@dataclass(frozen=True)
class Exclusions:
    """These are the exclusion patterns, and the indexed folders that they are relative to."""

    patterns: Sequence[str]
    folders: Sequence[Path]

    def covers(self, path: Path, source: Path) -> bool:
        """Return whether a file that was found in `source` is excluded.

        Patterns also hold from each indexed folder down, so a file in an excluded folder stays out
        when it is named directly, as a shell's wildcard would name it.
        """
        if not self.patterns:
            return False
        real = path.resolve()
        places = [(path, source), *((real, f) for f in self.folders if real.is_relative_to(f))]
        return any(is_excluded(file, folder, self.patterns) for file, folder in places)


@decoding()
def stored(db: Connection) -> Exclusions:
    """Return the archive's exclusion patterns and indexed folders."""
    patterns = list(settings.read_setting(db, "excluded") or [])
    return Exclusions(patterns, settings.indexed_folders(db))


def keep(db: Connection, more: Exclusions) -> None:
    """Add these patterns and folders to the stored exclusions."""
    if more.patterns:
        patterns = dict.fromkeys([*stored(db).patterns, *more.patterns])
        settings.write_setting(db, "excluded", list(patterns))
        settings.note_indexed_folders(db, more.folders)


def lift(db: Connection, patterns: Collection[str]) -> None:
    """Stop excluding these patterns, each of which must be a stored one."""
    known = stored(db).patterns
    for pattern in patterns:
        if pattern not in known:
            nothing = f"{pattern!r} cannot be included again, as this archive excludes nothing"
            raise UsageError(not_one_of("pattern", pattern, list(known)) if known else nothing)
    settings.write_setting(db, "excluded", [each for each in known if each not in patterns])
