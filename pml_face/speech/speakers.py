"""Whose line it is. It is nobody's rather than a listener's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pml_face.speech.active_speaker import SpeakingScores
from pml_face.speech.lr_asd import FPS
from pml_face.timeline import spans
from pml_face.timeline.spans import Span

# pipelines/speech.py shows what these trade: lower ones name more lines, and more listeners.
#: Of the time in which a face is seen during a line's voice, the share in which it must speak.
_LEAST_SHARE = 0.4
#: Its speaking must also cover this share of that voice, so a line outlasts only a short cut away.
_LEAST_COVER = 0.2
#: A face that is on screen with it may have at most this share of its evidence.
_RIVAL = 0.8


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
    """The face with the most evidence of speaking while the line is heard, if that is enough."""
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
    return None if any(evidence[face] > _RIVAL * evidence[best] for face in rivals) else best
