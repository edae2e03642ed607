"""The regular grid that a pandas index lies on: times to whole steps and back, and the seasons that it implies."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ._core.calendar import later
from ._core.jit import Array

MAX_STEPS = 20_000_000
_DAY = pd.Timedelta(days=1)
_YEAR = 365.25
_FIRST_WEEKDAY, _LAST_WEEKDAY = -1, -2


@dataclass(frozen=True)
class Timeline:
    """Step k is `k * stride` units after `start`. Its fields are plain data, and are what an estimator saves.

    `unit` is "number", "period", "tick" (elapsed time), "day" (on the wall clock), "weekday", "month", or "offset" for
    any other pandas frequency. Months fall on `day`, or on their last day if that is sooner.
    """

    start: pd.Index  # of one time; it also carries the type, the zone and the name
    unit: str
    stride: int = 1
    day: int = 0
    freq: Any = None

    def steps(self, index: pd.Index) -> Array:
        """The step of each time. Raises an error for the first that is off the grid."""
        index = self._like_start(index)
        steps, on_grid = self._locate(index)
        if not on_grid.all():
            hint = ', as with to_period("M")' if self.unit == "month" else ""
            raise ValueError(
                f"The time {label(index[~on_grid].min())} is off the grid of the others ({self}). "
                f"Correct or drop that row, or make the times regular{hint}."
            )
        return steps

    def times(self, steps: Array) -> pd.Index:
        start, counts = self.start, np.asarray(steps) * self.stride
        if self.unit == "number":
            return pd.Index(start[0] + counts, name=start.name)
        if self.unit == "period":
            return pd.PeriodIndex.from_ordinals(start.asi8[0] + counts, freq=start.freq, name=start.name)
        if self.unit == "tick":
            return start.repeat(len(counts)) + counts.astype(f"m8[{start.unit}]")
        if self.unit == "offset":
            low = counts.min(initial=0)
            return pd.date_range(start[0] + low * self.freq, periods=counts.max(initial=0) - low + 1, freq=self.freq)[
                counts - low
            ].rename(start.name)
        wall = _wall(start)[0]
        date = wall.astype("M8[D]")
        if self.unit == "month":
            dates = _day_of(later(wall.astype("M8[M]"), counts), self.day)
        else:
            dates = later(date, counts) if self.unit == "day" else np.busday_offset(date, counts)
        index = pd.DatetimeIndex(dates + (wall - date), name=start.name)
        return index if start.tz is None else index.tz_localize(start.tz, np.ones(len(index), bool), "shift_forward")

    def span(self, first: int, count: int) -> pd.Index:
        """Consecutive times, with their frequency."""
        index = self.times(np.arange(first, first + count))
        if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
            return type(index)(index, freq=self.freq or "infer")
        return index

    def shifted(self, steps: int) -> "Timeline":
        return replace(self, start=self.times(np.array([steps]))) if steps else self

    def dates(self, steps: Array) -> pd.DatetimeIndex | None:
        """The steps on the calendar, if the times are dates or periods."""
        times = self.times(steps)
        if isinstance(times, pd.PeriodIndex):
            return times.to_timestamp()
        return times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else None

    @property
    def months(self) -> int:
        """The months in a step, or 0 if that is not a whole number."""
        if self.unit == "period":
            return {"M": 1, "Q": 3, "Y": 12}.get(self.start.freq.rule_code[0], 0) * self.stride
        return self.stride if self.unit == "month" else 0

    @property
    def counts_rows(self) -> bool:
        """Whether the times are mere row numbers."""
        return self.unit == "number" and self.stride == 1 and self.start[0] == 0

    def periods(self) -> tuple[float, ...]:
        """The steps in each season that the calendar suggests, shortest first. Empty if it suggests nothing."""
        if self.unit == "number":
            return (1,) if 1500 <= self.start[0] <= 2200 and self.stride == 1 else ()  # years
        if self.months:
            return (12 // self.months if 12 % self.months == 0 else 1,)
        if self.unit == "weekday":
            return (5, _YEAR * 5 / 7)
        if self.unit == "offset":
            per_year = len(pd.date_range(self.start[0], self.start[0] + 1461 * _DAY, freq=self.freq)) / 4
            return (5, per_year) if 200 < per_year < 270 else (round(per_year),) if per_year < 60 else ()
        ends = self.times(np.arange(2))
        ends = ends.to_timestamp() if self.unit == "period" else ends
        days = self.stride if self.unit == "day" else (ends[1] - ends[0]) / _DAY
        cycles = (1 / 1440, 1 / 24) if days < 1 / 1440 else (1, 7) if days < 1 else (7, _YEAR)
        counts = [round(cycle / days, 6) for cycle in cycles]
        return tuple(int(count) if count % 1 == 0 else count for count in counts if count >= 2) or (1,)

    def __str__(self) -> str:
        return ", ".join(map(label, self.times(np.arange(3)))) + ", ..."

    def _like_start(self, index: pd.Index) -> pd.Index:
        start = self.start
        if isinstance(start, pd.DatetimeIndex) and isinstance(index, pd.DatetimeIndex):
            if (start.tz is None) == (index.tz is None):
                return index if start.tz is None else index.tz_convert(start.tz)
        elif index.dtype == start.dtype or (start.dtype.kind in "im" and index.dtype.kind == start.dtype.kind):
            return index
        raise ValueError(
            f"These rows have times of type {index.dtype}, and the training rows had {start.dtype}. Give times of the "
            "same kind. If a step of a Pipeline lost the index, use set_output(transform='pandas')."
        )

    def _locate(self, index: pd.Index) -> tuple[Array, Array]:
        """The nearest step at or before each time, and whether it is exactly there."""
        exact: Any = True
        if self.unit == "offset":
            first = min(index.min(), self.start[0])
            back = len(pd.date_range(first, self.start[0], freq=self.freq)) - 1
            places = pd.date_range(self.start[0] - back * self.freq, index.max(), freq=self.freq).get_indexer(index)
            return places - back, places >= 0
        if self.unit == "tick":
            ticks = index.as_unit(self.start.unit)
            exact = ticks == index
            counts = ticks.asi8 - self.start.asi8[0]
        else:
            counts = self._count(index) - self._count(self.start)[0]
        steps, rest = np.divmod(counts, self.stride)
        if self.unit in ("day", "weekday", "month"):
            exact = self.times(steps).array == index.array
        return steps, exact & (rest == 0)

    def _count(self, index: pd.Index) -> Array:
        """Whole units since some origin."""
        if self.unit == "number":
            return index.to_numpy()
        if self.unit in ("period", "tick"):
            return index.asi8
        if self.unit == "weekday":
            return np.busday_count(np.datetime64(0, "D"), _wall(index).astype("M8[D]"))
        return _wall(index).astype("M8[M]" if self.unit == "month" else "M8[D]").astype(int)


def find_timeline(index: pd.Index) -> tuple[Timeline, Array]:
    """The coarsest grid that holds the times, which may be in any order and have gaps, and their steps on it."""
    if (regular := _stated_timeline(index)) is not None:
        return regular, np.arange(len(index))
    ordered = index if index.is_monotonic_increasing else index.sort_values()
    if not ordered.is_unique:
        raise ValueError(
            f"The time {label(ordered[ordered.duplicated()][0])} occurs more than once. Keep one row for each time; "
            "for several series, give each a column."
        )
    options: list[tuple[float, int, int, Timeline]] = []
    for guess in _guesses(ordered):
        if guess.unit != "offset":
            guess = replace(guess, stride=_stride(np.diff(guess._count(ordered))))
        # The first time may itself be the stray one, so the grid is laid from the middle too.
        for laid in (guess, replace(guess, start=ordered[[len(ordered) // 2]])):
            if laid.unit == "weekday" and laid.start.day_of_week[0] > 4:
                continue
            steps, on_grid = laid._locate(ordered)
            if on_grid.all() and steps[-1] == len(steps) - 1 and laid is guess:  # no grid could be better
                check_span(steps[-1])
                return laid, steps if ordered is index else laid.steps(index)
            options.append((on_grid.mean(), steps[0] - steps[-1], -len(options), laid))
            if on_grid.all():
                break
    # A grid that is nearly all holes fits any times: prefer a tight one that fits most, and name the strays.
    tight = [option for option in options if option[0] > 0.6]
    most = -1.7 * max(option[1] for option in tight) if tight else np.inf
    timeline = max((option for option in options if -option[1] <= most), key=lambda option: option[:3])[-1]
    steps = timeline.steps(index)
    check_span(steps.max())
    return timeline, steps


def check_span(steps: int) -> None:
    if steps > MAX_STEPS:
        raise ValueError(f"The times span {steps:,} steps, and the limit is {MAX_STEPS:,}. Look for a mistyped date.")


def label(time: Any) -> str:
    return str(time).removesuffix(" 00:00:00")


def future_index(y: Any, horizon: int) -> pd.Index:
    """The `horizon` times that follow a series, to pass to `predict`.

    Examples
    --------
    >>> import pandas as pd
    >>> from skrvm_ts import future_index
    >>> future_index(pd.Series([1, 2, 3], pd.period_range("2020Q1", periods=3, freq="Q")), 2)
    PeriodIndex(['2020Q4', '2021Q1'], dtype='period[Q-DEC]')
    """
    check_horizon(horizon)
    index = y if isinstance(y, pd.Index) else y.index if isinstance(y, pd.Series | pd.DataFrame) else range(len(y))
    timeline, steps = find_timeline(as_times(index))
    return timeline.span(steps.max() + 1, horizon)


def check_horizon(horizon: Any) -> None:
    if not isinstance(horizon, int | np.integer) or not 1 <= horizon <= MAX_STEPS:
        raise ValueError(f"horizon must be a whole number of steps from 1 to {MAX_STEPS:,}; got {horizon!r}.")


def as_times(values: Any) -> pd.Index:
    """An index of dates, periods, durations or whole numbers."""
    index = values if isinstance(values, pd.Index) else pd.Index(values)
    if len(index) == 0:
        raise ValueError("There are no rows. Give at least one.")
    if isinstance(index, pd.RangeIndex):
        return index
    if index.nlevels > 1:
        raise ValueError(
            "The index has several levels. Give each series a column, with unstack(), or use forecast_many."
        )
    if getattr(index, "freq", None) is None and index.hasnans:
        raise ValueError(f"Row {index.isna().argmax()} has no time. Drop it, or give it one.")
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return index
    if index.inferred_type in ("date", "datetime", "datetime64"):
        return pd.DatetimeIndex(index)
    if index.inferred_type == "integer" or (index.dtype.kind == "f" and (index.to_numpy() % 1 == 0).all()):
        return index.astype("int64")
    raise ValueError(
        f"Times must be dates, periods or whole numbers; got {index.dtype} values such as {index[0]!r}. "
        "Convert them with pd.to_datetime or pd.PeriodIndex."
    )


def _stated_timeline(index: pd.Index) -> Timeline | None:
    """The grid of an index that says it is regular, which spares a look at every row."""
    if isinstance(index, pd.RangeIndex):
        return (
            Timeline(pd.Index(index[:1].to_numpy(), name=index.name), "number", index.step) if index.step > 0 else None
        )
    freq = getattr(index, "freq", None)
    if freq is None or freq.n < 0 or isinstance(index, pd.PeriodIndex):
        return None
    start, kind = index[:1].copy(deep=True), type(freq).__name__
    months = {"Month": 1, "Quarter": 3, "Year": 12}.get(kind.removesuffix("Begin").removesuffix("End"))
    if months:
        return Timeline(start, "month", months * freq.n, 1 if kind.endswith("Begin") else 31, freq)
    if kind in ("Day", "Week") and isinstance(index, pd.DatetimeIndex):
        return Timeline(start, "day", freq.n * (7 if kind == "Week" else 1), freq=freq)
    if isinstance(freq, pd.offsets.Tick):
        return Timeline(start, "tick", pd.Timedelta(freq) // pd.Timedelta(1, index.unit), freq=freq)
    return None


def _guesses(ordered: pd.Index) -> list[Timeline]:
    start = ordered[:1].copy(deep=True)
    if not isinstance(ordered, pd.DatetimeIndex):
        unit = "period" if isinstance(ordered, pd.PeriodIndex) else "tick" if ordered.dtype.kind == "m" else "number"
        return [Timeline(start, unit)]
    if len(ordered) < 2:
        raise ValueError("One date does not show the step between rows. Give more rows, or an index with a freq.")
    guesses, typical = [], np.median(np.diff(_wall(ordered)) / np.timedelta64(1, "D"))
    if typical >= 28:
        usual_day = int(np.bincount(ordered.day).argmax())
        days = [31] * (usual_day >= 28) + [usual_day, _FIRST_WEEKDAY, _LAST_WEEKDAY]
        guesses += [Timeline(start, "month", day=day) for day in days]
    if typical >= 1:
        guesses.append(Timeline(start, "day"))
    if 1 <= typical < 5 and np.mean(ordered.day_of_week > 4) < 0.02 and (np.diff(ordered.day_of_week) < 0).any():
        guesses.append(Timeline(start, "weekday"))
    guesses.append(Timeline(start, "tick"))
    freq = ordered.freq or (ordered.inferred_freq if typical < 1 else None)
    if freq is not None and not isinstance(freq := pd.tseries.frequencies.to_offset(freq), pd.offsets.Tick):
        guesses.append(Timeline(start, "offset", freq=freq))
    return guesses


def _stride(gaps: Array) -> int:
    """The gaps' common divisor, unless a stray time has made it so small that the grid would be half empty."""
    gaps = gaps[gaps > 0]
    if len(gaps) == 0:
        return 1
    divisor = int(np.gcd.reduce(gaps))
    if len(gaps) * divisor >= 0.6 * gaps.sum():
        return divisor
    values, counts = np.unique(gaps, return_counts=True)
    return int(values[counts.argmax()])


def _wall(index: pd.DatetimeIndex) -> Array:
    return (index if index.tz is None else index.tz_localize(None)).values


def _day_of(months: Array, day: int) -> Array:
    first, last = months.astype("M8[D]"), later(later(months, 1).astype("M8[D]"), -1)
    if day == _FIRST_WEEKDAY:
        return np.busday_offset(first, 0, "forward")
    return np.busday_offset(last, 0, "backward") if day == _LAST_WEEKDAY else np.minimum(later(first, day - 1), last)
