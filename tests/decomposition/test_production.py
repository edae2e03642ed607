"""Declared events, assigned regressors, frozen models and tables of many series."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skrvm_ts as ts
from tests.samples import DECOMPOSERS, monthly, rmse

y, trend, seasonal = monthly(156)
steps = np.arange(156)
each_model_based = pytest.mark.parametrize("method", [ts.RVMDecomposer, ts.X12ARIMADecomposer])

EVENTS = {
    "outlier": ("2012-07", steps == 90),
    "level shift": ("2012-07", steps >= 90),
    "temporary change": ("2012-07", (steps >= 90) * 0.7 ** np.maximum(steps - 90, 0)),
    "ramp": (("2012-07", "2012-11"), np.clip((steps - 90) / 4, 0, 1)),
}


@each_model_based
@pytest.mark.parametrize("kind", EVENTS)
@pytest.mark.parametrize("freq", ["MS", "ME"])
def test_a_declared_event_is_measured_and_stays_in_the_adjusted_series(method, kind, freq):
    time, shape = EVENTS[kind]
    series = (y - 20 * shape).set_axis(pd.date_range("2005", periods=156, freq=freq))
    model = method(model="additive", events={time: kind}).fit(series)
    found = model.outliers_[model.outliers_["kind"] == kind].loc[series.index[90]]
    assert found["size"] == pytest.approx(-20, abs=3)
    assert rmse(model.adjusted_, series - seasonal) < 0.6
    assert rmse(model.trend_, trend - 20 * shape * (kind in ("level shift", "ramp"))) < 0.6
    assert_allclose(model.components_.sum(axis=1), series)


@pytest.mark.parametrize(
    "events, cause",
    [
        ({"2012-07": "spike"}, "must be 'outlier'"),
        ({"2012-07": "ramp"}, "A ramp has a pair"),
        ({("2012-07", "2012-01"): "ramp"}, "must end after"),
        ({"soon": "outlier"}, "not like the series' times"),
    ],
)
def test_a_bad_event_is_named(events, cause):
    with pytest.raises(ValueError, match=cause):
        ts.RVMDecomposer(events=events).fit(y)


@each_model_based
@pytest.mark.filterwarnings("error::UserWarning")
def test_an_event_before_the_series_is_named_but_not_one_before_a_span(method):
    with pytest.warns(UserWarning, match="before the series.*1912-07"):
        method(events={"1912-07": "level shift"}).fit(y)
    assert len(ts.sliding_spans(method(events={y.index[3]: "outlier"}), y)) > 0


def test_shifts_whose_times_are_in_doubt_leave_no_spike_in_the_trend():
    for seed in range(10):
        noisy = pd.Series(100 + 7 * (steps >= 80) + np.random.default_rng(seed).normal(0, 3, 156), y.index)
        parts = ts.RVMDecomposer(model="additive").fit(noisy).components_
        if "level_shifts" in parts:
            assert parts["trend"].diff().abs().max() < 0.5


@each_model_based
@pytest.mark.parametrize("component", ["seasonal", "trend", "remainder"])
def test_a_regressor_goes_where_it_is_assigned(method, component):
    strike = pd.Series(np.random.default_rng(2).random(156) < 0.15, y.index, name="strike").astype(float)
    model = method(model="additive", regressors=strike, regressor_components={"strike": component})
    model.fit((y - 10 * strike)[:144])
    at = model.components_at(y.index)
    assert rmse(at["trend"][:144], (trend - 10 * strike * (component == "trend"))[:144]) < 2
    assert np.std(at["seasonal"] - seasonal + 10 * strike * (component == "seasonal")) < 0.6
    assert np.std((at["trend"] - trend + 10 * strike * (component == "trend"))[:148]) < 0.7
    assert model.effects_table_.loc["strike", "t_value"] < -20


@each_model_based
def test_nothing_changed_after_fit_alters_the_model(method):
    campaign = pd.Series(np.random.default_rng(1).random(156) < 0.2, y.index, name="campaign").astype(float)
    model = method(regressors=campaign, holidays="VN").fit((y + 6 * campaign)[:140])
    expected = pickle.loads(pickle.dumps(model)).update(y[140:145]).transform(y)
    campaign[:] = 1e6
    model.set_params(**dict.fromkeys(model.get_params(deep=False)))
    assert_allclose(model.update(y[140:145]).transform(y), expected)


@each_model_based
def test_updates_add_up_and_stay_near_a_new_fit(method):
    at_once, by_month = method().fit(y[:144]).update(y[144:]), method().fit(y[:144])
    review = by_month.adjusted_
    assert_allclose(by_month.update(y[140:144]).adjusted_, review, rtol=1e-4)
    for k in range(144, 156):
        by_month.update(y[k : k + 1])
    assert by_month.adjusted_.index.equals(y.index)
    assert_allclose(by_month.adjusted_, at_once.adjusted_, rtol=1e-3)
    assert rmse(by_month.adjusted_, method().fit(y).adjusted_) < 0.3


@each_model_based
def test_a_large_new_value_is_an_outlier_until_the_review(method):
    calm = method().fit(y[:144]).update(y[144:146])
    shocked = method().fit(y[:144]).update(y[144:146] * [1, 0.5])
    assert shocked.outliers_.loc[y.index[145], "kind"] == "outlier"
    assert_allclose(shocked.seasonal_, calm.seasonal_, atol=0.4 if calm.model_ == "additive" else 0.004)


@each_model_based
def test_an_event_declared_ahead_waits_for_its_value(method):
    model = method(model="additive", events={"2017-03": "level shift"}).fit(y[:144])
    model.update((y + 30 * (steps >= 146))[144:])
    assert model.outliers_.loc["2017-03-01", "size"] == pytest.approx(30, abs=3)


@each_model_based
def test_a_refused_update_changes_nothing(method):
    model = method(model="multiplicative").fit(y[:144])
    before = model.components_
    with pytest.raises(ValueError, match="got 0 at 2017-02-01"):
        model.update(y[144:146] * [1, 0])
    pd.testing.assert_frame_equal(model.components_, before)


@pytest.mark.parametrize("method", DECOMPOSERS)
def test_a_column_that_fails_is_named_and_the_rest_go_on(method):
    table = pd.DataFrame({"north": y, "new": y[-5:], "south": 2 * y})
    with pytest.warns(UserWarning, match="1 of 3 columns .* 'new'"):
        model = method().fit(table)
    assert list(model.errors_) == ["new"]
    assert model.transform(table)["new"].isna().all()
    assert_allclose(model.adjusted_["south"], method().fit(2 * y).adjusted_)
    assert list(model.summary()) == ["north", "south"]


def test_jobs_give_the_same_answers():
    table = pd.DataFrame({seed: monthly(60, seed)[0] for seed in range(5)})
    assert_allclose(ts.RVMDecomposer(n_jobs=2).fit(table).adjusted_, ts.RVMDecomposer().fit(table).adjusted_)
