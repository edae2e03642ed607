"""What recurs on a timeline, as the keys and waves that the pooled model works with."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from skrvm_ts._base.saving import saved_record
from skrvm_ts._core.pooled.blending import mean_changes
from skrvm_ts._core.pooled.panel import Cycles, Panel, ranges
from skrvm_ts._core.runtime.jit import Array
from skrvm_ts._time.candidates import screened_days
from skrvm_ts._time.effects import Calendar, CalendarEffect, window
from skrvm_ts._time.holidays import Holidays, read_holidays
from skrvm_ts._time.recurrences import NONE, RECURRENCES
from skrvm_ts._time.timeline import Timeline

_YEAR = 365.25
_WEEKS_AROUND_A_DAY = 3  # a date's effect is measured from the mean of so many
_RULES_FOR_DAYS = (
    "day of the month",
    "end of the month",
    "date",
    "weekday of a month",
    "last weekday of a month",
    "easter",
)
_RULES_FOR_HOURS = ("date",)  # each has a key for every time of day too, so only the surest is worth its cost
_FEAST_WINDOWS = (-14, -1), (0, 6)  # days, for steps of months


class _Cycle(NamedTuple):
    keys: Array
    width: int
    smoothing: int = 1
    rare: bool = False


@saved_record
@dataclass(frozen=True)
class CyclePlan:
    """The seasons of a fitted model. `days` is the span of its data, which decides what has had time to recur."""

    periods: tuple[float, ...]
    days: float
    holidays: Holidays | None
    feasts: list[object]  # the holidays that move between months
    special_days: list[CalendarEffect]  # those that stood out in the data, the clearest first

    def cycles(self, timeline: Timeline, n_steps: int) -> Cycles:
        steps, step_days = np.arange(n_steps), timeline.scale.step_days
        has_calendar = (self.periods or self.holidays) and _has_dates(timeline)
        calendar = Calendar(timeline, steps, False, self.holidays) if has_calendar else None
        periodic, smooth, waves, year = [], [], [], 0
        for period in self.periods:
            is_year = calendar is not None and abs(_days_in(period, timeline) / _YEAR - 1) < 0.02
            if is_year and step_days < 5:
                year = round(period * 364 / _YEAR) if self.days > 1.1 * _YEAR else 0
                if self.days > 1.5 * _YEAR:
                    weeks = round(period * 7 * _WEEKS_AROUND_A_DAY / _YEAR)
                    smooth.append(_Cycle((steps % period).astype(int), round(period), weeks))
                continue
            phase = (steps + timeline.first) % period
            keys = _weeks_to_new_year(timeline.dates(steps)) if is_year and step_days == 7 else phase.astype(int)
            periodic.append(_Cycle(keys, round(period)))
            if self.days >= 3 * _days_in(period, timeline):
                waves += _waves(phase / period, 1 if timeline.months else 2)
        dated = []
        if calendar is not None and timeline.months:
            effects = [CalendarEffect(rule, rule) for rule in ("working days", "leap day") if self.periods]
            effects += [window(name, *days) for name in self.feasts for days in _FEAST_WINDOWS]
            waves += [calendar.column(effect) for effect in effects]
        elif calendar is not None:
            dated = self._dated_cycles(calendar) + smooth
            if step_days < 5 and self.periods and self.days > 1.5 * _YEAR:
                waves += _waves(calendar.starts.astype(int) / _YEAR, 2)
            if step_days < 5 and self.periods and self.days > 14:
                waves.append(calendar.weekend)
            if self.holidays:
                waves += [calendar.column(CalendarEffect("", "holiday", first=offset)) for offset in (-1, 0, 1)]
        return Cycles(
            _numbered_apart([cycle.keys for cycle in periodic + dated], n_steps),
            np.array([cycle.width for cycle in periodic + dated], np.int64),
            np.array([cycle.smoothing for cycle in periodic + dated], np.int64),
            np.array([cycle.rare for cycle in periodic + dated], bool),
            len(periodic),
            np.array(waves, np.float32).reshape(-1, n_steps).T,
            year,
        )

    def _dated_cycles(self, calendar: Calendar) -> list[_Cycle]:
        """The holidays, and then the days that come back by some rule, such as the fourth Thursday of November."""
        step_days, labels = calendar.step_days, []
        if self.holidays:
            labels.append(_holiday_labels(calendar, [None]))
            if step_days >= 1 and len(self.holidays.days) > 1:
                labels.append(_holiday_labels(calendar, list(self.holidays.days)))
        if self.special_days:
            labels.append(_first_of(calendar, self.special_days))
        if labels and step_days <= 1:  # a day off changes less at a weekend
            labels.append(np.where(labels[-1] == NONE, NONE, 2 * labels[-1] + calendar.weekend))
        n_rare = len(labels)
        if step_days <= 1 and self.periods:
            day = (calendar.starts - calendar.days.days[0]).astype(int)
            rules = [RECURRENCES[name] for name in (_RULES_FOR_DAYS if step_days == 1 else _RULES_FOR_HOURS)]
            labels += [rule.labels(calendar.days)[day] for rule in rules if self.days > 2 * rule.cycle]
        slot = (calendar.time_of_day * calendar.slots + 1e-9).astype(int)
        weeks = _WEEKS_AROUND_A_DAY if step_days >= 1 else 1
        width = max(round(7 * weeks / _days_in(1, calendar.timeline)), 9)
        keys = [np.where(each == NONE, NONE, each * calendar.slots + slot) for each in labels]
        return [_Cycle(own, width, rare=k < n_rare) for k, own in enumerate(keys)]


def plan_cycles(timeline: Timeline, panel: Panel, period: float | None, holidays: object) -> CyclePlan:
    """The calendar's seasons, unless a period is stated that is not its shortest."""
    periods, n_steps = timeline.periods(), int((panel.first + panel.lengths).max())
    if period is not None and not (periods and round(timeline.in_steps(period)) == round(periods[0])):
        periods = (timeline.in_steps(period),)
    named, feasts = read_holidays(holidays, timeline, n_steps), []
    if named and timeline.months:
        span = Calendar(timeline, np.array([0, n_steps - 1]), False, named)
        feasts = named.moving_feasts(span.starts[0], span.ends[1])
    periods, special_days = tuple(p for p in periods if p > 1), []
    if (periods or named) and not timeline.months and _has_dates(timeline):
        calendar = Calendar(timeline, np.arange(n_steps), False, named)
        screened = screened_days(calendar, _common_movement(panel, n_steps), bool(periods))
        special_days = [each.effect for each in screened]
    return CyclePlan(periods, _days_in(n_steps, timeline), named, feasts, special_days)


