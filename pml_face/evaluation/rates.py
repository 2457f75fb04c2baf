"""Error rates with confidence intervals, for everybody or for each subgroup."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pml_face.evaluation import metrics

#: Subgroups' false accepts and rejects are at the threshold that lets this share of all pass.
SHARED_RATE = 0.01
#: The subgroup of those whose cell is empty.
UNSTATED = "(empty)"


@dataclass(frozen=True)
class Rate:
    """A rate with its 95% confidence interval, and the number of people it was measured on.

    The interval spans both a bootstrap over people, and Wilson's over the distinct cases. So a few
    people without an error do not pass for certainty.
    """

    value: float
    interval: tuple[float, float]
    people: int


#: By subgroup, and then by the rate's name.
Subgroups: TypeAlias = dict[str, dict[str, Rate]]


class Tally:
    """A counter of outcomes by subgroup, rate and person, from which rates are computed."""

    def __init__(self, ignores_case: bool = True) -> None:
        self._ignores_case, self._spellings = ignores_case, dict[str, str]()
        self._counts: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(dict)
        self._cases: dict[tuple[str, str], set[Hashable]] = defaultdict(set)

    def add(self, subgroup: str, rate: str, person: str, case: Hashable, share: float) -> None:
        """Count one outcome, whose `share` from 0 to 1 is what it adds to the rate's numerator.

        Outcomes of one `case`, such as a probe in several splits, are not independent.
        """
        if self._ignores_case:
            subgroup = self._spellings.setdefault(subgroup.casefold(), subgroup)
        own = self._counts[subgroup, rate].setdefault(person, [0, 0])
        own[:] = own[0] + share, own[1] + 1
        self._cases[subgroup, rate].add(case)

    def rates(self, seed: int) -> Subgroups:
        """Return each subgroup's rates, with their confidence intervals."""
        found: Subgroups = {}
        for subgroup, rate in sorted(self._counts, key=lambda key: key[0]):
            counts = np.array(list(self._counts[subgroup, rate].values()), float)
            value = float(counts[:, 0].sum() / counts[:, 1].sum())
            ends = [*metrics.wilson_interval(value, len(self._cases[subgroup, rate]))]
            ends += metrics.bootstrap(counts, lambda sums: sums[0] / sums[1], seed) or ()
            found.setdefault(subgroup, {})[rate] = Rate(value, (min(ends), max(ends)), len(counts))
        return found
