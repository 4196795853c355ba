from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import svm_qp as sq
from svm_qp.models.terms import judge, tidy
from tests.conftest import clouds


def group(model):
    member = np.asarray(model.problem.X[:, 1] > np.median(model.problem.X[:, 1]), dtype=float)
    return (member - member.mean()) / len(member)


# Each takes the model and a loosening t.
CONSTRAINTS = {
    "budget": lambda m, t: cp.norm1(m.w) <= 0.8 + t,
    "ball": lambda m, t: cp.norm2(m.w) <= 0.5 + t,
    "floor": lambda m, t: m.w[0] >= 2 - t,
    "equal": lambda m, t: m.w[0] - m.w[1] == 1 + t,
    "intercept": lambda m, t: m.b == -1 + t,
    "fair": lambda m, t: cp.abs(group(m) @ m.scores) <= 0.05 + t,
    "mean score": lambda m, t: cp.mean(m.scores) >= 0.5 - t,
    "class error": lambda m, t: cp.mean(m.xi[m.problem.y > 0]) <= 0.1 + t,
}


def test_the_known_values_on_breast_cancer(cancer):
    model = sq.Primal(sq.Problem(*cancer))
    budget = model.subject_to(budget=cp.norm1(model.w) <= 3, loose=model.b <= 50).solve()
    assert budget.objective == approx(57.704, abs=1e-3) and budget.prices["budget"] == approx(15.42, abs=1e-2)
    assert budget.prices.binds == {"budget": True, "loose": False} and budget.prices["loose"] == 0
    assert "15.42 per unit" in budget.prices.explain("budget")
    assert model.subject_to(signs=model.w >= 0).solve().objective == approx(36.467, abs=1e-3)
    assert model.solve().objective == approx(26.525, abs=1e-3)


@pytest.mark.parametrize("n", [100, 2500])
@pytest.mark.parametrize("name", CONSTRAINTS)
def test_optimum_and_price_match_plain_cvxpy_and_finite_differences(name, n):
    X, y = clouds(n, 4)
    model = sq.Primal(sq.Problem(X + np.array([0, 0, 0, 900]), y, 3, sample_weight=np.arange(n) % 3))
    tighter, here, looser = (model.subject_to(mine=CONSTRAINTS[name](model, t)) for t in (-1e-4, 0, 1e-4))
    solution = here.solve()
    assert here.constraints["mine"].value(1e-7) and solution.decision_function(model.problem.X) == approx(
        model.scores.value
    )
    assert ("pooled" in solution.route) == (n > 500 and name != "class error")
    plain = here.cvxpy.solve(solver="CLARABEL", tol_feas=1e-11, tol_gap_rel=1e-11)
    assert solution.objective == approx(plain, rel=1e-6) and solution.certificate.dual <= plain * (1 + 1e-8)
    slope = (tighter.solve().objective - looser.solve().objective) / 2e-4
    assert solution.prices["mine"] == approx(slope, rel=2e-2) and solution.prices.binds["mine"]


@pytest.mark.parametrize("n", [100, 2500])
def test_penalties_parameters_and_extra_variables(n, solver):
    model, bound, strength = sq.Primal(sq.Problem(*clouds(n, 5))), cp.Variable(5), cp.Parameter(nonneg=True, value=9)
    direct = model.penalize(lasso=strength * cp.norm1(model.w)).solve(solver)
    lifted = (
        model.subject_to(up=model.w <= bound, down=-bound <= model.w).penalize(cost=9 * cp.sum(bound)).solve(solver)
    )
    assert direct.objective == approx(lifted.objective, rel=2e-6) and bound.value == approx(abs(direct.w), abs=1e-4)
    assert direct.objective == approx(direct.w @ direct.w / 2 + direct.xi.sum() + 9 * abs(direct.w).sum())


@pytest.mark.parametrize(
    ("scale", "C", "shift"), [(1e4, 1, 0.6), (1e-4, 1e6, 0.6), (1, 1e8, 3), (1, np.inf, 3), (1, 1e-6, 1)]
)
def test_terms_are_in_the_users_units(scale, C, shift):
    X, y = clouds(shift=shift)
    model = sq.Primal(sq.Problem(scale * X, y, C))
    solution = model.subject_to(first=model.w[0] <= 0).solve()
    assert solution.objective == approx(sq.solve_primal(sq.Problem(scale * X[:, 1:], y, C)).objective, rel=2e-6)


