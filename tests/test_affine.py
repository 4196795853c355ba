"""Affine constraints: their dual, their certificate, f on new rows, and each method alone under them."""

from fractions import Fraction
from functools import partial

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy import sparse

import svm_qp as sq
from svm_qp.methods.constrained_step import ConstrainedStep
from svm_qp.methods.equations import BoundedEquations, FeatureEquations
from svm_qp.models.constrained_dual import AffineDual
from svm_qp.models.terms.affine import AffineTerms
from svm_qp.models.terms.coefficients import matrices_of
from svm_qp.models.terms.restate import restated
from svm_qp.problem.pieces import Point
from svm_qp.solving import steps
from svm_qp.solving.state import State
from svm_qp.support.clock import Clock
from tests.awkward import constrained_case
from tests.conftest import clouds
from tests.family import KERNELS, MODELS, data, problem_of
from tests.test_spoiled_models import SPOILS, edit, lopsided, spoil
from tests.verdicts import best, verdicts

NEW = np.linspace([0, 2, 2], [4, 1, 3], 7)


def contrast(X):
    member = X[:, 0] > np.median(X[:, 0])
    return (member - member.mean()) / len(member)


def binding(model):
    """A bound on a contrast, on the shape, and on the level of f, each of which the free solution breaks."""
    free, group = sq.solve_dual(model.problem), contrast(model.problem.X)
    at_new, size = free.decision_function(NEW), np.std(free.scores)
    return model.subject_to(
        fair=cp.abs(group @ model.scores) <= abs(group @ free.scores) / 2,
        shape=[cp.abs(cp.diff(model.f(NEW))) <= abs(np.diff(at_new)).max() / 3],
        level=model.f(NEW[:1]) == at_new[0] + size / 2,
    )


def state_of(model):
    terms = AffineTerms(restated(model, model.problem))
    return State.of(terms.setting[0], 1e-6, Clock(), False, terms.setting[1], constraints=terms.constraints)


@pytest.mark.parametrize(("kernel", "n"), [(KERNELS[0], 90), (KERNELS[1], 90), (KERNELS[0], 900)], ids=str)
@pytest.mark.parametrize("kind", ["hinge", *MODELS])
def test_the_duals_variables_are_the_prices(kind, kernel, n):
    model = binding(sq.Primal(sq.Problem(*data(n)[:2], 50, kernel) if kind == "hinge" else problem_of(kind, kernel, n)))
    dual = model.dual()
    ours, theirs = model.solve(), dual.solve()
    comparison = sq.compare(ours, theirs)
    assert comparison.models_agree and comparison.agree and "model_price_level" in comparison.to_frame().index
    for name, price in ours.prices.items():  # A linear f has the same slope at every step, and those share a price.
        assert dual.multipliers[name].value.sum() == approx(np.sum(price), rel=1e-4, abs=1e-7)
    assert ours.prices.binds["level"] and dual.cvxpy.value == approx(ours.objective, rel=1e-5)
    for whole in (model.cvxpy, dual.cvxpy):  # Each is the very problem, with no help from the package.
        assert whole.solve("CLARABEL") == approx(ours.objective, rel=1e-5)


@pytest.mark.parametrize("kind", ["nu", "one class", "nu regression"])
def test_constraints_on_rho_and_epsilon(kind):
    model = sq.Primal(problem_of(kind))
    name = model.problem._offset_names[-1]
    model = model.subject_to(mine=getattr(model, name) <= getattr(model.solve(), name) / 2)
    ours = model.solve()
    assert sq.compare(ours, model.dual().solve()).models_agree and ours.prices.binds["mine"]


