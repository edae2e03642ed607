"""Rules by which a day comes back. Each gives every day a whole number, its label; days that share one recur together.

Days are consecutive datetime64[D]. A day that a rule says nothing of has the label NONE.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skrvm_ts._core.runtime.jit import Array
from skrvm_ts._time.calendar import easter_days, later

NONE = -1
_DAY_NAMES = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_MONTH_NAMES = "January February March April May June July August September October November December"
_ORDINALS = ("first", "second", "third", "fourth", "last")
_LAST = _ORDINALS.index("last")
_BEFORE_EASTER, _AFTER_EASTER = 48, 60  # from Carnival Monday to Corpus Christi
_END_OF_MONTH = 3  # days


class Days:
    """The parts of the days' dates, each counted from 0."""

    def __init__(self, days: Array) -> None:
        self.days, self.months = days, days.astype("M8[M]")
        self.month = self.months.astype(int) % 12
        self.of_month = (days - self.months.astype("M8[D]")).astype(int)
        self.to_month_end = (later(self.months, 1).astype("M8[D]") - days).astype(int) - 1
        self.weekday = (days.astype(int) + 3) % 7

    @cached_property
    def since_easter(self) -> Array:
        years = self.days.astype("M8[Y]").astype(int)
        sundays = easter_days(1970 + np.arange(years[0], years[-1] + 1), np.zeros(1, int))
        return (self.days - sundays[years - years[0]]).astype(int)


class Recurrence(NamedTuple):
    labels: Callable[[Days], Array]
    name: Callable[[int], str]  # of a label
    cycle: float  # the days after which a label comes again


def date_label(month: int, day: int) -> int:
    return 31 * (month - 1) + day - 1


def weekday_of_a_month_label(nth: int, weekday: int, month: int) -> int:
    """Monday is weekday 0."""
    return 12 * (7 * (nth - 1) + weekday) + month - 1


def easter_label(days_after: int) -> int:
    return days_after + _BEFORE_EASTER


def _date_name(label: int) -> str:
    return f"{label % 31 + 1} {_MONTH_NAMES.split()[label // 31]}"


def _nth_weekday(days: Days) -> Array:
    return np.where(days.of_month < 7 * _LAST, 7 * (days.of_month // 7) + days.weekday, NONE)


def _last_weekday(days: Days) -> Array:
    return np.where(days.to_month_end < 7, 7 * _LAST + days.weekday, NONE)


def _weekday_name(label: int) -> str:
    return f"{_ORDINALS[label // 7]} {_DAY_NAMES.split()[label % 7]}"


def _in_one_month(weekday_labels: Callable[[Days], Array]) -> Recurrence:
    def labels(days: Days) -> Array:
        own = weekday_labels(days)
        return np.where(own == NONE, NONE, 12 * own + days.month)

    return Recurrence(labels, lambda label: f"{_weekday_name(label // 12)} of {_MONTH_NAMES.split()[label % 12]}", 365)


def _in_every_month(weekday_labels: Callable[[Days], Array]) -> Recurrence:
    return Recurrence(weekday_labels, lambda label: f"{_weekday_name(label)} of the month", 30)


def _month_end(days: Days) -> Array:
    return np.where(days.to_month_end < _END_OF_MONTH, days.to_month_end, NONE)


def _month_end_name(label: int) -> str:
    return "last day of the month" + (f" - {label}" if label else "")


def _first_or_last_working_day(days: Days) -> Array:
    monday, friday, working = days.weekday == 0, days.weekday == 4, days.weekday < 5
    first = working & ((days.of_month == 0) | (monday & (days.of_month < 3)))
    last = working & ((days.to_month_end == 0) | (friday & (days.to_month_end < 3)))
    return np.select([first, last], [0, 1], NONE)


def _fortnight_name(label: int) -> str:
    return f"every other {_DAY_NAMES.split()[label % 7]} ({'AB'[label // 7]})"


def _around_easter(days: Days) -> Array:
    near = (days.since_easter >= -_BEFORE_EASTER) & (days.since_easter <= _AFTER_EASTER)
    return np.where(near, days.since_easter + _BEFORE_EASTER, NONE)


def _easter_name(label: int) -> str:
    offset = label - _BEFORE_EASTER
    known = {-2: "good_friday", -1: "easter_saturday", 0: "easter_sunday", 1: "easter_monday"}
    return known.get(offset, f"easter {offset:+}")


# The names and the labels are part of the saved format.
RECURRENCES = {
    "date": Recurrence(lambda days: 31 * days.month + days.of_month, _date_name, 365),
    "easter": Recurrence(_around_easter, _easter_name, 365),
    "weekday of a month": _in_one_month(_nth_weekday),
    "last weekday of a month": _in_one_month(_last_weekday),
    "day of the month": Recurrence(lambda days: days.of_month, lambda label: f"day {label + 1} of the month", 30),
    "end of the month": Recurrence(_month_end, _month_end_name, 30),
    "working day of the month": Recurrence(
        _first_or_last_working_day, lambda label: f"{('first', 'last')[label]} working day of the month", 30
    ),
    "weekday of the month": _in_every_month(_nth_weekday),
    "last weekday of the month": _in_every_month(_last_weekday),
    "fortnight": Recurrence(lambda days: (days.days.astype(int) + 3) % 14, _fortnight_name, 14),
}
