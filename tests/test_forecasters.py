import pickle
import tracemalloc
import warnings

import distributed
import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import DECOMPOSERS, FORECASTERS, monthly, rmse
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from statsmodels.tsa.arima_process import arma_generate_sample
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.forecasting.theta import ThetaModel
from statsmodels.tsa.statespace.sarimax import SARIMAX

import skrvm_ts as ts
from skrvm_ts.forecasting import sarima

whole = monthly(132)[0]
y, future = whole[:120], whole[120:]
each_forecaster = pytest.mark.parametrize("method", FORECASTERS)


@each_forecaster
def test_dated_forecasts_with_widening_intervals(method):
    model = method().fit(y.index, y)
    forecast, bounds = model.forecast(12), model.predict_interval(ts.future_index(y, 25))
    assert forecast.index.equals(future.index)
    assert rmse(forecast, future) < 4.5
    width = bounds["upper"] - bounds["lower"]
    assert width.iloc[0] < width.iloc[12] < width.iloc[24]
    assert model.summary()["residual_std"] < 2
    assert len(pickle.dumps(model)) < 40_000


@each_forecaster
def test_intervals_cover_a_seasonal_random_walk(method):
    covered = []
    for seed in range(30):
        walk = 1000 + pd.Series(monthly(132)[2] + np.random.default_rng(seed).normal(size=132).cumsum(), whole.index)
        bounds = method().fit(y.index, walk[:120]).predict_interval(future.index, coverage=0.9)
        covered.append(walk[120:].between(bounds["lower"], bounds["upper"]))
    assert 0.8 < np.mean(covered) < 0.99


@each_forecaster
@pytest.mark.parametrize("value", [42.0, 0.0])
def test_a_constant(method, value):
    mean, std = method().fit(y.index[:24], np.full(24, value)).predict(y.index[20:30], return_std=True)
    assert_allclose(mean, value, atol=1e-6)
    assert_allclose(std, 0, atol=1e-3)


@each_forecaster
@pytest.mark.parametrize("factor, shift", [(1e-100, 0), (1e100, 0), (1, -1e7)])
def test_units_and_origin(method, factor, shift):
    plain, moved = (
        method().fit(y.index, v).predict(future.index, return_std=True) for v in (y - 200, factor * (y - 200) + shift)
    )
    assert_allclose((moved[0] - shift) / factor, plain[0], atol=0.02)
    assert_allclose(moved[1] / factor, plain[1], rtol=0.01)


@each_forecaster
def test_gaps(method):
    holed = y.drop(y.index[[40, 41]]).where(lambda s: ~s.index.isin(y.index[[0, 3, 77, 119]]))
    assert rmse(method().fit(holed.index, holed).forecast(12), future) < 4.5


@each_forecaster
def test_updates_add_up_and_change_no_earlier_prediction(method):
    once, twice = (method().fit(y.index, y) for _ in range(2))
    before = once.predict(whole.index[:121])
    once.update(future.index[:2], future[:2] + 9)
    twice.update(future.index[:1], future[:1] + 9).update(future.index[1:2], future[1:2] + 9)
    pd.testing.assert_series_equal(once.forecast(3), twice.forecast(3))
    assert once.forecast(1).index[0] == future.index[2]
    assert once.forecast(1).iloc[0] > future.iloc[2]
    assert_allclose(once.predict(whole.index[:121]), before)


@each_forecaster
def test_regressors(method):
    X = pd.DataFrame({"price": np.random.default_rng(5).normal(size=132)}, whole.index)
    model = method().fit(X[:120], y + 7 * X["price"][:120])
    assert model.coef_[0] == pytest.approx(7, abs=0.4)
    assert rmse(model.forecast(12, X), future + 7 * X["price"][120:]) < 4.5
    with pytest.raises(ValueError, match="next 12 rows"):
        model.forecast(12)
    with pytest.raises(ValueError, match="NaN at 2015-12-01"):
        model.forecast(12, X[:-1])


@pytest.mark.parametrize("method", [m for m in FORECASTERS if m is not ts.LagForecaster])
@given(n=st.integers(2, 30), freq=st.sampled_from(["YS", "QS", "MS", "W", "D", "30min"]), seed=st.integers(0, 99))
def test_short_series_with_zeros_and_negatives(method, n, freq, seed):
    values = np.random.default_rng(seed).poisson(2, n) + (seed % 3 - 1.0)
    model = method().fit(pd.date_range("2001", periods=n, freq=freq), values)
    bounds = model.predict_interval(model.forecast(5).index)
    assert np.isfinite(bounds).all(axis=None)
    assert np.abs(model.forecast(1).iloc[0]) < 25


ORDERS = [
    ((0, 1, 1), (0, 1, 1)),
    ((2, 1, 0), (1, 1, 0)),
    ((1, 1, 1), (1, 0, 1)),
    ((2, 1, 2), (0, 1, 1)),
    ((1, 0, 1), (0, 1, 1)),
]


