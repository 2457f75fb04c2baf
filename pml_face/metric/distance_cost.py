"""A cost for W on the projection distance itself, where the paper has a surrogate."""

from dataclasses import dataclass

import numpy as np

from pml_face.arrays import Bases, Floats, Mask
from pml_face.geometry import qr_normalise, ranks
from pml_face.metric.paper_cost import Descent, descend

# Fewer asks less of one person's pairs, and the descent then draws everybody together.
_THRESHOLD_QUANTILE = 0.005


@dataclass(frozen=True, eq=False)
class PairCost:
    """The logistic loss of telling same-person pairs from others by d², their distance under W.

    d² = 1 − ‖QᵢᵀQⱼ‖²_F / min(rank), with Qᵢ = orth(WᵀYᵢ). Pairs that are already on the right side
    of `threshold`, by several times `temperature`, add no gradient.

    Attributes
    ----------
    bases : array of shape (n, dim, rank)
    weights : array of shape (n, n)
        Symmetric. Positive for one person, negative for two, and zero where that is unknown.
    """

    bases: Bases
    weights: Floats
    threshold: float = 0.0
    temperature: float = 1.0

    @classmethod
    def of(cls, bases: Bases, is_same: Mask, is_different: Mask, start: Floats) -> "PairCost":
        """Build the cost for these pairs, with its threshold set by their distances under `start`.

        Both kinds of pair weigh the same in all. `threshold` is a low quantile of the distances
        between different people, and `temperature` their standard deviation.
        """
        weights = is_same / is_same.sum() - is_different / is_different.sum()
        strangers = cls(bases, weights)._measure(start)[0][is_different]
        threshold = float(np.quantile(strangers, _THRESHOLD_QUANTILE))
        return cls(bases, weights, threshold, float(strangers.std()) + 1e-6)

    def __call__(self, w: Floats) -> float:
        return float(
            np.sum(np.abs(self.weights) * np.logaddexp(0, self._logits(self._measure(w)[0])))
        )

    def gradient(self, w: Floats) -> Floats:
        """Return the Euclidean gradient of the cost with respect to W.

        ∂‖QᵢᵀQⱼ‖²/∂W = 2·Y′ᵢQᵢᵀPⱼ(I − Pᵢ), with P = QQᵀ, and the same with i and j swapped.
        """
        distances, normalised, mapped, cosines = self._measure(w)
        slopes = self.weights * (1 + np.tanh(self._logits(distances) / 2)) / (2 * self.temperature)
        pulls = cosines * (-slopes / self._min_ranks).astype(cosines.dtype)[:, None, :, None]
        count = cosines.shape[0] * cosines.shape[1]
        pulled = (pulls.reshape(count, -1) @ mapped.reshape(count, -1)).reshape(mapped.shape)
        pulled -= pulled @ mapped.swapaxes(1, 2) @ mapped
        return 4 * normalised.reshape(count, -1).T @ pulled.reshape(count, -1)

    @property
    def _min_ranks(self) -> Floats:
        own = ranks(self.bases).clip(1)
        return np.minimum(own[:, None], own).astype(np.float32)

    def _logits(self, distances: Floats) -> Floats:
        return np.sign(self.weights) * (distances - self.threshold) / self.temperature

    def _measure(self, w: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return d², the rows of Y′ and of Q, and the cosines between all rows of Q."""
        w = w.astype(self.bases.dtype)
        normalised = qr_normalise(self.bases, w).swapaxes(1, 2)
        mapped, (count, rank, _) = normalised @ w, normalised.shape
        rows = mapped.reshape(count * rank, -1)
        cosines = (rows @ rows.T).reshape(count, rank, count, rank)
        overlaps = np.einsum("iajb,iajb->ij", cosines, cosines)
        return 1 - overlaps / self._min_ranks, normalised, mapped, cosines


def minimise_distance_cost(
    bases: Bases, is_same: Mask, is_different: Mask, start: Floats, steps: int
) -> Descent:
    """Minimise the `PairCost` by conjugate gradient. Without both kinds of pair, W is `start`."""
    if not (is_same.any() and is_different.any()):
        return Descent(start, ())
    cost = PairCost.of(bases, is_same, is_different, start)
    moved = descend(cost, cost.gradient, start, steps, step_size=1.0)
    return Descent(moved[0], (moved[1],)) if moved else Descent(start, ())
