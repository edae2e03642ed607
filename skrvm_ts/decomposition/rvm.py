"""The sparse Bayesian decomposer."""

from typing import Any

import numpy as np
import pandas as pd

from skrvm_ts._base.estimator import public
from skrvm_ts._base.rules import FLAG, Rule
from skrvm_ts._core.runtime.jit import Array
from skrvm_ts._core.seasonal.gaps import n_known
from skrvm_ts._core.structural.decomposition import decompose, decompose_again
from skrvm_ts._core.structural.problem import Candidates, Observed
from skrvm_ts._time.candidates import EXPECTED_T, candidate_effects, easter_days, expected_effects, families_of
from skrvm_ts._time.effects import Calendar
from skrvm_ts._time.estimator import PERIODS
from skrvm_ts.decomposition._base import Decomposer
from skrvm_ts.decomposition._effects import opens_its_step
from skrvm_ts.decomposition._parts import Components, Container
from skrvm_ts.decomposition._regression import RegressionMixin
from skrvm_ts.decomposition._rvm_split import RVMDetails, assemble, project
from skrvm_ts.decomposition._split import Event, GriddedSeries, Split
from skrvm_ts.decomposition._terms import Columns, Source, Term

_LONGER_FROM = 1.1  # the cycles of a longer period from which it is tried; fewer give nothing to check it against


