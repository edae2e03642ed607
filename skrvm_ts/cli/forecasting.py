"""The commands that forecast: forecast, backtest, and the demonstration."""

import pandas as pd

import skrvm_ts as ts
from skrvm_ts._time.finding import find_timeline
from skrvm_ts.cli.adjusting import decompose
from skrvm_ts.cli.inputs import Inputs
from skrvm_ts.cli.methods import make_forecaster
from skrvm_ts.cli.options import Options
from skrvm_ts.cli.outputs import Report, first_rows, show

_INTERVAL = {0.025: "lower", 0.975: "upper"}
_LEAST_HORIZON = 4


def forecast(inputs: Inputs, options: Options) -> Report:
    ahead = len(inputs.regressors.loc[inputs.past.index[-1] :].iloc[1:].dropna(how="all"))
    if inputs.regressors.shape[1] and ahead < (options.horizon or 1):
        raise ValueError(
            f"The regressors run {ahead} steps past the last value, and a forecast needs them at each of its steps. "
            "Add rows for those times, with the series left empty."
        )
    horizon = options.horizon if options.horizon is not None else ahead or _one_period(inputs, options)
    return (_forecast_one if inputs.is_single else _forecast_many)(inputs, options, horizon)


def _one_period(inputs: Inputs, options: Options) -> int:
    timeline = find_timeline(inputs.series.index)[0]
    stated = min(options.period) if isinstance(options.period, tuple) else options.period
    return max(round(timeline.in_steps(stated) if stated else (timeline.periods() or (1,))[0]), _LEAST_HORIZON)


def _forecast_one(inputs: Inputs, options: Options, horizon: int) -> Report:
    y, X, future = inputs.past.iloc[:, 0], inputs.past.index, None
    if (regressors := inputs.regressors_of(y.name)) is not None:
        X, future = regressors.iloc[: len(y)], regressors.iloc[len(y) :]
    model = make_forecaster(options, horizon).fit(X, y)
    rows = model.future_rows(horizon, future)
    table = model.predict_quantiles(rows, options.quantiles) if options.quantiles else model.predict_interval(rows)
    table.insert(0, "forecast", model.predict(rows))
    facts = model.summary()
    tables = {"forecast": table, "diagnostics": facts.rename("value").rename_axis("diagnostic").to_frame()}
    text = f"{facts['model']}\n\n{first_rows(table, y.index)}"
    return Report(text, tables, lambda: model.plot(horizon, future))


def _forecast_many(inputs: Inputs, options: Options, horizon: int) -> Report:
    forecaster, panel = make_forecaster(options, horizon), inputs.panel().reset_index()
    known = panel[0].notna()
    result = ts.forecast_many(
        panel[known | ~known.groupby(panel["series"]).transform("any")],  # a series with no value is named as failed
        horizon,
        forecaster,
        options.jobs,
        id="series",
        time="date",
        value=0,
        future=panel[~known].drop(columns=0) if inputs.regressors.shape[1] else None,
        quantiles=options.quantiles or list(_INTERVAL),
    )
    table = result.set_index(["series", "date"]).rename(
        columns={0: "forecast"} | ({} if options.quantiles else _INTERVAL)
    )
    tables = {"forecast": table, "by series": table["forecast"].unstack(0)[table.index.unique(0)], **_errors(result)}

    def draw() -> object:
        from skrvm_ts.cli.pictures import draw_forecasts

        return draw_forecasts(inputs.past, table)

    return Report(f"{type(forecaster).__name__}\n\n{first_rows(table, inputs.series.index)}", tables, draw)


def backtest(inputs: Inputs, options: Options) -> Report:
    horizon = _one_period(inputs, options) if options.horizon is None else options.horizon
    forecaster, panel = make_forecaster(options, horizon), inputs.panel().dropna(subset=0)
    panel = panel.droplevel(0) if inputs.is_single else panel
    X = panel.drop(columns=0) if inputs.regressors.shape[1] else panel.index
    levels = options.quantiles or list(_INTERVAL)
    result = ts.backtest(
        forecaster, X, panel[0].rename(None), horizon, options.windows, options.step, True, levels, options.jobs
    )
    overall = ts.score_backtest(result).iloc[0]
    ours = overall[~overall.index.str.startswith("naive_")]
    scores = pd.DataFrame({"forecast": ours, "seasonal naive": overall["naive_" + ours.index].to_numpy()})
    tables = {"backtest": result.set_index(list(panel.index.names)), "scores": scores.rename_axis("score")}
    for key in ("step", "origin") if inputs.is_single else ("series", "step", "origin"):
        tables[f"by {key}"] = ts.score_backtest(result, key)
    text = (
        f"{type(forecaster).__name__}: {options.windows} forecasts of {horizon} steps. Coverage is from quantile "
        f"{min(levels):g} to {max(levels):g}.\n\n{show(scores, inputs.series.index)}"
    )
    return Report(text, tables | _errors(result), lambda: ts.plot_backtest(result))


def _errors(result: pd.DataFrame) -> dict[str, pd.DataFrame]:
    errors = pd.Series(result.attrs["errors"], name="reason", dtype=object)
    return {"errors": errors.rename_axis("series").to_frame()} if len(errors) else {}


def demonstrate(inputs: Inputs, options: Options) -> Report:
    """Adjust the built-in monthly series, and forecast its last year."""
    y = inputs.series.iloc[:, 0]
    past, future = y.iloc[:-12], y.iloc[-12:]
    model = ts.DecompositionForecaster().fit(past.index, past)
    table = model.predict_interval(future.index).assign(actual=future)
    table.insert(0, "forecast", model.predict(future.index))
    error, naive = (abs(future - guess.to_numpy()).mean() for guess in (table["forecast"], past.iloc[-12:]))
    text = (
        f"{decompose(inputs, options).text}\n\nA forecast of the last 12 months, made without them:\n\n"
        f"{show(table, y.index)}\n\nMean absolute error {error:.2f}; repeating the year before gives {naive:.2f}."
    )
    return Report(text, {"forecast": table}, lambda: model.plot(12))
