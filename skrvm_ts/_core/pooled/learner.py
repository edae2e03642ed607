"""One regression over the windows of a panel, on one view of it: its fit, and its forecasts with their quantiles.

For most series the regression gives the median, and two more give the spread of its held-out errors on either side.
For lumpy series it gives the mean, so that forecasts add up to totals.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skrvm_ts._core.pooled.errors import at_levels, error_quantiles, ratio_quantiles
from skrvm_ts._core.pooled.panel import Cycles, Panel, Targets
from skrvm_ts._core.pooled.regression import CrossValidatedRidge, KernelBasis, choose_basis
from skrvm_ts._core.pooled.traits import SeriesTraits
from skrvm_ts._core.pooled.views import View
from skrvm_ts._core.pooled.windows import WindowRecipe, Windows, describe, squash, unsquash
from skrvm_ts._core.runtime.jit import Array

CENTRES = 2.5  # times the square root of the rows
_LEAST_ROWS_FOR_A_CENTRE, _MOST_CENTRES = 40, 900
MANY_SERIES = 20  # enough to learn how series differ
SPREAD_GAIN = 1.35  # undoes the flattening by the offset in the logarithm of an error's size
_SIZE_OFFSET = 0.3  # mean errors: without it, the logarithms of the errors near zero would be most of the noise
_METRIC_ROWS, _METRIC_CENTRES = 10_000, 150  # of the first fit, whose gradients give the metric
_LEAST_FOR_A_METRIC = 4000
_MOST_RISE = 2.0  # in logarithms: a greater error says that the forecast was absurd, and not how far values can rise
_LEAST_RATE = 0.01  # of a lump: a mean of zero would leave no chance of a sale


class Forecasts(NamedTuple):
    """In the series' own units."""

    point: Array
    quantiles: Array  # (n_targets, n_levels)


@dataclass(frozen=True)
class WindowLearner:
    """`coef` has a column for the centre; then two for the spread or, if it is lumpy, one for a sale's chance."""

    view: View
    recipe: WindowRecipe
    basis: KernelBasis
    coef: Array
    bin_edges: Array
    quantiles: Array  # a row for each bin, of errors over their spread or, if lumpy, of values over their mean

    def take(self, series: Array) -> "WindowLearner":
        return replace(self, view=self.view.take(series))

    def forecast(
        self, panel: Panel, traits: SeriesTraits, cycles: Cycles, targets: Targets, levels: Array
    ) -> Forecasts:
        windows = describe(self.view.of(panel, traits), cycles, targets, self.recipe)
        outputs = (self.basis.design(windows.features) @ self.coef).astype(float)
        own, table = traits.take(targets.series), at_levels(self.quantiles, levels)
        point = _point(self.view, self.recipe.lumpy, windows, outputs[:, 0], own)
        if self.recipe.lumpy:
            rate = point + _LEAST_RATE * own.lump
            return Forecasts(point, rate[:, None] * table[np.searchsorted(self.bin_edges, outputs[:, 1])])
        errors = (windows.scale * windows.widening)[:, None] * table * _spread(outputs[:, 1:2], outputs[:, 2:3], table)
        logged = self.view.is_logged(own)
        # In logarithms a fall is a ratio, which keeps it above zero, and a rise is a sum, which keeps it in bounds.
        errors = np.where(logged[:, None] & (errors < 0), np.expm1(np.minimum(errors, 0)), errors)
        quantiles = point[:, None] + errors * np.where(logged, point + own.shift, own.unit)[:, None]
        return Forecasts(point, np.maximum(quantiles, own.least[:, None]))


class Fit(NamedTuple):
    learner: WindowLearner
    without_first_fold: WindowLearner
    held_out: Array  # each target's point forecast, by a fit that did not see it


