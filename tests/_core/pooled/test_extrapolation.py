"""The plain forecasts from a window, against a peer and against paths that are known."""

import numpy as np
from numpy.testing import assert_allclose
from statsmodels.regression.linear_model import burg

from skrvm_ts._core.pooled.extrapolation import ABOUT_A_LINE, DAMPED_TREND, N_EXTRAPOLATIONS, OF_CHANGES, extrapolate


def forecasts(values, horizon):
    out = np.empty((horizon, N_EXTRAPOLATIONS))
    extrapolate(values[None, ::-1].copy(), np.array([0, horizon]), np.arange(1, horizon + 1), out)
    return out.T


def test_a_long_window_gives_burgs_autoregression():
    random, values = np.random.default_rng(0), [0.0, 0.0]
    for _ in range(20_000):
        values.append(1.5 * values[-1] - 0.8 * values[-2] + random.normal())
    coef, expected = burg(values, 2)[0], values[-2:]
    for _ in range(6):
        expected.append(coef @ expected[:-3:-1])
    assert_allclose(forecasts(np.array(values), 6)[ABOUT_A_LINE], expected[2:], atol=0.15)


def test_a_line_goes_on_or_is_damped():
    line = 1e9 + 2.0 * np.arange(50)
    made = forecasts(line[:40], 10) - line[39]
    assert_allclose(made[[ABOUT_A_LINE, OF_CHANGES]], [line[40:] - line[39]] * 2, atol=1e-5)
    assert 15 < made[DAMPED_TREND, -1] < 20
