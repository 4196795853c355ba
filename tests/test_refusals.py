"""InfeasibleError comes with a proof, and never without one."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import svm_qp as sq
from svm_qp.certificate.hulls import approximate_meeting, enclosed_meeting, exact_meeting
from svm_qp.kernels.factor import Factor
from svm_qp.models import features
from tests.conftest import clouds

XOR = np.array([[0, 0], [1, 1], [0, 1], [1, 0.0]]), np.array([1, 1, -1, -1])


def with_timestamps(X):
    return np.column_stack([X, 1.7e9 + np.random.default_rng(0).uniform(0, 3e7, len(X))])


def best(solve):
    try:
        return solve()
    except sq.NotCertifiedError as error:
        return error.solution


@pytest.mark.parametrize("kernel", [2 * sq.Linear(), sq.Polynomial(1, 2, 1), sq.Linear() + sq.Linear()], ids=repr)
def test_separable_rows_beside_timestamps_are_solved(solve, kernel):
    X, y = sq.datasets.separable()
    expected = solve(sq.Problem(with_timestamps(X), y, np.inf)).objective / 2
    assert solve(sq.Problem(with_timestamps(X), y, np.inf, kernel)).objective == approx(expected, rel=2e-6)


@pytest.mark.parametrize(
    ("X", "y", "kernel"),
    [
        ([[0, 0], [1, 1], [0.5, 0.5 + 1e-15]], [0, 0, 1], sq.Linear()),
        ([[0], [1e-20], [1], [-1e17]], [0, 1, 1, 0], sq.Linear()),
        ([[1.7e9], [1.7e9 + 1], [1.7e9 + 2]], [0, 1, 0], sq.Polynomial(2, 1, 1)),
        (with_timestamps(sq.datasets.separable()[0]), sq.datasets.separable()[1], sq.Custom(lambda A, B: A @ B.T)),
        (*XOR, sq.RBF(1e-20) * sq.Polynomial(1, 1, 1)),
    ],
    ids=["one ulp", "outlier", "curve in timestamps", "function", "flat"],
)
def test_barely_separable_rows_are_not_called_inseparable(solve, X, y, kernel):
    certificate = best(lambda: solve(sq.Problem(X, y, np.inf, kernel))).certificate
    assert certificate.dual <= certificate.primal


@pytest.mark.parametrize("name", ["dependent columns", "dummies", "many columns", "given", "function"])
def test_inseparable_rows_are_proved_so(name):
    (X, y), kernel = clouds(400, 3, shift=0.2), sq.Linear()
    if name == "dependent columns":
        X = np.column_stack([X, X[:, 0] / 3 + X[:, 1]])
    elif name == "dummies":
        X = np.column_stack([X, np.eye(5)[np.arange(400) % 5]])
        X = (X - X.mean(axis=0)) / X.std(axis=0)
    elif name == "many columns":
        X, y = clouds(500, 150, shift=0)
    else:
        (X, y), kernel = XOR, sq.Precomputed() if name == "given" else sq.Custom(lambda A, B: A @ B.T)
    with pytest.raises(sq.InfeasibleError) as caught:
        sq.solve_dual(sq.Problem(X @ X.T if name == "given" else X, y, np.inf, kernel))
    rows, weights = caught.value.rows, caught.value.weights
    assert weights.min() > 0 and weights.sum() == approx(2) and abs((weights * y[rows]) @ X[rows]).max() < 1e-12


@pytest.mark.parametrize("height", [-1e-3, -1e-15, 0, 1e-15])
def test_each_proof_alone(height):
    """A row of one class just inside, on or just outside a triangle of the other."""
    X, y = np.array([[0, 0], [2, 0], [1, -1], [1, height]]), np.array([1.0, 1, 1, -1])
    guess = approximate_meeting(X, y)
    assert guess is not None and (enclosed_meeting(X, 0, y, guess) is not None) == (height in (-1e-3, 0))
    assert (exact_meeting(np.frompyfunc(Fraction, 1, 1)(X), y) is not None) == (height <= 0)


@pytest.mark.parametrize(
    "kernel", [sq.Polynomial(1, 1.0), sq.Custom(lambda A, B: A @ B.T), sq.RBF(1e-30) + sq.Linear()], ids=repr
)
def test_bounds_under_terms_hold_for_the_true_kernel(kernel):
    """Beside timestamps, the kernel's factor has lost the columns that matter."""
    X, y = sq.datasets.moons(100)
    optimum = sq.solve_primal(sq.Problem(with_timestamps(X), y)).objective
    model = sq.Primal(sq.Problem(with_timestamps(X), y, kernel=kernel))
    for term in (model.scores[0] <= 1000, cp.sum(model.xi) <= 45):
        solution = best(model.subject_to(idle=term).solve)
        assert solution.certificate.dual <= optimum and (solution.certificate.holds or kernel != sq.Polynomial(1, 1.0))


