"""What one method's fits really used and took, over the splits or folds of an evaluation."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from pml_face.metric.matcher import FitResult


@dataclass(frozen=True)
class Timing:
    """The median processor time of a fit and of one query, in seconds, without reading clips."""

    fit_seconds: float
    query_seconds: float


@dataclass
class FitLog:
    """One method's first fit, and the settings and times of each."""

    first: FitResult | None = None
    settings: list[dict[str, Any]] = field(default_factory=list)
    _fits: list[float] = field(default_factory=list)
    _queries: list[float] = field(default_factory=list)

    def add(self, fit: FitResult, settings: dict[str, Any]) -> None:
        self.first = self.first or fit
        self.settings.append(settings)

    @contextmanager
    def timed(self, queries: int | None = None) -> Iterator[None]:
        """Time a block that answers this many queries, or with None, that fits."""
        began = time.process_time()
        yield
        seconds = time.process_time() - began
        (self._fits if queries is None else self._queries).append(seconds / (queries or 1))

    @property
    def timing(self) -> Timing:
        return Timing(median(self._fits or [0.0]), median(self._queries))

    @property
    def usual_settings(self) -> dict[str, Any]:
        """The settings that the most fits had."""
        return max(self.settings, key=self.settings.count)
