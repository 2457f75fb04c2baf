"""The guesses and near misses that are worth asking the user about."""

import json
import math
from collections.abc import Collection
from dataclasses import dataclass

from pml_face.archive.answers import Question
from pml_face.archive.listing import Lister
from pml_face.archive.tables import people
from pml_face.archive.tables.connection import AMONG, Connection, among, column
from pml_face.archive.tables.schema import EXTENT, SHOWN

MOST_FACES = 12  # in one question, so that all can be seen at once
_DOUBT_FADES = 0.05  # by a factor of e, for each such distance from the threshold
_DOUBTS = f"""
SELECT ifnull(person, nearest) AS candidate, person NOT NULL AS is_guessed, count(*) AS faces,
    total({EXTENT}) AS seconds, json_group_array(id) AS tracks,
    avg(iif(nearest = ifnull(person, nearest), abs(margin), 0)) AS sureness
FROM tracks NOT INDEXED
WHERE NOT is_confirmed AND (person NOT NULL OR nearest NOT NULL) AND {SHOWN} AND id NOT {AMONG}
    AND NOT EXISTS (
        SELECT 1 FROM current_labels labels
        WHERE track = id AND labels.person = ifnull(tracks.person, nearest)
    )
GROUP BY "group", candidate, is_guessed"""


@dataclass(frozen=True)
class Review:
    """The first questions, and how many faces are in doubt in all."""

    questions: list[Question]
    faces: int


def review(db: Connection, lister: Lister, count: int, skipped: Collection[int] = ()) -> Review:
    """The most screen time in the most doubt comes first. Each question is of one group."""
    doubts = db.execute(_DOUBTS, (among(skipped),)).fetchall()
    doubts.sort(key=lambda row: -row["seconds"] * math.exp(-row["sureness"] / _DOUBT_FADES))
    questions = []
    for row in doubts[:count]:
        query = f"SELECT id FROM tracks WHERE id {AMONG} ORDER BY start - end, id LIMIT ?"
        longest = column(db, query, among(json.loads(row["tracks"])), MOST_FACES)
        tracks, person = tuple(lister.tracks_by_id(longest).values()), row["candidate"]
        seconds = round(sum(each.end - each.start for each in tracks), 3)
        asked = people.name_of(db, person), f"p{person}", tracks, seconds, bool(row["is_guessed"])
        questions.append(Question(*asked))
    return Review(questions, sum(row["faces"] for row in doubts))