@pytest.mark.parametrize("order, seasonal", ORDERS)
@pytest.mark.parametrize("gaps", [[], [30, 31, 100]])
def test_sarima_reaches_statsmodels_likelihood_and_forecasts(order, seasonal, gaps):
    series = ts.load_electrical_equipment()[:150] - 90
    series.iloc[gaps] = np.nan
    ours, reference = (
        ts.SARIMAForecaster(order, seasonal).fit(series.index, series),
        SARIMAX(series, None, order, (*seasonal, 12)),
    )
    with warnings.catch_warnings(action="ignore"):
        theirs, at_ours = reference.fit(disp=False), reference.smooth(ours.params_)
    assert list(ours.params_.index) == reference.param_names
    assert at_ours.llf > theirs.llf - 0.01
    assert ours.log_likelihood_ == pytest.approx(at_ours.llf, abs=0.01)
    for results in (at_ours, ours.results_):
        assert_allclose(ours.forecast(14), results.forecast(14), atol=0.01)
    assert_allclose(
        ours.predict(ts.future_index(series, 14), return_std=True)[1], at_ours.get_forecast(14).se_mean, rtol=0.03
    )


@pytest.mark.parametrize("order, seasonal", ORDERS)
def test_the_filter_for_long_seasons_equals_statsmodels(order, seasonal, monkeypatch):
    model = ts.SARIMAForecaster(order, seasonal).fit(y.index, y)
    expected = model.predict(whole.index, return_std=True)
    monkeypatch.setattr(sarima, "_DENSE_FILTER", 0)
    mean, std = pickle.loads(pickle.dumps(model)).predict(whole.index, return_std=True)
    assert_allclose(mean, expected[0], rtol=1e-6)
    assert_allclose(std, expected[1], rtol=0.02)


def test_a_long_season_needs_little_memory():
    pattern = np.random.default_rng(0).normal(size=336)
    values = 5 * np.tile(pattern, 6) + np.random.default_rng(1).normal(size=6 * 336)
    tracemalloc.start()
    forecast = ts.SARIMAForecaster((1, 0, 0), (0, 1, 1, 336)).fit(np.arange(len(values)), values).forecast(336)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert rmse(forecast, 5 * pattern) < 0.5


def test_the_search_finds_a_known_model():
    values = 20 + arma_generate_sample([1, -0.5, 0.4], [1], 1000, distrvs=np.random.default_rng(0).standard_normal)
    model = ts.SARIMAForecaster(log=False).fit(np.arange(1000), values)
    assert model.order_ == (2, 0, 0)
    assert model.params_.to_dict() == pytest.approx({"const": 20, "ar.L1": 0.5, "ar.L2": -0.4, "sigma2": 1}, abs=0.1)
    assert model.summary()["white_noise"]


def test_logs_only_when_searching_and_without_regressors():
    growing, X = y * np.exp(np.arange(120) / 40), pd.DataFrame({"one": 1.0}, y.index)
    assert ts.SARIMAForecaster().fit(y.index, growing).log_
    assert not ts.SARIMAForecaster((0, 1, 1)).fit(y.index, growing).log_
    model = ts.SARIMAForecaster().fit(X, growing)
    assert not model.log_
    assert "one" not in model.params_


def test_start_up_values_are_no_residuals():
    walk = 500 + np.random.default_rng(0).normal(size=80).cumsum()
    model = ts.SARIMAForecaster((0, 1, 0)).fit(np.arange(80), walk)
    assert_allclose(model.residuals_, np.append(np.nan, np.diff(walk)), atol=1e-6)
    assert model.summary()["residual_std"] == pytest.approx(np.diff(walk).std())


def test_drift_goes_on_through_updates():
    model = ts.SARIMAForecaster((0, 1, 0), drift=True).fit(np.arange(5), [4.0, 2.5, 2, 1.5, 0])
    assert model.update([5], [-2.0]).update([6], [-4.0]).forecast(1).to_dict() == pytest.approx({7: -5})


@pytest.mark.parametrize("trend", [None, "additive", "damped"])
@pytest.mark.parametrize("seasonal", [False, True])
def test_ets_equals_statsmodels_at_its_parameters(trend, seasonal):
    series = ts.load_electrical_equipment()
    model = ts.ETSForecaster(trend, seasonal, log=False).fit(series.index, series)
    theirs = model.results_.get_prediction(0, len(series) + 29)
    mean, std = model.predict(theirs.predicted_mean.index, return_std=True)
    assert_allclose(mean, theirs.predicted_mean)
    assert_allclose(std[-30:] / std[0], np.sqrt(theirs.var_pred_mean[-30:] / theirs.var_pred_mean[0]))
    if not seasonal:
        with warnings.catch_warnings(action="ignore"):
            best = ETSModel(series, trend=trend and "add", damped_trend=trend == "damped").fit(disp=False)
        assert model.results_.llf > best.llf - 0.05


