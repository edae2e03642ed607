"""The series and regressors that the options name."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

import skrvm_ts as ts
from skrvm_ts.cli.options import Options
from skrvm_ts.cli.outputs import labels


class Inputs(NamedTuple):
    """Tables by time. They may run on past the series' last values, with the regressors' next ones."""

    series: pd.DataFrame
    regressors: pd.DataFrame  # those of a long table have two levels of columns: the regressor, then the series

    @property
    def past(self) -> pd.DataFrame:
        """The series up to the last time that any has a value."""
        return self.series.loc[: self.series.last_valid_index()]

    @property
    def is_single(self) -> bool:
        return self.series.shape[1] == 1

    def regressors_of(self, series: Hashable) -> pd.DataFrame | None:
        if not self.regressors.shape[1]:
            return None
        return self.regressors.xs(series, axis=1, level=1) if self.regressors.columns.nlevels > 1 else self.regressors

    def describe(self) -> str:
        past = self.past.loc[self.series.first_valid_index() :]
        first, last = labels(past.index[[0, -1]], past.index)
        name = past.columns[0] if self.is_single else f"{past.shape[1]:,} series"
        return f"{name}: {past.count().sum():,} values, {first} to {last}"

    def panel(self) -> pd.DataFrame:
        """A row for each series and time: the value, then the regressors."""
        times, names = self.series.index, self.series.columns
        index = pd.MultiIndex.from_product([names, times], names=["series", "date"])
        columns = [self.series.to_numpy().ravel("F")]
        for name in self.regressors.columns.unique(0):
            values = self.regressors[name]
            columns.append(values[names].to_numpy().ravel("F") if values.ndim > 1 else np.tile(values, len(names)))
        return pd.DataFrame(dict(enumerate(columns)), index)  # numbered, so that no name of the user's can clash


def read_inputs(options: Options) -> Inputs:
    regressors = options.regressors or []
    table = _read(options, options.column and [*options.column, *regressors])
    names = list(table.columns.unique(0))
    for name in regressors:
        if name not in names:
            raise ValueError(f"There is no column {name!r} for --regressor. Choose from {', '.join(map(repr, names))}.")
    values = [name for name in names if name not in regressors]
    if not values:
        raise ValueError("Every column is a regressor, so there is no series. Leave one out of --regressor.")
    if table.columns.nlevels > 1 and len(values) > 1:
        raise ValueError(f"Each series has several values. Give column: one of {', '.join(map(repr, values))}.")
    series = table[values[0]] if table.columns.nlevels > 1 else table[values]
    if series.last_valid_index() is None:
        raise ValueError(f"{values[0]!r} has no values. Give column as one that has.")
    if options.absent == "zero":
        begun = series.notna().cummax() & (series.index <= series.last_valid_index())[:, None]
        series = series.mask(begun & series.isna(), 0.0)
    return Inputs(series, table[regressors])


def _read(options: Options, columns: list[str] | None) -> pd.DataFrame:
    if options.file is None:
        return ts.load_electrical_equipment().to_frame()
    names = "id", "date_column", "date_format", "decimal", "encoding", "sheet", "timezone"
    return pd.DataFrame(ts.read_series(options.file, columns, **{name: getattr(options, name) for name in names}))
