"""How stable an adjustment is: as values arrive, and on spans that slide (Findley and others 1998)."""

import warnings
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
from joblib import delayed
from numpy.typing import ArrayLike
from sklearn.base import clone

from skrvm_ts._base.jobs import run_jobs
from skrvm_ts._base.rules import FLAG, POSITIVE, having, one_of, whole
from skrvm_ts._time.timeline import as_times, label
from skrvm_ts.decomposition import Decomposer

_DECOMPOSER = having("components_at", "a decomposer, such as X12ARIMADecomposer()")
_SPAN_YEARS = {"3x1": 6, "3x3": 7, "3x9": 11, "stable": 13}  # the Census program's, by seasonal filter
_USUAL_SPAN_YEARS, _LEAST_SPAN_YEARS = 8, 3


def revision_history(
    decomposer: Decomposer, y: pd.Series | ArrayLike, start: Hashable, *, refit: bool = True, n_jobs: int | None = None
) -> pd.DataFrame:
    """Each adjusted value as it would first have been published, beside the one from the whole series.

    Parameters
    ----------
    decomposer : any decomposer
        It is copied, and not changed.
    y : Series or array-like of shape (n_samples,)
    start : time
        Of the first release, as in ``"2015-01"``.
    refit : bool, default=True
        Whether each release is a new fit. If not, the model is fitted on the values before `start` and then frozen: it
        takes each value by `update`, or if it has no such method, by its projected factors.
    n_jobs : int, optional
        How many fits to run at once, through joblib.

    Returns
    -------
    DataFrame
        By time: the ``first`` and ``final`` adjusted values and the ``revision``; then ``first_change`` and
        ``final_change`` from the step before, and the ``change_revision``. All but the values are in percent: of the
        earlier value, or of the series' range if it is not positive throughout.

    Examples
    --------
    >>> from skrvm_ts import X12ARIMADecomposer, load_electrical_equipment, revision_history
    >>> history = revision_history(X12ARIMADecomposer(), load_electrical_equipment(), "2015-01")
    >>> bool(history["revision"].abs().mean() < 1)
    True
    """
    FLAG.check("refit", refit)
    decomposer, y = _on_the_series(decomposer), _one_series(y)
    ends = [end for end in range(_position(y, start) + 1, len(y) + 1) if not np.isnan(y.iloc[end - 1])]
    final = _adjust(decomposer, y)
    try:
        if refit:
            releases = list(run_jobs((delayed(_last_two)(decomposer, y.iloc[:end]) for end in ends), n_jobs))
        else:
            releases = list(_frozen_releases(decomposer, y, ends))
    except ValueError as error:
        raise ValueError(f"The releases from {label(start)} cannot all be made. Try a later start. {error}") from error

    (before, first), rows = np.transpose(releases), np.array(ends) - 1
    percent = _Percent(y, before, first, final)
    first_change, final_change = percent.change(before, first), percent.change(final[rows - 1], final[rows])
    table = {"first": first, "final": final[rows], "revision": percent.change(first, final[rows])}
    table |= {"first_change": first_change, "final_change": final_change}
    return pd.DataFrame(table | {"change_revision": final_change - first_change}, y.index[rows])


