"""This module defines the archive's tables, which docs/archive-format.md describes.

Migration n takes format n − 1 to format n. Add new ones at the end, and never change an old one.
They alter no existing table, so that an old archive on a read-only disk can be given the new tables
as empty temporary ones.
"""

import sqlite3
from contextlib import closing
from functools import cache

from pml_face.archive.sql import Connection, column, value
from pml_face.archive.triggers import FORMAT_3_TRIGGERS

APPLICATION_ID = 0x504D4C41  # "PMLA"

_FORMAT_1 = """
CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE videos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest TEXT NOT NULL UNIQUE,
    path TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('present', 'missing', 'replaced')),
    duration REAL NOT NULL,
    rate TEXT,
    timecode TEXT
);
CREATE TABLE files (
    path TEXT PRIMARY KEY,
    video INTEGER NOT NULL REFERENCES videos,
    signs TEXT NOT NULL
);
CREATE INDEX files_by_video ON files (video);

CREATE TABLE groups (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    scene_groups INTEGER NOT NULL,
    quality REAL NOT NULL,
    mean BLOB NOT NULL,
    code BLOB NOT NULL
);
CREATE INDEX groups_by_code ON groups (code);
CREATE TABLE tracks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    video INTEGER NOT NULL REFERENCES videos,
    scene_group INTEGER NOT NULL,
    "group" INTEGER REFERENCES groups,
    start REAL NOT NULL,
    end REAL NOT NULL,
    quality REAL NOT NULL,
    person INTEGER,
    is_confirmed INTEGER NOT NULL DEFAULT 0,
    nearest INTEGER,
    margin REAL,
    is_certain INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX tracks_by_video ON tracks (video, start);
CREATE INDEX tracks_by_scene_group ON tracks (scene_group);
CREATE INDEX tracks_by_group ON tracks ("group");
CREATE INDEX tracks_by_person ON tracks (person) WHERE person NOT NULL;
CREATE INDEX tracks_by_nearest ON tracks (nearest) WHERE nearest NOT NULL;
CREATE TABLE faces (
    track INTEGER PRIMARY KEY REFERENCES tracks ON DELETE CASCADE,
    samples BLOB NOT NULL,
    features BLOB NOT NULL,
    thumbnail BLOB NOT NULL,
    sightings BLOB NOT NULL
);
CREATE TABLE neighbours (
    video INTEGER PRIMARY KEY REFERENCES videos,
    scene_groups BLOB NOT NULL,
    codes BLOB NOT NULL
);

CREATE TABLE people (id INTEGER PRIMARY KEY AUTOINCREMENT);
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person INTEGER REFERENCES people ON DELETE CASCADE,
    summary TEXT NOT NULL
);
CREATE TABLE names (
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    name TEXT NOT NULL,
    made INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE,
    ended INTEGER REFERENCES changes ON DELETE SET NULL
);
CREATE TABLE labels (
    track INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    is_them INTEGER NOT NULL,
    is_by_group INTEGER NOT NULL,
    made INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE,
    ended INTEGER REFERENCES changes ON DELETE SET NULL
);
CREATE INDEX labels_by_track ON labels (track);
CREATE INDEX labels_by_person ON labels (person);
CREATE INDEX labels_by_made ON labels (made);
CREATE INDEX labels_by_ended ON labels (ended) WHERE ended NOT NULL;
CREATE TABLE clips (
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    made INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE,
    ended INTEGER REFERENCES changes ON DELETE SET NULL,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    part TEXT NOT NULL,
    session TEXT,
    is_loose INTEGER NOT NULL,
    thumbnail BLOB NOT NULL,
    arrays BLOB NOT NULL
);
CREATE TABLE fits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    made INTEGER REFERENCES changes ON DELETE CASCADE,
    people INTEGER NOT NULL,
    clips INTEGER NOT NULL,
    record TEXT NOT NULL,
    arrays BLOB NOT NULL
);

CREATE VIEW current_names AS SELECT person, name FROM names WHERE ended IS NULL;
CREATE VIEW current_labels AS
    SELECT track, person, is_them, is_by_group FROM labels WHERE ended IS NULL;
CREATE VIEW appearances AS
    SELECT tracks.*, path, (SELECT name FROM current_names n WHERE n.person = tracks.person) AS name
    FROM tracks JOIN videos ON videos.id = video
    WHERE state != 'replaced';
"""

