"""The commands that split series: decompose and compare."""

import warnings
from collections.abc import Hashable
from functools import partial

import pandas as pd
from sklearn.base import clone

import skrvm_ts as ts
from skrvm_ts._base.method_names import DECOMPOSERS
from skrvm_ts.cli.inputs import Inputs
from skrvm_ts.cli.methods import make_decomposer
from skrvm_ts.cli.options import Options
from skrvm_ts.cli.outputs import Report, first_rows, labels, show
from skrvm_ts.decomposition import Decomposer
from skrvm_ts.forecasting.jobs import Failure, for_each_series
from skrvm_ts.forecasting.panels import listed

_PARTS = ("adjusted", "trend", "seasonal", "remainder")
_MOST_EVENTS = 5  # on the screen


def decompose(inputs: Inputs, options: Options) -> Report:
    """Each series has a model of its own, as a long table gives each its own regressors."""
    past = inputs.past
    template = make_decomposer(options.method or "rvm", options, inputs.regressors_of(past.columns[0]))
    items = ((y, inputs.regressors_of(name)) for name, y in past.items())
    if inputs.is_single:
        return _of_one(_fit(template, next(items)), past)
    results = for_each_series(partial(_fit, template), items, past.shape[1], options.jobs, "Adjusting")
    return _of_many(dict(zip(past.columns, results)), past)


def _fit(template: Decomposer, item: tuple[pd.Series, pd.DataFrame | None]) -> Decomposer:
    (y, regressors), model = item, clone(template)
    return (model if regressors is None else model.set_params(regressors=regressors)).fit(y)


def _of_one(model: Decomposer, series: pd.DataFrame) -> Report:
    facts = model.summary()
    table = pd.concat([series, *(getattr(model, f"{part}_").rename(part) for part in _PARTS)], axis=1)
    lines = [
        f"{type(model).__name__}: {model.model_}, period {model.period_}",
        f"Strength of the trend {facts['trend_strength']:.2f}, of the season {facts['seasonal_strength']:.2f}. "
        f"{'Some' if facts['seasonality_left'] else 'No'} season is left in the adjusted series.",
    ]
    findings = _findings(model)
    if len(effects := getattr(model, "effects_", pd.Series())):
        lines.append(f"Effects: {', '.join(map(str, effects.index))}.")
    if len(events := findings.get("events", pd.DataFrame())):
        largest = events.iloc[events["t_value"].abs().fillna(0).argsort()[-_MOST_EVENTS:]].sort_index()
        found = ", ".join(f"{kind} {time}" for kind, time in zip(largest["kind"], labels(largest.index, series.index)))
        lines.append(f"Events: {found}{f', and {len(events) - len(largest)} smaller' * (len(events) > len(largest))}.")
    tables = {"parts": table, **findings, "diagnostics": facts.rename("value").rename_axis("diagnostic").to_frame()}
    return Report("\n".join([*lines, "", show(table.tail(6), series.index)]), tables, model.plot)


def _of_many(results: dict[Hashable, Decomposer | Failure], series: pd.DataFrame) -> Report:
    models = {name: result for name, result in results.items() if not isinstance(result, Failure)}
    errors = {name: result.reason for name, result in results.items() if isinstance(result, Failure)}
    if not models:
        raise ValueError(f"No series could be adjusted.\n{listed(errors)}")
    parts = {"value": series}
    for part in _PARTS:
        parts[part] = pd.DataFrame({name: getattr(model, f"{part}_") for name, model in models.items()})
        parts[part] = parts[part].reindex_like(series)
    index = pd.MultiIndex.from_product([series.columns, series.index], names=["series", "date"])
    table = pd.DataFrame({name: part.to_numpy().ravel("F") for name, part in parts.items()}, index)
    tables, findings = {"parts": table, "adjusted": parts["adjusted"]}, list(map(_findings, models.values()))
    for sheet in findings[0]:
        tables[sheet] = pd.concat([own[sheet] for own in findings], keys=list(models), names=["series", None])
    facts = pd.DataFrame([model.summary() for model in models.values()], pd.Index(models, name="series"))
    tables["diagnostics"] = facts
    if errors:
        warnings.warn(f"{len(errors)} of {len(results)} series could not be adjusted.\n{listed(errors)}", stacklevel=1)
        tables["errors"] = pd.Series(errors, name="reason").rename_axis("series").to_frame()
    first = next(iter(models.values()))
    shown = facts.filter(["model", "period", "trend_strength", "seasonal_strength", "seasonality_left"])
    return Report(f"{type(first).__name__}\n\n{first_rows(shown, series.index)}", tables, first.plot)


def _findings(model: Decomposer) -> dict[str, pd.DataFrame]:
    """The events and the calendar's effects, from the methods that look for them."""
    attributes = {"events": "outliers_", "effects": "effects_table_"}
    return {name: getattr(model, attribute) for name, attribute in attributes.items() if hasattr(model, attribute)}


def compare(inputs: Inputs, options: Options) -> Report:
    decomposers = {method: make_decomposer(method, options) for method in options.methods or DECOMPOSERS}
    each = {
        name: ts.compare_decomposers(y.loc[y.first_valid_index() : y.last_valid_index()], decomposers, options.horizon)
        for name, y in inputs.series.dropna(axis=1, how="all").items()
    }
    first = next(iter(each.values()))
    table = first if inputs.is_single else pd.concat(each, names=["series"])

    def draw() -> object:
        errors = first[["forecast_rmse", "revision"]].iloc[::-1]
        return errors.plot.barh(xlabel="root mean square, in the series' units", ylabel="", figsize=(8, 4))

    return Report(first_rows(table, inputs.series.index), {"comparison": table}, draw)
