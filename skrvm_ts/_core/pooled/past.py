"""What is known at the origin of each forecast."""

import numpy as np

from skrvm_ts._core.pooled import extrapolation, seasons, summaries
from skrvm_ts._core.pooled.panel import Cycles, Panel, Targets, last_known
from skrvm_ts._core.runtime.jit import Array

N_SPANS = 8  # of the means and slopes, from one value to the whole window


class Past:
    """Arrays with an entry for each target, in their last axis unless it is said. Places are in the panel's arrays."""

    def __init__(self, panel: Panel, cycles: Cycles, targets: Targets, length: int, horizon: int) -> None:
        """The targets are in order of series and origin. A window has `length` values."""
        self.y, self.filled = panel.y, panel.y[last_known(panel.y)]  # for each value of the panel
        self.cycles, self.length, self.step = cycles, length, targets.step
        self.start, self.count = panel.bounds[targets.series], targets.origin + 1
        self.now = self.start + targets.origin
        geometric = np.rint(length ** np.linspace(0, 1, N_SPANS)).astype(np.int64)
        self.spans = np.maximum(geometric, np.arange(1, N_SPANS + 1))

        is_new = np.diff(self.now, prepend=-1) != 0
        windows = targets.series[is_new], targets.origin[is_new], np.append(np.flatnonzero(is_new), len(is_new))
        adjusted = np.full((is_new.sum(), length), np.nan)
        # These two are by target and then by cycle; see `seasons.scan`.
        self.effects = np.empty((len(is_new), len(cycles.widths), seasons.N_EFFECTS))
        self.earlier = np.empty((len(is_new), len(cycles.widths), 2), np.int64)
        series = panel.y, panel.bounds, panel.first
        calendar = cycles.keys, cycles.widths, cycles.smoothing, cycles.rare
        n_keys = int(cycles.keys.max(initial=0)) + 2  # the last stands for none
        seasons.scan(*series, *calendar, n_keys, windows, self.step, adjusted, self.effects, self.earlier)

        by_window = np.empty((len(adjusted), summaries.FIRST_MEAN + 2 * N_SPANS))
        summaries.summarise(adjusted, self.spans, horizon, cycles.period, by_window)
        self.summary = by_window.T[:, np.cumsum(is_new) - 1]
        self.means, self.slopes = self.summary[summaries.FIRST_MEAN :].reshape(2, N_SPANS, -1)
        self.level, self.season = self.summary[summaries.LEVEL], self.effects[:, :, seasons.EFFECT].sum(axis=1)
        by_target = np.empty((len(is_new), extrapolation.N_EXTRAPOLATIONS))
        extrapolation.extrapolate(adjusted, windows[2], self.step, by_target)
        self.extrapolations = by_target.T

    def mean_of(self, values: Array, last: Array, count: Array | int) -> Array:
        """The mean of up to `count` values that end at `last`, within the series; zero if there are none."""
        sums = np.append(0, np.cumsum(values))
        low = np.maximum(last + 1 - count, self.start)
        high = np.maximum(last + 1, low)
        return (sums[high] - sums[low]) / np.maximum(high - low, 1)

    def value_at(self, values: Array, places: Array) -> Array:
        """NaN before the series' start."""
        return np.where(places >= self.start, values[np.maximum(places, 0)], np.nan)
