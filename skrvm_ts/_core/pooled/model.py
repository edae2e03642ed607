"""The pooled model: a blend of regressions on two views of the steady series, and one regression for the lumpy."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skrvm_ts._core.pooled.blending import blend, mean_changes
from skrvm_ts._core.pooled.learner import MANY_SERIES, Fit, Forecasts, WindowLearner, fit_learner
from skrvm_ts._core.pooled.panel import Cycles, Panel, Targets
from skrvm_ts._core.pooled.profiles import ProfileLearner, fit_profiles
from skrvm_ts._core.pooled.sampling import folds_of, sample_targets
from skrvm_ts._core.pooled.traits import SeriesTraits, find_traits
from skrvm_ts._core.pooled.views import View, choose_view
from skrvm_ts._core.runtime.jit import Array
from skrvm_ts._core.runtime.limits import serial_blas
from skrvm_ts._core.runtime.memory import require
from skrvm_ts._core.runtime.threads import thread_map

ROWS = (40_000, 300_000)  # to learn from: the first for up to a few thousand series, and the second at most
_ROWS_FOR_A_SERIES = 15
_ROWS_FOR_A_VALUE, _FEW_ROWS = 8, 2000  # more rows that end at one value add only time, unless they are few in all
# The rows for which each view has a thread. Fewer are mostly Python's work, and with more a view takes a gigabyte.
_SIDE_BY_SIDE = range(2000, 100_000)
WINDOWS = (72, 400)  # the least and the most values in a window of the usual length
# Whether each view is in logarithms, and its window over the usual length. Unlike views gain the most from a blend.
VIEWS = ((True, 0.35), (False, 1.5))
_LEAST_WINDOW_OF_MANY = 50  # values: many series can teach what a longer past means
_LUMPY_VIEWS = ((False, 1.0),)
_TARGETS_AT_ONCE, _VALUES_AT_ONCE = 20_000, 1_000_000  # these bound the memory that a forecast takes
_VALUE_BYTES, _REGRESSOR_BYTES, _STEP_BYTES, _ROW_BYTES = 60, 130, 120, 4500  # at the peak of a fit, as measured


@dataclass(frozen=True)
class PooledModel:
    """Learners, and each one's weight among those for the same kind of series."""

    traits: SeriesTraits
    learners: list[WindowLearner]
    weights: list[float]
    profiles: ProfileLearner | None = None  # for steady series with regressors and many cycles
    profile_blend: tuple[float, float] = (0.0, 1.0)  # its weight, and the errors with it over those without

    @serial_blas()
    def forecast(self, panel: Panel, cycles: Cycles, targets: Targets, levels: Array, X: Array) -> Forecasts:
        """Forecast targets in any order. `X` has their regressors, or NaN for the panel's own."""
        point, quantiles = np.zeros(len(targets.step)), np.zeros((len(targets.step), len(levels)))
        order = np.lexsort([targets.origin, targets.series])
        for lumpy in (False, True):
            served = order[self.traits.lumpy[targets.series[order]] == lumpy]
            for group in _groups(targets.series[served], panel.lengths):
                rows = served[group]
                series, part, own = _narrowed(panel, targets.take(rows))
                given = ~np.isnan(X[rows]).any(axis=1)
                part.X[(part.bounds[own.series] + own.origin + own.step)[given]] = X[rows[given]]
                model = self._of_one_kind(series, lumpy)
                for low in range(0, len(rows), _TARGETS_AT_ONCE):
                    some = slice(low, low + _TARGETS_AT_ONCE)
                    point[rows[some]], quantiles[rows[some]] = _blended(model, part, cycles, own.take(some), levels)
        return Forecasts(point, quantiles)

    def _of_one_kind(self, series: Array, lumpy: bool) -> "PooledModel":
        """The model of some series, which are all lumpy or all steady."""
        kept = [k for k, learner in enumerate(self.learners) if learner.recipe.lumpy == lumpy]
        return replace(
            self,
            traits=self.traits.take(series),
            learners=[self.learners[k].take(series) for k in kept],
            weights=[self.weights[k] for k in kept],
            profiles=None if lumpy or self.profiles is None else self.profiles.take(series),
        )

    def moved(self, forecasts: Forecasts, series: Array, point: Array, stretch: Array | float) -> Array:
        """The quantiles about another point forecast, whose errors are `stretch` times as large."""
        own = self.traits.take(series)
        # Errors grow with the level. The offset keeps the ratio sane where the forecasts are near zero.
        offset = own.shift + 0.01 * own.unit
        ratio = np.where(own.never_negative, np.clip((point + offset) / (forecasts.point + offset), 0, 3), 1.0)[:, None]
        steady = point[:, None] + (forecasts.quantiles - forecasts.point[:, None]) * ratio * stretch
        return np.where(own.lumpy[:, None], forecasts.quantiles * ratio, steady)

    def possible(self, quantiles: Array, series: Array) -> Array:
        """The nearest values that each series could take: not negative if it never was, and whole for small counts."""
        own = self.traits.take(series)
        quantiles = np.maximum(quantiles, own.least[:, None])
        return np.where(own.whole[:, None], np.rint(quantiles), quantiles)

    def adapted(self, panel: Panel, cycles: Cycles) -> "PooledModel":
        """The model for a panel that has grown. An old series keeps its traits, unless it has broken their bounds."""
        n_old, found = len(self.traits.unit), find_traits(panel, cycles)
        kinds = {learner.recipe.lumpy for learner in self.learners}
        if len(kinds) == 1:
            found = replace(found, lumpy=np.full(len(panel), kinds.pop()))
        traits = self.traits.joined(found.take(np.arange(n_old, len(panel))))
        broken = ~found.never_negative | ((traits.shift == 0) & (found.shift > 0))
        traits = replace(
            traits,
            shift=np.where(broken, found.shift, traits.shift),
            peak=np.maximum(traits.peak, found.peak),
            whole=traits.whole & found.whole,
        )
        return replace(
            self,
            traits=traits,
            learners=[replace(learner, view=learner.view.widened(len(panel))) for learner in self.learners],
            profiles=self.profiles and replace(self.profiles, view=self.profiles.view.widened(len(panel))),
        )