@pytest.mark.parametrize("n", [120, 1200])
@pytest.mark.parametrize(
    "name", [*SPOILS, ("+ lines.target @ lam", "- lines.target @ lam"), ("+ sign *", "- sign *"), (" >= 0", " >= -9")]
)
def test_a_spoiled_model_is_caught_under_constraints(name, n, monkeypatch):
    problem = lopsided(n, sq.Linear())
    if name in ("dual, no half", "primal, no balance"):  # The first's norm is its own. The second cannot hold b.
        name = ("textbook._objective.expr +", "2 * textbook._objective.expr +")
    spoil(name, monkeypatch) if name in SPOILS else edit(AffineDual, *name, monkeypatch)
    model = sq.Primal(problem)
    model = model.subject_to(cap=model.w <= [0.3, 9, 9], mean=cp.mean(model.scores) <= 0.8)
    assert not sq.compare(best(model.solve), best(model.dual().solve)).models_agree


def test_the_bounds_hold_in_exact_arithmetic():
    X, y = clouds(40)
    model = sq.Primal(sq.Problem(X + 1000, y, 3))
    solution = model.subject_to(cap=model.w[0] - model.w[1] <= -0.5, origin=model.b == 7).solve()
    exact, signs = np.frompyfunc(Fraction, 1, 1), y.astype(object)
    X, w, alpha, cap = exact(X + 1000), exact(solution.w), exact(solution.alpha), Fraction(solution.prices["cap"])
    primal = w @ w / 2 + 3 * np.maximum(1 - signs * (X @ w + 7), 0).sum()
    dual_w = (alpha * signs) @ X - cap * np.array([1, -1, 0])
    dual = alpha.sum() + cap / 2 - 7 * (alpha @ signs) - dual_w @ dual_w / 2  # The balance fixes b's multiplier.
    assert solution.b == 7 and solution.certificate.dual <= dual <= primal <= solution.certificate.primal
    assert solution.prices["origin"] == approx(float(alpha @ signs))


def test_the_certificate_needs_no_solver_and_refuses_wrong_numbers(monkeypatch):
    model = sq.Primal(sq.Problem(*clouds()))
    model = model.subject_to(cap=model.w <= 0.3)
    right, free = model.solve(), sq.solve_dual(model.problem)
    monkeypatch.setattr("clarabel.DefaultSolver", None)
    beta, prices = right.alpha * model.problem.y, right.affine.multipliers

    def certificate(*point):
        state = state_of(model)
        state.incumbent.offer(Point(point[0], None, point[1], None, point[2]), "test")
        return state.incumbent.best.assessment.certificate

    assert certificate(beta, right.w, prices).holds
    for wrong in ((beta, right.w, 0.9 * prices), (beta, right.w, -prices), (free.alpha * free.problem.y, free.w, None)):
        assert not (found := certificate(*wrong)).holds and found.dual <= right.objective <= found.primal + 1e-9


def test_a_point_that_breaks_a_constraint_has_no_upper_bound():
    model = sq.Primal(sq.Problem(*clouds()))
    free, state = model.solve(), state_of(model.subject_to(total=cp.sum(model.w) <= 1))
    state.incumbent.offer(Point(free.alpha * free.problem.y, None, free.w), "test")
    assert state.incumbent.best.assessment.certificate.primal == np.inf


def wide_text(n=700):
    random = np.random.default_rng(0)
    X = sparse.random_array((n, 1500), density=0.01, rng=random, format="csr")
    return X, np.sign(X @ random.normal(size=1500) + 0.1)


@pytest.mark.parametrize(
    ("method", "build"),
    [
        *(("SMO", partial(problem_of, kind, KERNELS[1], 700)) for kind in ("regression", "one class", "squared hinge")),
        ("SMO", lambda: sq.Problem(*clouds(700), 1e3, sq.RBF(1e-4))),
        ("Newton", partial(problem_of, "squared hinge", n=700)),
        ("coordinate descent", lambda: sq.Problem(*wide_text())),
    ],
)
def test_each_method_certifies_alone(method, build):
    model = sq.Primal(build())
    if method == "coordinate descent":
        model = model.subject_to(box=[model.w >= -0.1, 2 * model.w <= 1, model.w >= -5], origin=model.b == 0)
    state = state_of(model if model._terms else binding(model))
    with state.working():
        steps.RunToTheEnd(method).run(state)
    assert state.incumbent.is_certified and state.incumbent.best.multipliers.any()


