"""Small pairs that are solved together, against each solved alone."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from sklearn.datasets import load_iris, load_wine

import svm_qp as sq
from svm_qp.certificate.stack import certify_stack
from svm_qp.estimator import stacks
from svm_qp.kernels.gram import PLAIN
from svm_qp.methods import stack as method
from svm_qp.problem.stack import Stack, StackedPieces
from svm_qp.support import hot
from tests.conftest import clouds
from tests.test_limits import run


def many(classes, n):
    random = np.random.default_rng(0)
    y = np.append(np.arange(classes), random.integers(classes, size=n - classes))
    return random.normal(size=(classes, 4))[y] + random.normal(size=(n, 4)), y


IRIS = load_iris(return_X_y=True)
CASES = {
    "iris": (*IRIS, {}, None),
    "no free row": (*IRIS, {"C": 0.01}, None),
    "repeated rows": (np.rint(IRIS[0]), IRIS[1], {"C": 3}, 1 + np.arange(150) % 3),
    "linear": (*IRIS, {"kernel": "linear"}, None),
    "a level": (*IRIS, {"kernel": "poly", "coef0": 1, "degree": 2}, None),
    "weights": (*load_wine(return_X_y=True), {"class_weight": "balanced"}, np.arange(178) % 4),
    "a class with no weight": (*many(5, 90), {"class_weight": {1: 0}}, None),
    "several stacks": (*many(35, 150), {"kernel": "laplacian"}, None),
}


@pytest.mark.parametrize("case", CASES)
def test_a_stack_needs_no_fallback_and_gives_what_each_pair_does_alone(case, monkeypatch):
    X, y, options, weights = CASES[case]
    model = sq.SVC(decision_function_shape="ovo", **options)
    with monkeypatch.context() as patch:
        patch.setattr("svm_qp.estimator.base.solved_parts", None)
        scores, together = model.fit(X, y, weights).decision_function(X), model.solutions_
    monkeypatch.setattr(stacks, "LONGEST_BOX", 0)
    assert scores == approx(model.fit(X, y, weights).decision_function(X), abs=1e-7)
    for pair in list(together)[:: 1 + len(together) // 10]:
        ours, alone = together[pair], model.solutions_[pair]
        assert ours.certificate.holds and ours.certificate.dual <= alone.objective <= ours.objective * (1 + 1e-9)
        assert ours.margins == approx(alone.margins, abs=1e-7)
        assert case == "linear" or ours.alpha == approx(alone.alpha, abs=1e-6)


def test_a_pair_that_the_stack_leaves_is_solved_alone(monkeypatch):
    expected = sq.SVC().fit(*IRIS)
    monkeypatch.setattr(method, "MOST_STEPS", 25)
    model = sq.SVC().fit(*IRIS)
    assert len(model.solutions_._kept) == 1 and model.dual_coef_ == approx(expected.dual_coef_, abs=1e-7)
    assert model.intercept_ == approx(expected.intercept_) and model.solutions_.largest_gap < 1e-6


def stacked(X, y, Cs):
    gram, rows = sq.RBF(0.3).gram(X, X, PLAIN), np.tile(np.arange(len(y)), (len(Cs), 1))
    pieces = StackedPieces.one_sided(1.0 * y[rows], np.outer(Cs, y), [0])
    return Stack(pieces, rows, gram.matrix(rows[0], rows[0])), gram


def test_its_certificate_is_that_of_each_problem_and_can_fail():
    (X, y), Cs = clouds(), [0.5, 2.0, 8.0]
    stack, gram = stacked(X, y, Cs)
    beta, b, _ = method.solve_stack(stack)
    beta[1], b[2] = 0.9 * beta[1], b[2] + 0.01
    found = certify_stack(stack, gram, beta, b, 1e-6)
    for k, C in enumerate(Cs):
        alone = sq.certify(sq.Problem(X, y, C, sq.RBF(0.3)), alpha=abs(beta[k]), b=b[k])
        own = replace(found, primal=found.primal[k], dual=found.dual[k])
        assert (own.primal, own.dual) == approx((alone.primal, alone.dual), rel=1e-10) and own.holds == (k == 0)
    unbalanced = certify_stack(stack, gram, beta * np.where(y > 0, 1, 0.8), b, 1e-6)
    assert (unbalanced.dual < found.dual[[0, 1, 2]]).all()


@pytest.mark.parametrize("cold_steps", [0, 40])
def test_python_and_the_compiled_loop_give_the_same_bits(cold_steps, monkeypatch):
    (stack, _), results = stacked(*clouds(), [0.5, 20.0]), []
    for steps in (10**6, cold_steps):
        monkeypatch.setattr(hot, "COLD_STEPS", steps)
        monkeypatch.setattr(method, "_optimize", hot.compiled_when_hot(method._optimize.__wrapped__))
        results.append(method.solve_stack(stack))
    assert results[0][2].all() and all(map(np.array_equal, *results))


def test_a_script_that_fits_iris_loads_neither_numba_nor_cvxpy():
    script = """
        import sys, svm_qp as sq, sklearn.datasets
        X, y = sklearn.datasets.load_iris(return_X_y=True)
        model = sq.SVC().fit(X, y)
        print(model.score(X, y) > 0.9, model.solutions_[0, 1].certificate.holds, end=" ")
        print({"numba", "cvxpy", "dask"} & set(sys.modules))
    """
    assert run(script) == "True True set()\n"


@pytest.mark.parametrize("decades", [3, 6])
def test_b_is_the_middle_of_its_range_whatever_the_weights(decades):
    X, y = clouds(100, 2, shift=0.5)
    for seed in range(25):
        weights = 10 ** np.random.default_rng(seed).uniform(-decades, 0, 100)
        model = sq.SVC(C=0.01, class_weight="balanced").fit(X, y, weights)
        solution, alone = model.solution_, sq.solve_dual(model.solution_.problem, solver="SMO")
        assert solution.b_interval[0] <= solution.b == model.intercept_[0] <= solution.b_interval[1]
        assert solution.b == approx(alone.b, abs=1e-6) and solution.scores == approx(model.decision_function(X))
