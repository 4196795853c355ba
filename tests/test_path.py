import numpy as np
import pytest
from pytest import approx

import svm_qp as sq
from tests.conftest import clouds

PROBLEMS = pytest.mark.parametrize(
    ("kernel", "n"),
    [(kernel, n) for kernel in (sq.Linear(), sq.RBF(0.5), sq.Polynomial(2)) for n in (80, 1200)],
    ids=str,
)


@PROBLEMS
def test_each_solution_is_the_one_a_cold_solve_gives(kernel, n):
    X, y = clouds(n)
    Cs, weights = [3, 0.01, 100, 0.02, 3, 1, 2], np.arange(n) % 3
    path = sq.path(sq.Problem(X, y, kernel=kernel, sample_weight=weights), Cs)
    assert path.to_frame().C.tolist() == Cs and len(path[1:3]) == 2
    for C, solution in zip(Cs, path, strict=True):
        assert solution.objective == approx(sq.solve_dual(sq.Problem(X, y, C, kernel, weights)).objective, rel=2e-6)


@PROBLEMS
def test_the_slope_in_C_is_the_weighted_soft_error(kernel, n):
    problem = sq.Problem(*clouds(n), kernel=kernel, sample_weight=1 + np.arange(n) % 3)
    table = sq.path(problem, [0.999, 1, 1.001], tol=1e-9).to_frame()
    assert (table.objective[2] - table.objective[0]) / 0.002 == approx(table.soft_error[1], rel=1e-4)


def test_the_hard_margin_is_the_limit():
    path = sq.path(sq.Problem(*clouds(shift=2)), [np.inf, 0.01, 1e4])
    assert path[0].w == approx(path[2].w) and path[1].margin_width > path[0].margin_width


@pytest.mark.parametrize("Cs", [[], 1.0, [1, -1]])
def test_bad_values_of_C(Cs):
    with pytest.raises(sq.InvalidProblemError):
        sq.path(sq.Problem(*clouds()), Cs)


def test_a_warm_start_with_more_free_rows_than_a_block_holds():
    X, y = clouds(8400, 10)
    solutions = sq.path(sq.Problem(X, y, kernel=sq.RBF(2.0)), [10, 100])
    assert len(solutions[0].free) > 8192 and solutions[1].objective == approx(solutions[0].objective, rel=2e-6)
