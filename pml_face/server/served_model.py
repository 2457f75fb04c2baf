"""A model file that is being served. It answers as an archive does, as far as a model can."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any

from pml_face.archive import Change
from pml_face.errors import DataError, UsageError
from pml_face.media import Clip
from pml_face.names import counted, person_name
from pml_face.people import Recognizer
from pml_face.people.model_file import version_of


class ServedModel:
    """Keeps the networks loaded, and loads the gallery again whenever the file has changed."""

    def __init__(self, path: Path, **options: Any) -> None:
        self._path, self._options = path, options
        self.extractor = Recognizer.load(path, **options).extractor
        self._held: tuple[object, Recognizer] | None = None

    def recognizer(self) -> Recognizer:
        version, held = version_of(self._path), self._held
        if held is None or held[0] != version:
            held = self._held = version, self._warm(Recognizer.load(self._path, **self._options))
        return held[1]

    def enroll(self, person: str, clips: Iterable[Clip]) -> Change:
        """The clips are read into a copy, so that other changes need not wait for that."""
        draft = copy(self.recognizer())
        count = draft.enroll(person, clips)
        new = draft.model.gallery.members[-count:] if count else []
        with self._editing() as recognizer:
            if recognizer.model.source != draft.model.source:
                raise DataError("the model has just been trained again; enrol once more")
            count = recognizer.add(new)
        return Change(f"Enrolled {counted(count, 'clip')} of {person_name(person)}", 0)

    def rename(self, old: str, new: str) -> Change:
        with self._editing() as recognizer:
            recognizer.rename(old, new)
        return Change(f"Renamed {person_name(old)} to {person_name(new)}", 0)

    def forget(
        self, person: str, clip: str | None, *, tracks: bool | None, dry_run: bool
    ) -> Change:
        if tracks or dry_run:
            raise UsageError("tracks and dry_run are for an archive; a model holds no tracks")
        with self._editing() as recognizer:
            recognizer.forget(person, clip)
        return Change(f"Forgot {clip or person_name(person)}", 0)

    @contextmanager
    def _editing(self) -> Iterator[Recognizer]:
        with Recognizer.editing(self._path, **self._options) as recognizer:
            yield self._warm(recognizer)

    def _warm(self, recognizer: Recognizer) -> Recognizer:
        """The file may have been trained again, with other networks."""
        ours, source = self.extractor, recognizer.model.source
        is_same = recognizer.extractor.settings == ours.settings
        if source and is_same and source.fingerprints == ours.fingerprints:
            recognizer.extractor = ours
        self.extractor = recognizer.extractor
        return recognizer
