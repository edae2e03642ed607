"""A move to another level that dwarfs all the series' other moves, as when a product is launched or all but dropped.

It is over, but a method would take it for a trend that goes on, and set its parameters by it. So the method is shown
the series with the move cut out, and the earlier values brought to the later level.
"""

from dataclasses import dataclass

import numpy as np

from skrvm_ts._core.runtime.jit import Array

_FEWEST_AFTER = 4  # values on either side, to show that the level holds
_UNUSUAL = 3.0  # a change belongs to the move if it is this many times the mean change on its side
_DWARFS = 4.0  # the move over the largest other one of its length; smaller ones do tend to be followed by more
_LEAST_GAIN = 1e-9  # so that a fall to nothing can be undone


@dataclass(frozen=True)
class Break:
    start: int  # the first step of the move
    end: int  # the first step at the new level
    before: float
    after: float
    gain: float  # what the earlier swings are multiplied by

    def splice(self, y: Array) -> Array:
        earlier = self.after + self.gain * (y[: self.start] - self.before)
        return np.concatenate([earlier, np.nan * y[self.start : self.end], y[self.end :]])

    def restore(self, values: Array, steps: Array) -> Array:
        """Values of the spliced series at these steps, back on the series' own level."""
        return np.where(steps < self.start, self.before + (values - self.after) / self.gain, values)


def find_break(y: Array, period: int, ratio: float = _DWARFS) -> Break | None:
    """The one such move, if there is one. y may have gaps."""
    steps = np.flatnonzero(~np.isnan(y))
    values = y[steps]
    if len(values) < 3 * _FEWEST_AFTER:
        return None
    changes = np.abs(np.diff(values))
    first = last = int(changes.argmax())  # the move goes from values[first] to values[last + 1]
    while first > 1 and changes[first - 1] > _UNUSUAL * changes[: first - 1].mean():
        first -= 1
    while last < len(changes) - 2 and changes[last + 1] > _UNUSUAL * changes[last + 2 :].mean():
        last += 1
    earlier, later = values[: first + 1], values[last + 1 :]
    if min(len(earlier), len(later)) < _FEWEST_AFTER:
        return None
    length = max(last + 1 - first, _FEWEST_AFTER)
    others = max(_largest_move(earlier, length), _largest_move(later, length))
    count = min(max(period, 2 * _FEWEST_AFTER), len(earlier), len(later))
    before, after = float(earlier[-count:].mean()), float(later[:count].mean())
    if not abs(after - before) > ratio * others:
        return None
    # Swings shrink with a level that falls toward zero. After a rise they are left small, or they would drown the rest.
    gain = 1.0
    if values.min() >= 0 and after < before:
        after = max(after, _LEAST_GAIN * before)
        gain = after / before
    return Break(int(steps[first]) + 1, int(steps[last + 1]), before, after, gain)


def _largest_move(values: Array, length: int) -> float:
    return max(np.abs(values[lag:] - values[:-lag]).max() for lag in (1, min(length, len(values) - 1)))
