import joblib
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_diabetes, load_wine, make_friedman1
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ParameterGrid
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skrvm_ts import RVC, RVR, SVC, SVR, KernelSearchCV, NuSVC, NuSVR

X, y = make_friedman1(700, 5, noise=1, random_state=0)
wine = load_wine(return_X_y=True, as_frame=True)
svr_grid = {"C": [10, 0.1, 1], "gamma": [0.3, "scale"], "epsilon": [0.1, 1]}
svc_grid = [
    {"svc__C": [0.01, 1, 30], "standardscaler": [StandardScaler(), MinMaxScaler()]},
    {"svc__kernel": ["linear", "poly"]},
]
words = [f"{text} number{k}" for k, text in enumerate(["cheap pills", "meeting at noon"] * 10)], [1, 0] * 10


class LogSVR(SVR):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, np.log(y), sample_weight)

    def predict(self, X):
        return np.exp(super().predict(X))


class Resampling(Pipeline):
    def fit(self, X, y):
        return super().fit(X[::3], y[::3])


CASES = {
    "a subclass": (LogSVR(), {"C": [1, 10]}, (X, y + 9), {}, {}),
    "a pipeline that resamples": (Resampling([("svr", SVR())]), {"svr__C": [1, 10]}, (X, y), {}, {}),
    "1 and 1.0": (make_pipeline(TfidfVectorizer(), SVC()), {"tfidfvectorizer__max_df": [1, 1.0]}, words, {}, {}),
    "a tube around everything": (SVR(tol=1e-6), {"epsilon": [1, 500]}, load_diabetes(return_X_y=True), {}, {}),
    "one weight": (make_pipeline(SVR()), {"svr__C": [1, 10]}, (X, y), {}, {"svr__sample_weight": 2.0}),
    "sparse": (SVR(tol=1e-6), svr_grid, (sparse.random(99, 400, 0.02, "csr", random_state=0), y[:99]), {}, {}),
    "svr": (SVR(tol=1e-6), svr_grid, (X, y), {"return_train_score": True}, {}),
    "cut short": (SVR(max_iter=40), {"C": [1, 3]}, (X[:200], y[:200]), {}, {}),
    "jobs": (SVR(tol=1e-6), {"C": [1, 3]}, (X, y), {"n_jobs": 2}, {}),
    "pipeline": (make_pipeline(StandardScaler(), SVC(tol=1e-6)), svc_grid, wine, {}, {}),
    "rvr": (RVR(), {"gamma": [0.1, 1]}, (X, y), {"scoring": ["r2", "neg_mean_absolute_error"], "refit": "r2"}, {}),
    "rvc": (make_pipeline(StandardScaler(), RVC()), {"rvc__gamma": [0.01, 1]}, wine, {"scoring": "neg_log_loss"}, {}),
    "precomputed": (SVR(kernel="precomputed", tol=1e-6), {"C": [1, 10]}, (rbf_kernel(X), y), {}, {}),
    "groups": (SVR(tol=1e-6), {"C": [1, 10]}, (X, y), {"cv": GroupKFold(3)}, {"groups": np.arange(700) % 7}),
    "weights": (make_pipeline(SVR(tol=1e-6)), {"svr__C": [1, 10]}, (X, y), {}, {"svr__sample_weight": X[:, 0]}),
    "in place": (make_pipeline(StandardScaler(copy=False), SVR(tol=1e-6)), {"svr__C": [1, 10]}, (X + 9, y), {}, {}),
    "a wide path": (SVR(tol=1e-6, gamma=9), {"C": np.logspace(-10, 8, 7)}, (X[:90], y[:90]), {}, {}),
    "another estimator": (Ridge(), {"alpha": [1, 10]}, (X, y), {}, {}),
}


@pytest.mark.filterwarnings("ignore:.*max_iter=40", "ignore:epsilon=500")
@pytest.mark.parametrize("estimator, grid, data, options, params", CASES.values(), ids=CASES)
def test_it_answers_as_grid_search_does(estimator, grid, data, options, params):
    assert_same_answers(estimator, grid, data, options, params)


def assert_same_answers(estimator, grid, data, options, params):
    np.random.seed(0)  # noqa: NPY002
    ours = KernelSearchCV(estimator, grid, **options).fit(*data, **params)
    np.random.seed(0)  # noqa: NPY002
    theirs = GridSearchCV(estimator, grid, **(options | {"n_jobs": None})).fit(*data, **params)
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    assert {n for n in vars(theirs) if n.endswith("_")} == {n for n in vars(ours) if n.endswith("_")}
    for name, column in theirs.cv_results_.items():
        if "_test_" in name or "_train_" in name:
            assert_allclose(ours.cv_results_[name], column, atol=1e-4, err_msg=name)
        elif name.startswith("param_"):
            assert ours.cv_results_[name].tolist() == column.tolist()
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-4)
    if ours.best_index_ == theirs.best_index_:  # or else they were level
        assert ours.score(*data) == pytest.approx(theirs.score(*data))


def values(*choices):
    return st.lists(st.sampled_from(choices), min_size=1, max_size=3)


