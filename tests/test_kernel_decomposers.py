import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import monthly, rmse
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor

import skrvm_ts as ts
from skrvm_ts._core import kalman
from skrvm_ts._core.structural_evidence import HINGE, SPIKE, STEP, Choice, Point, Problem
from skrvm_ts._methods import VARIANTS

y, trend, seasonal = monthly(180)
steps, noise = np.arange(180), np.random.default_rng(3).normal(size=180)


@pytest.fixture
def point():
    values = (y.to_numpy()[:40] - 100) / 2
    values[[5, 20]] = np.nan
    problem = Problem(values, np.arange(len(values)), noise[:40, None], (4, 12), 12)
    return Point(problem, problem.prior + 3, Choice({(SPIKE, 3): 2.0, (STEP, 10): 3.0, (HINGE, 25): 0.1}, {0: 0.5}))


def test_the_smoother_equals_a_dense_gaussian_process(point):
    (Z, turn, m), variances, watched, values = point.system, point.variances, point.layout.watched, point.problem.y
    T = np.diag(turn[0, :m]) + turn[1, :m, None] * np.eye(m)[np.arange(m) ^ 1]
    shocks = np.vstack([variances.first[:m], np.tile(variances.drift[:m], (39, 1))])
    shocks[:, :2] += variances.jumps

    def loadings(rows):  # of each time's signal on every shock
        parts = [[rows[t, :m] @ np.linalg.matrix_power(T, t - s) * (s <= t) for s in range(40)] for t in range(40)]
        return (np.array(parts) * np.sqrt(shocks)).reshape(40, -1)

    known, signal = ~np.isnan(values), loadings(Z)
    C = (signal @ signal.T + np.diag(variances.noise))[np.ix_(known, known)]
    filtered = kalman.run_filter(point.system, variances, values, watched)
    smoothed = kalman.run_smoother(point.system, filtered, watched)
    states, solved = kalman.states(point.system, variances, smoothed), np.linalg.solve(C, values[known])
    assert filtered.log_likelihood == pytest.approx(-0.5 * (np.linalg.slogdet(C)[1] + values[known] @ solved))
    for k, rows in enumerate([np.tile(watched, (40, 1)), Z - watched]):
        part = loadings(rows)
        cross = part @ signal[known].T
        assert_allclose((states * rows).sum(axis=1), cross @ solved, atol=1e-7)
        assert_allclose(
            smoothed.variances[:, k], np.diag(part @ part.T - cross @ np.linalg.solve(C, cross.T)), atol=1e-6
        )


def test_the_gradient_equals_finite_differences(point):
    moved = [
        [Point(point.problem, point.logs + h * unit, point.choice).value for h in (1e-4, -1e-4)]
        for unit in np.eye(len(point.logs))
    ]
    assert_allclose(point.derivatives[0], -np.diff(moved)[:, 0] / 2e-4, atol=1e-5)


def test_events_are_reported_with_their_dates_and_sizes():
    truth = 50 + 0.05 * steps + 8 * (steps >= 60) - 0.4 * np.maximum(steps - 120, 0)
    model = ts.RVMDecomposer(model="additive").fit(pd.Series(truth + seasonal + noise - 9 * (steps == 30), y.index))
    events = model.outliers_[model.outliers_["t_value"].abs() > 5]
    assert list(events["kind"]) == ["outlier", "level shift", "slope change"]
    assert_allclose(y.index.get_indexer(events.index), [30, 60, 120], atol=2)
    assert_allclose(events["size"], [-9, 8, -0.4], rtol=0.2)
    assert rmse(model.trend_, truth) < 0.6 * rmse(
        ts.STLDecomposer(seasonal=13, robust=True).fit(y * 0 + truth + seasonal + noise).trend_, truth
    )


def test_bands_cover_the_truth():
    covered = []
    for seed in range(20):
        model = ts.RVMDecomposer(model="additive").fit(monthly(180, seed)[0])
        covered.append(
            [
                abs(model.trend_ - trend) < 1.96 * model.trend_std_,
                abs(model.seasonal_ - seasonal) < 1.96 * model.seasonal_std_,
            ]
        )
    assert_allclose(np.mean(covered, axis=(0, 2)), 0.95, atol=0.04)


def test_a_season_that_is_not_there_is_absent():
    series = [monthly(180, seed)[0] - seasonal for seed in range(10)]
    assert sum(not ts.RVMDecomposer(model="additive").fit(each).seasonal_.any() for each in series) >= 8


def test_yearly_data():
    model = ts.RVMDecomposer(model="additive").fit(
        pd.Series(trend + noise, pd.date_range("1840", periods=180, freq="YS"))
    )
    assert model.period_ == 1
    assert rmse(model.trend_, trend) < 0.4


def test_days_have_two_periods_and_holidays():
    days, n = pd.date_range("2010", "2022-12-31"), 4383
    holidays = days[np.random.default_rng(0).random(len(days)) < 0.01]
    t = np.arange(len(days))
    truth = 3 * (t % 7 > 4) + 5 * np.sin(2 * np.pi * t / 365.25) - 6 * days.isin(holidays)
    series = pd.Series(100 + t / 500 + truth + np.random.default_rng(1).normal(size=len(days)), days)
    model = ts.RVMDecomposer(model="additive", holidays={"closed": holidays, "ordinary": days[5::101]}).fit(series[:n])
    assert model.period_ == (7, 365.25)
    assert model.effects_.to_dict() == pytest.approx({"closed": -6}, abs=0.5)
    assert np.std(model.transform(series) - (series - truth)) < 0.2


