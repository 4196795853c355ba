"""`certify` says what is wrong with a student's numbers, and nothing that it has not checked."""

import numpy as np
import pytest
from pytest import approx
from sklearn.linear_model import SGDClassifier

import svm_qp as sq
from tests.family import problem_of

X, y = sq.datasets.overlapping()


def solved(C=2, kernel=None, **others):
    return sq.solve_dual(sq.Problem(X, y, C, kernel or sq.Linear(), **others))


BUGS = {
    "alpha is optimal, and b should be {b:.6g}": lambda right, solve: {"alpha": right.alpha, "b": 1},
    "b has the wrong sign": lambda right, solve: {"alpha": right.alpha, "b": -right.b},
    "already signed by y": lambda right, solve: {"alpha": right.alpha * y, "b": right.b},
    "labels were swapped": lambda right, solve: {"alpha": -right.alpha * y},
    "alpha has the wrong sign": lambda right, solve: {"alpha": -right.alpha},
    "is missing. These numbers": lambda right, solve: {"alpha": solve(intercept=False).alpha, "b": 0},
    "another C: 0.3, and not 2": lambda right, solve: {"alpha": solve(0.3).alpha, "b": solve(0.3).b},
    "another C: 7, and not 2": lambda right, solve: {"alpha": solve(7).alpha},
    "1/2 is missing from the dual": lambda right, solve: {"alpha": solve(4).alpha / 2},
    "1/2 is missing from the primal": lambda right, solve: {"alpha": 2 * solve(1).alpha, "b": solve(1).b},
}
BUGS_IN_W = {
    "w is optimal, and b should be -0.379": lambda: {"w": solved().w, "b": 1},
    "w and b have the wrong sign": lambda: {"w": -solved().w, "b": -solved().b},
    "no intercept": lambda: {"w": solved(intercept=False).w, "b": 0},
    "the 1/2 is missing": lambda: {"w": solved(1).w, "b": solved(1).b},
    "another C: 0.07,": lambda: {"w": solved(0.07).w, "b": solved(0.07).b},
    "losses are averaged": lambda: {"w": solved(2 / 60).w},
    "w is not sum(alpha y x)": lambda: {"alpha": solved().alpha, "w": 2 * solved().w},
    "b is penalized": lambda: {"alpha": solved(kernel=sq.Linear() + 1, intercept=False).alpha},
}


@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF(0.5)], ids=repr)
@pytest.mark.parametrize("words", BUGS)
def test_each_bug_gets_its_own_cause(words, kernel):
    right = solved(kernel=kernel)
    found = sq.certify(right.problem, **BUGS[words](right, lambda C=2, **others: solved(C, kernel, **others)))
    (cause,) = found.causes
    assert not found.holds and words.format(b=right.b) in cause and "Likely cause" in str(found)


@pytest.mark.parametrize("words", BUGS_IN_W)
def test_bugs_in_w(words):
    (cause,) = sq.certify(solved().problem, **BUGS_IN_W[words]()).causes
    assert words in cause


def test_no_cause_is_stated_unless_its_repair_certifies():
    right = solved()
    rough = right.alpha * np.linspace(0.9, 1, 60)
    for numbers in ({"alpha": rough * y}, {"alpha": rough, "b": -right.b}, {"w": right.w * [1, 1.3]}):
        found = sq.certify(right.problem, **numbers)
        assert not found.holds and found.causes == ()
    assert "signed" in sq.certify(right.problem, alpha=rough * y, tol=0.5).causes[0]
    assert sq.certify(right.problem, alpha=right.alpha).causes == ()


def test_the_rows_that_carry_the_gap():
    right = solved()
    found = sq.certify(right.problem, alpha=right.alpha, b=right.b + 0.3)
    assert found.gap_by_row.sum() == approx(found.gap) and found.gap_by_row[found.worst_rows].sum() > found.gap / 2
    assert f"most of the gap: {found.worst_rows[0]} (" in str(found)
    assert len(sq.certify(right.problem, alpha=right.alpha).worst_rows) == 0


def test_w_and_b_alone_get_the_true_bound():
    right, sgd = solved(), SGDClassifier(alpha=1 / 120, max_iter=2000, tol=None, random_state=0).fit(X, y)
    found = sq.certify(right.problem, w=sgd.coef_, b=sgd.intercept_, tol=0.05)
    objective = np.sum(sgd.coef_**2) / 2 + 2 * np.maximum(1 - y * sgd.decision_function(X), 0).sum()
    assert found.holds and found.primal == approx(objective) and found.dual == approx(right.objective)
    with pytest.raises(sq.InvalidProblemError, match="alpha is missing"):
        sq.certify(right.problem, b=0)


@pytest.mark.parametrize("kind", ["squared hinge", "regression", "quantile", "nu regression"])
def test_another_C_in_the_family(kind):
    problem = problem_of(kind)
    other = sq.solve_dual(problem.with_C(0.13))
    star = {"alpha_star": other.alpha_star} if hasattr(other, "alpha_star") else {}
    assert "another C: 0.13," in sq.certify(problem, alpha=other.alpha, **star).causes[0]


def test_the_bugs_of_other_problems():
    tube, outliers = (sq.solve_dual(problem_of(kind)) for kind in ("regression", "one class"))
    for numbers in ({"alpha": tube.alpha_star, "alpha_star": tube.alpha}, {"alpha": tube.alpha_star - tube.alpha}):
        assert "swapped" in sq.certify(tube.problem, **numbers).causes[0]
    assert "27 times too large" in sq.certify(outliers.problem, alpha=27 * outliers.alpha).causes[0]
