"""Erasing people and tracks for good, and leaving no trace of them in the file or the cache."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pml_face.archive import (
    backup,
    groups,
    guesses,
    labels,
    lines,
    marks,
    people,
    redaction_edits,
    settings,
)
from pml_face.archive.client_view import ClientView, check_person, check_view
from pml_face.archive.database import Database
from pml_face.archive.expressions import GIVEN_LINES, IGNORED
from pml_face.archive.listing import Lister
from pml_face.archive.results import Forgotten
from pml_face.archive.sql import AMONG, Connection, among, column
from pml_face.archive.tracks import load_tracks, whole_track
from pml_face.errors import ArchiveError, DataError, NotFoundError, UsageError
from pml_face.extraction import cache
from pml_face.identity import Identifier, Template
from pml_face.identity.what_to_erase import Erasure, Unnamed, choose, margins_of_groups
from pml_face.media import Clip
from pml_face.names import counted, counted_items, listing

_UNSWEPT = "unswept"
_MOST_FACES = 500  # of the erased ones, for the mean that finds near misses
# Ignoring a track ends its label, but does not take back that it is somebody else.
_RULED_OUT = """
SELECT track FROM labels WHERE track IN (SELECT value FROM json_each(?2)) AND iif(
    ended IS NULL, is_them != (person = ?1), is_them AND person != ?1 AND EXISTS (
        SELECT 1 FROM ignored WHERE track = labels.track AND made = labels.ended AND ended IS NULL
    )
)"""
# An ignored track shows no name, so it goes only if its own face is beyond doubt.
_GUESSED = f"""
SELECT id FROM tracks WHERE person = ?1
UNION SELECT id FROM tracks WHERE nearest = ?1 AND is_certain AND id IN {IGNORED}"""
_BESIDE = f"""
SELECT second FROM meetings WHERE first {AMONG}
UNION SELECT first FROM meetings WHERE second {AMONG}"""
_REMOVED_EDITS = f"""
SELECT line, video, start, end FROM edited_lines
WHERE line NOT IN (SELECT id FROM lines) AND line NOT IN (SELECT line FROM {GIVEN_LINES})"""
_UNNAMED = """
SELECT id, "group", iif(id IN (SELECT value FROM json_each(?3)), 0, iif(nearest = ?1, margin, NULL))
FROM tracks WHERE +person IS NULL AND NOT ifnull(nearest != ?1 AND margin >= 0, 0) AND id IN (
    SELECT id FROM tracks WHERE nearest = ?1 UNION SELECT value FROM json_each(?3)
    UNION SELECT id FROM tracks
    WHERE person IS NULL AND "group" IN (SELECT value FROM json_each(?2))
)"""


@dataclass(frozen=True)
class Request:
    """A request to forget somebody. `Archive.forget` explains the fields."""

    person: str
    clip: str | None
    tracks: bool | None
    also: Sequence[str]
    besides: Sequence[str]
    dry_run: bool
    shown: ClientView | None

    def __post_init__(self) -> None:
        if self.clip is not None and (self.tracks or self.dry_run):
            raise UsageError("give either a clip to forget, or --tracks or --dry-run")
        if (self.also or self.besides) and not self.tracks:
            raise UsageError("tracks can be added or spared only if the person's own are erased")
        if self.clip is None and self.tracks is None:
            raise UsageError("say whether their faces go too: set tracks to true or to false")


def forget(
    db: Connection, lister: Lister, asked: Request, known: guesses.IdentifierCache
) -> Forgotten:
    """Erase a person or one of their clips, or in a dry run only report what would go."""
    check_view(db, asked.shown)
    if asked.clip is not None:
        return Forgotten(f"Forgot {asked.clip}", forget_clip(db, asked.person, asked.clip))
    person = people.number_of(db, asked.person)
    everyone, name = people.merged_into(db, person), people.name_of(db, person)
    if not asked.tracks:
        check_person(db, asked.shown, person)
        verb = "Would forget" if asked.dry_run else "Forgot"
        done = Forgotten(f"{verb} the name {name}; their faces stay", 0, dry_run=asked.dry_run)
    else:
        chosen = _chosen(db, person, asked, known(db))
        said = len(lines.said_by(db, chosen.sure, everyone))
        done = replace(_describe(lister, name, chosen, asked.dry_run), lines=said)
    if asked.dry_run:
        return done
    if asked.tracks:
        marks.erase_labelled(db, everyone)
        _erase(db, chosen.sure, everyone)
    else:
        _note(db, column(db, f"SELECT digest FROM clips WHERE person {AMONG}", among(everyone)))
    people.erase(db, person)
    return replace(done, renamed_tracks=guesses.relearn(db))


def _chosen(db: Connection, person: int, asked: Request, known: Identifier | None) -> Erasure:
    """Return what goes with a person, after the user's additions and exceptions."""
    also, spared = labels.existing(db, asked.also), set(labels.existing(db, asked.besides))
    found = of_person(db, person, known).including(also)
    chosen = replace(found, sure=[track for track in found.sure if track not in spared])
    check_view(db, asked.shown, chosen.sure)
    check_person(db, asked.shown, person)
    query = f"SELECT id, name FROM tracks JOIN current_names USING (person) WHERE id {AMONG}"
    if other := db.execute(f"{query} AND person != ?", (among(also), person)).fetchone():
        raise DataError(f"nothing was erased, as t{other['id']} has the name {other['name']}")
    return chosen


