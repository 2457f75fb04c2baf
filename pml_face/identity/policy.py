"""How sure each decision must be. They share one probability, and differ in the error allowed."""

import math
from dataclasses import dataclass, replace
from typing import Self

from pml_face.errors import UsageError

_USUAL_RATE = 0.01
_ROUGHNESS = 10  # a threshold from a few labels is set for so much less than the wanted rate


@dataclass(frozen=True)
class Use:
    """A kind of decision, with the largest chance of being wrong at which it is still made."""

    error: float

    @property
    def log_odds(self) -> float:
        """The log odds that a pair must have."""
        return math.log((1 - self.error) / self.error)


# A smaller error gives fewer right answers for fewer wrong ones. docs/probability.md has figures.
#: Two groups become one. A mistake here spreads, as the group goes on to attract more.
MERGING = Use(0.05)
#: A track moves to a finished group, which it hardly changes.
JOINING = Use(0.25)
#: A group's two halves are parted.
SPLITTING = Use(0.5)
#: Two tracks teach W what one person looks like. A mistake would confirm itself.
LEARNING = Use(0.02)
#: A face gets a name, and is erased with that person. The user's false-alarm rate scales this.
NAMING = Use(0.25)
SEARCH = Use(0.2)
#: A named face stays visible in a redacted copy, as far as its samples agree. It is just below
#: the error of `JOINING`, which is all that is known of a track that joined by its clothes.
REDACTION = Use(0.24)
#: A visible name is beyond doubt. One that is not must also be borne out by the face alone.
UNDOUBTED = Use(0.05)
#: One sample of a face may still be the person of its track. Below this, another has taken over.
HANDOVER = Use(0.8)
#: An unnamed face stays visible, as it is nobody who must be hidden.
STRANGER = Use(0.03)
#: A face keeps its name whatever its group is called, and whoever shares the frame.
CERTAIN = Use(0.01)
#: A face that is not named becomes a review question.
QUESTION = Use(0.9)
#: An unnamed face is listed with an erasure, in a command that would erase it too.
NEAR_ERASURE = Use(0.7)


@dataclass(frozen=True)
class Policy:
    """The rule by which one command accepts a match.

    Attributes
    ----------
    false_alarm : float
        The share of strangers who may get a name: the false positive identification rate.
    use : Use
        The row of the table above.
    threshold : float, optional
        A fixed distance, in place of all the rest.
    uses_views : bool
        Whether the gallery's views count, and a probe's better frames count for more.
    needs_likeness : bool
        Whether a group must also have the same-person cosine, as a gallery's threshold is rough.
    min_confidence : float
        The least probability of a name that is reported.
    """

    false_alarm: float
    use: Use = NAMING
    threshold: float | None = None
    uses_views: bool = True
    needs_likeness: bool = False
    min_confidence: float = 0.0

    @property
    def rate(self) -> float:
        """The false-alarm rate of this use."""
        rate = self.false_alarm * math.exp(NAMING.log_odds - self.use.log_odds)
        return rate / _ROUGHNESS if self.needs_likeness else rate

    @property
    def log_odds(self) -> float:
        """The log odds that a name needs. A tenth of the rate takes ten times the odds."""
        return self.use.log_odds + math.log(_USUAL_RATE / self.false_alarm)

    def overridden(self, false_alarm: float | None, threshold: float | None) -> Self:
        """Return the policy with the false-alarm rate or the threshold of one run."""
        if threshold is not None:
            return replace(self, threshold=threshold, needs_likeness=False)
        is_same = false_alarm in (None, self.false_alarm)
        return self if is_same else replace(self, false_alarm=false_alarm or 0)

    def check_closed_set(self) -> None:
        """Raise if a least confidence is set, as it would leave some faces without a name."""
        if self.min_confidence:
            raise UsageError("min_confidence cannot be used where every face must get a name")

    def for_use(self, use: Use) -> Self:
        """Return the policy for another use, which is never looser than this one."""
        return replace(self, use=Use(min(self.use.error, use.error)))
