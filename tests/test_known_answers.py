"""Answers worked by hand, and the degenerate problems on which other tools trip."""

import numpy as np
import pytest
from pytest import approx

import svm_qp as sq

SQUARE = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
XOR = -SQUARE[:, 0] * SQUARE[:, 1]


def column(*values):
    return np.array(values, dtype=float)[:, None]


@pytest.mark.parametrize(
    ("X", "y", "w", "alpha"),
    [
        ([[3, 3], [4, 3], [1, 1]], [1, 1, -1], [0.5, 0.5], [0.25, 0, 0.25]),
        ([[1, 2], [2, 3], [3, 3], [2, 1], [3, 2]], [1, 1, 1, -1, -1], [-1, 2], [0.5, 0, 2, 0, 2.5]),
    ],
)
def test_li_hang(solve, solver, X, y, w, alpha):
    solution = solve(sq.Problem(X, y, C=np.inf), solver=solver)
    assert solution.solver == solver
    assert solution.w == approx(w) and solution.b == approx(-2) and solution.alpha == approx(alpha)
    assert solution.support.tolist() == np.flatnonzero(alpha).tolist()
    assert solution.readout.alpha == approx(alpha, abs=1e-4) and solution.readout.b == approx(-2, abs=1e-4)


def test_xor_with_a_quadratic_kernel(solve, solver):
    solution = solve(sq.Problem(SQUARE, XOR, np.inf, sq.Polynomial(2, 1, 1)), solver=solver)
    assert solution.alpha == approx([1 / 8] * 4) and solution.b == approx(0, abs=1e-9)
    assert solution.decision_function([[2, 3], [0.5, -4]]) == approx([-6, 2])


def test_xor_has_no_hard_margin(solve, solver):
    with pytest.raises(sq.InfeasibleError, match="finite C") as caught:
        solve(sq.Problem(SQUARE, XOR, np.inf), solver=solver)
    assert caught.value.rows.tolist() == [0, 1, 2, 3] and caught.value.weights == approx([0.5] * 4)


def test_xor_with_slack_is_a_constant(solve, solver):
    solution = solve(sq.Problem(SQUARE, XOR), solver=solver)
    assert solution.w == approx([0, 0]) and solution.objective == approx(4) and solution.b_interval == approx((-1, 1))


@pytest.mark.parametrize("name", ["CLARABEL", "OSQP", "SCS"])
def test_b_is_the_midpoint_from_every_solver(solve, name):
    solution = solve(sq.Problem(column(0, 1, 2, 5), [-1, -1, 1, 1], C=0.01), solver=name)
    assert solution.w == approx([0.06]) and solution.b_interval == approx((-1, 0.7)) and solution.b == approx(-0.15)
    assert "b is not unique" in str(solution)


def test_alpha_that_is_not_unique_is_no_disagreement(solver):
    X = np.array([[sign, height] for sign in (1, -1) for height in range(3)])
    problem = sq.Problem(X, X[:, 0], C=10)
    comparison = sq.compare(sq.solve_primal(problem), sq.solve_dual(problem, solver=solver))
    assert comparison.primal.w == approx([1, 0], abs=1e-9) and comparison.dual.b == approx(0, abs=1e-9)
    assert comparison.agree and "alpha is not unique" in str(comparison)


def test_a_constant_model_says_so(solve, solver):
    problem = sq.Problem(column(-5, 1, -9, 2, 0, 4, -0.1), [-1, 1, 1, 1, 1, 1, -1], C=100)
    solution = solve(problem, solver=solver)
    assert solution.w == approx([0], abs=1e-9) and solution.objective == approx(400)
    assert "constant" in str(solution) and solution.margin_width == np.inf


def test_zero_one_labels_far_from_the_origin(solve):
    solution = solve(sq.Problem(column(100, 101, 103, 104), [0, 0, 1, 1]))
    assert solution.w == approx([1]) and solution.b == approx(-102)


def test_support_counts_rows_of_zero_weight(solve):
    problem = sq.Problem(column(9, 0, 1, 3, 4), [0, 0, 0, 1, 1], sample_weight=[0, 1, 1, 1, 1])
    assert solve(problem).support.tolist() == [2, 3]


def test_a_huge_kernel_on_two_rows(solve):
    solution = solve(sq.Problem([[1, 99999], [2, 99999]], [0, 1], kernel=sq.Polynomial(2, 0.5, 0)))
    squared_distance = (4 - 1) ** 2 / 4 + 99999**2 / 2
    assert solution.objective == approx(2 / squared_distance, rel=1e-6)
    assert solution.predict([[1, 99999], [2, 99999]]).tolist() == [0, 1]


def test_whole_weights_equal_repeats_under_gamma_scale(solve, cancer):
    X, y = cancer[0][::8], cancer[1][::8]
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = solve(sq.Problem(X, y, kernel=sq.RBF("scale"), sample_weight=counts))
    repeated = solve(sq.Problem(X.repeat(counts, axis=0), y.repeat(counts), kernel=sq.RBF("scale")))
    assert weighted.decision_function(X) == approx(repeated.decision_function(X), abs=1e-8)
