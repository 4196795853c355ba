"""What the lessons say of any data holds on data that they do not use."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import svm_qp as sq

pytestmark = pytest.mark.parametrize("seed", [1, 2, 3])


def solved(X, y, **parameters):
    return sq.solve_dual(sq.Problem(X, y, **parameters), tol=1e-9)


def test_1_without_a_floor_on_slack_only_equal_classes_have_an_optimum(seed):
    for n, status in [(21, "unbounded"), (20, "optimal")]:
        X, y = sq.datasets.overlapping(n, seed=seed)
        w, b, xi = cp.Variable(2), cp.Variable(), cp.Variable(n)
        model = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(xi)), [cp.multiply(y, X @ w + b) >= 1 - xi])
        model.solve(solver="CLARABEL")
        assert model.status == status
    assert w.value == approx(y @ X, rel=1e-5)


@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF(1)])
def test_2_a_higher_C_never_widens_the_strip_or_raises_the_soft_error(seed, kernel):
    problem = sq.Problem(*sq.datasets.moons(40, seed=seed), kernel=kernel)
    frame = sq.path(problem, np.logspace(-2, 3, 16), tol=1e-9).to_frame()
    assert (frame[["margin_width", "soft_error"]].diff().iloc[1:] < 1e-6).all(axis=None)
    assert (frame["soft_error"] >= [np.sum(s.margins <= 0) for s in sq.path(problem, frame["C"])]).all()


def test_2_copies_and_units_are_a_change_of_C(seed):
    X, y = sq.datasets.overlapping(30, seed=seed)
    margins = solved(X, y, C=3).margins
    assert solved(np.vstack([X, X]), np.tile(y, 2), C=1.5).margins[:30] == approx(margins, abs=1e-6)
    assert solved(10 * X, y, C=0.03).margins == approx(margins, abs=1e-6)


def test_3_the_hard_margin_begins_at_its_largest_alpha(seed):
    X, y = sq.datasets.outlier(seed=seed)
    hard = solved(X, y, C=np.inf)
    assert solved(X, y, C=hard.alpha.max()).w == approx(hard.w, abs=1e-6)
    assert solved(X, y, C=0.99 * hard.alpha.max()).soft_error > 1e-3


def test_4_a_far_outlier_turns_the_boundary_with_a_falling_alpha(seed):
    X, y = sq.datasets.overlapping(20, seed=seed)
    first = solved(X, y)
    worst, is_worst = first.margins.argmin(), np.arange(20) == first.margins.argmin()
    near, far, further = (solved(X - t * np.outer(is_worst * y, first.w), y) for t in (0.5, 100, 1000))
    assert near.alpha[worst] == 1 > far.alpha[worst] > 5 * further.alpha[worst] > 0
    assert far.margins[worst] == approx(1) and abs(far.w @ first.w) < 0.1 * first.w_norm**2


@pytest.mark.parametrize("C", [0.003, 1, 100])
def test_4_the_support_vectors_alone_give_the_same_w_and_allow_the_same_b(seed, C):
    X, y = sq.datasets.overlapping(30, seed=seed)
    whole = solved(X, y, C=C)
    part = solved(X[whole.support], y[whole.support], C=C)
    assert part.w == approx(whole.w, abs=1e-6) and part.b_interval[0] - 1e-6 <= whole.b <= part.b_interval[1] + 1e-6


def test_5_a_huge_gamma_stores_the_rows(seed):
    stored = solved(*sq.datasets.moons(30, seed=seed), C=1.1, kernel=sq.RBF(1e7))
    assert stored.alpha == approx(1) and stored.decision_function([[0.3, 0.3]]) == approx(0, abs=1e-9)


@pytest.mark.parametrize("C", [0.3, 30])
def test_7_leaving_a_row_out_never_helps_it_and_only_support_vectors_are_wrong(seed, C):
    left_out = sq.leave_one_out(solved(*sq.datasets.moons(40, seed=seed), C=C, kernel=sq.RBF(1)))
    rows = left_out.to_frame()
    assert (rows["margin_without"] <= rows["margin"] + 1e-6).all() and (rows.loc[rows["wrong"], "alpha"] > 0).all()


def test_8_a_price_is_a_tangent_below_the_optimum_and_pulls_w_back(seed):
    X, y = sq.datasets.overlapping(30, seed=seed)
    model, a, ts = sq.Primal(sq.Problem(X, y)), np.array([2, -1]), np.linspace(-1, 5, 7)
    solutions = [model.subject_to(limit=a @ model.w <= t).solve() for t in ts]
    optima = np.array([solution.objective for solution in solutions])
    for t, solution in zip(ts, solutions, strict=True):
        price = solution.prices["limit"]
        assert (optima >= solution.objective - price * (ts - t) - 1e-6).all()
        assert solution.w == approx(X.T @ (solution.alpha * y) - price * a, abs=1e-6)
    assert solutions[0].prices["limit"] > 0 == solutions[-1].prices["limit"]


@pytest.mark.parametrize("nu", [0.45, 0.7, 1])
def test_9_nu_lies_between_the_two_shares_and_stands_for_a_C(seed, nu):
    X, y = sq.datasets.overlapping(40, seed=seed)
    problems = sq.NuRegressionProblem(X, X[:, 0] ** 2, nu=nu), sq.OneClassProblem(X, nu), sq.NuProblem(X, y, nu)
    for solution in map(sq.solve_dual, problems):
        assert np.mean(solution.xi + getattr(solution, "xi_star", 0) > 0) <= nu <= len(solution.support) / 40
    assert solved(X, y, C=1 / (40 * solution.rho)).w == approx(solution.w / solution.rho, abs=1e-6)
