"""Save a fitted model of every estimator in the current format: python -m tests.make_saved_models

Run it once for each new format, under the oldest dependencies. Never write an existing format's file again.
"""

import lzma
import pickle
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from scipy import sparse

import skrvm_ts as ts
from skrvm_ts._base.migrations import FORMAT
from skrvm_ts._base.saving import pack
from tests.samples import DECOMPOSERS, FORECASTERS, monthly

FOLDER = Path(__file__).parent / "data"


def outputs(model, X):
    """What a user can get from a fitted model, as arrays."""
    found = {}
    for name in ("predict", "predict_proba", "decision_function", "transform", "predict_interval", "predict_quantiles"):
        if hasattr(model, name):
            found[name] = getattr(model, name)(X)
    if isinstance(model, ts.RVR):
        found["std"] = model.predict(X, return_std=True)[1]
    for name in ("coef_", "sigma_", "components_", "trend_std_", "quality_", "effects_", "residuals_", "params_"):
        if isinstance(value := getattr(model, name, None), np.ndarray | pd.Series | pd.DataFrame):
            found[name] = value
    return {name: np.asarray(value, float) for name, value in found.items()}


def fitted_models():
    X = np.random.default_rng(0).normal(size=(30, 2))
    target, labels = np.sin(X[:, 0]) + X[:, 1] / 2, np.digitize(X[:, 0], [-0.5, 0.5])
    for model in (ts.EpsilonSVR(), ts.SVR(kernel="linear"), ts.RVR(), ts.RVR(gamma="ard"), ts.RVR(kernel=None)):
        yield model.fit(X, target), X
    for model in (ts.SVC(), ts.RVC(), ts.KernelSearchCV(ts.SVC(), {"C": [1, 10]}, cv=2)):
        yield model.fit(X, labels), X
    yield ts.SVR().fit(sparse.csr_matrix(X), target), X

    whole = monthly(72)[0] * np.exp(np.arange(72) / 40)
    whole.iloc[20] *= 1.3
    whole += 0.5 * whole.index.days_in_month
    y = whole[:60].drop(whole.index[7])
    for model in (*(method() for method in DECOMPOSERS), ts.X12ARIMADecomposer(trading_days=True, easter=True)):
        yield model.fit(y), whole
    yield ts.SmoothedDecomposer.from_name("STL-SVM").fit(y.to_period("M")), whole.to_period()
    yield ts.STLDecomposer((3, 12)).fit(y.index, y), whole.index[50:]
    for method in FORECASTERS:
        yield method().fit(y.index, y), whole.index[50:]
    price = pd.DataFrame({"price": np.cos(np.arange(72))}, whole.index)
    for method in (ts.SARIMAForecaster, ts.ThetaForecaster):
        yield method().fit(price[:60] + 9, whole[:60]), price + 9
    yield ts.DecompositionForecaster().fit(y.index, y * (y.index.month % 5 == 1)), whole.index[50:]
    hours = pd.Series(
        np.arange(72.0) % 6, pd.date_range("2021-03-25 12:00", periods=72, freq="h", tz=ZoneInfo("Europe/Berlin"))
    )
    yield ts.RVMDecomposer(6).fit(hours[:48]), hours

    for model in (ts.NuSVR(), ts.OneClassSVM(), ts.RVR(kernel="matern"), ts.RVR(gamma="scale")):
        yield model.fit(X, target), X
    for model in (ts.NuSVC(nu=0.3), ts.SVC(probability=True, random_state=0)):
        yield model.fit(X, labels), X
    settings = {"holidays": "VN", "regressors": price, "events": {"2007-03": "level shift"}, "force_totals": True}
    for method in (ts.RVMDecomposer, ts.X12ARIMADecomposer):
        yield method(**settings).fit(whole[:60]).update(whole[60:62]), whole[:71]
    days = pd.date_range("2020", periods=200)
    days = days[days.day_of_week < 6]
    sales = pd.Series(50.0 + 9 * (days.day == 3) + days.day_of_week + np.cos(np.arange(len(days)) ** 2), days)
    yield ts.RVMDecomposer().fit(sales[:150]), sales
    panel = pd.concat({"north": whole[:60], "south": 2 * whole[10:60]}, names=["shop", "month"])
    for method in (ts.KernelForecaster, ts.AutoForecaster):
        yield method(6).fit(price[:60] + 9, whole[:60]), price[60:] + 9
        model = method(6).fit(panel.index, panel)
        yield model, model.future_rows(6)
    yield ts.KernelForecaster(7, holidays="US").fit(days[:150], sales[:150] + 40 * (days[:150].day == 3)), days[150:]


if __name__ == "__main__":
    saved = [(model, pack(X), outputs(model, X)) for model, X in fitted_models()]
    with lzma.open(FOLDER / f"format_{FORMAT}.pickle.xz", "xb") as file:
        pickle.dump(saved, file)