def _blended(model: PooledModel, panel: Panel, cycles: Cycles, targets: Targets, levels: Array) -> Forecasts:
    each = thread_map(
        lambda learner: learner.forecast(panel, model.traits, cycles, targets, levels),
        model.learners,
        _threads_for(targets),
    )
    mean = Forecasts(*(np.tensordot(model.weights, parts, 1) for parts in zip(*each)))
    if model.profiles is None:
        return mean
    other = np.maximum(
        model.profiles.forecast(panel, model.traits, cycles, targets), model.traits.least[targets.series]
    )
    point = mean.point + np.nan_to_num(model.profile_blend[0] * (other - mean.point))
    stretch = np.where(np.isnan(other), 1.0, model.profile_blend[1])[:, None]
    return Forecasts(point, model.moved(mean, targets.series, point, stretch))


class PooledFit(NamedTuple):
    model: PooledModel
    without_last_blocks: PooledModel  # it has learned from no value in a series' last block; see `block_lengths`


def require_memory(panel: Panel, n_steps: int) -> None:
    """Refuse a panel, on a grid of so many steps, if its fit would need more than is free."""
    n_values, n_rows = len(panel.y), _rows_for(panel.lengths)
    size = n_values * (_VALUE_BYTES + _REGRESSOR_BYTES * panel.X.shape[1]) + n_steps * _STEP_BYTES + n_rows * _ROW_BYTES
    require(size, f"Learning from {n_values:,} values", "Fit fewer series at a time, or only their later values.")


def _rows_for(lengths: Array) -> int:
    """How many to learn from."""
    n_rows = np.clip(_ROWS_FOR_A_SERIES * len(lengths), *ROWS)
    return int(min(n_rows, max(_ROWS_FOR_A_VALUE * lengths.sum(), _FEW_ROWS)))


