"""The rules for which faces may stay visible in a redacted copy.

A track needs a confident name, and each sample of its face must then agree with it, as a dissolve
or a crossing can put another person on the same track.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import IntEnum
from itertools import compress
from typing import Protocol, TypeVar

import numpy as np

from pml_face.arrays import Floats, Integers, unit_rows
from pml_face.identity.groups import CLEAR, FOUNDING
from pml_face.identity.identifier import Identifier
from pml_face.identity.policy import HANDOVER, MERGING, REDACTION, SPLITTING, STRANGER, UNDOUBTED
from pml_face.identity.template import Faces, Samples, Template

# The share of a track's better log odds below which a sample is `FAINT`. A face that is a quarter
# of the way into a dissolve falls below it, and so does one that turns away.
_FAINT = 0.6


class Evidence(IntEnum):
    """What one sample says about showing its face. `FAINT` is for it, but less than its others."""

    AGAINST = -1
    NONE = 0
    FAINT = 1
    FOR = 2


class SampledTrack(Faces, Protocol):
    """A track whose face was embedded at regular times.

    `confidence` is the probability of its name, and None if it has no name or no probability.
    """

    person: str | None
    confidence: float | None


Sampled = TypeVar("Sampled", bound=SampledTrack)


def is_permitted(person: str | None, keep: Collection[str], hide: Collection[str]) -> bool:
    """Return whether somebody may be seen. None stands for strangers."""
    return person not in hide and (person in keep if keep else bool(hide))


def is_doubtful(confidence: float | None) -> bool:
    """Return whether a name that is sure enough to be shown still leaves some doubt."""
    return confidence is not None and confidence < 1 - UNDOUBTED.error


def judge_samples(
    known: Identifier, tracks: Sequence[Sampled], keep: Collection[str], hide: Collection[str]
) -> Iterator[tuple[Sampled, Integers]]:
    """Yield each track that might be shown, with the `Evidence` of each of its samples."""
    wholes = {each: known.calibration.template(each) for each in tracks}
    by_person = defaultdict[str, dict[Sampled, Template]](dict)
    for track, whole in wholes.items():
        if track.person and _is_confident(track):
            by_person[track.person][track] = whole
    seen_as = {name: Template.summed(list(own.values())) for name, own in by_person.items()}
    elsewhere = dict(pair for own in by_person.values() for pair in _the_others(own))
    enrolled = dict(zip(known.gallery.names, known.people, strict=True))
    unwanted = [each[name] for each in (enrolled, seen_as) for name in hide if name in each]
    wanted = [each for name, each in seen_as.items() if is_permitted(name, keep, hide)]
    # Without a clear face of somebody to hide, any stranger could be them.
    shows_strangers = is_permitted(None, keep, hide) and set(hide) <= set(enrolled)
    for track, whole in wholes.items():
        if track.person and not is_permitted(track.person, keep, hide):
            continue
        samples = _samples(known, track)
        hidden = _odds(known, [whole], unwanted)[0]
        if track.person and _is_confident(track):
            references = [_anchor(known, track.person, whole, samples), *elsewhere[track]]
            least, is_shown = HANDOVER, track.confidence == 1 or hidden < MERGING.log_odds
            if is_doubtful(track.confidence):  # the name may rest on clothes or company
                own = [enrolled[track.person]] if track.person in enrolled else []
                alone = _odds(known, [whole], own + elsewhere[track])[0]
                is_shown = is_shown and whole.is_telling and alone >= HANDOVER.log_odds
        elif shows_strangers and not track.person:
            references, least = [whole], SPLITTING
            is_shown = hidden < -STRANGER.log_odds and whole.evidence >= CLEAR
        else:  # it may be the end of a shown person's track, as they turn away
            references, least, is_shown = wanted, MERGING, False
        odds = _odds(known, samples, references)
        odds[odds < _odds(known, samples, unwanted)] = -np.inf
        is_against = (odds < least.log_odds) & [each.evidence >= FOUNDING for each in samples]
        is_for = is_shown & (odds >= SPLITTING.log_odds)
        is_strong = is_for & (odds >= _FAINT * np.quantile(odds, 0.75, method="lower"))
        said = [Evidence.AGAINST, Evidence.FOR, Evidence.FAINT]
        yield track, np.select([is_against, is_strong, is_for], said, Evidence.NONE)


def _the_others(own: Mapping[Sampled, Template]) -> Iterator[tuple[Sampled, list[Template]]]:
    """Yield each of a person's tracks with the sum of their others, if there are any.

    A track must not vouch for itself, as half of it may be somebody else.
    """
    evidence = np.array([each.evidence for each in own.values()], np.float32)
    sums = evidence[:, None] * np.array([each.mean for each in own.values()])
    rests = zip(unit_rows(sums.sum(axis=0) - sums), evidence.sum() - evidence, strict=True)
    for (track, whole), (mean, weight) in zip(own.items(), rests, strict=True):
        yield track, [Template(mean[None], weight[None], whole.quality)] * bool(weight > 0)


def _is_confident(track: SampledTrack) -> bool:
    return track.confidence is None or track.confidence >= 1 - REDACTION.error


def _anchor(known: Identifier, person: str, whole: Template, samples: list[Template]) -> Template:
    """Return the samples of a track that match its person by themselves, or else all of it."""
    margins = known.matches(samples).margins
    nearest = np.array(known.gallery.names)[margins.argmax(axis=1)]
    own = list(compress(samples, (margins.max(axis=1) >= 0) & (nearest == person)))
    return Template.summed(own) if own else whole


def _samples(known: Identifier, track: SampledTrack) -> list[Template]:
    own = zip(track.features[:, None], track.sample_qualities[:, None], strict=True)
    return [known.calibration.template(Samples(*each)) for each in own]


def _odds(known: Identifier, faces: list[Template], people: list[Template]) -> Floats:
    """Return each face's best log odds of being one of these people, at an even prior."""
    if not people:
        return np.full(len(faces), -np.inf)
    calibration = known.calibration
    terms = calibration.terms(calibration.means(faces), calibration.means(people))
    return calibration.weights.tracks.log_odds(terms).max(axis=1)