def test_theta_is_close_to_statsmodels():
    series = ts.load_electrical_equipment()
    assert_allclose(
        ts.ThetaForecaster().fit(series.index, series).forecast(18), ThetaModel(series).fit().forecast(18), rtol=0.003
    )


def test_lags_learn_a_map_that_is_not_linear():
    values = [0.3]
    for _ in range(302):
        values.append(3.9 * values[-1] * (1 - values[-1]))
    model = ts.LagForecaster(lags=1, log=False).fit(np.arange(300), values[:300])
    assert_allclose(model.forecast(3), values[300:], atol=0.02)


@pytest.mark.parametrize("decomposer", DECOMPOSERS)
@pytest.mark.parametrize("forecaster", [None, "extrapolate", [ts.ETSForecaster(log=True), ts.LagForecaster(ts.SVR())]])
def test_any_decomposer_forecasts(decomposer, forecaster):
    assert rmse(ts.DecompositionForecaster(decomposer(), forecaster).fit(y.index, y).forecast(12), future) < 4.5


def test_half_hours():
    steps = np.arange(336 * 7)
    truth = pd.Series(
        50 + (10 - 5 * (steps % 336 >= 240)) * np.sin(steps * np.pi / 48) ** 2,
        pd.date_range("2020", periods=len(steps), freq="30min"),
    )
    past = (truth + np.random.default_rng(0).normal(size=len(steps)))[:-336]
    assert rmse(ts.DecompositionForecaster().fit(past.index, past).forecast(336), truth[-336:]) < 0.5


def test_intervals_allow_for_a_season_that_moves_fast():
    random, covered = np.random.default_rng(0), []
    times = pd.date_range("2020", periods=24 * 13, freq="h")
    for _ in range(8):
        heights = np.interp(np.arange(len(times)), np.arange(0, len(times), 24), 10 + 3 * random.normal(size=13))
        demand = pd.Series(
            heights * np.sin(np.arange(len(times)) * np.pi / 12) + 0.1 * random.normal(size=len(times)), times
        )
        bounds = ts.DecompositionForecaster().fit(times[:-48], demand[:-48]).predict_interval(times[-48:])
        covered.append(demand[-48:].between(bounds["lower"], bounds["upper"]))
    assert np.mean(covered) > 0.85


wide = pd.DataFrame({"a": y, "b": monthly(seed=1)[0][10:100], "empty": np.nan})


@pytest.mark.parametrize("long", [False, True])
def test_many_series_with_a_bad_one(long):
    table = wide.melt(var_name="shop", ignore_index=False).reset_index()[["shop", "index", "value"]] if long else wide
    with pytest.warns(UserWarning, match="1 of 3 series .*\n'empty'"):
        result = ts.forecast_many(table, 3)
    assert list(result.attrs["errors"]) == ["empty"]
    result = result.pivot(index="index", columns="shop", values="value") if long else result
    for name in "ab":
        series = wide[name].dropna()
        assert result[name].dropna().to_dict() == pytest.approx(
            ts.DecompositionForecaster().fit(series.index, series).forecast(3).to_dict()
        )


def test_a_dask_cluster_gives_the_same_answers():
    X = np.arange(120.0)[:, None]

    def work():
        grid = GridSearchCV(ts.ThetaForecaster(), {"theta": [1, 2]}, cv=TimeSeriesSplit(2), error_score="raise")
        searches = grid.fit(y.index, y), ts.KernelSearchCV(ts.SVR(), {"C": [1, 10]}).fit(X, y)
        return np.concatenate(
            [ts.forecast_many(wide[["a"]], 3)["a"], *(s.cv_results_["mean_test_score"] for s in searches)]
        )

    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config(backend="dask"):
        with distributed.get_task_stream(client) as stream:
            spread = work()
        assert len(stream.data) >= 3
    assert_allclose(spread, work())


@pytest.mark.parametrize("share", [0.1, 0.3])
def test_intermittent_sales_are_forecast_at_their_rate(share):
    rates = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        sales = pd.Series((random.random(120) < share) * random.integers(1, 9, 120), y.index)
        forecast = ts.DecompositionForecaster().fit(y.index, sales).forecast(12)
        assert forecast.min() >= 0
        rates.append(forecast.mean())
    assert np.mean(rates) == pytest.approx(4.5 * share, rel=0.3)


@each_forecaster
def test_a_regressor_may_have_its_zero_anywhere(method):
    x = pd.DataFrame({"x": np.random.default_rng(1).normal(size=132)}, whole.index)
    z = (whole * np.exp(np.arange(132) / 60) + 10 * x["x"])[:120]
    near, far = (method().fit(X[:120], z).forecast(12, X) for X in (x, x + 273))
    assert_allclose(near, far, rtol=1e-3)