def test_newtons_guess_is_under_the_constraints():
    model = sq.Primal(sq.Problem(*clouds(3000)))
    model = model.subject_to(cap=model.w[0] <= 0.1, tied=model.w[1] == 2 * model.w[2], high=model.b >= 0.4)
    steps.MakeGuess("Newton").run(state := state_of(model))
    assert state.point.w == approx(model.solve().w, abs=0.01) and state.point.offsets[0] == approx(0.4)


def joint_optimum(K, y, n):
    """With f rising over the rows after the first n, written with no help from the package."""
    values, vectors = np.linalg.eigh(K)
    w, b = cp.Variable(len(K)), cp.Variable()
    f = (vectors * np.sqrt(values.clip(0))) @ w + b
    loss = cp.sum(cp.pos(1 - cp.multiply(y, f[:n])))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss), [cp.diff(f[n:]) <= -0.1]).solve("CLARABEL")


@pytest.mark.parametrize("penalized", [False, True], ids=["affine", "with a penalty"])
@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    "kernel", [sq.Linear(), sq.RBF(0.5), sq.Polynomial(2, 1.0), sq.Laplacian(0.5) + 1, sq.Custom(sq.RBF(0.5))], ids=repr
)
def test_f_on_new_rows(kernel, store, penalized, tmp_path):
    (X, y), new = clouds(50), np.linspace([-2, 0, 0], [2, 0, 1], 6)
    free = sq.Primal(sq.Problem(store(X), y, kernel=kernel))
    model = free.subject_to(falls=cp.diff(f := free.f(store(new))) <= -0.1)
    solution = (model.penalize(idle=0 * cp.abs(model.b)) if penalized else model).solve()
    assert solution.objective == approx(joint_optimum(kernel(np.vstack([X, new])), y, 50), rel=1e-5)
    assert len(solution.to_frame()) == 50 and free.scores.value == approx(solution.scores, abs=1e-6)
    assert "new row" in solution.prices.explain("falls") or solution.problem.is_linear
    with pytest.warns(UserWarning, match="does not hold"):
        solution.save(tmp_path / "solution.npz")
        loaded = sq.load(tmp_path / "solution.npz", function=getattr(kernel, "function", None))
    for found in (loaded.decision_function(new), solution.predictor.decision_function(new), free.f(new).value):
        assert found == approx(f.value, abs=1e-7) and np.diff(found).max() < -0.1 + 1e-6


@pytest.mark.parametrize("on_b", [False, True])
def test_f_with_a_precomputed_kernel(on_b):
    (X, y), kernel = clouds(50), sq.RBF(0.5)
    across = kernel(np.linspace([-2, 0, 0], [2, 0, 1], 6), X)
    model = sq.Primal(sq.Problem(kernel(X), y, kernel=sq.Precomputed()))
    model = model.subject_to(high=model.f(across) >= 0.5, **({"origin": model.b == -1} if on_b else {}))
    solution = model.solve()
    assert solution.decision_function(across).min() == approx(0.5, abs=1e-6) and solution.new_rows is None
    assert sq.compare(solution, model.dual().solve()).models_agree


def test_an_absolute_value_with_new_rows_on_both_sides():
    model = sq.Primal(sq.Problem(*clouds(), kernel=sq.RBF(0.5)))
    f = model.f(NEW[:4] - 2)
    as_one = model.subject_to(mine=cp.abs(f[:2]) <= f[2:] - 0.5).solve()
    as_two = model.subject_to(mine=[f[:2] <= f[2:] - 0.5, -f[:2] <= f[2:] - 0.5]).solve()
    assert as_one.objective == approx(as_two.objective) and as_one.form == "primal"


