"""The CVXPY models, their multipliers, and the symmetries that any right solution has."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import svm_qp as sq
from svm_qp.models.features import kernel_factor
from tests.conftest import clouds

seeds = st.integers(0, 10_000)
kernels = st.sampled_from([sq.Linear(), sq.RBF(0.5), sq.Polynomial(2, 0.5, 1), sq.Laplacian(0.3) + 2 * sq.Linear()])
penalties = st.sampled_from([0.01, 1, 50])


@given(seeds, kernels, penalties)
def test_objectives_equal_the_certificates_formulas(seed, kernel, C):
    random, (X, y) = np.random.default_rng(seed), clouds(20, seed=seed)
    problem = sq.Problem(X, y, C, kernel)
    alpha, b = random.uniform(0, C, 10).repeat(2)[np.r_[0:20]], random.normal()
    alpha[1::2] = random.permutation(alpha[1::2])
    primal, dual = sq.Primal(problem), sq.Dual(problem)
    primal._w.value = (alpha * y) @ (X if problem.is_linear else primal._factor.features)
    primal.b.value, dual.alpha.value = b, alpha
    primal.xi.value = np.maximum(1 - y * primal.scores.value, 0)
    certificate = sq.certify(problem, alpha=alpha, b=b)
    assert all(constraint.value() for model in (primal, dual) for constraint in model.constraints.values())
    assert primal.cvxpy.objective.value == approx(certificate.primal, rel=1e-9)
    assert dual.cvxpy.objective.value == approx(certificate.dual, rel=1e-9)


@given(seeds, kernels, penalties)
def test_order_and_sign_change_nothing_else(solve, seed, kernel, C):
    X, y = clouds(30, seed=seed)
    order = np.random.default_rng(seed).permutation(30)
    first, second = solve(sq.Problem(X, y, C, kernel)), solve(sq.Problem(X[order], -y[order], C, kernel))
    assert second.objective == approx(first.objective, rel=1e-8)
    assert second.decision_function(X) == approx(-first.decision_function(X), abs=1e-6)
    assert second.alpha == approx(first.alpha[order], abs=1e-6 * C)


@given(seeds, kernels, penalties)
def test_a_weight_of_two_is_a_repeated_row(solve, seed, kernel, C):
    X, y = clouds(30, seed=seed)
    counts = np.random.default_rng(seed).integers(1, 3, 30)
    weighted = solve(sq.Problem(X, y, C, kernel, sample_weight=counts))
    repeated = solve(sq.Problem(X.repeat(counts, axis=0), y.repeat(counts), C, kernel))
    assert weighted.objective == approx(repeated.objective, rel=1e-8)
    assert weighted.decision_function(X) == approx(repeated.decision_function(X), abs=1e-6)


@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF(0.5), sq.RBF(1e-4), sq.Polynomial(2, 1e-4, 1)], ids=repr)
def test_raw_values_are_in_the_users_units(solve, kernel):
    X, y = clouds()
    solution = solve(sq.Problem(X + np.array([0, 5, 500]), y, 7, kernel, np.resize([1, 2, 0], 60)))
    readout, (low, high) = solution.readout, solution.b_interval
    assert readout.alpha == approx(solution.alpha, abs=1e-5) and low - 1e-5 <= readout.b <= high + 1e-5
    assert readout.xi == approx(np.maximum(1 - solution.margins - y * (readout.b - solution.b), 0), abs=1e-5)
    assert readout.mu == approx(solution.mu, abs=1e-5) if solution.form == "primal" else readout.mu is None


def test_alpha_is_exact_off_the_margin(solve, solver, cancer):
    solution = solve(sq.Problem(*cancer, C=0.3), solver=solver)
    assert (solution.alpha[solution.margins > 1 + 1e-6] == 0).all()
    assert (solution.alpha[solution.margins < 1 - 1e-6] == 0.3).all()


@pytest.mark.parametrize("n", [60, 3000])
@pytest.mark.parametrize("name", ["CLARABEL", "OSQP", "SCS", "highs"])
def test_the_named_solver_is_the_only_one_that_runs(solve, name, n, monkeypatch):
    ran, compile_for = [], cp.Problem.get_problem_data
    monkeypatch.setattr(cp.Problem, "get_problem_data", lambda p, s, **k: ran.append(s) or compile_for(p, s, **k))
    assert solve(sq.Problem(*clouds(n)), solver=name).solver == name.upper()
    assert set(ran) == {name.upper()}


def test_auto_goes_on_when_clarabel_fails_and_says_so(solve, monkeypatch):
    problem = sq.Problem(*clouds())
    expected = solve(problem)
    monkeypatch.setattr("svm_qp.models.solvers.run", lambda *_: False)
    solution = solve(problem)
    assert (solution.solver, solution.form, solution.readout) == ("interior point", None, None)
    assert "model that CLARABEL failed on, interior point" in solution.route
    assert solution.objective == approx(expected.objective)
    with pytest.raises(sq.NotCertifiedError, match="CLARABEL"):
        solve(problem, solver="CLARABEL")


@pytest.mark.parametrize("C", [2, np.inf])
@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF(0.5)], ids=repr)
@pytest.mark.parametrize("form", [sq.Primal, sq.Dual])
def test_a_solved_model_holds_what_plain_cvxpy_finds(form, kernel, C):
    problem = sq.Problem(*clouds(30, shift=0.6 if C == 2 else 2), C, kernel)
    ours, plain = form(problem), form(problem)
    solution = ours.solve()
    assert plain.cvxpy.solve(solver="CLARABEL") == approx(solution.objective, rel=1e-6) == ours.cvxpy.value
    for name, constraint in ours.constraints.items():
        assert constraint.dual_value == approx(plain.constraints[name].dual_value, abs=1e-3)
        assert constraint.value(1e-9)


def test_the_linear_dual_forms_no_square_matrix():
    constants = sq.Dual(sq.Problem(*clouds(400))).cvxpy.constants()
    assert max(constant.size for constant in constants) == 400 * 3


def test_the_kernelized_primal_is_on_a_factor():
    X, y = clouds(2500, 2)
    features = kernel_factor(sq.Problem(X, y, kernel=sq.RBF(0.2))).features
    assert features.shape[1] < 300 and abs(features @ features.T - sq.RBF(0.2)(X)).max() < 1e-10
