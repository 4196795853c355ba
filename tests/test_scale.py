"""The routes for large problems agree with the whole CVXPY model, whatever their guess."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse

import svm_qp as sq
from svm_qp.methods.method import Guess
from svm_qp.problem.pieces import Point
from tests.conftest import clouds


def whole(problem):
    model = sq.Primal(problem) if problem.is_linear else sq.Dual(problem)
    return model.cvxpy.solve(solver="CLARABEL")


def words(n, d):
    X = sparse.random_array((n, d), density=10 / d, rng=0, format="csr")
    return X, X @ np.random.default_rng(0).normal(size=d) + np.random.default_rng(1).normal(size=n) > 0


LINEAR = {
    "tall": lambda: sq.Problem(*clouds(6000, 10)),
    "weighted repeats": lambda: sq.Problem(
        np.round(clouds(4000)[0]), clouds(4000)[1], 3, sample_weight=np.arange(4000) % 3
    ),
    "hard margin": lambda: sq.Problem(*clouds(4000, shift=3), np.inf),
    "tall and sparse": lambda: sq.Problem(*words(3000, 100)),
    "wide and sparse": lambda: sq.Problem(*words(800, 5000)),
    "wide": lambda: sq.Problem(*clouds(510, 300, shift=1), 0.01),
}


@pytest.mark.parametrize("name", LINEAR)
def test_pooled_linear_models_agree_with_the_whole(name):
    problem = LINEAR[name]()
    primal, dual = sq.solve_primal(problem, "CLARABEL"), sq.solve_dual(problem, "CLARABEL")
    assert primal.objective == approx(whole(problem), rel=1e-6) and "pooled" in primal.route
    assert (primal.form, dual.form) == ("primal", "dual") and sq.compare(primal, dual).agree
    assert sq.solve_dual(problem, "SMO").objective == approx(primal.objective, rel=2e-6)
    fitted = sq.SVC(kernel="linear", C=problem.C).fit(problem.X, problem.y, problem.weights)
    assert fitted.solutions_[-1, 1].objective == approx(primal.objective, rel=2e-6)
    if not problem.is_hard:
        assert primal.readout.alpha + primal.readout.mu == approx(problem.penalties, abs=1e-6)


@pytest.mark.parametrize(
    "kernel", [sq.RBF(0.3), sq.Polynomial(2, 0.2, 1), sq.Laplacian(0.2) * sq.RBF(0.1), sq.Custom(sq.RBF(0.3))], ids=repr
)
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_smo_and_the_pooled_dual_agree_with_the_whole(kernel, store):
    X, y = clouds(560, 4)
    problem = sq.Problem(store(np.maximum(X, 0)), y, 3, kernel, np.arange(560) % 3)
    smo, named = sq.solve_dual(problem, "SMO"), sq.solve_dual(problem, "CLARABEL")
    assert (smo.solver, smo.readout, named.solver, named.form) == ("SMO", None, "CLARABEL", "dual")
    assert smo.objective == approx(whole(problem), rel=2e-6) == named.objective
    assert sq.compare(sq.solve_primal(problem), smo).agree
    assert smo.decision_function(problem.X) * y == approx(smo.margins, abs=1e-9)


@pytest.mark.parametrize(("n", "expected"), [(500, "CLARABEL"), (501, "SMO")])
def test_auto_turns_to_smo_above_500_rows(n, expected):
    assert sq.solve_dual(sq.Problem(*clouds(n), kernel=sq.RBF())).solver == expected


@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF(0.3)], ids=repr)
@pytest.mark.parametrize("spoil", ["reversed", "random", "empty"])
def test_pooling_recovers_from_a_bad_guess(solve, kernel, spoil, monkeypatch):
    problem = sq.Problem(*clouds(900), kernel=kernel)
    right = solve(problem)
    margins = {
        "reversed": 2 - right.margins,
        "random": np.random.default_rng(0).normal(size=900),
        "empty": np.full(900, 9.0),
    }[spoil]
    guess = Guess(Point(problem.y * (margins < 1), problem.y * (1 - margins)), is_close=True)
    monkeypatch.setattr("svm_qp.solving.steps._method", lambda name: lambda *_: guess)
    assert solve(problem, solver="CLARABEL").objective == approx(right.objective, rel=2e-6)


def test_a_block_of_mostly_free_rows():
    problem = sq.Problem(*clouds(2500, 12), 50, sq.RBF(0.3))
    solution = sq.solve_dual(problem)
    assert len(solution.free) > 1500 and solution.solver == "SMO"
    assert sq.certify(problem, alpha=solution.alpha, b=solution.b).holds


def test_prediction_on_many_rows_with_repeats():
    X, y = clouds(700)
    solution, new = sq.solve_dual(sq.Problem(X, y, kernel=sq.RBF(1))), np.round(clouds(120_000)[0], 1)
    expected = sq.RBF(1)(new[::97], X) @ solution.beta + solution.b
    assert solution.decision_function(new)[::97] == approx(expected, abs=1e-10)


def test_wide_rows_through_the_cache_agree_with_their_gram_matrix():
    (X, y), kernel = clouds(1500, 260, shift=2), sq.RBF(0.002)
    cached = sq.solve_dual(sq.Problem(X, y, 3, kernel))
    assert cached.solver == "SMO"
    assert cached.objective == approx(sq.solve_dual(sq.Problem(kernel(X), y, 3, sq.Precomputed())).objective, rel=2e-6)