_FORMAT_2 = """
CREATE TABLE digests (digest TEXT PRIMARY KEY, video INTEGER NOT NULL);
CREATE INDEX digests_by_video ON digests (video);
CREATE TABLE recordings (
    video INTEGER PRIMARY KEY,
    stream INTEGER,
    lead REAL NOT NULL,
    has_sound INTEGER NOT NULL,
    turns INTEGER NOT NULL,
    opening BLOB,
    checksums BLOB,
    frame_seconds REAL
);
CREATE INDEX recordings_by_opening ON recordings (opening);
CREATE TABLE marks (
    video INTEGER NOT NULL,
    places BLOB NOT NULL,
    person INTEGER REFERENCES people ON DELETE CASCADE,
    is_them INTEGER NOT NULL,
    is_by_group INTEGER NOT NULL,
    made INTEGER REFERENCES changes ON DELETE CASCADE
);
CREATE INDEX marks_by_video ON marks (video);
CREATE TABLE ignored (
    track INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
    made INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE,
    ended INTEGER REFERENCES changes ON DELETE SET NULL
);
CREATE INDEX ignored_by_track ON ignored (track);
CREATE TABLE meetings (
    first INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
    second INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
    PRIMARY KEY (first, second)
);
CREATE INDEX meetings_by_second ON meetings (second);
CREATE TABLE merged (
    id INTEGER PRIMARY KEY,
    "group" INTEGER NOT NULL REFERENCES groups ON DELETE CASCADE
);
CREATE INDEX merged_by_group ON merged ("group");
CREATE TABLE pending (
    "group" INTEGER NOT NULL REFERENCES groups ON DELETE CASCADE,
    step TEXT NOT NULL,
    PRIMARY KEY ("group", step)
);
CREATE TABLE maps (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    made INTEGER REFERENCES changes ON DELETE CASCADE,
    tracks INTEGER NOT NULL,
    same_person REAL NOT NULL,
    w BLOB NOT NULL
);
CREATE TABLE splits (
    track INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
    source INTEGER NOT NULL,
    made INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE
);
CREATE INDEX splits_by_track ON splits (track);
CREATE TABLE drawn (
    track INTEGER PRIMARY KEY REFERENCES tracks ON DELETE CASCADE,
    made INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE
);
CREATE TABLE portraits (
    track INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
    made INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE
);
CREATE INDEX portraits_by_track ON portraits (track);
CREATE TABLE dates (
    video INTEGER PRIMARY KEY REFERENCES videos ON DELETE CASCADE,
    date TEXT NOT NULL
);
CREATE TABLE sidecars (
    path TEXT PRIMARY KEY REFERENCES files ON DELETE CASCADE,
    signs TEXT NOT NULL
);
CREATE TABLE regions (
    video INTEGER NOT NULL REFERENCES videos ON DELETE CASCADE,
    sign INTEGER NOT NULL,
    PRIMARY KEY (video, sign)
);
CREATE TABLE imports (made INTEGER PRIMARY KEY REFERENCES changes ON DELETE CASCADE);
CREATE TABLE hearings (
    video INTEGER NOT NULL REFERENCES videos ON DELETE CASCADE,
    minute INTEGER NOT NULL,
    subtitles TEXT,
    whisper TEXT,
    language TEXT,
    PRIMARY KEY (video, minute)
);
CREATE TABLE lines (
    id INTEGER PRIMARY KEY,
    video INTEGER NOT NULL REFERENCES videos ON DELETE CASCADE,
    minute INTEGER NOT NULL,
    track INTEGER REFERENCES tracks ON DELETE CASCADE,
    start REAL NOT NULL,
    end REAL NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX lines_by_video ON lines (video, start);
CREATE INDEX lines_by_track ON lines (track);
CREATE TABLE silences (
    video INTEGER NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    sign INTEGER
);
CREATE INDEX silences_by_video ON silences (video);
CREATE VIRTUAL TABLE words USING fts5 (
    text, tokenize = "unicode61 remove_diacritics 2 categories 'L* N* M*'"
);
CREATE TRIGGER words_go AFTER DELETE ON lines BEGIN DELETE FROM words WHERE rowid = old.id; END;
DROP TABLE neighbours;
"""

