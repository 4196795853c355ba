import joblib
import numpy as np
import pytest
from pytest import approx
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


@parametrize_with_checks([sq.SVC(), sq.SVC(kernel="linear")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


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
    assert all(solution.certificate.holds for solution in ours.solutions_.values())


def test_a_class_with_no_weight_leaves_the_others_their_labels():
    X, y = load_iris(return_X_y=True)
    predicted = sq.SVC().fit(X, y, sample_weight=y > 0).predict(X[y > 0])
    assert np.mean(predicted == y[y > 0]) > 0.9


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
