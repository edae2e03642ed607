"""AutoForecaster on planners' jobs, and its speed: beside gradient boosting, and Chronos-2 run here.

Chronos-2 needs `pip install chronos-forecasting`, and is downloaded on first use. Its forecasts are kept on disk.
"""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import skrvm_ts as ts
from benchmarks.common import geomean, progress, table, times
from benchmarks.tasks import DECILES, M4, as_panel, m4_series, task_list

JUICE_ORIGINS, WALMART_LENGTHS = ("1992-04-22", "1992-06-17", "1992-08-12"), (91, 117, 130)
_JUICE_STORES = 10  # scored, as Chronos-2 is slow with regressors; we learn from all
_TIMED_SERIES, _TIMED_FOR_CHRONOS = 500, 32  # its time is in proportion to the series
_on_disk = joblib.Memory(Path(tempfile.gettempdir()) / "skrvm_ts_benchmarks", verbose=0).cache


@cache
def _chronos() -> object:
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def chronos_medians(inputs: list[object], horizon: int, batch_size: int = 16) -> np.ndarray:
    # Small batches of like lengths waste the least on padding.
    quantiles = _chronos().predict_quantiles(inputs, horizon, DECILES, batch_size=batch_size)[0]
    return np.array([each[0, :, 4].numpy() for each in quantiles])


def victoria(folder: Path) -> str:
    rows = pd.read_csv(folder / "work" / "victoria_load.csv.gz", index_col="time", parse_dates=True)
    rows = rows.tz_convert("Australia/Melbourne")
    load, X = rows["demand"], rows[["temperature", "holiday"]]
    ours = ts.backtest(ts.AutoForecaster(), X, load, 48, windows=365, refit=False, quantiles=[0.1, 0.9])
    features = X.assign(
        smoothed=X["temperature"].ewm(halflife=6).mean(),
        temperature_before=X["temperature"].shift(48),
        slot=2 * rows.index.hour + rows.index.minute // 30,
        weekday=rows.index.dayofweek,
        day=rows.index.dayofyear,
        day_before=load.shift(48),
        week_before=load.shift(336),
    )
    past = rows.index.year < 2014
    boosted = HistGradientBoostingRegressor(max_iter=500, random_state=0).fit(features[past], load[past])
    peer = np.mean(np.abs(boosted.predict(features[~past]) / load[~past] - 1))
    mape, coverage = np.mean(np.abs(ours["forecast"] / ours["actual"] - 1)), ts.score_backtest(ours)["coverage"].iloc[0]
    return table(
        ["Victoria's load, a day ahead", "our MAPE", "gradient boosting's", "ratio", "80% intervals cover"],
        [["every day of 2014", f"{mape:.2%}", f"{peer:.2%}", f"{mape / peer:.2f}", f"{coverage:.0%}"]],
    )


def _juice(folder: Path, origin: str) -> pd.DataFrame:
    rows = pd.read_csv(
        folder / "work" / "orange_juice.csv.gz", parse_dates=["week"], index_col=["store", "brand", "week"]
    )
    weeks = pd.date_range(rows.index.levels[2][0], pd.Timestamp(origin) + pd.Timedelta(weeks=8), freq="7D")
    rows = rows[rows.index.get_level_values("week") <= weeks[-1]]
    ours = ts.backtest(ts.AutoForecaster(), rows.drop(columns="sales"), rows["sales"], 8, windows=1)
    ours = ours[ours["store"].isin(np.random.default_rng(0).permutation(rows.index.levels[0])[:_JUICE_STORES])]
    inputs, which = [], ours.groupby(["store", "brand"])
    for name, _ in which:
        own = rows.loc[name].reindex(weeks).astype(float)
        past, future = ({column: part[column].to_numpy() for column in rows} for part in (own[:-8], own[-8:]))
        del future["sales"]
        inputs.append({"target": past.pop("sales"), "past_covariates": past, "future_covariates": future})
    return ours.assign(peer=_on_disk(chronos_medians)(inputs, 8)[which.ngroup(), ours["step"] - 1])


