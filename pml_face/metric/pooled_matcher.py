"""Pooling each person's gallery clips into one, for a method that compares clip with clip."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pml_face.arrays import Clips, Features, Integers
from pml_face.metric.cross_validation import Choice, fit_best
from pml_face.metric.matcher import Comparison, FitResult, Index, Matcher, frames_by_person
from pml_face.metric.training_data import Labelled


@dataclass(frozen=True, eq=False)
class PooledMatcher(Matcher):
    """Compares clips as `single` does, but takes all of a person's frames as one gallery clip."""

    single: Matcher

    def transform(self, clips: Clips) -> list[Features]:
        return self.single.transform(clips)

    def against(self, clips: Clips) -> Comparison:
        return self.single.against(clips)

    def index(self, clips: Clips, people: Integers) -> Index:
        pooled = frames_by_person(clips, people)
        return Index(self.against(pooled), np.arange(len(pooled)))


def fit_best_pooling(
    data: Labelled,
    matchers: Callable[[Labelled, Sequence[Choice]], Iterable[Matcher]],
    candidates: Sequence[Choice],
    pooled: bool | None,
    seed: int,
) -> FitResult:
    """Fit the best candidate as `fit_best` does. If `pooled` is None, each is tried both ways."""

    def with_pooling(training: Labelled, tried: Sequence[Choice]) -> Iterator[Matcher]:
        needed = [own for own in candidates if any(own.items() <= each.items() for each in tried)]
        for own, matcher in zip(needed, matchers(training, needed), strict=True):
            for each in tried:
                if own.items() <= each.items():
                    yield PooledMatcher(matcher) if each["pooled"] else matcher

    ways = [False, True] if pooled is None else [pooled]
    both = [own | {"pooled": way} for own in candidates for way in ways]
    return fit_best(data, with_pooling, both, seed)
