import io
import re
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from openpyxl import load_workbook

import skrvm_ts as ts
from skrvm_ts.cli.main import main
from tests.samples import monthly

y = (monthly(60)[0] * 100).round(1).rename_axis("month").rename("sales")
WIDE = pd.DataFrame({"north": y, "=south": (monthly(60, 1)[0] * 10).round(1)})
LONG = WIDE.rename_axis(columns="shop").stack().rename("sales").reset_index()


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(table, line, output="out.csv"):
    """The table that a command writes."""
    table.to_csv("data.csv", index=isinstance(table.index, pd.DatetimeIndex))
    command, *options = line.split()
    assert main([command, "data.csv", *options, "--output", output]) == 0
    return pd.read_csv(output) if output.endswith(".csv") else pd.read_excel(output, None)


def test_the_main_job(capsys):
    assert main([]) == 0
    ours, naive = re.search(
        r"error ([\d.]+); repeating the year before gives ([\d.]+\d)", capsys.readouterr().out
    ).groups()
    assert float(ours) < float(naive) / 2


@pytest.mark.parametrize("command", ["decompose", "forecast", "compare", "backtest"])
def test_each_command_writes_what_the_api_gives(tmp_path, command):
    table, x11 = run(y.rename("=1+1").rename_axis("@month"), f"{command} --method x11 --plot o.png"), ts.X11Decomposer()
    if command == "decompose":
        assert list(table)[:2] == ["'@month", "'=1+1"]
        assert_allclose(table["adjusted"], x11.fit(y).adjusted_)
    elif command == "forecast":
        assert_allclose(table["forecast"], ts.DecompositionForecaster(x11).fit(y.index, y).forecast(12))
    elif command == "backtest":
        assert_allclose(table["forecast"], ts.backtest(ts.DecompositionForecaster(x11), y.index, y, 12)["forecast"])
    else:
        assert_allclose(table["forecast_rmse"], ts.compare_decomposers(y, [x11])["forecast_rmse"])
    assert plt.imread("o.png").std() > 0
    assert len(list(tmp_path.iterdir())) == 3


def test_the_default_forecast_and_its_quantiles():
    table, model = run(y, "forecast --horizon 6 --quantiles 0.1,0.9"), ts.AutoForecaster(6).fit(y.index, y)
    assert_allclose(table["forecast"], model.forecast(6))
    assert_allclose(table[["0.1", "0.9"]], model.predict_quantiles(model.future_rows(6), [0.1, 0.9]))


@pytest.mark.parametrize("table", [WIDE, LONG], ids=["wide", "long"])
def test_every_series_at_once(table):
    parts = run(table, "decompose --method stl --plot parts.png")
    assert list(parts["series"].unique()) == ["north", "'=south"]
    assert_allclose(parts["adjusted"], ts.STLDecomposer().fit(WIDE).adjusted_.unstack())
    ahead = run(table, "forecast --horizon 5 --plot ahead.png")
    assert list(ahead) == ["series", "date", "forecast", "lower", "upper"]
    assert_allclose(ahead["forecast"], ts.forecast_many(WIDE, 5).unstack())
    assert len(run(table, "backtest --method theta --horizon 4 --windows 2 --plot past.png")) == 2 * 2 * 4
    assert len(run(table, "compare --method stl --method x11")) == 4
    assert_allclose(run(table, "decompose --method stl --column north")["adjusted"], parts["adjusted"][:60])


@pytest.mark.parametrize("command", ["decompose --method stl", "forecast --method ets"])
def test_a_series_that_fails_is_named_and_stops_no_other(command, capsys):
    sheets = run(WIDE.assign(new=y[-1:]), command, "out.xlsx")
    assert list(sheets["errors"]["series"]) == ["new"]
    assert "warning" in capsys.readouterr().err


def test_a_workbook_has_the_events_and_diagnostics_and_its_text_is_text():
    shocked = WIDE.mul(np.where(WIDE.index == WIDE.index[30], 1.5, 1), axis=0)
    sheets = run(shocked, "decompose", "out.xlsx")
    assert {"parts", "adjusted", "events", "effects", "diagnostics"} <= set(sheets)
    assert_allclose(sheets["adjusted"]["=south"], ts.RVMDecomposer().fit(shocked).adjusted_["=south"])
    assert WIDE.index[30] in list(sheets["events"].select_dtypes("datetime").iloc[:, 0])
    assert not [
        cell for sheet in load_workbook("out.xlsx") for row in sheet.rows for cell in row if cell.data_type == "f"
    ]


def test_zoned_times_keep_their_offsets_in_a_workbook():
    hours = pd.Series(np.arange(120.0) % 24, pd.date_range("2021-10-28", periods=120, freq="h", tz="Europe/Berlin"))
    written = run(hours, "decompose --method stl", "out.xlsx")["parts"]["date"]
    assert list(written) == list(map(str, hours.index))


