"""The map W that the archive's own footage has taught."""

from dataclasses import replace

import numpy as np

from pml_face.archive.tables import faces, setup
from pml_face.archive.tables.connection import Connection, column, decoding, plausible, value
from pml_face.archive.tables.schema import SHOWN
from pml_face.arrays import spread
from pml_face.identity import Calibration, Scene, learn
from pml_face.matching import Space

_GROWTH = 1.25  # W is learned again once there are so many times as many tracks
# A large archive is sampled in runs, as neighbouring tracks often show one person.
_RUNS, _RUN_LENGTH, _MOST_LABELLED = 10, 100, 300


@decoding()
def calibration(db: Connection, for_good: bool = False) -> Calibration:
    """The network's, with W if there is one. What is done `for_good` must not rest on labels."""
    query = "SELECT * FROM maps WHERE made IS NULL OR NOT ? ORDER BY id DESC"
    known, row = setup.calibration(db), db.execute(query, (for_good,)).fetchone()
    if not (row and (dim := len(known.unrecognisable))):
        return known
    w = plausible(np.frombuffer(row["w"], "<f4").reshape(dim, dim))
    return replace(known, same_person=float(row["same_person"]), learned=Space(np.zeros(dim), w))


def sign(db: Connection) -> int | None:
    """What changes whenever W does."""
    return value(db, "SELECT max(id) FROM maps")


def is_outgrown(db: Connection) -> bool:
    taught_by = value(db, "SELECT tracks FROM maps ORDER BY id DESC") or 0
    return bool(value(db, "SELECT count(*) FROM tracks") > _GROWTH * taught_by)


def learn_again(db: Connection) -> bool:
    """Replace every W with one from the tracks as they are now, and say whether they sufficed.

    The last refit gets its own again, so that it holds until it is undone.
    """
    db.execute("DELETE FROM maps")
    is_learned = learn_for(db, None)
    if refit := value(db, "SELECT max(made) FROM fits"):
        learn_for(db, refit)
    return is_learned


def learn_for(db: Connection, change: int | None) -> bool:
    """Add a W that goes with this change. Only earlier labels help, as they are undone after it."""
    if not (known := setup.calibration(db)).unrecognisable:
        return False
    numbers = column(db, f"SELECT id FROM tracks WHERE {SHOWN} ORDER BY id")
    runs = [numbers[at : at + _RUN_LENGTH] for at in range(0, len(numbers), _RUN_LENGTH)]
    # A track that is only said not to be somebody counts as a person of its own.
    own = "(SELECT max(id) FROM people) + track"
    query = f"SELECT track, ifnull(max(iif(is_them, person, NULL)), {own}) FROM labels"
    rows = db.execute(f"{query} WHERE ended IS NULL AND made < ? GROUP BY track", (change or 0,))
    people = dict(map(tuple, rows))
    sample = [number for at in spread(len(runs), _RUNS) for number in runs[at]]
    sample += np.array(list(people), int)[spread(len(people), _MOST_LABELLED)].tolist()
    tracks = faces.load(db, "id", sample)
    scene = Scene(list(map(known.template, tracks)), faces.apart(db, tracks))
    found = learn(scene, known, [people.get(track.id, -1) for track in tracks])
    if found.learned:
        row = change, found.same_person, found.learned.matrix().astype("<f4").tobytes()
        db.execute("INSERT INTO maps SELECT NULL, ?, count(*), ?, ? FROM tracks", row)
    return found.learned is not None
