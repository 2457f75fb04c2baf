"""The deletion of cut-out clips and edit lists from earlier runs that are now out of date."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pml_face.files.outputs import Ledger, OutputKind
from pml_face.files.storage import remove_leftovers

log = logging.getLogger(__name__)


class CutName(NamedTuple):
    """The parts of a cut-out clip's file name. Timecodes sort as text."""

    video: str
    start: str
    end: str

    @classmethod
    def of(cls, cut: Path) -> "CutName":
        """Parse the file name of a cut-out clip."""
        video, _, span = cut.stem.removesuffix("_guess").rpartition("_")
        start, _, end = span.partition("-")
        return cls(video, start, end)


def delete_stale(
    folder: Path,
    kind: OutputKind,
    stale: Collection[Path],
    origins: Sequence[str],
    unwritable: Mapping[Path, str],
    is_forgotten: Callable[[str], bool] = lambda name: False,
) -> list[str]:
    """Delete the `stale` files that came from these origins and have not been edited since.

    Returns a message for each failure. `unwritable` has the origin of each clip that is wanted and
    cannot be cut now. An old clip that shows the same time is moved to its place, and one that
    shows some of it is kept.
    """
    ledger, failures = Ledger(folder), []
    lacking = defaultdict[str, dict[Path, CutName]](dict)
    for path in (each for each in unwritable if not each.exists()):
        lacking[CutName.of(path).video][path] = CutName.of(path)
    ours = {path: CutName.of(path) for path in ledger.untouched(sorted(stale), kind, origins)}
    for path, name in sorted(ours.items(), key=lambda e: e[1] not in lacking[e[1].video].values()):
        wanted = lacking[name.video]
        is_needed = any(name.start < e.end and e.start < name.end for e in wanted.values())
        try:
            if new_path := next((each for each in wanted if wanted[each] == name), None):
                ledger.move(path, new_path, kind, unwritable[new_path])
                del wanted[new_path]
                log.info("Moved %s to %s", path, new_path)
            elif is_needed and not is_forgotten(path.parent.name):
                log.warning("%s no longer holds, and is kept until it can be cut again", path)
            else:
                path.unlink()
                log.info("Deleted %s, which no longer holds", path)
        except OSError as error:
            failures.append(f"{path} no longer holds, and cannot be deleted: {error.strerror}")
    # A folder's name is a person's, and a killed run may have left half a clip in it.
    for below in {path.parent for path in [*stale, *unwritable, *folder.glob("*/.*.part")]}:
        if below != folder:
            remove_leftovers(below)
            with suppress(OSError):
                below.rmdir()
    return failures
