import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import svm_qp as sq
from tests.conftest import clouds


def test_raw_breast_cancer():
    X, y = load_breast_cancer(return_X_y=True)
    fitted = SVC(kernel="linear").fit(X, y)
    result = sq.audit(fitted, X, y)
    assert result.excess == approx(0.022, abs=0.005) and "unscaled columns" in str(result)
    assert result.changed.tolist() == np.flatnonzero(fitted.predict(X) != result.solution.predict(X)).tolist()
    assert 5 <= result.to_frame().changed.sum() <= 11


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_a_well_fitted_pipeline_with_weights_is_cleared(kernel):
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    X, weights = X.set_axis(X.index + 1000), np.arange(len(y)) % 3
    fitted = make_pipeline(StandardScaler(), SVC(kernel=kernel, tol=1e-8, class_weight="balanced"))
    result = sq.audit(fitted.fit(X, y, svc__sample_weight=weights), X, y, weights)
    assert abs(result.excess) < 1e-4 and len(result.changed) == 0 and not result.causes
    assert result.to_frame().index[0] == 1000


def test_sparse_and_precomputed():
    X, y = clouds()
    for kernel, rows in (("rbf", sparse.csr_matrix(X)), ("precomputed", X @ X.T)):
        assert abs(sq.audit(SVC(kernel=kernel, tol=1e-8).fit(rows, y), rows, y).excess) < 1e-5


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "cause"), [(LinearSVC(), "squares the hinge"), (SVC(max_iter=10), "iteration limit")]
)
def test_causes(cancer, model, cause):
    result = sq.audit(model.fit(*cancer), *cancer)
    assert result.excess > 0.01 and cause in result.causes[0]


def test_what_cannot_be_audited():
    (X, y), iris = clouds(), load_iris(return_X_y=True)
    cases = {
        "not fitted": (SVC(), X, y),
        "LogisticRegression": (LogisticRegression().fit(X, y), X, y),
        "3 classes": (SVC().fit(*iris), *iris),
        "not these rows": (SVC().fit(X, y), X + 1, y),
        "labels": (SVC().fit(X, y), X, y + 5),
    }
    for message, arguments in cases.items():
        with pytest.raises(sq.InvalidProblemError, match=message):
            sq.audit(*arguments)


def test_transformers_that_round_differently_in_fit_and_callable_kernels(cancer):
    X, y = cancer
    texts = [f"aa{i % 7} bb{i % 5} cc{i % 11}" for i in range(len(y))]
    for model, rows in [
        (make_pipeline(TfidfVectorizer(), SVC(tol=1e-8)), texts),
        (make_pipeline(PCA(5, svd_solver="randomized", random_state=0), SVC(tol=1e-8)), X),
        (SVC(kernel=sq.RBF(0.03).__call__, tol=1e-8), X),
    ]:
        assert abs(sq.audit(model.fit(rows, y), rows, y).excess) < 1e-4


def test_forgotten_weights_are_noticed(cancer):
    with pytest.raises(sq.InvalidProblemError, match="sample_weight"):
        sq.audit(SVC().fit(*cancer, sample_weight=1 + 4 * cancer[1]), *cancer)
