"""The metric and thresholds with which an archive names tracks.

A calibrated face network's statistics hold for any gallery. With other features or another method,
the metric and threshold are fitted to the labels, and refitted whenever those change.
"""

import json
import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.numpy

from pml_face.archive import history
from pml_face.archive.clothes import with_clothes
from pml_face.archive.database import Database
from pml_face.archive.expressions import HIDDEN, SHOWN
from pml_face.archive.gallery import gallery_for
from pml_face.archive.people import numbers_by_name
from pml_face.archive.settings import base_calibration, read_setting, source_of, write_setting
from pml_face.archive.sql import AMONG, Connection, among, column, decoding, plausible, value
from pml_face.archive.tracks import count_tracks, load_tracks, total_evidence
from pml_face.arrays import spread
from pml_face.identity import Calibration, Gallery, Identifier, Policy, TrackTable, learn
from pml_face.identity.identifier import rounded_up
from pml_face.identity.policy import SEARCH
from pml_face.identity.strangers import StrangerRule
from pml_face.identity.threshold import Thresholds
from pml_face.metric import Space, SubspaceMatcher
from pml_face.names import listing
from pml_face.people.fit_record import fit_from, record_of
from pml_face.people.model import Fit, Model, Provenance
from pml_face.settings import Training

log = logging.getLogger(__name__)

_GROWTH = 1.25  # W is refitted when the number of tracks has grown by this factor
# A large archive is sampled in runs, as neighbouring tracks often show one person.
_RUNS, _RUN_LENGTH, _MOST_LABELLED = 10, 100, 300
_SAMPLED = "sampled"  # the setting with the ids of the tracks that W was learned from


@decoding()
def training_of(db: Connection) -> Training:
    """Return the training settings of the archive's latest fit, or the defaults."""
    return Training(**_record(db).get("training", {}))


def metric_version(db: Connection) -> object:
    """Return a value that changes whenever the metric or its settings do."""
    return value(db, "SELECT record FROM fits ORDER BY id DESC"), map_version(db)


def identifier(db: Connection, gallery: Gallery) -> Identifier | None:
    """Return the identifier that names the archive's tracks, or None if the gallery is empty."""
    if not gallery.members:
        return None
    training, fit = training_of(db), _from_labels(db)
    policy = Policy(training.false_alarm, uses_views=fit is None or training.views_used > 0)
    return _identifier(db, gallery, fit, policy)


def for_search(db: Connection, wanted: Gallery) -> Identifier:
    """Return an identifier for searching the archive for the one person in `wanted`.

    It uses the metric fitted to the labels only if there are enough of them to trust it.
    """
    fit, policy = _from_labels(db), Policy(training_of(db).false_alarm, SEARCH)
    is_trusted = fit and isinstance(fit.thresholds, Thresholds) and fit.knows_strangers
    return _identifier(db, wanted, fit if is_trusted else None, policy)


def follow_labels(db: Connection, gallery: Gallery, labels_sign: int) -> None:
    """Refit the metric if it is fitted to the labels and their checksum has changed."""
    if _learns_from_labels(db) and gallery.members and _record(db).get("labels") != labels_sign:
        training, (last, made) = training_of(db), _last(db)
        db.execute("DELETE FROM fits WHERE id = ?", (last,))
        record, arrays = record_of(fit(gallery, training, source_of(db)))
        sizes = len(gallery.names), len(gallery.members)
        _store(db, made, training, record | {"labels": labels_sign}, arrays, sizes)


def refit(db: Connection, training: Training) -> None:
    """Store new training settings and refit W, as part of the last change, which `undo` reverts."""
    _store(db, change := history.last_change(db), training, {}, {}, (0, 0))
    _add_map(db, _sample_for(db, change))


