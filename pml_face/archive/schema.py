"""The archive's tables. docs/archive-format.md describes them.

Migration n takes format n − 1 to format n. Add new ones at the end, and never change an old one.
"""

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

MIGRATIONS = [_FORMAT_1]
