"""Plain forecasts from each window of adjusted values: two autoregressions, and Holt's damped trend.

One autoregression is of the departures from a line, which suits a steady trend or a cycle of any length. The other is
of the changes. Both are fitted by Burg's method, which is stable, and finds a cycle's length in a few turns.
"""

import numpy as np

from skrvm_ts._core.runtime.jit import Array, compiled, inlined

# What is reported at each target: the three forecasts, and the first and last one's mean error a step ahead.
ABOUT_A_LINE, OF_CHANGES, DAMPED_TREND, LINE_ERROR, TREND_ERROR, N_EXTRAPOLATIONS = range(6)

_MOST_LAGS = 12
_VALUES_FOR_A_LAG = 4
_LINE_PARAMETERS = 2
_LATEST = 100  # values that the damped trend is run over
_FADE = 0.985  # in the weight of its errors, from one to the one before
_MOST_EVIDENCE = 40  # errors: more would leave all the weight on one setting
_FIRST_SLOPE_STEPS, _FIRST_SLOPE_SHARE = 10, 0.7
# Every combination of the weights of the level and of the slope, and of the damping.
_ALPHAS, _BETAS, _DAMPINGS = (
    grid.ravel() for grid in np.meshgrid([0.1, 0.3, 0.6, 1.0], [0.02, 0.1, 0.3, 0.7], [0.85, 0.98])
)


@compiled
def extrapolate(adjusted: Array, first_target: Array, step: Array, out: Array) -> None:
    """Fill a row of `out` for each target. See `seasons.scan` for the windows and their targets."""
    longest, furthest = adjusted.shape[1], 1
    for ahead in step:
        furthest = max(furthest, ahead)
    values, path = np.zeros(longest), np.zeros(longest + furthest)
    errors, coef, smoothers = np.zeros((3, longest)), np.zeros((2, _MOST_LAGS)), np.zeros((3, len(_ALPHAS)))
    for w in range(len(adjusted)):
        n, newest, reach = longest, adjusted[w, 0], 1
        while np.isnan(adjusted[w, n - 1]):
            n -= 1
        for i in range(n):  # oldest first, and from the newest, so that a high level costs no precision
            values[i] = adjusted[w, n - 1 - i] - newest
        rows = range(first_target[w], first_target[w + 1])
        for row in rows:
            reach = max(reach, step[row])

        last, slope = _line(values, n)
        for i in range(n):
            path[i] = values[i] - last - slope * (i + 1 - n)
        error = _carry_on(path, n, reach, errors, coef)
        for row in rows:
            out[row, ABOUT_A_LINE] = newest + last + slope * step[row] + path[n - 1 + step[row]]
            out[row, LINE_ERROR] = error

        slope = -values[0] / max(n - 1, 1)
        for i in range(n - 1):
            path[i] = values[i + 1] - values[i] - slope
        _carry_on(path, n - 1, reach, errors, coef)
        for i in range(n, n - 1 + reach):
            path[i] += path[i - 1]
        for row in rows:
            out[row, OF_CHANGES] = newest + slope * step[row] + path[n - 2 + step[row]]

        error = _damped_trend(values, n, reach, smoothers, path)
        for row in rows:
            out[row, DAMPED_TREND] = newest + path[step[row] - 1]
            out[row, TREND_ERROR] = error


@inlined
def _line(values: Array, n: int) -> tuple[float, float]:
    """The least-squares line's height at the last value, and its slope."""
    total = moment = 0.0
    for i in range(n):
        total += values[i]
        moment += values[i] * (i - (n - 1) / 2)
    slope = 12 * moment / max(n * (n * n - 1), 1)
    return total / n + slope * (n - 1) / 2, slope


@compiled
def _carry_on(path: Array, n: int, reach: int, errors: Array, coefs: Array) -> float:
    """Continue `path[:n]`, whose mean is zero, by an autoregression. Returns the mean error to expect of one step."""
    forward, backward, spare, coef, before = errors[0], errors[1], errors[2], coefs[0], coefs[1]
    for i in range(n):
        forward[i] = backward[i] = path[i]
    order, freedom = min(_MOST_LAGS, n // _VALUES_FOR_A_LAG), float(_LINE_PARAMETERS)
    for lag in range(order):
        later, count = forward[lag + 1 :], n - lag - 1
        cross, power = 0.0, 1e-300
        for i in range(count):
            cross += later[i] * backward[i]
            power += later[i] ** 2 + backward[i] ** 2
        reflection = 2 * cross / power
        believed = n * reflection**2 / (n * reflection**2 + 1 - reflection**2)  # t squared, over that plus one
        reflection *= believed
        freedom += believed
        for i in range(count):
            spare[i] = later[i]
        for i in range(count):
            later[i] -= reflection * backward[i]
        for i in range(count):
            backward[i] -= reflection * spare[i]
        for j in range(lag):
            before[j] = coef[j]
        for j in range(lag):
            coef[j] -= reflection * before[lag - 1 - j]
        coef[lag] = reflection
    for i in range(n, n + reach):
        total = 0.0
        for j in range(order):
            total += coef[j] * path[i - 1 - j]
        path[i] = total
    size = 0.0
    for i in range(order, n):
        size += abs(forward[i])
    if n <= freedom:
        return np.inf
    return size / (n - order) * np.sqrt((n + freedom) / (n - freedom))  # Akaike's final prediction error


@inlined
def _damped_trend(values: Array, n: int, reach: int, smoothers: Array, path: Array) -> float:
    """Put its forecasts in `path`, averaged over its settings by how well each did. Returns the best's mean error."""
    levels, slopes, losses = smoothers[0], smoothers[1], smoothers[2]
    first = max(n - _LATEST, 0)
    span = min(n - 1 - first, _FIRST_SLOPE_STEPS)
    first_slope = _FIRST_SLOPE_SHARE * (values[first + span] - values[first]) / max(span, 1)
    for k in range(len(_ALPHAS)):
        levels[k], slopes[k], losses[k] = values[first], first_slope, 1e-300
    for i in range(first + 1, n):
        value = values[i]
        for k in range(len(_ALPHAS)):
            slope = _DAMPINGS[k] * slopes[k]
            error = value - levels[k] - slope
            losses[k] = _FADE * losses[k] + abs(error)
            levels[k] += slope + _ALPHAS[k] * error
            slopes[k] = slope + _ALPHAS[k] * _BETAS[k] * error
    least, trust = np.inf, 0.0
    for k in range(len(_ALPHAS)):
        least = min(least, losses[k])
    likelihoods = losses
    for k in range(len(_ALPHAS)):
        likelihoods[k] = (least / losses[k]) ** min(n, _MOST_EVIDENCE)
        trust += likelihoods[k]
    for ahead in range(reach):
        total = 0.0
        for k in range(len(_ALPHAS)):
            slopes[k] *= _DAMPINGS[k]
            levels[k] += slopes[k]
            total += likelihoods[k] * levels[k]
        path[ahead] = total / trust
    return least * (1 - _FADE) / (1 - _FADE ** max(n - 1 - first, 1))
