"""The recommended forecaster: a decomposition of each series, blended with one kernel regression over all of them."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from skrvm_ts._base.estimator import public
from skrvm_ts._base.rules import Rule, one_of
from skrvm_ts._core.pooled.blending import blend, mean_changes, stretch_to_cover
from skrvm_ts._core.pooled.learner import Forecasts
from skrvm_ts._core.pooled.model import PooledFit
from skrvm_ts._core.pooled.panel import Targets, last_known, ranges
from skrvm_ts._core.pooled.sampling import block_lengths
from skrvm_ts._core.runtime.jit import Array
from skrvm_ts._time.timeline import Timeline
from skrvm_ts.forecasting._pooled import HolidayDates, Placed, PooledForecaster
from skrvm_ts.forecasting.decomposition import DecompositionForecaster
from skrvm_ts.forecasting.jobs import Failure, for_each_series

_N_JOBS = one_of(None) | Rule(lambda value: isinstance(value, int | np.integer) and value != 0, "a number of jobs")
# Older values add to a decomposition's time, and little to its forecast; less still if the kernel has a panel's.
_LONGEST_ALONE, _LONGEST_IN_A_PANEL = 3000, 600
_MOST_KEPT = 1_000_000  # values, whose decompositions take some 300 MB
_HORIZONS_KEPT = 2  # of forecasts made at `fit`, which are all that is left of the decompositions of a larger panel
_TRIED_SHARE, _FEWEST_TRIED, _MOST_TRIED = 0.15, 20, 400  # of a panel's series, for the weights
_MOST_WINDOWS = 40  # in all, when there are few series
_LEAST_WEIGHT = 0.12  # under this the decompositions would not repay their time
# In a panel of long series, or of very many, they are nearly all of the time. So they must lower the errors by so much:
_LONG_SERIES, _VERY_MANY, _LEAST_GAIN = 400, 5000, 0.03
PRIOR_STRENGTH = 12.0  # errors
_PRIOR_ERRORS = 30.0  # that the kernel regression's own calibration is worth
_CALIBRATED = np.array([0.1, 0.9])  # the quantiles whose coverage sets the width of them all


class _Series(NamedTuple):
    """The end of one series, as its decomposition sees it. Step 0 of its timeline is its first value's."""

    timeline: Timeline
    y: Array
    X: Array

    def rows(self, low: int, high: int) -> tuple[pd.Index | pd.DataFrame, pd.Series]:
        """The arguments of `fit` or `update` for some of its steps."""
        places = self.timeline.series(low, np.arange(low, high))
        return _as_rows(places.index, self.X[places]), pd.Series(self.y[places], places.index)


