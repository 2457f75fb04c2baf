"""The triggers that log what a transaction changes, for `summaries` and `guesses` to follow.

They are part of the format, so their text must never change. The logs have no keys, because a
cascading delete would override a trigger's `OR IGNORE`.
"""

_STALE = 'INSERT INTO stale_tracks SELECT "group", person, video FROM tracks WHERE {};'
_OWN = 'INSERT INTO stale_tracks VALUES (ROW."group", ROW.person, ROW.video);'
_COUNT = (
    "UPDATE totals SET tracks = tracks {0} 1, "
    "evidence = evidence {0} CAST(round(1e9 * ROW.quality * ROW.quality) AS INT);"
)
_TRACK, _VIDEO = _STALE.format("id = ROW.track"), _STALE.format("video = ROW.video")
_MINUTES = "(SELECT count(*) FROM hearings WHERE video = {}.video)"
_LABEL = (
    f"{_TRACK} INSERT INTO stale_labels VALUES (ROW.person); "
    "INSERT INTO touched VALUES (ROW.track, ROW.is_by_group AND NOT ROW.is_them);"
)
_IGNORED = f"{_TRACK} INSERT INTO touched VALUES (ROW.track, 0);"
# Only their shared time changes, and nothing of their groups.
_NAMED = (
    "INSERT INTO stale_tracks SELECT NULL, person, video FROM tracks "
    "WHERE id IN ({}) AND +person NOT NULL;"
)
_PAIR = _NAMED.format("ROW.first, ROW.second")
_BESIDE = _NAMED.format(
    "SELECT second FROM meetings WHERE first = ROW.id "
    "UNION ALL SELECT first FROM meetings WHERE second = ROW.id"
)


def _trigger(name: str, event: str, old: str = "", new: str = "") -> str:
    """Return a trigger that runs these statements with `ROW` as the old and as the new row."""
    body = f"{old.replace('ROW', 'old')} {new.replace('ROW', 'new')}".strip()
    return f"CREATE TRIGGER IF NOT EXISTS {name} AFTER {event} BEGIN {body} END;\n"


def _on_any_change(table: str, body: str) -> str:
    return (
        _trigger(f"{table}_insert", f"INSERT ON {table}", new=body)
        + _trigger(f"{table}_update", f"UPDATE ON {table}", body, body)
        + _trigger(f"{table}_delete", f"DELETE ON {table}", body)
    )


FORMAT_3_TRIGGERS = "".join(
    [
        _trigger("tracks_insert", "INSERT ON tracks", new=f"{_OWN} {_COUNT.format('+')}"),
        _trigger("tracks_delete", "DELETE ON tracks", f"{_OWN} {_COUNT.format('-')}"),
        _trigger("tracks_quality", "UPDATE OF quality ON tracks", *map(_COUNT.format, "-+")),
        _trigger(
            "tracks_update",
            'UPDATE OF "group", start, end, quality, person, is_confirmed ON tracks',
            _OWN,
            f"{_OWN} {_BESIDE}",
        ),
        _trigger(
            "tracks_labelled",
            'UPDATE OF "group", start, end, quality ON tracks',
            new="INSERT INTO stale_labels SELECT person FROM labels WHERE track = ROW.id;",
        ),
        _trigger(
            "tracks_claim",
            "UPDATE OF nearest, margin ON tracks",
            new='INSERT INTO stale_tracks VALUES (ROW."group", NULL, NULL);',
        ),
        _trigger(
            "videos_state",
            "UPDATE OF state ON videos WHEN (old.state = 'replaced') != (new.state = 'replaced')",
            new=_STALE.format("video = ROW.id"),
        ),
        _trigger("meetings_insert", "INSERT ON meetings", new=_PAIR),
        _trigger(
            "meetings_delete",
            "DELETE ON meetings",
            f"{_PAIR} INSERT INTO touched VALUES (ROW.first, 0), (ROW.second, 0);",
        ),
        _trigger(
            "hearings_insert", f"INSERT ON hearings WHEN {_MINUTES.format('new')} = 1", new=_VIDEO
        ),
        _trigger(
            "hearings_delete", f"DELETE ON hearings WHEN {_MINUTES.format('old')} = 0", _VIDEO
        ),
        _on_any_change("labels", _LABEL),
        _on_any_change("ignored", _IGNORED),
        _on_any_change("portraits", _TRACK),
        _on_any_change("lines", _TRACK),
        _on_any_change(
            "speakers", _STALE.format("id = (SELECT track FROM lines WHERE id = ROW.line)")
        ),
    ]
)
