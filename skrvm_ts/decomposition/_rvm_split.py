"""From the structural model's result to RVMDecomposer's split, and from that to other times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from skrvm_ts._base.saving import saved_record
from skrvm_ts._core.runtime.jit import Array
from skrvm_ts._core.seasonal.balance import log_mean_factor
from skrvm_ts._core.seasonal.events import EventKind
from skrvm_ts._core.structural.decomposition import Decomposition, Ends, MixtureMember, StructuralModel
from skrvm_ts._core.structural.model import waves
from skrvm_ts._core.structural.problem import Pattern, Structure
from skrvm_ts._time.effects import WORKING_DAYS, CalendarEffect
from skrvm_ts.decomposition._parts import Components
from skrvm_ts.decomposition._split import Coefficient, Event, GriddedSeries, Split, continue_trend, season_name
from skrvm_ts.decomposition._terms import Columns, Term

for _record in (StructuralModel, Structure, Pattern, MixtureMember, Ends):
    saved_record(_record)


@saved_record
@dataclass(frozen=True)
class RVMDetails:
    """Everything here is in logs if the series is multiplicative."""

    model: StructuralModel | None  # for `update`; a decomposer saved in format 2 has none
    ends: Ends
    terms: tuple[Term, ...]
    excess: Array  # what was moved from the season to the trend, at the first step and the last
    trend_std: Array
    seasonal_std: Array
    by_start: bool  # whether a date opens its step
    wall_clock: bool  # whether the seasons go by it


def assemble(
    series: GriddedSeries, found: Decomposition, terms: Sequence[Term], rows: Array, by_start: bool, wall_clock: bool
) -> Split[RVMDetails]:
    """`terms` and their `rows` are those that the model kept, in its order."""
    steps, sizes = np.arange(len(found.trend)), np.array([term.size for term in terms])
    covariance = found.covariance / np.outer(sizes, sizes)
    terms = [replace(term, coefficient=float(each)) for term, each in zip(terms, found.coefficients / sizes)]
    parts = {
        "level_shifts": found.shifts - found.shifts[-1],
        "outliers": np.zeros(len(steps)),
        "calendar": np.zeros(len(steps)),
    }
    for event in found.events:
        if event.kind == EventKind.OUTLIER:
            parts["outliers"][event.step] += event.size
    for term, row in zip(terms, rows):
        centre = term.centre if term.component == "seasonal" else 0.0
        parts[term.part] = parts.get(term.part, 0.0) + term.coefficient * (row - centre)
    to_trend, effects = _sums(terms, rows, len(steps))

    periods = tuple(sorted({*series.periods, *found.seasons}))
    seasons = {period: found.seasons.get(period, np.zeros(len(steps))) for period in periods}
    excess = np.zeros(len(steps))
    if series.mode.multiplicative:
        for period in found.seasons:
            own = log_mean_factor(seasons[period], period)
            seasons[period], excess = seasons[period] - own, excess + own
        if effects.any():
            factors = np.exp(sum(seasons.values()))
            of_effects = np.log(np.average(np.exp(effects), weights=factors))
            parts["calendar" if parts["calendar"].any() else "regressors"] -= of_effects
            effects, excess = effects - of_effects, excess + of_effects
    if len(periods) > 1:
        parts |= {season_name(period): season for period, season in seasons.items()}

    seasonal_rows = np.array([(row - term.centre) * (term.component == "seasonal") for term, row in zip(terms, rows)])
    of_terms = np.sum(covariance @ seasonal_rows * seasonal_rows, axis=0) if terms else 0.0
    stds = np.sqrt(found.trend_variance), np.sqrt(found.seasonal_variance + of_terms)
    details = RVMDetails(found.model, found.ends, tuple(terms), excess[[0, -1]], stds[0], stds[1], by_start, wall_clock)
    events, coefficients = _reports(found, terms, covariance)
    return series.split(
        found.trend + to_trend + excess,
        sum(seasons.values(), effects),
        periods=periods,
        parts=parts,
        events=events,
        coefficients=coefficients,
        details=details,
    )


def project(split: Split[RVMDetails], columns: Columns) -> Components:
    """At the columns' steps, which lie outside the split."""
    details, ends, steps = split.details, split.details.ends, columns.steps
    passing = [term for term in details.terms if term.component == "remainder"]
    lasting = [term for term in details.terms if term.component != "remainder"]
    rows = np.vstack([columns.rows([term.source for term in lasting]), np.zeros((len(passing), len(steps)))])
    to_trend, seasonal = _sums(lasting + passing, rows, len(steps))

    nearest_end, clock = (steps >= 0).astype(int), columns.timeline.clock(steps, details.wall_clock)
    for period, weights in ends.weights.items():
        seasonal += np.einsum("ij,ij->i", waves(period, ends.harmonics[period], clock), weights[nearest_end])
    ahead, excess = np.maximum(steps - len(split) + 1, 0), details.excess[nearest_end]
    trend = ends.level + ends.slope * ahead + (ends.cycle * ends.cycle_root**ahead).real + to_trend + excess
    trend = split.mode.from_sums(trend)
    if steps.min(initial=0) < 0:
        trend = np.where(steps < 0, continue_trend(split.trend, split, steps), trend)
    return Components(trend, split.mode.from_sums(seasonal - excess))


def _sums(terms: Sequence[Term], rows: Array, n: int) -> Components:
    """What the terms add to the model's trend and to its season. The model's level holds their means."""
    trend, seasonal = np.zeros((2, n))
    for term, row in zip(terms, rows):
        if term.component == "seasonal":
            seasonal += term.coefficient * (row - term.centre)
        else:
            trend += term.coefficient * ((row if term.component == "trend" else 0.0) - term.centre)
    return Components(trend, seasonal)


def _reports(
    found: Decomposition, terms: Sequence[Term], covariance: Array
) -> tuple[tuple[Event, ...], tuple[Coefficient, ...]]:
    events = [Event(event.kind.value, event.step, event.step, event.size, event.t_value) for event in found.events]
    coefficients, contrasts = [], _contrasts(terms)
    values = contrasts @ np.array([term.coefficient for term in terms])
    errors = np.sqrt(np.sum(contrasts @ covariance * contrasts, axis=1))
    for term, value, error in zip(terms, values.tolist(), errors.tolist()):
        if isinstance(term.source, Event):
            events.append(replace(term.source, size=value, t_value=value / error))
        elif error:
            name = term.source.name if isinstance(term.source, CalendarEffect) else term.source
            coefficients.append(Coefficient(name, value, error))
    return tuple(events), tuple(coefficients)


def _contrasts(terms: Sequence[Term]) -> Array:
    """What to report of each term, as a row of weights on all the coefficients; a row of zeros for nothing.

    The seven weekdays and the working days overlap, so only each day's whole effect against the average day is known.
    """
    rules = [getattr(term.source, "rule", None) for term in terms]
    days = sorted(
        (k for k, rule in enumerate(rules) if rule == "weekday"), key=lambda k: getattr(terms[k].source, "key", 0)
    )
    contrasts = np.eye(len(terms))
    if len(days) == 7:
        contrasts[np.ix_(days, days)] -= 1 / 7
        if "working days" in rules:
            working = rules.index("working days")
            contrasts[days, working], contrasts[working, working] = WORKING_DAYS, 0.0
    return contrasts
