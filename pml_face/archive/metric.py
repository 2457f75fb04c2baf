"""The distance by which an archive names, and how sure it wants to be.

What is known of a face network holds for any gallery. With other features, or another method,
the distance and its threshold are learned from the labels, and again whenever those change.
"""

import json
import logging
import math
from dataclasses import replace
from typing import Any

import numpy as np
import safetensors.numpy

from pml_face.archive import history
from pml_face.archive.gallery import gallery_for
from pml_face.archive.people import numbers_by_name
from pml_face.archive.schema import SHOWN
from pml_face.archive.settings import base_calibration, source_of
from pml_face.archive.sql import Connection, column, decoding, plausible, value
from pml_face.archive.tracks import load_tracks
from pml_face.arrays import spread
from pml_face.identity import Calibration, Gallery, Identifier, Policy, learn
from pml_face.identity.policy import ARCHIVE_NAMING, SEARCH
from pml_face.identity.strangers import StrangerRule
from pml_face.identity.threshold import Thresholds
from pml_face.metric import Space, SubspaceMatcher
from pml_face.names import listing
from pml_face.people.fit_record import fit_from, record_of
from pml_face.people.model import Fit, Model, Provenance
from pml_face.settings import Training

log = logging.getLogger(__name__)

_ACROSS_MEDIA = 0.85  # strangers in video spread less about a photo than those in photos do
_FAINT_LIKENESS = 0.55  # of the room below the same-person cosine. Wider makes a label slower

_GROWTH = 1.25  # W is learned again once there are so many times as many tracks
# A large archive is sampled in runs, as neighbouring tracks often show one person.
_RUNS, _RUN_LENGTH, _MOST_LABELLED = 10, 100, 300


@decoding()
def training_of(db: Connection) -> Training:
    return Training(**_record(db).get("training", {}))


def metric_version(db: Connection) -> object:
    """What changes whenever the distance or its settings do."""
    return value(db, "SELECT record FROM fits ORDER BY id DESC"), map_version(db)


def identifier(db: Connection, gallery: Gallery) -> Identifier | None:
    """The one by which the archive's tracks are named, if it knows anybody."""
    if not gallery.members:
        return None
    known, training = calibration_with_w(db), training_of(db)
    fit, policy = _from_labels(db), Policy.of(ARCHIVE_NAMING, training.false_alarm)
    if fit is None:
        fit, least = (
            _unlearned(known, gallery.dim),
            known.same_person - _FAINT_LIKENESS * known.room,
        )
        policy = replace(policy, tests_each_alone=True, least_likeness=least)
    else:
        # A threshold from a few labels is too rough to go by alone.
        least = -math.inf if fit.knows_strangers else known.same_person
        policy = replace(policy, uses_views=training.views_used > 0, least_likeness=least)
    return _identifier(gallery, fit, known, policy)


def for_search(db: Connection, wanted: Gallery) -> Identifier:
    """For a gallery of one. It has the labels' distance only if they suffice to trust that."""
    known, fit = calibration_with_w(db), _from_labels(db)
    if not (fit and isinstance(fit.thresholds, Thresholds) and fit.knows_strangers):
        fit = _unlearned(known, wanted.dim, _ACROSS_MEDIA)
    least = -math.inf if fit.knows_strangers else known.same_person
    policy = replace(Policy.of(SEARCH), tests_each_alone=True, least_likeness=least)
    return _identifier(wanted, fit, known, policy)


def follow_labels(db: Connection, gallery: Gallery, labels_sign: int) -> None:
    """Learn again if the distance comes from the labels, and they are not those that it saw."""
    if _learns_from_labels(db) and gallery.members and _record(db).get("labels") != labels_sign:
        training, (last, made) = training_of(db), _last(db)
        db.execute("DELETE FROM fits WHERE id = ?", (last,))
        record, arrays = record_of(fit(gallery, training, source_of(db)))
        sizes = len(gallery.names), len(gallery.members)
        _store(db, made, training, record | {"labels": labels_sign}, arrays, sizes)


def refit(db: Connection, training: Training) -> None:
    """Learn again with these settings, as part of the last change, which `undo` takes back."""
    _store(db, change := history.last_change(db), training, {}, {}, (0, 0))
    learn_for(db, change)


