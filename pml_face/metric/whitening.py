"""Whiten the within-person covariance, which gives the initial W."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pml_face.arrays import Clips, Floats, Integers, spread, unit_rows
from pml_face.metric.matcher import frames_by_person
from pml_face.metric.space import Space
from pml_face.metric.training_data import GroupedTracks, Labelled

# The share of the residuals along a person's mean that counts when there are views. With more, a
# small gallery loses its people in poor video. With none, it names look-alikes.
_KEPT_ALONG_MEAN = 0.2
# How many directions of poor video are damped, and what is left of them. With fewer, two poor
# faces seem alike; with more, a few people's own features are lost.
_DEGRADATIONS, _DEGRADATION_GAIN = 5, 0.4


@dataclass(frozen=True)
class WithinCovariance:
    """The eigenpairs of S_w, the covariance of frames about their person's mean."""

    variances: Floats
    directions: Floats
    typical_variance: float

    @classmethod
    def of_clips(
        cls, clips: Clips, people: Integers, has_views: bool = False
    ) -> "WithinCovariance":
        """Estimate S_w from labelled clips.

        A view's embedding shrinks along its person's mean, so with views little of that counts.
        """
        pooled, kept = frames_by_person(clips, people), _KEPT_ALONG_MEAN if has_views else 1.0
        means = [frames.mean(axis=0, dtype=np.float64) for frames in pooled]
        return cls._of_residuals(
            [_project_out(own - mean, mean, kept) for own, mean in zip(pooled, means, strict=True)]
        )

    @classmethod
    def of_tracks(cls, data: GroupedTracks) -> "WithinCovariance":
        """Estimate S_w from groups of tracks, leaving out what lies along each group's mean.

        A poor face's embedding shrinks along that mean. To damp that would damp the person.
        """
        pooled = [np.vstack([data.tracks[at] for at in own]) for own in data.members()]
        return cls._of_residuals([_project_out(frames, frames.mean(axis=0)) for frames in pooled])

    @classmethod
    def _of_residuals(cls, by_person: list[Floats]) -> "WithinCovariance":
        residuals = np.vstack(by_person)
        variances, directions = np.linalg.eigh(residuals.T @ residuals / len(residuals))
        observable = np.clip(len(residuals) - len(by_person), 1, len(variances))
        # The floor keeps rounding noise from being taken for variation.
        return cls(variances.clip(0), directions, max(variances.sum(), 1e-6) / observable)

    def whitening(self, shrinkage: float) -> Floats:
        """Return ((1 − s)·S_w + s·σ²·I)^(−1/2) up to scale, which is the identity at s = 1."""
        ratios = self.variances / self.typical_variance
        gains = (1 + ratios * (1 - shrinkage) / shrinkage) ** -0.5
        return self.directions * gains @ self.directions.T


def whitening_with_views(data: Labelled, space: Space, mapped: Clips) -> Callable[[float], Floats]:
    """Return a function from a shrinkage to the whitening matrix, which also damps degradation.

    `mapped` has the clips and then their views, in `space`. Without views, nothing is damped.
    """
    people = data.with_views_as_clips().people
    if not data.views:
        return WithinCovariance.of_clips(mapped, people).whitening
    poor = _degradation_axes(data, space)
    damping = (np.eye(len(poor)) - (1 - _DEGRADATION_GAIN) * poor @ poor.T).astype("f4")
    damped = [frames @ damping for frames in mapped]
    within = WithinCovariance.of_clips(damped, people, has_views=True)
    return lambda shrinkage: damping @ within.whitening(shrinkage)


def _degradation_axes(data: Labelled, space: Space) -> Floats:
    """Return the directions in which poor video moves faces, as orthonormal columns in `space`.

    They are the leading directions of what the views have and their own clips do not.
    """
    viewed = [number for number, own in enumerate(data.views) if own is not None]
    residuals = []
    for number in np.array(viewed)[spread(len(viewed), 500)]:
        own, views = space.apply([data.clips[number], np.asarray(data.views[number])])
        residuals.append(_project_out(views, own.mean(axis=0)))
    mapped = np.vstack(residuals)
    return np.linalg.eigh(mapped.T @ mapped)[1][:, -_DEGRADATIONS:]


def _project_out(frames: Floats, direction: Floats, kept: float = 0.0) -> Floats:
    """Remove the frames' component along a direction, all but the share `kept`."""
    unit = unit_rows(direction)
    return frames - (1 - kept) * np.outer(frames @ unit, unit)
