"""An archive's people as a model, and photos as members of its gallery."""

import logging

from pml_face.archive import metric
from pml_face.archive.tables import gallery, people, setup
from pml_face.archive.tables.connection import Connection
from pml_face.datasets import Entry
from pml_face.errors import DataError
from pml_face.extraction import Example, Extractor
from pml_face.identity import Gallery, Identifier, Member
from pml_face.names import listing
from pml_face.recognizer.enrolment import members_of
from pml_face.recognizer.model import Fit, Model, Provenance
from pml_face.settings import Training

log = logging.getLogger(__name__)

_NOBODY = "nobody in this archive has a name on a clear face yet; label a group first"


def gallery_for(db: Connection, name: str | None) -> Gallery:
    """That of one person, or with None of everybody. It is never empty."""
    number = None if name is None else people.number_of(db, name)
    if (own := gallery.gallery_of(db, number)).members:
        return own
    if name is None:
        raise DataError(_NOBODY)
    raise DataError(f"{name} has no recognisable labelled track and no enrolled clip to go by")


def as_it_asks(db: Connection, known: Identifier | None) -> tuple[Model, Identifier]:
    """With the archive's own distance and threshold, so nothing is fitted."""
    if known is None:
        raise DataError(_NOBODY)
    fit = Fit(known.matcher, {}, (), known.rule)
    return Model(setup.source_of(db), metric.training_of(db), known.gallery, fit), known


def ingredients(db: Connection, name: str | None) -> tuple[Gallery, Training, Provenance]:
    """What `trained` takes. Training is slow, and writers would wait for it in a transaction."""
    known = gallery_for(db, name)
    if name is None and (poor := sorted(people.numbers_by_name(db).keys() - set(known.names))):
        log.warning("The model lacks those who have no clear face: %s", listing(poor))
    return known, metric.training_of(db), setup.source_of(db)


def trained(known: Gallery, training: Training, source: Provenance) -> Model:
    return Model(source, training, known, metric.fit(known, training, source))


def members(
    entries: list[Entry], extractor: Extractor, views: int, known: Identifier | None
) -> list[Member]:
    if any(entry.clip.is_features for entry in entries):
        raise DataError("an archive takes photos and videos, and no ready features")
    outcomes = extractor.features([entry.clip for entry in entries])
    return members_of(list(map(Example, entries, outcomes)), extractor, views, known)
