"""The package as a whole: its layers, its start, its limits and its examples."""

import ast
import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from samples import monthly
from scipy import sparse

import skrvm_ts as ts
from skrvm_ts._core import memory, smo
from skrvm_ts.cli import main

ROOT, SOURCE = Path(__file__).parents[1], Path(ts.__file__).parent
LAYERS = [
    {"_core"},
    {"_migrations", "_methods"},
    {"_base", "_timeline", "_sheets", "_jobs", "diagnostics", "datasets"},
    {"_grid"},
    {"_rows", "_cells", "filters", "plotting", "kernel_machines"},
    {"decomposition", "io"},
    {"forecasting"},
    {"cli"},
    {"__main__", "__init__"},
]


def python(code, **environment):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)


def test_imports_run_one_way():
    level = {name: k for k, layer in enumerate(LAYERS) for name in layer}
    for path in SOURCE.rglob("*.py"):
        parts = path.relative_to(SOURCE).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                assert level[node.module.split(".")[0]] < level[parts[0]], path
            elif isinstance(node, ast.Import | ast.ImportFrom) and parts[0] == "_core":
                assert not re.search("sklearn|pandas|statsmodels", ast.unparse(node)), path


def test_a_machine_loads_nothing_that_it_does_not_need():
    code = "import sys, skrvm_ts; skrvm_ts.SVR().fit([[0], [1]], [0, 1]); print(*sys.modules)"
    loaded = set(python(code).stdout.split())
    assert "numba" in loaded
    assert not loaded & {"statsmodels", "matplotlib", "skrvm_ts.decomposition"}


def test_the_help_loads_no_method():
    code = "import atexit, sys; from skrvm_ts.__main__ import run; sys.argv = ['', 'forecast', '--help']"
    shown = python(code + "; atexit.register(lambda: print(*sys.modules)); run()").stdout.split()
    assert "X12-RVM," in shown and "numpy" not in shown


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_job_too_large_for_a_memory_cap_is_refused_with_its_size():
    code = """
import resource, numpy as np, psutil, skrvm_ts as ts
model, y = ts.RVMDecomposer((48, 336)), np.arange(2e6) % 48
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2 * 10**9,) * 2)
model.fit(y)"""
    assert re.search(r"MemoryError: Decomposing 2,000,000 steps would need \d+\.\d GB", python(code).stderr)


@pytest.mark.parametrize("limit, held", [("memory.max", "anon"), ("memory/memory.limit_in_bytes", "total_rss")])
def test_a_containers_limit_counts(tmp_path, monkeypatch, limit, held):
    (tmp_path / "memory").mkdir()
    (tmp_path / limit).write_text("500000000\n")
    (tmp_path / limit).with_name("memory.stat").write_text(f"file 7\n{held} 400000000\n")
    monkeypatch.setattr(memory, "_CGROUP", tmp_path)
    with pytest.raises(MemoryError, match=r"0\.1 GB are free"):
        ts.RVMDecomposer((48, 336)).fit(np.arange(1e5) % 48)


def test_a_fit_in_a_thread_that_outlives_the_main_one():
    code = """
import threading, numpy as np, skrvm_ts as ts
X, model = np.random.default_rng(0).normal(size=(3000, 10)), ts.SVR()
model.fit(X[:9], X[:9, 0])
threading.Thread(target=lambda: (threading.main_thread().join(), print(model.fit(X, X[:, 0]).fit_status_))).start()"""
    assert python(code).stdout == "0\n"


def test_freeing_an_array_runs_no_code_that_could_swallow_an_interrupt():
    array, calls = memory.aligned(2**17), []
    address, view = array.ctypes.data, array[5:]
    del array
    assert memory.aligned(2**17).ctypes.data != address
    sys.setprofile(lambda frame, event, argument: calls.append(event))
    del view
    sys.setprofile(None)
    assert "call" not in calls
    assert address in [each.ctypes.data for each in (memory.aligned(2**17), memory.aligned(2**17))]


def test_limits():
    with pytest.raises(MemoryError, match="GB"):
        ts.SVR(kernel="laplacian").fit(sparse.eye(10**6, format="csr"), np.arange(10**6))
    with pytest.raises(ValueError, match="use a regressor"):
        ts.SVC().fit(np.zeros((9000, 1)), np.arange(9000) // 3)
    with pytest.raises(ValueError, match="up to 3,000 values"):
        ts.X12ARIMADecomposer(12).fit(np.arange(3001.0))
    with pytest.raises(ValueError, match="Split their logarithms"):
        ts.X11Decomposer(12).fit(np.exp(2.0 * np.arange(72)))


@pytest.mark.parametrize("machine", [ts.SVR, ts.SVC, ts.RVR, ts.RVC])
def test_awkward_inputs_to_the_machines(machine):
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = (X[:, 0] > 0).astype(float)
    X.flags.writeable = y.flags.writeable = False
    awkward = [X * 1e100, X * 1e-50, np.column_stack([X, np.full(60, 7)]), np.asfortranarray(X), X.astype("float32")]
    for features in awkward[:2] + awkward[3:]:
        assert np.mean(np.abs(machine().fit(features, y).predict(features) - y) < 0.5) > 0.9
    assert np.mean(np.abs(machine(gamma=0.5).fit(awkward[2], y).predict(awkward[2]) - y) < 0.5) > 0.9
    assert np.ptp(machine().fit(np.ones((60, 2)), y).predict(X[:5] * 0 + 1)) == 0
    for features in (X * 1e200, X * 1e-200):
        with pytest.raises(ValueError, match="Scale"):
            machine().fit(features, y)
    if machine in (ts.SVC, ts.RVC):
        with pytest.raises(ValueError, match="1 class"):
            machine().fit(X, np.ones(60))
    else:
        assert machine().fit(X[:1], [3.0]).predict(X[:2]) == pytest.approx(3)


def test_an_interrupt_ends_every_thread_and_spoils_nothing(monkeypatch):
    X = np.random.default_rng(0).normal(size=(900, 3))
    y, calls = np.digitize(X[:, 0], [-1, -0.5, 0, 0.5, 1]), []

    def interrupt(*arguments):
        calls.append(1)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(smo, "_solve_block", interrupt)
        ts.SVC().fit(X, y)
    assert len(calls) <= os.cpu_count()
    assert ts.SVC().fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("name", ts.__all__)
def test_docstring_examples(name):
    item = getattr(ts, name)
    examples = doctest.DocTestParser().get_doctest(item.__doc__, {}, name, None, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_the_examples_in_the_docs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monthly()[0].rename_axis("month").to_csv("sales.csv")
    text = page.read_text("utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    exec(compile(code, str(page), "exec"), {"__name__": "__main__"})
    plt.close("all")
    for command in re.findall(r"^skrvm-ts (.*)$", text, re.MULTILINE):
        assert main(command.split()) == 0
