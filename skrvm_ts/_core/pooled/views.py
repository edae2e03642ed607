"""The scales on which series are modelled: logarithms or plain values, and less the regressors' linear effect."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skrvm_ts._core.pooled.panel import Panel, last_known
from skrvm_ts._core.pooled.traits import SeriesTraits
from skrvm_ts._core.runtime.jit import Array

POOLING = 0.3  # the panel's slopes weigh in a series' own as this many average series
KNOTS = (0.2, 0.5, 0.8, 0.95)  # quantiles of a regressor
_VALUES_FOR_A_KNOT = 30
_FORGETTING = 6.0  # a series' first change weighs exp(-this) of its last
_MOST_GROWTH = 20.0  # times a series' peak: growth in logarithms must not run away


class Viewed(NamedTuple):
    """A panel as a regression sees it."""

    panel: Panel  # y on the view's scale and less `effect`; X standardised, with its gaps filled
    effect: Array  # of the regressors, on each value
    logged: Array  # for each series, as are the rest
    never_negative: Array
    unit: Array


@dataclass(frozen=True)
class View:
    """A scale for the values of each series, and one for the regressors."""

    logs: bool  # for the series that are never negative
    column_floors: Array  # the least value of each regressor that is taken in logarithms; NaN for the others
    column_means: Array
    column_spreads: Array
    bent_columns: Array  # an effect is linear in each standardised regressor, but for a bend at each of these knots
    knots: Array
    slopes: Array  # (n_series, n_regressors + n_knots)
    pooled_slopes: Array

    def take(self, series: Array) -> "View":
        return replace(self, slopes=self.slopes[series])

    def widened(self, n_series: int) -> "View":
        """For a panel that has gained series. They have the pooled slopes."""
        new = np.tile(self.pooled_slopes, (n_series - len(self.slopes), 1))
        return replace(self, slopes=np.vstack([self.slopes, new]))

    def is_logged(self, traits: SeriesTraits) -> Array:
        return traits.never_negative & self.logs

    def of(self, panel: Panel, traits: SeriesTraits) -> Viewed:
        y = panel.y / panel.for_each_value(traits.unit)
        if (logged := self.is_logged(traits)).any():
            y += panel.for_each_value(np.where(logged, traits.shift / traits.unit, 0))
            np.log(y, out=y, where=panel.for_each_value(logged))
        X = (_logged(panel.X, self.column_floors) - self.column_means) / self.column_spreads
        for column in X.T:
            column[:] = column[last_known(column)]
        effect = np.einsum("ij,ij->i", self.terms(X), panel.for_each_value(self.slopes))
        return Viewed(replace(panel, y=y - effect, X=X), effect, logged, traits.never_negative, traits.unit)

    def terms(self, X: Array) -> Array:
        return np.hstack([X, np.maximum(X[:, self.bent_columns] - self.knots, 0)])

    def in_units(self, values: Array, traits: SeriesTraits) -> Array:
        """Values on the view's scale, one for each entry of `traits`, in their series' own units."""
        most = np.log(_MOST_GROWTH * np.fmax((traits.peak + traits.shift) / traits.unit, 1))
        unlogged = np.exp(np.minimum(values, most)) * traits.unit - traits.shift
        return np.where(self.is_logged(traits), unlogged, values * traits.unit)


def choose_view(panel: Panel, traits: SeriesTraits, logs: bool, lag: int) -> View:
    """A view whose slopes are those of the changes over `lag` steps: each series' own, shrunk towards the panel's."""
    # A price's logarithm gives an elasticity, and its changes mean the same in every series of a panel.
    least = np.nanmin(panel.X, axis=0)
    column_floors = np.where((least > 0) & (logs or len(panel) > 1), least / 2, np.nan)
    X = _logged(panel.X, column_floors)
    spreads = np.where(np.nanmax(X, axis=0) > np.nanmin(X, axis=0), np.nanstd(X, axis=0), np.inf)
    means = np.nanmean(X, axis=0)
    bent_columns, knots = _choose_knots((X - means) / spreads)
    n_columns = X.shape[1] + len(knots)
    slopes = np.zeros((len(panel), n_columns))
    view = View(logs, column_floors, means, spreads, bent_columns, knots, slopes, slopes[0])
    if not n_columns:
        return view
    seen = view.of(panel, traits).panel
    dy, dX = seen.y - panel.lagged(seen.y, lag), view.terms(seen.X) - panel.lagged(view.terms(seen.X), lag)
    age = (panel.for_each_value(panel.bounds[1:]) - np.arange(len(dy))) / panel.for_each_value(panel.lengths)
    recency = np.where(np.isnan(dy), 0, np.exp(-_FORGETTING * age))
    dy, dX, weights = np.nan_to_num(dy), np.nan_to_num(dX), recency
    rows = [slice(*ends) for ends in zip(panel.bounds, panel.bounds[1:])]
    for _ in range(3):  # reweighted, for Huber's loss
        weighted = dX * weights[:, None]
        grams, moments = np.array([weighted[own].T @ dX[own] for own in rows]), panel.sums(weighted * dy[:, None])
        ridge = np.eye(n_columns) * (1e-3 * np.trace(grams.mean(axis=0)) / n_columns + 1e-9)
        pooled = np.linalg.solve(grams.sum(axis=0) + ridge, moments.sum(axis=0))
        prior = POOLING * grams.mean(axis=0) + ridge
        slopes = np.linalg.solve(grams + prior, (moments + prior @ pooled)[:, :, None])[:, :, 0]
        errors = np.abs(dy - np.einsum("ij,ij->i", dX, panel.for_each_value(slopes)))
        usual = errors @ recency / max(recency.sum(), 1e-300) + 1e-300
        weights = recency * usual / np.maximum(errors, usual)
    return replace(view, slopes=slopes, pooled_slopes=pooled)


def _logged(X: Array, floors: Array) -> Array:
    """The floor keeps a first frost, in temperatures that were always positive, from counting as infinitely cold."""
    return np.log(np.maximum(X, floors), out=X.copy(), where=~np.isnan(floors))


def _choose_knots(X: Array) -> tuple[Array, Array]:
    """Columns and the places at which their effects may bend, if there are values enough. A flag has none."""
    columns: list[int] = []
    knots: list[float] = []
    if len(X) >= _VALUES_FOR_A_KNOT * len(KNOTS) * X.shape[1]:
        for k, x in enumerate(X.T):
            places = np.unique(np.nanquantile(x, KNOTS, method="lower"))
            places = places[(places > np.nanmin(x)) & (places < np.nanmax(x))]
            columns += [k] * len(places)
            knots += list(places)
    return np.array(columns, int), np.array(knots)
