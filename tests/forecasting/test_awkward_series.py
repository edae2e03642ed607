"""Series one step away from the competitions' tidy ones. Each has a known right answer."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng
from numpy.testing import assert_allclose

import skrvm_ts as ts
from tests.samples import FORECASTERS, monthly

each_forecaster = pytest.mark.parametrize("method", FORECASTERS)
steps = np.arange(120)


def fitted(method, values):
    return method().fit(pd.date_range("2010", periods=len(values), freq="MS"), np.asarray(values, float))


def bounds(model, horizon=12, coverage=0.95):
    return model.predict_interval(model.future_rows(horizon), coverage).to_numpy()


@each_forecaster
@pytest.mark.parametrize("with_a_zero", [False, True])
def test_sales_that_fell_to_a_trickle_stay_there(method, with_a_zero):
    sales = np.maximum(default_rng(0).poisson([3000] * 18 + [1500, 700, 250, 60] + [4] * 14), 1)
    sales[-5] *= not with_a_zero
    model = fitted(method, sales)
    assert_allclose(model.forecast(12), 4, atol=2)
    assert 0 <= bounds(model).min() < 2
    assert 6 < bounds(model)[0, 1] < 35


@each_forecaster
@pytest.mark.parametrize("before, after", [(0, 500), (20, 500), (500, 0), (-50, -400)])
def test_a_move_that_is_over_is_no_trend(method, before, after):
    levels = np.repeat([before, (before + after) / 2, after], [20, 1, 15])
    model = fitted(method, levels * (1 + 0.03 * default_rng(0).normal(size=36)))
    assert_allclose(model.forecast(12), after, atol=20)


@each_forecaster
@pytest.mark.parametrize("factor", [0.1, 10])
def test_a_wild_last_value_starts_no_trend(method, factor):
    y = ts.load_electrical_equipment()
    y.iloc[-1] *= factor
    model = fitted(method, y)
    assert_allclose(model.forecast(12), fitted(method, y[:-1]).forecast(13)[1:], rtol=0.04)
    assert bounds(model).min() >= 0


@pytest.mark.parametrize("method", [m for m in FORECASTERS if m is not ts.ThetaForecaster])
@pytest.mark.parametrize("rate, n", [(0.97, 120), (1.05, 120), (1.02, 60), (0.9, 30)])
def test_a_steady_rate_goes_on(method, rate, n):
    model = fitted(method, 1e4 * rate ** steps[:n] * np.exp(0.01 * default_rng(0).normal(size=n)))
    assert model.forecast(12).iloc[-1] == pytest.approx(1e4 * rate ** (n + 11), rel=0.04)


@each_forecaster
def test_intervals_hold_steady_growth(method):
    covered = []
    for random in map(default_rng, range(10)):
        y = 100 * 1.03**steps * np.exp(0.02 * random.normal(size=120))
        lower, upper = bounds(fitted(method, y[:108])).T
        covered.append((lower < y[108:]) & (y[108:] < upper))
    assert np.mean(covered) > 0.9


@each_forecaster
@pytest.mark.parametrize("typos", [{20: 10}, {100: 0.1}, {0: 10}, {30: 10, 71: 100}])
def test_old_typos_change_little(method, typos):
    y = monthly()[0].to_numpy() * np.exp(steps / 100)
    mistyped = y * [typos.get(step, 1) for step in steps]
    clean, spoilt = bounds(fitted(method, y), 1)[0], bounds(fitted(method, mistyped), 1)[0]
    assert np.ptp(spoilt) < 1.3 * np.ptp(clean)
    assert spoilt.mean() == pytest.approx(clean.mean(), rel=0.025)


def test_a_corrected_typo_counts_again():
    y = monthly()[0]
    model = fitted(ts.ThetaForecaster, y * np.where(steps == 118, 10, 1))
    assert np.isnan(model.residuals_.iloc[118])
    assert abs(model.update(model.history_.index[[118]], y.iloc[[118]].to_numpy()).residuals_.iloc[118]) < 4


LUMPY = {
    "half the months": lambda random: (random.random(120) < 0.5) * random.gamma(0.5, 40, 120),
    "large orders": lambda random: random.poisson(2, 120) + 60.0 * (random.random(120) < 0.1),
    "never zero": lambda random: 1 + random.poisson(2, 120) + 60.0 * (random.random(120) < 0.1),
    "small counts": lambda random: random.poisson(1.5, 120),
}


@each_forecaster
@pytest.mark.parametrize("kind", LUMPY)
def test_lumpy_demand_adds_up_to_its_rate(method, kind):
    sales = [LUMPY[kind](default_rng(seed)) for seed in range(6)]
    assert np.mean([fitted(method, each).forecast(12) for each in sales]) == pytest.approx(np.mean(sales), rel=0.12)


@pytest.mark.parametrize("method", [m for m in FORECASTERS if m is not ts.LagForecaster])
@pytest.mark.parametrize("months", [[14], [7, 25], [2, 9], [28, 35], [3, 17, 30]])
def test_rare_sales_keep_their_rate_and_a_median_of_zero(method, months):
    model = fitted(method, 10 * np.isin(np.arange(36), months))
    assert model.forecast(12).sum() == pytest.approx(10 * len(months) / 3, rel=0.15)
    assert (model.predict_quantiles(model.future_rows(12), [0.5]) == 0).all(axis=None)


@each_forecaster
def test_spiky_prices_get_a_narrow_middle(method):
    covered = []
    for random in map(default_rng, range(5)):
        prices = 40 + 3 * random.normal(size=330) + (random.random(330) < 0.02) * random.gamma(2, 150, 330)
        lower, upper = bounds(method().fit(np.arange(300), prices[:300]), 30, 0.8).T
        covered.append((lower < prices[300:]) & (prices[300:] < upper))
    assert 0.7 < np.mean(covered) < 0.93


@each_forecaster
def test_two_years_show_a_smooth_season(method):
    truth = 100 + 10 * np.sin(np.arange(36) * np.pi / 6)
    model = fitted(method, truth[:24] + default_rng(0).normal(size=24))
    assert np.abs(model.forecast(12) - truth[24:]).mean() < 2


@each_forecaster
@given(seed=st.integers(0, 999), n=st.integers(20, 50), slope=st.floats(-0.2, 0.1), noise=st.floats(0.1, 2))
def test_what_was_never_negative_stays_so_and_quantiles_never_cross(method, seed, n, slope, noise):
    random = default_rng(seed)
    model = fitted(method, random.poisson(50 * np.exp(slope * np.arange(n) + noise * random.normal(size=n))))
    quantiles = model.predict_quantiles(model.future_rows(30), [1e-6, 0.01, 0.3, 0.5, 0.51, 0.9, 1 - 1e-6]).to_numpy()
    assert model.forecast(30).min() >= 0
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles, prepend=0) >= 0).all()


def test_the_few_sales_before_a_launch_give_no_easter():
    for seed in range(40):
        sales = default_rng(seed).poisson([4] * 18 + [60, 250, 700, 1500] + [3000] * 14)
        assert_allclose(fitted(ts.DecompositionForecaster, sales).forecast(12), 3000, rtol=0.1)
