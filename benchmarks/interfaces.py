"""Every estimator and function through each interface, at a tiny size, a usual one and ten times that."""

import gc
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import svm
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_moons
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from statsmodels.graphics.tsaplots import plot_predict
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.filters.filtertools import convolution_filter
from statsmodels.tsa.forecasting.stl import STLForecast
from statsmodels.tsa.forecasting.theta import ThetaModel
from statsmodels.tsa.seasonal import STL, seasonal_decompose
from statsmodels.tsa.statespace.sarimax import SARIMAX

import skrvm_ts as ts
from benchmarks import x13
from benchmarks.common import progress, table, timed, times
from benchmarks.series import competition, dated
from benchmarks.tables import packaged

Case = tuple[str, str, Callable[[], Any], Callable[[], Any]]


def _python(*arguments: str, **environment: str) -> None:
    subprocess.run([sys.executable, *arguments], env=os.environ | environment, check=True, capture_output=True)


def startup(folder: Path | None) -> str:
    fit = "import numpy as np; from skrvm_ts import {0}; X = np.random.rand(2000, 5)"
    fit += "; {0}({1}).fit(X, X[:, 0] > 0.5).predict(X)"
    jobs = {
        f"Import, fit and predict: `{name}`": ("-c", fit.format(name, options))
        for name, options in (("EpsilonSVR", "C=100"), ("RVR", ""))
    }
    jobs["`python -m skrvm_ts`"] = "-m", "skrvm_ts"
    jobs["`skrvm-ts forecast`, which fits `AutoForecaster`"] = "-m", "skrvm_ts", "forecast"
    body = [["`import sklearn.svm`", "", f"{timed(_python, '-c', 'import sklearn.svm', budget=3)[0]:.2f} s"]]
    for name, arguments in jobs.items():
        with tempfile.TemporaryDirectory() as cache:
            run = partial(_python, *arguments, NUMBA_CACHE_DIR=cache)
            body.append([name, f"{timed(run)[0]:.1f} s", f"{timed(run, budget=3)[0]:.2f} s"])
    return table(["A new process", "the first time ever", "later"], body)


def _machine_cases(size: int) -> Iterator[Case]:
    import fastrvm

    n = (30, 500, 5000)[size]
    X, y = packaged("AER", "NMES1988", "visits", []) if n < 4000 else packaged("Ecdat", "DoctorContacts", "mdu", [])
    rows = np.random.default_rng(0).permutation(len(y))[:n]
    X, y = np.ascontiguousarray(scale(X[rows])), scale(np.log1p(y[rows].astype(float)))
    frame = pd.DataFrame(X).add_prefix("x")
    forms = {"array": X, "DataFrame": frame, "float32": X.astype("float32"), "sparse": sparse.csr_matrix(X * (X > 0.5))}
    machines = [(ts.SVR(), svm.SVR()), (ts.SVC(), svm.SVC())]
    machines += [
        (ts.RVR(gamma="scale"), fastrvm.RVR(fit_intercept=True)),
        (ts.RVC(gamma="scale"), fastrvm.RVC(fit_intercept=True)),
    ]
    for pair in ((ts.NuSVR(), svm.NuSVR()), (ts.NuSVC(), svm.NuSVC()), (ts.OneClassSVM(), svm.OneClassSVM())):
        name, target = type(pair[0]).__name__, y > 0 if is_classifier(pair[0]) else y
        yield f"`{name}.fit`", "scikit-learn", *(partial(model.fit, X, target) for model in pair)
        yield f"`{name}.predict`, one row", "scikit-learn", *(partial(model.predict, X[:1]) for model in pair)
    for k, pair in enumerate(machines):
        name, peer, m = type(pair[0]).__name__, "scikit-learn" if k < 2 else "fastrvm", n if k < 2 else min(n, 1500)
        target = (y > 0 if is_classifier(pair[0]) else y)[:m]
        for form, data in forms.items() if k < 2 else list(forms.items())[:2]:
            models = [clone(each) for each in pair]
            yield f"`{name}.fit`, {form}", peer, *(partial(model.fit, data[:m], target) for model in models)
            yield f"`{name}.predict`, {form}", peer, *(partial(model.predict, data) for model in models)
            yield f"`{name}.predict`, one row, {form}", peer, *(partial(model.predict, data[:1]) for model in models)
        if k < 2:
            pipes = [make_pipeline(StandardScaler(), each) for each in pair]
            yield f"`{name}` in a Pipeline", peer, *(partial(pipe.fit, frame, target) for pipe in pipes)
            grid = {"C": [0.3, 3]}
            searches = [GridSearchCV(each, grid, cv=2, n_jobs=2) for each in pair]
            yield f"`{name}` in `GridSearchCV(n_jobs=2)`", peer, *(partial(s.fit, X, target) for s in searches)
            searches = ts.KernelSearchCV(pair[0], grid, cv=2), GridSearchCV(pair[1], grid, cv=2)
            yield f"`KernelSearchCV({name}())`", peer, *(partial(s.fit, X, target) for s in searches)