def test_a_fractional_period():
    wave = 4 * np.cos(2 * np.pi * np.arange(600) / 52.18)
    model = ts.RVMDecomposer(52.18).fit(wave + np.random.default_rng(0).normal(size=600))
    assert rmse(model.seasonal_, wave) < 0.25


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("n", [36, 600])
def test_each_named_variant_follows_the_trend_to_its_ends(name, n):
    series, truth, _ = monthly(n)
    model = ts.SmoothedDecomposer.from_name(name, model="additive", output="components").fit(1e6 * series)
    bound = 1 if "-" in name else 2.5
    assert rmse(model.trend_ / 1e6, truth) < bound
    assert abs(model.trend_.iloc[-1] / 1e6 - truth[-1]) < 2.5 * bound
    ahead = model.transform(pd.Series(0.0, ts.future_index(series, 120))).iloc[:, 0]
    assert_allclose(np.diff(ahead, 2), 0, atol=1e-3)


def test_the_smoothed_season_drifts():
    moving = seasonal * np.linspace(0.4, 1.6, 180)
    assert rmse(ts.SmoothedDecomposer(model="additive").fit(y - seasonal + moving).seasonal_, moving) < 0.7


def test_the_outlier_step_sets_spikes_aside():
    model = ts.SmoothedDecomposer.from_name("X12-RVM", model="additive").fit(y + 30 * (steps == 50))
    assert model.components_["outliers"].iloc[50] == pytest.approx(30, abs=3)
    assert rmse(model.trend_, trend) < 0.5


def test_a_supplied_smoother_is_used_as_given():
    straight = ts.SmoothedDecomposer(LinearRegression(), None, model="additive").fit(y).trend_
    assert_allclose(straight, np.polyval(np.polyfit(steps, y, 1), steps))
    assert rmse(ts.SmoothedDecomposer(KNeighborsRegressor(9), model="additive").fit(y).seasonal_, seasonal) < 0.7


def test_a_supplied_smoother_is_tuned():
    model = ts.DecompositionForecaster(ts.SmoothedDecomposer(ts.EpsilonSVR()))
    search = GridSearchCV(
        model, {"decomposer__smoother__C": [1e-3, 3]}, cv=TimeSeriesSplit(2, test_size=12), error_score="raise"
    )
    assert search.fit(y.index, y).best_params_ == {"decomposer__smoother__C": 3}


def test_the_comparison_ranks_by_held_out_error():
    overfit = ts.STLDecomposer(seasonal=3, trend=13)
    table = ts.compare_decomposers(y, {"overfit": overfit, "rvm": ts.RVMDecomposer()})
    assert list(table.index) == ["rvm", "overfit"]
    assert (
        table["training_rmse"].idxmin()
        == table["revision"].idxmax()
        == table["extrapolation_rmse"].idxmax()
        == "overfit"
    )


@pytest.mark.parametrize("zone, end", [("Europe/Berlin", "03-27"), ("Europe/Berlin", "04-02"), ("UTC", "04-02")])
def test_a_day_goes_by_the_clock_that_it_follows_across_daylight_saving(zone, end):
    hours = pd.date_range("2021-02-20", "2021-04-05", freq="h", tz="Europe/Berlin")
    truth = pd.Series(100 + 20.0 * np.isin(hours.tz_convert(zone).hour, range(8, 17)), hours)
    past = (truth + 0.5 * np.random.default_rng(0).normal(size=len(hours)))[: f"2021-{end}"]
    forecast = ts.DecompositionForecaster().fit(past.index, past).forecast(48)
    assert (forecast - truth).abs().max() < 1


@pytest.mark.parametrize("method", [ts.RVMDecomposer, ts.X12ARIMADecomposer])
@pytest.mark.parametrize("months_late", [0, 2])
def test_a_quarter_may_be_dated_by_its_first_month_or_its_last(method, months_late):
    starts = pd.date_range("1990-03-01", periods=101, freq="QS-DEC") - pd.DateOffset(months=months_late)
    worked = np.busday_count(starts.values[:-1].astype("M8[D]"), starts.values[1:].astype("M8[D]"))
    sales = 10.0 * worked + np.random.default_rng(0).normal(size=100)
    sales = pd.Series(sales, starts[:-1] + pd.DateOffset(months=months_late))
    assert method().fit(sales[:80]).transform(sales).std() < 1.6


@pytest.mark.parametrize("days_late", [0, 6])
def test_a_week_may_be_dated_by_either_end(days_late):
    mondays = pd.date_range("2015-01-05", periods=200, freq="W-MON")
    feasts = mondays[[9, 31, 70, 118, 150, 171]]
    sales = 10.0 * mondays.isin(feasts) + np.random.default_rng(0).normal(size=200)
    model = ts.RVMDecomposer(holidays=feasts + pd.Timedelta(days=3))
    model.fit(pd.Series(sales, mondays + pd.Timedelta(days=days_late)))
    assert model.effects_["holidays"] == pytest.approx(10, abs=1)
