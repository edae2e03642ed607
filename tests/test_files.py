"""Reading files, the command line and the plots."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import monthly

import skrvm_ts as ts
from skrvm_ts.cli import main

y = (monthly(60)[0] * 100).round(1).rename_axis("month")


def save(folder, text, encoding="utf-8"):
    (path := folder / "data.csv").write_bytes(text.encode(encoding))
    return path


def rows(date="%Y-%m-%d", number="{}", separator=",", series=y):
    return [f"{time.strftime(date)}{separator}{number.format(value)}" for time, value in series.items()]


def european(lines):
    return [line.split(";")[0] + ";" + line.split(";")[1].translate(str.maketrans(".,", ",.")) for line in lines]


FORMS = {
    "no header": rows(),
    "byte-order mark": ["\ufeffmonth,sales", *rows()],
    "title and footer": ["Sales report 2005-2009", "", "month,sales", *rows(), "", "Total,123", "Source: us, 2010"],
    "units": ["month,sales", ",EUR", *rows()],
    "empty rows": ["month,sales", *rows()[:9], "", ",", *rows()[9:]],
    "newest first": ["month,sales", *rows()[::-1]],
    "tabs": ["month\tsales", *rows(separator="\t")],
    "thousands": ["month,sales", *rows(number='"${:,}"')],
    "decimal commas": ["month;sales", *european(rows("%d.%m.%Y", "{:,}", ";"))],
    "row numbers and comments": [",month,sales,note", *(f"{k},{row},{'ok' * (k % 2)}" for k, row in enumerate(rows()))],
    **{
        form: ["month,sales", *rows(form)]
        for form in ("%Y-%m", "%YM%m", "%b-%y", "%B %Y", "%d/%m/%Y", "%m/%d/%y", "%Y%m")
    },
    "with a time": ["month,sales", *rows("%Y-%m-%dT%H:%M:%S")],
}


@pytest.mark.parametrize("lines", FORMS.values(), ids=FORMS)
def test_files_as_people_save_them(tmp_path, lines):
    read = ts.read_series(save(tmp_path, "\r\n".join(lines)))
    assert read.to_dict() == y.to_dict()
    assert read.index.freqstr == "MS"


def test_quarters_gaps_and_marks(tmp_path):
    read = ts.read_series(save(tmp_path, "q,a,b\n2020 Q1,1,(2)\n2020 Q2,..,3\n2020 Q3,2,n/a\n2021 Q1,4,5"))
    assert read.index.equals(pd.date_range("2020", periods=5, freq="QS"))
    assert_allclose(read, [[1, -2], [np.nan, 3], [2, np.nan], [np.nan, np.nan], [4, 5]])


def test_a_workbook(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "data.xlsx") as book:
        y.to_excel(book, sheet_name="sales", startrow=2)
        y.to_excel(book, sheet_name="again")
    with pytest.raises(ValueError, match="Give sheet"):
        ts.read_series(path)
    assert ts.read_series(path, sheet="sales").to_dict() == y.to_dict()


REFUSED = {
    "date_format": ("\n".join(rows("%d/%m/%Y")[:12]), {"date_format": "%d/%m/%Y"}, ["2005-12-01", y.iloc[11]]),
    "decimal": ("2020;1.234\n2021;2.345", {"decimal": ","}, ["2021", 2345]),
    "encoding": ("année,€\n2020,1\n2021,2", {"encoding": "cp1252"}, ["2021", 2]),
    "date_column": ("y,m,v\n2020,1,5\n2020,2,6\n2020,3,7", {"date_column": ["y", "m"]}, ["2020-03", 7]),
    "mixes frequencies": ("2019,1\n2020 Jan,2\n2020 Feb,3\n2020 Mar,4", {"date_format": "%Y %b"}, ["2020-03", 4]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_ambiguous_names_its_option(tmp_path, cause):
    text, options, (time, value) = REFUSED[cause]
    path = save(tmp_path, text, options.get("encoding", "utf-8"))
    with pytest.raises(ValueError, match=cause):
        ts.read_series(path)
    assert ts.read_series(path, **options).tail(1).to_dict() == {pd.Timestamp(time): value}


@pytest.mark.parametrize(
    "text, cause",
    [
        ("t,v\n2020,1\n2021,1O\n2022,3", "Line 3: '1O' is not a number"),
        ("t,v\n2020-01,1\n2020-02,2\n2020-33,3", "Line 4: '2020-33' is not a date"),
        ("t,v\n2020,1,234\n2021,2,345", "more numbers than the header"),
        ("land,2020,2021\nA,1,2\nB,3,4", "transpose"),
        ("", "no rows"),
    ],
)
def test_faults_are_named(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        ts.read_series(save(tmp_path, text))


def test_the_main_job(capsys):
    assert main([]) == 0
    assert "Mean absolute error 1." in capsys.readouterr().out


@pytest.mark.parametrize("command", ["decompose", "forecast", "compare"])
def test_each_command_writes_what_the_api_gives(tmp_path, command):
    path = save(tmp_path, "\n".join(["@month,=1+1", *rows()]))
    assert (
        main(
            [
                command,
                str(path),
                "--method",
                "x11",
                "--output",
                str(tmp_path / "o.csv"),
                "--plot",
                str(tmp_path / "o.png"),
            ]
        )
        == 0
    )
    table, x11 = pd.read_csv(tmp_path / "o.csv"), ts.X11Decomposer()
    if command == "decompose":
        assert list(table)[:2] == ["'@month", "'=1+1"]
        assert_allclose(table["adjusted"], x11.fit(y).adjusted_)
    elif command == "forecast":
        assert_allclose(table["forecast"], ts.DecompositionForecaster(x11).fit(y.index, y).forecast(12))
    else:
        assert_allclose(table["forecast_rmse"], ts.compare_decomposers(y, [x11])["forecast_rmse"])
    assert plt.imread(tmp_path / "o.png").std() > 0
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--output", "data.csv"], "overwritten"),
        (["--output", "old.csv", "--plot", "o.what"], "not supported"),
        (["--output", "nowhere/o.csv"], "folder"),
        (["--period", "40"], "2 full periods"),
        (["--column", "cost"], "'sales'"),
        (["--encoding", "utf-32"], "--encoding"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(tmp_path, monkeypatch, capsys, options, cause):
    monkeypatch.chdir(tmp_path)
    save(tmp_path, "\n".join(["month,sales", *rows()]))
    (tmp_path / "old.csv").write_text("keep")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["decompose", "data.csv", *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def drawn(ax, label):
    artist = next(artist for artist in ax.get_children() if str(artist.get_label()).startswith(label))
    return artist.get_offsets() if hasattr(artist, "get_offsets") else artist.get_ydata()


def test_plots_draw_the_fitted_values():
    spiked = y.where(y.index != "2007-01-01", 20_000).to_period()
    decomposer, forecaster = (
        ts.RVMDecomposer().fit(pd.DataFrame({"a": y.to_period(), "b": spiked})),
        ts.ETSForecaster().fit(y.index, y),
    )
    axes = decomposer.plot("b")
    assert_allclose(drawn(axes[0], "trend"), decomposer.trend_["b"])
    assert 20_000 in drawn(axes[0], "outlier")
    assert_allclose(drawn(forecaster.plot(6), "forecast"), forecaster.forecast(6))
    assert len(ts.plot_residuals(forecaster, lags=9)[1, 1].collections[0].get_segments()) == 9

    X = np.random.default_rng(0).normal(size=(60, 2))
    for machine, features, target in ((ts.RVC(), X, X[:, 0] > 0), (ts.RVR(), X[:, :1], X[:, 0] ** 2)):
        ax = ts.plot_kernel_machine(machine.fit(features, target), features, target)
        assert_allclose(drawn(ax, "relevance")[:, 0], machine.relevance_vectors_[:, 0])
    search = ts.KernelSearchCV(ts.SVR(), {"C": [1, 10], "gamma": [0.1, 1, 10]}).fit(X, X[:, 0])
    assert_allclose(ts.plot_search(search).images[0].get_array().ravel(), search.cv_results_["mean_test_score"])
    plt.close("all")
