"""The archive's gallery is built from its labelled tracks and enrolled clips."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeAlias

import numpy as np
import safetensors.numpy

from pml_face.archive import people, settings, summaries
from pml_face.archive.database import Database
from pml_face.archive.sql import Connection, decoding, plausible, value
from pml_face.archive.tracks import load_tracks
from pml_face.datasets import Entry
from pml_face.errors import DataError
from pml_face.extraction import Example, Extractor
from pml_face.identity import Calibration, ClipFeatures, Gallery, Identifier, Member, Template
from pml_face.names import counted, printable
from pml_face.people.enrolment import members_of

log = logging.getLogger(__name__)

# More than a person's clearest scene groups add nothing, and the cap bounds each label's cost.
_MOST_SCENE_GROUPS = 20
_ARRAYS = ("features", "qualities", "views")
_PEOPLE_AT_ONCE = 25
_SOURCES = """
SELECT person, name, (SELECT token FROM exemplars WHERE person = names.person AND place = 1),
    (SELECT group_concat(made || digest || part) FROM clips
        WHERE person = names.person AND ended IS NULL)
FROM current_names names WHERE ?1 IS NULL OR person = ?1"""

#: A person's id and name, and a value that changes whenever their members do.
_Key: TypeAlias = tuple[int, str, object]

NOBODY = "nobody in this archive has a name on a clear face yet; label a group first"


class GalleryCache:
    """This cache keeps each person's gallery members until their labels, clips or faces change."""

    def __init__(self) -> None:
        self._members: dict[_Key, list[Member]] = {}

    def prepare(self, database: Database) -> None:
        """Load everybody's members in short transactions, so that `gallery` holds up no writer."""
        with database.reading() as db:
            keys = [key for key in _keys(db, None) if key not in self._members]
        for first in range(0, len(keys), _PEOPLE_AT_ONCE):
            with database.reading() as db:
                wanted = set(keys[first : first + _PEOPLE_AT_ONCE]).intersection(_keys(db, None))
                self._members = self._members | self._loaded(db, list(wanted))

    def gallery(self, db: Connection, only: int | None = None) -> Gallery:
        """Return the gallery of everybody, or of the person with id `only`."""
        summaries.refresh(db, ("stale_labels",))
        now = self._members = self._loaded(db, _keys(db, only))
        return Gallery([member for own in now.values() for member in own])

    @decoding()
    def _loaded(self, db: Connection, keys: list[_Key]) -> dict[_Key, list[Member]]:
        calibration, found = settings.base_calibration(db), {}
        for key in keys:
            if (own := self._members.get(key)) is None:
                labelled = islice(_labelled(db, *key[:2], calibration), _MOST_SCENE_GROUPS)
                own = [*_enrolled(db, *key[:2]), *labelled]
                for member in own:  # cached now, so that no write transaction computes it
                    member.template(calibration)
            found[key] = own
        return found


def _keys(db: Connection, only: int | None) -> list[_Key]:
    restore = settings.last_restore(db)
    rows = db.execute(_SOURCES, (only,))
    return [(person, name, (restore, *sources)) for person, name, *sources in rows]


def gallery_of(db: Connection, only: int | None = None) -> Gallery:
    """Build the gallery of everybody, or of the person with id `only`. It may be empty."""
    return GalleryCache().gallery(db, only)


def enroll(db: Connection, members: Iterable[Member]) -> Counter[str]:
    """Store the clips that are not yet enrolled for their person, and count them by name."""
    new: defaultdict[str, dict[object, Member]] = defaultdict(dict)
    for member in members:
        if _has_clip(db, member.person, member.clip):
            log.warning("%s is already enrolled as %s", member.clip.name, member.person)
        else:
            new[member.person].setdefault(member.clip.identity, member)
    for name, own in new.items():
        summary = f"Enrolled {counted(len(own), 'clip')} of {name}"
        person, change = people.begin_change_of(db, name, summary)
        for member in own.values():
            _add_clip(db, person, change, member)
    return Counter({name: len(own) for name, own in new.items()})


def _has_clip(db: Connection, name: str, clip: ClipFeatures) -> bool:
    query = (
        "SELECT 1 FROM clips JOIN current_names names USING (person) "
        "WHERE names.name = ? AND digest = ? AND part = ? AND ended IS NULL"
    )
    return bool(value(db, query, name, *clip.identity))


def _add_clip(db: Connection, person: int, change: int, member: Member) -> None:
    clip = member.clip
    held = {key: getattr(clip, key) for key in _ARRAYS if getattr(clip, key) is not None}
    arrays = safetensors.numpy.save({k: np.ascontiguousarray(a, "f4") for k, a in held.items()})
    described = printable(clip.name), *clip.identity, member.session and printable(member.session)
    db.execute(
        "INSERT INTO clips VALUES (?,?,NULL,?,?,?,?,?,?,?)",
        (person, change, *described, member.is_loose, clip.thumbnail, arrays),
    )


def _enrolled(db: Connection, person: int, name: str) -> Iterator[Member]:
    for row in db.execute("SELECT * FROM clips WHERE person = ? AND ended IS NULL", (person,)):
        arrays = {k: plausible(each) for k, each in safetensors.numpy.load(row["arrays"]).items()}
        clip = ClipFeatures(row["name"], digest=row["digest"], part=row["part"], **arrays)  # type: ignore[arg-type]
        yield Member(name, clip, row["session"], is_loose=row["is_loose"] == 1)


def _labelled(db: Connection, person: int, name: str, known: Calibration) -> Iterator[Member]:
    """Yield gallery members from a person's labelled tracks, in the order of `exemplars`."""
    query = "SELECT digest, tracks FROM exemplars JOIN videos ON id = video WHERE person = ?"
    for digest, tracks in db.execute(f"{query} ORDER BY place", (person,)).fetchall():
        own = load_tracks(db, "id", json.loads(tracks), known)
        if (whole := Template.pooled(own.faces)).is_telling:
            yield Member.of(name, f"t{own.ids[0]}", whole, digest)


def gallery_for(db: Connection, name: str | None) -> Gallery:
    """Return a named person's gallery, or with None everybody's. Raise if it is empty."""
    number = None if name is None else people.number_of(db, name)
    if (own := gallery_of(db, number)).members:
        return own
    if name is None:
        raise DataError(NOBODY)
    raise DataError(f"{name} has no recognisable labelled track and no enrolled clip to go by")


def members_from(
    entries: list[Entry], extractor: Extractor, views: int, known: Identifier | None
) -> list[Member]:
    """Extract embeddings from photos and videos, and return them as gallery members."""
    if any(entry.clip.is_features for entry in entries):
        raise DataError("an archive takes photos and videos, and no ready features")
    outcomes = extractor.features([entry.clip for entry in entries])
    return members_of(list(map(Example, entries, outcomes)), extractor, views, known)
