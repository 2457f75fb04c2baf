"""Erasing a person, an enrolled clip or some tracks, with all that was learned from them.

The rows go in one transaction, which also notes what is left to do. `sweep` then rewrites the file
and empties the cache, and deletes that note last. So any later run can finish after a kill.
"""

from collections.abc import Collection
from pathlib import Path

from pml_face.archive import metric, verdicts
from pml_face.archive.erasure import Erasure
from pml_face.archive.file import copies
from pml_face.archive.file.database import Database
from pml_face.archive.tables import faces, groups, marks, people, setup, speech
from pml_face.archive.tables.connection import AMONG, Connection, among, column
from pml_face.errors import ArchiveError, NotFoundError
from pml_face.extraction import cache
from pml_face.media import Clip
from pml_face.names import listing

_UNSWEPT = "unswept"


def forget_person(db: Connection, person: int, erasure: Erasure | None) -> int:
    """With None, their faces stay. Returns how many other tracks have another name now."""
    everyone = people.merged_into(db, person)
    if erasure is None:
        _note(db, column(db, f"SELECT digest FROM clips WHERE person {AMONG}", among(everyone)))
    else:
        marks.erase_labelled(db, everyone)
        _erase(db, erasure.sure)
    people.erase(db, person)
    return relearn(db)


def forget_tracks(db: Connection, tracks: Collection[int]) -> int:
    _erase(db, tracks)
    return relearn(db)


def forget_clip(db: Connection, name: str, clip: str) -> int:
    """`clip` is an enrolled clip's name, or the path of a copy."""
    person = people.number_of(db, name)
    own = db.execute("SELECT name, digest, part FROM clips WHERE person = ?", (person,)).fetchall()
    digest = Clip(clip).digest() if Path(clip).exists() else None
    doomed = [row for row in own if row["name"] == clip] or [
        r for r in own if r["digest"] == digest
    ]
    if not doomed:
        names = listing([row["name"] for row in own]) or "none; for a track, use `label --not`"
        raise NotFoundError(f"{clip} is not an enrolled clip of {name}, who has {names}")
    for row in doomed:  # also from the past of those who were merged into this person
        db.execute(
            "DELETE FROM clips WHERE digest = ? AND part = ? AND (person = ? OR ended NOT NULL)",
            (row["digest"], row["part"], person),
        )
    _note(db, [row["digest"] for row in doomed])
    return relearn(db)


def relearn(db: Connection) -> int:
    """Replace every metric, as each may have seen what has gone."""
    metric.unlearn(db)
    setup.new_generation(db)
    return verdicts.revise(db)


def delete_tracks(db: Connection, tracks: Collection[int]) -> None:
    query = f'DELETE FROM tracks WHERE id {AMONG} RETURNING "group"'
    groups.recompute(db, column(db, query, among(tracks)))
    setup.new_generation(db)


def sweep(database: Database, may_leave: bool = False) -> bool:
    """Finish what was begun, if anything was. It `may_leave` that to a program that is at it."""
    with database.reading() as db:
        if not (notes := setup.read(db, _UNSWEPT)):
            return False
    if may_leave and copies.is_under_way(database.path):
        return False
    is_dropped = cache.drop(None if None in notes else [each for note in notes for each in note])
    try:
        copies.rewrite(database)
        with database.writing() as db:
            if is_dropped and setup.read(db, _UNSWEPT) == notes:  # or else there is more to do
                db.execute("DELETE FROM settings WHERE key = ?", (_UNSWEPT,))
    except (ArchiveError, OSError) as error:
        raise ArchiveError(
            f"{database.path} may still hold traces of what was erased, as it could not be "
            "rewritten; once its disk has room for a copy, any command finishes that"
        ) from error
    return True


def _erase(db: Connection, tracks: Collection[int]) -> None:
    for track in tracks:
        marks.note_erased(db, *faces.whole_track(db, track))
    speech.silence_tracks(db, tracks)
    delete_tracks(db, tracks)
    speech.purge(db)
    _note(db, None)  # a face can be in any clip that was ever read, under any network


def _note(db: Connection, digests: list[str] | None) -> None:
    """The clips whose cached features must go, or None for all."""
    setup.write(db, _UNSWEPT, [*(setup.read(db, _UNSWEPT) or []), digests])
