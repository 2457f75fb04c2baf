"""The patterns of files that an archive never indexes."""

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
    """Each pattern, with the folders for which it was given."""

    folders: dict[str, list[str]]

    def covers(self, path: Path, source: Path) -> bool:
        """Whether a file that was found in `source` is excluded.

        A pattern also holds from its own folders down, so a file in an excluded folder stays out
        when it is named directly, as a shell's wildcard would name it.
        """
        if is_excluded(path, source, list(self.folders)):
            return True
        return any(
            real.is_relative_to(folder) and is_excluded(real, Path(folder), [pattern])
            for pattern, folders in self.folders.items()
            for real in [path.resolve()]
            for folder in folders
        )


@decoding()
def stored(db: Connection) -> Exclusions:
    return Exclusions(dict(settings.read_setting(db, "excluded") or {}))


def update(
    db: Connection, sources: Sequence[Path], exclude: Collection[str], include: Collection[str]
) -> None:
    """Remember the patterns to `exclude`, and drop those to `include` again."""
    known = stored(db).folders
    for pattern in include:
        if pattern not in known:
            nothing = f"{pattern!r} cannot be included again, as this archive excludes nothing"
            raise UsageError(not_one_of("pattern", pattern, list(known)) if known else nothing)
    folders = [str(each.resolve()) for each in sources if each.is_dir()]
    kept = {pattern: own for pattern, own in known.items() if pattern not in include}
    kept |= {pattern: sorted({*kept.get(pattern, ()), *folders}) for pattern in exclude}
    settings.write_setting(db, "excluded", kept)