@each_forecaster
def test_an_update_keeps_the_start(method):
    late = y.where(np.arange(120) > 2)
    model = method().fit(y.index, late)
    before = model.forecast(12)
    assert_allclose(model.update(y.index, late).forecast(12), before)
    for rows in (y[2:3], y[3:4] * np.nan):
        with pytest.raises(ValueError, match="move the start"):
            model.update(rows.index, rows)
    assert_allclose(model.forecast(12), before)


def test_an_update_reaches_the_averaged_forecasters():
    model = ts.DecompositionForecaster(ts.STLDecomposer(model="additive")).fit(y.index, y).update(future.index, future)
    mean = sum(each.forecast(3) for each in model.forecasters_) / 4
    assert_allclose(model.decomposer_.inverse_transform(mean), model.forecast(3))


def test_long_tables_of_numbers_are_not_taken_for_wide_ones():
    table = pd.DataFrame({"store": np.repeat([1, 2], 20), "year": np.tile(np.arange(2000, 2020), 2), "sales": 7.0})
    for form in (table, table.set_index(["store", "year"]), table.sort_values("year", ignore_index=True)):
        assert_allclose(ts.forecast_many(form, 1), [[1, 2020, 7], [2, 2020, 7]])
    swapped = table[["year", "store", "sales"]]
    for form in (swapped, swapped.set_index(["year", "store"])):
        assert_allclose(ts.forecast_many(form, 1), [[2020, 1, 7], [2020, 2, 7]])
    dated = pd.DataFrame({"day": y.index[:20].append(y.index[:20]), "sold": np.arange(40), "store": table["store"]})
    assert list(ts.forecast_many(dated, 1)["store"]) == [1, 2]
    with pytest.raises(ValueError, match="three columns"):
        ts.forecast_many(table.assign(promotion=1), 1)
    counts = pd.DataFrame(np.random.default_rng(0).poisson(3, (40, 3)))
    assert list(ts.forecast_many(counts, 2).index) == [40, 41]
    with pytest.raises(ValueError, match="are text"):
        ts.forecast_many(table.astype({"store": str, "year": str}), 1)


def test_a_quarterly_column_of_a_monthly_table_is_forecast_by_quarters():
    quarters = y.resample("QS").sum().drop(pd.Timestamp("2008-04-01"))
    forecasts = ts.forecast_many(pd.concat({"m": y, "q": quarters}, axis=1, sort=True), 4)
    alone = ts.DecompositionForecaster().fit(quarters.index, quarters).forecast(4)
    assert forecasts["q"].dropna().to_dict() == alone.to_dict()


def test_intermittent_sales_with_a_return_or_a_regressor():
    X, forecasts = pd.DataFrame({"promotion": 1.0 * (np.arange(132) % 7 == 0)}, whole.index), []
    for random in map(np.random.default_rng, range(6)):
        sales = pd.Series(random.gamma(2, 10, 120) * (random.random(120) < 0.15), y.index)
        returned = ts.DecompositionForecaster().fit(y.index, sales.where(y.index != y.index[5], -3)).forecast(12)
        forecasts.append([returned, ts.DecompositionForecaster().fit(X[:120], sales).forecast(12, X)])
    assert_allclose(np.mean(forecasts, axis=(0, 2)), 20 * 0.15, rtol=0.25)
    assert np.min(forecasts, axis=(0, 2))[1] >= 0


@pytest.mark.parametrize("levels, noise", [([0, 100, 100], 3), ([2, 3, 4], 0), ([4, 4, 4], 0)])
def test_a_series_that_rests_for_a_while_still_loses_its_outlier(levels, noise):
    values = np.repeat(levels, 40) + noise * np.random.default_rng(0).normal(size=120) * (np.arange(120) >= 40)
    values[-1] *= 4
    assert_allclose(ts.DecompositionForecaster().fit(y.index, values).forecast(4), levels[-1], rtol=0.1)


@pytest.mark.parametrize("method", [ts.RVMDecomposer, ts.X12ARIMADecomposer])
def test_a_holiday_needs_no_regressor(method):
    freq = pd.offsets.CustomBusinessDay(holidays=pd.date_range("2021", periods=30, freq="11D"))
    x = pd.Series(np.random.default_rng(0).normal(size=150), pd.date_range("2021", periods=150, freq=freq), name="x")
    sales = 100 + 3 * x + 0.1 * np.random.default_rng(1).normal(size=150)
    model = ts.DecompositionForecaster(method(regressors=x)).fit(x.index[:125], sales[:125])
    assert_allclose(model.forecast(25), sales[125:], atol=0.7)