@decoding()
def unlearn(db: Connection) -> None:
    """Delete every metric that was fitted to labels. Each refit's settings are kept, for `undo`."""
    rows = db.execute("SELECT made, record FROM fits ORDER BY id").fetchall()
    settings = {made: Training(**json.loads(record).get("training", {})) for made, record in rows}
    db.execute("DELETE FROM fits")
    for made, training in settings.items():
        _store(db, made, training, {}, {}, (0, 0))


def fit(gallery: Gallery, training: Training, source: Provenance) -> Fit:
    """Fit a metric and thresholds to a gallery, with the default method if it has one person."""
    from pml_face.people.fit import fit_gallery

    if len(gallery.names) == 1:  # most methods need two people
        training = training.model_copy(update={"method": Training().method})
    return fit_gallery(training, gallery, source, advise=False)[0]


def _identifier(db: Connection, gallery: Gallery, fit: Fit | None, policy: Policy) -> Identifier:
    known = calibration_with_w(db)
    fit = fit or _unlearned(known, gallery, policy.rate)
    policy = replace(policy, needs_likeness=not fit.knows_strangers)
    return Identifier(
        gallery, fit.matcher, fit.thresholds, known, policy, rounded_up(total_evidence(db))
    )


def _learns_from_labels(db: Connection) -> bool:
    return not (base_calibration(db).strangers and training_of(db).method == Training().method)


@decoding()
def _from_labels(db: Connection) -> Fit | None:
    if not (_learns_from_labels(db) and "matcher" in (record := _record(db))):
        return None
    arrays = safetensors.numpy.load(value(db, "SELECT arrays FROM fits ORDER BY id DESC"))
    return fit_from(record, {key: plausible(each) for key, each in arrays.items()})


def _unlearned(known: Calibration, gallery: Gallery, rate: float) -> Fit:
    """Return a fit that needs no labels: the cosine to each person's mean, as it is calibrated."""
    space = known.plain_space or Space(np.zeros(gallery.dim))
    matcher = SubspaceMatcher(space, 1, 1.0, pooled_rank=1)
    if known.strangers is None:
        return Fit(matcher, {}, (), Thresholds.assumed(known.same_person, rate))
    return Fit(matcher, {}, (), StrangerRule.of(known, gallery, people_with_views=0))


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
    """Return the network's calibration, with the archive's latest W if there is one.

    With `for_good`, which is for permanent results, a W that was fitted to labels is skipped.
    """
    query = "SELECT * FROM maps WHERE made IS NULL OR NOT ? ORDER BY id DESC"
    known, row = base_calibration(db), db.execute(query, (for_good,)).fetchone()
    if not (row and (dim := len(known.unrecognisable))):
        return known
    w = plausible(np.frombuffer(row["w"], "<f4").reshape(dim, dim))
    return replace(known, same_person=float(row["same_person"]), learned=Space(np.zeros(dim), w))


def map_version(db: Connection) -> int | None:
    """Return a value that changes whenever W does."""
    return value(db, "SELECT max(id) FROM maps")


def is_outgrown(db: Connection) -> bool:
    """Return whether the archive has gained enough tracks for W to be refitted."""
    taught_by = value(db, "SELECT tracks FROM maps ORDER BY id DESC") or 0
    return bool(count_tracks(db) > _GROWTH * taught_by)


def may_have_seen(db: Connection, tracks: Collection[int]) -> bool:
    """Return whether a stored W may have been learned from any of these tracks."""
    seen = read_setting(db, _SAMPLED)
    return seen is None or not set(seen).isdisjoint(tracks)


def learn_again(db: Connection) -> None:
    """Replace every W with one fitted to the current tracks, within this transaction."""
    _replace_maps(db, _samples(db))


def learn_meanwhile(database: Database) -> None:
    """Replace every W as `learn_again` does, and queue all groups to be merged under the new one.

    No transaction is open during the fit. It is dropped if faces were erased meanwhile.
    """
    with database.reading() as db:
        samples, version = _samples(db), (map_version(db), _last(db)[1])
    for sample in samples:
        _ = sample.fitted
    with database.writing() as db:
        used = {track for sample in samples for track in sample.tracks.ids}
        left = value(db, f"SELECT count(*) FROM tracks WHERE id {AMONG}", among(used))
        if left == len(used) and version == (map_version(db), _last(db)[1]):
            _replace_maps(db, samples)
            if samples and samples[0].fitted.learned:
                db.execute("INSERT OR IGNORE INTO merging_queue SELECT id FROM groups ORDER BY +id")