def _walmart(folder: Path, length: int) -> pd.DataFrame:
    rows = pd.read_csv(folder / "work" / "walmart.csv.gz", parse_dates=["week"])
    wide = rows.pivot(index="week", columns="store", values="sales").dropna(axis=1)[: length + 13]
    y = wide.unstack()
    ours = ts.backtest(ts.AutoForecaster(), y.index, y, 13, windows=1)
    return ours.assign(peer=_on_disk(chronos_medians)(list(wide[:length].to_numpy().T), 13).ravel())


def retail(folder: Path) -> str:
    jobs = {
        "Orange juice, 8 weeks ahead": [_juice(folder, origin) for origin in JUICE_ORIGINS],
        "Walmart, 13 weeks ahead": [_walmart(folder, length) for length in WALMART_LENGTHS],
    }
    body = []
    for title, parts in jobs.items():
        rows = pd.concat(parts)
        ours, peer = ((rows[name] - rows["actual"]).abs().sum() / rows["actual"].sum() for name in ("forecast", "peer"))
        progress(
            title,
            [
                [round((p[n] - p["actual"]).abs().sum() / p["actual"].sum(), 4) for n in ("forecast", "peer")]
                for p in parts
            ],
        )
        body.append([title, f"{len(rows):,}", f"{ours:.1%}", f"{peer:.1%}", f"{ours / peer:.2f}"])
    return table(["three origins", "values", "our WAPE", "Chronos-2's", "ratio"], body)


def _fit_and_forecast(y: pd.Series, horizon: int) -> float:
    start = time.perf_counter()
    model = ts.AutoForecaster(horizon).fit(y.index, y)
    model.predict_quantiles(model.future_rows(horizon), DECILES)
    return time.perf_counter() - start


def speed(folder: Path) -> str:
    """Both on one thread. Neither pays for loading or compiling."""
    import torch

    torch.set_num_threads(1)
    chronos_medians([np.arange(9.0)], 1)
    body, ratios = [], []
    for frequency in M4:
        task = task_list(folder).loc[f"m4_{frequency}"]
        horizon = int(task["horizon"])
        series = sorted((values[:-horizon] for values in m4_series(folder, frequency, _TIMED_SERIES)), key=len)
        some = [
            series[k] for k in ((np.arange(_TIMED_FOR_CHRONOS) + 0.5) * len(series) / _TIMED_FOR_CHRONOS).astype(int)
        ]
        _fit_and_forecast(as_panel(series[:2], task["freq"]), horizon)
        with threadpool_limits(1):
            ours = _fit_and_forecast(as_panel(series, task["freq"]), horizon) / len(series)
        start = time.perf_counter()
        chronos_medians(some, horizon, batch_size=4)
        peer = (time.perf_counter() - start) / len(some)
        ratios.append(peer / ours)
        body.append([frequency, len(series), f"{1e3 * ours:.0f} ms", f"{1e3 * peer:.0f} ms", times(peer / ours)])
        progress(*body[-1])
    body.append(["**All**", "", "", "", f"**{times(geomean(ratios))}**"])
    return table(["M4, for each series", "series", "our fit and forecast", "Chronos-2's forecast", "speed"], body)


def _cost(folder: Path, frequency: str, count: int) -> tuple[float, float]:
    """Seconds after a warm-up, and this process's peak memory in GB."""
    task = task_list(folder).loc[f"m4_{frequency}"]
    horizon = int(task["horizon"])
    series = [values[:-horizon] for values in m4_series(folder, frequency, count)]
    _fit_and_forecast(as_panel(series[:2], task["freq"]), horizon)
    seconds = _fit_and_forecast(as_panel(series, task["freq"]), horizon)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def scale(folder: Path) -> str:
    def row(frequency: str, count: int) -> list[object]:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            costs[frequency, count] = seconds, peak = pool.submit(_cost, folder, frequency, count).result()
        return [frequency, f"{count:,}", f"{seconds:.0f} s", f"{1e3 * seconds / count:.1f} ms", f"{peak:.1f} GB"]

    costs: dict[tuple[str, int], tuple[float, float]] = {}
    body = [row(frequency, count) for frequency, (count, *_) in M4.items()]
    seconds, peaks = np.transpose(list(costs.values()))
    body.append(["**All**", "100,000", f"**{seconds.sum():.0f} s**", "", f"**{peaks.max():.1f} GB**"])
    body += [row("monthly", count) for count in (6000, 12000, 24000)]
    return table(["M4", "series", "fit and forecast", "for each series", "peak memory"], body)
