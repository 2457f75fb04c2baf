"""W's start: damp the directions in which one person varies."""

from dataclasses import dataclass

import numpy as np

from pml_face.arrays import Floats, unit_rows


@dataclass(frozen=True)
class Variation:
    """The eigenpairs of the covariance of frames about their person's mean."""

    variances: Floats
    directions: Floats
    typical_variance: float

    @classmethod
    def of(cls, residuals: Floats, people: int) -> "Variation":
        variances, directions = np.linalg.eigh(residuals.T @ residuals / len(residuals))
        observable = np.clip(len(residuals) - people, 1, len(variances))
        # The floor keeps rounding noise from being taken for variation.
        return cls(variances.clip(0), directions, max(variances.sum(), 1e-6) / observable)

    def whitening(self, shrinkage: float) -> Floats:
        """((1 − s)·S_w + s·σ²·I)^(−1/2) up to scale, which is the identity at s = 1."""
        ratios = self.variances / self.typical_variance
        gains = (1 + ratios * (1 - shrinkage) / shrinkage) ** -0.5
        return self.directions * gains @ self.directions.T


def across(frames: Floats, direction: Floats, kept: float = 0.0) -> Floats:
    """The frames at right angles to a direction, with the share `kept` of what lies along it."""
    unit = unit_rows(direction)
    return frames - (1 - kept) * np.outer(frames @ unit, unit)
