"""Set the pooled model's constants again: python -m benchmarks.tune_pooled --data FOLDER [NAME ...]

Each constant is tried at other values, on windows cut from the training parts of some tasks: the tasks' own test
windows are dropped first. A ratio under 1 is better than today's value.
"""

import argparse
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import skrvm_ts as ts
from benchmarks.common import geomean, table
from benchmarks.tasks import load_task, run_backtest, task_list, task_scores

TASKS = "m4_yearly", "m4_monthly", "m4_hourly", "m3_quarterly", "tourism_monthly", "us_births_daily", "epf_de"
OTHER_VALUES = {
    "regression.GAMMA": (0.2, 1.2),
    "regression.LINEAR_PRIOR": (0.003, 0.1),
    "regression.METRIC_POWER": (0.0, 0.6),
    "regression.CAUTION": (0.0, 8.0),
    "windows.SQUASH": (0.7, 6.0),
    "windows.DRIFT_SHARE": (0.5, 1.2),
    "windows.FLOOR": (0.03, 0.3),
    "windows.HANDICAP": (0.0, 0.2),
    "sampling.RECENCY": (1.0, 3.0),
    "learner.CENTRES": (1.5, 4.0),
    "learner.SPREAD_GAIN": (1.0, 1.7),
    "views.POOLING": (0.1, 1.0),
    "views.KNOTS": ((0.5,),),
    "model.WINDOWS": ((48, 400), (120, 600)),
    "model.VIEWS": (((True, 1.0), (False, 1.0)),),
    "model.ROWS": ((20_000, 300_000), (120_000, 300_000)),
}


def training_part(folder: Path, name: str) -> tuple[pd.Index | pd.DataFrame, pd.Series, pd.Series]:
    task, (X, y) = task_list(folder).loc[name], load_task(folder, name, most=2000)
    kept = (y.groupby("id").cumcount(ascending=False) >= task["horizon"] * task["windows"]).to_numpy()
    return X[kept], y[kept], task


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(OTHER_VALUES)}; all by default")
    parser.add_argument("--data", type=Path, required=True)
    options = parser.parse_args()
    parts = [training_part(options.data, name) for name in TASKS]

    def errors() -> np.ndarray:
        return np.array([task_scores(run_backtest(ts.KernelForecaster(), *part), "SQL")[:2] for part in parts])

    today, body = errors(), []
    for name in options.names or OTHER_VALUES:
        for value in OTHER_VALUES[name]:
            with mock.patch(f"skrvm_ts._core.pooled.{name}", value):
                body.append([name, repr(value), *geomean(errors() / today)])
    print(table(["constant", "value", "MASE", "quantile loss"], body))


if __name__ == "__main__":
    main()
