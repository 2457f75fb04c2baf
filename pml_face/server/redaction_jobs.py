"""The background jobs of a redaction: the search of a file for faces, and the writing of a copy."""

import secrets
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pml_face.archive import Archive
from pml_face.archive.redaction_edits import RedactionEdits
from pml_face.errors import ClipError, DataError, NotFoundError
from pml_face.media import Clip
from pml_face.redaction import Doubt, Visible
from pml_face.redaction.choices import Choices
from pml_face.redaction.heads import Head
from pml_face.redaction.plan import Plan
from pml_face.redaction.redactor import Redactor
from pml_face.server.job import Job, Step

_SEARCHES_KEPT = 3


@dataclass(frozen=True)
class Redaction:
    """The status of the latest search, or of the latest copy.

    While it runs, it is at `step`, of which a `share` from 0 to 1 is done.
    """

    #: It is `stale` once the archive's names or faces have changed, and a copy is then deleted.
    state: Literal["idle", "running", "done", "stale", "failed"] = "idle"
    id: str | None = None
    video: str | None = None
    asked: RedactionEdits | None = None
    step: str = ""
    share: float | None = None
    problem: str | None = None
    visible: tuple[Visible, ...] = ()
    doubts: tuple[Doubt, ...] = ()


@dataclass
class Search:
    """The search of one file, and the `late` heads that the checks of its copies have added."""

    source: Path
    redactor: Redactor
    late: Sequence[Head] = ()

    def plan(self, choices: Choices) -> Plan:
        """Return the plan that the editor shows, and that the next copy starts from."""
        return self.redactor.plan(self.source, choices).plus(self.late, "check")


class Searches:
    """The latest searches of an archive's files. Each holds until the names or faces change."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self._found: dict[tuple[Path, object], Search] = {}
        self._lock = threading.Lock()

    def revision(self) -> object:
        """Return a value that differs once a search may have other results."""
        with self.archive.browsing() as view:
            return view.revision()

    def source_of(self, video: str) -> Path:
        """Return a video's file. Raise if it is missing or has changed."""
        return Path(self.archive.clip_of(video).name)

    def choices(self, source: Path, edits: RedactionEdits) -> Choices:
        """Return the choices that edits make. Raise for a wrong box or an unknown name."""
        known = self.archive.recognizer().known
        keep, hide = ([known(name) for name in own] for own in (edits.keep, edits.hide))
        return replace(edits.choices(source), keep=keep, hide=hide)

    def current(self, source: Path) -> Search | None:
        """Return a file's search, or None if there is none or it is out of date."""
        return self._found.get((source, self.revision()))

    def search(self, source: Path) -> Search:
        """Return a file's search, and make it first if there is no current one."""
        key = source, self.revision()
        if (found := self._found.get(key)) is None:
            found = Search(source, Redactor.search([source], self.archive.recognizer()))
            if isinstance(failure := found.redactor.files[source], ClipError):
                raise failure
            with self._lock:
                kept = [each for each in self._found.items() if each[0][1] == key[1]]
                self._found = dict([*kept, (key, found)][-_SEARCHES_KEPT:])
        return found


class _RedactionJob(Job[Redaction]):
    """What the two jobs share: their status, and how they report progress and failure."""

    def __init__(self, searches: Searches) -> None:
        super().__init__(Redaction())
        self._searches = searches

    def _running(self, video: str, asked: RedactionEdits | None = None) -> Redaction:
        return Redaction("running", secrets.token_hex(8), video, asked)

    def _on_progress(
        self, steps: tuple[Step, ...], title: str, done: float, total: float | None
    ) -> None:
        self.status = replace(self.status, step=steps[-1].title, share=steps[-1].share)

    def _on_cancelled(self) -> None:
        self.status = Redaction()

    def _on_failure(self, reason: str) -> None:
        self.status = replace(self.status, state="failed", problem=reason)


class SearchJob(_RedactionJob):
    """The background job that searches a file for faces, so that its covers can be planned."""

    def start(self, video: str) -> Redaction:
        """Start searching this video, unless that is under way or done. Return the status."""
        source = self._searches.source_of(video)
        if (stream := self._searches.archive.clip_of(video).stream) is not None:
            with Clip(source).open_video() as usual:
                if usual.stream.index != stream:  # the covers would lie over another picture
                    raise DataError(
                        "a copy is of the file's main video stream, not the indexed one"
                    )
        if self._searches.current(source):
            return Redaction("done", video=video)
        if (status := self.status).state == "running" and status.video == video:
            return status
        with self.while_idle():
            return self._launch(self._running(video), partial(self._search, source))

    def _search(self, source: Path) -> Redaction:
        self._searches.search(source)
        return replace(self.status, state="done" if self._searches.current(source) else "stale")

    def _busy_message(self) -> str:
        return "another file is still being searched; wait for it, or cancel it"


class CopyJob(_RedactionJob):
    """The background job that writes a redacted copy, and keeps it in a private temporary folder.

    The copy is deleted when the next job starts.
    """

    _folder: TemporaryDirectory[str] | None = None
    _revision: object = None

    def start(self, video: str, asked: RedactionEdits) -> Redaction:
        """Delete the previous copy, start redacting this video, and return the job's status."""
        source, info = self._searches.source_of(video), self._searches.archive.video(video)
        asked.choices(source)  # which refuses a wrong box at once
        with self.while_idle():
            self._discard()
            self._folder = TemporaryDirectory(prefix="pml-face-")
            self._revision = self._searches.revision()
            target = Path(self._folder.name, f"copy-redacted.{'jpg' if info.is_photo else 'mp4'}")
            work = partial(self._write, source, target, asked)
            return self._launch(self._running(info.id, asked), work)

    def cancel(self) -> Redaction:
        """Ask the running job to stop, or delete the finished copy, and return the status."""
        with self._lock:
            super().cancel()
            if not self.is_running:
                self._discard()
        return self.status

    def current(self) -> Redaction:
        """Return the status, after deleting the copy if the archive has changed since."""
        with self._lock:
            has_ended = self.status.state in ("done", "failed")
            if has_ended and self._revision != self._searches.revision():
                # The rest of the status may name somebody who has been forgotten.
                job = Redaction("stale", self.status.id, self.status.video)
                self._discard()
                self.status = job
        return self.status

    def copy_of(self, job: str) -> Path:
        """Return the path of the finished copy of the job with this id, if it is still current."""
        if not (self.current().state == "done" and self.status.id == job and self._folder):
            raise NotFoundError("that copy is gone or out of date; make a new one")
        return next(Path(self._folder.name).glob("*-redacted.*"))

    def close(self) -> None:
        """Stop any running job and delete its files, as the server shuts down."""
        super().cancel()
        self._discard()

    def _discard(self) -> None:
        if self._folder:
            self._folder.cleanup()
        self._folder, self.status = None, Redaction()

    def _write(self, source: Path, target: Path, asked: RedactionEdits) -> Redaction:
        choices = self._searches.choices(source, asked)  # before the long search
        search = self._searches.search(source)
        plan = search.plan(choices)
        done, checked = search.redactor.write_plan(source, target, plan, asked.style, asked.mute)
        search.late = checked.late
        return replace(self.status, state="done", visible=done.visible, doubts=done.doubts)

    def _busy_message(self) -> str:
        return "another copy is still being made; wait for it, or cancel it"

    def _on_cancelled(self) -> None:
        self._discard()
