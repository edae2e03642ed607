"""What happened to a series once and must be kept from a method: a few typos, and one break."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from skrvm_ts._base.saving import saved_record
from skrvm_ts._core.forecasts.breaks import Break, find_break
from skrvm_ts._core.forecasts.regression import error_order, regress, usable_period
from skrvm_ts._core.forecasts.spikes import find_typos
from skrvm_ts._core.pooled.panel import Panel, ranges
from skrvm_ts._core.runtime.jit import Array

saved_record(Break)

# A last value is a typo to the pooled model only if it is this many times the one before, or as many times less. In M3,
# M4 and Tourism the next value came back from one smaller jump in seven, and the regression learns such odds.
_SLIP = 4.0


@saved_record
@dataclass(frozen=True)
class Cleaning:
    """Steps count from the series' first known value."""

    typos: dict[int, float] = field(default_factory=dict)  # each is left out until its value is revised
    cut: Break | None = None

    def apply(self, y: Array) -> Array:
        steps = [step for step, value in self.typos.items() if step < len(y) and y[step] == value]
        if steps:
            y = y.copy()
            y[steps] = np.nan
        return y if self.cut is None else self.cut.splice(y)

    def restore(self, predictions: Array, steps: Array) -> Array:
        """Predictions of the cleaned series, as predictions of the given one."""
        return predictions if self.cut is None else self.cut.restore(predictions, steps)


def find_cleaning(y: Array, X: Array, period: int, exempt: Array | None = None) -> Cleaning:
    """What the regressors explain stays: a promotion is no typo, and a new price may be what moved the level.

    So do the values that `exempt` marks.
    """
    typos = find_typos(y, period)
    if exempt is not None:
        typos = typos[~exempt[typos]]
    if len(typos) and X.shape[1]:
        effect = X @ regress(y, X, error_order(y, X, usable_period(y, period))).coef
        typos = np.intersect1d(typos, find_typos(y - effect + np.median(effect), period))
    cleaning = Cleaning({int(step): float(y[step]) for step in typos})
    return cleaning if X.shape[1] else Cleaning(cleaning.typos, find_break(cleaning.apply(y), period))


class CleanedPanel(NamedTuple):
    """A typo is missing, unless it starts its series: then it has the next value."""

    panel: Panel
    cleanings: list[Cleaning]
    is_spliced: Array  # for each series, whether it had a break

    def restore(self, predictions: Array, series: Array, steps: Array) -> Array:
        """A row of predictions of the cleaned series for each of these steps, as predictions of the given ones."""
        restored, wanted = predictions.copy(), np.flatnonzero(self.is_spliced[series])
        wanted = wanted[np.argsort(series[wanted], kind="stable")]
        spliced, starts = np.unique(series[wanted], return_index=True)
        for k, rows in zip(spliced, np.split(wanted, starts[1:])):
            restored[rows] = self.cleanings[k].restore(predictions[rows].T, steps[rows]).T
        return restored


def clean_panel(panel: Panel, period: int, special: Array, known: Mapping[int, Cleaning]) -> CleanedPanel:
    """`special` marks the grid's steps that may well stand out, such as holidays. Some cleanings may be `known`."""
    y, exempt, cleanings = panel.y.copy(), special[ranges(panel.first, panel.lengths)], []
    last = panel.bounds[1:] - 1
    exempt[last] |= _SLIP * np.minimum(y[last], y[last - 1]) > np.maximum(y[last], y[last - 1])
    for k, own in enumerate(map(slice, panel.bounds, panel.bounds[1:])):
        cleaning = known.get(k) or find_cleaning(y[own], np.nan_to_num(panel.X[own]), period, exempt[own])
        cleanings.append(cleaning)
        if cleaning.typos or cleaning.cut:
            cleaned = cleaning.apply(y[own])
            cleaned[0] = cleaned[np.isnan(cleaned).argmin()]
            y[own] = cleaned if np.nanmin(y[own]) < 0 else np.abs(cleaned)  # a splice may round to under zero
    return CleanedPanel(replace(panel, y=y), cleanings, np.array([each.cut is not None for each in cleanings]))
