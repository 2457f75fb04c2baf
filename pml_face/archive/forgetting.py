"""Removing a person, or one enrolled clip, with all that was learned from them."""

from dataclasses import dataclass
from pathlib import Path

from pml_face.archive import faces, groups, guessing, metric, neighbours, people
from pml_face.archive.database import AMONG, Connection, among, column
from pml_face.errors import NotFoundError
from pml_face.media import Clip
from pml_face.names import listing


@dataclass(frozen=True)
class Forgotten:
    """`digests` are of the files whose cached features show what has gone."""

    renamed_tracks: int
    digests: list[str]


def forget_person(db: Connection, name: str, with_tracks: bool) -> Forgotten:
    person = people.number_of(db, name)
    digests = column(db, "SELECT digest FROM clips WHERE person = ?", person)
    deleted = column(db, "SELECT id FROM tracks WHERE person = ? AND ?", person, with_tracks)
    digests += _delete_tracks(db, deleted)
    return Forgotten(len(deleted) + _relearn(db, person, erase=True), digests)


def forget_clip(db: Connection, name: str, clip: str) -> Forgotten:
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
    return Forgotten(_relearn(db, person, erase=False), [row["digest"] for row in doomed])


def _relearn(db: Connection, person: int, erase: bool) -> int:
    training = metric.training_of(db)
    db.execute("DELETE FROM fits")
    renamed = guessing.revise(db, people.erase(db, person) if erase else [person], training)
    db.execute("UPDATE fits SET made = NULL")  # no undo may take it, and its settings, away
    return renamed


def _delete_tracks(db: Connection, tracks: list[int]) -> list[str]:
    """Returns the hashes of their videos."""
    gone = db.execute(
        f'DELETE FROM tracks WHERE id {AMONG} RETURNING video, "group"', (among(tracks),)
    ).fetchall()
    videos = {video for video, _ in gone}
    for video in videos:
        neighbours.store(db, video, faces.load(db, "video", [video]))
    groups.recompute(db, (group for _, group in gone))
    return column(db, f"SELECT digest FROM videos WHERE id {AMONG}", among(videos))