def test_the_model_events_and_totals():
    event, ramp = str(y.index[20])[:7], tuple(str(time)[:7] for time in y.index[[40, 44]])
    line = f"decompose --model additive --force-totals --event {event}=level-shift --event {'..'.join(ramp)}=ramp"
    model = ts.RVMDecomposer(model="additive", force_totals=True, events={event: "level shift", ramp: "ramp"})
    assert_allclose(run(y, line)["adjusted"], model.fit(y).adjusted_)


def test_holidays_as_a_country_as_dates_and_as_a_file(tmp_path):
    days = pd.date_range("2019", "2022-07-01")
    fourths = [f"{year}-07-04" for year in range(2019, 2023)]
    sales = pd.Series(100.0 - 50 * days.isin(pd.DatetimeIndex(fourths)) + np.cos(np.arange(len(days)) ** 2), days)
    (tmp_path / "days.csv").write_text("\n".join(["date,name", *(f"{day},fourth" for day in fourths)]))
    for holidays in ("US", ",".join(fourths), "days.csv"):
        table = run(sales, f"forecast --method rvm --holidays {holidays}")
        assert_allclose(table["forecast"][:4], [100, 100, 50, 100], atol=5)


@pytest.mark.parametrize("long", [False, True])
def test_regressors_take_their_next_values_from_later_rows(long):
    price = pd.Series(np.random.default_rng(0).normal(size=60), y.index)
    truth = y + 1000 * price
    table = pd.DataFrame({"sales": truth[:54], "price": price})
    if long:
        table = pd.concat({"a": table, "b": table * [2, -1]}, names=["shop", "month"]).reset_index()
    ahead = run(table, "forecast --method ets --regressor price")
    assert_allclose(ahead["forecast"], np.r_[truth[54:], 2 * truth[54:]][: len(ahead)], rtol=0.08)
    scores = run(table, "backtest --method ets --horizon 3 --regressor price", "out.xlsx")["scores"].set_index("score")
    assert scores.loc["wape", "forecast"] < scores.loc["wape", "seasonal naive"] / 2


def test_each_series_of_a_long_table_is_adjusted_for_its_own_regressor():
    prices = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), y.index, ["a", "b"])
    table = pd.concat({shop: pd.DataFrame({"sales": y + 1000 * x, "price": x}) for shop, x in prices.items()})
    line = "decompose --model additive --regressor price"
    effects = run(table.rename_axis(["shop", "month"]).reset_index(), line, "out.xlsx")["effects"]
    assert_allclose(effects.loc[effects.iloc[:, 1] == "price", "effect"], [1000, 1000], rtol=0.05)


def test_absent_rows_may_be_no_sale():
    sparse = LONG.assign(sales=10.0)[np.arange(120) % 7 < 3]
    assert run(sparse, "forecast")["forecast"].mean() == pytest.approx(10, 0.05)
    assert run(sparse, "forecast --absent zero")["forecast"].mean() == pytest.approx(30 / 7, 0.3)


def test_a_name_that_the_console_cannot_show(monkeypatch):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert "Lần cuối\x1b[2J" in run(y.rename("Lần cuối\x1b[2J"), "decompose --method stl")
    console.seek(0)
    assert console.read().startswith("L\\u1ea7n cu\\u1ed1i [2J: 60 values")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX's modes")
def test_an_output_has_the_rights_of_an_ordinary_file_or_of_the_one_it_replaces(tmp_path):
    run(y, "decompose --method stl")
    assert (tmp_path / "out.csv").stat().st_mode == (tmp_path / "data.csv").stat().st_mode
    (tmp_path / "out.csv").chmod(0o640)
    run(y, "decompose --method stl")
    assert (tmp_path / "out.csv").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    "line, cause",
    [
        ("decompose data.csv --output data.csv", "overwritten"),
        ("decompose data.csv --holidays old.csv --output old.csv", "overwritten"),
        ("decompose data.csv --output old.csv --plot o.what", "not supported"),
        ("decompose data.csv --output nowhere/o.csv", "folder"),
        ("decompose data.csv --output o.xls", "o.xlsx"),
        ("decompose data.csv --method stl --period 40", "2 full periods"),
        ("decompose data.csv --column cost", "'sales'"),
        ("decompose data.csv --encoding utf-32", "--encoding"),
        ("decompose data.csv --method stl --holidays US", "takes no --holidays"),
        ("decompose data.csv --holidays absent.csv", "absent.csv"),
        ("decompose data.csv --holidays 2020-13-01", "--holidays"),
        ("decompose data.csv --event 2007-01=surprise", "surprise"),
        ("forecast data.csv --method ets --event 2007-01=outlier", "takes no --event"),
        ("forecast data.csv --regressor price", "'price'"),
        ("forecast data.csv --quantiles 10,90", "between 0 and 1"),
        ("forecast data.csv --horizon 0", "horizon"),
        ("backtest data.csv --windows 9", "fewer windows"),
        ("forecast broken.xlsx", "damaged"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(tmp_path, capsys, line, cause):
    y.to_csv("data.csv")
    (tmp_path / "old.csv").write_text("keep")
    (tmp_path / "broken.xlsx").write_text("PK")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(line.split()) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
