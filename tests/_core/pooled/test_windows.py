import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skrvm_ts._core.pooled.windows import squash, unsquash


@given(st.floats(-1e8, 1e8))
def test_a_squashed_distance_comes_back(distance):
    assert unsquash(squash(np.float64(distance))) == pytest.approx(distance)


def test_a_wild_output_does_not_overflow_single_precision():
    assert np.isfinite(unsquash(np.array([-1e3, 1e3], np.float32))).all()
