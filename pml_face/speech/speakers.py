"""Assignment of each line to a face. When in doubt it assigns none, rather than a listener."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pml_face.speech.active_speaker import SpeakingScores
from pml_face.speech.lr_asd import FPS
from pml_face.timeline import spans
from pml_face.timeline.spans import Span

# pipelines/speech.py shows what these trade: lower values name more lines, and more listeners.
#: A face must be speaking for this share of the time that it is visible during a line's speech.
_LEAST_SHARE = 0.4
#: It must also speak for this share of the line's speech, which allows only a short cutaway.
_LEAST_COVER = 0.2
#: Another face on screen at the same time may have at most this share of its evidence.
_MAX_RUNNER_UP_SHARE = 0.8


@dataclass(frozen=True)
class Utterance:
    """A sentence or a subtitle, and the number of the face that says it."""

    start: float
    end: float
    text: str
    face: int | None = None


def speaker_of(
    line: Utterance, voices: Sequence[Span], looks: Iterable[SpeakingScores]
) -> int | None:
    """Return the face most likely to be speaking a line, or None if that is weak or ambiguous."""
    if not (heard := spans.shared([(line.start, line.end)], voices)):
        return None
    seen: dict[int, dict[float, float]] = {}
    for look in looks:
        times = look.times
        if (is_heard := np.searchsorted(np.ravel(heard), times) % 2 == 1).any():
            own = zip(times[is_heard].round(3).tolist(), look.scores[is_heard], strict=True)
            seen.setdefault(look.face, {}).update(own)
    scores = {face: np.array(list(own.values())) for face, own in seen.items()}
    least = _LEAST_COVER * FPS * spans.covered_seconds(heard)
    evidence = {
        face: own.clip(0).sum()
        for face, own in scores.items()
        if np.count_nonzero(own > 0) >= max(least, _LEAST_SHARE * len(own))
    }
    if not evidence:
        return None
    best, *others = sorted(evidence, key=lambda face: -evidence[face])
    rivals = (face for face in others if seen[face].keys() & seen[best].keys())
    return (
        None
        if any(evidence[face] > _MAX_RUNNER_UP_SHARE * evidence[best] for face in rivals)
        else best
    )
