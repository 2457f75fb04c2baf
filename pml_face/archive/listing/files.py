"""Listing the archive's videos and photos, and their lines of speech."""

import os
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from pml_face.archive import ids, line_edits, lines, recordings, videos
from pml_face.archive.expressions import PRESENT
from pml_face.archive.results import TranscriptLine, VideoInfo
from pml_face.archive.sql import AMONG, Connection, among, column
from pml_face.archive.videos import Locator, exists
from pml_face.names import with_plain_letters, without_accents


class FileLister:
    """Lists videos and photos, with where their files are now."""

    def __init__(self, db: Connection, locate: Locator) -> None:
        self._db, self._locate = db, locate

    def listed(self, only: Collection[int] | None = None) -> list[VideoInfo]:
        """List the videos and photos that are not replaced, or just those numbered in `only`."""
        if only is None:
            return self._videos("state != 'replaced' ORDER BY path")
        return self._videos(f"id {AMONG} ORDER BY path", among(only))

    def page_of_videos(self, limit: int, offset: int) -> list[VideoInfo]:
        """List some of the videos, in order of path."""
        own = "(duration = 0) = 0 AND state != 'replaced' ORDER BY path LIMIT ? OFFSET ?"
        return self._videos(own, limit, offset)

    def page_of_photos(self, limit: int, offset: int) -> list[VideoInfo]:
        """List some of the photos, the newest first and those with no date last."""
        order = "ORDER BY date DESC, path"
        page = (
            "SELECT id FROM videos LEFT JOIN dates ON video = id "
            f"WHERE (duration = 0) = 1 AND state != 'replaced' {order} LIMIT ? OFFSET ?"
        )
        return self._videos(f"id IN ({page}) {order}", limit, offset)

    def with_copies(self) -> list[VideoInfo]:
        """List the videos and photos, once for each file that holds a copy."""
        items = {each.id: each for each in self.listed()}
        query = f"SELECT 'v' || video, path FROM files WHERE video {AMONG} ORDER BY path"
        rows = self._db.execute(query, (ids.among_numbers(items, "v"),))
        paths = ((key, self._locate(path)) for key, path in rows)
        others = [(key, path) for key, path in paths if path != items[key].path and exists(path)]
        return [*items.values(), *(replace(items[key], path=path) for key, path in others)]

    def with_words(self, words: str) -> list[int]:
        """Return the ids of the files whose path, date and people have these words, by path."""
        rows = self._db.execute(
            "SELECT id, path, ifnull(date, ''), (SELECT ifnull(group_concat(name, ' '), '') "
            "FROM screen_times JOIN current_names USING (person) WHERE video = id) "
            "FROM videos LEFT JOIN dates ON video = id WHERE state != 'replaced' ORDER BY path"
        )
        return [n for n, path, *rest in rows if has_words(words, os.fsdecode(path), *rest)]

    def id_of(self, origin: str) -> str:
        """Return the id of the video that a timeline with this `origin` is of."""
        return f"v{recordings.with_digest(self._db, origin)}"

    def paths(self) -> list[str]:
        """Return the last known paths of all videos and photos, including replaced ones."""
        return list(map(self._locate, videos.stored_paths(self._db)))

    def lines_of(self, video: VideoInfo) -> list[TranscriptLine]:
        """List a video's lines of speech."""
        rows = lines.load_lines(self._db, [ids.number(video.id, "v")])
        return [lines.line_of(row, video.path) for row in rows]

    def lines_given_to(self, person: str) -> list[TranscriptLine]:
        """List the lines that the user has given to the person with this id."""
        given = line_edits.given_to(self._db, [ids.number(person, "p")])
        query = f"SELECT DISTINCT video FROM lines WHERE id {AMONG} AND {PRESENT} ORDER BY video"
        wanted = {f"l{line}" for line in given}
        videos = self.listed(column(self._db, query, among(given)))
        return [line for video in videos for line in self.lines_of(video) if line.line in wanted]

    def _videos(self, condition: str, *parameters: object) -> list[VideoInfo]:
        rows = self._db.execute(
            "SELECT id, path, duration, state, (SELECT count(*) FROM tracks WHERE video = v.id), "
            f"date FROM videos v LEFT JOIN dates ON video = id WHERE {condition}",
            parameters,
        )
        return [self._video(*row) for row in rows]

    def _video(
        self, number: int, stored: str, duration: float, state: str, tracks: int, date: str | None
    ) -> VideoInfo:
        """Build a `VideoInfo`, checking the file now, as disks come and go between index runs."""
        path = self._locate(stored)
        there: Literal["present", "missing"] = "present" if exists(path) else "missing"
        found = VideoInfo(f"v{number}", path, duration, there, tracks, duration == 0, date)
        return replace(found, state="replaced") if state == "replaced" else found


def has_words(words: str, *texts: str) -> bool:
    """Return whether every word occurs in the texts, whatever its case and accents."""
    whole = with_plain_letters(without_accents(" ".join(texts)))
    return all(word in whole for word in with_plain_letters(without_accents(words)).split())