@public
class AutoForecaster(PooledForecaster):
    """The recommended forecaster, for one series or a panel. It needs no setting, for any frequency or length.

    It blends two forecasts that go wrong in different ways: :class:`DecompositionForecaster`'s, from each series alone,
    and :class:`KernelForecaster`'s, which learns from them all. Both are first tried on the latest values, held out,
    and their errors set the weights and the quantiles. The point forecast is the median or, for lumpy demand, the mean.

    Parameters
    ----------
    horizon : int, optional
        The steps ahead that it learns. By default 6 years, 8 quarters, 18 months, 13 weeks, 4 weeks of days, or 2 days
        of shorter steps. It can still be asked for more. A regressor's values at the other times up to it count too, so
        give them all.
    period : int, optional
        The steps in a season. By default the seasons are read from the index.
    holidays : list of dates, dict of such lists, or str, optional
        Dates, named groups of dates, or a country code such as ``"VN"``. The days around each count too.
    n_jobs : int, optional
        For the work on each series of a panel. It goes through joblib, so ``joblib.parallel_config(backend="dask")``
        spreads it over a cluster.
    assume_contiguous : bool, default=False
        Whether new rows with no times directly follow the training rows.

    Attributes
    ----------
    weights_ : Series
        Of ``DecompositionForecaster`` and ``KernelForecaster``. A series that cannot be decomposed has only the second.
    horizon_, period_ : int
    errors_ : dict
        For each series of a panel whose rows were set aside, the reason. Its forecasts are NaN.
    history_, residuals_, n_observations_
        See :class:`~skrvm_ts.forecasting.Forecaster`. The residuals are in y's units.

    Examples
    --------
    >>> from skrvm_ts import AutoForecaster, load_electrical_equipment
    >>> y = load_electrical_equipment()
    >>> model = AutoForecaster().fit(y.index, y)
    >>> str(model.forecast(12).idxmin().date())
    '2016-08-01'
    >>> model.predict_quantiles(model.future_rows(12), [0.1, 0.5, 0.9]).shape
    (12, 3)
    """

    _kernel_weight: float
    _stretch: float  # of the kernel regression's errors, to those of the blend
    _local_spread_weight: float  # of the decompositions' own quantiles
    _decompositions: list[DecompositionForecaster | None]  # for the series that `fit` saw
    _ahead: Array  # (n_series, n_steps): their next forecasts, if those need no regressors; NaN once out of date
    _skipped: Array  # the values at the start of each series that its decomposition leaves out
    _n_jobs: int | None
    _rules = PooledForecaster._rules | {"n_jobs": _N_JOBS}

    def __init__(
        self,
        horizon: int | None = None,
        period: int | None = None,
        holidays: HolidayDates = None,
        n_jobs: int | None = None,
        *,
        assume_contiguous: bool = False,
    ) -> None:
        self.horizon = horizon
        self.period = period
        self.holidays = holidays
        self.n_jobs = n_jobs
        self.assume_contiguous = assume_contiguous

    @property
    def weights_(self) -> pd.Series:
        self._check_fitted()
        return pd.Series({"DecompositionForecaster": 1 - self._kernel_weight, "KernelForecaster": self._kernel_weight})

    def _learn(self, fit: PooledFit) -> None:
        panel, self._n_jobs = self._panel, self.n_jobs
        longest = _LONGEST_ALONE if len(panel) < _FEWEST_TRIED else _LONGEST_IN_A_PANEL
        cuts = panel.bounds[:-1] + np.maximum(panel.lengths - longest, 0)
        self._skipped = last_known(panel.y)[cuts] - panel.bounds[:-1]
        template = DecompositionForecaster(period=self.period, holidays=self.holidays)
        self._weigh(fit, template)
        # The kernel regression's spread is the better once it has a few thousand values to learn it from.
        self._local_spread_weight = float(np.interp(np.log10(len(panel.y)), [1.7, 2.3, 3.3], [0.9, 0.5, 0]))
        keeps = (panel.lengths - self._skipped).sum() <= _MOST_KEPT
        if not keeps and self.n_features_in_:
            self._kernel_weight, self._stretch = 1.0, 1.0
        ahead = (
            0 if self.n_features_in_ or self._kernel_weight == 1 else self.horizon_ * (1 if keeps else _HORIZONS_KEPT)
        )
        self._decompositions, self._ahead = [], np.full((len(panel), ahead), np.nan)
        if self._kernel_weight < 1:
            work, series = partial(_fit_and_forecast, template, ahead, keeps), map(self._series, range(len(panel)))
            for k, result in enumerate(for_each_series(work, series, len(panel), self._n_jobs, "Fitting")):
                model, self._ahead[k] = (None, np.nan) if isinstance(result, Failure) else result
                self._decompositions.append(model)

    def _weigh(self, fit: PooledFit, template: DecompositionForecaster) -> None:
        """Try both forecasters on the last block of some series, which neither has learned from."""
        panel = self._cleaned.panel
        blocks = np.minimum(block_lengths(panel.lengths, self.horizon_), (panel.lengths - self._skipped) // 3)
        able = np.flatnonzero(panel.lengths - blocks >= 6)
        count = int(np.clip(_TRIED_SHARE * len(panel), _FEWEST_TRIED, _MOST_TRIED))
        tried = np.sort(np.random.default_rng(0).permutation(able)[:count])
        prior = _prior_weight(len(panel.y), panel.X.shape[1])
        self._kernel_weight, self._stretch = prior, 1.0
        if not len(tried):
            return
        blocks = np.minimum(blocks[tried], self.horizon_ * max(_MOST_WINDOWS // len(tried), 1))
        series, into_block = np.repeat(tried, blocks), ranges(0 * blocks, blocks)
        place, start = np.repeat(panel.lengths[tried] - blocks, blocks) + into_block, panel.bounds[series]
        origin = last_known(panel.y)[start + place - into_block % self.horizon_ - 1] - start
        # A forecast across a break is not judged: the kernel regression was shown the series without it.
        is_fair = panel.y[start + origin] == self._panel.y[start + origin]
        actual, X = np.where(is_fair, panel.y[start + place], np.nan), panel.X[start + place]
        targets = Targets(series, origin, place - origin)
        kernel = fit.without_last_blocks.forecast(panel, self._cycles(self._length), targets, _CALIBRATED, X)

        work, items = partial(_roll, template, self.horizon_), zip(map(self._series, tried), blocks)
        results = for_each_series(work, items, len(tried), self._n_jobs, "Weighing")
        local = np.concatenate([np.full(n, np.nan) if isinstance(r, Failure) else r for n, r in zip(blocks, results)])
        scale = mean_changes(panel)[series]
        n_independent = np.count_nonzero(~np.isnan(local + actual)) / np.sqrt(targets.step.max())
        lumpy = self._model.traits.lumpy[series].mean() > 0.5
        best = blend(
            (kernel.point - actual) / scale, (local - actual) / scale, n_independent, prior, PRIOR_STRENGTH, lumpy
        )
        is_long = (panel.lengths - self._skipped).mean() > _LONG_SERIES
        is_slow = len(panel) >= (_FEWEST_TRIED if is_long else _VERY_MANY)
        repays = best.weight <= 1 - _LEAST_WEIGHT and (not is_slow or best.gain < 1 - _LEAST_GAIN)
        self._kernel_weight = best.weight if repays else 1.0
        point = kernel.point + (1 - self._kernel_weight) * np.nan_to_num(local - kernel.point)
        steady = ~self._model.traits.lumpy[series]
        lower, upper = fit.without_last_blocks.moved(kernel, series, point, 1.0)[steady].T
        gain = min(best.gain, 1.0) if self._kernel_weight < 1 else 1.0
        needed = stretch_to_cover(np.ptp(_CALIBRATED), actual[steady], point[steady], lower, upper)
        # One block's errors share its shocks, so however many they are, they have only half the say.
        trust = n_independent / (n_independent + _PRIOR_ERRORS)
        self._stretch = (gain * needed) ** (trust / 2)

    def _series(self, k: int) -> _Series:
        panel, skipped = self._panel, self._skipped[k]
        own = slice(panel.bounds[k] + skipped, panel.bounds[k + 1])
        return _Series(self._timeline.shifted(panel.first[k] + skipped), panel.y[own], panel.X[own])

    def _take_update(self, changed: Array) -> None:
        self._ahead = np.where(np.isin(np.arange(len(self._ahead)), changed)[:, None], np.nan, self._ahead)
        changed = np.intersect1d(changed, self._decomposed)
        items = ((self._decompositions[k], self._series(k)) for k in changed)
        for k, result in zip(changed, for_each_series(_update, items, len(changed), self._n_jobs, "Updating")):
            self._decompositions[k] = None if isinstance(result, Failure) else result

    def _finish(self, rows: Placed, forecasts: Forecasts, levels: Array) -> Forecasts:
        traits, mixes_spreads = self._model.traits.take(rows.series), self._local_spread_weight > 0 and len(levels) > 0
        local = self._local_forecasts(rows, levels if mixes_spreads else levels[:0])
        has_local = np.isfinite(local).all(axis=1)
        point = np.where(
            has_local, local[:, 0] + self._kernel_weight * (forecasts.point - local[:, 0]), forecasts.point
        )
        point = np.maximum(point, traits.least)
        quantiles = self._model.moved(forecasts, rows.series, point, self._stretch)
        if mixes_spreads:  # not for lumpy series: an average of quantiles would have no exact zeros
            mixed = has_local & ~traits.lumpy
            quantiles[mixed] += self._local_spread_weight * (point[:, None] + local[:, 1:] - quantiles)[mixed]
        return Forecasts(point, quantiles)

    def _local_forecasts(self, rows: Placed, levels: Array) -> Array:
        """The decompositions' forecasts, then their quantiles less their median. NaN where there are none."""
        panel, local = self._panel, np.full((len(rows.steps), 1 + len(levels)), np.nan)
        place = rows.steps - panel.first[rows.series]
        ahead = place - panel.lengths[rows.series]
        if not len(levels):
            kept = (rows.series < len(self._ahead)) & (ahead >= 0) & (ahead < self._ahead.shape[1])
            local[kept, 0] = self._ahead[rows.series[kept], ahead[kept]]
        wanted = np.flatnonzero(np.isnan(local[:, 0]) & np.isin(rows.series, self._decomposed))
        wanted = wanted[place[wanted] >= self._skipped[rows.series[wanted]]]
        wanted = wanted[np.argsort(rows.series[wanted], kind="stable")]
        groups = np.split(wanted, np.flatnonzero(np.diff(rows.series[wanted])) + 1) if len(wanted) else []
        items = (
            (self._decompositions[rows.series[own[0]]], _as_rows(self._timeline.times(rows.steps[own]), rows.X[own]))
            for own in groups
        )
        results = for_each_series(partial(_predict, levels), items, len(groups), self._n_jobs, "Forecasting")
        for own, result in zip(groups, results):
            local[own] = np.nan if isinstance(result, Failure) else result
        return local

    @property
    def _decomposed(self) -> Array:
        """The places of the series that have a decomposition."""
        return np.flatnonzero([model is not None for model in self._decompositions])

    def _describe(self) -> dict[str, object]:
        model = " + ".join(f"{weight:.2f} {name}" for name, weight in self.weights_.items())
        return {"model": model, "horizon": self.horizon_, "n_series": len(self._panel)}


def _prior_weight(n_values: int, n_regressors: int) -> float:
    """The kernel regression needs data: it is the weaker on a hundred values, and the stronger on thousands."""
    return float(np.interp(np.log10(n_values), [2, 3, 4], [0.3, 0.55, 0.65]) + 0.15 * (n_regressors > 0))


def _as_rows(times: pd.Index, X: Array) -> pd.Index | pd.DataFrame:
    return pd.DataFrame(X, times) if X.shape[1] else times


def _fit(template: DecompositionForecaster, series: _Series, length: int) -> DecompositionForecaster:
    if series.X.shape[1]:
        return clone(template).on_timeline(series.timeline).fit(*series.rows(0, length))
    return clone(template).fit_steps(series.timeline, series.y[:length])


def _fit_and_forecast(
    template: DecompositionForecaster, ahead: int, keeps: bool, series: _Series
) -> tuple[DecompositionForecaster | None, Array]:
    model, n = _fit(template, series, len(series.y)), len(series.y)
    forecasts = model.predict(series.timeline.times(np.arange(n, n + ahead))) if ahead else np.empty(0)
    return model if keeps else None, np.asarray(forecasts)


def _roll(template: DecompositionForecaster, horizon: int, item: tuple[_Series, int]) -> Array:
    """Forecasts of a series' last values, a horizon at a time, by one fit to those before them."""
    series, block = item
    n = len(series.y)
    model, forecasts = _fit(template, series, n - block), []
    for low in range(n - block, n, horizon):
        steps = np.arange(low, min(low + horizon, n))
        forecasts.append(model.predict(_as_rows(series.timeline.times(steps), np.nan_to_num(series.X[steps]))))
        if low + horizon < n:
            model.update(*series.rows(low, low + horizon))
    return np.concatenate(forecasts)


def _update(item: tuple[DecompositionForecaster, _Series]) -> DecompositionForecaster:
    model, series = item
    return model.update(*series.rows(0, len(series.y)))


def _predict(levels: Array, item: tuple[DecompositionForecaster, pd.Index | pd.DataFrame]) -> Array:
    model, rows = item
    if not len(levels):
        return np.asarray(model.predict(rows))[:, None]
    quantiles = model.predict_quantiles(rows, [0.5, *levels]).to_numpy()
    return np.column_stack([model.predict(rows), quantiles[:, 1:] - quantiles[:, :1]])
