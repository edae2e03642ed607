import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from make_census_references import PATH, cases
from numpy.testing import assert_allclose
from samples import monthly, rmse
from statsmodels.tsa.seasonal import MSTL, STL, seasonal_decompose

import skrvm_ts as ts

y, trend, seasonal = monthly()
CASES, REFERENCES = cases(), json.loads(PATH.read_text())


@pytest.mark.parametrize("period", [12, 7, 2])
@pytest.mark.parametrize("model", ["additive", "multiplicative"])
def test_the_moving_average_equals_statsmodels_inside(period, model):
    ours, theirs = ts.MovingAverageDecomposer(period, model=model).fit(y), seasonal_decompose(y, model, period=period)
    assert_allclose(ours.trend_[theirs.trend.notna()], theirs.trend.dropna())
    assert_allclose(ours.seasonal_, theirs.seasonal, atol=1e-11)


@pytest.mark.parametrize("robust", [False, True])
def test_stl_equals_statsmodels(robust):
    assert_allclose(ts.STLDecomposer(model="additive", robust=robust).fit(y).trend_, STL(y, robust=robust).fit().trend)


@given(st.integers(2, 130), st.floats(2, 9), st.sampled_from([3, 7, 13, 101]), st.sampled_from([None, 151, 2001]))
def test_stl_equals_statsmodels_at_any_length_and_window(period, cycles, seasonal, trend):
    values = np.random.default_rng(period).normal(size=int(period * cycles)).cumsum()
    jump = period // 10 if period > 100 else 1
    theirs = STL(values, period, seasonal, trend, trend_jump=jump, low_pass_jump=jump).fit()
    ours = ts.STLDecomposer(period, seasonal=seasonal, trend=trend, model="additive").fit(values)
    assert_allclose([ours.trend_, ours.seasonal_], [theirs.trend, theirs.seasonal], atol=1e-9)


@pytest.mark.parametrize("n", [100, 3001, 30_000])
def test_robust_stl_equals_statsmodels_where_whole_windows_have_no_weight(n):
    values = np.random.default_rng(0).normal(size=n)
    values[:28:4] += 100 * (-1) ** np.arange(7)
    ours, theirs = ts.STLDecomposer(4, robust=True).fit(values), STL(values, 4, robust=True).fit()
    assert_allclose([ours.trend_, ours.seasonal_], [theirs.trend, theirs.seasonal], atol=1e-6)


def test_several_periods_equal_mstl():
    steps = np.arange(600)
    values = np.sin(steps * np.pi / 4) + (steps % 40 < 9) + 0.1 * np.random.default_rng(0).normal(size=600)
    ours, theirs = ts.STLDecomposer((8, 40)).fit(values), MSTL(values, periods=(8, 40)).fit()
    assert_allclose(ours.components_[["seasonal_8", "seasonal_40"]], theirs.seasonal, atol=1e-10)
    assert_allclose(ours.trend_, theirs.trend)


def test_a_long_period_stays_close_to_statsmodels():
    values = np.sin(np.arange(1500) * np.pi / 100) + np.random.default_rng(0).normal(size=1500)
    assert rmse(ts.STLDecomposer(200).fit(values).seasonal_, STL(values, 200).fit().seasonal) < 0.01


@pytest.mark.parametrize("name", CASES)
def test_against_the_census_program(name):
    (series, specs, _, parameters), reference = CASES[name], REFERENCES[name]
    model = (ts.X12ARIMADecomposer if specs else ts.X11Decomposer)(**parameters).fit(series)
    n, tolerance = len(series), 1e-4 if specs else 1e-9
    assert_allclose(model.adjusted_, reference["d11"][:n], rtol=tolerance)
    assert_allclose(model.trend_, reference["d12"][:n], rtol=tolerance)
    if "calendar" not in name:
        assert_allclose(model.year_ahead_, reference["d10"][n:], rtol=tolerance, atol=tolerance)
    if not specs:
        for statistic, value in reference["quality"].items():
            assert model.quality_[statistic] == pytest.approx(value, abs=0.0051 if statistic == "Q" else 0.00051), (
                statistic
            )


def test_x12_finds_each_kind_of_outlier():
    steps = np.arange(120)
    changed = y + 12 * (steps == 30) - 12 * (steps >= 60) + 15 * (steps >= 90) * 0.7 ** np.maximum(steps - 90, 0)
    model = ts.X12ARIMADecomposer(model="additive").fit(changed)
    assert model.outliers_["kind"].to_dict() == dict(
        zip(y.index[[30, 60, 90]], ["outlier", "level shift", "temporary change"])
    )
    assert_allclose(model.outliers_["size"], [12, -12, 15], atol=2.5)
    assert rmse(model.trend_, trend - 12 * (steps >= 60)) < 0.7


@pytest.mark.parametrize("method", [ts.X12ARIMADecomposer, ts.RVMDecomposer])
@pytest.mark.parametrize("freq", ["MS", "ME"])
def test_calendar_effects_and_regressors_are_found_and_projected(method, freq):
    whole, _, pattern = monthly(204)
    days = pd.date_range("2005", "2021-12-31").to_series()
    easter = [
        day - pd.Timedelta(days=k)
        for day in pd.date_range("2005", "2022", freq=pd.offsets.Easter())
        for k in range(1, 9)
    ]
    daily = np.where(days.dt.day_of_week < 5, 0.8, -2.0) + days.isin(easter)
    whole = whole.set_axis(pd.date_range("2005", periods=204, freq=freq))
    campaign = pd.Series(np.random.default_rng(1).random(204) < 0.2, whole.index, name="campaign")
    effect = daily.resample("MS").sum().to_numpy() + 6 * campaign
    model = method(model="additive", regressors=campaign).fit((whole + effect)[:180])
    assert model.effects_["campaign"] == pytest.approx(6, abs=0.7)
    assert np.std(model.transform(whole + effect)[180:] - (whole - pattern)[180:]) < 0.7
    with pytest.raises(ValueError, match="regressors has no value for 2022-01"):
        model.transform(pd.Series(1.0, ts.future_index(whole, 1)))


def test_the_public_filters():
    assert_allclose(ts.moving_average(y, 5)[2:-2], y.rolling(5, center=True).mean()[2:-2])
    assert_allclose(ts.moving_average(y, 12)[6:-6], y.rolling(12).mean().rolling(2).mean()[12:])
    assert_allclose(ts.seasonal_moving_average(y, 5)[3:-3], y.rolling(3).mean().rolling(5).mean()[6:])
    last = [ts.henderson_moving_average(unit, 13)[-1] for unit in np.eye(13)[-7:]]
    assert_allclose(last, [-0.09186, -0.05811, 0.01202, 0.11977, 0.24390, 0.35315, 0.42113], atol=1e-5)
    with pytest.raises(ValueError, match="missing"):
        ts.moving_average([1, np.nan, 3], 3)
