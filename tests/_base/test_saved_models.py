import inspect
import io
import lzma
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import skrvm_ts as ts
from skrvm_ts._base.migrations import FORMAT
from skrvm_ts._base.saving import unpack
from tests.make_saved_models import FOLDER, fitted_models, outputs

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
each_format = pytest.mark.parametrize("number", range(1, FORMAT + 1))


def saved_in(number):
    with lzma.open(FOLDER / f"format_{number}.pickle.xz") as file:
        return [(model, unpack(X), expected) for model, X, expected in pickle.load(file)]


@pytest.fixture(scope="module")
def models():
    return list(fitted_models())


@each_format
def test_every_format_opens_and_gives_its_outputs(number):
    saved = saved_in(number)
    assert len({type(model) for model, _, _ in saved}) >= 17
    for model, X, expected in saved:
        actual = outputs(model, X)
        if number < 3:
            expected.pop("predict_interval", None)  # their formula was mended
        in_single_precision = isinstance(model, ts.KernelForecaster | ts.AutoForecaster)
        for name, values in expected.items():
            atol = 1e-6 * np.nanmax(np.abs(values)) if in_single_precision else 1e-8
            if name == "std":  # the root of a variance near zero magnifies the processor's rounding
                atol = 1e-6
            assert_allclose(actual[name], values, rtol=1e-6, atol=atol, err_msg=f"{type(model).__name__}.{name}")
        if hasattr(model, "summary"):
            assert "ljung_box_p" in model.summary()


@each_format
def test_an_old_model_is_whole(number):
    """It has today's parameters, can be updated, and can be saved again."""
    for model, X, _ in saved_in(number):
        assert clone(model).get_params().keys() == model.get_params().keys()
        if isinstance(model, ts.RVMDecomposer | ts.X12ARIMADecomposer):
            before = model.adjusted_
            assert_allclose(model.update(X).adjusted_[before.index], before, rtol=0.08, atol=0.01)
        expected, again = outputs(model, X), pickle.loads(pickle.dumps(model))
        for name, values in outputs(again, X).items():
            assert_allclose(values, expected[name], rtol=1e-9, atol=1e-12, err_msg=f"{type(model).__name__}.{name}")


def test_what_is_saved_is_declared(models):
    undeclared = set()
    for model, _ in models:
        if not isinstance(model, ts.KernelSearchCV):  # whose attributes are GridSearchCV's
            declared = {name for kind in type(model).__mro__ for name in inspect.get_annotations(kind)}
            known = declared | set(model.get_params(deep=False)) | {"_format", "feature_names_in_"}
            undeclared |= {(type(model).__name__, name) for name in model.__getstate__() if name not in known}
    assert not undeclared


def test_no_parameter_is_read_after_fit(models):
    for model, X in models:
        if not isinstance(model, ts.KernelSearchCV):
            expected, changed = outputs(model, X), pickle.loads(pickle.dumps(model))
            shown_as = {"decision_function_shape", "break_ties"}  # which scikit-learn lets one change
            changed.set_params(**dict.fromkeys(set(model.get_params(deep=False)) - shown_as))
            actual = outputs(changed, X)
            for name, values in expected.items():
                assert_allclose(actual[name], values, rtol=1e-9, atol=1e-12, err_msg=f"{type(model).__name__}.{name}")


def test_saved_state_is_plain_data(models):
    modules = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module if module.startswith("skrvm_ts") else module.split(".")[0])
            return super().find_class(module, name)

    for model, X in models:
        outputs(model, X)
        Watcher(io.BytesIO(pickle.dumps(model))).load()
    assert modules <= {"skrvm_ts", "numpy", "scipy", "builtins"}


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="Upgrade skrvm_ts"):
        ts.RVR().__setstate__({"_format": FORMAT + 1})
