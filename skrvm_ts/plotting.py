"""Plots, in scikit-learn's manner: each takes axes to draw on, or makes a figure, and returns the axes."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .diagnostics import autocorrelations

_DATA, _MODEL, _EVENT = "0.55", "C0", "C3"
_MARKS = {"outlier": "o", "temporary change": "s", "level shift": "^", "slope change": "D"}
_Z = 1.96


def plot_decomposition(decomposer: Any, column: Any = None, axes: Any = None) -> Any:
    """Three panels: the series with its trend, the season, and the remainder.

    95% bands, outliers and breaks are drawn if the decomposer has them. `column` picks one of several series.
    """
    check_is_fitted(decomposer)
    index = decomposer._index()
    names = list(pd.DataFrame(decomposer.trend_).columns)
    if len(names) > 1 and column not in names:
        raise ValueError(f"This decomposer split several series. Give column: one of {names}.")
    k, order = names.index(column) if len(names) > 1 else 0, np.argsort(index)

    def part(values: Any) -> np.ndarray:
        return np.asarray(values).reshape(len(index), -1)[order, k]

    if axes is None:
        axes = _panels((9, 6.5), 3, top=0.6, gap=0.08, sharex=True, height_ratios=[2, 1, 1])
    time, model = _times(index[order]), decomposer._fits[k]["model"]
    series, width = part(decomposer._rows.values), 1.0 if len(index) < 1000 else 0.4
    axes[0].plot(time, series, color=_DATA, linewidth=0.8 * width, label="series")
    for ax, name, weight in zip(axes, ("trend", "seasonal"), (1.8, 1.0)):
        values = part(getattr(decomposer, f"{name}_"))
        ax.plot(time, values, color=_MODEL, linewidth=weight * width, label=name)
        if hasattr(decomposer, f"{name}_std_"):
            reach = _Z * part(getattr(decomposer, f"{name}_std_"))
            ax.fill_between(
                time, values - reach, values + reach, color=_MODEL, alpha=0.3, linewidth=0, label="95% band"
            )
    neutral, remainder = float(model != "additive"), part(decomposer.remainder_)
    axes[2].vlines(time, neutral, np.nan_to_num(remainder, nan=neutral), color=_DATA, linewidth=width)
    axes[2].axhline(neutral, color="0.3", linewidth=0.5)

    events = getattr(decomposer, "outliers_", None)
    if events is not None and len(events):
        events = events[events.index.get_level_values(0) == column].droplevel(0) if len(names) > 1 else events
        for kind, found in events.groupby("kind"):
            rows = index[order].get_indexer(found.index)
            heights = series if kind in ("outlier", "temporary change") else part(decomposer.trend_)
            axes[0].plot(
                time[rows], heights[rows], _MARKS[kind], color=_EVENT, fillstyle="none", markersize=7, label=kind
            )
    _legend_above(axes[0], 6)
    axes[0].set_title(f"{type(decomposer).__name__}, {model}", loc="left", pad=20)
    name = names[k] if isinstance(names[k], str) else "value"
    for ax, label in zip(
        axes, (name, *(("seasonal factor", "remainder factor") if neutral else ("seasonal", "remainder")))
    ):
        ax.set_ylabel(label, parse_math=False)
    return axes


def plot_forecast(forecaster: Any, horizon: int, X: Any = None, *, history: int | None = None, ax: Any = None) -> Any:
    """The last `history` values (by default six horizons), and the forecast with its 80% and 95% intervals."""
    future, forecast = forecaster._future(horizon, X), forecaster.forecast(horizon, X)
    first, y, _ = forecaster._history()
    past = pd.Series(y, forecaster._timeline.span(first, len(y))).iloc[-(history or max(6 * horizon, 24)) :]
    ax, time = ax or _panels((9, 4)), _times(forecast.index)
    ax.plot(_times(past.index), past.to_numpy(), color="0.35", linewidth=1, label="series")
    ax.plot(time, forecast.to_numpy(), color=_MODEL, marker="." if horizon < 30 else None, label="forecast")
    ax.plot([_times(past.index)[-1], time[0]], [past.iloc[-1], forecast.iloc[0]], ":", color=_MODEL, linewidth=1)
    for coverage, alpha in ((0.8, 0.3), (0.95, 0.15)):
        bounds = forecaster.predict_interval(future, coverage).to_numpy().T
        ax.fill_between(time, *bounds, color=_MODEL, alpha=alpha, linewidth=0, label=f"{coverage:.0%} interval")
    _legend_above(ax, 4)
    ax.set_title(type(forecaster).__name__, loc="left")
    ax.set_ylabel(forecast.name or "value", parse_math=False)
    return ax


def plot_residuals(model: Any, lags: int | None = None, axes: Any = None) -> Any:
    """Four panels: a forecaster's one-step errors or a decomposer's remainder, their histogram, ACF and PACF."""
    from statsmodels.tsa.stattools import levinson_durbin

    check_is_fitted(model)
    errors = pd.DataFrame(model.residuals_ if hasattr(model, "residuals_") else model.remainder_).sort_index()
    if errors.shape[1] > 1:
        raise ValueError("This decomposer split several series. Fit it to one of them to plot the residuals.")
    values, count = errors.to_numpy()[:, 0], int(errors.count().iloc[0])
    lags = lags or max(1, min(max(20, 2 * round(np.min(model.period_)) + 2), count // 2))
    if axes is None:
        axes = _panels((10, 6), 2, 2, gap=0.3)
    over_time, histogram, *correlograms = np.ravel(axes)
    over_time.plot(_times(errors.index), values, color=_MODEL, linewidth=0.8)
    over_time.set_title("Residuals, in logs" if getattr(model, "log_", False) else "Residuals", loc="left")
    shares, edges = np.histogram(values[~np.isnan(values)], min(60, 5 + count // 10), density=True)
    histogram.stairs(shares, edges, fill=True, color=_DATA)
    grid, spread = np.linspace(edges[0], edges[-1], 200), np.nanstd(values) or 1.0
    histogram.plot(grid, np.exp(-(((grid - np.nanmean(values)) / spread) ** 2) / 2) / (spread * np.sqrt(2 * np.pi)))
    histogram.set_yticks([])
    histogram.set_title("Their distribution, and the normal", loc="left")
    plain = autocorrelations(values, lags)
    partial = levinson_durbin(np.append(1, plain), lags, isacov=True)[2][1:]
    for ax, heights, title in zip(correlograms, (plain, partial), ("Autocorrelation", "Partial autocorrelation")):
        ax.axhspan(-_Z / np.sqrt(count), _Z / np.sqrt(count), color="0.88", label="95% range of white noise")
        ax.vlines(np.arange(1, lags + 1), 0, heights, color=_MODEL, linewidth=min(max(150 / lags, 0.5), 6))
        ax.set_title(title, loc="left")
        ax.set_xlabel("lag")
    correlograms[0].legend(loc="upper right", frameon=False, fontsize="small")
    return axes


def plot_kernel_machine(model: Any, X: Any, y: Any, ax: Any = None) -> Any:
    """A regressor's fit on one feature, or a classifier's regions on two, with the vectors ringed.

    `model` is a fitted machine, alone or at the end of a Pipeline, and X and y are its training data.
    """
    machine = model[-1] if isinstance(model, Pipeline) else model
    check_is_fitted(machine)
    names, points, y = (
        getattr(X, "columns", None),
        np.asarray(X.toarray() if sparse.issparse(X) else X, float),
        np.asarray(y),
    )
    if points.shape[1] != 1 + is_classifier(machine) or y.ndim != 1:
        raise ValueError(
            f"This plots a regressor on one feature or a classifier on two, and one target; X has {points.shape[1]}."
        )
    ax, margin = ax or _panels((7, 5), top=0.6), 0.1 * np.ptp(points, axis=0)
    grids = np.meshgrid(*np.linspace(points.min(axis=0) - margin, points.max(axis=0) + margin, 300).T)
    queries = np.column_stack([grid.ravel() for grid in grids])
    queries = queries if names is None else pd.DataFrame(queries, columns=names)
    if is_classifier(machine):
        colours = [f"C{k % 10}" for k in range(len(machine.classes_))]
        regions = np.searchsorted(machine.classes_, model.predict(queries)).reshape(grids[0].shape)
        extent = grids[0].min(), grids[0].max(), grids[1].min(), grids[1].max()
        pale = (255 * (0.85 + 0.15 * to_rgba_array(colours))).astype(np.uint8)
        ax.imshow(pale[regions], extent=extent, origin="lower", aspect="auto", interpolation="nearest")
        for label, colour in zip(machine.classes_, colours):
            ax.scatter(*points[y == label].T, s=12, color=colour, label=str(label))
    else:
        points = np.column_stack([points, y])
        ax.scatter(*points.T, s=12, color=_DATA, label="data")
        if hasattr(machine, "epsilon"):
            fit, reach, label = model.predict(queries), machine.epsilon, "epsilon tube"
        else:
            fit, std = model.predict(queries, return_std=True)
            reach, label = _Z * std, "95% interval"
        ax.plot(grids[0], fit, color=_MODEL, label="fit")
        ax.fill_between(grids[0], fit - reach, fit + reach, color=_MODEL, alpha=0.2, linewidth=0, label=label)
    if machine.kernel is not None:
        kind = "support" if hasattr(machine, "support_") else "relevance"
        vectors = points[getattr(machine, "support_" if kind == "support" else "relevance_")]
        ax.scatter(
            *vectors.T,
            s=70,
            facecolors="none",
            edgecolors="0.15",
            linewidths=0.8,
            label=f"{kind} vectors ({len(vectors)})",
        )
    labels = list(names) if names is not None else ["x0", "x1"][: len(grids)]
    ax.set(xlabel=labels[0], ylabel=[*labels, "y"][1])
    ax.set_title(type(machine).__name__, loc="left", pad=20)
    _legend_above(ax, 6)
    return ax


def plot_search(search: Any, x: str = "gamma", y: str = "C", metric: str | None = None, ax: Any = None) -> Any:
    """A map of a fitted grid search's mean score over two parameters, taking the best over any others."""
    check_is_fitted(search)
    results = search.cv_results_
    metric = metric or (search.refit if isinstance(search.refit, str) and search.multimetric_ else "score")
    searched = [name.removeprefix("param_") for name in results if name.startswith("param_")]
    keys = [
        next((name for name in searched if name == wanted or name.endswith(f"__{wanted}")), None) for wanted in (y, x)
    ]
    if None in keys or f"mean_test_{metric}" not in results:
        raise ValueError(f"Give x and y from the parameters searched, {searched}, and a metric that was scored.")
    by = [pd.Series(results[f"param_{key}"]) for key in keys]
    scores = pd.Series(results[f"mean_test_{metric}"]).groupby(by).max().unstack()
    ax, values = ax or _panels((7, 5)), scores.to_numpy(float)
    floor = np.nanquantile(values, 0.25)  # a few hopeless corners would flatten the colours of the rest
    image = ax.imshow(values, origin="lower", aspect="auto", vmin=floor)
    ax.figure.colorbar(image, ax=ax, label=f"mean test {metric}", extend="min")
    for (row, place), value in np.ndenumerate(values) if values.size <= 100 else ():
        colour = "black" if image.norm(value) > 0.6 or np.isnan(value) else "white"
        ax.text(place, row, f"{value:.3g}", ha="center", va="center", color=colour, fontsize="small")
    row, place = np.unravel_index(np.nanargmax(values), values.shape)
    ax.add_patch(
        plt.Rectangle((place - 0.5, row - 0.5), 1, 1, fill=False, edgecolor=_EVENT, linewidth=2.5, clip_on=False)
    )
    for axis, ticks, key in ((ax.yaxis, scores.index, keys[0]), (ax.xaxis, scores.columns, keys[1])):
        places = range(0, len(ticks), -(-len(ticks) // 10))  # more labels would run together
        axis.set_ticks(places, [f"{ticks[k]:.3g}" if isinstance(ticks[k], float) else str(ticks[k]) for k in places])
        axis.set_label_text(key)
    return ax


def _panels(size: tuple[float, float], *shape: int, top: float = 0.4, gap: float = 0.0, **options: Any) -> Any:
    """A figure's axes, with set margins: a layout engine would take as long as the drawing."""
    width, height = size
    margins = {"left": 1 / width, "right": 1 - 0.25 / width, "bottom": 0.6 / height, "top": 1 - top / height}
    return plt.subplots(*shape, figsize=size, gridspec_kw=margins | {"hspace": gap, "wspace": 0.18}, **options)[1]


def _legend_above(ax: Any, columns: int) -> None:
    ax.legend(ncols=columns, loc="lower right", bbox_to_anchor=(1, 1), frameon=False, fontsize="small", borderpad=0)


def _times(index: pd.Index) -> pd.Index:
    if isinstance(index, pd.TimedeltaIndex):
        return index.total_seconds()
    return index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
