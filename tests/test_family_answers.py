"""The other models' known answers, their edges, and what ν and τ promise."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn import svm
from sklearn.datasets import load_diabetes

import svm_qp as sq
from tests.awkward import family_case
from tests.conftest import clouds
from tests.exact import is_truly_certified
from tests.family import data
from tests.verdicts import best, verdicts

TUBES = [sq.RegressionProblem, sq.NuRegressionProblem, sq.QuantileProblem]


@pytest.mark.parametrize(
    ("kind", "parameter", "objective", "b", "epsilon", "support"),
    [
        (sq.RegressionProblem, 10, 1426583.441, 185.14300, 10, 381),
        (sq.NuRegressionProblem, 0.3, 1085361.436, 188.54326, 55.50671, 144),
        (sq.QuantileProblem, 0.9, 427859.1385, 233.85220, 0, 442),
    ],
)
def test_diabetes(solve, kind, parameter, objective, b, epsilon, support):
    solution = solve(kind(*load_diabetes(return_X_y=True), 100, parameter, sq.RBF(10)))
    assert solution.objective == approx(objective, rel=1e-9) and solution.form is not None
    assert (solution.b, solution.epsilon, len(solution.support)) == approx((b, epsilon, support), abs=1e-5)


def test_three_close_rows_are_no_outliers(solve):
    X = [[0], [0.1], [0.2]]
    solution = solve(sq.OneClassProblem(X, 0.02, sq.RBF(1 / 3)))
    assert solution.alpha == approx([0.5, 0, 0.5]) and solution.rho == approx(0.993378, abs=1e-6)
    assert solution.predict(X).tolist() == sq.OneClassSVM(nu=0.02, gamma=1 / 3).fit_predict(X).tolist() == [1, 1, 1]


def test_a_tube_that_holds_every_row(solve):
    solution = solve(sq.RegressionProblem(np.eye(3), [0, 0.02, 0.15]))
    assert solution.objective == 0 and not solution.w.any() and solution.b_interval == approx((0.05, 0.1))
    assert solution.certificate.is_zero and len(solution.support) == 0 and "holds every row" in str(solution)


@pytest.mark.parametrize("kind", TUBES)
@pytest.mark.parametrize("n", [1, 20, 900])
@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF()], ids=repr)
def test_a_constant_target(solve, kind, n, kernel):
    X = clouds(n)[0]
    solution = solve(kind(X, np.full(n, 7.1), kernel=kernel))
    assert solution.certificate.is_zero and solution.predict(X) == approx(7.1)


def test_nu_regression_on_large_columns(solve):
    i = np.arange(40)
    X = 1000 * np.column_stack([np.sin(i), np.cos(3 * i)])
    assert solve(sq.NuRegressionProblem(X, X @ [0.002, -0.001] + np.sin(7 * i))).objective == approx(17.75335, abs=1e-5)


@pytest.mark.parametrize("kind", TUBES)
@pytest.mark.parametrize(("scale", "level"), [(1e7, 0), (1e-7, 0), (1, 1.7e9)])
@pytest.mark.parametrize(("kernel", "n"), [(sq.Linear(), 90), (sq.Linear(), 3000), (sq.RBF(0.3), 900)], ids=str)
def test_the_unit_and_the_level_of_y_change_nothing(kind, scale, level, kernel, n):
    X, _, t = data(n)
    plain = sq.solve_dual(kind(X, t, 1, 0.25, kernel))
    moved = sq.solve_dual(kind(X, scale * t + level, scale, 0.25 * (scale if kind is TUBES[0] else 1), kernel))
    assert moved.objective == approx(scale**2 * plain.objective, rel=3e-6, abs=0)
    assert (moved.predict(X) - level) / scale == approx(plain.predict(X), abs=1e-4)


@pytest.mark.parametrize("kind", TUBES[1:])
def test_wide_raw_rows_are_met_to_rounding(solve, kind):
    X, _, t = data(20, 300)
    solution = solve(kind(1e6 * X, t))
    least_norm = np.linalg.lstsq(1e6 * (X - X.mean(axis=0)), t - t.mean(), rcond=1e-10)[0]
    assert solution.objective == approx(least_norm @ least_norm / 2, rel=1e-6, abs=0) and solution.epsilon == 0
    assert 0 < solution.certificate.residuals["moved_y"] < 1e-11 and "y is moved" in " ".join(str(solution).split())
    assert is_truly_certified(solution)
    assert not sq.certify(solution.problem, alpha=solution.alpha - solution.alpha_star, w=solution.w * 1.0001).holds


@given(st.integers(0, 1000), st.floats(0.02, 0.98), st.sampled_from([40, 700]))
def test_nu_and_tau_bound_their_shares(seed, share, n):
    (X, y), weights = clouds(n, seed=seed), 1 + np.arange(n) // 2 % 3
    t, kernel, tiny = X[:, 0] + np.random.default_rng(seed + 1).normal(size=n), sq.RBF(2), 1e-9
    for problem in (
        sq.NuProblem(X, y, share, kernel, weights),
        sq.OneClassProblem(X, share, kernel, weights),
        sq.NuRegressionProblem(X, t, 0.3, share, kernel, weights),
    ):
        s = sq.solve_dual(problem)
        has_slack = s.xi + getattr(s, "xi_star", 0) > 0
        assert weights @ has_slack - tiny <= share * weights.sum() <= weights[s.support].sum() + tiny
    assert (
        weights @ (sq.OneClassSVM(nu=share, gamma=2).fit_predict(X, sample_weight=weights) < 0) <= share * weights.sum()
    )
    residuals = sq.solve_dual(sq.QuantileProblem(X, t, 0.3, share, kernel, weights)).margins
    assert weights @ (residuals < -1e-5) - tiny <= share * weights.sum() <= weights @ (residuals < 1e-5) + tiny


@pytest.mark.parametrize("n", [70, 700])
def test_too_large_a_nu_is_refused_with_the_largest_that_works(solve, n):
    X, y = clouds(n)[0], np.arange(n) % 7 < 2
    with pytest.raises(sq.InvalidProblemError, match=r"class True.*largest nu that works is 0\.571428\."):
        sq.NuProblem(X, y, 0.6)
    assert solve(sq.NuProblem(X, y, 0.571428)).b_interval[0] > -np.inf
    assert solve(sq.NuProblem(X, y, 4 / 7)).b_interval[0] == -np.inf
    assert solve(sq.NuProblem(X, y, 1, class_weight="balanced")).rho > 0


@pytest.mark.parametrize("n", [100, 2000])
def test_a_nu_so_small_that_w_is_zero_says_so(solve, n):
    X, y = clouds(n, 2, shift=0.3)
    solution = solve(sq.NuProblem(X, y, 0.1))
    assert (solution.objective, solution.rho, solution.is_constant) == (0, 0, True) and "Raise nu" in str(solution)
    with pytest.warns(UserWarning, match="w = 0"):
        assert not sq.NuSVC(nu=0.1, kernel="linear").fit(X, y).decision_function(X).any()
    with pytest.warns(UserWarning, match="surround the origin"):
        assert (sq.OneClassSVM(kernel="linear").fit_predict(X) == 1).all()


def test_a_bound_that_is_not_zero_is_not_taken_for_it():
    problem = sq.NuProblem(*clouds(), 0.9)
    assert not sq.certify(problem, alpha=sq.solve_dual(problem).alpha, w=np.zeros(3)).holds
    assert not sq.certify(sq.RegressionProblem(np.eye(3), [0, 0.02, 0.2001]), alpha=np.zeros(3)).holds
    cancelling = {"alpha": np.full(3, 1e12 / 20), "alpha_star": np.full(3, 1e12 / 20)}
    assert not sq.certify(sq.NuRegressionProblem(np.eye(3), [0, 1, 2], 1e12, 0.1, sq.RBF()), **cancelling).holds


@pytest.mark.parametrize("kernel", [sq.Linear(), sq.Precomputed()], ids=repr)
def test_a_hard_margin_through_the_origin(solve, kernel):
    def problem(X, y):
        return sq.Problem(X if kernel == sq.Linear() else X @ X.T, y, np.inf, kernel, intercept=False)

    assert solve(problem(np.array([[2.0], [-1]]), [1, 0])).objective == approx(0.5)
    with pytest.raises(sq.InfeasibleError, match="through the origin") as caught:
        solve(problem(np.array([[1.0], [3]]), [0, 1]))
    assert caught.value.weights == approx([0.75, 0.25])


X4 = [[0], [1], [2], [3]]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: sq.RegressionProblem(X4, [1, 2, "n/a", 4]), "'n/a' in row 2"),
        (lambda: sq.QuantileProblem(X4, pd.Series([1, None, 2, 3], dtype="Int64")), r"missing \(NaN\) in row 1"),
        (lambda: sq.NuRegressionProblem(X4, [1, 2, 3, np.inf]), "infinite in row 3"),
        (lambda: sq.RegressionProblem(X4, [1, 2, 3, 1e200]), "too large"),
        (lambda: sq.RegressionProblem(X4, range(4), epsilon=-1), "epsilon is -1"),
        (lambda: sq.RegressionProblem(X4, range(4), C=np.inf), "finite"),
        (lambda: sq.QuantileProblem(X4, range(4), quantile=1), "between 0 and 1"),
        (lambda: sq.OneClassProblem(X4, nu=0), "nu is 0"),
        (lambda: sq.NuProblem(X4, [0, 0, 1, 1], nu=1.5), "at most 1"),
        (lambda: sq.Problem(X4, [0.1, 0.5, 0.7, 2.0]), "RegressionProblem"),
        (lambda: sq.Problem(X4, [0, 0, 1, 1], loss="log"), "squared_hinge"),
        (lambda: sq.OneClassProblem(-np.abs(np.subtract(X4, np.transpose(X4))), kernel=sq.Precomputed()), "indefinite"),
        (lambda: sq.path(sq.Problem(X4, [0, 0, 1, 1]), nus=[0.5]), "has no nu"),
        (lambda: sq.certify(sq.Problem(X4, [0, 0, 1, 1]), alpha=np.zeros(4), rho=1), "not a variable"),
    ],
)
def test_bad_input_is_explained(make, words):
    with pytest.raises(sq.InvalidProblemError, match=words):
        make()


@pytest.mark.parametrize("name", ["NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_an_audit_finds_a_rough_fit_and_passes_a_good_one(name):
    X, y, t = data()
    y, weights = t if "SVR" in name else y, np.arange(90) % 4
    good, rough = (sq.audit(getattr(svm, name)(tol=tol).fit(X, y, weights), X, y, weights) for tol in (1e-7, 0.5))
    assert -1e-9 < good.excess < 1e-5 and not good.causes and rough.excess > 1e-4 and "tol=0.5" in str(rough)


@pytest.mark.parametrize(
    "seed", [*range(7, 56), 151, 186, 219, 236, 265, 399, 579, 1546, 1808, 1847, 40067, 40164, 41156]
)
def test_awkward_cases(seed):
    found = verdicts(seed, family_case)
    assert not [verdict for verdict in found if verdict.isupper()]
    assert "not certified" not in found or np.finfo(np.longdouble).eps == np.finfo(float).eps


@pytest.mark.parametrize("kind", ["nu", "one class"])
@pytest.mark.parametrize("term", ["lasso", "signs"])
def test_terms_can_make_w_zero(kind, term):
    X, y, _ = data()
    model = sq.Primal(sq.NuProblem(X, y, 0.6) if kind == "nu" else sq.OneClassProblem(X, 0.5, sq.Linear()))
    added = model.penalize(lasso=9 * cp.norm1(model.w)) if term == "lasso" else model.subject_to(signs=model.w <= 0)
    solution = added.solve()
    assert solution.certificate.is_zero and not solution.w.any() and "Raise nu" not in str(solution)
    assert not model.penalize(lasso=1e-3 * cp.norm1(model.w)).solve().certificate.is_zero


def test_a_negative_tube_is_remarked_on():
    X, _, t = data()
    model = sq.Primal(sq.NuRegressionProblem(X, t))
    assert "made epsilon negative" in str(model.penalize(narrow=60 * model.epsilon).solve())


def test_an_optimum_of_zero_is_certified_again_and_audited():
    X, y = sq.datasets.overlapping()
    solution = sq.solve_dual(problem := sq.NuProblem(X, y, 0.05))
    assert sq.certify(problem, alpha=solution.alpha, b=solution.b).is_zero
    assert "nothing to fit" in str(sq.audit(svm.NuSVC(nu=0.05, kernel="linear").fit(X, y), X, y))
    assert sq.audit(svm.NuSVC(nu=0.05).fit(X, y), X, y).excess > 1


def test_the_models_agree_on_one_row():
    problem = sq.OneClassProblem([[1.0, 2.0]])
    assert sq.compare(sq.solve_primal(problem), sq.solve_dual(problem)).models_agree


@pytest.mark.parametrize("scale", [1, 1e-7])
def test_nu_regression_through_every_row(solve, scale):
    X, _, t = data(40, 2)
    solution = solve(sq.NuRegressionProblem(X, scale * t, 1e5 * scale, kernel=sq.RBF(3)))
    assert solution.predict(X) == approx(scale * t, abs=1e-6 * scale) and abs(solution.epsilon) < 1e-7 * scale


def test_rounding_in_a_huge_kernel_is_not_taken_for_an_optimum_of_zero():
    problem = family_case(51270).problem  # 113 rows that a polynomial of degree 5 separates, beside a column at 290,000
    primal, dual = sq.solve_primal(problem), sq.solve_dual(problem)
    assert primal.objective == approx(-0.003758923, rel=1e-6) and sq.compare(primal, dual).agree
    on_the_gram = sq.NuProblem(problem.kernel(problem.X), problem.y, problem.nu, sq.Precomputed(), problem.weights)
    assert not best(lambda: sq.solve_dual(on_the_gram)).certificate.is_zero