@serial_blas()
def fit_pooled(panel: Panel, cycles: Cycles, horizon: int) -> PooledFit:
    """Fit to series that start and end with a known value. `cycles` reaches one step past the last."""
    traits = find_traits(panel, cycles)
    fits = [_fit_one_kind(panel, traits, cycles, horizon, lumpy) for lumpy in np.unique(traits.lumpy).tolist()]
    if len(fits) == 1:
        return fits[0]
    joined = (replace(a, learners=a.learners + b.learners, weights=a.weights + b.weights) for a, b in zip(*fits))
    return PooledFit(*joined)


def _fit_one_kind(panel: Panel, traits: SeriesTraits, cycles: Cycles, horizon: int, lumpy: bool) -> PooledFit:
    members = np.flatnonzero(traits.lumpy == lumpy)
    n_rows = _rows_for(panel.lengths[members])
    targets = sample_targets(panel, members, horizon, n_rows, cycles.period)
    fold, window = folds_of(targets, panel.lengths, horizon), np.clip(max(4 * cycles.period, 3 * horizon), *WINDOWS)
    series, part, targets = _narrowed(panel, targets, whole=panel.X.shape[1] > 0)
    # Changes over a short season leave it out. Over a long one they would have the trend in them.
    lag, own_traits = cycles.period if cycles.period < 50 else 1, traits.take(series)

    def fit_view(kind: tuple[bool, float]) -> tuple[View, Fit]:
        logs, share = kind
        view = choose_view(panel, traits, logs, lag)
        length = max(int(share * window), _LEAST_WINDOW_OF_MANY * (len(part) >= MANY_SERIES))
        return view, fit_learner(part, own_traits, cycles, view.take(series), targets, fold, length)

    views, fits = zip(*thread_map(fit_view, _LUMPY_VIEWS if lumpy else VIEWS, _threads_for(targets)))
    places, scale = part.bounds[targets.series] + targets.origin + targets.step, mean_changes(part)[targets.series]
    errors = [(fit.held_out - part.y[places]) / scale for fit in fits]
    n_independent, weights = len(np.unique(places)) / np.sqrt(horizon), [1.0]
    if not lumpy:
        weight = blend(errors[0], errors[1], n_independent, prior=0.5).weight
        weights = [weight, 1 - weight]
    model = PooledModel(traits, [replace(fit.learner, view=view) for fit, view in zip(fits, views)], weights)
    earlier = replace(model, learners=[replace(fit.without_first_fold, view=view) for fit, view in zip(fits, views)])
    if lumpy or not panel.X.shape[1] or cycles.period == 1:
        return PooledFit(model, earlier)
    if (profiles := fit_profiles(part, own_traits, cycles, views[0].take(series), horizon, targets)) is None:
        return PooledFit(model, earlier)
    weight, gain = blend(weights @ np.array(errors), (profiles.held_out - part.y[places]) / scale, n_independent, 0.7)
    shared = 1 - weight, min(gain, 1.0)
    return PooledFit(
        replace(model, profiles=replace(profiles.learner, view=views[0]), profile_blend=shared),
        replace(earlier, profiles=replace(profiles.without_first_fold, view=views[0]), profile_blend=shared),
    )


def _threads_for(targets: Targets) -> int | None:
    return None if len(targets.step) in _SIDE_BY_SIDE else 1


def _narrowed(panel: Panel, targets: Targets, whole: bool = False) -> tuple[Array, Panel, Targets]:
    """The targets' series, a panel of those alone, and the targets in it. Unless whole, it ends at their last."""
    series, renumbered = np.unique(targets.series, return_inverse=True)
    lengths = panel.lengths[series] * whole
    np.maximum.at(lengths, renumbered, targets.origin + targets.step + 1)
    return series, panel.take(series, lengths), targets._replace(series=renumbered)


def _groups(series: Array, lengths: Array) -> list[slice]:
    """Runs of sorted targets, of whole series, that are few enough to work on together."""
    own, starts = np.unique(series, return_index=True)
    load = np.cumsum(lengths[own]) / _VALUES_AT_ONCE + starts / _TARGETS_AT_ONCE
    edges = starts[np.diff(load.astype(int), prepend=-1) > 0]
    return [slice(low, high) for low, high in zip(edges, [*edges[1:], len(series)])]