STEPS = [StandardScaler(), MinMaxScaler(copy=False), PCA(3), Nystroem(n_components=9), "passthrough"]
MACHINES = {
    SVR: {"C": values(1e-3, 1, 1.0, 30), "epsilon": values(0, 0.3, 50)},
    NuSVR: {"C": values(0.1, 10), "nu": values(0.2, 0.7)},
    SVC: {"C": values(1e-3, 1, 30), "class_weight": values(None, "balanced")},
    NuSVC: {"nu": values(0.5, 0.6, 0.99)},
}


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::sklearn.exceptions.FitFailedWarning")
@settings(max_examples=25)
@given(data=st.data(), kind=st.sampled_from(list(MACHINES)), piped=st.booleans(), d=st.sampled_from([5, 130]))
def test_any_pipeline_and_grid_answers_as_grid_search_does(data, kind, piped, d):
    rows, target = make_friedman1(90, d, noise=1, random_state=1)
    classifier, prefix = kind in (SVC, NuSVC), "machine__" * piped
    target = np.digitize(target, np.quantile(target, [0.3, 0.65])) if classifier else target
    options = MACHINES[kind] | {"gamma": values("scale", 0.05), "kernel": values("rbf", "poly", "matern", "laplacian")}
    grid = {prefix + name: each for name, each in data.draw(st.fixed_dictionaries({}, optional=options)).items()}
    grid |= data.draw(st.fixed_dictionaries({}, optional={"front": values(*STEPS)})) if piped else {}
    estimator = Pipeline([("front", StandardScaler()), ("machine", kind(tol=1e-9))]) if piped else kind(tol=1e-9)
    weights = data.draw(st.sampled_from([None, np.linspace(0.5, 2, 90)]))
    scoring = data.draw(
        st.sampled_from([None, "f1_macro" if classifier else "neg_mean_absolute_error", mean_prediction])
    )
    search = {"cv": KFold(2, shuffle=True), "scoring": scoring, "return_train_score": data.draw(st.booleans())}
    assume(len(ParameterGrid(grid)) <= 12)
    assert_same_answers(estimator, [grid, {}], (rows, target), search, {prefix + "sample_weight": weights})


@pytest.mark.parametrize("seed", range(3))
def test_balanced_classes_with_every_row_at_its_bound(seed):
    rows, target = make_friedman1(90, 130, noise=1, random_state=seed)
    target = np.digitize(target, np.quantile(target, [0.3, 0.65]))
    search = {"cv": KFold(2), "scoring": lambda model, X, y: model.intercept_.sum()}
    assert_same_answers(SVC(tol=1e-9, class_weight="balanced"), {"C": [0.1, 0.3, 1]}, (rows, target), search, {})


def mean_prediction(model, X, y):
    return float(np.mean(model.predict(X)))


def test_the_usual_search_shares_its_work(monkeypatch):
    monkeypatch.setattr(GridSearchCV, "fit", None)
    KernelSearchCV(make_pipeline(StandardScaler(), PCA(3), SVC()), {"svc__C": [1, 9], "svc__gamma": [1, 2]}).fit(*wine)


def test_folds_from_a_generator_survive_a_failure():
    with pytest.warns(FitFailedWarning), pytest.warns(UserWarning, match="non-finite"):
        assert KernelSearchCV(SVR(), {"C": [-1, 1]}, cv=KFold(3).split(X)).fit(X, y).n_splits_ == 3


@pytest.mark.skipif(not hasattr(GridSearchCV, "set_callbacks"), reason="this scikit-learn has no callbacks")
def test_callbacks_are_called():
    calls = []

    class Listener:
        def setup(self, estimator, context): ...
        def teardown(self, estimator, context): ...
        def on_fit_task_end(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context):
            calls.append(context)

    KernelSearchCV(SVR(), {"C": [1, 2]}, cv=2).set_callbacks(Listener()).fit(X, y)
    assert len(calls) > 4


@pytest.mark.filterwarnings("ignore:One or more")
def test_failures():
    with pytest.warns(FitFailedWarning, match="5 fits failed out of a total of 10"):
        search = KernelSearchCV(SVR(), {"C": [-1, 1]}).fit(X, y)
    assert list(search.cv_results_["rank_test_score"]) == [2, 1]
    with pytest.raises(ValueError, match="'C' parameter"):
        KernelSearchCV(SVR(), {"C": [-1, 1]}, error_score="raise").fit(X, y)
    with pytest.raises(ValueError, match="All the 5 fits failed"):
        KernelSearchCV(SVR(), {"C": [-1]}).fit(X, y)


def test_progress(capsys):
    KernelSearchCV(SVR(), {"C": [1]}, verbose=1).fit(X, y)
    assert "Searching" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_metric_that_fails_leaves_the_others():
    options = {"scoring": ["r2", "neg_mean_poisson_deviance"], "refit": "r2"}
    search = KernelSearchCV(SVR(), {"C": [0.01, 10]}, **options).fit(X, y - 10)
    assert search.best_params_ == {"C": 10} and search.best_score_ > 0.8


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_scorer_that_takes_no_weights():
    search = KernelSearchCV(SVR(), {"C": [0.01, 10]}, scoring=lambda model, X, y: model.score(X, y))
    assert search.fit(X, y, sample_weight=np.ones(700)).best_params_ == {"C": 10}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_backend_that_cannot_stream_its_results():
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        assert KernelSearchCV(SVR(), {"C": [0.01, 10]}).fit(X[:99], y[:99]).best_params_ == {"C": 10}
