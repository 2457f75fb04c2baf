"""The learned distance. It is learned again whenever the labels have grown by half."""

import json

import safetensors.numpy

from pml_face.archive import setup
from pml_face.archive.connection import Connection, decoding, plausible, value
from pml_face.recognizer.fit_record import fit_from, record_of
from pml_face.recognizer.model import Fit, Gallery, Provenance
from pml_face.settings import Training

_GROWTH = 1.5


@decoding()
def latest(db: Connection) -> tuple[Training, Fit] | None:
    if not (row := db.execute("SELECT record, arrays FROM fits ORDER BY id DESC").fetchone()):
        return None
    record = json.loads(row["record"])
    arrays = {key: plausible(each) for key, each in safetensors.numpy.load(row["arrays"]).items()}
    return Training(**record["training"]), fit_from(record, arrays)


def training_of(db: Connection) -> Training:
    found = latest(db)
    return found[0] if found else Training()


def latest_number(db: Connection) -> int | None:
    return value(db, "SELECT max(id) FROM fits")


def people_in_latest(db: Connection) -> int:
    return value(db, "SELECT people FROM fits ORDER BY id DESC") or 0


def is_due(db: Connection, gallery: Gallery) -> bool:
    row = db.execute("SELECT people, clips FROM fits ORDER BY id DESC").fetchone()
    if row is None or not gallery.members:
        return bool(gallery.members)
    has_grown = max(len(gallery.names) / row["people"], len(gallery.members) / row["clips"])
    return has_grown >= _GROWTH


def learn(db: Connection, gallery: Gallery, training: Training) -> None:
    """The fit belongs to the last change, and is undone with it."""
    record, arrays = record_of(fit(gallery, training, setup.source_of(db)))
    db.execute(
        "INSERT INTO fits VALUES (NULL, (SELECT max(id) FROM changes), ?, ?, ?, ?)",
        (
            len(gallery.names),
            len(gallery.members),
            json.dumps(record | {"training": training.model_dump()}),
            safetensors.numpy.save(arrays),
        ),
    )


def fit(gallery: Gallery, training: Training, source: Provenance) -> Fit:
    from pml_face.recognizer.fitting import fit_gallery

    if len(gallery.names) == 1:  # most methods need two people
        training = training.model_copy(update={"method": Training().method})
    return fit_gallery(training, gallery, source, advise=False)[0]