# Tags and subtitles are read again, as format 2 misread some. The queues have no foreign keys, as
# checking those would read every group's mean.
_FORMAT_3 = """
CREATE TABLE IF NOT EXISTS former_paths (hash BLOB PRIMARY KEY);
CREATE TABLE IF NOT EXISTS folders (
    hash BLOB PRIMARY KEY,
    inode TEXT NOT NULL,
    is_mount_point INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS seen_regions (
    video INTEGER NOT NULL,
    is_guess INTEGER NOT NULL,
    name_checksum INTEGER NOT NULL,
    place TEXT NOT NULL,
    PRIMARY KEY (video, is_guess, name_checksum, place)
);
CREATE TABLE IF NOT EXISTS change_tokens (id INTEGER PRIMARY KEY, token BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS audio_streams (
    video INTEGER NOT NULL REFERENCES videos ON DELETE CASCADE,
    minute INTEGER NOT NULL,
    stream INTEGER,
    PRIMARY KEY (video, minute)
);
CREATE TABLE IF NOT EXISTS confidences (
    track INTEGER PRIMARY KEY REFERENCES tracks ON DELETE CASCADE,
    confidence REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS edited_lines (
    line INTEGER PRIMARY KEY,
    video INTEGER NOT NULL,
    minute INTEGER NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    sign INTEGER
);
CREATE INDEX IF NOT EXISTS edited_lines_by_video ON edited_lines (video);
CREATE TABLE IF NOT EXISTS speakers (
    line INTEGER NOT NULL REFERENCES edited_lines ON DELETE CASCADE,
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    is_them INTEGER NOT NULL,
    made INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE
);
CREATE INDEX IF NOT EXISTS speakers_by_line ON speakers (line);
CREATE TABLE IF NOT EXISTS wordings (
    line INTEGER NOT NULL REFERENCES edited_lines ON DELETE CASCADE,
    text TEXT NOT NULL,
    made INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE
);
CREATE INDEX IF NOT EXISTS wordings_by_line ON wordings (line);
INSERT OR IGNORE INTO settings SELECT 'last_line', ifnull(max(id), 0) FROM lines;
CREATE TABLE IF NOT EXISTS clothes (
    track INTEGER PRIMARY KEY REFERENCES tracks ON DELETE CASCADE,
    scene INTEGER NOT NULL,
    colours BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS redactions (
    video INTEGER PRIMARY KEY REFERENCES videos ON DELETE CASCADE,
    edits TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS redaction_people (
    video INTEGER NOT NULL REFERENCES videos ON DELETE CASCADE,
    person INTEGER REFERENCES people ON DELETE SET NULL,
    is_kept INTEGER NOT NULL
);
DELETE FROM sidecars;
UPDATE hearings SET subtitles = 'outdated';

CREATE INDEX IF NOT EXISTS videos_by_state ON videos (state, duration);
CREATE INDEX IF NOT EXISTS videos_by_kind ON videos (duration = 0, path);
CREATE INDEX IF NOT EXISTS groups_by_size ON groups (scene_groups DESC);
CREATE INDEX IF NOT EXISTS clips_by_person ON clips (person);
CREATE INDEX IF NOT EXISTS names_by_person ON names (person);
CREATE INDEX IF NOT EXISTS rejections_by_person ON labels (person, made) WHERE NOT is_them;
CREATE INDEX IF NOT EXISTS pending_by_step ON pending (step, "group");
CREATE INDEX IF NOT EXISTS named_by_video ON tracks (person, video) WHERE person NOT NULL;
CREATE INDEX IF NOT EXISTS named_by_kind ON tracks (person, is_confirmed) WHERE person NOT NULL;
CREATE INDEX IF NOT EXISTS unnamed_by_group ON tracks ("group") WHERE person IS NULL;
CREATE TABLE IF NOT EXISTS merging_queue ("group" INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS naming_queue (
    job INTEGER NOT NULL,
    "group" INTEGER NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS naming_queue_in_order ON naming_queue (job, "group");

CREATE TABLE IF NOT EXISTS totals (tracks INTEGER NOT NULL, evidence INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS screen_times (
    person INTEGER, video INTEGER, is_photo INTEGER, seconds REAL, tracks INTEGER,
    confirmed INTEGER, face INTEGER, fitness REAL, speaking REAL,
    PRIMARY KEY (person, video)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS screen_times_by_video ON screen_times (video, is_photo, seconds);
CREATE TABLE IF NOT EXISTS shared_times (
    person INTEGER, video INTEGER, other INTEGER, seconds REAL,
    PRIMARY KEY (person, video, other)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS person_totals (
    person INTEGER PRIMARY KEY, seconds REAL, tracks INTEGER, videos INTEGER, confirmed INTEGER,
    face INTEGER, photos INTEGER, speaking REAL, fitness REAL
);
CREATE TABLE IF NOT EXISTS group_totals (
    "group" INTEGER PRIMARY KEY, seconds REAL, tracks INTEGER, videos INTEGER, face INTEGER,
    photos INTEGER, speaking REAL, quality REAL
);
CREATE INDEX IF NOT EXISTS group_totals_in_order
    ON group_totals (seconds + photos DESC, 'g' || "group");
CREATE TABLE IF NOT EXISTS group_samples (
    "group" INTEGER, track INTEGER, quality REAL,
    PRIMARY KEY ("group", track)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS questions (
    "group" INTEGER, person INTEGER, is_guessed INTEGER, faces INTEGER, priority REAL, tracks TEXT,
    PRIMARY KEY ("group", person, is_guessed)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS questions_in_order ON questions (priority DESC);
CREATE TABLE IF NOT EXISTS group_labels (
    person INTEGER, "group" INTEGER, is_them INTEGER, is_by_group INTEGER
);
CREATE INDEX IF NOT EXISTS group_labels_by_person ON group_labels (person);
CREATE INDEX IF NOT EXISTS group_labels_by_group ON group_labels ("group");
CREATE TABLE IF NOT EXISTS exemplars (
    person INTEGER, place INTEGER, video INTEGER, tracks TEXT, token INTEGER,
    PRIMARY KEY (person, place)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS stale_tracks ("group" INTEGER, person INTEGER, video INTEGER);
CREATE TABLE IF NOT EXISTS stale_labels (person INTEGER);
CREATE TABLE IF NOT EXISTS touched (track INTEGER NOT NULL, is_denial INTEGER NOT NULL);
"""

