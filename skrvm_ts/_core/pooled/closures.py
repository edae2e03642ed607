"""Times at which a series is closed, as a shop is on Sundays or a solar panel at night.

A regression comes near zero there, and leaves its errors around that. The right forecast is zero, with no doubt.
"""

import numpy as np

from skrvm_ts._core.pooled.panel import Cycles, Panel, Targets
from skrvm_ts._core.pooled.traits import SeriesTraits
from skrvm_ts._core.runtime.jit import Array, borrowing

_CHANCE = 0.002  # that zeros which fall at random would all have the target's key
_ENOUGH = 60  # zeros with that key: what came before them no longer counts


def is_closed(panel: Panel, traits: SeriesTraits, cycles: Cycles, targets: Targets) -> Array:
    """For each target, whether the values with one of its keys have all been zero, too often for chance."""
    closed = np.zeros(len(targets.step), bool)
    if len(rows := np.flatnonzero(traits.shift[targets.series] != 0)):  # the other series have always been positive
        found, own = closed[rows], targets.take(rows)
        places = panel.bounds[own.series], panel.first[own.series], own.origin, own.step
        for keys in cycles.keys[cycles.rare | (np.arange(len(cycles.keys)) < cycles.n_periodic)]:
            _mark(panel.y, keys, *places, found)
        closed[rows] = found
    return closed


@borrowing
def _mark(y: Array, keys: Array, start: Array, first: Array, origin: Array, step: Array, closed: Array) -> None:
    for row in range(len(closed)):
        key = keys[first[row] + origin[row] + step[row]]
        t, known, zeros, with_key = origin[row], 0, 0, 0
        while key >= 0 and t >= 0 and with_key < _ENOUGH:
            value = y[start[row] + t]
            if not np.isnan(value):
                known += 1
                zeros += value == 0
                if keys[first[row] + t] == key:
                    if value != 0:
                        with_key = 0
                        break
                    with_key += 1
            t -= 1
        closed[row] |= with_key > 0 and (zeros / known) ** with_key < _CHANCE
