"""A change of import is enough."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from sklearn import config_context, svm
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss, pairwise
from sklearn.preprocessing import KernelCenterer

import svm_qp as sq
from tests.family import data

# scikit-learn's own tests that fail on our estimators, by the difference in docs/estimator.md that each meets.
DIFFERENCES = {
    "an indefinite kernel is refused": "test_svc[*sigmoid test_sparse_oneclasssvm[*sigmoid",
    "negative weights are refused": "test_negative_weight test_negative_sample_weights_mask_all_samples",
    "errors are in our own words": "test_svc_nonfinite_params",
    "values differ in the thirteenth digit": "test_libsvm_parameters test_precomputed test_svc_ovr_tie_breaking[*NuSVC",
    "fitted arrays cannot be set": "test_tweak_params",
    "private attributes are absent": "test_svc_raises_error_internal_representation",
    "max_iter is unused": "test_libsvm_convergence_warnings test_timeout",
    "probability is not deprecated": "test_probability_raises_futurewarning test_svc_nusvc_probA_probB_deprecated",
    "sparse rows are taken wherever dense ones are": "test_bad_input test_sparse_precomputed",
    "a function is called on blocks that are not square": "test_custom_kernel_not_array_input test_svr_errors",
    "a regression has no C = inf": "test_svm_with_infinite_C[*SVR",
}


def test_scikit_learns_own_tests(tmp_path):
    files, record = ["sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"], tmp_path / "outcomes.json"
    command = [sys.executable, "-m", "pytest", "-p", "tests.in_place_of_scikit_learn", "--tb=no", "--pyargs", *files]
    environment = os.environ | {"OUTCOMES": str(record), "PYTHONPATH": str(Path(__file__).parent.parent)}
    subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    outcomes = json.loads(record.read_text())
    listed = [entry.partition("*") for entries in DIFFERENCES.values() for entry in entries.split()]
    unexplained = {
        name: outcome["cause"]
        for name, outcome in outcomes.items()
        if not outcome["passed"] and not any(name.startswith(start) and part in name for start, _, part in listed)
    }
    assert not unexplained
    assert sum(outcome["passed"] for outcome in outcomes.values() if "SVC" in outcome["uses"]) >= 100


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "precomputed"])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix, sparse.csr_array])
def test_parameters_attributes_and_scaling_are_scikit_learns(name, kernel, store):
    X, _, t = data()
    y, weights = t if "SVR" in name else np.digitize(t, [1.5, 2.5]), 1 + np.arange(90) % 2
    X = sq.RBF(1)(X) if kernel == "precomputed" else store(X)
    theirs = getattr(svm, name)(kernel=kernel, gamma=0.3, coef0=1, degree=2, tol=1e-9)
    ours = getattr(sq, name)(**theirs.get_params() | {"tol": 1e-6}).fit(X, y, weights)
    theirs.fit(X, y, weights)
    assert np.array_equal(ours.support_, theirs.support_) and np.array_equal(ours.n_support_, theirs.n_support_)
    assert (ours.shape_fit_, ours.fit_status_, np.shape(ours.n_iter_)) == (X.shape, 0, np.shape(theirs.n_iter_))
    for attribute in ("dual_coef_", "intercept_", "support_vectors_", "coef_", "offset_"):
        assert hasattr(ours, attribute) == hasattr(theirs, attribute)
        if hasattr(theirs, attribute):
            a, b = getattr(ours, attribute), getattr(theirs, attribute)
            assert sparse.issparse(a) == sparse.issparse(b) and (
                sparse.isspmatrix(a) == sparse.isspmatrix(X) or not sparse.issparse(a)
            )
            a, b = (m.toarray() if sparse.issparse(m) else m for m in (a, b))
            assert a == approx(b, abs=5e-3 * abs(b).max(initial=1))
    method = "predict" if "SVR" in name else "decision_function"
    assert getattr(ours, method)(X) == approx(getattr(theirs, method)(X), abs=2e-3, rel=1e-4)


def test_the_squared_hinge_with_no_intercept_is_liblinears():
    X, y, _ = data()
    ours = sq.SVC(kernel="linear", loss="squared_hinge", fit_intercept=False).fit(X, y)
    assert ours.coef_ == approx(svm.LinearSVC(fit_intercept=False, tol=1e-10).fit(X, y).coef_) and ours.intercept_ == 0


def test_class_weights_count_in_nu_svc():
    X, y, _ = data()
    by_class, by_row = (
        sq.NuSVC(class_weight={-1: 2}).fit(X, y),
        sq.NuSVC(gamma=1 / 3 / X.var()).fit(X, y, 1.0 + (y < 0)),
    )
    assert by_class.decision_function(X) == approx(by_row.decision_function(X), abs=1e-6)
    assert abs(by_class.decision_function(X) - sq.NuSVC().fit(X, y).decision_function(X)).max() > 0.1


@pytest.mark.parametrize("kind", [sq.SVC, sq.NuSVC])
@pytest.mark.parametrize("rows", [slice(None), slice(50, None), slice(None, 101)])
def test_probabilities(kind, rows):
    X, y = (values[rows] for values in load_iris(return_X_y=True))
    model = kind(probability=True, decision_function_shape="ovo", **{"nu": 0.03} if kind is sq.NuSVC else {}).fit(X, y)
    probabilities = model.predict_proba(X)
    assert probabilities.sum(axis=1) == approx(1) and log_loss(y, probabilities) < 0.3
    assert np.exp(model.predict_log_proba(X)) == approx(probabilities) and not hasattr(kind(), "predict_proba")


def test_probabilities_come_from_held_out_scores():
    X, y = np.random.default_rng(0).normal(size=(200, 30)), np.arange(200) % 2
    model = sq.SVC(C=1000, probability=True).fit(X, y)
    assert model.score(X, y) == 1 and model.predict_proba(X).max() < 0.8


NUMBERS = np.random.default_rng(0).integers(0, 5, (24, 4))
WORDS = ["".join("abcd"[k] * count for k, count in enumerate(row)) for row in NUMBERS]


def letters(words):
    return np.array([[word.count(letter) for letter in "abcd"] for word in words])


SAMPLES = {
    "integers": (NUMBERS, lambda A: A & 7),
    "large integers": (NUMBERS + 2**60, lambda A: A - 2**60),
    "booleans": (np.arange(4) < NUMBERS[:, :, None], lambda A: (A & True).sum(axis=2)),
    "a list of text": (WORDS, lambda A: letters([*A, *[]]) if isinstance(A, list) else None),
    "an array of text": (np.array(WORDS), lambda A: letters(np.char.lower(A))),
    "a series": (pd.Series(WORDS), lambda A: letters(A.str.lower())),
    "ragged lists": ([list(word) for word in WORDS], letters),
    "a frame": (pd.DataFrame(NUMBERS, columns=list("abcd")), lambda A: (A[list("abcd")] & 7).to_numpy()),
    "a frame with text": (
        pd.DataFrame({"n": 1, "word": pd.Categorical(WORDS)}),
        lambda A: letters(A["word"].cat.as_ordered()),
    ),
    "NaN": (np.where(NUMBERS == 0, np.nan, NUMBERS), lambda A: np.nan_to_num(A, copy=False)),
    "a sparse matrix": (sparse.csr_matrix(NUMBERS), lambda A: (A * sparse.eye(4)).toarray()),
}


@pytest.mark.filterwarnings("ignore:The file does not hold")
@pytest.mark.parametrize("name", SAMPLES)
def test_a_function_gets_the_samples_as_they_were_given(name, tmp_path):
    (X, features), y = SAMPLES[name], np.digitize(NUMBERS[:, 0] + NUMBERS[:, 1], [3, 5])

    def kernel(A, B):
        return features(A) @ features(B).T

    expected = sq.SVC(kernel="linear", decision_function_shape="ovo").fit(NUMBERS, y).decision_function(NUMBERS)
    assert sq.SVC(kernel=kernel, decision_function_shape="ovo").fit(X, y).decision_function(X) == approx(
        expected, abs=1e-5
    )
    solution = sq.solve_primal(sq.RegressionProblem(X, y, kernel=sq.Custom(kernel)))
    assert solution.predict(X) == approx(sq.SVR(kernel="linear").fit(NUMBERS, y).predict(NUMBERS), abs=1e-5)
    for saved in (solution, solution.predictor):
        saved.save(tmp_path / "model.npz")
        assert sq.load(tmp_path / "model.npz", function=kernel).predict(X) == approx(solution.predict(X))
        with pytest.raises(sq.InvalidProblemError, match="does not give the saved"):
            sq.load(tmp_path / "model.npz", function=lambda A, B: 2 * kernel(A, B))


GRAMS = {
    "centred in float32": lambda K: KernelCenterer().fit_transform(K.astype(np.float32)),
    "scaled in float32": lambda K: (
        (K / (d := np.sqrt(K.diagonal()))).astype(np.float32) / d[:, None].astype(np.float32)
    ),
    "float16": lambda K: K.astype(np.float16),
    "six decimals": lambda K: K.round(6),
    "six digits": np.vectorize(lambda value: float(f"{value:.6g}")),
}


@pytest.mark.parametrize("name", GRAMS)
@pytest.mark.parametrize("kernel", [pairwise.rbf_kernel, pairwise.linear_kernel, pairwise.cosine_similarity])
def test_gram_matrices_as_people_have_them(name, kernel):
    X, y = load_iris(return_X_y=True)
    K = GRAMS[name](kernel(X))
    assert (
        np.mean(sq.SVC(kernel="precomputed").fit(K, y).predict(K) == svm.SVC(kernel="precomputed").fit(K, y).predict(K))
        > 0.97
    )
    with pytest.raises(sq.InvalidProblemError, match="indefinite"):
        sq.SVC(kernel="precomputed").fit(GRAMS[name](pairwise.sigmoid_kernel(X - X.mean(axis=0), gamma=1)), y)


@pytest.mark.parametrize("kernel", [pairwise.chi2_kernel, pairwise.additive_chi2_kernel])
def test_scikit_learns_own_kernel_functions(kernel):
    X, y = load_iris(return_X_y=True)
    assert np.array_equal(*(SVC(kernel=kernel).fit(X, y).predict(X) for SVC in (sq.SVC, svm.SVC)))


def test_probabilities_on_discrete_rows_with_small_weights_and_an_absent_class():
    X = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1], [5, 5]], 25, axis=0)
    y = np.where(X[:, 0] == 5, 2, X[:, 0] ^ X[:, 1])
    with config_context(enable_metadata_routing=True):
        model = sq.SVC(C=1e4, gamma=1, probability=True, class_weight={2: 0}).fit(X, y, np.full(125, 1 / 125))
    probabilities = model.predict_proba(X)
    assert probabilities[np.arange(100), y[:100]].min() > 0.9 and not probabilities[:, 2].any()


def test_probabilities_with_a_framed_gram_matrix_and_the_largest_nu():
    X, y = (values[43:100] for values in load_iris(return_X_y=True))
    K = pd.DataFrame(X @ X.T)
    assert (
        sq.NuSVC(nu=0.245, kernel="precomputed", probability=True).fit(K, y).predict_proba(K).argmax(axis=1) == y
    ).all()


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        (pd.DataFrame({"s": pd.Categorical(list("abab")), "v": [1, 2, 3, 4]}), pd.DataFrame({"s": ["c"], "v": [0.7]})),
        (pd.DataFrame({"s": [True] * 4, "v": np.int8([1, 2, 3, 4])}), pd.DataFrame({"s": [np.nan], "v": [300]})),
        (np.arange(4).astype("M8[s]"), np.array(["2020-01-01"], "M8[ns]")),
        (np.arange(4), np.array([np.nan])),
        ([[1], [1, 2], [3], [3, 4, 5]], [[1, 2]]),
    ],
)
def test_new_samples_are_not_changed_into_the_training_ones_type(trained, new):
    seen = []
    model = sq.SVC(kernel=lambda A, B: seen.append(A) or np.ones((len(A), len(B)))).fit(trained, [0, 0, 1, 1])
    model.predict(new)
    assert pd.DataFrame(seen[-1]).astype(object).equals(pd.DataFrame(new).astype(object))


def test_a_fit_that_fails_leaves_the_earlier_one():
    X, y = load_iris(return_X_y=True)
    model = sq.SVC().fit(X, y)
    with pytest.raises(sq.InvalidProblemError):
        model.fit(X[:, :2], 0 * y)
    assert model.n_features_in_ == 4 and model.score(X, y) > 0.9
