import numpy as np
import pytest
from pytest import approx

import svm_qp as sq
from tests.conftest import clouds
from tests.family import data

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


def test_validation_scores():
    X, y, t = data(200)
    path = sq.path(sq.Problem(X[:100], y[:100], kernel=sq.RBF()), [10, 0.01, 1], validation=(X[100:], y[100:]))
    expected = [sq.SVC(C=C).fit(X[:100], y[:100]).score(X[100:], y[100:]) for C in (10, 0.01, 1)]
    assert path.to_frame().validation_score.tolist() == expected and "validation_score" in repr(path)
    assert path.best is path[int(np.argmax(expected))] and path[1:].validation_scores.tolist() == expected[1:]

    problem, held_out = sq.RegressionProblem(X[:100], t[:100]), (X[100:], t[100:])
    r2 = sq.SVR(kernel="linear").fit(X[:100], t[:100]).score(*held_out)
    assert sq.path(problem, [1], validation=held_out).validation_scores == approx([r2])
    path = sq.path(problem, [1], validation=held_out, metric=lambda y, predicted: np.mean(y - 2 * predicted))
    assert path.validation_scores == approx([np.mean(t[100:] - 2 * path[0].predict(X[100:]))])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"validation": np.ones((4, 3))}, "pair"),
        ({"validation": (np.ones((4, 2)), [1] * 4)}, "columns"),
        ({"validation": (np.ones((4, 3)), [1] * 3)}, "length 3"),
        ({"validation": (np.ones((2, 3)), [1, 0])}, "label 0"),
        ({"validation": (np.ones((2, 3)), [1, 1]), "metric": "f1"}, "function"),
        ({"metric": max}, "validation="),
        ({}, "no validation scores"),
    ],
)
def test_bad_validation(options, words):
    with pytest.raises(sq.InvalidProblemError, match=words):
        print(sq.path(sq.Problem(*clouds()), [1], **options).best)
