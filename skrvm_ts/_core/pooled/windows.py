"""The features of a forecast: what a window of the past, the calendar and the regressors say of one step ahead.

Each row has a *baseline*, a plain forecast from the window alone, and a *scale*, the usual change over so many
steps. Most features are *distances* of other plain forecasts from the baseline, in that scale. The rest are *shapes*,
which have no unit. So they mean the same in every series and at every step, and one regression can serve them all.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from skrvm_ts._core.pooled import summaries as column
from skrvm_ts._core.pooled.extrapolation import ABOUT_A_LINE, DAMPED_TREND, LINE_ERROR, OF_CHANGES, TREND_ERROR
from skrvm_ts._core.pooled.panel import Cycles, Targets
from skrvm_ts._core.pooled.past import Past
from skrvm_ts._core.pooled.views import Viewed
from skrvm_ts._core.runtime.jit import Array

SQUASH = 2.0  # scales: a distance counts in full up to about this, and as its logarithm beyond
DRIFT_SHARE = 0.9  # of the slope, in the baseline
FLOOR = 0.1  # the least scale, in the mean changes of the whole past: a calm may end
# Far ahead, a line or a trend costs more than it shows one step ahead. So it must beat smoothing by this share.
HANDICAP = 0.1
_LOG_PRIORS = np.array([0.0, -2.0, -1.0])  # of those three
_MOST_EVIDENCE = 100  # errors
_N_REGRESSOR_FEATURES = 7  # before those that compare with each cycle
_MOST_SQUASHED = 20.0  # half a billion scales, which only a series that had all but never moved is asked for
_TINY = 1e-300


@dataclass(frozen=True)
class WindowRecipe:
    """How a model describes its windows."""

    horizon: int
    window: int  # the values that each looks back over
    lumpy: bool
    with_level: bool  # whether the logarithm of the level is a feature: large series may not move as small ones do
    typical_change: float  # in the panel; it stands in for the scale of a series that has only just begun


class Windows(NamedTuple):
    """A row for each target."""

    baseline: Array
    scale: Array  # zero if the series has never moved
    features: Array
    widening: Array  # of the errors, past the horizon


def squash(distance: Array) -> Array:
    return SQUASH * np.arcsinh(distance / SQUASH)


def unsquash(value: Array) -> Array:
    return SQUASH * np.sinh(np.clip(value / SQUASH, -_MOST_SQUASHED, _MOST_SQUASHED))


def describe(viewed: Viewed, cycles: Cycles, targets: Targets, recipe: WindowRecipe) -> Windows:
    """The rows of targets that are in order of series and origin. The values at their origins are known."""
    past = Past(viewed.panel, cycles, targets, recipe.window, recipe.horizon)
    is_logged, never_negative = viewed.logged[targets.series], viewed.never_negative[targets.series]
    is_bounded = never_negative & ~is_logged & (not recipe.lumpy)
    size = np.abs(past.mean_of(past.filled + viewed.effect, past.now, max(cycles.period, 6)))
    sizes = _sizes(past, recipe, np.where(is_bounded, size, np.inf))
    # Past the horizon that it has learned, the regression's correction grows no more. The baseline and errors do.
    step = np.minimum(past.step, recipe.horizon)
    scale = sizes.change * step**sizes.growth

    # A line through noise has a slope too. Only where changes add up is it a trend, and it holds for about a window.
    reach = np.sqrt(sizes.growth) * past.step / (1 + past.step / past.summary[column.LENGTH])
    drift = past.summary[column.DRIFT] * reach
    # The gentler of the window's slope and the recent one, so that a trend that has stopped is not carried on.
    trend = np.clip(past.summary[column.RECENT_SLOPE] * reach, np.minimum(drift, 0), np.maximum(drift, 0))
    # What falls towards zero falls ever more slowly.
    trend *= np.where(is_bounded & (trend < 0), size / np.maximum(past.summary[column.MEAN], size + 1e-300), 1)
    levels = np.vstack([past.level + DRIFT_SHARE * trend, past.extrapolations[[ABOUT_A_LINE, DAMPED_TREND]]])
    trust = _trust(past)
    level = (trust * levels).sum(axis=0)
    # Two lumps in the same week are no season, unless the regression finds that they are.
    baseline = past.mean_of(past.filled, past.now, past.count) if recipe.lumpy else level + past.season

    distances = [drift * step / past.step, *_level_distances(past, step), *_seasonal_distances(past, baseline)]
    distances += [other - level for other in (*levels, past.extrapolations[OF_CHANGES])]
    noise_share = np.where(is_logged, sizes.change, sizes.change / (size + sizes.change))  # of the level
    shapes = [
        *_shapes(past, sizes),
        *trust[1:],
        np.log(noise_share + 1e-3) * never_negative,
        *cycles.waves[viewed.panel.first[targets.series] + targets.origin + past.step].T,
    ]
    if recipe.with_level:
        shapes.append(np.log(viewed.unit[targets.series]) + np.where(is_logged, past.level, 0))
    if recipe.lumpy:
        distances += [past.level - baseline, past.summary[column.MEAN] - baseline, baseline]
        sales = past.filled + viewed.effect > 1e-9
        shapes += [past.mean_of(sales, past.now, span) for span in (*past.spans[1::2], past.count)]
    for regressor in viewed.panel.X.T:
        own = _regressor_features(past, regressor)
        shapes += own
        # An effect that adds is larger, in scales, while the series is calm.
        distances += [recipe.typical_change * each for each in own[1:2] + own[_N_REGRESSOR_FEATURES:]]
        distances.append(own[1] * past.season)  # a holiday flattens the day, and a promotion may swell it
    if viewed.panel.X.shape[1]:
        distances += _regressor_features(past, viewed.effect)[1:]

    features = np.empty((1 + len(distances) + len(shapes), len(scale)), np.float32)
    features[0] = np.log(step) / np.log(max(recipe.horizon, 2))
    scaled = np.clip(np.array(distances), -1e3 * scale, 1e3 * scale) / scale
    features[1 : 1 + len(distances)] = squash(np.nan_to_num(scaled.astype(np.float32), copy=False))
    features[1 + len(distances) :] = shapes
    baseline += viewed.effect[past.now + past.step]
    widening = (past.step / step) ** np.maximum(sizes.growth, 0.25)
    return Windows(baseline, np.where(sizes.floor > _TINY, scale, 0.0), features.T, widening)


class _Sizes(NamedTuple):
    usual: Array  # the mean step of the whole past
    floor: Array
    change: Array  # the scale of one step
    growth: Array  # the power of the step by which it grows: 0 for noise, a half for a random walk, and 1 for a line


def _sizes(past: Past, recipe: WindowRecipe, most: Array) -> _Sizes:
    """`most` bounds a step: a series that has fallen to a trickle does not move as it did when it was a flood."""
    usual = past.mean_of(np.abs(np.diff(past.filled, append=0)), past.now - 1, past.count - 1)
    floor = (1.0 if recipe.lumpy else FLOOR) * usual + _TINY
    floor += np.where(past.count < 3, recipe.typical_change / past.count, 0)
    change, lag = past.summary[column.CHANGE] + floor, past.summary[column.LONG_LAG]
    power = np.log((past.summary[column.LONG_CHANGE] + floor) / change) / np.log(np.maximum(lag, 2))
    power = np.where(lag > 1, np.clip(power, 0, 1), 0.5)
    growth = power + (0.5 - power) * 3 / (3 + past.summary[column.LENGTH])  # a few values leave it near a half
    return _Sizes(usual, floor, np.minimum(change, most + floor / 20), growth)


def _trust(past: Past) -> Array:
    """The weights of the smoothed level, the line with its cycle, and the damped trend, by their errors so far."""
    errors = np.vstack([past.summary[column.SMOOTHING_ERROR], past.extrapolations[[LINE_ERROR, TREND_ERROR]]])
    losses = np.log(errors + _TINY)
    losses[1:] += HANDICAP
    evidence = np.minimum(past.summary[column.LENGTH], _MOST_EVIDENCE)
    return softmax(_LOG_PRIORS[:, None] - evidence * losses, axis=0)


def _level_distances(past: Past, step: Array) -> list[Array]:
    """Other levels, and the slopes over each span carried on."""
    whole_slope = (past.y[past.now] - past.y[past.start]) / np.maximum(past.count - 1, 1)
    whole_mean = past.mean_of(past.filled, past.now, past.count)
    levels = [*past.means, whole_mean, past.summary[column.LOWEST], past.summary[column.HIGHEST]]
    reaches = np.sqrt(step * np.minimum(past.spans[1:, None], step))
    return [*(level - past.level for level in levels), *(past.slopes[1:] * reaches), whole_slope * step]


def _shapes(past: Past, sizes: _Sizes) -> list[Array]:
    others = *past.summary[[column.RECENT_CHANGE, column.RMS_CHANGE, column.SMOOTHING_ERROR]], sizes.usual
    return [
        sizes.growth,
        *past.summary[[column.ALPHA, column.PERSISTENCE, column.SEASONAL_ECHO, column.RISES, column.STILL]],
        *(np.log((size + sizes.floor) / sizes.change) for size in others),
    ]


def _seasonal_distances(past: Past, baseline: Array) -> list[Array]:
    """Other estimates of each effect; and the last two values with the target's key, and the paths to them."""
    distances = []
    for k, (effect, raw, slow) in enumerate(past.effects.transpose(1, 2, 0)):
        distances += [effect, raw - effect]
        if k < past.cycles.n_periodic:
            distances.append(slow - raw)
            for place in past.start + past.earlier[:, k].T:
                value = past.value_at(past.y, place)
                path = value - past.value_at(past.y, place - past.step)
                distances += [value - baseline, past.y[past.now] + path - baseline]
    if year := past.cycles.year:
        fortnight = year // 26
        for years in (1, 2):
            then = past.now - year * (years + past.step // (year - fortnight // 2))
            after = np.minimum(then + past.step + fortnight // 2, past.now)
            path = past.mean_of(past.filled, after, fortnight) - past.mean_of(past.filled, then, fortnight)
            distances.append(np.where(then >= past.start, path, 0))
    return distances


def _regressor_features(past: Past, x: Array) -> list[Array]:
    """A regressor at the target; then how that differs from the times before it, and from those up to the origin."""
    period = past.cycles.period
    at, short_cycle = past.now + past.step, period if period < 50 else 8
    recent = past.mean_of(x, past.now, max(short_cycle, 4))
    features = [
        x[at],
        x[at] - recent,
        x[at - 1] - x[at],
        past.mean_of(x, at, max(short_cycle // 4, 3)) - x[at],
        past.mean_of(x, at, max(short_cycle, 6)) - x[at],
        x[past.now] - recent,
        past.mean_of(x, past.now, past.length) - recent,
    ]
    for k in range(past.cycles.n_periodic):
        features.append(np.nan_to_num(x[at] - past.value_at(x, past.start + past.earlier[:, k, 0])))
    return features