@pytest.mark.parametrize("name", ["intercept", "fair", "class error"])
def test_kernels_take_terms_on_scores_b_and_xi(name):
    X, y = clouds(80)
    model = sq.Primal(sq.Problem(X, y, kernel=sq.RBF(0.5)))
    constrained = model.subject_to(mine=CONSTRAINTS[name](model, 0))
    solution = constrained.solve()
    assert solution.decision_function(X) == approx(model.scores.value, abs=1e-7)
    assert solution.objective == approx(constrained.cvxpy.solve(solver="CLARABEL"), rel=1e-6)
    with pytest.raises(sq.InvalidProblemError, match="feature space"):
        _ = model.w


@pytest.mark.parametrize("n", [60, 2000])
def test_conflicts_are_named(n):
    model = sq.Primal(sq.Problem(*clouds(n)))
    with pytest.raises(sq.InfeasibleError, match="'floor' and 'budget'") as caught:
        model.subject_to(floor=model.w >= 1, bystander=model.b <= 3, budget=cp.norm1(model.w) <= 2).solve()
    assert caught.value.names == ("floor", "budget")
    hard = sq.Primal(sq.Problem(*clouds(n, shift=3), np.inf))
    with pytest.raises(sq.InfeasibleError, match="'backwards' and the hard margin"):
        hard.subject_to(backwards=hard.w <= 0).solve()


def test_bad_terms_are_refused_by_name():
    model, other = (sq.Primal(sq.Problem(*clouds())) for _ in range(2))
    whole_numbers = (model.b == cp.Variable(integer=True), cp.FiniteSet(model.b, [0, 1]))
    for term in (cp.norm2(model.w) >= 1, True, other.w >= 0, model.xi[np.zeros(60, bool)] <= 0, *whole_numbers):
        with pytest.raises(sq.InvalidProblemError, match="'mine'"):
            model.subject_to(mine=term)
    for term in (-cp.norm1(model.w), model.w, 3, np.inf * cp.norm1(model.w)):
        with pytest.raises(sq.InvalidProblemError, match="'mine'"):
            model.penalize(mine=term)
    with pytest.raises(sq.InvalidProblemError, match="already has"):
        model.subject_to(margin=model.w >= 0)
    with pytest.raises(sq.NotCertifiedError, match="bounded below"):
        model.penalize(runaway=1000 * model.b).solve()


def test_no_textbook_identity_is_applied():
    X, y = clouds()
    model = sq.Primal(sq.Problem(X, y))
    solution = model.subject_to(flipped=model.w[0] <= -1).solve()
    assert solution.certificate.residuals["stationarity"] < 1e-9 < abs(solution.alpha * y @ X - solution.w).max()
    with pytest.raises(sq.InvalidProblemError, match="does not hold"):
        sq.compare(solution, sq.solve_dual(model.problem))


def test_a_wrong_answer_is_not_certified(monkeypatch):
    from svm_qp.models.primal import Primal

    honest = Primal._read
    monkeypatch.setattr(Primal, "_read", lambda model, solver: replace(honest(model, solver), w=0.9 * model._w.value))
    model = sq.Primal(sq.Problem(*clouds()))
    with pytest.raises(sq.NotCertifiedError):
        model.subject_to(cap=cp.max(model.w) <= 0.5).solve()
    affine = model.subject_to(cap=model.w <= 0.5).solve()
    assert (affine.solver, affine.form, affine.w.max()) == ("active set", None, 0.5)
    refined = model.subject_to(idle=cp.min(model.w) >= 0).solve()
    assert (refined.solver, refined.form, refined.prices["idle"]) == ("active set", None, 0)
    assert refined.objective == approx(sq.solve_dual(model.problem).objective, rel=1e-6)


@pytest.mark.parametrize(
    "penalty", [lambda w: -cp.sum(cp.entr(w)), lambda w: 30 * cp.sum(w**1.5), lambda w: -cp.sum(cp.log(w))]
)
def test_penalties_with_a_domain(cancer, penalty):
    model = sq.Primal(sq.Problem(*cancer))
    model = model.subject_to(signs=model.w >= 0).penalize(mine=penalty(model.w))
    solution = model.solve()
    assert solution.w.min() >= 0 and solution.objective == approx(model.cvxpy.objective.value, rel=1e-7)