def test_a_poor_factor_costs_the_certificate_but_makes_no_false_bound(monkeypatch):
    problem, whole = sq.Problem(*clouds(), kernel=sq.RBF(0.5)), features.factorize
    optimum = sq.solve_dual(problem).objective
    monkeypatch.setattr(features, "factorize", lambda gram: Factor(whole(gram).features[:, :3], whole(gram).pivots[:3]))
    model = sq.Primal(problem)
    certificate = best(model.subject_to(idle=cp.square(model.scores[0]) <= 100).solve).certificate
    assert certificate.dual <= optimum < certificate.primal and not certificate.holds


FEASIBLE = {
    "far floor": lambda m: {"floor": m.w[0] >= 1e12},
    "tiny slope": lambda m: {"floor": 1e-12 * m.w[0] >= 1},
    "nearly parallel": lambda m: {"one": m.w[0] + m.w[1] >= 1, "other": m.w[0] + (1 + 1e-10) * m.w[1] <= 0},
    "one point": lambda m: {"floor": m.w >= 1, "budget": cp.norm1(m.w) <= 3},
}
INFEASIBLE = {
    "balls": lambda m: {"near": cp.norm2(m.w) <= 1, "far": cp.norm2(m.w - 2) <= 1},
    "squares": lambda m: {"near": cp.sum_squares(m.w) <= 1, "far": m.w[0] >= 1.001},
    "logarithm": lambda m: {"near": m.w[0] <= 1, "far": cp.log(m.w[0]) >= 0.5},
    "eigenvalue": lambda m: {"near": cp.lambda_max(cp.diag(m.w)) <= 1, "far": m.w[1] >= 2},
    "scores": lambda m: {"near": m.scores <= 0, "far": cp.mean(m.scores) >= 1e-3},
    "units": lambda m: {"near": 1e6 * m.w[0] <= 1, "far": m.w[0] >= 1e-3},
}


@pytest.mark.parametrize("name", FEASIBLE)
def test_terms_that_can_hold_are_not_called_infeasible(name):
    model = sq.Primal(sq.Problem(*clouds()))
    certificate = best(model.subject_to(**FEASIBLE[name](model)).solve).certificate
    assert certificate.dual <= certificate.primal


@pytest.mark.parametrize("name", INFEASIBLE)
def test_terms_that_conflict_are_proved_to(name):
    model = sq.Primal(sq.Problem(*clouds()))
    with pytest.raises(sq.InfeasibleError) as caught:
        model.subject_to(bystander=model.b <= 3, **INFEASIBLE[name](model)).solve()
    assert caught.value.names == ("near", "far")


@pytest.mark.parametrize("n", [100, 3000])
@pytest.mark.parametrize("kernel", [sq.Linear(), sq.Polynomial(2, 1, 1), sq.RBF(0.1)], ids=repr)
def test_a_soft_error_that_no_function_reaches(kernel, n):
    X, y = clouds(n, 2, shift=0.3)
    if isinstance(kernel, sq.RBF):
        X[1] = X[0]
    model = sq.Primal(sq.Problem(X, y, kernel=kernel))
    with pytest.raises(sq.InfeasibleError, match="'cap' and the model's own constraints"):
        model.subject_to(cap=cp.sum(model.xi) <= 1).solve()
