"""What KernelForecaster and AutoForecaster share: the time contract, panels, and saving."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

import skrvm_ts as ts
from tests.samples import monthly, rmse
from tests.test_estimator_checks import expected_failures

whole, trend, seasonal = monthly(132)
y, future = whole[:120], whole[120:]
whole_panel = pd.concat(
    {("north", k): (k + 1) * monthly(132, seed=k)[0][5 * k :] for k in range(4)}, names=["region", "shop", "month"]
).rename("sales")
is_past = whole_panel.index.get_level_values("month") < future.index[0]
panel, panel_future = whole_panel[is_past], whole_panel[~is_past]
both = pytest.mark.parametrize("method", [ts.KernelForecaster, ts.AutoForecaster])


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore:invalid value encountered in cast")
@parametrize_with_checks(
    [method(assume_contiguous=True) for method in (ts.KernelForecaster, ts.AutoForecaster)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@both
def test_one_series(method):
    model = method().fit(y.index, y)
    assert model.forecast(12).index.equals(future.index)
    assert rmse(model.forecast(12), future) < 4
    bounds = model.predict_interval(model.future_rows(60))
    width = bounds["upper"] - bounds["lower"]
    assert 0 < width.iloc[0] < width.iloc[12] < width.iloc[48]
    assert_allclose(model.predict_quantiles(future.index, [0.5])[0.5], model.predict(future.index))
    assert_allclose(model.predict(future.index, return_std=True)[1], width[:12] / 3.92, rtol=0.3)
    assert_allclose(model.residuals_[1:], (y - model.predict(y.index))[1:])
    assert rmse(model.forecast(3), future[:3]) < 1.5
    assert model.residuals_[36:].std() < 2 and model.summary()["n_observations"] == 120


@both
def test_a_panel_in_any_order(method):
    shuffled = panel.sample(frac=1, random_state=0)
    model = method().fit(shuffled.index, shuffled)
    pd.testing.assert_series_equal(model.history_.sort_index(), panel)
    forecast = model.forecast(12).sort_index()
    pd.testing.assert_index_equal(forecast.index, panel_future.index)
    assert_allclose(forecast, panel_future, rtol=0.06)
    some = panel_future.index[[40, 3, 17]]
    assert_allclose(model.predict(some), forecast[some], rtol=1e-6)
    assert model.predict_quantiles(some, [0.2]).index.equals(some)
    with pytest.raises(ValueError, match=r"\('south', 0\) was not in the training rows"):
        model.predict(pd.MultiIndex.from_tuples([("south", 0, future.index[0])]))
    with pytest.raises(ValueError, match="fitted to a panel"):
        model.predict(future.index)


@both
@pytest.mark.parametrize("past, new", [(y, future), (panel, panel_future)])
def test_updates_add_up_and_change_no_earlier_prediction(method, past, new):
    once, twice = (method().fit(past.index, past) for _ in range(2))
    first, second = (new[new.index.get_level_values(-1) == time] * 1.1 for time in future.index[:2])
    rows = past.index.append(first.index)
    before, later = once.predict(rows), once.forecast(3).iloc[2]
    once.update(first.index.append(second.index), pd.concat([first, second]))
    twice.update(first.index, first).update(second.index, second)
    pd.testing.assert_series_equal(once.forecast(3), twice.forecast(3))
    assert once.forecast(1).index.get_level_values(-1)[0] == future.index[2]
    assert once.forecast(1).iloc[0] > 1.03 * later
    assert_allclose(once.predict(rows), before, rtol=1e-6)


def test_an_update_of_one_series_cleans_as_a_saved_model_does():
    spoiled = panel.mask(np.isin(np.arange(len(panel)), [117, 230]), 10 * panel)
    model = ts.KernelForecaster().fit(spoiled.index, spoiled).update(panel.index[230:231], panel[230:231])
    assert_allclose(model.forecast(12), pickle.loads(pickle.dumps(model)).forecast(12))
    assert_allclose(model.forecast(12), panel_future, rtol=0.06)


@both
def test_a_new_series_borrows_the_season(method):
    many = pd.concat({k: (k + 1) * monthly(120, seed=k)[0] for k in range(20)})
    new = pd.concat({"new": 0.1 * monthly(120, seed=99)[0][-4:]})
    forecast = method(horizon=12).fit(many.index, many).update(new.index, new).forecast(12)["new"]
    assert np.corrcoef(forecast, seasonal[:12])[0, 1] > 0.9 and rmse(forecast, 0.1 * future) < 0.4


@both
def test_a_bad_series_is_set_aside(method):
    spoiled = panel.mask(panel.index.get_level_values("shop") == 1)
    with pytest.warns(UserWarning, match="1 series were set aside"):
        model = method().fit(spoiled.index, spoiled)
    assert list(model.errors_) == [("north", 1)] and len(model.forecast(2)) == 6
    assert list(np.isnan(model.predict(panel_future.index[::12]))) == [False, True, False, False]


@both
@pytest.mark.parametrize("past, most_bytes", [(y, 80_000), (panel, 220_000)])
def test_a_saved_model_is_small_and_the_same(method, past, most_bytes):
    model = method().fit(past.index, past)
    saved, rows = pickle.dumps(model), model.future_rows(20)
    assert len(saved) < most_bytes and b"skrvm_ts._" not in saved
    pd.testing.assert_frame_equal(pickle.loads(saved).predict_quantiles(rows), model.predict_quantiles(rows))
    assert_allclose(model.set_params(horizon=2, period=5).predict(rows), pickle.loads(saved).predict(rows))


@both
def test_a_search_on_a_panel_in_time_order(method):
    ordered = panel.sort_index(level="month")
    search = GridSearchCV(method(), {"period": [1, 12]}, cv=TimeSeriesSplit(2, test_size=24), error_score="raise")
    assert search.fit(ordered.index, ordered).best_params_ == {"period": 12}


@both
def test_the_default_cv_scores_series_that_were_held_out(method):
    search = GridSearchCV(method(), {"period": [1, 12]}, cv=3, error_score="raise").fit(panel.index, panel)
    assert search.best_params_ == {"period": 12} and search.best_score_ > 0.6
    new = pd.concat({("south", 0): y})
    assert search.score(new.index, new) > 0.8
    pd.testing.assert_series_equal(search.best_estimator_.history_, panel)


@both
@pytest.mark.parametrize("value", [42.0, 0.0, -3.0])
def test_a_constant(method, value):
    mean, std = method().fit(y.index[:24], np.full(24, value)).predict(y.index[20:30], return_std=True)
    assert_allclose(mean, value, atol=1e-6)
    assert_allclose(std, 0, atol=1e-3)


@both
@pytest.mark.parametrize("factor", [1e-100, 1e100])
def test_units(method, factor):
    plain, scaled = (method().fit(y.index, k * y).predict_quantiles(future.index) for k in (1, factor))
    assert_allclose(scaled / factor, plain, rtol=1e-3)


@both
@given(n=st.integers(2, 40), freq=st.sampled_from(["YS", "QS", "MS", "W", "D", "B", "30min"]), seed=st.integers(0, 99))
def test_short_series_have_sane_quantiles(method, n, freq, seed):
    random = np.random.default_rng(seed)
    values = random.poisson(0.5 + seed % 4, n) + (seed % 3 - 1.0)
    values[2:][random.random(n - 2) < 0.1] = np.nan
    model = method().fit(pd.date_range("2001", periods=n, freq=freq), values)
    quantiles = model.predict_quantiles(model.future_rows(5), [0.025, 0.3, 0.5, 0.975]).to_numpy()
    assert np.abs(quantiles).max() < 200 and (np.diff(quantiles) >= 0).all()
    assert np.nanmin(values) < 0 or quantiles.min() >= 0


@both
def test_intervals_cover_a_panel_of_walks(method):
    walks = pd.DataFrame(100 + np.random.default_rng(0).normal(size=(46, 200)).cumsum(axis=0)).unstack()
    results = ts.backtest(method(), walks.index, walks, 6, windows=2, refit=False, quantiles=[0.1, 0.9])
    scores = ts.score_backtest(results).loc["all"]
    assert 0.74 < scores["coverage"] < 0.86 and scores["mase"] < 1.04 * scores["naive_mase"]


@both
def test_a_regressor_may_act_in_a_curve(method):
    hours, random = pd.date_range("2023", periods=24 * 60, freq="h"), np.random.default_rng(0)
    X = pd.DataFrame({"heat": np.convolve(random.normal(0, 3, len(hours) + 7), np.ones(8), "valid")}, hours)
    load = 500 + 50 * np.sin(hours.hour * np.pi / 12) + 8 * X["heat"].abs() + random.normal(0, 3, len(hours))
    model = method(horizon=24).fit(X[:-24], load[:-24])
    assert rmse(model.forecast(24, X), load[-24:]) < 12
    with pytest.raises(ValueError, match="NaN at 2023-03-01 23:00"):
        model.forecast(24, X[:-1])


@both
def test_the_day_follows_the_wall_clock(method):
    hours = pd.date_range("2023-09-01", "2023-10-31", freq="h", tz="Europe/Berlin")
    load = pd.Series(100.0 + 50 * hours.hour.isin(range(8, 18)), hours) + np.random.default_rng(0).normal(
        size=len(hours)
    )
    for values in (load, pd.concat({"a": load, "b": 2 * load})):
        past = values[values.index.get_level_values(-1) < "2023-10-28"]
        forecast = method().fit(past.index, past).forecast(72)
        assert_allclose(forecast, values[forecast.index], rtol=0.05)


def test_a_panel_teaches_that_large_series_move_otherwise():
    random, starts = np.random.default_rng(0), np.geomspace(1, 1e4, 300)
    rates = np.where(starts > 100, -0.03, 0.03)
    paths = pd.DataFrame(starts * np.exp(np.cumsum(rates + random.normal(0, 0.1, (10, 300)), axis=0)))
    forecast = ts.KernelForecaster(3).fit(paths.unstack().index, paths.unstack()).forecast(3).unstack(0)
    growth = np.log(forecast.iloc[-1] / paths.iloc[-1])
    assert growth[:100].mean() - growth[200:].mean() > 0.09