@public
class RVMDecomposer(RegressionMixin):
    """One sparse Bayesian model of trend, seasons, calendar, outliers and breaks, with nothing to tune.

    The evidence sets how smooth the trend is and how fast the season moves. A spike, a level shift, a change of slope,
    a calendar effect or a whole season enters only if the evidence wants it. Missing values are left out, not filled.

    Parameters
    ----------
    period : number or tuple of numbers, optional
        Periods may be fractional, and 1 means no season. By default the index gives them, and a longer one is tried
        too if the series outlasts it: 7 and 365.25 for days, 48 and 336 for half-hours.
    calendar : bool, default=True
        Whether to try the calendar's own effects, when the rows have dates. For months and quarters those are trading
        days, the leap day and Easter. For shorter steps they are whatever recurs: a date, a weekday of a month, a day
        of the month, the month's end, a day near Easter, or the week that holds one.
    holidays : list of dates, dict of such lists, or str, optional
        Each list is a candidate effect, and so are the days before and after it. Include the dates that you will
        transform or forecast. A country's code, such as ``"VN"`` or ``"US-CA"``, gives its public holidays.
    regressors : Series or DataFrame, optional
        More candidates, indexed by time.
    regressor_components : "seasonal", "trend", "remainder" or a dict of them by name, default="seasonal"
        Where each regressor's effect belongs. Only a seasonal one leaves the adjusted series.
    events : dict, optional
        What is known to have happened, such as ``{"2020-04": "outlier", ("2008-09", "2009-03"): "ramp"}``. The other
        kinds are "temporary change", "level shift" and "slope change". Events stay in the adjusted series. One
        that is dated ahead waits for `update` to reach it; one from before the series gets a warning.
    critical_value : float, optional
        The t value from which an event is found. By default 3.1 to 3.5 by its kind, and more past 200 steps.
    min_cycles : 1 or 2, default=2
        The full periods that the series must span. Between one and two, the last cycle's shape is used, shrunk.
    model, source, output, assume_contiguous, force_totals, n_jobs
        See :class:`~skrvm_ts.decomposition.Decomposer`. A multiplicative series is modelled in logs.

    Attributes
    ----------
    outliers_ : DataFrame
        The events by time, found and declared: kind, size (in logs if multiplicative) and t value.
    effects_ : Series or DataFrame
        The coefficients of the calendar effects, holidays and regressors that were kept.
    effects_table_ : DataFrame
        The same, with their standard errors and t values.
    trend_std_, seasonal_std_, adjusted_std_
        Standard errors, in the units of ``trend_``, ``seasonal_`` and ``adjusted_``.

    Examples
    --------
    >>> from skrvm_ts import RVMDecomposer, load_electrical_equipment
    >>> y = load_electrical_equipment()
    >>> y["2003-06":] += 15
    >>> RVMDecomposer().fit(y).outliers_.loc["2003-06-01", "kind"]
    'level shift'
    """

    _own_calendar: bool
    _longer_periods: tuple[float, ...]  # those that the calendar suggests besides the first
    _rules = (
        Decomposer._rules
        | RegressionMixin._rules
        | {"period": PERIODS, "calendar": FLAG, "min_cycles": Rule(lambda value: value in (1, 2), "1 or 2")}
    )
    _takes_gaps = True

    def __init__(
        self,
        period: float | tuple[float, ...] | None = None,
        *,
        calendar: bool = True,
        holidays: Any = None,
        regressors: pd.Series | pd.DataFrame | None = None,
        regressor_components: str | dict[Any, str] = "seasonal",
        events: Any = None,
        critical_value: float | None = None,
        min_cycles: int = 2,
        model: str = "auto",
        source: str = "auto",
        output: str = "auto",
        assume_contiguous: bool = False,
        force_totals: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.period = period
        self.calendar = calendar
        self.holidays = holidays
        self.regressors = regressors
        self.regressor_components = regressor_components
        self.events = events
        self.critical_value = critical_value
        self.min_cycles = min_cycles
        self.model = model
        self.source = source
        self.output = output
        self.assume_contiguous = assume_contiguous
        self.force_totals = force_totals
        self.n_jobs = n_jobs

    def _store_settings(self) -> None:
        super()._store_settings()
        self._own_calendar = self.calendar
        self._longer_periods = self._timeline.periods()[1:] if self.period is None else ()

    def _periods(self) -> tuple[float, ...]:
        return self._stated_periods()

    def _least_cycles(self) -> int:
        return self.min_cycles

    def _split(self, series: GriddedSeries) -> Split[RVMDetails]:
        y, steps = series.values, np.arange(len(series.values))
        dated = series.timeline.days(steps[:1]) is not None
        by_start = dated and opens_its_step(series, lambda by_start: self._expected_rows(series, by_start))
        columns = self._columns(series, by_start)

        effects = candidate_effects(columns.calendar, y, self._own_calendar) if dated else []
        offered: list[tuple[Source, float]] = [(event, 0.0) for event in self._declared_events(series)]
        offered += [(name, EXPECTED_T) for name in self._regressors.names] if self._regressors else []
        offered += effects
        rows = columns.rows([source for source, _ in offered])
        known = rows[:, y == y]
        centres, sizes = known.mean(axis=1), np.ptp(known, axis=1)
        varying = np.flatnonzero(sizes > 1e-12 * np.abs(centres))
        thresholds = np.array([offered[k][1] ** 2 for k in varying])
        families = families_of([offered[k][0] for k in varying])
        candidates = Candidates((rows[varying] - centres[varying, None]) / sizes[varying, None], thresholds, families)

        wall_clock = series.timeline.goes_by_wall_clock(steps, y)
        longer = [period for period in self._longer_periods if _LONGER_FROM * period <= n_known(y)]
        periods = tuple(sorted({period for period in (*series.periods, *longer) if period > 1}))
        observed = Observed(y, series.timeline.clock(steps, wall_clock), candidates)
        found = decompose(observed, periods, self._critical_value)

        kept = varying[found.kept]
        terms = [Term(offered[k][0], columns.part(offered[k][0]), centres[k], sizes[k], np.nan) for k in kept]
        return assemble(series, found, terms, rows[kept], by_start, wall_clock)

    def _split_again(self, series: GriddedSeries, review: Split[RVMDetails]) -> Split[RVMDetails]:
        details = review.details
        if details.model is None:  # saved before models were kept
            details = self._split(series.with_values(series.values[: len(review)])).details
        assert details.model is not None
        columns, terms = self._columns(series, details.by_start), list(details.terms)
        had = [term.source for term in terms if isinstance(term.source, Event)]
        had_keys = {(event.kind, event.start, event.end) for event in had}
        for event in self._declared_events(series):
            if (event.kind, event.start, event.end) not in had_keys:
                terms.append(Term(event, columns.part(event), 0.0, 1.0, np.nan))
        rows = columns.rows([term.source for term in terms])
        centres, sizes = np.reshape([(term.centre, term.size) for term in terms], (-1, 2)).T
        candidates = Candidates((rows - centres[:, None]) / sizes[:, None], np.zeros(len(terms)))
        clock = series.timeline.clock(columns.steps, details.wall_clock)
        found = decompose_again(Observed(series.values, clock, candidates), details.model)
        return assemble(series, found, terms, rows, details.by_start, details.wall_clock)

    def _columns(self, series: GriddedSeries, by_start: bool) -> Columns:
        steps, known = np.arange(len(series.values)), series.values == series.values
        return Columns(series.timeline, steps, series.periods[0], by_start, self._holidays, self._regressors, known)

    def _expected_rows(self, series: GriddedSeries, by_start: bool) -> list[Array]:
        calendar = Calendar(series.timeline, np.arange(len(series.values)), by_start, self._holidays)
        effects = [each.effect for each in expected_effects(calendar, self._own_calendar)]
        return [calendar.column(effect) for effect in effects + easter_days(calendar) * self._own_calendar]

    def _project(self, split: Split[RVMDetails], steps: Array) -> Components:
        timeline, by_start = self._timeline.shifted(split.first), split.details.by_start
        return project(split, Columns(timeline, steps, split.periods[0], by_start, self._holidays, self._regressors))

    def _standard_errors(self, of_trend: bool, values: Container) -> Container:
        errors = np.full((len(self._steps), len(self.splits_)), np.nan)
        for k, split in self._good_splits():
            errors[:, k] = self._at_rows(split, split.details.trend_std if of_trend else split.details.seasonal_std)
        return self._rows.wrap(errors * np.where(self._multiplicative, np.asarray(values).reshape(errors.shape), 1))

    @property
    def trend_std_(self) -> Container:
        return self._standard_errors(of_trend=True, values=self.trend_)

    @property
    def seasonal_std_(self) -> Container:
        return self._standard_errors(of_trend=False, values=self.seasonal_)

    @property
    def adjusted_std_(self) -> Container:
        return self._standard_errors(of_trend=False, values=self.adjusted_)
