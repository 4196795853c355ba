"""A fitted model holds what it needs to predict, at a cost that follows its data."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_digits, load_iris

import svm_qp as sq
from tests.conftest import clouds
from tests.family import data


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_pickle_has_the_support_vectors_and_certificates_alone(name, kernel, classes):
    rows, _, t = data(300)
    X, y = pd.DataFrame(rows, index=[f"patient-{i}" for i in range(300)]), pd.qcut(t, classes, labels=False)
    model = getattr(sq, name)(kernel=kernel, coef0=1).fit(X, y)
    pickled, others = pickle.dumps(model), np.delete(rows, model.support_, axis=0)
    assert b"patient" not in pickled and len(others) and not any(row[:1].tobytes() in pickled for row in others)
    assert len(pickled) <= 2 * len(pickle.dumps(getattr(svm, name)(kernel=kernel, coef0=1).fit(X, y)))

    again = pickle.loads(pickled)
    assert np.array_equal(again.predict(X), model.predict(X))
    whole, left = (m.solutions_[0, 1] if "SVC" in name else m.solution_ for m in (model, again))
    assert whole.to_frame().index[0].startswith("patient") and left.certificate == whole.certificate
    with pytest.raises(AttributeError, match="before pickling"):
        _ = left.alpha


def test_digits_pickles_as_small_as_in_scikit_learn():
    X, y = load_digits(return_X_y=True)
    assert len(pickle.dumps(sq.SVC().fit(X, y))) < 1.1 * len(pickle.dumps(svm.SVC().fit(X, y)))


def test_solutions_that_were_not_kept_are_solved_again(monkeypatch):
    X, y = load_iris(return_X_y=True)
    kept = sq.SVC(loss="squared_hinge").fit(X, y).solutions_
    monkeypatch.setattr("svm_qp.estimator.solutions.MOST_KEPT", 2)
    again = sq.SVC(loss="squared_hinge").fit(X, y).solutions_
    assert list(again) == [(0, 1), (0, 2), (1, 2)] and (2, 1) not in again and "a" not in again
    assert all(again[pair].to_frame().equals(kept[pair].to_frame()) for pair in kept)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian", "poly"])
@pytest.mark.parametrize("classes", [2, 5])
def test_columns_that_no_row_uses_cost_nothing(kernel, classes):
    narrow, width = sparse.random_array((90, 300), density=0.02, rng=0, format="csr"), 2**22
    wide = sparse.csr_array((narrow.data, narrow.indices * 10_007, narrow.indptr), shape=(90, width))
    y, model = np.arange(60) % classes, sq.SVC(kernel=kernel, gamma=0.5, decision_function_shape="ovo")
    expected, dual_coef = model.fit(narrow[:60], y).decision_function(narrow), model.dual_coef_.toarray()
    tracemalloc.start()
    scores, one = model.fit(wide[:60], y).decision_function(wide), model.decision_function(wide[-1:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < width and len(pickle.dumps(model)) < 30_000
    assert scores == approx(expected, abs=1e-7) and one == approx(expected[-1:], abs=1e-7)
    assert model.dual_coef_.toarray() == approx(dual_coef, abs=1e-6)
    if kernel == "linear":
        assert (wide @ model.coef_.T).toarray() + model.intercept_ == approx(scores.reshape(90, -1))
        small = model.solutions_[0, 1].predictor if classes == 2 else None
        assert small is None or (len(pickle.dumps(small)) < 10_000 and small.decision_function(wide) == approx(scores))


def test_many_classes_predict_without_a_matrix_of_pairs_by_classes():
    y = np.arange(120) % 60
    X = 3 * np.random.default_rng(0).normal(size=(60, 5))[y] + clouds(120, 5)[0]
    ours, theirs = sq.SVC().fit(X, y), svm.SVC(tol=1e-8).fit(X, y)
    assert ours.decision_function(X) == approx(theirs.decision_function(X), abs=1e-4)
    tracemalloc.start()
    ours.predict(X[:1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(ours.solutions_) * 60 / 2 and len(pickle.dumps(ours)) < 2 * len(pickle.dumps(theirs))


def test_pairs_whose_beta_would_lose_digits_keep_their_w():
    X, y = load_iris(return_X_y=True)
    X = X * [1, 1e7, 1e-3, 1] + [1.7e9, 0, 0, 0]
    model = pickle.loads(pickle.dumps(fitted := sq.SVC(kernel="linear", decision_function_shape="ovo").fit(X, y)))
    assert np.array_equal(model.coef_, [-solution.w for solution in fitted.solutions_.values()])
    assert model.score(X, y) > 0.95


def test_a_linear_predictor_is_small_whatever_n_was(tmp_path):
    X, y = clouds(50_000, 10)
    solution = sq.solve_primal(sq.Problem(X, np.where(y > 0, "yes", "no")))
    solution.predictor.save(path := tmp_path / "model.npz")
    assert path.stat().st_size < 4000 and len(pickle.dumps(solution.predictor)) < 2000
    with np.load(path) as model:
        assert np.array_equal(model["classes"][1 * (X @ model["w"] + model["b"] >= 0)], solution.predict(X))


@pytest.mark.parametrize("kernel", [sq.RBF(), sq.Precomputed(), sq.Polynomial(2)], ids=repr)
def test_a_kernel_predictor_holds_no_other_row(kernel, tmp_path):
    X, y = clouds(600, shift=2)
    X = sq.RBF(0.3)(X) if kernel == sq.Precomputed() else X
    solution = sq.solve_dual(sq.Problem(X, y, kernel=kernel))
    solution.predictor.save(path := tmp_path / "model.npz")
    assert not any(row[:1].tobytes() in path.read_bytes() for row in np.delete(X, solution.support, axis=0)[1:])
    assert sq.load(path).decision_function(X) == approx(solution.scores, abs=1e-9)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(sq.InvalidProblemError, match="truncated"):
        sq.load(path)


def test_numpy_alone_reads_text_labels_that_came_from_pandas(tmp_path):
    predictor = sq.solve_dual(sq.Problem(*sq.datasets.breast_cancer())).predictor
    predictor.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as model:
        assert model["classes"].tolist() == ["benign", "malignant"]
    assert sq.load(tmp_path / "model.npz").classes.dtype == predictor.classes.dtype
