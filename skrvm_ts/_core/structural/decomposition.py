"""The sparse Bayesian decomposition: learn a model of a series, and split a series by a model.

The split averages the good explanations, so its standard errors include their disagreement.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skrvm_ts._core.runtime.jit import Array
from skrvm_ts._core.runtime.memory import require
from skrvm_ts._core.runtime.threads import serial_blas
from skrvm_ts._core.seasonal.events import EventKind
from skrvm_ts._core.seasonal.gaps import fill_gaps
from skrvm_ts._core.structural import kalman
from skrvm_ts._core.structural.evidence import Events, Explanation, Regression, extra_variances, shock_variances
from skrvm_ts._core.structural.model import CYCLE, CYCLE_SPEED, LEVEL, SLOPE, cycle_root, harmonics_of
from skrvm_ts._core.structural.problem import EVENT_KINDS, STEP, Observed, Problem, Structure, event_thresholds
from skrvm_ts._core.structural.rivals import Weighed, rivals_of
from skrvm_ts._core.structural.search import best_explanation, season_weights
from skrvm_ts._core.structural.selection import MOST_EVENTS, VAGUE, new_outliers, regress, select

LEARNING_SPAN = 2500  # the variances are learned on this many last steps, or on four of the longest period
_NUMBERS_A_STEP = 300  # that the filter and the smoother hold


@dataclass(frozen=True)
class MixtureMember:
    """One explanation among those that are averaged."""

    share: float
    log_variances: Array
    events: Events


@dataclass(frozen=True)
class StructuralModel:
    """All that was learned from the first `length` steps. It is of (y - level - slope t) / scale."""

    length: int
    level: float
    slope: float
    scale: float
    structure: Structure
    members: tuple[MixtureMember, ...]
    effect_variances: Array  # of the effects that were kept
    detail_variances: Array


@dataclass(frozen=True)
class Ends:
    """What carries a split on beyond its steps."""

    level: float
    slope: float
    cycle: complex
    cycle_root: complex  # what a step multiplies the cycle by
    harmonics: dict[float, Array]  # by period
    weights: dict[float, Array]  # of their waves, at the first step and the last


class FoundEvent(NamedTuple):
    kind: EventKind
    step: int
    size: float
    t_value: float


class Decomposition(NamedTuple):
    model: StructuralModel
    trend: Array
    shifts: Array  # the trend's part that the level shifts make; one whose time is in doubt is spread over its times
    seasons: dict[float, Array]  # by period, for those that are there
    kept: list[int]  # the rows of the effects that are in
    coefficients: Array  # theirs
    covariance: Array
    events: list[FoundEvent]
    trend_variance: Array
    seasonal_variance: Array  # without the effects'
    ends: Ends


@serial_blas()
def decompose(observed: Observed, periods: tuple[float, ...], critical_value: float | None = None) -> Decomposition:
    """Learn a model of a series, in which each of the periods may have a season, and split the series by it."""
    y, n, year = observed.y, len(observed.y), periods[-1] if periods else 1
    _require_memory(observed, periods)
    level, slope = _line(y)
    rest = y - level - slope * np.arange(n)
    scale = max(_short_term_size(rest, round(periods[0]) if periods else 1), 1e-12 * abs(level)) or 1.0
    whole = observed._replace(y=rest / scale)

    recent = whole.last(max(LEARNING_SPAN, int(4 * year)))
    size = float(np.nanmean(whole.y**2)) + 1
    structure = Structure((), year, True, len(recent.y) / 2, slope / scale, size, event_thresholds(n, critical_value))
    best = best_explanation(recent, periods, structure)
    if len(recent.y) == n:
        found = rivals_of(best)
    else:
        structure = best.problem.structure
        earlier = n - len(recent.y)
        turbulence = None if structure.turbulence is None else np.pad(structure.turbulence, (earlier, 0))
        problem = Problem(whole, replace(structure, middle=structure.middle + earlier, turbulence=turbulence))
        found = [Weighed(select(select(Explanation(problem, best.log_variances, {}, Regression()))), 1.0)]

    best, members = (
        found[0].explanation,
        [MixtureMember(share, each.log_variances, each.events) for each, share in found],
    )
    effects, detail = best.regression.effects, best.regression.detail
    variances = np.array(list(effects.values()))
    model = StructuralModel(n, level, slope, scale, best.problem.structure, tuple(members), variances, detail)
    return _average(model, regress(best, effects, detail))


@serial_blas()
def decompose_again(observed: Observed, model: StructuralModel) -> Decomposition:
    """Split a series that has new or revised values by its model.

    The candidates are the effects that the model kept, and then any new ones that are always in.
    """
    _require_memory(observed, tuple(pattern.period for pattern in model.structure.patterns))
    rest = observed.y - model.level - model.slope * np.arange(len(observed.y))
    problem, first = Problem(observed._replace(y=rest / model.scale), model.structure), model.members[0]
    variances = np.full(len(observed.candidates.rows), VAGUE * model.structure.size)
    variances[: len(model.effect_variances)] = model.effect_variances
    effects = dict(enumerate(variances))
    best = regress(
        Explanation(problem, first.log_variances, first.events, Regression()), effects, model.detail_variances
    )
    if (guarded := new_outliers(best, model.length)) is not best:
        best = regress(guarded, effects, model.detail_variances)
    return _average(model, best)


def _require_memory(observed: Observed, periods: tuple[float, ...]) -> None:
    n = len(observed.y)
    if n > LEARNING_SPAN:
        waves = sum(2 * len(harmonics_of(period, periods[:k])) for k, period in enumerate(periods))
        numbers = _NUMBERS_A_STEP + 4 * (waves + len(observed.candidates.rows)) + 3 * min(MOST_EVENTS, n // 50)
        require(8 * n * numbers, f"Decomposing {n:,} steps", "Aggregate or shorten it.")


def _line(y: Array) -> tuple[float, float]:
    """The level at step 0 and the slope, by least squares."""
    steps = np.flatnonzero(y == y)
    values, centred = y[steps], steps - steps.mean()
    slope = float(centred @ (values - values.mean()) / max(centred @ centred, 1))
    return float(values.mean() - slope * steps.mean()), slope


def _short_term_size(y: Array, lag: int) -> float:
    """About the standard deviation of the noise."""
    lag = lag if len(y) > lag + 4 else 1
    y = fill_gaps(y, lag)
    size = np.abs(y).max() or 1.0
    return max(0.6 * np.abs(np.diff(y[lag:] - y[:-lag])).mean(), 1e-4 * size * (y / size).std())


def _average(model: StructuralModel, best: Explanation) -> Decomposition:
    """The mixture of the members' posteriors, in the series' units. The events and effects are the first's."""
    problem, regression, scale = best.problem, best.regression, model.scale
    system, trend_row, n = problem.system, problem.layout.trend_row, len(problem.y)
    new_events = {event: variance for event, variance in best.events.items() if event not in model.members[0].events}
    shares = np.array([member.share for member in model.members])
    states, means, variances = np.zeros(system.Z.shape), np.empty((len(shares), 2, n)), np.empty((len(shares), 2, n))
    jumps = np.zeros(n)
    for k, member in enumerate(model.members):
        prior = shock_variances(problem, member.log_variances, extra_variances(problem, member.events | new_events))
        smoothed = kalman.run_smoother(system, kalman.run_filter(system, prior, best.y, trend_row), trend_row)
        own = kalman.states(system, prior, smoothed)
        states += member.share * own
        means[k, 0] = own @ trend_row
        means[k, 1] = np.einsum("ij,ij->i", own, system.Z) - means[k, 0]
        variances[k] = np.maximum(smoothed.variances.T, 0)
        for (kind, step), variance in member.events.items():
            if kind == STEP:
                jumps[step] += member.share * variance * smoothed.extra_scores[step, kind]
        if k == 0:
            best.smoothed = smoothed
    mean = np.einsum("k,kij->ij", shares, means)
    trend_variance, seasonal_variance = np.einsum("k,kij->ij", shares, variances + (means - mean) ** 2)

    seasons, k = {}, len(problem.detail)
    for season, rows in zip(problem.layout.seasons, problem.detail_rows):
        columns = slice(season.states.start, season.states.stop + 2)
        drifting = np.einsum("ij,ij->i", states[:, columns], system.Z[:, columns])
        seasons[season.period] = scale * (drifting + regression.weights[rows] @ problem.detail[rows])
    seasonal_variance += regression.covariance.diagonal()[:k].sum() / 2  # a wave's mean square is a half

    line = model.level + model.slope * np.arange(n)
    last, weights = scale * states[-1], season_weights(best, states, np.array([0, n - 1]))
    ends = Ends(
        level=float(last[LEVEL] + line[-1]),
        slope=float(last[SLOPE] + model.slope),
        cycle=complex(last[CYCLE], -last[CYCLE_SPEED]),
        cycle_root=cycle_root(model.structure.year),
        harmonics={season.period: season.harmonics for season in problem.layout.seasons},
        weights={period: scale * own for period, own in zip(seasons, weights)},
    )
    return Decomposition(
        model=model,
        trend=line + scale * mean[0],
        shifts=scale * np.cumsum(jumps) * any(kind == STEP for kind, _ in best.events),
        seasons=seasons,
        kept=list(regression.effects),
        coefficients=scale * regression.weights[k:],
        covariance=scale**2 * regression.covariance[k:, k:],
        events=_found_events(best, scale),
        trend_variance=scale**2 * trend_variance,
        seasonal_variance=scale**2 * seasonal_variance,
        ends=ends,
    )


def _found_events(best: Explanation, scale: float) -> list[FoundEvent]:
    if not best.events:
        return []
    events, scores, information = [], best.smoothed.extra_scores, best.smoothed.extra_information
    for (kind, step), prior_variance in best.events.items():
        size = prior_variance * scores[step, kind]
        variance = prior_variance * max(1 - prior_variance * information[step, kind], 1e-12)
        events.append(FoundEvent(EVENT_KINDS[kind], step, float(scale * size), float(size / np.sqrt(variance))))
    return events
