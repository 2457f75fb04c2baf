"""A contrastive cost for W on the projection distance itself, where the paper has a surrogate."""

import numpy as np

from pml_face.arrays import Bases, Clips, Floats, Mask
from pml_face.geometry import qr_normalise, ranks, subspaces
from pml_face.metric.paper_cost import Descent, DescentSettings, descend

_MAX_LOGIT = 60  # keeps exponentials finite, far beyond where a pair still pulls
_MIN_TEMPERATURE = 1e-3  # float32 distances that vary less are mostly rounding


class ContrastiveCost:
    """The loss of telling same-person pairs from each clip's rivals, plus a penalty on W.

    With dᵢⱼ = 1 − ‖QᵢᵀQⱼ‖²_F / min(rank) and Qᵢ = orth(WᵀYᵢ), a same-person pair (i, j) costs

        log(1 + α Σₖ exp((dᵢⱼ − dᵢₖ) / τ))

    where k runs over the clips that are known to be other people than i. Each clip's pairs are
    averaged, and then the clips. τ is the standard deviation of the dᵢₖ under the `w` that the cost
    is built at. The penalty, λ‖WWᵀ − I‖²_F / 4, keeps W near its start.

    Parameters
    ----------
    bases : array of shape (n, dim, rank)
    is_same, is_different : symmetric arrays of shape (n, n)
        Neither holds where it is unknown whether two clips are one person.
    """

    def __init__(
        self, bases: Bases, is_same: Mask, is_different: Mask, w: Floats, settings: DescentSettings
    ) -> None:
        self._bases, self._settings = bases, settings
        own = ranks(bases).clip(1)
        self._min_ranks = np.minimum(own[:, None], own).astype(bases.dtype)
        counted = is_same & is_different.any(axis=1, keepdims=True)
        self._weights = counted / counted.sum(axis=1, keepdims=True).clip(1)
        self._weights /= counted.any(axis=1).sum()
        self._is_different = is_different
        self._measured_at: Floats = np.empty(0)
        strangers = self._measure(w)[0][is_different]
        self._usual, self._temperature = strangers.mean(), max(strangers.std(), _MIN_TEMPERATURE)

    def __call__(self, w: Floats) -> float:
        likeness, rivals = self._likeness(w)
        loss = np.sum(self._weights * np.log1p(rivals / likeness))
        return float(loss + self._settings.penalty * np.sum(_departure(w) ** 2) / 4)

    def gradient(self, w: Floats) -> Floats:
        """Return the Euclidean gradient of the cost with respect to W.

        ∂‖QᵢᵀQⱼ‖²/∂W = 2·Y′ᵢQᵢᵀPⱼ(I − Pᵢ), with P = QQᵀ, and the same with i and j swapped.
        """
        likeness, rivals = self._likeness(w)
        shares = self._weights / (likeness + rivals)
        pushes = self._settings.alpha * self._is_different * likeness * shares.sum(axis=1)[:, None]
        slopes = (pushes - shares * rivals) / self._temperature  # by each pair's overlap
        slopes = (slopes + slopes.T) / self._min_ranks

        _, normalised, mapped, cosines = self._measure(w)
        pulls = cosines * slopes.astype(cosines.dtype)[:, None, :, None]
        count = cosines.shape[0] * cosines.shape[1]
        pulled = (pulls.reshape(count, -1) @ mapped.reshape(count, -1)).reshape(mapped.shape)
        pulled -= pulled @ mapped.swapaxes(1, 2) @ mapped
        of_loss = 2 * normalised.reshape(count, -1).T @ pulled.reshape(count, -1)
        return of_loss + self._settings.penalty * _departure(w) @ w

    def _likeness(self, w: Floats) -> tuple[Floats, Floats]:
        """Return exp(−d/τ) up to a factor, and α times its sum over each clip's rivals."""
        logits = (self._usual - self._measure(w)[0]) / self._temperature
        likeness = np.exp(logits.clip(-_MAX_LOGIT, _MAX_LOGIT))
        rivals = np.sum(likeness, axis=1, where=self._is_different, keepdims=True)
        return likeness, self._settings.alpha * rivals

    def _measure(self, w: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return d, the rows of Y′ and of Q, and the cosines between all rows of Q.

        The optimiser asks for the cost and the gradient at one point, so the last answer is kept.
        """
        if not np.array_equal(w, self._measured_at):
            self._measured_at, w = w.copy(), w.astype(self._bases.dtype)
            normalised = qr_normalise(self._bases, w).swapaxes(1, 2)
            count, rank, _ = normalised.shape
            rows = normalised.reshape(count * rank, -1) @ w
            cosines = (rows @ rows.T).reshape(count, rank, count, rank)
            overlaps = np.einsum("iajb,iajb->ij", cosines, cosines) / self._min_ranks
            mapped = rows.reshape(count, rank, -1)
            self._measured = 1 - overlaps.astype(np.float64), normalised, mapped, cosines
        return self._measured


def minimise_distance_cost(
    clips: Clips, rank: int, is_same: Mask, is_different: Mask, settings: DescentSettings
) -> Descent:
    """Minimise the `ContrastiveCost` over a square W, from the identity, in rounds.

    Each round reduces the clips to subspaces under the W so far, and takes conjugate gradient
    steps. If no clip has both kinds of pair, W stays the identity.
    """
    w: Floats = np.eye(clips[0].shape[1])
    costs = []
    if not (is_same.any(axis=1) & is_different.any(axis=1)).any():
        return Descent(w, ())
    for _ in range(settings.rounds):
        # The leading directions are found after W, as a matcher finds them, and then mapped back.
        forth, back = w.astype(np.float32), np.linalg.inv(w).astype(np.float32)
        rows = subspaces([frames @ forth for frames in clips], rank, np.float32).swapaxes(1, 2)
        cost = ContrastiveCost((rows @ back).swapaxes(1, 2), is_same, is_different, w, settings)
        if (moved := descend(cost, cost.gradient, w, settings.cg_steps, step_size=1.0)) is None:
            break
        w = moved[0]
        costs.append(moved[1])
    return Descent(w, tuple(costs))


def _departure(w: Floats) -> Floats:
    return w @ w.T - np.eye(len(w))