@pytest.mark.parametrize("rank", [0, -1])
def test_the_price_of_forcing_a_row_right(rank):
    model = sq.Primal(sq.Problem(*clouds(100)))
    row = model.solve().margins.argsort()[rank]
    forced, eased = (model.subject_to(right=model.xi[row] <= bound).solve() for bound in (0, 1e-4))
    assert forced.prices["right"] == approx((forced.objective - eased.objective) / 1e-4, rel=1e-2, abs=1e-4)
    assert forced.prices.binds["right"] == (rank == 0)


def test_huge_bounds_whether_they_bind_or_not():
    X, y = clouds()
    model = sq.Primal(sq.Problem(X, y))
    solution = model.subject_to(box=model.w <= 1e9, ball=cp.sum_squares(model.w) <= 1e9).solve()
    assert solution.objective == approx(model.solve().objective) and not any(solution.prices.binds.values())
    tiny = sq.Primal(sq.Problem(1e-6 * X, y, 1e12))
    assert tiny.subject_to(box=tiny.w <= 2e5).solve().objective == approx(
        1e12 * model.subject_to(box=model.w <= 0.2).solve().objective, rel=2e-6
    )


def test_a_tight_tol_and_a_cone(cancer):
    model = sq.Primal(sq.Problem(*cancer))
    assert model.subject_to(signs=model.w >= 0).solve(tol=1e-10).certificate.relative_gap <= 1e-10
    cone, ball = (model.subject_to(mine=c).solve() for c in (cp.SOC(cp.Constant(1), model.w), cp.norm(model.w) <= 1))
    assert cone.prices["mine"] == approx(ball.prices["mine"], rel=1e-4)


def test_a_failed_solve_claims_no_textbook_bounds(monkeypatch):
    monkeypatch.setattr("svm_qp.models.solvers.run", lambda *_: False)
    model = sq.Primal(sq.Problem(*clouds()))
    with pytest.raises(sq.NotCertifiedError) as caught:
        model.subject_to(far=cp.abs(cp.abs(model.b - 200)) <= 100).solve()
    assert caught.value.solution.certificate.gap == np.inf and list(caught.value.solution.terms) == ["far"]


def test_terms_built_from_the_models_own_expressions():
    model = sq.Primal(sq.Problem(*clouds(), kernel=sq.RBF(0.5)))
    own = model.subject_to(mine=model.constraints["margin"].expr[0] <= -0.5).solve()
    assert own.objective == approx(model.subject_to(mine=model.scores[0] >= 1.5 - model.xi[0]).solve().objective)
    with pytest.raises(sq.InvalidProblemError, match="cannot use the model's w"):
        model.subject_to(mine=model.cvxpy.objective.expr <= 100).solve()


def test_xi_of_weightless_rows_under_a_hard_margin():
    model = sq.Primal(sq.Problem(*clouds(shift=2), np.inf, sample_weight=np.arange(60) % 3))
    constrained = model.subject_to(mine=cp.sum(model.xi) <= -200)
    assert constrained.solve().objective == approx(constrained.cvxpy.solve("CLARABEL"), rel=1e-6)


def test_the_answer_as_it_is_has_not_grown_out_of_a_ball(monkeypatch):
    calls = []
    monkeypatch.setattr(judge, "function_of", lambda *given: calls.append(given) or tidy.function_of(*given))
    model = sq.Primal(sq.Problem(*clouds(80)))
    model.subject_to(ball=cp.norm2(model.w) <= 0.3).solve()
    stated, factor, outcome, _ = calls[0]
    raw = outcome.answer.raw
    short = outcome._replace(
        answer=outcome.answer._replace(raw=raw._replace(xi=0 * raw.xi, shortfall=0 * raw.xi + 1e-9))
    )
    grown, as_it_is = (tidy.function_of(stated, factor, short, is_tidied)[0] for is_tidied in (True, False))
    assert np.array_equal(as_it_is, outcome.answer.w) and np.linalg.norm(grown) > np.linalg.norm(as_it_is)
