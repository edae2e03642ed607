"""The arrays that a pooled forecaster works on: many series end to end, their calendar, and the forecasts wanted."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skrvm_ts._core.runtime.jit import Array


@dataclass(frozen=True)
class Panel:
    """Series on one grid of steps. Series i is `y[bounds[i] : bounds[i + 1]]`, and starts at the step `first[i]`."""

    y: Array  # NaN where a value is missing
    X: Array  # a row of regressors for each value
    bounds: Array
    first: Array

    def __len__(self) -> int:
        return len(self.first)

    @property
    def lengths(self) -> Array:
        return np.diff(self.bounds)

    def for_each_value(self, of_series: Array) -> Array:
        """Repeat what is known of each series for each of its values."""
        return np.repeat(of_series, self.lengths, axis=0)

    def sums(self, values: Array) -> Array:
        """The sum over each series of something that is known for each value."""
        return np.add.reduceat(values, self.bounds[:-1], axis=0, dtype=np.float64)

    def lagged(self, values: Array, lag: int) -> Array:
        """For each value, the one `lag` places before it in its series, or NaN. A negative lag looks ahead."""
        moved, outside = np.roll(values, lag, axis=0), np.minimum(self.lengths, abs(lag))
        moved[ranges(self.bounds[:-1] if lag > 0 else self.bounds[1:] - outside, outside)] = np.nan
        return moved

    def take(self, series: Array, lengths: Array | None = None) -> "Panel":
        """Some of the series, each cut to a length or filled up to it with NaN."""
        own_lengths = self.lengths[series]
        lengths = own_lengths if lengths is None else lengths
        bounds = np.append(0, np.cumsum(lengths))
        y, X = np.full(bounds[-1], np.nan), np.full((bounds[-1], self.X.shape[1]), np.nan)
        kept = np.minimum(lengths, own_lengths)
        source, target = ranges(self.bounds[series], kept), ranges(bounds[:-1], kept)
        y[target], X[target] = self.y[source], self.X[source]
        return Panel(y, X, bounds, self.first[series])


class Cycles(NamedTuple):
    """What recurs on the grid. Times with the same key, such as all Mondays at noon, share a seasonal effect."""

    keys: Array  # (n_cycles, n_steps); no two cycles share a key, and -1 is none
    widths: Array  # for each cycle, the steps in the moving average that its effects are measured from
    smoothing: Array  # for each cycle, the steps in the mean that stands for a value: 1, unless its effects are smooth
    rare: Array  # for each cycle, whether few steps have a key, so that its moving average can leave them out
    n_periodic: int  # the first cycles come round at fixed intervals; the rest are dates, such as holidays
    waves: Array  # (n_steps, n_waves): other functions of the calendar, which are features as they stand
    year: int  # the steps in 52 weeks, if the year is a season but not one of the cycles; else 0

    @property
    def period(self) -> int:
        """The shortest season's steps."""
        return int(self.widths[0]) if self.n_periodic else 1


class Targets(NamedTuple):
    """Forecasts to make: of the value `step` places after the `origin`, which counts from the start of its series."""

    series: Array
    origin: Array
    step: Array

    def take(self, rows: Array | slice) -> "Targets":
        return Targets(self.series[rows], self.origin[rows], self.step[rows])


def ranges(starts: Array, counts: Array) -> Array:
    """`arange(start, start + count)` for each pair, end to end."""
    ends = np.cumsum(counts)
    return np.arange(counts.sum()) + np.repeat(starts - (ends - counts), counts)


def last_known(values: Array) -> Array:
    """For each place, the nearest at or before it whose value is not NaN."""
    return np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
