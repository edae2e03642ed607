"""Which of the calendar's effects are worth offering to a model, and the t value that each then needs.

A series of days has some two thousand candidates, too many to filter. So each is first screened on how its days stand
out from their neighbours. One day counts only so far, which tells what recurs from what happened once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from skrvm_ts._core.runtime.jit import Array
from skrvm_ts._time.effects import WEEKDAYS_OFF, Calendar, CalendarEffect, window
from skrvm_ts._time.recurrences import RECURRENCES, date_label, easter_label, weekday_of_a_month_label

# The more candidates of a kind, the more each must show, so that about one series in a hundred gets a false one.
EXPECTED_T = 2.8  # trading days, Easter in months, and the user's holidays and regressors
_FAMILIAR_T = 3.4  # a few well-known days, and variants of an expected effect
_MONTHLY_T = 4.0
_YEARLY_T = 4.6
_SCREEN_SHARE = 0.85  # of that t value, which the rougher screen asks for; all of it where a day has many steps
_FEW_HOLIDAYS = 3  # names: more are a country's whole calendar, of which few matter
_ONE_DAY = 3.5  # the most that one day counts, in standard deviations
_RARE = 0.01  # if fewer days than this share are extreme, two on one date are no coincidence
_LONGEST_STEP, _SHORTEST_SPAN = 16, 75  # days, of a series in which single days can be told
_NEIGHBOURS = 7  # on each side
_MOST_EFFECTS = 80
_MOST_VALUES = 4_000_000  # in the columns of their variants

_THANKSGIVING = weekday_of_a_month_label(nth=4, weekday=3, month=11)
_FAMILIAR = {
    ("date", date_label(12, 25), 0),
    ("date", date_label(1, 1), 0),
    *(("easter", easter_label(day), 0) for day in (-2, -1, 0, 1)),
    *(("weekday of a month", _THANKSGIVING, day) for day in (0, 1)),
}
_FAMILIAR_DAYS = {("date", date_label(12, day), 0) for day in (24, 26, 31)}
_FAMILIAR_WEEKS = {("date", date_label(12, 18), 0), ("easter", easter_label(-7), 0)}


class Candidate(NamedTuple):
    effect: CalendarEffect
    t_value: float


def expected_effects(calendar: Calendar, own_calendar: bool) -> list[Candidate]:
    """Those that are always offered. Without `own_calendar`, only the user's holidays."""
    effects = calendar.month_effects() if own_calendar else []
    names = list(calendar.holidays.days) if calendar.holidays else []
    if len(names) > 1:
        effects.append(WEEKDAYS_OFF if calendar.months else CalendarEffect("holidays", "holiday"))
    named = [CalendarEffect(name, "holiday", name) for name in names]
    many = len(names) > _FEW_HOLIDAYS
    if calendar.months and many:  # a feast's days have a name each, and would crowd out its windows
        named = []
    elif calendar.months:  # one that always falls in the same month is the season's
        year = max(12 // calendar.months, 1)
        named = [effect for effect in named if ((days := calendar.column(effect))[year:] != days[:-year]).any()]
    return [Candidate(effect, EXPECTED_T) for effect in effects] + [
        Candidate(effect, _FAMILIAR_T if many else EXPECTED_T) for effect in named
    ]


def easter_days(calendar: Calendar) -> list[CalendarEffect]:
    """Good Friday to Easter Monday, for steps under a month."""
    labels = [] if calendar.months else [easter_label(day) for day in (-2, -1, 0, 1)]
    return [CalendarEffect(RECURRENCES["easter"].name(label), "easter", label) for label in labels]


def candidate_effects(calendar: Calendar, y: Array, own_calendar: bool) -> list[Candidate]:
    """For a series on the calendar's steps, with its parts adding up."""
    expected = expected_effects(calendar, own_calendar)
    if calendar.months or calendar.step_days > _LONGEST_STEP:
        windows = [each for sides in calendar.holiday_windows().values() for side in sides.values() for each in side]
        return expected + [Candidate(effect, _FAMILIAR_T) for effect in windows]
    if not (plain := expected + screened_days(calendar, y, own_calendar)):
        return []
    profiles = _profiles(calendar, y)
    variants = [
        Candidate(replace(effect, name=f"{effect.name}: {name}", profile=profile), min(t_value, _FAMILIAR_T))
        for effect, t_value in plain
        for name, profile in profiles.items()
    ]
    return plain + variants[: min(max(_MOST_VALUES // len(y), len(profiles)), 2 * _MOST_EFFECTS)]


def screened_days(calendar: Calendar, y: Array, own_calendar: bool = True) -> list[Candidate]:
    """The recurring days, and those around the holidays, that stand out in a series. The clearest come first."""
    span = int((calendar.ends[-1] - calendar.starts[0]).astype(int))
    if calendar.step_days > _LONGEST_STEP or not (calendar.holidays or (own_calendar and span >= _SHORTEST_SPAN)):
        return []
    scores = _scores_by_day(calendar, y)
    screened = [*_around_holidays(calendar, scores), *(_recurring(calendar, scores, span) if own_calendar else ())]
    screened.sort(key=lambda pair: pair[1].t_value - abs(pair[0]))
    return _distinct(calendar, [candidate for _, candidate in screened[: 3 * _MOST_EFFECTS]])[:_MOST_EFFECTS]


def families_of(sources: Sequence[object]) -> tuple[list[int], ...]:
    """The places of the trading days, and those of each holiday's windows."""
    families: dict[object, list[int]] = {}
    for k, source in enumerate(sources):
        if isinstance(source, CalendarEffect) and source.profile is None:
            if source.rule in ("weekday", "working days", "leap day"):
                families.setdefault(None, []).append(k)
            elif source.rule == "window":
                families.setdefault((source.key,), []).append(k)
    return tuple(families.values())


def _scores_by_day(calendar: Calendar, y: Array) -> Array:
    """For each of the calendar's days, how far it stands out, in standard deviations; NaN if it has no value."""
    known = np.flatnonzero(y == y)
    first_days, values = (calendar.starts[known] - calendar.days.days[0]).astype(int), y[known]
    if calendar.step_days < 1:
        slots = calendar.slot[known]
        values = values - _means(slots, values)[slots]
        first_days, day = np.unique(first_days, return_inverse=True)
        values = _means(day, values)
    weekdays = calendar.days.weekday[first_days]
    ring = np.arange(2 * _NEIGHBOURS + 1) != _NEIGHBOURS
    if calendar.step_days < 7:
        swings = values - median_filter(values, 2 * _NEIGHBOURS + 1, mode="mirror")
        values = values - _means(weekdays, swings)[weekdays]
        errors = values - median_filter(values, footprint=ring, mode="mirror")
        for weekday in np.unique(weekdays):
            errors[weekdays == weekday] -= np.median(errors[weekdays == weekday])
    else:
        errors = values - median_filter(values, footprint=ring[3:-3], mode="mirror")
    # The quantile keeps a series of lumps from seeming extreme all the time.
    spread = max(1.25 * np.abs(errors).mean(), np.quantile(np.abs(errors), 0.95) / 1.96, 1e-9 * np.ptp(values), 1e-300)
    scores, lengths = np.full(len(calendar.days.days), np.nan), (calendar.ends - calendar.starts).astype(int)
    lengths = lengths[known] if calendar.step_days >= 1 else np.ones(len(errors), int)
    for day_in_step in range(lengths.max()):
        scores[(first_days + day_in_step)[lengths > day_in_step]] = errors[lengths > day_in_step] / spread
    return scores.clip(-_ONE_DAY, _ONE_DAY)


def _means(groups: Array, values: Array) -> Array:
    return np.bincount(groups, values) / np.maximum(np.bincount(groups), 1)


def _recurring(calendar: Calendar, scores: Array, span: int) -> Iterator[tuple[float, Candidate]]:
    """The calendar's own candidates that pass the screen, each with its statistic."""
    seen, weekly = np.flatnonzero(scores == scores), calendar.step_days >= 7
    share = 1.0 if calendar.step_days < 1 else _SCREEN_SHARE
    least = 2 if np.mean(np.abs(scores[seen]) >= _ONE_DAY) < _RARE else 3
    familiar = _FAMILIAR | (_FAMILIAR_WEEKS if weekly else _FAMILIAR_DAYS)
    for rule, recurrence in RECURRENCES.items():
        if span < recurrence.cycle:
            continue
        labels = calendar.labels(rule)
        for offset in (0, 1, -1) if "weekday of a month" in rule else (0,):
            own = labels[seen - offset] + 1  # so that the days with no label are counted apart
            counts = np.bincount(own)[1:]
            statistics = np.bincount(own, scores[seen])[1:] / np.sqrt(np.maximum(counts, 1))
            for label in np.flatnonzero(np.abs(statistics) > _SCREEN_SHARE * _FAMILIAR_T).tolist():
                is_familiar = (rule, label, offset) in familiar
                t_value = _FAMILIAR_T if is_familiar else _MONTHLY_T if recurrence.cycle < 365 else _YEARLY_T
                if is_familiar or (counts[label] >= least and abs(statistics[label]) > share * t_value):
                    name = recurrence.name(label) + (f" [{offset:+}]" if offset else "")
                    yield statistics[label], Candidate(CalendarEffect(name, rule, label, offset, offset), t_value)


def _around_holidays(calendar: Calendar, scores: Array) -> Iterator[tuple[float, Candidate]]:
    """The days, and the runs of days, before and after the user's holidays that pass the screen."""
    if calendar.holidays is None:
        return
    names, weekly = list(calendar.holidays.days), calendar.step_days >= 7
    offsets = (-14, -7, 7, 14) if weekly else (-3, -2, -1, 1, 2, 3)
    effects = [
        CalendarEffect(f"{'holidays' if name is None else name} [{offset:+}]", "holiday", name, offset, offset)
        for name in ([None, *names] if len(names) > 1 else names)
        for offset in offsets
    ]
    runs = () if weekly else ((-14, -8), (-7, -4), (-7, -1), (1, 7), (4, 7), (8, 14))
    for effect in effects + [window(name, *run) for name in names if name in calendar.holidays.starts for run in runs]:
        days = (calendar.days_of(effect) - calendar.days.days[0]).astype(int)
        own = scores[days[(days >= 0) & (days < len(scores))]]
        own = own[own == own]
        if len(own) > 1 and abs(statistic := own.sum() / np.sqrt(len(own))) > _SCREEN_SHARE * _FAMILIAR_T:
            yield statistic, Candidate(effect, _MONTHLY_T if len(names) > _FEW_HOLIDAYS else _FAMILIAR_T)


def _distinct(calendar: Calendar, candidates: list[Candidate]) -> list[Candidate]:
    """One of each set that the steps cannot tell apart, such as the dates that have always fallen in one week.

    It is the likeliest, and of several dates the middle one, which will be right the longest.
    """
    alike: dict[bytes, list[Candidate]] = {}
    for candidate in candidates:
        alike.setdefault(calendar.column(candidate.effect).nonzero()[0].tobytes(), []).append(candidate)
    chosen = []
    for group in alike.values():
        best = [each for each in group if (each.t_value, each.effect.rule) == (group[0].t_value, group[0].effect.rule)]
        chosen.append(best[(len(best) - 1) // 2])
    return chosen


def _profiles(calendar: Calendar, y: Array) -> dict[str, Array]:
    """How a day's effect may differ from the same at every step."""
    slots, profiles = calendar.slots, {}
    has_weekends = calendar.step_days <= 1 and calendar.weekend.any()
    if has_weekends:
        profiles["at weekends"] = np.outer([0.0, 1.0], np.ones(slots))
    if slots == 1:
        return profiles
    known = y == y
    usual, weekdays = np.zeros((7, slots)), (calendar.starts[known].astype(int) + 3) % 7
    means = _means(weekdays * slots + calendar.slot[known], y[known] - y[known].mean())
    usual.flat[: len(means)] = means
    working, sunday = usual[:5].mean(axis=0), usual[6]
    profiles["daily shape"] = np.array([working - working.mean(), sunday - sunday.mean()])
    if has_weekends:
        profiles["like a Sunday"] = np.array([sunday - working, np.zeros(slots)])
    phase = 2 * np.pi * np.arange(slots) / slots
    for harmonic in range(1, min(2, (slots - 1) // 2) + 1):
        profiles[f"cosine {harmonic}"] = np.tile(np.cos(harmonic * phase), (2, 1))
        profiles[f"sine {harmonic}"] = np.tile(np.sin(harmonic * phase), (2, 1))
    return {name: profile / np.abs(profile).max() for name, profile in profiles.items() if profile.any()}
