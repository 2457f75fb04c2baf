"""Biometric error rates and their confidence intervals, computed from distances.

An infinite distance is a failure to acquire.
"""

from collections.abc import Callable

import numpy as np

from pml_face.arrays import Floats, Integers

_FEWEST_ERRORS = 3
_RESAMPLES = 1000
_CURVE_POINTS = 60


def is_measurable(rate: float, trials: int) -> bool:
    """Return whether there are enough trials to measure an error rate this low.

    By the rule of three, even with no error in n trials the rate may be as high as 3/n.
    """
    return rate * trials >= _FEWEST_ERRORS


def false_accept_rates(distances: Floats, impostor: Floats) -> Floats:
    """Return the false accept rate that each distance would give as the threshold.

    Each fit has a scale of its own. As false accept rates, the distances of several can be pooled.
    """
    shares = _count_within(impostor, distances) / max(len(impostor), 1)
    return np.where(np.isfinite(distances), shares, np.inf)


def true_accept_rate(genuine: Floats, impostor: Floats, rate: float) -> float:
    """Return the true accept rate at a false accept rate of at most `rate`."""
    allowed = min(int(rate * len(impostor) + 1e-9), len(impostor) - 1)
    return float(np.mean(genuine < np.partition(impostor, allowed)[allowed]))


def roc_curve(genuine: Floats, impostor: Floats, trials: int) -> tuple[tuple[float, float], ...]:
    """Return the ROC curve, as (false accept rate, true accept rate) points.

    It runs from the lowest rate that `trials` impostor trials can measure up to 1.
    """
    if not is_measurable(1, trials):
        return ()
    rates = np.geomspace(_FEWEST_ERRORS / trials, 1, _CURVE_POINTS).tolist()
    return tuple((rate, true_accept_rate(genuine, impostor, rate)) for rate in rates)


def true_accept_rates(
    genuine: Floats, impostor: Floats, rates: tuple[float, ...], trials: int
) -> dict[str, float | None]:
    """Return the true accept rate at each of these false accept rates.

    It is None where `trials`, the number of distinct impostor trials, is too small.
    """
    return {
        f"{rate:g}": true_accept_rate(genuine, impostor, rate)
        if is_measurable(rate, trials)
        else None
        for rate in rates
    }


def equal_error_rate(genuine: Floats, impostor: Floats) -> float:
    """Return the equal error rate (EER), at which false accepts and false rejects are equal."""
    thresholds = np.unique(np.concatenate([genuine, impostor, [-1.0]]))
    thresholds = thresholds[np.isfinite(thresholds)]
    accepts = _count_within(impostor, thresholds) / len(impostor)
    return _crossing(accepts, 1 - _count_within(genuine, thresholds) / len(genuine))


def area_under_curve(genuine: Floats, impostor: Floats) -> float:
    """Return the area under the ROC curve (AUC): how often a genuine distance is the lower.

    A tie counts against it.
    """
    return float(1 - _count_within(impostor, genuine).mean() / len(impostor))


def equal_error_interval(
    genuine: list[Floats], impostor: list[Floats], seed: int
) -> tuple[float, float] | None:
    """Return a 95% confidence interval for the EER, bootstrapped over people.

    Both lists have an array for each person, with the distances of that person's probes.
    """
    pooled = np.concatenate(genuine)
    if not (finite := pooled[np.isfinite(pooled)]).size:
        return None
    steps = np.quantile(finite, np.linspace(0, 1, 400), method="nearest")
    thresholds = np.concatenate([[-1.0], np.nextafter(steps, -1), steps, [np.inf]])
    thresholds.sort()
    counts = np.array(
        [
            [_count_within(own, thresholds), _count_within(others, thresholds)]
            for own, others in zip(genuine, impostor, strict=True)
        ]
    )

    def rate(sums: Floats) -> float:
        accepted = sums / np.maximum(sums[:, -1:], 1)
        return _crossing(accepted[1], 1 - accepted[0]) if sums[:, -1].all() else np.nan

    return bootstrap(counts, rate, seed)


def bootstrap(
    counts: Integers, statistic: Callable[[Floats], float], seed: int
) -> tuple[float, float] | None:
    """Return a 95% bootstrap confidence interval for a statistic of summed counts.

    It resamples people, not clips: `counts` has one row for each person. One person gives None.
    """
    if (people := len(counts)) < 2:
        return None
    draws = np.random.default_rng(seed).multinomial(people, [1 / people] * people, _RESAMPLES)
    sums = np.tensordot(draws.astype(float), counts, 1)
    low, high = np.nanpercentile([statistic(each) for each in sums], [2.5, 97.5])
    return float(low), float(high)


def wilson_interval(share: float, trials: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval for a proportion of independent trials.

    It has width even at 0 and 1.
    """
    prior = 1.96**2 / trials
    reach = (prior * share * (1 - share) + prior**2 / 4) ** 0.5
    low, high = ((share + prior / 2 + side) / (1 + prior) for side in (-reach, reach))
    return max(0.0, min(low, share)), min(1.0, max(high, share))


def best_threshold(genuine: Floats, impostor: Floats) -> float:
    """Return the threshold with the fewest errors, midway between the distances around it."""
    distances = np.unique(np.concatenate([genuine, impostor, [0.0]]))
    distances = distances[np.isfinite(distances)]
    thresholds = np.append((distances[:-1] + distances[1:]) / 2, distances[-1])
    gains = _count_within(genuine, thresholds) - _count_within(impostor, thresholds)
    return float(thresholds[gains.argmax()])


def _count_within(distances: Floats, thresholds: Floats) -> Integers:
    return np.searchsorted(np.sort(distances), thresholds, side="right")


def _crossing(accepts: Floats, rejects: Floats) -> float:
    """Return the value at which a rising and a falling curve meet, by linear interpolation."""
    lead = np.append(accepts - rejects, 1 - rejects[-1])
    return float(np.interp(0, lead, np.append(rejects, rejects[-1])))
