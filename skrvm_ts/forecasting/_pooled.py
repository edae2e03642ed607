"""The base of the forecasters that are built on the pooled model, and so take one series or a panel."""

import copy
import warnings
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import r2_score

from skrvm_ts._base.rules import one_of, whole
from skrvm_ts._base.saving import saved_record
from skrvm_ts._core.pooled.borrowing import with_borrowed_season
from skrvm_ts._core.pooled.closures import is_closed
from skrvm_ts._core.pooled.errors import LEVELS, standard_deviation
from skrvm_ts._core.pooled.learner import Forecasts, WindowLearner
from skrvm_ts._core.pooled.model import PooledFit, PooledModel, fit_pooled, require_memory
from skrvm_ts._core.pooled.panel import Cycles, Panel, Targets, last_known, ranges
from skrvm_ts._core.pooled.profiles import ProfileLearner
from skrvm_ts._core.pooled.regression import KernelBasis
from skrvm_ts._core.pooled.traits import SeriesTraits
from skrvm_ts._core.pooled.views import View
from skrvm_ts._core.pooled.windows import WindowRecipe
from skrvm_ts._core.runtime.jit import Array
from skrvm_ts._core.runtime.memory import require
from skrvm_ts._core.seasonal.gaps import n_known
from skrvm_ts._time.holidays import HOLIDAYS
from skrvm_ts._time.rows import Rows, Table
from skrvm_ts._time.timeline import Timeline, label
from skrvm_ts.forecasting._cleaning import CleanedPanel, Cleaning, clean_panel
from skrvm_ts.forecasting._cycles import CyclePlan, plan_cycles
from skrvm_ts.forecasting._series import SeriesForecaster
from skrvm_ts.forecasting.panels import (
    Errors,
    PanelHistory,
    PanelRows,
    is_panel,
    listed,
    read_panel,
    read_panel_rows,
    read_panel_target,
)

for _record in (Panel, SeriesTraits, View, WindowRecipe, KernelBasis, WindowLearner, ProfileLearner, PooledModel):
    saved_record(_record)

HolidayDates: TypeAlias = str | Iterable[object] | Mapping[str, Iterable[object]] | None

_HORIZONS = {1: 6, 4: 8, 12: 18, 52: 13}  # by period: those of the M4 competition
_LONGEST_DEFAULT_HORIZON = 336
_FORECAST_BYTES, _QUANTILE_BYTES = 200, 40  # at the peak, as measured
_SHOWN_SHARE = 0.8  # of a new series that is scored


class Placed(NamedTuple):
    """Rows to forecast. A series of -1 is one that was set aside."""

    index: pd.Index
    series: Array
    steps: Array
    X: Array


