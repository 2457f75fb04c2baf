"""What the training frames span: their centre, their principal axes and their clips' ranks."""

import numpy as np

from pml_face.arrays import Clips, Floats, spread, unit_rows
from pml_face.geometry import ranks, subspaces
from pml_face.metric.space import Space
from pml_face.metric.training_data import Labelled

PRINCIPAL_AXES = 300
USUAL_RANK = 10
_TRIED_RANKS = (USUAL_RANK, 3, 1)
_FRAMES_FOR_AXES = 6000


def shrunken_centre(data: Labelled) -> Floats:
    """Return the mean of the people's means, shrunk toward zero when there are few people.

    The mean of a few people is mostly those people: subtracting it would make two of them
    opposite vectors, which span one line, and would bend every stranger the same way.
    """
    if data.n_people == 1:
        return np.zeros(data.clips[0].shape[1])
    centre, spread_of_people = _centre_of_people(data)
    trust = max(0.0, 1 - spread_of_people**2 / data.n_people)
    # What is left in must not dwarf the differences between people.
    return centre * trust * (1 - min(1 / data.n_people, 2 * spread_of_people))


def cautious_centre_weight(data: Labelled) -> float:
    """Return the share of the centre to subtract when probes may have another centre.

    It is a half, or more if the rest would dwarf the differences between people.
    """
    return round(max(0.5, 1 - 2 * _centre_of_people(data)[1]), 3)


def _centre_of_people(data: Labelled) -> tuple[Floats, float]:
    """Return the mean of the people's means, and their spread about it relative to its length."""
    means = np.zeros((data.n_people, data.n_features))
    for clip, person in zip(data.clips, data.people, strict=True):
        means[person] += unit_rows(clip.astype(np.float64)).mean(axis=0)
    means /= np.bincount(data.people)[:, None]
    centre = means.mean(axis=0)
    return centre, float(means.var(axis=0, ddof=1).sum() / max(centre @ centre, 1e-12)) ** 0.5


def principal_space(data: Labelled, count: int = PRINCIPAL_AXES) -> Space:
    """Return the map that centres frames and projects them on `count` principal axes.

    Views shape the axes, but not the centre.
    """
    centred, data = Space(shrunken_centre(data)), data.with_views_as_clips()
    clips = data.clips_at(spread(len(data.clips), _FRAMES_FOR_AXES))
    per_clip = max(1, _FRAMES_FOR_AXES // len(clips))
    frames = np.vstack(centred.apply([clip[spread(len(clip), per_clip)] for clip in clips]))
    count = min(count, frames.shape[1])
    is_tall = len(frames) >= frames.shape[1]
    gram = frames.T @ frames if is_tall else frames @ frames.T
    variances, vectors = np.linalg.eigh(gram)
    vectors = vectors[:, variances > 1e-5 * variances[-1]][:, ::-1][:, :count]
    axes = vectors if is_tall else frames.T @ vectors
    # Few frames span few axes. The map must stay wide, or all subspaces would coincide in it.
    filling = np.random.default_rng(0).normal(size=(len(axes), count - axes.shape[1]))
    return Space(centred.centre, np.linalg.qr(np.hstack([axes, filling]))[0])


def usable_rank(clips: Clips, rank: int, dim: int, quantile: float = 1.0) -> int:
    """Return `rank`, capped at this quantile of the clips' own ranks and at half of `dim`."""
    sample = [clips[i] for i in spread(len(clips), 200)]
    own = np.quantile(ranks(subspaces(sample, rank)), quantile, method="higher")
    return max(1, min(int(own), dim // 2))


def usable_ranks(data: Labelled, rank: int | None, dim: int) -> list[int]:
    """Return the usable form of `rank`, or if that is None, of a few ranks to choose among."""
    most = usable_rank(data.clips, rank or USUAL_RANK, min(dim, data.n_features))
    return [most] if rank else list(dict.fromkeys(min(each, most) for each in _TRIED_RANKS))
