"""The `PeopleStore` for a model file, which the commands and the service use."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pml_face.datasets import DataSetLike
from pml_face.errors import DataError, UsageError
from pml_face.extraction import Extractor
from pml_face.faces import Track
from pml_face.identity import Identifier, Labels
from pml_face.media import Clip, ClipLike
from pml_face.names import counted, person_name
from pml_face.people.model import Provenance
from pml_face.people.people import PeopleStore
from pml_face.people.recognizer import Recognizer
from pml_face.people.results import Change, ModelInfo
from pml_face.settings import Overrides


@dataclass(frozen=True, kw_only=True)
class ModelChange(Change):
    """A change to a model file, with the updated model and the number of clips enrolled."""

    recognizer: Recognizer = field(repr=False)
    enrolled: int | None = None


class SavedModel(PeopleStore):
    """A model file as a `PeopleStore`. It reloads when the file changes, but keeps its networks."""

    kind = "model"

    def __init__(self, path: Path, **options: Any) -> None:
        overrides, reading = Overrides.with_reading(options)
        super().__init__(reading, overrides)
        self._path, self._options = path.absolute(), options
        self._loaded = Recognizer.load(path, **options)

    @property
    def people(self) -> list[str]:
        return self._loaded.latest().people

    @property
    def source(self) -> Provenance | None:
        return self._loaded.latest().source

    @property
    def extractor(self) -> Extractor:  # type: ignore[override]
        return self._loaded.latest().extractor

    @property
    def identifier(self) -> Identifier:
        return self._loaded.latest().identifier

    def for_footage(self) -> Identifier:
        return self._loaded.latest().for_footage()

    def current_identifier(self) -> Identifier | None:
        return self._loaded.current_identifier()

    def labels_for(self, clip: Clip, tracks: Sequence[Track]) -> Labels:
        return self._loaded.latest().labels_for(clip, tracks)

    def info(self) -> ModelInfo:
        return self._loaded.latest().info()

    def summary(self) -> Recognizer:
        return self._loaded.latest()

    def enroll(self, person: str, clips: ClipLike | Iterable[ClipLike]) -> ModelChange:
        return self._enroll(lambda draft: draft.enroll(person, clips), f" of {person_name(person)}")

    def enroll_all(self, dataset: DataSetLike) -> ModelChange:
        return self._enroll(lambda draft: draft.enroll_all(dataset), "")

    def rename(self, old: str, new: str, **options: Any) -> ModelChange:
        _refuse(options)
        with Recognizer.editing(self._path, **self._options) as recognizer:
            before = len(recognizer.people)
            recognizer.rename(old, new)
        action = "Merged {} into {}" if len(recognizer.people) < before else "Renamed {} to {}"
        return ModelChange(action.format(*map(person_name, (old, new))), 0, recognizer=recognizer)

    def forget(self, person: str, clip: str | None = None, **options: Any) -> ModelChange:
        _refuse(options)
        with Recognizer.editing(self._path, **self._options) as recognizer:
            recognizer.forget(person, clip)
        return ModelChange(f"Forgot {clip or person_name(person)}", 0, recognizer=recognizer)

    def refit(self, **options: Any) -> ModelChange:
        with Recognizer.editing(self._path, **self._options) as recognizer:
            recognizer.refit(**options)
        return ModelChange(f"Refitted {recognizer.model.training.method}", 0, recognizer=recognizer)

    def _enroll(self, add: Callable[[Recognizer], int], whose: str) -> ModelChange:
        """Enrol clips, extracting them before locking the file so other edits need not wait."""
        draft = copy(latest := self._loaded.latest())
        draft.extractor = latest.extractor
        new = draft.model.gallery.members[-count:] if (count := add(draft)) else []
        with Recognizer.editing(self._path, **self._options) as recognizer:
            if not recognizer.has_features_of(draft):
                raise DataError("the model has just been trained again; enrol once more")
            count = recognizer.add(new)
        summary = f"Enrolled {counted(count, 'clip')}{whose}"
        return ModelChange(summary, 0, recognizer=recognizer, enrolled=count)


def _refuse(options: dict[str, Any]) -> None:
    if given := [name for name, value in options.items() if value]:
        raise UsageError(f"only an archive takes {min(given)}, as a model holds no tracks")
