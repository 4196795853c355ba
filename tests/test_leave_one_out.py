"""leave_one_out gives what real refits give, and gets there by its homotopy."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from sklearn import svm
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import svm_qp as sq
from svm_qp.methods.homotopy import Homotopy
from tests.conftest import clouds
from tests.family import KERNELS, MODELS, data, problem_of


def refitted(problem, rows):
    """Each is a new problem that really lacks the row."""

    def score(row):
        kept = np.arange(problem.n) != row
        by_row = {name: getattr(problem, name)[kept] for name in ("X", "y", "weights") if hasattr(problem, name)}
        solution = sq.solve_dual(problem._changed(**by_row), tol=1e-9)
        return solution.decision_function(problem.X[[row]])[0]

    return [score(row) for row in rows]


def assert_as_refits(problem, rows=None):
    found = sq.leave_one_out(solution := sq.solve_dual(problem))
    rows = np.arange(problem.n) if rows is None else rows(solution)
    assert found.scores[rows] == approx(refitted(problem, rows), abs=1e-6 * (solution.scores.std() or 1))
    assert found._solved_anew == ()
    return found


@pytest.mark.parametrize("kernel", [*KERNELS, sq.Polynomial(2)], ids=str)
def test_against_scikit_learn(kernel):
    X, y = clouds(50)
    problem = sq.Problem(X, y, 2, kernel)
    peer = svm.SVC(C=2, kernel="precomputed", tol=1e-8)
    expected = cross_val_predict(peer, problem.kernel(X), y, cv=LeaveOneOut(), method="decision_function")
    found = sq.leave_one_out(sq.solve_primal(problem))
    assert found.scores == approx(expected, abs=1e-3) and found.error == np.mean(np.sign(expected) != y)
    assert found.error <= found.bound == len(found.solution.support) / 50


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("model", MODELS)
def test_every_model_with_weights(model, kernel):
    assert_as_refits(problem_of(model, kernel, 30, sample_weight=np.resize([1, 2.5, 0, 1], 30)))


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("options", [{"C": 3}, {"C": 3, "loss": "squared_hinge"}, {"C": np.inf}], ids=str)
def test_repeated_rows(options, kernel):
    X, y = clouds(20, shift=2 if options["C"] == np.inf else 0.6)
    copied = [*range(20), *range(12), 0, 1, 2]
    flipped = np.where(np.arange(35) > 32, -1 if options["C"] < np.inf else 1, 1)
    assert_as_refits(sq.Problem(sparse.csr_array(X[copied]), y[copied] * flipped, kernel=kernel, **options))


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_no_free_support_vector(kernel):
    assert len(assert_as_refits(sq.Problem(*clouds(24), 1e-3, kernel)).solution.free) == 0


def test_a_row_with_no_alpha_that_limits_b():
    problem = sq.Problem([[-1], [1], [6.5], [-9]], [-1, 1, 1, -1], C=0.1)
    found = assert_as_refits(problem)
    assert found.solution.alpha[2] == 0 and abs(found.scores[2] - found.solution.scores[2]) > 0.1


def test_ties_on_a_grid():
    random = np.random.default_rng(0)
    X = random.integers(0, 3, (40, 2))
    assert_as_refits(sq.Problem(X, random.random(40) < 0.3))
    assert_as_refits(sq.RegressionProblem(X, 1000 + X.sum(axis=1) + random.integers(0, 3, 40), epsilon=0.5))


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_more_rows_than_one_tableau_has(kernel, monkeypatch):
    monkeypatch.setattr("svm_qp.solving.left_out.WATCHED", 150)
    monkeypatch.setattr("svm_qp.solving.left_out.ROWS_PER_TABLEAU", 200)
    assert_as_refits(sq.Problem(*clouds(1500), kernel=kernel), lambda solution: solution.support[::60])


def test_a_wrong_homotopy_is_caught_and_its_row_solved_anew(monkeypatch):
    solution, follow = sq.solve_dual(sq.Problem(*clouds(40), kernel=sq.RBF())), Homotopy.follow
    expected = sq.leave_one_out(solution).scores
    monkeypatch.setattr(Homotopy, "follow", lambda *given: (leg := follow(*given))._replace(beta=0.9999 * leg.beta))
    found = sq.leave_one_out(solution)
    assert sorted(found._solved_anew) == solution.support.tolist() and found.scores == approx(expected, abs=1e-6)


def test_the_only_row_of_a_class_is_predicted_wrongly():
    X, y = clouds(12)[0], np.arange(12) == 5
    found = sq.leave_one_out(sq.solve_dual(sq.Problem(X, y, 10, sq.RBF())))
    assert found.scores[5] == -1 and np.delete(found.scores, 5) == approx(
        refitted(found.solution.problem, np.delete(np.arange(12), 5)), abs=1e-6
    )


def test_flipped_labels_come_first_where_the_training_margin_hides_them(cancer):
    X, y = cancer
    flipped = np.random.default_rng(0).permutation(len(y))[:20]
    labels = pd.Series(np.where(np.isin(np.arange(len(y)), flipped), 1 - y, y), index=np.arange(len(y)) + 1000)
    solution = sq.solve_dual(sq.Problem(X, labels, 100, sq.RBF()))
    frame = sq.leave_one_out(solution).to_frame()
    assert list(frame.columns) == ["label", "alpha", "margin", "margin_without", "wrong", "influence"]
    assert frame.margin_without.is_monotonic_increasing and frame.alpha.sort_index().tolist() == solution.alpha.tolist()
    by_margin = np.isin(np.argsort(solution.margins)[:20], flipped).sum()
    assert np.isin(frame.index[:20] - 1000, flipped).sum() >= 14 > by_margin


def test_the_error_and_the_frame_of_the_other_models():
    X, _, t = data(40)
    found = sq.leave_one_out(sq.solve_dual(sq.RegressionProblem(X, t)))
    assert found.error == approx(np.mean((t - found.scores) ** 2)) and "mean squared error" in repr(found)
    assert abs(found.to_frame().residual_without).is_monotonic_decreasing
    found = sq.leave_one_out(sq.solve_dual(sq.OneClassProblem(X, 0.2)))
    assert found.error == np.mean(found.scores < 0) == found.to_frame().outlier.mean() >= 0.15


def test_refusals(monkeypatch):
    problem = sq.Problem(*clouds(), 10, sq.RBF(1))
    model = sq.Primal(problem)
    with pytest.raises(sq.InvalidProblemError, match="takes a Solution"):
        sq.leave_one_out(problem)
    with pytest.raises(sq.InvalidProblemError, match="your own terms"):
        sq.leave_one_out(model.subject_to(b=model.b >= 1).solve())
    with pytest.raises(sq.InvalidProblemError, match=r"Without row 0: nu=1 is infeasible"):
        sq.leave_one_out(sq.solve_dual(sq.NuProblem(*clouds(10), 1.0)))
    with pytest.raises(sq.NotCertifiedError, match="max_time"):
        sq.leave_one_out(sq.solve_dual(problem), max_time=1e-9)
    monkeypatch.setattr("svm_qp.solving.left_out.MOST_FREE", 10)
    with pytest.raises(sq.InvalidProblemError, match="limit for leave-one-out is 10"):
        sq.leave_one_out(sq.solve_dual(problem))
