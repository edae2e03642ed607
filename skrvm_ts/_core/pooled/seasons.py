"""Seasonal effects as they were known at each origin, in one pass through a series.

An *anomaly* is a value less the centred moving average around it, and less the effects of the narrower cycles. It is
known half that average's width later. A key's effect is a robust mean of its last anomalies, shrunk towards zero by the
share of it that is noise. Nothing after an origin is used, so the windows that train a model are like those that it
later forecasts from.
"""

import numpy as np

from skrvm_ts._core.runtime.jit import Array, compiled, inlined

# The columns of the table of keys.
_MEAN, _SLOW_MEAN, _COUNT, _SURE_SIZE = range(4)
# The columns of the table of cycles: weighted sums of sizes, and of their weights.
_ANOMALY, _EXPECTED, _SURPRISE, _WEIGHT = range(4)
# What is reported of each cycle at each target.
EFFECT, RAW_EFFECT, SLOW_EFFECT, N_EFFECTS = range(4)

_MEMORY = 7  # anomalies of each key
_DECAY = 0.85  # in weight, from one of them to the one before
_SLOW_MEMORY = 30.0
_CLIP = 3.0  # mean surprises from the median, so that a typo or a strike does not recur
_DOUBT = 0.5  # standard errors taken off a cycle's variance, so that noise is seldom taken for a season
# The same for smoothed anomalies. They move together for months, so a random walk's often agree from year to year.
_SMOOTH_DOUBT = 8.0


