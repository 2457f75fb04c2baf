"""`Editor` runs each change in a short transaction, renews the guesses, and undoes and redoes."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from pml_face.archive import guesses, history, line_edits, metric, naming_queue, people, redo
from pml_face.archive.database import Database
from pml_face.archive.erase import sweep
from pml_face.archive.naming_queue import own_job
from pml_face.archive.redo import SavedChange
from pml_face.archive.results import Forgotten
from pml_face.archive.sql import Connection
from pml_face.errors import DataError
from pml_face.people import Change
from pml_face.people.label_audit import doubtful_names

log = logging.getLogger(__name__)

Result = TypeVar("Result", bound=Change)


class Editor:
    """The maker of an archive's changes. It remembers those that it has undone, for `redo`."""

    def __init__(self, database: Database, identifiers: guesses.IdentifierCache) -> None:
        self._database, self._identifiers = database, identifiers
        #: The state that the last undo or redo left, and the undone changes, the latest undo last.
        self._undone: tuple[object, tuple[SavedChange, ...]] = None, ()

    def run(self, job: Callable[[], Result]) -> Result:
        """Run a job that changes the archive, and then recompute the guesses that it has queued.

        The gallery is loaded first, so that the job's transaction is short.
        """
        self._identifiers.members.prepare(self._database)
        change = job()
        try:
            more = guesses.name_queued(self._database, self._identifiers, own_job())
        except KeyboardInterrupt as interruption:
            finish = "`pml-face index ARCHIVE` finishes the guesses"
            interruption.add_note(f"do not repeat it, as this is saved: {change.summary}. {finish}")
            raise
        return replace(change, renamed_tracks=change.renamed_tracks + more)

    def change(self, write: Callable[[Connection], str]) -> Change:
        """Make a change that can be undone. `write` stores it, and returns its summary."""

        def job() -> Change:
            with self._database.writing() as db, _warning_of_doubtful_names(db):
                before, summary = history.last_change(db), write(db)
                made = history.last_change(db)
                return Change(summary, self._update_guesses(db), None if made == before else made)

        return self.run(job)

    def erase(self, delete: Callable[[Connection], Forgotten], dry_run: bool) -> Forgotten:
        """Run an erasure, and leave no trace of what it deletes. A dry run only reads."""
        if dry_run:
            with self._database.reading() as db:
                return delete(db)

        def job() -> Forgotten:
            with self._database.writing() as db:
                done = delete(db)
            self._identifiers.clear()
            self._undone = None, ()
            sweep(self._database)
            return done

        return self.run(job)

    def refit(self, options: dict[str, object]) -> Change:
        """Refit the metric with these fields of `Training`, as a change that can be undone."""
        from pml_face.people.fit import for_refit  # here, as it imports scikit-learn

        def job() -> Change:
            with self._database.writing() as db:
                training = for_refit(metric.training_of(db), options)
                if not self._identifiers.members.gallery(db).members:
                    raise DataError("there is nothing to learn from yet; label a group first")
                change = history.begin_change(db, None, summary := f"Refitted {training.method}")
                metric.refit(db, training)
                renamed = self._update_guesses(db)
                naming_queue.take_over(db, own_job())
                return Change(summary, renamed, change)

        return self.run(job)

    def undo(self, only: int | None) -> Change:
        """Undo the latest change. With `only`, refuse unless that is the change's id."""

        def step(db: Connection, undone: list[SavedChange]) -> Change:
            if (last := history.last_change(db)) is None:
                raise DataError("there is nothing to undo")
            if only not in (None, last):
                raise DataError("nothing was undone, as that is no longer the last change")
            undone.append(saved := SavedChange.of(db, last))
            history.undo(db, last)
            line_edits.index_words(db, (row["line"] for row in saved.rows["wordings"]))
            return Change(saved.summary, 0)

        return self.run(lambda: self._move(step))

    def redo(self, only: int | None) -> Change:
        """Make the change that was last undone again. With `only`, refuse unless that is its id."""

        def step(db: Connection, undone: list[SavedChange]) -> Change:
            if not undone or only not in (None, undone[-1].id):
                raise DataError("there is nothing to redo, or the archive has changed since")
            (saved := undone.pop()).restore(db)
            line_edits.index_words(db, (row["line"] for row in saved.rows["wordings"]))
            return Change(saved.summary, 0, saved.id)

        return self.run(lambda: self._move(step))

    def undone(self, db: Connection) -> list[SavedChange]:
        """Return the changes that can be redone, the next one last."""
        state, changes = self._undone
        return list(changes) if changes and state == redo.state_of(db) else []

    def _move(self, step: Callable[[Connection, list[SavedChange]], Change]) -> Change:
        """Take one step through the history, which also updates the list of undone changes."""
        with self._database.writing() as db:
            before, undone = metric.metric_version(db), self.undone(db)
            change, renamed = step(db, undone), self._update_guesses(db)
            if metric.metric_version(db) != before:  # a refit named every group, and so must this
                naming_queue.take_over(db, own_job())
            self._undone = redo.state_of(db), tuple(undone)
        return replace(change, renamed_tracks=renamed)

    def _update_guesses(self, db: Connection) -> int:
        return guesses.update_guesses(db, self._identifiers.members)


@contextmanager
def _warning_of_doubtful_names(db: Connection) -> Iterator[None]:
    before = list(people.numbers_by_name(db))
    yield
    if (after := list(people.numbers_by_name(db))) != before:
        for warning in sorted(set(doubtful_names(after)).difference(doubtful_names(before))):
            log.warning("%s", warning)
