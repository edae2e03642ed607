"""Forecasting many series at once."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from joblib import delayed, effective_n_jobs
from sklearn.base import clone
from tqdm import tqdm

from .._grid import find_timeline, future_index
from .._jobs import run_jobs
from .._timeline import as_times, check_horizon
from .decomposition import DecompositionForecaster

_LONG_NAMES = (["id", "time", "value"], ["unique_id", "ds", "y"])
_BATCH = 50


def forecast_many(table: Any, horizon: int, forecaster: Any = None, n_jobs: int | None = None) -> pd.DataFrame:
    """Fit a forecaster to each series, and forecast `horizon` steps past that series' last value.

    Parameters
    ----------
    table : DataFrame
        Wide, with times as its index and a column for each series; or long, with three columns: id, time and value.
        A column whose values lie on a coarser grid, such as quarters among months, is forecast on that.
    horizon : int
    forecaster : forecaster or Pipeline, optional
        By default a :class:`DecompositionForecaster`.
    n_jobs : int, optional
        For joblib, so ``joblib.parallel_config(backend="dask")`` spreads the work over a cluster.

    Returns
    -------
    DataFrame
        Wide or long, like `table`. A series that fails has no forecast; a warning names it, and ``attrs["errors"]``
        maps its name to the reason.

    Examples
    --------
    >>> import pandas as pd
    >>> from skrvm_ts import forecast_many, load_electrical_equipment
    >>> y = load_electrical_equipment()
    >>> forecast_many(pd.DataFrame({"a": y, "b": 2 * y}), 6).shape
    (6, 2)
    """
    check_horizon(horizon)
    stacked = table.index.nlevels > 1
    table = table.reset_index() if stacked else pd.DataFrame(table)
    if table.empty or not table.columns.is_unique:
        raise ValueError("The table is empty, or two columns have one name. Give each series a name of its own.")
    columns = _long_columns(table, stacked)
    count = table.shape[1] if columns is None else table[columns[0]].nunique(dropna=False)
    forecaster = DecompositionForecaster() if forecaster is None else forecaster
    series, size = _each_series(table, columns), max(1, min(_BATCH, count // (8 * effective_n_jobs(n_jobs))))
    batches = iter(lambda: list(islice(series, size)), [])
    forecasts: dict[Any, Any] = {}
    errors: dict[Any, Any] = {}
    with tqdm(total=count, desc="Forecasting", unit=" series", delay=1, leave=False) as bar:
        for results in run_jobs((delayed(_forecast)(forecaster, horizon, batch) for batch in batches), n_jobs):
            for name, result in results:
                (errors if isinstance(result, str) else forecasts)[name] = result
            bar.update(len(results))

    if errors:
        reasons = "\n".join(f"{name!r}: {reason}" for name, reason in islice(errors.items(), 10))
        if not forecasts:
            raise ValueError(f"No series could be forecast.\n{reasons}")
        warnings.warn(
            f"{len(errors)} of {count} series could not be forecast; see attrs['errors'].\n{reasons}", stacklevel=2
        )
    times, values = zip(*forecasts.values())
    ids, times = pd.Index(list(forecasts), tupleize_cols=False).repeat(horizon), times[0].append(list(times[1:]))
    if columns is None:
        rows, wide = times.unique().sort_values(), np.full((times.nunique(), count), np.nan)
        wide[rows.get_indexer(times), table.columns.get_indexer(ids)] = np.concatenate(values)
        result = pd.DataFrame(wide, rows, table.columns)
    else:
        result = pd.DataFrame(dict(zip(columns, (ids, times, np.concatenate(values)))))[table.columns]
    result.attrs["errors"] = errors
    return result


def _long_columns(table: pd.DataFrame, stacked: bool) -> list[Any] | None:
    """The id, time and value columns of a long table. `stacked` says that the first two were its index."""
    columns = next((names for names in _LONG_NAMES if set(table.columns) == set(names)), None)
    dated = [name for name, kind in table.dtypes.items() if kind.kind in "mM" or isinstance(kind, pd.PeriodDtype)]
    if columns is None and table.shape[1] == 3 and table.index.dtype.kind == "i":
        time = dated[0] if dated else table.columns[1]
        first, last = sorted((name for name in table if name != time), key=lambda name: table[name].dtype.kind in "fiu")
        named = table[first].dtype.kind in "OU"
        if stacked or named or (not table[time].is_unique if dated else _counts_steps(table[time], table[first])):
            columns = [first, time, last]
    if columns is None and (dated or stacked):
        raise ValueError(
            "A wide table has its times as the index, and a long one has three columns: id, time and value. This one "
            f"has {list(table.columns[:5])}. Reshape it, as with set_index or pivot."
        )
    if columns is not None and pd.api.types.infer_dtype(table[columns[1]]) == "string":
        raise ValueError(
            f"The times, in the column {columns[1]!r}, are text. Convert them with pd.to_datetime, and order the "
            "columns as id, time and value."
        )
    return columns


def _counts_steps(times: pd.Series, ids: pd.Series) -> bool:
    """Whether two columns of numbers are ids, and times that mostly go up by one step within each."""
    if 4 * ids.nunique() > len(ids) or times.dtype.kind not in "iuf":
        return False
    pairs = pd.DataFrame({"id": ids.to_numpy(), "time": times.to_numpy()}).sort_values("time")
    gaps = pairs.groupby("id")["time"].diff().dropna()
    return bool(gaps.all() and (gaps == gaps.min()).mean() > 0.6)


def _each_series(table: pd.DataFrame, columns: list[Any] | None) -> Iterator[tuple[Any, pd.Series]]:
    if columns is None:
        return ((name, table[name]) for name in table)
    values = table.set_index(columns[1])[columns[2]]
    rows = table.groupby(columns[0], sort=False, observed=True, dropna=False).indices
    return ((name, values.iloc[own]) for name, own in rows.items())


def _forecast(forecaster: Any, horizon: int, batch: list[tuple[Any, pd.Series]]) -> list[tuple[Any, Any]]:
    """Each series' future times and forecast, or the reason that it failed."""
    results: list[tuple[Any, Any]] = []
    for name, y in batch:
        try:
            y = _own_rows(y)
            future = future_index(y, horizon)
            results.append((name, (future, clone(forecaster).fit(y.index, y).predict(future))))
        except Exception as error:
            results.append((name, f"{type(error).__name__}: {error}"))
    return results


def _own_rows(y: pd.Series) -> pd.Series:
    """Without the rows that only other series have: those at the ends, and the months between a series' quarters."""
    known = y.dropna()
    if len(known) in (0, len(y)):
        return y
    y = y[(y.index >= known.index.min()) & (y.index <= known.index.max())]
    with suppress(ValueError):
        if 4 <= len(known) < len(y) and find_timeline(as_times(known.index))[1].max() == len(known) - 1:
            return known
    return y