@decoding()
def unlearn(db: Connection) -> None:
    """Delete all that was learned, and learn again. Each refit keeps its settings, for `undo`."""
    rows = db.execute("SELECT made, record FROM fits ORDER BY id").fetchall()
    settings = {made: Training(**json.loads(record).get("training", {})) for made, record in rows}
    db.execute("DELETE FROM fits")
    for made, training in settings.items():
        _store(db, made, training, {}, {}, (0, 0))
    learn_again(db)


def fit(gallery: Gallery, training: Training, source: Provenance) -> Fit:
    from pml_face.people.fit import fit_gallery

    if len(gallery.names) == 1:  # most methods need two people
        training = training.model_copy(update={"method": Training().method})
    return fit_gallery(training, gallery, source, advise=False)[0]


def _identifier(gallery: Gallery, fit: Fit, known: Calibration, policy: Policy) -> Identifier:
    learned = None
    if known.learned and policy.tests_each_alone and isinstance(fit.matcher, SubspaceMatcher):
        learned = replace(fit.matcher, space=known.learned)
    return Identifier(gallery, fit.matcher, fit.thresholds, known, policy, learned)


def _learns_from_labels(db: Connection) -> bool:
    return not (base_calibration(db).strangers and training_of(db).method == Training().method)


@decoding()
def _from_labels(db: Connection) -> Fit | None:
    if not (_learns_from_labels(db) and "matcher" in (record := _record(db))):
        return None
    arrays = safetensors.numpy.load(value(db, "SELECT arrays FROM fits ORDER BY id DESC"))
    return fit_from(record, {key: plausible(each) for key, each in arrays.items()})


def _unlearned(known: Calibration, dim: int, narrowing: float = 1.0) -> Fit:
    """The cosine to each person's mean, and what the calibration says of it."""
    matcher = SubspaceMatcher(known.plain_space or Space(np.zeros(dim)), 1, 1.0, pooled_rank=1)
    if known.strangers is None:
        return Fit(matcher, {}, (), Thresholds.assumed(known.same_person, Policy.of(SEARCH).rate))
    prior = 1 - known.strangers.mean, narrowing * known.strangers.spread
    return Fit(matcher, {}, (), StrangerRule(*prior, *prior, "from the embedder's record"))


@decoding()
def _record(db: Connection) -> dict[str, Any]:
    return dict(json.loads(value(db, "SELECT record FROM fits ORDER BY id DESC") or "{}"))


def _last(db: Connection) -> tuple[int | None, int | None]:
    return db.execute("SELECT id, made FROM fits ORDER BY id DESC").fetchone() or (None, None)


def _store(
    db: Connection,
    made: int | None,
    training: Training,
    record: dict[str, Any],
    arrays: dict[str, Any],
    sizes: tuple[int, int],
) -> None:
    text = json.dumps(record | {"training": training.model_dump()})
    row = made, *sizes, text, safetensors.numpy.save(arrays)
    db.execute("INSERT INTO fits VALUES (NULL, ?, ?, ?, ?, ?)", row)


@decoding()
def calibration_with_w(db: Connection, for_good: bool = False) -> Calibration:
    """The network's, with W if there is one. What is done `for_good` must not rest on labels."""
    query = "SELECT * FROM maps WHERE made IS NULL OR NOT ? ORDER BY id DESC"
    known, row = base_calibration(db), db.execute(query, (for_good,)).fetchone()
    if not (row and (dim := len(known.unrecognisable))):
        return known
    w = plausible(np.frombuffer(row["w"], "<f4").reshape(dim, dim))
    return replace(known, same_person=float(row["same_person"]), learned=Space(np.zeros(dim), w))


def map_version(db: Connection) -> int | None:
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
    if not (known := base_calibration(db)).unrecognisable:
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
    tracks = load_tracks(db, "id", sample, known)
    found = learn(tracks, known, [people.get(track, -1) for track in tracks.ids])
    if found.learned:
        row = change, found.same_person, found.learned.matrix().astype("<f4").tobytes()
        db.execute("INSERT INTO maps SELECT NULL, ?, count(*), ?, ? FROM tracks", row)
    return found.learned is not None


def ingredients(db: Connection, name: str | None) -> tuple[Gallery, Training, Provenance]:
    """What `trained` takes. Training is slow, and writers would wait for it in a transaction."""
    known = gallery_for(db, name)
    if name is None and (poor := sorted(numbers_by_name(db).keys() - set(known.names))):
        log.warning("The model lacks those who have no clear face: %s", listing(poor))
    return known, training_of(db), source_of(db)


def trained(known: Gallery, training: Training, source: Provenance) -> Model:
    return Model(source, training, known, fit(known, training, source))