def forget_tracks(db: Connection, lister: Lister, given: Sequence[str], dry_run: bool) -> Forgotten:
    """Erase these tracks, or in a dry run only report that."""
    tracks = labels.existing(db, given)
    done = _describe(lister, None, Erasure(tracks), dry_run)
    done = replace(done, lines=len(lines.said_by(db, tracks, ())))
    if dry_run:
        return done
    _erase(db, tracks, ())
    return replace(done, renamed_tracks=guesses.relearn(db))


def forget_clip(db: Connection, name: str, clip: str) -> int:
    """Erase one of a person's enrolled clips, and return how many tracks were renamed.

    `clip` is the enrolled clip's name, or the path of a copy.
    """
    person = people.number_of(db, name)
    own = db.execute("SELECT name, digest, part FROM clips WHERE person = ?", (person,)).fetchall()
    digest = Clip(clip).digest() if Path(clip).exists() else None
    doomed = [row for row in own if row["name"] == clip] or [
        r for r in own if r["digest"] == digest
    ]
    if not doomed:
        names = listing([row["name"] for row in own]) or "none; for a track, use `label --not`"
        raise NotFoundError(f"{clip} is not an enrolled clip of {name}, who has {names}")
    for row in doomed:  # also from the history of people who were merged into this one
        db.execute(
            "DELETE FROM clips WHERE digest = ? AND part = ? AND (person = ? OR ended NOT NULL)",
            (row["digest"], row["part"], person),
        )
    _note(db, [row["digest"] for row in doomed])
    return guesses.relearn(db)


def sweep(database: Database, may_leave: bool = False) -> bool:
    """Purge erased data from the cache and the database file, and return whether a purge ran.

    With `may_leave`, it does nothing if another process is already rewriting the file.
    """
    with database.reading() as db:
        if not (notes := settings.read_setting(db, _UNSWEPT)):
            return False
    if may_leave and backup.is_under_way(database.path):
        return False
    is_dropped = cache.drop(None if None in notes else [each for note in notes for each in note])
    try:
        backup.rewrite(database)
        with database.writing() as db:
            if (
                is_dropped and settings.read_setting(db, _UNSWEPT) == notes
            ):  # or else there is more to do
                db.execute("DELETE FROM settings WHERE key = ?", (_UNSWEPT,))
    except (ArchiveError, OSError) as error:
        raise ArchiveError(
            f"{database.path} may still hold traces of what was erased, as it could not be "
            "rewritten; once its disk has room for a copy, any command finishes that"
        ) from error
    return True


