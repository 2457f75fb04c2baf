"""Keeping the model's opinion of tracks up to date, without looking at all of them."""

from collections.abc import Collection, Iterable, Sequence

from pml_face import progress
from pml_face.archive import faces, metric, naming, people, setup
from pml_face.archive.connection import AMONG, Connection, among, column
from pml_face.archive.faces import StoredTrack
from pml_face.archive.gallery import gallery_of
from pml_face.archive.judge import Judge
from pml_face.archive.neighbours import Neighbours
from pml_face.recognizer.model import Gallery, Model
from pml_face.settings import Training

# An archive meets far more strangers than a model's user does, in the very light of its labels.
# pipelines/archive_footage.py shows what this trades: fewer right guesses for fewer wrong ones.
_STRICTER = 10
_NEAR_MISS = 0.2  # of the distance. A track that misses by less is worth a question
_FIRST_SHORTLIST, _WIDENING = 2000, 4
_SCENE_GROUPS_AT_ONCE = 500


class Guesser:
    """Holds the judge from one call to the next, for as long as the labels stay the same."""

    def __init__(self) -> None:
        self._held: tuple[object, Judge | None] = None, None

    def judge(self, db: Connection) -> Judge | None:
        """None if nobody is known. Call it only on committed labels."""
        state = people.last_change(db), metric.latest_number(db), setup.read(db, "era")
        if (held := self._held)[0] != state:
            held = self._held = state, _judge_of(db, gallery_of(db))
        return held[1]

    def name_new(self, db: Connection, tracks: Sequence[StoredTrack]) -> None:
        if judge := self.judge(db):
            _record(db, judge, tracks)
        naming.settle(db, {track.video for track in tracks})


def revise(db: Connection, concerned: Collection[int], training: Training | None = None) -> int:
    """After a change to these people. Returns how many tracks have another name for it.

    With `training`, the metric is learned again whether or not that is due.
    """
    gallery, numbers = gallery_of(db), people.numbers_by_name(db)
    if gallery.members and (training or metric.is_due(db, gallery)):
        metric.learn(db, gallery, training or metric.training_of(db))
        concerned = [*concerned, *numbers.values()]
    theirs = f"FROM tracks WHERE nearest {AMONG} OR person {AMONG}"
    stale = column(db, f"SELECT DISTINCT scene_group {theirs}", *[among(concerned)] * 2)
    db.execute(
        f"UPDATE tracks SET nearest = NULL, margin = NULL, is_certain = 0 WHERE nearest {AMONG}",
        (among(concerned),),
    )
    if judge := _judge_of(db, gallery):
        search = _Search(db, judge)
        # Everybody's distances count toward the threshold, so in a small archive all are revised.
        is_small = len(search.index.codes) <= _FIRST_SHORTLIST
        search.look_at(search.index.scene_groups.tolist() if is_small else stale)
        for name in progress.steps([n for n in gallery.names if numbers[n] in concerned], "Naming"):
            search.look_for(name, numbers[name])
    return naming.settle(db, None)


class _Search:
    """Judges each scene group at most once."""

    def __init__(self, db: Connection, judge: Judge) -> None:
        self._db, self._judge, self._done = db, judge, set[int]()
        self.index = Neighbours.of(db)

    def look_at(self, scene_groups: Iterable[int]) -> None:
        new = sorted(set(scene_groups) - self._done)
        self._done.update(new)
        for first in range(0, len(new), _SCENE_GROUPS_AT_ONCE):
            tracks = faces.load(self._db, "scene_group", new[first : first + _SCENE_GROUPS_AT_ONCE])
            _record(self._db, self._judge, tracks)

    def look_for(self, name: str, person: int) -> None:
        """Widen the shortlist until its far end no longer holds this person."""
        directions = self._judge.directions(name)
        count = _FIRST_SHORTLIST // len(directions)
        while True:
            self.look_at(near := self.index.near(directions, count))
            query = (
                f"SELECT 1 FROM tracks WHERE scene_group {AMONG} AND +nearest = ? AND margin >= 0"
            )
            far_end = near[-len(near) // _WIDENING :]
            still_there = len(column(self._db, query, among(far_end), person))
            if count >= len(self.index.codes) or still_there <= len(far_end) // 20:
                return
            count *= _WIDENING


def _judge_of(db: Connection, gallery: Gallery) -> Judge | None:
    if not (gallery.members and (learned := metric.latest(db))):
        return None
    training, fit = learned
    model = Model(setup.source_of(db), training, gallery, fit)
    return Judge(model, training.false_alarm / _STRICTER, is_cautious=True)


def _record(db: Connection, judge: Judge, tracks: Sequence[StoredTrack]) -> None:
    numbers = people.numbers_by_name(db)
    known = [numbers[name] for name in judge.model.gallery.names]
    opinions = (
        (known[verdict.nearest], verdict.margin, verdict.is_certain, track.id)
        if verdict.margin >= -_NEAR_MISS * verdict.distance
        else (None, None, False, track.id)
        for track, verdict in judge.weigh(tracks).items()
    )
    db.executemany(
        "UPDATE tracks SET nearest = ?1, margin = ?2, is_certain = ?3 "
        "WHERE id = ?4 AND (nearest NOT NULL OR ?1 NOT NULL)",
        opinions,
    )