def test_a_kernel_has_no_limit_on_rows_under_affine_constraints():
    X, y = clouds(6000, 12)
    model, group = sq.Primal(sq.Problem(X, y, kernel=sq.RBF())), contrast(X)
    fair = model.subject_to(fair=cp.abs(group @ model.scores) <= 0.01)
    solution = fair.solve()
    assert (solution.solver, solution.form) == ("SMO", None) and group @ solution.decision_function(X) == approx(0.01)
    assert model.scores.value == approx(solution.scores) and fair.constraints["fair"].dual_value > 0
    assert fair.dual().solve().prices["fair"] == approx(solution.prices["fair"], rel=1e-4)
    with pytest.raises(sq.InvalidProblemError, match=r"'size' is not affine.*only affine constraints"):
        model.subject_to(size=cp.norm2(model.scores) <= 1).solve()
    with pytest.raises(sq.InfeasibleError, match="'up' and 'down'"):
        model.subject_to(up=model.f(X[:1] + 1) >= 1, down=model.f(X[:1] + 1) <= 0).solve()


def test_a_large_models_whole_statement_is_made_when_it_is_read():
    X, y = clouds(600, 2)
    model = sq.Primal(sq.Problem(X, y, kernel=sq.RBF(0.1)))
    model = model.subject_to(low=model.f(X[:5] + 1) <= 0)
    solution = model.solve()
    assert "cvxpy" not in vars(model) and model.cvxpy.value == approx(solution.objective, rel=1e-6)
    assert model.cvxpy.solve("CLARABEL") == approx(solution.objective, rel=1e-6)


@pytest.mark.parametrize("offset", [1e3, 1e6, 1.7e9])
@pytest.mark.parametrize("n", [300, 1500])
def test_no_intercept_beside_an_offset(offset, n):
    X, y = clouds(n, 6)
    X = X + np.array([0, offset, 10, 0, offset, 0])
    model, right = sq.Primal(sq.Problem(X, y, 0.1)), sq.solve_primal(sq.Problem(X, y, 0.1, intercept=False))
    model = model.subject_to(origin=model.b == 0)
    for solution in (model.solve(), model.dual().solve()):
        assert solution.b == 0 and solution.objective == approx(right.objective, rel=2e-6)


def test_dual_names_the_term_that_is_not_affine():
    model = sq.Primal(sq.Problem(*clouds()))
    signed = model.subject_to(signs=model.w >= 0)
    for other, words in (
        (signed.subject_to(mine=[model.b <= 1, cp.norm1(model.w) <= 1]), r"'mine\[1\]' is not affine"),
        (signed.subject_to(mine=model.xi[0] <= 0), "'mine' uses xi"),
        (signed.subject_to(mine=model.b <= cp.Variable()), "'mine' uses a variable of your own"),
        (signed.penalize(mine=cp.sum(model.w)), "'mine' is a penalty"),
    ):
        with pytest.raises(sq.InvalidProblemError, match=words):
            other.dual()
    assert type(model.dual()) is sq.Dual
    with pytest.raises(sq.InvalidProblemError, match="differ in your constraints"):
        sq.compare(signed.solve(), model.subject_to(signs=model.w >= 1).dual().solve())


def test_a_dual_reads_its_parameters_at_each_solve():
    model, cap = sq.Primal(sq.Problem(*clouds())), cp.Parameter(value=0.5)
    model = model.subject_to(cap=model.w <= cap)
    dual = model.dual()
    for cap.value in (0.5, 0.2):
        assert sq.compare(model.solve(), dual.solve()).models_agree


@pytest.mark.parametrize("seed", [*range(24), 37, 119, 159, 213, 283, 411, 450, 651, 70314, 70339, 71556, 71636, 80129])
def test_awkward_cases(seed):
    found = verdicts(seed, constrained_case)
    assert not [verdict for verdict in found if verdict.isupper()]
    assert "not certified" not in found or np.finfo(np.longdouble).eps == np.finfo(float).eps


