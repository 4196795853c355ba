import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris, make_blobs
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import svm_qp as sq


def blobs(classes, n=160):
    X, y = make_blobs(n, 3, centers=classes, cluster_std=5, random_state=0)
    return X / 5, np.array(list("dacbe"))[y]


ESTIMATORS = [sq.SVC, sq.NuSVC, sq.SVR, sq.NuSVR, sq.QuantileSVR, sq.OneClassSVM]


@pytest.mark.filterwarnings("ignore:.*w = 0 and rho = 0")
@parametrize_with_checks(
    [
        *(kind(kernel=kernel) for kind in ESTIMATORS for kernel in ("rbf", "linear")),
        sq.SVC(loss="squared_hinge", fit_intercept=False),
        sq.SVC(probability=True),
    ]
)
def test_scikit_learns_checks(estimator, check):
    if hasattr(estimator, "predict_proba") and "sample_weight_equivalence" in str(check):
        pytest.skip("Repeated rows fall in several folds, and a weighted row in one.")
    try:
        check(estimator)
    except (sq.InvalidProblemError, AssertionError) as error:
        if not (isinstance(estimator, sq.NuSVC) and "is infeasible" in f"{error}{error.__cause__}"):
            raise
        pytest.skip("The check's classes are too unequal for this nu.")


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "linear", "class_weight": "balanced"},
        {"kernel": "poly", "coef0": 1, "gamma": "auto", "decision_function_shape": "ovo"},
        {"kernel": "precomputed", "break_ties": True, "class_weight": {"a": 3}},
    ],
)
def test_attributes_and_outputs_are_scikit_learns(options, classes):
    X, y = blobs(classes)
    X = sq.RBF(1)(X) if options.get("kernel") == "precomputed" else X
    ours, theirs = sq.SVC(**options).fit(X, y), svm.SVC(tol=1e-9, **options).fit(X, y)
    for name in ("classes_", "support_", "n_support_", "support_vectors_"):
        assert np.array_equal(getattr(ours, name), getattr(theirs, name))
    for name in ("dual_coef_", "intercept_", *["coef_"] * hasattr(theirs, "coef_")):
        assert getattr(ours, name) == approx(getattr(theirs, name), abs=2e-3)
    assert hasattr(ours, "coef_") == hasattr(theirs, "coef_")
    assert ours.decision_function(X) == approx(theirs.decision_function(X), abs=1e-3)
    assert np.array_equal(ours.predict(X), theirs.predict(X))
    assert len(ours.solutions_) == classes * (classes - 1) / 2


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
@pytest.mark.parametrize("absent", [["a"], ["c"], ["a", "d"]])
def test_a_class_with_no_weight_is_kept_and_never_predicted(absent, kernel):
    X, y = blobs(4)
    X, has_weight = sq.RBF(1)(X) if kernel == "precomputed" else X, ~np.isin(y, absent)
    columns = has_weight if kernel == "precomputed" else slice(None)
    model = sq.SVC(kernel=kernel).fit(X, y, has_weight)
    expected = sq.SVC(kernel=kernel).fit(X[has_weight][:, columns], y[has_weight]).predict(X[:, columns])
    assert model.classes_.tolist() == list("abcd") and not model.n_support_[np.isin(model.classes_, absent)].any()
    assert np.array_equal(model.predict(X), expected) and model.decision_function(X).shape == (len(y), 4)
    assert not np.isin(model.classes_[model.decision_function(X).argmax(axis=1)], absent).any()


def test_calibration_with_a_class_that_has_no_weight():
    X, y = load_iris(return_X_y=True)
    assert CalibratedClassifierCV(sq.SVC()).fit(X, y, sample_weight=1.0 * (y > 0)).score(X[y > 0], y[y > 0]) > 0.9


