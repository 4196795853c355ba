import numpy as np
import pytest

import svm_qp as sq
from tests.awkward import awkward_problem
from tests.conftest import clouds
from tests.exact import is_truly_certified, rounding_bounds_hold
from tests.hard_cases import HARD_CASES
from tests.verdicts import verdicts


@pytest.mark.parametrize("name", HARD_CASES)
def test_the_exact_optimum_is_reached_through_cvxpy(solve, name):
    build, optimum = HARD_CASES[name]
    solution = solve(build())
    assert solution.objective == pytest.approx(optimum, rel=1e-4 if name == "float32_gram" else 1e-6, abs=0)
    assert solution.solver == "CLARABEL" and solution.form is not None
    if name != "float32_gram":
        assert solution.certificate.dual <= optimum <= solution.certificate.primal


@pytest.mark.parametrize("name", [name for name, (build, _) in HARD_CASES.items() if build.__defaults__])
def test_the_same_kinds_at_5000_rows(name):
    problem = HARD_CASES[name][0](5000)
    solution = sq.solve_dual(problem, solver="SMO")
    assert rounding_bounds_hold(solution, count=2)
    if problem.is_linear:
        assert solution.objective == pytest.approx(sq.solve_primal(problem).objective, rel=2e-6, abs=0)


@pytest.mark.parametrize("seed", range(40))
def test_mixed_kinds_are_certified_and_right(solve, seed):
    problem, _ = awkward_problem(seed)
    solution = solve(problem)
    assert is_truly_certified(solution) if problem.n < 500 else rounding_bounds_hold(solution)


@pytest.mark.parametrize("seed", [*range(40, 80), 80, 235, 285, 311, 341, 635, 746])
def test_kernel_algebra_given_matrices_and_terms(seed):
    found = verdicts(seed)
    assert not [verdict for verdict in found if verdict.isupper()]
    # These three are at a scale that only a longdouble wider than float64 can certify.
    assert "not certified" not in found or (seed in (341, 635, 746) and np.finfo(np.longdouble).bits == 64)


def test_contradicting_rows_do_not_drown_the_rest(solve):
    X, y = clouds(40, shift=3)
    problem = sq.Problem(np.vstack([X, X[:3]]), np.append(y, -y[:3]), C=1e12, kernel=sq.RBF(0.5))
    solution = solve(problem)
    assert solution.objective == pytest.approx(6e12, rel=1e-6) and is_truly_certified(solution)
    assert (solution.predict(X[3:]) == y[3:]).all()


def test_what_float64_cannot_prove_is_refused_with_its_cause(solve):
    with pytest.raises(sq.NotCertifiedError, match="scale of the kernel") as caught:
        solve(sq.Problem(*clouds(200, 2, shift=0.1), C=1e16, kernel=sq.RBF(0.3)))
    assert not caught.value.solution.certificate.holds and "NOT certified" in str(caught.value.solution)


@pytest.mark.parametrize("n", [50, 3000])
@pytest.mark.parametrize("kernel", [sq.Linear(), sq.Polynomial(2, 1, 1), 2 * sq.Linear()], ids=repr)
def test_an_impossible_hard_margin_comes_with_its_proof(solve, kernel, n):
    X, y = clouds(n, 2, shift=0.2)
    with pytest.raises(sq.InfeasibleError) as caught:
        solve(sq.Problem(X, y, np.inf, kernel))
    rows, signed = caught.value.rows, caught.value.weights * y[caught.value.rows]
    assert signed[signed > 0].sum() == pytest.approx(1) and signed[signed < 0].sum() == pytest.approx(-1)
    assert abs(signed @ kernel(X[rows]) @ signed) < 1e-10


def test_no_kernel_separates_a_row_from_its_copy(solve):
    with pytest.raises(sq.InfeasibleError, match=r"row 2 .* row 0"):
        solve(sq.Problem([[0], [1], [0]], [0, 0, 1], np.inf, sq.RBF(1)))