@dataclass(frozen=True)
class _Sample:
    """The tracks from which the W of a change is learned, and each one's labelled person or −1."""

    change: int | None
    tracks: TrackTable
    people: list[int]
    calibration: Calibration

    @cached_property
    def fitted(self) -> Calibration:
        return learn(self.tracks, self.calibration, self.people)


def _samples(db: Connection) -> list[_Sample]:
    """Load a sample for the footage's W, and one for the last refit's, which holds until undone."""
    refit = value(db, "SELECT max(made) FROM fits")
    found = (_sample_for(db, change) for change in dict.fromkeys([None, refit]))
    return list(filter(None, found))


def _sample_for(db: Connection, change: int | None) -> _Sample | None:
    """Load the tracks for a change's W, or return None if these features can have no W.

    Only labels older than the change are used, as those cannot be undone before it is.
    """
    if not (known := base_calibration(db)).unrecognisable:
        return None
    # A track with only negative labels counts as a separate person.
    own = "(SELECT max(id) FROM people) + track"
    query = f"SELECT track, ifnull(max(iif(is_them, person, NULL)), {own}) FROM labels"
    query += " WHERE ended IS NULL AND made < ? GROUP BY track"
    people = dict(map(tuple, db.execute(query, (change,)))) if change else {}
    labelled = np.array(list(people), int)[spread(len(people), _MOST_LABELLED)].tolist()
    tracks = with_clothes(db, load_tracks(db, "id", [*_runs_of_tracks(db), *labelled], known))
    return _Sample(change, tracks, [people.get(track, -1) for track in tracks.ids], known)


def _runs_of_tracks(db: Connection) -> list[int]:
    """Return the ids in evenly spaced runs of the shown tracks."""
    query = f"SELECT id FROM tracks WHERE id > ? AND {SHOWN} ORDER BY id LIMIT ? OFFSET ?"
    runs = spread(-(-count_tracks(db, besides=HIDDEN) // _RUN_LENGTH), _RUNS)
    found: list[int] = []
    for gap in (np.diff(runs, prepend=-1) - 1).tolist():
        found += column(db, query, max(found, default=0), _RUN_LENGTH, gap * _RUN_LENGTH)
    return found


def _replace_maps(db: Connection, samples: list[_Sample]) -> None:
    db.execute("DELETE FROM maps")
    write_setting(db, _SAMPLED, [])
    for sample in samples:
        _add_map(db, sample)


def _add_map(db: Connection, sample: _Sample | None) -> None:
    if sample and (found := sample.fitted).learned:
        w = found.learned.matrix().astype("<f4").tobytes()
        row = sample.change, count_tracks(db), found.same_person, w
        db.execute("INSERT INTO maps VALUES (NULL, ?, ?, ?, ?)", row)
        if (seen := read_setting(db, _SAMPLED)) is not None:
            write_setting(db, _SAMPLED, sorted({*seen, *sample.tracks.ids}))


def ingredients(db: Connection, name: str | None) -> tuple[Gallery, Training, Provenance]:
    """Read the gallery, settings and provenance that `trained` needs to build a model.

    Training is a separate step because it is slow, and would block writers inside a transaction.
    """
    known = gallery_for(db, name)
    if name is None and (poor := sorted(numbers_by_name(db).keys() - set(known.names))):
        log.warning("The model lacks those who have no clear face: %s", listing(poor))
    return known, training_of(db), source_of(db)


def trained(known: Gallery, training: Training, source: Provenance) -> Model:
    """Train a model on the output of `ingredients`."""
    return Model(source, training, known, fit(known, training, source))