def _plot_cases(size: int) -> Iterator[Case]:
    X, y = make_moons((30, 500, 5000)[size], noise=0.3, random_state=0)
    ours, theirs = ts.SVC().fit(X, y), svm.SVC().fit(X, y)

    def boundary() -> None:
        options = {"response_method": "predict", "plot_method": "pcolormesh", "grid_resolution": 300}
        DecisionBoundaryDisplay.from_estimator(theirs, X, **options).ax_.scatter(*X.T, c=y)

    yield (
        "`plot_kernel_machine`",
        "scikit-learn",
        partial(_drawn, ts.plot_kernel_machine, ours, X, y),
        partial(_drawn, boundary),
    )
    values = np.logspace(-2, 2, (2, 5, 16)[size])
    search = ts.KernelSearchCV(ours, {"C": values, "gamma": values}, cv=2).fit(X[:30], y[:30])
    heat_map = ConfusionMatrixDisplay(search.cv_results_["mean_test_score"].reshape(len(values), -1))
    theirs = partial(heat_map.plot, include_values=size < 2)
    yield "`plot_search`", "scikit-learn's heat map", partial(_drawn, ts.plot_search, search), partial(_drawn, theirs)


def _drawn(plot: Callable[..., Any], *arguments: Any) -> None:
    plot(*arguments)
    plt.gcf().canvas.draw()
    plt.close("all")


