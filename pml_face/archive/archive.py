"""The `Archive` class is the Python interface to an archive."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from pml_face.archive import (
    drawn_faces,
    erase,
    exclusions,
    gallery,
    guesses,
    ids,
    index,
    labels,
    line_edits,
    lines,
    metric,
    naming_queue,
    people,
    redaction_edits,
    remove,
    search,
    timelines,
    xmp_export,
)
from pml_face.archive.archive_people import ArchivePeople
from pml_face.archive.backup import back_up, back_up_into, restore
from pml_face.archive.client_view import ClientView
from pml_face.archive.database import Database
from pml_face.archive.editor import Editor
from pml_face.archive.filters import FileFilter, PeopleFilter
from pml_face.archive.listing import Lister
from pml_face.archive.look_alikes import LookAlike, likeliest
from pml_face.archive.redaction_edits import RedactionEdits, SavedEdits
from pml_face.archive.results import (
    ArchiveInfo,
    Companion,
    Forgotten,
    Found,
    Indexed,
    PackedSidecars,
    Person,
    Question,
    Removed,
    ScreenTime,
    Sidecars,
    TrackInfo,
    TranscriptLine,
    VideoInfo,
)
from pml_face.archive.settings import adopt_settings, record_networks, source_of
from pml_face.archive.sql import Connection
from pml_face.archive.tracks import boxes_between, thumbnail_of
from pml_face.archive.videos import clip_at, is_former_path
from pml_face.arrays import Floats
from pml_face.datasets import DataSetLike, Entry, load_dataset
from pml_face.errors import ArchiveError, UsageError
from pml_face.extraction import Extractor
from pml_face.identity import Gallery, Identifier, Member
from pml_face.media import Clip, ClipLike
from pml_face.media.clip import as_clips
from pml_face.names import counted, listing, spelling_among
from pml_face.people import Change, Recognizer
from pml_face.settings import Extraction, Overrides, Reading, Settings
from pml_face.timeline import Timeline
from pml_face.timeline.scan import MAX_GAP, ScanOptions

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
Several = str | Iterable[str]


class Archive:
    """An archive holds the face tracks of many videos and their labels. Make one with `create`.

    Each method saves its change in one transaction, so there is nothing to save or to close, and
    several threads or programs may use one archive at once.

    Parameters
    ----------
    options
        How to read clips: the fields of `Reading`. `false_alarm` and `threshold` set what `find`
        takes for a match.
    """

    def __init__(self, path: PathLike, **options: Any) -> None:
        self._overrides, self._reading = Overrides.with_reading(options)
        self.path = Path(path)
        self._database, self._identifier = Database(self.path), guesses.IdentifierCache()
        self._database.prepare(create=False)
        self._editor = Editor(self._database, self._identifier)
        self._extractors: dict[object, Extractor] = {}
        self._has_finished_erasure = False
        try:
            self._has_finished_erasure = self._database.is_writable and erase.sweep(
                self._database, may_leave=True
            )
        except ArchiveError as error:
            log.warning("%s", error)

    @classmethod
    def create(cls, path: PathLike, config: PathLike | None = None, **options: Any) -> "Archive":
        """Open an archive, creating it if needed. `options` are the fields of `Settings`.

        The archive stores its extraction settings, and refuses others once it holds embeddings.
        """
        settings = Settings.resolve(config, (Extraction, Reading), **options)
        Extractor.of(settings)  # which refuses an unknown network before a file is made for it
        database = Database(Path(path))
        database.prepare(create=True)
        with database.writing() as db:
            adopt_settings(db, settings)
        archive = cls(path)
        archive._reading = settings.part(Reading)
        return archive

    @classmethod
    def restore(cls, backup: PathLike, path: PathLike, force: bool = False) -> "Archive":
        """Replace the archive at `path` with a backup, and open it.

        The archive may be intact, damaged or missing. Replacing a backup, an unrelated archive or
        another kind of file requires `force`.
        """
        restore(Path(backup), Path(path), force)
        return cls(path)

    def backup(self, path: PathLike, force: bool = False) -> None:
        """Write a complete, verified copy of the archive, even while others are using it.

        Without `force`, it replaces only an earlier backup of this archive that is unchanged.
        """
        back_up(self._database, Path(path), force)

    def backup_into(self, file: IO[bytes]) -> None:
        """Write a complete, verified copy of the archive to an open file."""
        back_up_into(self._database, file)

    @property
    def extractor(self) -> Extractor:
        """Return an extractor with the archive's extraction settings and no cache."""
        return self._extractor(cache=False)

    def index(
        self,
        sources: PathLike | Iterable[PathLike],
        *,
        exclude: str | Iterable[str] = (),
        include: str | Iterable[str] = (),
        besides: Iterable[Path] = (),
        prune: bool = False,
        frames: bool = False,
        speech: bool = False,
        whisper: PathLike | None = None,
        language: str | None = None,
        audio_stream: int | None = None,
    ) -> Indexed:
        """Index the new videos and photos in `sources`, and record which have moved or are missing.

        Files and folders that match a pattern in `exclude` are skipped, also in later runs, until
        that pattern is given in `include`. The files in `besides` are skipped in this run only.
        With `prune`, videos that are no longer in these folders are removed. With `frames`, a
        folder of pictures is one video, not separate photos.

        With `speech`, the videos are also transcribed and each line gets its speaker. Empty
        `sources` then means all videos. `whisper` is a model size, a name on Hugging Face or a
        folder, and `language` is a code such as `de`. `audio_stream` is the index of the only audio
        stream to transcribe.
        """
        places, transcription = list(map(Path, _listed(sources))), None
        database = self._database.pinned()
        if speech:
            from pml_face.archive.transcribe import TranscriptionRun

            model = os.fspath(whisper) if whisper else None
            transcription = TranscriptionRun(database, self._reading, model, language, audio_stream)
        elif whisper or language or audio_stream is not None:
            raise UsageError("--whisper, --language and --audio-stream go with --speech")
        if exclude or include:
            with database.writing() as db:
                exclusions.lift(db, _listed(include))
                folders = [each.resolve() for each in places if each.is_dir()]
                exclusions.keep(db, exclusions.Exclusions(_listed(exclude), folders))
        get_extractor = partial(self._extractor, self._reading.cache)
        run = index.IndexRun(database, get_extractor, self._reading.stream, frames)
        done = run.run(places, prune, list(besides))
        return transcription.after(done, run.listed if places else None) if transcription else done

    def remove(self, videos: PathLike | Iterable[PathLike]) -> Removed:
        """Remove videos, given as files, folders or ids. Re-indexing restores their labels."""
        if not (places := _listed(videos)):
            raise UsageError("give at least one video or folder")
        return self._editor.run(partial(remove.remove, self._database, self._identifier, places))

    def find(
        self,
        clips: ClipLike | Iterable[ClipLike] = (),
        *,
        person: str | None = None,
        like: str | None = None,
        top: int = 50,
    ) -> list[Found]:
        """Return the `top` tracks that are most similar to one person, nearest first.

        Give exactly one of `clips` of that person, the name of a `person`, or an id as `like`.
        """
        wanted = as_clips(clips)
        if bool(wanted) + (person is not None) + (like is not None) != 1:
            raise UsageError("give either photos or clips of one person, or a person's name")
        if top < 1:
            raise UsageError(f"top must be at least 1, not {top}")
        known = Gallery(self._members([Entry(clip, "wanted") for clip in wanted]) if wanted else [])
        with self._database.reading() as db:
            known, own = (known, []) if like is None else search.query_from_id(db, like)
            known = (
                search.recognisable_query(db, known)
                if person is None
                else gallery.gallery_for(db, person)
            )
            query = metric.for_search(db, known).overridden(self._overrides)
        return search.find_tracks(self._database, query, top, person is not None, own)

    def people(
        self, *, named: bool | None = None, limit: int | None = None, offset: int = 0
    ) -> list[Person]:
        """List named people and unnamed groups by screen time. `named` selects one kind."""
        if limit is not None and limit < 1:
            raise UsageError(f"the number to list must be at least 1, not {limit}")
        with self.browsing() as lister:
            return lister.people.largest(named, limit, offset)

    def ignored(self, limit: int | None = None) -> list[Person]:
        """List the groups that have ignored tracks, by those tracks' screen time."""
        with self.browsing() as lister:
            return lister.people.ignored(limit)

    def person(self, of: str) -> Person:
        """Return the named person or the group with this id."""
        with self.browsing() as lister:
            return lister.people.one(of)

    def names(self) -> list[str]:
        """Return the names of all people, sorted."""
        with self._database.reading() as db:
            return list(people.numbers_by_name(db))

    def is_forgotten(self, name: str) -> bool:
        """Return whether this name was erased by `forget` and has not been used since."""
        with self._database.reading() as db:
            return people.is_forgotten(db, name)

    def tracks(
        self, of: str, *, confirmed: bool | None = None, limit: int | None = None, offset: int = 0
    ) -> list[TrackInfo]:
        """List the tracks of the person, group or video with this id."""
        with self.browsing() as lister:
            return lister.tracks.of(of, confirmed, limit, offset)

    def screen_time(
        self, *, video: Several = (), since: str | None = None, until: str | None = None
    ) -> list[ScreenTime]:
        """Return each named person's screen time in each video, filtered as in `timelines`."""
        kept = self.video_ids(video=video, since=since, until=until)
        with self.browsing() as lister:
            return lister.people.screen_time(kept)

    def video_ids(self, **query: Any) -> set[str] | None:
        """Return the ids of the files that `video`, `since` and `until` choose, or None for all."""
        is_given = any(query.get(key) for key in ("video", "since", "until"))
        return {each.id for each in self._files(**query)} if is_given else None

    def companions(self, person: str) -> list[Companion]:
        """List the named people who appear together with this person, most shared time first."""
        with self._database.reading() as db:
            return Lister(db, self.path).people.companions(people.number_of(db, person))

    def videos(self) -> list[VideoInfo]:
        """List the archive's videos and photos."""
        with self.browsing() as lister:
            return lister.files.listed()

    def paths(self) -> list[str]:
        """Return the last known paths of all videos and photos, including replaced ones."""
        with self.browsing() as lister:
            return lister.files.paths()

    def never_indexed(self, paths: Iterable[str]) -> list[str]:
        """Return those of the paths at which this archive has never had a video or a photo."""
        known = set(self.paths())
        with self._database.reading() as db:
            return [p for p in paths if p not in known and not is_former_path(db, p)]

    def video(self, video: str) -> VideoInfo:
        """Return the video or photo with this id."""
        with self.browsing() as lister:
            if not (found := lister.files.listed([number := ids.number(video, "v")])):
                raise ids.absent("v", number)
            return found[0]

    def clip_of(self, video: str) -> Clip:
        """Return a video's file as a `Clip`. Raise if it is missing or holds another video."""
        path = Path(self.video(video).path)
        with self._database.reading() as db:
            return clip_at(db, ids.number(video, "v"), path)

    def questions(self, count: int = 10) -> list[Question]:
        """Return the guesses and near misses that are most useful for the user to review."""
        with self.browsing() as lister:
            return lister.tracks.review(count).questions

    def look_alikes(
        self, count: int = 10, of: str | None = None, skipped: Iterable[str] = ()
    ) -> list[LookAlike]:
        """Return the pairs that are likeliest to be one person, or those `of` one person's id."""
        self._identifier.members.prepare(self._database)
        with self._database.reading() as db:
            if (known := self._identifier(db)) is None:
                return []
            return likeliest(db, Lister(db, self.path), known, count, of, set(skipped))

    @contextmanager
    def browsing(self) -> Iterator[Lister]:
        """Yield a `Lister` on one snapshot, so that its lists agree. Writers wait until it ends."""
        with self._database.reading() as db:
            yield Lister(db, self.path)

    def info(self) -> ArchiveInfo:
        """Return the archive's settings and counts of its contents."""
        with self._database.reading() as db:
            naming_queue.report(db)
            return Lister(db, self.path).info()

    def thumbnail(self, of: str) -> bytes:
        """Return the JPEG thumbnail of a track, or the best one of a person, given the id."""
        with self._database.reading() as db:
            return thumbnail_of(db, *ids.parse(of, "tp"))

    def boxes(self, video: str, start: float, end: float) -> dict[str, Floats]:
        """Return the boxes of the tracks that overlap a time range of a video, by track id.

        Each row is (time, until, left, top, right, bottom).
        """
        with self._database.reading() as db:
            return boxes_between(db, ids.number(video, "v"), start, end)

    def label(
        self,
        name: str,
        ids: str | Iterable[str],
        *,
        is_them: bool = True,
        besides: str | Iterable[str] = (),
        is_move: bool = False,
        shown: ClientView | None = None,
    ) -> Change:
        """Label tracks or groups as this person, or with `is_them=False` as not this person.

        Ids of lines, such as `l12`, say who speaks those, and rename no face.

        Parameters
        ----------
        besides : ids of tracks
            Tracks to label as not this person. They no longer share a group with `ids`.
        is_move : bool
            Also label the tracks as not the person whose name they have now.
        shown : ClientView, optional
            What the client was showing. The change is refused if that is out of date.
        """
        given, others = _listed(ids), _listed(besides)

        def write(db: Connection) -> str:
            if line_edits.are_lines(given + others):
                if others:
                    raise UsageError("only faces can be left out of a label")
                return line_edits.give(db, name, given, is_them, shown)
            summary = labels.label(db, name, given, is_them, others, is_move, shown)
            if is_them and not gallery.gallery_of(db, people.number_of(db, name)).members:
                log.warning(
                    "These faces are too poor to recognise %s by; name a clearer one too", name
                )
            return summary

        return self._editor.change(write)

    def reword(self, line: str, words: str, *, shown: ClientView | None = None) -> Change:
        """Correct the words of the transcript's line with this id."""
        return self._editor.change(lambda db: line_edits.reword(db, line, words, shown))

    def ignore(self, ids: str | Iterable[str], *, shown: ClientView | None = None) -> Change:
        """Exclude tracks or groups from all results, until a label or `undo` brings them back."""
        return self._editor.change(lambda db: labels.ignore(db, _listed(ids), shown))

    def split(
        self, tracks: str | Iterable[str], *, together: bool = True, shown: ClientView | None = None
    ) -> Change:
        """Move tracks out of their group permanently, into one new group or into one each."""
        return self._editor.change(lambda db: labels.split(db, _listed(tracks), together, shown))

    def choose_portrait(self, track: str, *, shown: ClientView | None = None) -> Change:
        """Use a confirmed track's thumbnail as its person's portrait."""
        return self._editor.change(lambda db: labels.choose_portrait(db, track, shown))

    def add_face(
        self,
        name: str,
        video: str,
        time: float,
        box: Sequence[float],
        *,
        shown: ClientView | None = None,
    ) -> Change:
        """Add and label a face that the detector missed. `box` is in fractions of the frame."""
        if time > 0 and time >= self.video(video).duration:
            raise UsageError("that time is beyond the video's end")
        track = drawn_faces.drawn_track(self.clip_of(video), time, box, self.extractor.finder)
        number = ids.number(video, "v")
        return self._editor.change(lambda db: drawn_faces.add_named(db, number, track, name, shown))

    def redaction_edits(self, video: str) -> SavedEdits:
        """Return what the user has chosen for the redacted copy of the file with this id."""
        with self._database.reading() as db:
            return redaction_edits.load(db, ids.number(video, "v"))

    def save_redaction_edits(
        self, video: str, edits: RedactionEdits, version: str | None = None
    ) -> SavedEdits:
        """Replace a file's redaction edits, which is no change for `undo`.

        With the `version` that they were based on, refuse if they have changed since.
        """
        with self._database.writing() as db:
            return redaction_edits.save(db, ids.number(video, "v"), edits, version)

    def enroll(self, person: str, clips: ClipLike | Iterable[ClipLike]) -> Change:
        """Enroll a person from photos or clips that are not in the archive."""
        name = spelling_among(self.names(), person)
        return self.enroll_all([Entry(clip, name) for clip in as_clips(clips)])

    def enroll_all(self, dataset: DataSetLike) -> Change:
        """Enroll every person in a data set. Each person is a separate change for `undo`."""
        with self._database.reading() as db:
            known = self._identifier(db)
        members = self._members(load_dataset(dataset), known)

        def write(db: Connection) -> str:
            record_networks(db, self.extractor)
            added = gallery.enroll(db, members)
            whose = f" of {listing(list(added))}" if added else ""
            return f"Enrolled {counted(added.total(), 'clip')}{whose}"

        return self._editor.change(write)

    def rename(self, old: str, new: str, *, shown: ClientView | None = None) -> Change:
        """Rename a person. If the new name exists already, merge the two people."""
        return self._editor.change(lambda db: people.rename(db, old, new, shown))

    def undo(self, only: int | None = None) -> Change:
        """Undo the latest change. With `only`, refuse unless that is the change's id."""
        return self._editor.undo(only)

    def redo(self, only: int | None = None) -> Change:
        """Make the change again that this object last undid, if nothing has changed since.

        With `only`, refuse unless that was the change's id.
        """
        return self._editor.redo(only)

    def undone(self) -> list[Change]:
        """List the changes that `redo` can make again, the next one first."""
        with self._database.reading() as db:
            return [Change(each.summary, 0, each.id) for each in self._editor.undone(db)[::-1]]

    def refit(self, **options: Any) -> Change:
        """Refit the metric to the footage and labels. `options` are the fields of `Training`."""
        return self._editor.refit(options)

    def forget(
        self,
        person: str,
        clip: str | None = None,
        *,
        tracks: bool | None = None,
        also: str | Iterable[str] = (),
        besides: str | Iterable[str] = (),
        dry_run: bool = False,
        shown: ClientView | None = None,
    ) -> Forgotten:
        """Permanently erase a person's name, labels and enrolled clips, or only one `clip`.

        Parameters
        ----------
        tracks : bool
            Whether to erase their faces too: those that are confirmed or match by themselves.
            Without a `clip` it must be given, as both choices can do harm.
        also : ids of tracks
            Near misses that should be erased with those. None may have another name.
        besides : ids of tracks
            Tracks that should stay, such as wrong guesses.
        dry_run : bool
            Only report what would be erased.
        """
        asked = erase.Request(person, clip, tracks, _listed(also), _listed(besides), dry_run, shown)
        if (
            self._has_finished_erasure
            and spelling_among(known := self.names(), person) not in known
        ):
            return Forgotten(f"Finished an interrupted erasure; nobody is called {person}", 0)
        self._identifier.members.prepare(self._database)
        if tracks and self._database.is_writable:  # a stale guess must not decide what is erased
            guesses.finish_naming(self._database, self._identifier, person)
        return self._editor.erase(
            lambda db: erase.forget(db, Lister(db, self.path), asked, self._identifier), dry_run
        )

    def erase(self, tracks: str | Iterable[str], *, dry_run: bool = False) -> Forgotten:
        """Permanently erase these tracks, in the same way as `forget` erases a person's."""
        if not (given := _listed(tracks)):
            raise UsageError("give at least one id of a track")
        return self._editor.erase(
            lambda db: erase.forget_tracks(db, Lister(db, self.path), given, dry_run), dry_run
        )

    def timelines(
        self,
        max_gap: float | None = None,
        *,
        person: Several | None = None,
        keep_boxes: bool = False,
        together: bool = False,
        without: Several = (),
        confirmed: bool = False,
        speaking: bool = False,
        min_size: float = 0.0,
        video: Several = (),
        since: str | None = None,
        until: str | None = None,
    ) -> Iterator[Timeline]:
        """Yield each video's timeline, as `scan_videos` would, without reading any video.

        Parameters
        ----------
        max_gap : float
            Gaps of up to this many seconds are bridged: by default 3, and with `together` none.
        person : names, or ids of unnamed groups
            Keep only their intervals, and only the videos and photos that they are in.
        together, without, confirmed
            Keep only the time in which all of them are seen, these others are not, or no guess is.
        speaking
            Keep only the time in which each of them is saying something.
        min_size : float
            Keep only the time in which a face's box has this share of the frame's height.
        video, since, until
            Keep only the files that match a pattern, or that are from these years, months or days.
        """
        chosen = self._files(video, since, until) if video or since or until or speaking else None
        with self._database.reading() as db:
            wanted = _listed(person or ()), together, _listed(without), confirmed, speaking
            people_filter = PeopleFilter.of(db, Lister(db, self.path), *wanted)
            if speaking:
                lines.warn_of_untranscribed(db, chosen or [])
        gap = (0.0 if together else MAX_GAP) if max_gap is None else max_gap
        request = ScanOptions(gap, keep_boxes=keep_boxes, min_size=min_size)
        return timelines.of_videos(
            self._database, self._identifier, self._overrides, chosen, request, people_filter
        )

    def transcript(self, **query: Any) -> list[TranscriptLine]:
        """Return transcript lines in order of video and time. `query` is as for `transcripts`."""
        found = [line for each in self.transcripts(**query) for line in each.lines]
        return cast(list[TranscriptLine], found)

    def transcripts(
        self,
        *,
        person: Several | None = None,
        says: str | None = None,
        confirmed: bool = False,
        video: Several = (),
        since: str | None = None,
        until: str | None = None,
    ) -> list[Timeline]:
        """Return each transcribed video's transcript, as a timeline that has only `lines`.

        `Outputs` can write these. With `says`, only lines that contain all its words are kept.
        `timelines` explains the other arguments.
        """
        items = self._files(video, since, until)
        with self._database.reading() as db:
            owners = PeopleFilter.of(db, Lister(db, self.path), _listed(person or ())).wanted
            return lines.transcripts(db, items, owners, says, confirmed)

    def write_sidecars(
        self, folder: PathLike, *, with_guesses: bool = False, **query: Any
    ) -> Sidecars:
        """Write XMP sidecars below `folder`, mirroring the indexed folders.

        `query` is as for `timelines`.
        """
        return self._sidecar_writer(with_guesses, query).write(Path(folder))

    def pack_sidecars(
        self, into: IO[bytes], *, with_guesses: bool = False, **query: Any
    ) -> PackedSidecars:
        """Write the XMP sidecars to an open file, as a zip file that mirrors their folders."""
        return self._sidecar_writer(with_guesses, query).pack(into)

    def origins(self) -> list[str]:
        """Return the `origin` of every current or former timeline, for `Outputs.withdraw_cuts`."""
        with self._database.reading() as db:
            return timelines.timeline_origins(db)

    def recognizer(self) -> ArchivePeople:
        """Return the archive's people, for `classify`, `scan`, `watch` and `redact`."""
        extractor = partial(self._extractor, self._reading.cache, self._overrides.min_face)
        return ArchivePeople(
            self, self._database, self._identifier, extractor, self._reading, self._overrides
        )

    def save_model(self, path: PathLike, person: str | None = None, force: bool = False) -> None:
        """Train a model on the named people as they are now, or on one alone."""
        with self._database.reading() as db:
            ingredients = metric.ingredients(db, person)
        Recognizer(metric.trained(*ingredients)).save(path, force)

    def _files(
        self, video: Several = (), since: Any = None, until: Any = None, **_: Any
    ) -> list[VideoInfo]:
        with self.browsing() as lister:
            return FileFilter(_listed(video), since, until).among(lister.files.with_copies())

    def _sidecar_writer(self, with_guesses: bool, query: dict[str, Any]) -> xmp_export.Writer:
        """Return a sidecar writer for the files that match `query`, except folders of frames."""
        only = {each.video: each.only for each in self.timelines(**query)}
        files = self._files(**query)
        if query.get("person") and not all(only.values()):
            raise UsageError("a sidecar holds names, and that group has none yet")
        wanted = {each.id for each in files if each.path in only and not Path(each.path).is_dir()}
        chosen = [each for each in files if each.id in wanted]
        return xmp_export.Writer(
            self._database, chosen, next(iter(only.values()), ()), with_guesses
        )

    def _extractor(self, cache: bool, min_face: int | None = None) -> Extractor:
        with self._database.reading() as db:
            source = source_of(db)
        if (key := (source.settings, cache, min_face)) not in self._extractors:
            reading = self._reading.model_copy(update={"cache": cache})
            self._extractors[key] = source.extractor(reading, min_face)
        return self._extractors[key]

    def _members(self, entries: list[Entry], known: Identifier | None = None) -> list[Member]:
        with self._database.reading() as db:
            views = metric.training_of(db).views
        return gallery.members_from(entries, self.extractor, views, known)


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)
