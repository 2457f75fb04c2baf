"""Build an archive of made-up tracks in bulk, with known groups, as years of indexing leave one.

Group sizes follow Zipf's law, so the largest groups grow with the archive. Every second one of the
largest has a name. The archive learns W and makes its guesses itself.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from made_up import DIM, like

from pml_face import Archive
from pml_face.archive import guesses, history, labels, metric, people, settings
from pml_face.archive.database import Database
from pml_face.archive.naming_queue import BACKLOG
from pml_face.archive.sql import Connection, column
from pml_face.arrays import Floats, Integers, unit_rows
from pml_face.metric.neighbour_codes import GRAPH_BYTES, codes_of

PEOPLE, TRACKS_A_GROUP = 300, 10
#: The last groups have this many tracks at any size, for answers of a fixed size.
FIXED_GROUPS, FIXED_TRACKS = 200, 20
#: The person who has the last of those groups, and the one who has the largest group.
FIXED_PERSON, LARGEST_PERSON = "Fixed", "Name 1"
_VIDEO_TRACKS, _PHOTO_FACES = 98, 2  # videos and photos alternate
_SECONDS_APART, _TRACKS_AT_ONCE = 4.0, 20_000
_LOOK_ALIKES = 0.05  # the share of small groups that resemble another, as a profile does


def build(path: Path, tracks: int, planted: Sequence[Floats] = ()) -> None:
    """Write the archive, and an empty file for each video. `planted` are the largest groups."""
    random, archive = np.random.default_rng(0), Archive.create(path, embedder="edgeface")
    faces, who = _groups(random, tracks, planted)
    with Database(path).writing() as db:
        db.execute("PRAGMA cache_size = -2000000")  # KiB, so that the indexes stay in memory
        settings.record_networks(db, archive.extractor)
        _add_files(db, path.resolve().with_suffix(""), tracks // (_VIDEO_TRACKS + _PHOTO_FACES))
        _add_tracks(db, random, faces, who)
        _add_labels(db, len(faces))
        metric.learn_again(db)
        guesses.update_guesses(db)
        # Everybody is new, so the change itself has queued each group that can get a name.
        db.execute("DELETE FROM naming_queue WHERE job = ?", (BACKLOG,))
    archive.index([])


def _groups(
    random: np.random.Generator, tracks: int, planted: Sequence[Floats]
) -> tuple[Floats, Integers]:
    """Return each group's direction, and each track's group."""
    count, spare = tracks // TRACKS_A_GROUP - FIXED_GROUPS, tracks - FIXED_GROUPS * FIXED_TRACKS
    shares = 1 / (np.arange(count) + 5)
    shares /= shares.sum()
    sizes = [*1 + random.multinomial(spare - count, shares), *[FIXED_TRACKS] * FIXED_GROUPS]
    faces = unit_rows(random.standard_normal((len(sizes), DIM), dtype="f4"))
    faces[: len(planted)] = np.reshape(planted, (-1, DIM))
    alike = count // 2 + np.flatnonzero(random.random(count - count // 2) < _LOOK_ALIKES)
    faces[alike] = like(random, faces[random.choice(count, len(alike), p=shares)], 0.3, 0.55)
    return faces, random.permutation(np.repeat(np.arange(len(sizes)), sizes))


def _add_files(db: Connection, folder: Path, pairs: int) -> None:
    folder.mkdir(exist_ok=True)
    for number in range(1, 2 * pairs + 1):
        duration = _SECONDS_APART * _VIDEO_TRACKS * (number % 2)
        (file := folder / f"{number:06}.{'mp4' if duration else 'jpg'}").touch()
        row = number, f"{number:064}", str(file), duration
        db.execute("INSERT INTO videos VALUES (?, ?, ?, 'present', ?, '25', NULL)", row)
        db.execute("INSERT INTO files VALUES (?, ?, '')", (str(file), number))
        db.execute("INSERT INTO recordings VALUES (?, NULL, 0, 0, 0, NULL, NULL, NULL)", (number,))
        db.execute("INSERT INTO dates VALUES (?, ?)", (number, f"{2000 + number % 25}-07-04"))


def _add_tracks(db: Connection, random: np.random.Generator, faces: Floats, who: Integers) -> None:
    """Store the tracks, each with one embedding. Every fourth shares its frames with the last."""
    ids, groups = np.arange(1, len(who) + 1), who + 1
    pair, place = np.divmod(ids - 1, _VIDEO_TRACKS + _PHOTO_FACES)
    is_photo = place >= _VIDEO_TRACKS
    meets = (place % 4 == 3) & (who != np.roll(who, 1))
    starts = np.where(is_photo, 0, _SECONDS_APART * (place - meets))
    lengths, qualities = random.uniform(1, 3.5, len(who)), random.uniform(0.5, 0.95, len(who))
    ends = np.where(is_photo, 0, starts + lengths)
    columns = ids, 2 * pair + 1 + is_photo, ids, groups, starts, ends, qualities
    blank = "INSERT INTO groups VALUES (NULL, ?, 0, zeroblob(?), x'')"
    db.executemany(blank, ((size, 4 * DIM) for size in np.bincount(who).tolist()))
    db.executemany(
        'INSERT INTO tracks (id, video, scene_group, "group", start, end, quality) '
        "VALUES (?, ?, ?, ?, ?, ?, ?)",
        zip(*(each.tolist() for each in columns), strict=True),
    )
    db.executemany("INSERT INTO meetings VALUES (?1 - 1, ?1)", zip(ids[meets].tolist()))
    sums = np.zeros_like(faces)
    for first in range(0, len(who), _TRACKS_AT_ONCE):
        own = slice(first, first + _TRACKS_AT_ONCE)
        features = like(random, faces[who[own]], 0.7, 0.85)
        np.add.at(sums, who[own], (qualities[own, None] ** 2 * features).astype("f4"))
        samples = np.column_stack([0 * qualities[own], qualities[own]]).astype("<f4")
        seen = np.tile(np.array([0, 0, 0.4, 0.3, 0.6, 0.7, 1] + [0] * 11, "<f4"), (len(samples), 1))
        seen[:, 1], seen[:, 7] = lengths[own], qualities[own]
        cells = (map(bytes, each) for each in (samples, features.astype("<f2"), seen))
        rows = zip(ids[own].tolist(), *cells, strict=True)
        db.executemany("INSERT INTO faces VALUES (?, ?, ?, x'', ?)", rows)
    evidence, means = np.bincount(who, qualities**2), unit_rows(sums)
    db.executemany(
        "UPDATE groups SET (quality, mean, code) = (?, ?, ?) WHERE id = ?",
        zip(
            (np.bincount(who, qualities**3) / evidence).tolist(),
            map(bytes, (evidence[:, None] * means).astype("<f4")),
            map(bytes, codes_of(means)[:, :GRAPH_BYTES].copy()),
            range(1, len(faces) + 1),
            strict=True,
        ),
    )


def _add_labels(db: Connection, groups: int) -> None:
    """Label a dozen tracks of most people, and of every tenth the group as it was halfway."""
    named = {f"Name {n + 1}": 2 * n + 1 for n in range(PEOPLE - 1)} | {FIXED_PERSON: groups}
    for at, (name, group) in enumerate(named.items()):
        own = column(db, 'SELECT id FROM tracks WHERE "group" = ? ORDER BY id', group)
        change, is_whole = history.begin_change(db, None, f"Labelled {name}"), at % 10 == 0
        said = dict.fromkeys(own[: len(own) // 2 if is_whole else 12], is_whole)
        labels.say(db, change, people.add(db, name, change), said, is_them=True)