@compiled
def scan(
    y: Array,
    bounds: Array,
    first: Array,
    keys: Array,
    widths: Array,
    smoothing: Array,
    rare: Array,
    n_keys: int,
    windows: tuple[Array, Array, Array],
    step: Array,
    adjusted: Array,
    effects: Array,
    earlier: Array,
) -> None:
    """Adjust the values up to each origin, and look up the effects at its targets.

    `windows` holds the series, the origin and the first target of each window, in order, and one more first target.
    A row of `adjusted` gets a window's known values, newest first. `effects` gets, for each target and cycle, what is
    reported above; `earlier` the last two places up to the origin that have the target's key, or -1.
    """
    series, origins, first_target = windows
    n_cycles, longest = len(widths), 0
    for i in series:
        longest = max(longest, bounds[i + 1] - bounds[i])
    by_key, by_cycle = np.zeros((n_keys, 4)), np.zeros((n_cycles, 4))
    latest, previous = np.zeros(n_keys, np.int64), np.zeros((n_cycles, longest), np.int64)
    anomalies, ordered = np.zeros((n_keys, _MEMORY)), np.zeros(_MEMORY)
    sums, counts = np.zeros((n_cycles, longest + 1)), np.zeros((n_cycles, longest + 1))
    variances = np.zeros((n_cycles, 2))
    t = 0
    for w in range(len(series)):
        start, offset, origin = bounds[series[w]], first[series[w]], origins[w]
        if w == 0 or series[w] != series[w - 1]:
            by_key.fill(0.0)
            by_cycle.fill(0.0)
            variances.fill(0.0)
            latest.fill(-1)
            t = 0
        while t <= origin:
            known = not np.isnan(y[start + t])
            for k in range(n_cycles):
                key = keys[k, offset + t]
                counted = known and not (rare[k] and key >= 0)
                value = y[start + t] - y[start] if counted else 0.0
                if counted and rare[k]:  # with some days left out, the week would not cancel in the mean
                    value -= _narrower_effects(by_key, keys, offset + t, variances, widths, k)
                sums[k, t + 1] = sums[k, t] + value
                counts[k, t + 1] = counts[k, t] + counted
                if known and key >= 0:
                    previous[k, t], latest[key] = latest[key], t
                # Each value is measured once its average is whole. The first few share the first whole average.
                low, half = t + 1 - widths[k], widths[k] // 2
                if low < 0 or counts[k, t + 1] == counts[k, low]:
                    continue
                for u in range(t - half if low > 0 else 0, t - half + 1):
                    key = keys[k, offset + u]
                    if key >= 0 and not np.isnan(y[start + u]) and _is_usual(keys, offset + u, widths, rare, k):
                        anomaly = -_mean(sums, counts, k, low, t + 1)
                        if smoothing[k] > 1:  # the narrower cycles cancel in the mean
                            near = max(u - smoothing[k] // 2, 0)
                            anomaly += _mean(sums, counts, k, near, near + smoothing[k])
                        else:
                            anomaly += y[start + u] - y[start]
                            anomaly -= _narrower_effects(by_key, keys, offset + u, variances, widths, k)
                        _learn(anomaly, by_key[key], anomalies[key], ordered, by_cycle[k], widths[k])
                        variances[k, 0], variances[k, 1] = _signal_and_noise(by_cycle[k], smoothing[k])
            t += 1
        filled, u = 0, origin
        while filled < adjusted.shape[1] and u >= 0:
            value = y[start + u]
            if not np.isnan(value):
                for k in range(n_cycles):
                    value -= _effect(by_key, keys[k, offset + u], variances, k)
                adjusted[w, filled] = value
                filled += 1
            u -= 1
        for row in range(first_target[w], first_target[w + 1]):
            for k in range(n_cycles):
                key = keys[k, offset + origin + step[row]]
                effects[row, k, EFFECT] = _effect(by_key, key, variances, k)
                effects[row, k, RAW_EFFECT] = by_key[key, _MEAN]
                effects[row, k, SLOW_EFFECT] = by_key[key, _SLOW_MEAN]
                earlier[row, k, 0] = latest[key]
                earlier[row, k, 1] = previous[k, latest[key]] if latest[key] >= 0 else -1


@inlined
def _is_usual(keys: Array, step: int, widths: Array, rare: Array, cycle: int) -> bool:
    """Whether a step has no rare key that is measured after this cycle: a holiday says nothing of other Mondays."""
    usual = True
    for j in range(len(widths)):
        usual &= not (rare[j] and widths[j] > widths[cycle] and keys[j, step] >= 0)
    return usual


@inlined
def _mean(sums: Array, counts: Array, cycle: int, low: int, high: int) -> float:
    return (sums[cycle, high] - sums[cycle, low]) / (counts[cycle, high] - counts[cycle, low])


@inlined
def _learn(anomaly: float, of_key: Array, anomalies: Array, ordered: Array, of_cycle: Array, width: int) -> None:
    """Take in a key's newest anomaly."""
    if of_key[_COUNT]:
        kept = 1 - 1 / max(8.0 * width, 200.0)
        of_cycle[_ANOMALY] = kept * of_cycle[_ANOMALY] + abs(anomaly)
        of_cycle[_EXPECTED] = kept * of_cycle[_EXPECTED] + abs(of_key[_MEAN])
        of_cycle[_SURPRISE] = kept * of_cycle[_SURPRISE] + abs(anomaly - of_key[_MEAN])
        of_cycle[_WEIGHT] = kept * of_cycle[_WEIGHT] + 1
    of_key[_COUNT] += 1
    n = int(min(of_key[_COUNT], _MEMORY))
    for i in range(n - 1, 0, -1):
        anomalies[i] = anomalies[i - 1]
    anomalies[0] = anomaly
    for i in range(n):  # each one's rank is its place in order: for so few, that is quicker than a sort
        rank = 0
        for j in range(n):
            rank += (anomalies[j] < anomalies[i]) | ((anomalies[j] == anomalies[i]) & (j < i))
        ordered[rank] = anomalies[i]
    median = min(max(0.0, ordered[(n - 1) // 2]), ordered[n // 2])  # of two middle values, the nearer to zero
    reach = _CLIP * of_cycle[_SURPRISE] / max(of_cycle[_WEIGHT], 1.0)
    total, weights, weight = 0.0, 0.0, 1.0
    for i in range(n):
        total += weight * min(max(anomalies[i], median - reach), median + reach)
        weights += weight
        weight *= _DECAY
    of_key[_MEAN] = total / weights
    newest = min(max(anomaly, median - reach), median + reach)
    of_key[_SLOW_MEAN] += (newest - of_key[_SLOW_MEAN]) / min(of_key[_COUNT], _SLOW_MEMORY)
    # What nearly all of them agree on: the second smallest in size, or the smaller of two.
    spare = int(n > 3)
    of_key[_SURE_SIZE] = max(ordered[spare], -ordered[n - 1 - spare], 0.0) if n > 1 else 0.0


@inlined
def _signal_and_noise(of_cycle: Array, smoothing: int) -> tuple[float, float]:
    """The variance of a cycle's true effects, and that of an anomaly about its effect, from their mean sizes."""
    weight = of_cycle[_WEIGHT]
    if weight == 0:
        return 0.0, 0.0
    total = np.pi / 2 * (of_cycle[_ANOMALY] / weight) ** 2
    surprise = np.pi / 2 * (of_cycle[_SURPRISE] / weight) ** 2
    expected = np.pi / 2 * (of_cycle[_EXPECTED] / weight) ** 2
    covariance = (total + expected - surprise) / 2  # of an anomaly with the mean of those before
    signal = min(max(covariance, 0.0), total)
    noise = max(total - signal, surprise / 2)
    doubt = _DOUBT if smoothing == 1 else _SMOOTH_DOUBT * np.sqrt(smoothing)
    return max(signal - doubt * noise / np.sqrt(weight), 0.0), noise


@inlined
def _narrower_effects(by_key: Array, keys: Array, step: int, variances: Array, widths: Array, cycle: int) -> float:
    """Those of the cycles that are measured before this one."""
    total = 0.0
    for j in range(len(widths)):
        if widths[j] < widths[cycle] or (widths[j] == widths[cycle] and j < cycle):
            total += _effect(by_key, keys[j, step], variances, j)
    return total


@inlined
def _effect(by_key: Array, key: int, variances: Array, cycle: int) -> float:
    """A key's shrunk mean. One that stands out every time, as Christmas does, needs no support from the others."""
    signal, noise = variances[cycle, 0], variances[cycle, 1]
    signal = max(signal, by_key[key, _SURE_SIZE] ** 2 - noise) * min(by_key[key, _COUNT], _MEMORY)
    return by_key[key, _MEAN] * signal / (signal + noise + 1e-300)
