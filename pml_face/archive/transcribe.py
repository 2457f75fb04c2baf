"""This module transcribes the archive's videos, with one transaction per minute of video."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import islice, takewhile
from pathlib import Path

from pml_face import progress
from pml_face.archive import ids, marks, videos
from pml_face.archive.database import Database
from pml_face.archive.drawn_faces import drawn_in
from pml_face.archive.expressions import PRESENT
from pml_face.archive.index import SPEECH_STEP
from pml_face.archive.lines import (
    StoredLine,
    TranscriptSource,
    note_silent,
    put_lines,
    transcript_sources,
)
from pml_face.archive.listing import Lister
from pml_face.archive.results import Indexed, VideoInfo
from pml_face.archive.sql import Connection, column, value
from pml_face.archive.tracks import whole_tracks
from pml_face.arrays import Floats
from pml_face.errors import ClipError, NotFoundError, UnreadableClipError, confined_to
from pml_face.extraction import workers
from pml_face.media import Clip
from pml_face.media.audio_reader import sound_tracks
from pml_face.media.containers import open_container
from pml_face.names import counted
from pml_face.networks.device import choose_device, usable_cores
from pml_face.networks.hub import WHISPER
from pml_face.settings import Reading
from pml_face.speech import whisper
from pml_face.speech.languages import whisper_code
from pml_face.speech.speakers import Utterance
from pml_face.speech.subtitles import own_subtitles, subtitle_files
from pml_face.speech.transcriber import Passage, Transcriber, hear_elsewhere
from pml_face.threads import local_threads
from pml_face.timeline.lines import minutes_in

log = logging.getLogger(__name__)

_MOST_JOBS = 8  # by default. More cores then go to each job, which takes less memory
_TASK_BATCH_SIZE = 2000  # limits memory, as each task holds its minute's boxes
_MOST_HELD = 32  # ended tasks that wait for an earlier one, and that a killed run would lose


@dataclass(frozen=True, eq=False)
class _Task:
    video: int
    source: TranscriptSource
    passage: Passage


@dataclass
class TranscriptionRun:
    """A `TranscriptionRun` transcribes videos and assigns each line to its speaker's track.

    By default, each video keeps its earlier `model`, `language` and `audio_stream`.
    """

    database: Database
    reading: Reading
    model: str | None = None
    language: str | None = None
    audio_stream: int | None = None
    _failures: dict[str, ClipError] = field(default_factory=dict)
    _heard: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.language = self.language and whisper_code(self.language)
        self.model = self.model and whisper.full_name(self.model)
        self._files_in = cache(subtitle_files)
        if self.model and not self.reading.scheduler:  # now, and not after hours of indexing
            WHISPER.locate(self.model)

    def after(self, done: Indexed, among: Collection[Path] | None) -> Indexed:
        """Transcribe the minutes of these files that have no transcript yet. `None` means all.

        Return `done`, the summary of the indexing run, with the transcription's results added.
        """
        with self.database.reading() as db:
            files = Lister(db, self.database.path).files.with_copies()
        wanted = {each.id for each in files if among is None or Path(each.path) in among}
        tasks = self._tasks([each for each in files if each.id in wanted])
        while batch := list(islice(tasks, _TASK_BATCH_SIZE)):
            self._run(batch)
        with self.database.reading() as db:
            lines = value(db, f"SELECT count(*) FROM lines WHERE {PRESENT}")
        failures = (*done.failures, *self._failures.values())
        return replace(done, heard=len(self._heard), lines=lines, failures=failures)

    def _run(self, tasks: list[_Task]) -> None:
        """Run tasks and store them in order, so that ids do not depend on which ends first."""
        waiting, ended = dict.fromkeys(tasks), dict[_Task, list[Utterance] | ClipError]()

        def store(may_overtake: bool) -> None:
            candidates = waiting if may_overtake else takewhile(ended.__contains__, waiting)
            for task in [each for each in candidates if each in ended]:
                del waiting[task]
                self._record(task, ended.pop(task))

        try:
            for task, outcome in progress.steps(self._outcomes(tasks), SPEECH_STEP, len(tasks)):
                ended[task] = outcome
                store(may_overtake=len(ended) > _MOST_HELD)
        finally:  # an interrupted run keeps those that ended early
            store(may_overtake=True)

    def _record(self, task: _Task, outcome: list[Utterance] | ClipError) -> None:
        if isinstance(outcome, ClipError):
            self._fail(task.passage.clip.name, outcome.reason)
            return
        with self.database.writing() as db:
            _store(db, task, outcome)
        self._heard.add(task.video)

    def _tasks(self, files: Sequence[VideoInfo]) -> Iterator[_Task]:
        copies: dict[int, list[Path]] = {}
        for each in files:
            if each.state == "present" and Path(each.path).is_file() and not each.is_photo:
                copies.setdefault(ids.number(each.id, "v"), []).append(Path(each.path))
        for video, paths in copies.items():
            try:
                with confined_to(str(paths[0])):
                    own = self._tasks_of(video, paths)
            except (ClipError, NotFoundError) as error:
                self._fail(str(paths[0]), getattr(error, "reason", str(error)))
            else:
                yield from own

    def _tasks_of(self, video: int, paths: list[Path]) -> list[_Task]:
        """Return a video's remaining work: a task per minute, or one task if it cannot seek."""
        with self.database.reading() as db:
            if not videos.is_listed(db, video):
                return []
            clip, duration = videos.clip_at(db, video, paths[0]), videos.duration_of(db, video)
            done = transcript_sources(db, video)
        minutes = range(minutes_in(duration))
        source, lines = self._source(clip, paths, duration, list(done.values()))
        if not (left := [minute for minute in minutes if done.get(minute) != source]):
            return []
        if not (lines or _has_sound(paths[0], source.audio_stream)):
            if done != dict.fromkeys(minutes, TranscriptSource()):
                with self.database.writing() as db:
                    note_silent(db, video, minutes)
            return []
        with clip.open_video() as opened:
            can_seek = len(minutes) == 1 or opened.has_one_clock()
        words = lines or source.whisper or ""
        with self.database.reading() as db:
            whole = Passage(
                clip.absolute(),
                duration,
                minutes,
                _candidate_speakers(db, video),
                words,
                source.language,
                source.audio_stream,
            )
        parts = [whole.only(minute) for minute in left] if can_seek else [whole]
        return [_Task(video, source, part) for part in parts]

    def _source(
        self, clip: Clip, copies: list[Path], duration: float, done: list[TranscriptSource]
    ) -> tuple[TranscriptSource, list[Utterance]]:
        """Choose a video's transcript source, and return it with any subtitle lines to process."""
        before = done[-1] if done else TranscriptSource()
        is_whole = done == [before] * minutes_in(duration)
        model, language = self.model or before.whisper, self.language or before.language
        stream = before.audio_stream if self.audio_stream is None else self.audio_stream
        subtitles = own_subtitles(copies, language, self._files_in, stream)
        is_as_before = not (self.model or self.language) and stream == before.audio_stream
        if is_whole and is_as_before and not subtitles and before != TranscriptSource():
            return before, []  # even if its subtitles have gone
        written = TranscriptSource(
            "+".join(each.sign for each in subtitles) or None, None, language, stream
        )
        were_useless = before.whisper and before.subtitles == written.subtitles
        if subtitles and not were_useless:
            if is_whole and before == written:
                return before, []
            for said in (s for each in subtitles if (s := each.lines(clip)) is not None):
                if lines := [line for line in said if line.start < duration]:
                    return written, lines
                log.warning("%s: its subtitles have no words within its length", clip.name)
        return written._replace(whisper=model or WHISPER.usual), []

    def _outcomes(self, tasks: list[_Task]) -> Iterator[tuple[_Task, list[Utterance] | ClipError]]:
        """Run tasks on local threads or a Dask cluster, and yield each with its lines or error."""
        if address := self.reading.scheduler:
            pool, at_once = partial(workers.dask_cluster, address), workers.MOST_ON_A_CLUSTER
            hear, place = partial(hear_elsewhere, self.reading.device), f"the cluster at {address}"
        else:
            at_once = min(len(tasks), self.reading.jobs or min(usable_cores(), _MOST_JOBS))
            device = choose_device(self.reading.device, max(1, usable_cores() // at_once))
            pool = partial(local_threads, at_once)
            hear = partial(Transcriber(device, at_once).hear)
            place = f"{device.name} ({counted(at_once, 'job')})"
        words = Counter({t.video: t.source.whisper or "their subtitles" for t in tasks}.values())
        for origin, count in words.items():
            log.info("Listening to %s with %s on %s", counted(count, "video"), origin, place)
        return workers.run_each(pool, {t: partial(hear, t.passage) for t in tasks}, at_once)

    def _fail(self, clip: str, reason: str) -> None:
        self._failures.setdefault(clip, UnreadableClipError(clip, reason))


def _has_sound(path: Path, chosen: int | None) -> bool:
    """Return whether a file has audio. Raise if it cannot be decoded or lacks the chosen stream.

    The video would otherwise be recorded as silent.
    """
    with closing(open_container(path)) as container:
        if not container.streams.audio or sound_tracks(container, chosen):
            return bool(container.streams.audio)
        usable = ", ".join(str(s.index) for s in container.streams.audio if s.codec_context)
    reason = f"it has no audio stream {chosen}; choose among {usable}"
    raise UnreadableClipError(str(path), reason if usable else "its sound cannot be decoded")


def _candidate_speakers(db: Connection, video: int) -> dict[int, Floats]:
    """Return the times and boxes of possible speakers by track id. Erased faces' ids are < 0."""
    drawn = drawn_in(db, video)
    found = {track.id: marks.places_of(track) for track in whole_tracks(db, video)}
    erased = {-n: rows for n, rows in enumerate(marks.erased_places(db, video), start=1)}
    return {track: rows for track, rows in found.items() if track not in drawn} | erased


def _store(db: Connection, task: _Task, lines: Collection[Utterance]) -> None:
    """Store a task's lines, except those of erased faces, even ones erased while it ran."""
    video, passage = task.video, task.passage
    if videos.duration_of(db, video) != passage.duration:  # it was removed, or read again
        return
    rows = [StoredLine(e.face, e.start, min(e.end, passage.duration), e.text) for e in lines]
    tracks = {None, *column(db, "SELECT id FROM tracks WHERE video = ?", video)}
    kept = (row for row in rows if row.track in tracks or (row.track or 0) < 0)
    put_lines(db, video, passage.minutes, task.source, kept)