def _series_cases(size: int) -> Iterator[Case]:
    longest = np.asarray(max(competition("M1", "monthly"), key=lambda series: series.n).y, float)
    n = (36, 72, 720)[size]
    periods = dated(np.resize(longest[:72], n) * np.random.default_rng(0).lognormal(0, 0.03, n), 12, "1950-01")
    y = periods.to_timestamp()
    future, airline = ts.future_index(y, 12), ((0, 1, 1), (0, 1, 1, 12))
    decomposers = [
        (ts.MovingAverageDecomposer(), "statsmodels", lambda: seasonal_decompose(y)),
        (ts.STLDecomposer(), "statsmodels", lambda: STL(y).fit()),
        (ts.X11Decomposer(), "X-13", lambda: x13.run(periods)),
        *(
            (each, "automatic X-13", lambda: x13.run(periods, x13.AUTOMATIC))
            for each in (ts.X12ARIMADecomposer(), ts.SmoothedDecomposer(), ts.RVMDecomposer())
        ),
    ]
    for ours, peer, call in decomposers:
        yield f"`{type(ours).__name__}.fit_transform`", peer, partial(ours.fit_transform, y), call
    yield "`RVMDecomposer.transform`, one row", "STL again", partial(ours.transform, y[-1:]), decomposers[1][2]
    forecasters = [
        (ts.SARIMAForecaster(*airline), lambda: SARIMAX(y, None, *airline).fit(disp=False)),
        (ts.ETSForecaster("damped", True), lambda: ETSModel(y, "add", "add", True, "add").fit(disp=False)),
        (ts.ThetaForecaster(), lambda: ThetaModel(y).fit()),
    ]
    forecasters += [
        (each, forecasters[0][1])
        for each in (ts.LagForecaster(), ts.DecompositionForecaster(), ts.KernelForecaster(), ts.AutoForecaster())
    ]
    for k, (ours, fit) in enumerate(forecasters):
        name, peer = type(ours).__name__, "statsmodels" if k < 3 else "`SARIMAX`"
        yield (
            f"`{name}`, fit and forecast",
            peer,
            lambda o=ours: o.fit(y.index, y).forecast(12),
            lambda f=fit: f().forecast(12),
        )
        # A copy has nothing cached, so each call runs the filter over the history.
        yield (
            f"`{name}.predict`, one row, first call",
            peer,
            lambda o=ours: copy(o).predict(future[:1]),
            partial(fit().forecast, 1),
        )
    pipe = make_pipeline(ts.STLDecomposer(), ts.SARIMAForecaster((0, 1, 1), (0, 0, 0)))
    yield "STL and SARIMA in a Pipeline", "`SARIMAX`", lambda: pipe.fit(y.index, y).predict(future), forecasters[0][1]
    yield (
        "`future_index`",
        "pandas",
        partial(ts.future_index, y, 12),
        lambda: pd.date_range(y.index[-1], periods=13, freq="MS")[1:],
    )
    yield "`moving_average`", "pandas", partial(ts.moving_average, y, 5), lambda: y.rolling(5, center=True).mean()
    filters = [(ts.seasonal_moving_average, 3, np.convolve(np.ones(3), np.ones(3)) / 9)]
    filters.append((ts.henderson_moving_average, 5, np.array([-21, 84, 160, 84, -21]) / 286))
    for function, length, weights in filters:
        yield (
            f"`{function.__name__}`",
            "statsmodels",
            partial(function, y, length),
            partial(convolution_filter, y, weights),
        )

    def by_hand() -> None:
        for end in [end for end in range(n - 12, n // 2 - 1, -12)[:5] if end >= 24]:
            STLForecast(y[:end], ARIMA, model_kwargs={"order": (0, 1, 1), "trend": "t"}).fit().forecast(12)

    yield (
        "`compare_decomposers`, STL",
        "`STLForecast`",
        partial(ts.compare_decomposers, y, [ts.STLDecomposer()]),
        by_hand,
    )

    def three_origins() -> None:
        for end in (-6, -4, -2):
            SARIMAX(y[:end], None, *airline).fit(disp=False).forecast(2)

    yield "`backtest`", "`SARIMAX`", partial(ts.backtest, forecasters[0][0], y.index, y, 2), three_origins
    ours, theirs = forecasters[0][0].fit(y.index, y), forecasters[0][1]()
    plots = [
        ("plot_decomposition", [decomposers[1][0]], STL(y).fit().plot),
        ("plot_forecast", [ours, 12], lambda: plot_predict(theirs, n - 12, n + 11, ax=y.plot())),
        ("plot_residuals", [ours], theirs.plot_diagnostics),
    ]
    for name, arguments, call in plots:
        yield f"`{name}`", "statsmodels", partial(_drawn, getattr(ts, name), *arguments), partial(_drawn, call)
    with tempfile.TemporaryDirectory() as folder:
        y.to_csv(path := Path(folder) / "series.csv")
        yield (
            "`read_series`",
            "pandas",
            partial(ts.read_series, path),
            lambda: pd.read_csv(path, index_col=0, parse_dates=True).asfreq("MS"),
        )
        script = "import pandas as pd; from statsmodels.tsa.seasonal import STL"
        script += f"; STL(pd.read_csv({str(path)!r}).iloc[:, 1], 12).fit()"
        yield (
            "`skrvm-ts decompose`",
            "a script with STL",
            partial(_python, "-m", "skrvm_ts", "decompose", str(path)),
            partial(_python, "-c", script),
        )


def interfaces(folder: Path | None) -> str:
    plt.switch_backend("agg")
    rows: dict[tuple[str, str], list[str]] = {}
    for size in range(3):
        for cases in (_machine_cases, _plot_cases, _series_cases):
            for name, peer, ours, theirs in cases(size):
                ours()
                gc.collect()  # or one timed call pays for all the figures before it
                budget = 2 if "skrvm-ts" in name else 0.2 if "plot" in name else 0.03
                a, b = (timed(call, budget=budget)[0] for call in (ours, theirs))
                rows.setdefault((name, peer), []).append(
                    times(b / a) + (f" (+{1e3 * (a - b):.1f} ms)" if a > b else "")
                )
                progress(name, rows[name, peer])
    return table(["", "peer", "tiny", "usual", "ten times that"], [[*key, *cells] for key, cells in rows.items()])
