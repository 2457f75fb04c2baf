"""The rules for which faces may stay visible in a redacted copy.

A track's name is not enough: each sample of the face must support it. Cosines are measured from the
same-person cosine, in units of `Calibration.room`. pipelines/redaction.py shows what the constants
trade.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import compress
from typing import Protocol, TypeVar

import numpy as np

from pml_face.arrays import Floats, Mask
from pml_face.identity.identifier import Identifier
from pml_face.identity.template import Faces, Samples, Template

# The similarity that a track needs to the person's other tracks, by its duration. A short track is
# weaker evidence.
_TRACK_SECONDS, _TRACK_BARS = (1.0, 3.0), (0.05, -0.7)
# The same for one sample, by its evidence. A clear face must be more similar.
_SAMPLE_EVIDENCE, _SAMPLE_BARS = (0.2, 0.7), (-0.85, -0.35)
_CLEAR = 0.3  # the evidence that a sample needs to show that it is not somebody
_PLAIN, _UNLIKE = 0.55, -0.8  # the same for a stranger, and the similarity that they must be below


class SampledTrack(Faces, Protocol):
    """A named track whose face was embedded at regular times."""

    person: str | None
    is_confirmed: bool

    @property
    def seconds(self) -> float: ...


Sampled = TypeVar("Sampled", bound=SampledTrack)


def judge_samples(
    known: Identifier, tracks: Iterable[Sampled], keep: Collection[str], hide: Collection[str]
) -> Iterator[tuple[Sampled, Mask, Mask]]:
    """Yield each track that may stay visible, with masks of its passing and its clear samples.

    If `keep` is empty, a face passes if it is certainly nobody in `hide`.
    """
    templates = {each: known.calibration.template(each) for each in tracks}
    by_person = defaultdict(list)
    for each in templates:
        by_person[each.person].append(each)
    unwanted = [known.people[at] for at, name in enumerate(known.gallery.names) if name in hide]
    unwanted += (_sum([templates[c] for c in by_person[name]]) for name in hide if by_person[name])
    # Without a clear face of somebody to hide, any stranger could be them.
    knows_hidden = set(hide) <= set(known.gallery.names)
    for person, own in by_person.items():
        if person in hide or (keep and person not in keep) or not (person or knows_hidden):
            continue
        sums = np.array([templates[each].evidence * templates[each].mean for each in own])
        for track, rest in zip(own, sums.sum(axis=0) - sums, strict=True):
            samples = _samples(known, track)
            if person is None:
                is_good = _of_a_stranger(known, templates[track], samples, unwanted)
            else:
                is_good = _of_the_person(known, track, templates[track], samples, rest)
                is_good &= _unlike_hidden(known, track, templates[track], samples, unwanted)
            yield track, is_good, np.array([each.evidence >= _CLEAR for each in samples])


def _of_the_person(
    known: Identifier,
    track: SampledTrack,
    whole: Template,
    samples: list[Template],
    rest: Floats,
) -> Mask:
    """Return which samples match the person in the gallery, or their other faces in the video."""
    margins = known.matches([whole, *samples]).margins
    nearest = np.array(known.gallery.names)[margins.argmax(axis=1)]
    is_match = (margins.max(axis=1) >= 0) & (nearest == track.person)
    is_sure = is_match[0] or track.is_confirmed
    if not is_sure and _leads(known, [whole], [_as_one(rest)])[0] < np.interp(
        track.seconds, _TRACK_SECONDS, _TRACK_BARS
    ):
        return np.zeros(len(samples), bool)
    sure = list(compress(samples, is_match[1:])) or ([whole] if is_sure else [])
    person = _as_one(rest + sum(each.evidence * each.mean for each in sure) / max(len(sure), 1))
    bars = np.interp([each.evidence for each in samples], _SAMPLE_EVIDENCE, _SAMPLE_BARS)
    return is_match[1:] | (_leads(known, samples, [person]) >= bars)


def _unlike_hidden(
    known: Identifier,
    track: SampledTrack,
    whole: Template,
    samples: list[Template],
    unwanted: list[Template],
) -> Mask:
    """Return which samples are more similar to their own track than to anybody to hide.

    None passes if the track's name is a guess and the track also matches somebody to hide.
    """
    if not unwanted:
        return np.ones(len(samples), bool)
    is_other = track.is_confirmed or _leads(known, [whole], unwanted)[0] < 0
    return is_other & (_leads(known, samples, unwanted) < _leads(known, samples, [whole]))


def _of_a_stranger(
    known: Identifier, whole: Template, samples: list[Template], unwanted: list[Template]
) -> Mask:
    """Return which samples of an unnamed track are certainly nobody to hide. It must be clear."""
    is_other = whole.evidence >= _PLAIN and _leads(known, [whole], unwanted)[0] < _UNLIKE
    bars = np.interp([each.evidence for each in samples], _SAMPLE_EVIDENCE, _SAMPLE_BARS)
    is_alike = _leads(known, samples, [whole]) >= np.maximum(bars, _leads(known, samples, unwanted))
    return is_alike & is_other


def _samples(known: Identifier, track: SampledTrack) -> list[Template]:
    own = zip(track.features[:, None], track.sample_qualities[:, None], strict=True)
    return [known.calibration.template(Samples(*each)) for each in own]


def _leads(known: Identifier, templates: list[Template], others: list[Template]) -> Floats:
    """Return each template's best cosine with `others`, as a margin over the same-person cosine."""
    calibration = known.calibration
    cosines = calibration.directions(templates) @ calibration.directions(others).T
    return (cosines.max(axis=1) - calibration.same_person) / calibration.room


def _sum(templates: list[Template]) -> Template:
    return _as_one(np.sum([each.evidence * each.mean for each in templates], axis=0))


def _as_one(total: Floats) -> Template:
    return Template(total[None], np.ones(1, np.float32), 1.0)