def test_attributes_cannot_change_the_predictions():
    X, y = blobs(2)
    model = pickle.loads(pickle.dumps(sq.SVC(kernel="linear").fit(X, y)))
    before = model.decision_function(X)
    for array in (model.coef_, model.intercept_):
        with pytest.raises(ValueError, match="read-only"):
            array /= 4
    model.dual_coef_[:], model.support_vectors_[:] = 0, 0
    assert np.array_equal(model.decision_function(X), before)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_it_scores_with_the_certified_function(kernel):
    """With contradicting rows at a huge C, that is not Σαy k."""
    X, y = blobs(3, 30)
    X, y = np.vstack([X, X[:3]]), np.append(y, np.where(y[:3] == "a", "c", "a"))
    model = sq.SVC(C=1e13, kernel=kernel, coef0=1, degree=5, decision_function_shape="ovo").fit(X, y)
    expected = [-solution.decision_function(X) for solution in model.solutions_.values()]
    assert model.decision_function(X) == approx(np.transpose(expected), abs=1e-8)


@pytest.mark.parametrize(("X", "y", "new"), [([[-1], [1]], [0, 1], [[0]]), ([[-1], [1], [9]], [0, 1, 2], [[0]])])
def test_ties_go_as_in_scikit_learn(X, y, new):
    ours, theirs = (SVC(kernel="linear").fit(X, y) for SVC in (sq.SVC, svm.SVC))
    assert ours.predict(new) == theirs.predict(new) == ours.solutions_[0, 1].predict(new)
    assert ours.decision_function(new) == approx(theirs.decision_function(new), abs=1e-6)


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
@pytest.mark.parametrize("store", [list, lambda y: np.array(y, object), pd.Series])
def test_a_missing_label_is_refused(missing, store):
    with pytest.raises(sq.InvalidProblemError, match="NaN"):
        sq.SVC().fit([[0], [1], [2], [3], [4]], store(["a", "a", missing, "b", "b"]))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("value", [1, 0.1, 1.7e9])
def test_constant_rows_have_a_gamma_of_one(value, store):
    X, y = store(np.full((700, 3), value)), np.arange(700) % 3 == 0
    model = sq.SVC().fit(X, y, sample_weight=np.linspace(1, 2, 700))
    assert model.kernel_.gamma == 1 and not model.predict(X[:1])[0]


def test_kernel_objects_and_named_solvers():
    X, y = blobs(3)
    fitted = sq.SVC(kernel=sq.RBF(0.5), solver="CLARABEL").fit(X, y)
    assert {solution.solver for solution in fitted.solutions_.values()} == {"CLARABEL"}
    assert fitted.decision_function(X) == approx(sq.SVC(gamma=0.5).fit(X, y).decision_function(X), abs=1e-6)


def test_in_pipelines_searches_and_calibration():
    X, y = load_iris(return_X_y=True, as_frame=True)
    ours, theirs = (make_pipeline(StandardScaler(), model) for model in (sq.SVC(), svm.SVC()))
    assert cross_val_score(ours, X, y) == approx(cross_val_score(theirs, X, y))
    assert GridSearchCV(ours, {"svc__C": [1e-3, 3]}).fit(X, y).best_params_ == {"svc__C": 3}
    assert CalibratedClassifierCV(ours).fit(X, y).predict_proba(X)[0].argmax() == 0
    with pytest.raises(ValueError, match="feature names"):
        sq.SVC().fit(X, y).predict(X[X.columns[::-1]])


def test_a_dask_cluster_gives_the_serial_results_on_one_thread_each():
    from dask.distributed import Client, LocalCluster

    def threads_in_a_solve():
        from svm_qp.support.threads import cores

        with cores.held():
            return cores.count

    X, y = blobs(4, 1200)
    search = GridSearchCV(sq.SVC(), {"C": [0.1, 1]}, cv=2)
    serial, serial_scores = sq.SVC().fit(X, y), search.fit(X, y).cv_results_["mean_test_score"]
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        spread = sq.SVC(n_jobs=-1).fit(X, y)
        solved_there = client.run(lambda: "svm_qp.solving.run" in __import__("sys").modules)
        scores = search.set_params(n_jobs=-1).fit(X, y).cv_results_["mean_test_score"]
        threads = joblib.Parallel(-1)(joblib.delayed(threads_in_a_solve)() for _ in range(4))
    assert any(solved_there.values()) and threads == [1] * 4
    assert spread.dual_coef_ == approx(serial.dual_coef_, abs=1e-9) and np.array_equal(scores, serial_scores)


def test_labels_of_mixed_types_are_refused():
    with pytest.raises(sq.InvalidProblemError, match="one type"):
        sq.SVC().fit([[0], [1], [2], [3]], np.array(["a", "a", 1, 1], object))