def fit_learner(
    panel: Panel, traits: SeriesTraits, cycles: Cycles, view: View, targets: Targets, fold: Array, window: int
) -> Fit:
    """Learn from targets in order of series and origin. The series are all lumpy, or none is."""
    viewed, horizon = view.of(panel, traits), int(targets.step.max(initial=1))
    changes = np.abs(viewed.panel.y - panel.lagged(viewed.panel.y, 1))
    typical_change = float(np.median(panel.sums(np.nan_to_num(changes)) / np.maximum(panel.lengths - 1, 1)))
    lumpy = bool(traits.lumpy[0])
    recipe = WindowRecipe(horizon, window, lumpy, view.logs and len(panel) >= MANY_SERIES, typical_change)
    every = describe(viewed, cycles, targets, recipe)
    used = np.flatnonzero((every.scale > 0) & (targets.origin > 0))
    used = used[np.argsort(fold[used], kind="stable")]
    windows, fold = Windows(*(part[used] for part in every)), fold[used]
    places = (panel.bounds[targets.series] + targets.origin + targets.step)[used]
    distance = (viewed.panel.y[places] + viewed.effect[places] - windows.baseline) / windows.scale
    target = distance if lumpy else squash(distance)

    n_independent = len(np.unique(places)) / np.sqrt(horizon)  # errors at neighbouring times move together
    basis = _choose_basis(windows.features, target, fold, n_independent)
    ridge = CrossValidatedRidge(basis, windows.features, fold, n_independent)
    centre = ridge.fit(target, absolute=not lumpy)
    own, solutions = traits.take(targets.series[used]), [centre]
    point = _point(view, lumpy, windows, centre.held_out.astype(float), own)
    if lumpy:
        sales = panel.y[places] > 0
        chance = ridge.fit(sales - _mean(sales))
        solutions.append(chance)
        bin_edges, quantiles = ratio_quantiles(panel.y[places] / (point + _LEAST_RATE * own.lump), chance.held_out)
    else:
        errors = distance - unsquash(centre.held_out)
        rises = np.expm1(np.clip(errors * windows.scale, 0, _MOST_RISE)) / windows.scale
        errors = np.where(view.is_logged(own) & (errors > 0), rises, errors)
        sizes = np.log(np.abs(errors) + _SIZE_OFFSET * _mean(np.abs(squash(errors))) + 1e-12)
        sizes -= _mean(sizes)
        size = ridge.fit(sizes)
        skew = ridge.fit(np.sign(errors) * (sizes - size.held_out))
        solutions += [size, skew]
        standard = errors / _spread(size.held_out, skew.held_out, errors)
        bin_edges, quantiles = np.empty(0), error_quantiles(standard, n_independent)[None]

    coef = np.column_stack([each.coef for each in solutions])
    learner = WindowLearner(view, recipe, basis, coef, bin_edges, quantiles)
    earlier = replace(learner, coef=np.column_stack([each.coef_without_first_fold for each in solutions]))
    held_out = np.full(len(targets.step), np.nan)
    held_out[used] = point
    return Fit(learner, earlier, held_out)


def _choose_basis(features: Array, target: Array, fold: Array, n_independent: float) -> KernelBasis:
    metric = None
    if len(target) >= _LEAST_FOR_A_METRIC:
        some = slice(None, None, max(len(target) // _METRIC_ROWS, 1))
        first = choose_basis(features[some], _METRIC_CENTRES)
        coef = CrossValidatedRidge(first, features[some], fold[some], n_independent).fit(target[some]).coef
        metric = first.learned_metric(features[some], coef)
    n_centres = min(len(target) // _LEAST_ROWS_FOR_A_CENTRE, int(CENTRES * np.sqrt(len(target))), _MOST_CENTRES)
    return choose_basis(features, n_centres, metric)


def _point(view: View, lumpy: bool, windows: Windows, output: Array, traits: SeriesTraits) -> Array:
    point = view.in_units(windows.baseline + windows.scale * (output if lumpy else unsquash(output)), traits)
    return np.maximum(point, traits.least)


def _spread(size: Array, skew: Array, side: Array) -> Array:
    return np.exp(SPREAD_GAIN * (size + np.sign(side) * skew))


def _mean(values: Array) -> float:
    return values.sum() / max(len(values), 1)