def _erase(db: Connection, tracks: Collection[int], speakers: Collection[int]) -> None:
    for track in tracks:
        video, whole = whole_track(db, track)
        marks.note_erased(db, video, whole)
        redaction_edits.erase_clicks(db, video, marks.places_of(whole))
    lines.erase_lines(db, tracks, speakers)
    # In a removed video, corrected words may be those of any face that was on screen.
    for line, video, start, end in db.execute(_REMOVED_EDITS).fetchall():
        if any(at[0, 0] < end and start < at[-1, 1] for at in marks.erased_places(db, video)):
            db.execute("DELETE FROM edited_lines WHERE line = ?", (line,))
    groups.delete_tracks(db, tracks)
    _note(db, None)  # a face can be in any clip that was ever read, under any network


def _note(db: Connection, digests: list[str] | None) -> None:
    """Record the clips whose cached features `sweep` must delete. `None` means all clips."""
    settings.write_setting(db, _UNSWEPT, [*(settings.read_setting(db, _UNSWEPT) or []), digests])


def of_person(db: Connection, person: int, known: Identifier | None) -> Erasure:
    """Find the tracks to erase with a person, and near misses, even if ignored or hidden."""
    query = "SELECT track FROM current_labels WHERE is_them AND person = ?"
    confirmed = set(column(db, query, person))
    # To ignore a face says that it is of no interest, and not that it is somebody else's.
    ignored = "FROM labels JOIN ignored ON ignored.made = labels.ended AND ignored.ended IS NULL"
    query = f"SELECT ignored.track, labels.track {ignored} WHERE is_them AND person = ?"
    nearly: set[int] = set()
    for ignored_with, labelled in db.execute(query, (person,)):
        (confirmed if ignored_with == labelled else nearly).add(ignored_with)
    guessed = set(column(db, _GUESSED, person))
    sure = confirmed | guessed - set(column(db, _RULED_OUT, person, among(guessed)))
    by_group: dict[int, float] = {}
    if known and (name := people.name_of(db, person)) in known.gallery.names:
        erased = [*sure][:: len(sure) // _MOST_FACES + 1]
        faces = [known.people[known.gallery.names.index(name)]]
        faces += load_tracks(db, "id", erased, known.calibration).faces
        direction = known.calibration.means([Template.summed(faces)]).plain
        for means in groups.nearest(db, direction):
            by_group |= (alike := margins_of_groups(known, faces, means))
            if alike.keys().isdisjoint(list(means)[len(means) // 2 :]):
                break
    rows = db.execute(_UNNAMED, (person, among(by_group), among(nearly))).fetchall()
    ruled_out = set(column(db, _RULED_OUT, person, among(row[0] for row in rows)))
    unnamed = [Unnamed(*row) for row in rows if row[0] not in ruled_out]
    return choose(sure, unnamed, by_group, set(column(db, _BESIDE, among(sure), among(sure))))


def _describe(lister: Lister, name: str | None, chosen: Erasure, dry_run: bool) -> Forgotten:
    """Return the report of an erasure of tracks, and with them of the person of this `name`."""
    erased = tuple(lister.tracks.by_id(chosen.sure).values())
    near = lister.tracks.by_id(chosen.near_misses)
    are_photos = list({track.video_id: track.is_photo for track in erased}.values())
    items = counted_items(are_photos.count(False), are_photos.count(True))
    summary = f"{counted(len(erased), 'track')} in {items}"
    if name is None:
        summary = f"{'Would erase' if dry_run else 'Erased'} {summary}"
    elif dry_run:
        summary = f"Would forget {name} and erase {summary}"
    else:
        summary = f"Forgot {name} and erased {summary}"
    return Forgotten(
        summary, 0, None, erased, tuple(map(near.__getitem__, chosen.near_misses)), dry_run
    )
