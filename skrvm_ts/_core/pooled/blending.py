"""Weighing two forecasts by their held-out errors."""

from typing import NamedTuple

import numpy as np

from skrvm_ts._core.pooled.panel import Panel
from skrvm_ts._core.runtime.jit import Array

_WEIGHTS = np.linspace(0, 1, 41)
_PRIOR_FLOOR = 0.05  # of its peak: one forecast may be blind to what the other sees, and a few errors show that


class Blend(NamedTuple):
    weight: float  # of the first of two forecasts
    gain: float  # the blend's error over the first's


def blend(
    first: Array, second: Array, n_independent: float, prior: float, strength: float = 4.0, squared: bool = False
) -> Blend:
    """The posterior mean of a weight, given two forecasts' errors, and a prior that is worth `strength` errors."""
    known = np.isfinite(first + second)
    if not known.any():
        return Blend(prior, 1.0)
    first, second = first[known], second[known]
    mixed = (weight * first + (1 - weight) * second for weight in _WEIGHTS)
    sizes = np.array([np.sqrt(np.mean(errors**2)) if squared else np.abs(errors).mean() for errors in mixed]) + 1e-300
    log_prior = np.log(np.exp(-2 * strength * (_WEIGHTS - prior) ** 2) + _PRIOR_FLOOR)
    log_posterior = log_prior - n_independent * np.log(sizes)
    posterior = np.exp(log_posterior - log_posterior.max())
    weight = float(posterior @ _WEIGHTS / posterior.sum())
    return Blend(weight, float(np.interp(weight, _WEIGHTS, sizes) / sizes[-1]))


def mean_changes(panel: Panel) -> Array:
    """The mean size of each series' steps, which puts their errors on one scale. NaN for one that never moves."""
    changes = np.abs(panel.y - panel.lagged(panel.y, 1))
    means = panel.sums(np.nan_to_num(changes)) / np.maximum(panel.sums(~np.isnan(changes)), 1)
    return np.where(means > 0, means, np.nan)


def stretch_to_cover(coverage: float, actual: Array, point: Array, lower: Array, upper: Array) -> float:
    """By how much intervals must grow about their points to cover a share of the values; from a half to double."""
    reach = np.where(actual > point, upper - point, point - lower)
    usable = (reach > 0) & ~np.isnan(actual)
    if not usable.any():
        return 1.0
    return float(np.clip(np.quantile(np.abs(actual - point)[usable] / reach[usable], coverage), 0.5, 2))
