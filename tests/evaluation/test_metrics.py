import numpy as np
import pytest
from sklearn.metrics import roc_curve

from pml_face.evaluation import metrics


@pytest.fixture
def scores():
    random = np.random.default_rng(0)
    return random.normal(5, 1, 20_000), random.normal(7, 1, 20_000)


def test_equal_error_rate_of_two_gaussians(scores):
    assert metrics.equal_error_rate(*scores) == pytest.approx(0.1587, abs=0.005)


@pytest.mark.parametrize(
    ("genuine", "impostor", "rate"),
    [([1, 2], [3, 4], 0), ([3, 4], [1, 2], 1), ([1, 1], [1, 1], 0.5), ([1, np.inf], [2, 3], 0.5)],
)
def test_equal_error_rate_at_the_extremes(genuine, impostor, rate):
    assert metrics.equal_error_rate(np.array(genuine, float), np.array(impostor, float)) == rate


def test_true_accepts_agree_with_scikit_learn(scores):
    false, true, _ = roc_curve(
        [1] * 20_000 + [0] * 20_000, -np.concatenate(scores), drop_intermediate=False
    )
    assert metrics.true_accept_rate(*scores, 0.01) == pytest.approx(true[false <= 0.01].max())


def test_a_rate_finer_than_the_data_is_not_reported(scores):
    rates = metrics.true_accept_rates(*scores, (0.1, 0.001), trials=500)
    assert rates["0.001"] is None
    assert rates["0.1"] == pytest.approx(0.764, abs=0.02)


def test_intervals_resample_people_and_not_probes():
    one_always_wrong = np.array([[1000, 1000]] * 9 + [[0, 1000]])
    assert metrics.bootstrap(one_always_wrong, lambda sums: sums[0] / sums[1], 0) == (0.7, 1)


def test_best_threshold_lies_in_the_gap():
    assert metrics.best_threshold(np.array([1.0, 2]), np.array([4.0, 5])) == 3