def sliding_spans(
    decomposer: Decomposer,
    y: pd.Series | ArrayLike,
    *,
    n_spans: int = 4,
    years: int | None = None,
    threshold: float = 3.0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Adjust spans that start a year apart, and compare them where they overlap.

    A year is the decomposer's longest period. The last span ends with the series. Every span keeps the whole series'
    choice of additive or multiplicative, and chooses all else anew.

    Parameters
    ----------
    decomposer : any decomposer
        It is copied, and not changed.
    y : Series or array-like of shape (n_samples,)
    n_spans : int, default=4
    years : int, optional
        The length of a span. By default 8, or what suits X-11's seasonal filter, or less if the series is short.
    threshold : float, default=3.0
        The spread, in percent, above which a value is unstable.
    n_jobs : int, optional
        How many fits to run at once, through joblib.

    Returns
    -------
    DataFrame
        For each time in two spans or more: the adjusted values ``span_1`` and so on; their ``seasonal_spread``, which
        is that of the seasonal factors; the ``change_spread`` of their changes from the step before; and whether either
        is over the threshold, as ``unstable_seasonal`` and ``unstable_change``. Spreads are in percent, as in
        :func:`revision_history`. The means of the last two columns are the shares that offices report.

    Examples
    --------
    >>> from skrvm_ts import X12ARIMADecomposer, load_electrical_equipment, sliding_spans
    >>> spans = sliding_spans(X12ARIMADecomposer(), load_electrical_equipment())
    >>> bool(spans["unstable_seasonal"].mean() < 0.15)
    True
    """
    whole(2).check("n_spans", n_spans)
    (one_of(None) | whole(_LEAST_SPAN_YEARS)).check("years", years)
    POSITIVE.check("threshold", threshold)
    decomposer, y = _on_the_series(decomposer), _one_series(y)
    whole_fit = clone(decomposer).fit(y)
    year = round(np.max(whole_fit.period_))
    least_years, most_years = years or _LEAST_SPAN_YEARS, len(y) // year - (n_spans - 1)
    if most_years < least_years:
        raise ValueError(
            f"{n_spans} spans of {least_years} periods of {year} need {(least_years + n_spans - 1) * year} values; "
            f"got {len(y)}. Ask for fewer or shorter spans."
        )
    usual_years = _SPAN_YEARS.get(getattr(whole_fit, "seasonal_filter_", ""), _USUAL_SPAN_YEARS)
    length = year * (years or min(usual_years, most_years))
    starts = len(y) - length - year * np.arange(n_spans)[::-1]

    decomposer.set_params(model=whole_fit.model_)
    spans = np.full((len(y), n_spans), np.nan)
    jobs = (delayed(_adjust)(decomposer, y.iloc[start : start + length]) for start in starts)
    for k, adjusted in enumerate(run_jobs(jobs, n_jobs)):
        spans[starts[k] : starts[k] + length, k] = adjusted

    percent, values = _Percent(y, spans), pd.DataFrame(spans, y.index, [f"span_{k + 1}" for k in range(n_spans)])
    changes = pd.DataFrame(percent.change(values.shift().to_numpy(), spans), y.index)
    table = values.assign(
        seasonal_spread=percent.change(values.min(axis=1).to_numpy(), values.max(axis=1).to_numpy()),
        change_spread=(changes.max(axis=1) - changes.min(axis=1)).where(changes.count(axis=1) > 1),
    )
    table = table[values.count(axis=1) > 1]
    return table.assign(
        unstable_seasonal=table["seasonal_spread"] > threshold, unstable_change=table["change_spread"] > threshold
    )


class _Percent:
    """Of the earlier value. That means nothing near zero, so a series that is not positive has its range instead."""

    def __init__(self, y: pd.Series, *adjusted: np.ndarray) -> None:
        positive = y.min() > 0 and not any((values <= 0).any() for values in adjusted)
        self.base = None if positive else (y.max() - y.min()) or 1.0

    def change(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        return 100 * (later - earlier) / (earlier if self.base is None else self.base)


def _on_the_series(decomposer: Decomposer) -> Decomposer:
    """A copy that adjusts the series which it is given."""
    _DECOMPOSER.check("decomposer", decomposer)
    return clone(decomposer).set_params(source="X", output="adjusted")


def _one_series(y: pd.Series | ArrayLike) -> pd.Series:
    """In time order, from its first known value to its last."""
    table = pd.DataFrame(y)
    if table.shape[1] != 1:
        raise ValueError(f"y must be one series; got {table.shape[1]} columns. Call this for each in turn.")
    series = table.iloc[:, 0].astype(float).set_axis(as_times(table.index)).sort_index()
    return series.loc[series.first_valid_index() : series.last_valid_index()]


def _position(y: pd.Series, start: Hashable) -> int:
    try:
        position = len(y) - len(y.loc[start:])
    except (KeyError, TypeError, ValueError):
        position = 0
    if not 0 < position < len(y):
        raise ValueError(
            f"start must be a time after {label(y.index[0])} and up to {label(y.index[-1])}; got {start!r}."
        )
    return position


def _fit_part(decomposer: Decomposer, y: pd.Series) -> Decomposer:
    """A part of the series may well start after some of its events."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "An event is before the series")
        return clone(decomposer).fit(y)


def _adjust(decomposer: Decomposer, y: pd.Series) -> np.ndarray:
    return np.asarray(_fit_part(decomposer, y).adjusted_)


def _last_two(decomposer: Decomposer, y: pd.Series) -> np.ndarray:
    return _adjust(decomposer, y)[-2:]


def _frozen_releases(decomposer: Decomposer, y: pd.Series, ends: list[int]) -> Iterable[np.ndarray]:
    model = _fit_part(decomposer, y.iloc[: ends[0] - 1])
    for end in ends:
        if hasattr(model, "update"):
            model.update(y.iloc[end - 1 : end])
        yield np.asarray(model.transform(y.iloc[end - 2 : end]))
