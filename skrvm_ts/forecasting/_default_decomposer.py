"""How `DecompositionForecaster` sets up its decomposer, by the number of cycles that it has."""

import numpy as np

from skrvm_ts._core.forecasts.breaks import find_break
from skrvm_ts._core.forecasts.spikes import find_typos
from skrvm_ts._core.runtime.jit import Array
from skrvm_ts._core.seasonal.gaps import n_known
from skrvm_ts.decomposition.rvm import RVMDecomposer

_NO_EVENTS = 1e6  # as a critical value
_LIKELY, _SIGNIFICANT = 1.0, 2.0  # t values
_LASTING_SHIFT = 1.5  # over any other move; a season's rise is matched by its fall
_LAUNCH = 10.0  # the level after one, over that before
_LONG_CYCLE = 13  # steps, from which a peak such as Christmas is sharp enough to pass for a run of events


def default_decomposer(y: Array, cycle: float, has_regressors: bool) -> RVMDecomposer:
    """For a series whose shortest season would have `cycle` steps. Its period is None if it is the index's own."""
    count = n_known(y)
    if count >= 2 * cycle > 2:
        return RVMDecomposer(min_cycles=1, calendar=not _is_newly_launched(y, cycle))
    if cycle == 1 or count <= cycle:
        return RVMDecomposer(1)
    repetition = _repetition(y, round(cycle))
    # Promotions come round at about the same dates, and what their regressors miss would pass for a season.
    if has_regressors and repetition < _SIGNIFICANT:
        return RVMDecomposer(1)
    has_event = len(find_typos(y, round(cycle))) or find_break(y, round(cycle), _LASTING_SHIFT)
    if cycle < _LONG_CYCLE or repetition < _LIKELY or has_event:
        return RVMDecomposer(min_cycles=1)
    # What was seen once cannot be told from an event, and is likelier to come again. A fractional period would blur it.
    return RVMDecomposer(round(cycle), min_cycles=1, critical_value=_NO_EVENTS)


def _is_newly_launched(y: Array, cycle: float) -> bool:
    """The few sales before a launch swing widely by chance. Until two cycles follow it, that could pass for Easter."""
    cut = find_break(y, round(cycle))
    return cut is not None and cut.after > _LAUNCH * abs(cut.before) and len(y) - cut.end < 2 * cycle


def _repetition(y: Array, period: int) -> float:
    """The t value of the correlation of the changes that were seen twice."""
    changes = np.diff(y) / (np.nanmax(np.abs(y)) or 1.0)
    products = changes[period:] * changes[:-period]
    return float(np.nansum(products) / (np.sqrt(np.nansum(products**2)) or 1.0))
