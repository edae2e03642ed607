import re
import sys

import numpy as np
import pandas as pd
import pytest

import skrvm_ts as ts
from skrvm_ts._core.runtime import memory
from tests.samples import python


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_job_too_large_for_a_memory_cap_is_refused_with_its_size():
    code = """
import resource, numpy as np, psutil, skrvm_ts as ts
model, y = ts.RVMDecomposer((48, 336)), np.arange(2e6) % 48
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2 * 10**9,) * 2)
model.fit(y)"""
    assert re.search(r"MemoryError: Decomposing 2,000,000 steps would need \d+\.\d GB", python(code).stderr)


def test_a_panel_too_large_for_the_memory_is_refused_before_the_work(monkeypatch):
    small, large = (pd.DataFrame(np.random.default_rng(0).random((30, n))).unstack() for n in (10, 10_000))
    model = ts.KernelForecaster().fit(small.index, small)
    monkeypatch.setattr(memory, "_room_in_cgroups", lambda: [10**8])
    with pytest.raises(MemoryError, match="Making 1,000,000 forecasts would need"):
        model.forecast(100_000)
    with pytest.raises(MemoryError, match="Learning from 300,000 values would need"):
        model.fit(large.index, large)


@pytest.mark.parametrize("folder", ["", "slurm", "slurm/job_7"])
@pytest.mark.parametrize(
    "line, root, limit, held",
    [("0::", "", "memory.max", "anon"), ("4:memory:", "memory", "memory.limit_in_bytes", "total_rss")],
)
def test_the_limit_of_any_group_above_the_process_counts(tmp_path, monkeypatch, folder, line, root, limit, held):
    (tmp_path / "own").write_text(f"3:cpu:/elsewhere\n{line}/slurm/job_7\n")
    (tmp_path / root / "slurm/job_7").mkdir(parents=True)
    (tmp_path / root / "slurm/job_7" / limit).write_text("max\n")
    (tmp_path / root / folder / limit).write_text("500000000\n")
    (tmp_path / root / folder / "memory.stat").write_text(f"file 7\n{held} 400000000\n")
    monkeypatch.setattr(memory, "_CGROUP", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "own")
    with pytest.raises(MemoryError, match=r"0\.1 GB are free"):
        memory.require(2e8, "This", "")
    assert memory.available(2e8, share=0.5) == 5e7


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_machine_fits_its_cache_within_a_memory_cap():
    code = """
import resource, numpy as np, psutil, skrvm_ts as ts
X = np.random.default_rng(0).normal(size=(15000, 2))
ts.SVC().fit(X, X[:, 0] > 0)
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**8,) * 2)
print(ts.SVC(cache_size=5000).fit(X, X[:, 0] > 0).fit_status_)"""
    assert python(code).stdout == "0\n"


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_arrays_start_on_a_cache_line(dtype):
    assert {memory.aligned(size, 3, dtype=dtype).ctypes.data % 64 for size in range(1, 99)} == {0}
