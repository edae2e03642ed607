"""The `events` parameter: what the analyst knows has happened, and when."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skrvm_ts._base.rules import Rule, one_of
from skrvm_ts._base.saving import saved_record
from skrvm_ts._core.seasonal.events import EventKind
from skrvm_ts._time.timeline import Timeline, label
from skrvm_ts.decomposition._split import Event, GriddedSeries

_KIND = one_of(*(kind.value for kind in EventKind))
EVENTS = one_of(None) | Rule(
    lambda value: isinstance(value, Mapping | pd.Series), 'a dict of kinds by time, such as {"2020-04": "outlier"}'
)


@saved_record
@dataclass(frozen=True)
class DeclaredEvent:
    """Steps count from the estimator's first training time."""

    kind: str
    start: int
    end: int


def read_events(events: Any, timeline: Timeline) -> tuple[DeclaredEvent, ...]:
    """A time may have a list of kinds. A ramp has a pair of times: the last at the old level, the first at the new."""
    declared = []
    for time, kinds in () if events is None else events.items():
        for kind in kinds if isinstance(kinds, list | tuple) else [kinds]:
            _KIND.check(f"The kind of the event at {time!r}", kind)
            if (kind == EventKind.RAMP) != (isinstance(time, tuple) and len(time) == 2):
                raise ValueError(
                    f"A ramp has a pair of times, and every other event has one; got {time!r}: {kind!r}. Write "
                    '("2008-09", "2009-03"): "ramp", or "2020-04": "outlier".'
                )
            start, end = (_step_of(each, timeline) for each in (time if kind == EventKind.RAMP else (time, time)))
            if kind == EventKind.RAMP and end <= start:
                raise ValueError(f"The ramp {time!r} must end after it starts. Swap or correct its times.")
            if end < 0:
                warnings.warn(
                    f"An event is before the series, and has no effect. Check its date, {time!r}.", stacklevel=5
                )
            declared.append(DeclaredEvent(str(kind), start, end))
    return tuple(dict.fromkeys(declared))


def events_within(declared: Sequence[DeclaredEvent], series: GriddedSeries) -> list[Event]:
    """Those that leave a trace in the known values, in the series' own steps. The others wait for more values."""
    known = np.flatnonzero(~np.isnan(series.values))
    events = []
    for event in declared:
        start, end = event.start - series.first, event.end - series.first
        if event.kind == EventKind.OUTLIER:
            seen = start in known
        elif event.kind == EventKind.TEMPORARY_CHANGE:
            seen = known[0] <= start <= known[-1]
        elif event.kind == EventKind.LEVEL_SHIFT:
            seen = known[0] < start <= known[-1]
        else:
            seen = known[0] < end and start < known[-1]
        if seen:
            events.append(Event(event.kind, start, end, np.nan, np.nan, declared=True))
    return events


def _step_of(time: Any, timeline: Timeline) -> int:
    """The step that holds a time, however its rows are dated: "2020-04" finds the month dated 30 April."""
    try:
        index = _like(time, timeline.start)
    except (TypeError, ValueError):
        raise ValueError(
            f"The event's time {time!r} is not like the series' times, such as {label(timeline.start[0])}. Write it so."
        ) from None
    steps, on_grid = timeline.locate(index)
    if on_grid[0]:
        return int(steps[0])
    near = steps[0] + np.arange(-2, 3)
    if isinstance(index, pd.DatetimeIndex) and (days := timeline.days(near)) is not None:
        day = index.tz_localize(None).values.astype("M8[D]")[0]
        if len(holding := near[(days[0] <= day) & (day < days[1])]) == 1:
            return int(holding[0])
    raise ValueError(f"The event's time {time!r} is not on the series' grid ({timeline}). Give one of its times.")


def _like(time: Any, own: pd.Index) -> pd.Index:
    if isinstance(own, pd.PeriodIndex):
        return pd.PeriodIndex([pd.Period(str(time) if isinstance(time, int) else time, own.freq)])
    if isinstance(own, pd.TimedeltaIndex):
        return pd.TimedeltaIndex([pd.Timedelta(time)])
    if not isinstance(own, pd.DatetimeIndex):
        return pd.Index([int(time)])
    stamp = time.start_time if isinstance(time, pd.Period) else pd.Timestamp(str(time))
    if stamp.tz is None or own.tz is None:
        return pd.DatetimeIndex([stamp.tz_localize(own.tz, ambiguous=True, nonexistent="shift_forward")])
    return pd.DatetimeIndex([stamp.tz_convert(own.tz)])