class PooledForecaster(SeriesForecaster):
    """Keeps one series as its base does, or a panel's history, and shows either to the pooled model as a panel."""

    horizon: int | None
    holidays: HolidayDates
    horizon_: int
    errors_: Errors
    _panel_history: PanelHistory | None
    _plan: CyclePlan
    _model: PooledModel
    _rules = SeriesForecaster._rules | {"horizon": one_of(None) | whole(1), "holidays": HOLIDAYS}

    @abstractmethod
    def _learn(self, fit: PooledFit) -> None:
        """The end of `fit`, once the history is kept and the pooled model is fitted."""

    @abstractmethod
    def _take_update(self, changed: Array) -> None:
        """The end of `update`, once the history has new values for the series at these places."""

    @abstractmethod
    def _finish(self, rows: Placed, forecasts: Forecasts, levels: Array) -> Forecasts:
        """The answer for rows of known series, given the pooled model's."""

    def fit(self, X: Table, y: ArrayLike) -> Self:
        """Learn from one series, or from every series of a panel.

        Parameters
        ----------
        X : DataFrame of shape (n_rows, n_features), or Index
            The regressors by time or, with no regressors, the times: ``fit(y.index, y)``. A panel has a MultiIndex,
            whose last level is time and whose other levels name the series.
        y : array-like of shape (n_rows,)
            NaN is a missing value.

        Returns
        -------
        self
        """
        if is_panel(X):
            self._take_panel(X, y)
        else:
            self._take_history(X, y)
            self._panel_history, self.errors_ = None, {}
        panel = self._panel
        n_steps = int((panel.first + panel.lengths).max())
        require_memory(panel, n_steps)
        self._plan = plan_cycles(self._timeline, panel, self.period, self.holidays)
        self.period_ = round(self._plan.periods[0]) if self._plan.periods else 1
        self.horizon_ = self.horizon or _default_horizon(self.period_, self._timeline)
        self._check_reach(self.horizon_)
        cycles = self._cycles(n_steps + self.horizon_)
        fit = fit_pooled(self._cleaned.panel, cycles, self.horizon_)
        self._model = fit.model
        self._learn(fit)
        self.n_observations_ = n_known(panel.y)
        return self

    def update(self, X: Table, y: ArrayLike) -> Self:
        """Take in new or revised observations, keeping the parameters. A panel may gain new series.

        Parameters
        ----------
        X : DataFrame of shape (n_rows, n_features), or Index
        y : array-like of shape (n_rows,)
            As for :meth:`fit`.

        Returns
        -------
        self
        """
        self._check_fitted()
        if self._panel_history is None:
            self._revise(self._read_revision(X, y))
            changed = np.zeros(1, int)
        else:
            rows, cleanings = self._read_panel(X), self._cleaned.cleanings
            history, errors = self._panel_history.updated(rows, read_panel_target(y, rows, X))
            self._keep_panel(history, errors)
            changed = (places := history.find(rows))[places >= 0]
            unchanged = np.setdiff1d(np.arange(len(cleanings)), changed).tolist()
            self._derived["cleaned"] = self._clean({k: cleanings[k] for k in unchanged})
        self._model = self._model.adapted(self._cleaned.panel, self._cycles(1))
        self._take_update(changed)
        self.n_observations_ = n_known(self._panel.y)
        return self

    def score(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The R² of the predictions. Of a series that is new to the model, the last fifth is forecast from the rest.

        So the default ``cv`` of a search, which holds out whole series of a panel, gives honest scores. Rows from
        before a series' training rows cannot be forecast, and are left out.

        Parameters
        ----------
        X : DataFrame of shape (n_rows, n_features), or Index
        y : array-like of shape (n_rows,)
            As for :meth:`fit`.
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
        """
        self._check_fitted()
        if self._panel_history is None:
            return super().score(X, y, sample_weight)
        rows = self._read_panel(X)
        values, by_series = read_panel_target(y, rows, X), pd.Series(rows.times[rows.time]).groupby(rows.series)
        is_early = (by_series.rank() <= np.ceil(_SHOWN_SHARE * by_series.transform("size"))).to_numpy()
        series, steps = self._panel_history.find(rows)[rows.series], self._timeline.locate(rows.times)[0][rows.time]
        shown, has_no_past = is_early & (series < 0), (series >= 0) & (steps < self._panel.first[series])
        scored = ~shown if (shown | has_no_past).all() else ~(shown | has_no_past)
        model = copy.copy(self).update(X[shown], values[shown]) if shown.any() else self
        weights = None if sample_weight is None else np.asarray(sample_weight)[scored]
        return r2_score(values[scored], model.predict(X[scored]), sample_weight=weights)

    def _take_panel(self, X: Table, y: ArrayLike) -> None:
        self._start_fit()
        rows = read_panel_rows(X)
        self._check_columns(X, Rows(rows.X, None), reset=True)
        self._name = getattr(y, "name", None)
        self._keep_panel(*read_panel(rows, read_panel_target(y, rows, X)))

    def _keep_panel(self, history: PanelHistory, errors: Errors) -> None:
        self._panel_history, self._timeline, self._derived = history, history.timeline, {}
        self._length = int(history.last_rows.max()) + 1
        self.errors_ = getattr(self, "errors_", {}) | errors
        if errors:
            warnings.warn(
                f"The rows of {len(errors)} series were set aside; see errors_.\n{listed(errors)}", stacklevel=4
            )

    def _read_panel(self, X: Table) -> PanelRows:
        if not is_panel(X):
            raise ValueError("This model was fitted to a panel. Give X a MultiIndex of the series' names and the time.")
        rows = read_panel_rows(X)
        self._check_columns(X, Rows(rows.X, None))
        return rows

    @property
    def _panel(self) -> Panel:
        def of_one_series() -> Panel:
            first, y, X = self._history()
            return Panel(y, np.where(np.isnan(y)[:, None], np.nan, X), np.array([0, len(y)]), np.array([first]))

        return self._panel_history.panel if self._panel_history else self._remember("panel", of_one_series)

    @property
    def _cleaned(self) -> CleanedPanel:
        """What the pooled model sees."""
        return self._remember("cleaned", lambda: self._clean({}))

    def _clean(self, known: Mapping[int, Cleaning]) -> CleanedPanel:
        cycles = self._cycles(self._length)
        special = np.count_nonzero(cycles.keys[cycles.rare] >= 0, axis=0) > 0
        return clean_panel(self._panel, self.period_, special, known)

    def _cycles(self, n_steps: int) -> Cycles:
        """For at least so many steps."""
        if "cycles" not in self._derived or len(self._derived["cycles"].waves) < n_steps:
            self._derived["cycles"] = self._plan.cycles(self._timeline, n_steps)
        return self._derived["cycles"]

    def _place_rows(self, X: Table) -> Placed:
        if self._panel_history is None:
            rows, steps = self._read(X)
            return Placed(self._times_of(rows, steps), np.zeros(len(steps), int), steps, rows.values)
        panel_rows = self._read_panel(X)
        places = self._panel_history.find(panel_rows)
        if strangers := [name for name in panel_rows.ids[places < 0].tolist() if name not in self.errors_]:
            raise ValueError(
                f"The series {strangers[0]!r} was not in the training rows. Give its values to update first. To "
                "validate on a panel, cut every series at one time, as backtest does."
            )
        series = places[panel_rows.series]
        used = np.bincount(panel_rows.time[series >= 0], minlength=len(panel_rows.times)) > 0
        steps = np.zeros(len(used), np.int64)
        steps[used] = self._timeline.steps(panel_rows.times[used])
        return Placed(panel_rows.index, series, steps[panel_rows.time], panel_rows.X)

    def _forecasts(self, rows: Placed, levels: Array) -> Forecasts:
        """Each row's forecast from the last known value before it."""
        _require_memory_to_forecast(len(rows.steps), len(levels))
        point, quantiles = np.full(len(rows.steps), np.nan), np.full((len(rows.steps), len(levels)), np.nan)
        if not (usable := rows.series >= 0).any():
            return Forecasts(point, quantiles)
        rows, panel = Placed(*(part[usable] for part in rows)), self._cleaned.panel
        place, length = rows.steps - panel.first[rows.series], panel.lengths[rows.series]
        if (lacking := np.isnan(rows.X).any(axis=1) & (place >= length)).any():
            where = label(rows.index[lacking][0])
            raise ValueError(f"A regressor is NaN at {where}. A forecast needs the value of each; fill it in.")
        origin, start = np.clip(place - 1, 0, length - 1), panel.bounds[rows.series]
        if np.isnan(panel.y[start + origin]).any():
            origin = last_known(panel.y)[start + origin] - start
        targets = Targets(rows.series, origin, np.maximum(place - origin, 1))  # the first value stands in for its past
        self._check_reach(int(targets.step.max()))
        cycles = self._cycles(max(int((panel.first[rows.series] + origin + targets.step).max()) + 1, self._length))
        made = self._model.forecast(panel, cycles, targets, levels, np.where(place[:, None] > 0, rows.X, np.nan))
        made = self._finish(
            rows, Forecasts(*(self._cleaned.restore(each, rows.series, place) for each in made)), levels
        )
        if not self.n_features_in_ and len(panel) > 1:
            lent = with_borrowed_season(panel, self._model.traits, cycles, targets, made.point)
            made = made if lent is made.point else Forecasts(lent, self._model.moved(made, rows.series, lent, 1.0))
        point[usable] = np.maximum(made.point, self._model.traits.least[rows.series])
        quantiles[usable] = self._model.possible(made.quantiles, rows.series)
        closed = np.flatnonzero(usable)[is_closed(panel, self._model.traits, cycles, targets)]
        point[closed], quantiles[closed] = 0.0, 0.0
        return Forecasts(point, quantiles)

    def _point(self, X: Table) -> Array:
        return self._forecasts(self._place_rows(X), np.empty(0)).point

    def _std(self, X: Table) -> Array:
        return standard_deviation(self._forecasts(self._place_rows(X), LEVELS).quantiles)

    def _quantiles(self, X: Table, levels: Array) -> tuple[pd.Index, Array]:
        rows = self._place_rows(X)
        return rows.index, self._forecasts(rows, levels).quantiles

    def _future_rows(self, horizon: int, X: Table | None) -> pd.Index | pd.DataFrame:
        if self._panel_history is None:
            return super()._future_rows(horizon, X)
        self._check_reach(horizon)
        _require_memory_to_forecast(horizon * len(self._panel), 0)
        index = self._panel_history.following(horizon)
        if X is None or not self._read_panel(X).X.shape[1]:
            return index
        if not X.index.is_unique:
            raise ValueError(
                f"X has two rows for {X.index[X.index.duplicated()][0]}. Keep one for each series and time."
            )
        return pd.DataFrame(X).set_axis(X.index.set_names(index.names)).reindex(index)

    def _by_time(self, values: Array) -> pd.Series:
        """Something that is known for each value of the history."""
        if self._panel_history is None:
            return self._timeline.series(int(self._panel.first[0]), values)
        return self._panel_history.series(values)

    @property
    def history_(self) -> pd.Series:
        self._check_fitted()
        return self._by_time(self._panel.y).rename(self._name)

    @property
    def residuals_(self) -> pd.Series:
        self._check_fitted()
        panel = self._panel
        series, steps = panel.for_each_value(np.arange(len(panel))), ranges(panel.first, panel.lengths)
        errors = panel.y - self._forecasts(Placed(pd.RangeIndex(len(steps)), series, steps, panel.X), np.empty(0)).point
        errors[panel.bounds[:-1]] = np.nan
        return self._by_time(errors)

    def _target_name(self) -> Hashable:
        return self._name


def _require_memory_to_forecast(n_rows: int, n_levels: int) -> None:
    size = n_rows * (_FORECAST_BYTES + _QUANTILE_BYTES * n_levels)
    require(size, f"Making {n_rows:,} forecasts", "Ask for fewer steps or series at a time.")


def _default_horizon(period: int, timeline: Timeline) -> int:
    """Four weeks of days, two days of shorter steps, and what the competitions ask of longer ones."""
    if 1 <= timeline.scale.step_days < 2:
        return 4 * period if 1 < period <= 7 else 28
    return _HORIZONS.get(period, min(max(2 * period, 6), _LONGEST_DEFAULT_HORIZON))
