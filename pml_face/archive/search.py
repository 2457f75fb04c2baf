"""Ranking tracks against one person: the index shortlists, and the learned distance decides."""

from dataclasses import replace

from pml_face.archive import faces, metric, setup
from pml_face.archive.answers import Found
from pml_face.archive.connection import Connection, column
from pml_face.archive.judge import Judge
from pml_face.archive.listing import Lister
from pml_face.archive.neighbours import Neighbours
from pml_face.archive.schema import IGNORED
from pml_face.recognizer.model import Gallery, Model
from pml_face.recognizer.strangers import StrangerRule
from pml_face.settings import Overrides

#: For each stranger's stay. A search meets many more of them than one clip meets people.
FALSE_ALARM = 0.001
_FEWEST_CANDIDATES, _CANDIDATES_EACH = 400, 3


def judge_for(db: Connection, wanted: Gallery, overrides: Overrides) -> Judge:
    """The archive's metric if its labels suffice to trust one, and else the query's own."""
    source, learned = setup.source_of(db), metric.latest(db)
    training = learned[0] if learned else metric.training_of(db)
    fit = metric.fit(wanted, training, source)
    if learned and metric.people_in_latest(db) > 1 and learned[1].knows_strangers:
        # How far strangers lie from a person's mean depends on how many faces went into it.
        is_alike = isinstance(fit.thresholds, StrangerRule) and isinstance(
            learned[1].thresholds, StrangerRule
        )
        fit = replace(learned[1], thresholds=fit.thresholds) if is_alike else learned[1]
    model = Model(source, training, wanted, fit)
    return Judge(model, overrides.false_alarm or FALSE_ALARM, overrides.threshold)


def find(db: Connection, lister: Lister, judge: Judge, top: int, person: int | None) -> list[Found]:
    """With `person`, the user's labels of them say what matches, whatever the distance."""
    (name,) = judge.model.gallery.names
    count = max(_FEWEST_CANDIDATES, _CANDIDATES_EACH * top)
    candidates = Neighbours.of(db).near(judge.directions(name), count)
    said: dict[int, bool] = {}
    if person is not None:
        query = (
            "SELECT track, is_them AND person = ?1 FROM current_labels WHERE is_them OR person = ?1"
        )
        said = {
            track: bool(is_them) for track, is_them in db.execute(query + " ORDER BY 2", (person,))
        }
    verdicts = judge.weigh(faces.load(db, "scene_group", candidates))
    ignored = set(column(db, f"SELECT * FROM {IGNORED}"))
    wanted = (track for track in verdicts if track.id not in ignored)
    ranked = sorted(wanted, key=lambda track: (verdicts[track].distance, track.id))[:top]
    described = lister.tracks_by_id(track.id for track in ranked)
    return [
        Found(
            **vars(described[track.id]),
            distance=verdicts[track].distance,
            match=said.get(track.id, verdicts[track].margin >= 0),
        )
        for track in ranked
    ]