MIGRATIONS = [_FORMAT_1, _FORMAT_2, _FORMAT_3 + FORMAT_3_TRIGGERS]

# The search index's own tables are SQLite's to define.
_TABLES = "SELECT sql FROM sqlite_master WHERE sql NOT NULL AND tbl_name NOT GLOB 'words_*'"


def migrate(db: Connection, version: int) -> None:
    """Run the SQL migrations after format `version`, and set the file's format version."""
    _run(db, MIGRATIONS[version:])
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def pretend_migrated(db: Connection) -> None:
    """Add later formats' tables as empty temporary ones, so that an old archive can be read."""
    later = ";\n".join(MIGRATIONS[value(db, "PRAGMA user_version") :]).split(";\n")
    _run(db, [each.replace("TABLE", "TEMP TABLE") for each in later if "CREATE TABLE" in each])


def has_its_tables(db: Connection) -> bool:
    """Return whether the file has exactly its format's definitions. Extra views are allowed."""
    return _made_by(*MIGRATIONS[: value(db, "PRAGMA user_version")]) <= set(column(db, _TABLES))


def is_sound(db: Connection) -> bool:
    """Return whether the file's pages, foreign keys and cell types are intact.

    This reads the whole file.
    """
    if value(db, "PRAGMA integrity_check(1)") != "ok" or not has_its_tables(db):
        return False
    columns = db.execute(
        "SELECT m.name, c.name, c.type, m.sql FROM sqlite_master m, pragma_table_info(m.name) c "
        "WHERE m.type = 'table' AND c.name != 'path'"  # which may be bytes
    ).fetchall()
    return not value(db, "PRAGMA foreign_key_check") and not any(
        value(
            db, f"SELECT 1 FROM {table} WHERE typeof(\"{name}\") NOT IN ('null', '{kind.lower()}')"
        )
        for table, name, kind, sql in columns
        if kind and sql in _made_by(*MIGRATIONS)
    )


@cache
def _made_by(*scripts: str) -> set[str]:
    """Return the SQL definitions that these migration scripts create."""
    with closing(sqlite3.connect(":memory:")) as db:
        _run(db, list(scripts))
        return set(column(db, _TABLES))


def _run(db: Connection, scripts: list[str]) -> None:
    for script in scripts:
        for statement in script.split(";\n"):  # `executescript` would commit
            db.execute(statement)