def test_large_products_that_are_set_apart_keep_their_matrices():
    x, M = cp.Variable(3000), np.random.default_rng(0).normal(size=(2, 3000))
    expressions = [M @ x[:] + x[:2], 2 * (x @ M.T) - 1, M[0] @ x[::-1], sparse.csr_array(M) @ x, x[:] @ M[1]]
    (slopes,), constant = matrices_of(expressions, [x])
    x.value = np.arange(3000) % 7
    assert slopes @ x.value + constant == approx(np.hstack([expression.value for expression in expressions]))


def test_eliminating_bounds_on_w_gives_the_same_step():
    random = np.random.default_rng(0)
    bounds = sparse.eye_array(6, format="csr")[[0, 0, 2, 3]] * np.array([[1], [-2], [3], [1]])
    X = sparse.vstack([sparse.csr_array(random.normal(size=(4, 6))), bounds], format="csr")
    E, diagonal = 1.0 * (np.arange(8) < 4)[:, None], 10 ** random.uniform(-4, 2, 8)
    given = random.normal(size=8), random.normal(size=1), random.normal(size=6)
    whole, eliminated = FeatureEquations(X, E), BoundedEquations(X, E, np.arange(8) >= 4)
    for ours, theirs in zip(
        *(each.factor(np.arange(8), diagonal)(*given) for each in (eliminated, whole)), strict=True
    ):
        assert ours == approx(theirs)


@pytest.mark.parametrize("way", ["_by_corrections", "_by_least_squares"])
def test_both_ways_to_a_constrained_step(way):
    model = sq.Primal(sq.Problem(*clouds(60, 5)))
    rules = lambda w, b: [w[:3] <= 0.1, w[3] == b, w[4] >= -9]  # noqa: E731
    step, v = ConstrainedStep(state_of(model.subject_to(mine=rules(model.w, model.b))).constraints), cp.Variable(6)
    root, free = np.triu(np.ones((6, 6))) + np.eye(6), np.array([1, -1, 2, 0, 1, 3.0])
    cp.Problem(cp.Minimize(cp.sum_squares(root @ (v - free)) / 2), stated := rules(v[:5], v[5])).solve("CLARABEL")
    assert getattr(step, way)(root, free) == approx(v.value, abs=1e-6)
    assert step.multipliers == approx(np.hstack([constraint.dual_value for constraint in stated]), abs=1e-6)


@pytest.mark.parametrize(
    ("n", "d", "term"),
    [
        (40, 400, lambda m: m.w >= 0),
        (600, 500, lambda m: cp.abs(m.w) <= 0.03),
        (3000, 4, lambda m: cp.abs(m.scores) <= 2),
    ],
    ids=["wide", "wide and long", "on every row"],
)
def test_many_lines(n, d, term):
    model = sq.Primal(sq.Problem(*clouds(n, d), 0.1))
    model = model.subject_to(mine=term(model))
    solution = model.solve()
    assert solution.prices.binds["mine"] and solution.objective == approx(model.cvxpy.solve("CLARABEL"), rel=1e-6)


def test_a_method_goes_on_from_a_guess_where_the_sums_are_not_zero():
    state = state_of(binding(sq.Primal(problem_of("one class", KERNELS[1], 700))))
    with state.working():
        steps.MakeGuess("SMO").run(state)
        steps.FinishGuess("SMO").run(state)
    assert state.incumbent.is_certified


def test_scores_from_the_cached_pull_are_within_their_bounds():
    X, y = clouds(900)
    X[1::9], group = X[::9], contrast(X)
    model = sq.Primal(sq.Problem(X, y, kernel=sq.RBF(0.5)))
    constraints = state_of(model.subject_to(fair=group @ model.scores <= 0)).constraints
    beta = constraints.coefficients(y * (np.arange(900) < 50), np.array([300.0]))
    assert constraints.space._cached_scores
    cached, exact = constraints.space.evaluate(beta).scores, constraints.space.evaluate(beta, np.arange(900)).scores
    assert (abs(cached.value - exact.value) <= cached.error).all() and cached.error.max() < 1e-9