def _has_dates(timeline: Timeline) -> bool:
    return timeline.scale.step_days > 0 and timeline.dates(np.zeros(1, int)) is not None


def _common_movement(panel: Panel, n_steps: int) -> Array:
    """At each step, the mean of the series, each about its own mean and in its own changes. NaN if none is known."""
    known = ~np.isnan(panel.y)
    means = panel.sums(np.nan_to_num(panel.y)) / panel.sums(known)
    standard = np.nan_to_num((panel.y - panel.for_each_value(means)) / panel.for_each_value(mean_changes(panel)))
    steps = ranges(panel.first, panel.lengths)
    counts = np.bincount(steps, known, n_steps)
    return np.bincount(steps, standard, n_steps) / np.where(counts > 0, counts, np.nan)


def _days_in(n_steps: float, timeline: Timeline) -> float:
    """Closed times included. Zero if the steps have no length."""
    counts = n_steps if timeline.opening is None else n_steps * timeline.opening.cycle / len(timeline.opening.slots)
    return counts * timeline.scale.step_days


def _weeks_to_new_year(dates: pd.DatetimeIndex) -> Array:
    """Counted backwards, so that the weeks around Christmas keep their keys."""
    return np.minimum(np.asarray(365 + dates.is_leap_year - dates.day_of_year) // 7, 51)


def _holiday_labels(calendar: Calendar, names: list[object]) -> Array:
    """One for each name, and others for the steps before and after it. The holiday's own label prevails."""
    offsets = np.array([0, 1, -1]) * max(round(calendar.step_days), 1)
    return _first_of(calendar, [CalendarEffect("", "holiday", name, days) for days in offsets for name in names])


def _first_of(calendar: Calendar, effects: list[CalendarEffect]) -> Array:
    """For each step, the place of the first effect that falls in it."""
    labels = np.full(len(calendar.steps), NONE)
    for k, effect in enumerate(effects):
        labels[(labels == NONE) & (calendar.column(effect) > 0)] = k
    return labels


def _waves(turns: Array, n_harmonics: int) -> list[Array]:
    return [wave(2 * np.pi * k * turns) for k in range(1, n_harmonics + 1) for wave in (np.sin, np.cos)]


def _numbered_apart(keys: list[Array], n_steps: int) -> Array:
    """Each cycle's keys, moved past those of the cycles before it."""
    numbered, taken = np.empty((len(keys), n_steps), np.int32), 0
    for row, key in zip(numbered, keys):
        row[:] = np.where(key == NONE, -1, key + taken)
        taken = max(taken, row.max() + 1)
    return numbered
