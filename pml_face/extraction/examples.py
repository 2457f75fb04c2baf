"""A data set's clips with their embeddings, as the input to training and evaluation."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pml_face import progress
from pml_face.datasets.dataset import Entry
from pml_face.errors import ClipError, UnreadableClipError
from pml_face.extraction.extractor import Extractor
from pml_face.extraction.views import count_views
from pml_face.identity import ClipFeatures, Member

log = logging.getLogger(__name__)

# Such a clip shows by itself what poor video does, so worse copies would add little but time.
_POOR_ALREADY = 0.4


@dataclass(frozen=True)
class Example:
    """A data set entry with its embeddings, or with the error that reading it raised."""

    entry: Entry
    outcome: ClipFeatures | ClipError

    @property
    def clip(self) -> ClipFeatures:
        """The clip's embeddings. Raises its error if it could not be read."""
        return usable(self.outcome)

    @property
    def member(self) -> Member:
        """The example as a member of a gallery."""
        entry = self.entry
        return Member(entry.person, self.clip, entry.session, is_loose=entry.is_loose)

    @property
    def is_usable(self) -> bool:
        return isinstance(self.outcome, ClipFeatures)


def usable(outcome: ClipFeatures | ClipError) -> ClipFeatures:
    """Return the embeddings, or raise the error that stands in their place."""
    if isinstance(outcome, ClipError):
        raise outcome
    return outcome


def read_examples(
    entries: Sequence[Entry], extractor: Extractor, dim: int | None = None
) -> list[Example]:
    """Extract the embeddings of every entry, and log each clip that cannot be used.

    All must have `dim` features a frame, or by default as many as most of them have.
    """
    outcomes = extractor.features([entry.clip for entry in entries])
    dims = Counter(each.features.shape[1] for each in outcomes if isinstance(each, ClipFeatures))
    if dims:
        outcomes = [of_dimension(each, dim or dims.most_common(1)[0][0]) for each in outcomes]
    examples = [Example(*pair) for pair in zip(entries, outcomes, strict=True)]
    for error in failures(examples):
        log.warning("Skipped %s", error)
    return examples


def with_views(examples: Sequence[Example], extractor: Extractor, each: int) -> list[Example]:
    """Return the examples with embeddings of augmented views added, `each` for one photo."""

    def viewed(example: Example) -> Example:
        if not example.is_usable or not example.clip.portraits:
            return example
        if example.clip.sample_qualities.max() < _POOR_ALREADY:
            return example
        entry, faces = example.entry, len(example.clip.features)
        count = count_views(each, faces, entry.clip.is_stills, entry.is_loose)
        return Example(entry, extractor.with_views(example.clip, count))

    return [viewed(example) for example in progress.steps(examples, "Making views")]


def failures(examples: Sequence[Example]) -> list[ClipError]:
    """Return the errors of the examples that could not be read."""
    return [each.outcome for each in examples if isinstance(each.outcome, ClipError)]


def of_dimension(outcome: ClipFeatures | ClipError, dim: int) -> ClipFeatures | ClipError:
    """Return the outcome, or an error if its embeddings do not have `dim` dimensions."""
    if isinstance(outcome, ClipFeatures) and (found := outcome.features.shape[1]) != dim:
        return UnreadableClipError(outcome.name, f"it has {found} features a frame, not {dim}")
    return outcome
