import numpy as np
import pytest

from tread.analysis.steps.sequences import _markov, fit_markov, markov_likelihoods, warped_distances


def test_time_warping_equals_the_textbook_recurrence():
    a, b = np.random.default_rng(0).normal(size=(2, 3, 8, 2))
    total = np.full((9, 9), np.inf)
    total[0, 0] = 0
    for i, j in np.ndindex(8, 8):
        if abs(i - j) <= 2:
            before = min(total[i, j], total[i, j + 1], total[i + 1, j])
            total[i + 1, j + 1] = ((a[1, i] - b[2, j]) ** 2).sum() + before
    assert warped_distances(a, b)[1, 2] == pytest.approx(np.sqrt(total[8, 8] / 8))


def test_a_markov_model_knows_the_order_and_forgives_the_pace():
    ramp = np.linspace(0, 1, 20)[None, :, None]
    model = fit_markov(10 * ramp, states=5)
    same, slower, backwards = markov_likelihoods(model, 10 * np.r_[ramp, ramp**1.5, 1 - ramp])
    assert slower == pytest.approx(_markov(model).score(10 * ramp[0] ** 1.5) / 20)
    assert same - 0.5 < slower and backwards < same - 5
