"""Series whose right forecast is known, and which a careless forecaster gets wrong."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skrvm_ts as ts

R = np.random.default_rng
pytestmark = pytest.mark.parametrize("method", [ts.KernelForecaster, ts.AutoForecaster])


def dated(values, freq="MS", start="2010"):
    return pd.Series(np.asarray(values, float), pd.date_range(start, periods=len(values), freq=freq))


def fitted(method, y, **options):
    return method(**options).fit(y.index, y)


@pytest.mark.parametrize("freq", ["B", "W"])
def test_a_random_walk_is_forecast_as_well_as_by_its_last_value(method, freq):
    errors = []
    for seed in range(8):
        walk = dated(1000 * np.exp(np.cumsum(R(seed).normal(0, 0.012, 800))), freq)
        errors.append(
            [(guess - walk[780:]).abs().mean() for guess in (fitted(method, walk[:780]).forecast(20), walk.iloc[779])]
        )
    ours, naive = np.mean(errors, axis=0)
    assert ours < 1.12 * naive


@pytest.mark.parametrize(
    "freq, count, is_special, usual, special",
    [
        ("W", 209, lambda times: (times.month == 12) & (times.day >= 18) & (times.day <= 24), 100, 180),
        ("W", 209, lambda times: (times.month == 2) & (times.day >= 8) & (times.day <= 14), 100, 180),
        ("D", 1096, lambda times: times.day == 1, 100, 180),
        ("D", 400, lambda times: (times.day <= 7) & (times.day_of_week == 0), 100, 180),
        ("D", 200, lambda times: (times - pd.Timestamp("2010")).days % 14 == 3, 100, 180),
        ("D", 2191, lambda times: (times.month == 12) & (times.day == 25), 220, 45),
    ],
)
def test_what_recurs_is_forecast(method, freq, count, is_special, usual, special):
    times = pd.date_range("2010", periods=count + 400, freq=freq)
    y = pd.Series(np.where(is_special(times), special, usual) + R(0).normal(0, 3, len(times)), times)
    target = count + is_special(times[count:]).argmax()
    forecast = fitted(method, y[: target - 8]).forecast(10)
    assert_allclose(forecast[-3:], [usual, special, usual], atol=10)


def test_days_follow_a_smooth_year(method):
    truth = 100 + 30 * np.sin(np.arange(1200) * 2 * np.pi / 365.25)
    forecast = fitted(method, dated(truth[:1100] + R(0).normal(0, 2, 1100), "D")).forecast(100)
    assert_allclose(forecast, truth[1100:], rtol=0.04)


@pytest.mark.parametrize("as_regressor", [False, True])
def test_a_holiday_has_a_shape(method, as_regressor):
    hours = pd.date_range("2023", periods=24 * 120, freq="h")
    holidays = hours[::24][[11, 33, 58, 76, 94, 119]]
    off = hours.normalize().isin(holidays)
    y = pd.Series(1000 + 300 * np.sin(np.pi * hours.hour / 24) ** 2 * ~off + R(0).normal(0, 5, len(hours)), hours)
    X = pd.DataFrame({"holiday": off}, hours) if as_regressor else hours
    model = method(holidays=None if as_regressor else holidays).fit(X[:-48], y[:-48])
    assert_allclose(model.predict(X[-48:])[[12, 36]], [1300, 1000], atol=40)


def test_a_collapse_stops_above_zero(method):
    y = dated(R(0).poisson([3000] * 18 + [1500, 700, 250, 60] + [4] * 14))
    quantiles = (model := fitted(method, y)).predict_quantiles(model.future_rows(6), [0.025, 0.5, 0.9])
    assert quantiles.min(axis=None) >= 0 and quantiles[0.5].between(2, 6).all() and quantiles[0.9].max() < 35


def test_a_wrong_last_value_leaves_the_forecast_positive(method):
    y = ts.load_electrical_equipment().copy()
    y.iloc[-1] /= 10
    assert (model := fitted(method, y)).predict_interval(model.future_rows(12)).min(axis=None) > 0


@pytest.mark.parametrize("rate", [0.97, 1.05])
def test_a_steady_rate_goes_on(method, rate):
    truth = 1e4 * rate ** np.arange(132)
    model = fitted(method, dated(truth[:120] * np.exp(0.01 * R(0).normal(size=120))))
    assert model.forecast(12).iloc[-1] == pytest.approx(truth[-1], rel=0.04)
    lower, upper = model.predict_interval(model.future_rows(12)).iloc[-1] / truth[-1]
    assert 0.8 < lower < 1 < upper < 1.2


def test_an_old_typo_hardly_matters(method):
    clean = ts.load_electrical_equipment()
    spoiled = clean.where(clean.index != clean.index[-100], 10 * clean)
    a, b = ((model := fitted(method, y)).predict_interval(model.future_rows(1)).iloc[0] for y in (clean, spoiled))
    assert_allclose(a, b, rtol=0.04)


def test_lumpy_demand_adds_up(method):
    random = R(5)
    lumps = dated((random.random(120) < 0.5) * random.gamma(0.5, 40, 120))
    orders = dated(random.poisson(2, 120) + 60 * (random.random(120) < 0.1))
    rare = dated(np.isin(np.arange(36), [7, 22]) * 10)
    for y in (lumps, orders, rare):
        model = fitted(method, y)
        assert model.forecast(12).mean() == pytest.approx(y.mean(), rel=0.3)
        low, median, high = model.predict_quantiles(model.future_rows(12), [0.02, 0.5, 0.98]).mean()
        assert low == 0 and median < y.mean() / 2 and high > 3 * y.mean()


def test_regressors_multiply(method):
    random = R(0)
    X = pd.DataFrame({"price": random.uniform(1, 3, 128)}, pd.date_range("2020", periods=128, freq="W"))
    truth = 5000 * X["price"] ** -3
    forecast = method().fit(X[:120], (truth * random.lognormal(0, 0.1, 128))[:120]).forecast(8, X)
    assert (forecast - truth[120:]).abs().sum() < 0.15 * truth[120:].sum()


def test_two_years_are_enough_for_a_season(method):
    truth = 100 + 10 * np.sin(np.arange(36) * np.pi / 6)
    assert (fitted(method, dated(truth[:24] + R(0).normal(size=24))).forecast(12) - truth[24:]).abs().mean() < 2


def test_a_level_shift_is_no_trend(method):
    y = dated(np.repeat([100, 300], [54, 6]) + R(6).normal(0, 3, 60))
    assert fitted(method, y).forecast(12).iloc[-1] == pytest.approx(300, rel=0.05)


def test_lumps_that_come_by_chance_give_no_pattern(method):
    random = R(2)
    forecast = fitted(method, dated((random.random(104) < 0.3) * random.gamma(0.7, 50, 104), "W")).forecast(13)
    assert forecast.max() < 1.5 * forecast.min()


@pytest.mark.parametrize("place", [0, -12, -2, -1])
def test_a_slipped_decimal_point_hardly_matters(method, place):
    clean = ts.load_electrical_equipment()
    spoiled = clean.where(clean.index != clean.index[place], 10 * clean)
    assert_allclose(fitted(method, spoiled).forecast(12), fitted(method, clean).forecast(12), rtol=0.03)


def test_a_break_leaves_the_intervals_and_the_past_alone(method):
    truth = np.repeat([300, 100], [30, 10])
    y = dated(truth * R(0).lognormal(0, 0.02, 40))
    model = fitted(method, y)
    assert_allclose(model.predict_interval(model.future_rows(6)), 100, rtol=0.15)
    assert_allclose(model.predict(y.index), truth, rtol=0.08)


def test_a_closed_day_is_zero_for_sure(method):
    days = pd.date_range("2020", periods=200)
    model = fitted(method, pd.Series(R(0).poisson(100 * (days.day_of_week < 6)), days))
    bounds = model.predict_interval(model.future_rows(14)).assign(point=model.forecast(14))
    is_sunday = bounds.index.day_of_week == 6
    assert (bounds[is_sunday] == 0).all(axis=None) and (bounds[~is_sunday] > 60).all(axis=None)


def test_a_cycle_that_is_not_the_calendars_goes_on(method):
    truth = 100 + 30 * np.sin(np.arange(110) * 2 * np.pi / 9.3)
    forecast = fitted(method, dated(truth[:100] + R(0).normal(0, 2, 100), "YS", "1900")).forecast(10)
    assert np.corrcoef(forecast, truth[100:])[0, 1] > 0.8


@pytest.mark.parametrize("before, after", [(1000, 0), (0, 1000)])
def test_a_product_that_was_dropped_or_launched(method, before, after):
    y = dated(R(0).poisson([before] * 30 + [after] * 8))
    model = fitted(method, y)
    bounds, past = model.predict_interval(model.future_rows(6), 0.8), model.predict(y.index)
    assert bounds.min(axis=None) >= 0 and past.min() >= 0
    assert_allclose(model.forecast(6), after, rtol=0.05, atol=1)
    assert_allclose(past[:30], before, atol=120)
