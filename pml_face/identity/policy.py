"""The false-alarm rate for each use of a name. Every adjustment of that rate is made here."""

import math
from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class Use:
    """The strictness of matching for one purpose, such as naming, search or erasure.

    Attributes
    ----------
    strictness : float
        What the user's false-alarm rate is divided by.
    fixed_rate : float, optional
        A rate that holds whatever the user has set for naming.
    poor_face_caution : float
        Against labelled tracks, the threshold shrinks by this share of the poorer face's lack of
        quality, as two people's profiles or blurs in the same footage can match each other.
    """

    strictness: float = 1
    fixed_rate: float | None = None
    poor_face_caution: float = 0.0


# Stricter gives fewer right answers for fewer wrong ones. The pipelines `real_footage`,
# `archive_footage`, `forgetting` and `redaction` measure that, in the order of these rows.
NAMING = Use()
#: An archive sees far more strangers than a model does, in the same lighting as its labels.
ARCHIVE_NAMING = Use(strictness=10)
#: The rate is per group of a stranger. A search compares far more groups than a clip does people.
SEARCH = Use(fixed_rate=0.001)
ERASURE = Use(strictness=10, poor_face_caution=0.55)
#: The rate at which a stranger is mistaken for somebody who stays visible.
REDACTION = Use(strictness=10)


@dataclass(frozen=True)
class Policy:
    """The rule by which one command accepts a match.

    Attributes
    ----------
    rate : float
        The share of strangers who may get a name: the false positive identification rate.
    threshold : float, optional
        A fixed distance, in place of all the rest.
    uses_views : bool
        Whether the gallery's views count, and a probe's better frames count for more.
    tests_each_alone : bool
        Whether a person's threshold ignores the other people, so that a label affects few tracks.
    least_likeness : float
        The cosine similarity that a group must have to a person to be given their name.
    use : Use
        The row that `rate` comes from.
    """

    rate: float
    threshold: float | None = None
    uses_views: bool = True
    tests_each_alone: bool = False
    least_likeness: float = -math.inf
    use: Use = NAMING

    @classmethod
    def of(cls, use: Use, false_alarm: float = 0.0, uses_views: bool = True) -> Self:
        """Return the policy for a use, given the false-alarm rate that the user has set."""
        return cls(use.fixed_rate or false_alarm / use.strictness, uses_views=uses_views, use=use)

    def overridden(self, false_alarm: float | None, threshold: float | None) -> Self:
        """Return the policy with a rate or a threshold given for one run, which is taken as is."""
        if false_alarm is None and threshold is None:
            return self
        rate = false_alarm or self.rate
        return replace(self, rate=rate, threshold=threshold, least_likeness=-math.inf)

    def for_use(self, use: Use, share_of_people: float = 1.0) -> Self:
        """Return the policy for another use, which is never looser than this one.

        The rate is for all the people together, so it need not fall as far if only a share of them
        is at stake.
        """
        factor = min(1, self.use.strictness / use.strictness / share_of_people)
        return replace(self, rate=factor * self.rate, use=use)
