"""A model that is not the textbook's is caught, and one that is, is credited."""

import inspect
import sys
from dataclasses import replace
from functools import partial

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from sklearn import datasets

import svm_qp as sq
from tests.conftest import clouds
from tests.family import KERNELS, problem_of
from tests.hard_cases import HARD_CASES
from tests.verdicts import best

SPOILS = {
    "primal, no half": ("primal", "cp.sum_squares(w) / 2 +", "cp.sum_squares(w) +"),
    "primal, half the cap": ("primal", "penalties @ xi", "penalties @ xi / 2"),
    "primal, no balance": ("primal", "features @ w + b", "features @ w + 0 * b"),
    "primal, margin of 2": ("primal", ">= 1 - xi", ">= 2 - xi"),
    "primal, sign of b": ("primal", "features @ w + b", "features @ w - b"),
    "dual, no half": ("dual", "squared_norm / 2", "squared_norm"),
    "dual, half the cap": ("dual", "alpha <= penalties", "alpha <= penalties / 2"),
    "dual, no balance": ("dual", "y @ alpha == 0", "0 * (y @ alpha) == 0"),
    "dual, margin of 2": ("dual", "cp.Maximize(cp.sum(alpha)", "cp.Maximize(2 * cp.sum(alpha)"),
    "dual, sign of b": ("dual", "y @ alpha == 0", "-y @ alpha == 0"),
}

NO_HALF = [("primal", "cp.sum_squares(w) / 2", "cp.sum_squares(w)"), ("dual", ") / 2", ")")]
LOWER_CAP = ("dual", "alpha <= penalties", "alpha <= penalties * 0.8")
FAMILY_SPOILS = {
    "squared hinge": [("primal", "cp.square(xi)", "cp.abs(xi)"), ("dual", "4 * problem", "2 * problem")],
    "no intercept": [("primal", "features @ w", "features @ w + cp.Variable()"), LOWER_CAP],
    "nu": [("primal", "- nu * rho", "- nu * rho * 0.9"), ("dual", "cp.sum(alpha) == nu", "-cp.sum(alpha) == -nu")],
    "one class": [("primal", "penalties @ xi", "2 * penalties @ xi"), ("dual", "== 1", "== 0.9"), LOWER_CAP],
    "regression": [("primal", "<= epsilon + xi_star", "<= xi_star"), ("dual", "- epsilon *", "- 2 * epsilon *")],
    "nu regression": [
        ("primal", "nu * penalties", "nu / 2 * penalties"),
        ("dual", "cp.sum(beta) ==", "-cp.sum(beta) =="),
    ],
    "quantile": [("primal", "tau * xi + (1 - tau)", "(1 - tau) * xi + tau"), ("dual", "(1 - tau) * pen", "tau * pen")],
}


def spoil(name, monkeypatch):
    """Gives the form that was spoiled."""
    form, right, wrong = SPOILS[name]
    edit(sq.Primal if form == "primal" else sq.Dual, right, wrong, monkeypatch)
    return form


def edit(model, right, wrong, monkeypatch):
    """Edit the model's source, as a student might."""
    source, namespace = inspect.getsource(model), dict(vars(sys.modules[model.__module__]))
    assert source.count(right) == 1
    exec(source.replace(right, wrong), namespace)
    monkeypatch.setattr(model, "__init__", namespace[model.__name__].__init__)


def lopsided(n, kernel):
    X, y = clouds(n)
    keep = (y > 0) | (np.arange(n) % 6 == 1)
    return sq.Problem(X[keep], y[keep], 0.5, kernel)


@pytest.mark.parametrize("name", SPOILS)
@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF(0.1)], ids=repr)
@pytest.mark.parametrize("n", [120, 1200], ids=["small", "pooled"])
def test_a_spoiled_model_is_caught(name, kernel, n, monkeypatch):
    problem = lopsided(n, kernel)
    right = sq.solve_dual(problem, "SMO").objective
    form, sides = spoil(name, monkeypatch), {}
    for side, solve in {"primal": sq.solve_primal, "dual": sq.solve_dual}.items():
        try:
            sides[side] = solve(problem, "CLARABEL")
        except sq.NotCertifiedError as error:
            sides[side] = error.solution
    spoiled, comparison = sides[form], sq.compare(*sides.values())
    assert {side.form for side in sides.values()} == {None, "primal", "dual"} - {form}
    assert not comparison.models_agree and "models agree" not in str(comparison)
    if spoiled.certificate.holds:
        assert spoiled.objective == approx(right, rel=2e-6) and spoiled.solver == "active set"
        assert spoiled.readout.miss > 1e-4 and f"{form} model missed the optimum by" in str(spoiled)
        assert "active set" in spoiled.route and str(comparison).startswith("The models DISAGREE")
        assert not comparison.agree


@pytest.mark.parametrize(
    ("model", "form", "right", "wrong"),
    [(model, *spoil) for model, spoils in FAMILY_SPOILS.items() for spoil in NO_HALF + spoils],
)
@pytest.mark.parametrize(("kernel", "n"), [(KERNELS[0], 90), (KERNELS[1], 90), (KERNELS[0], 900)], ids=str)
def test_a_spoiled_model_of_the_family_is_caught(model, form, right, wrong, kernel, n, monkeypatch):
    problem = problem_of(model, kernel, n)
    edit(type((sq.Primal if form == "primal" else sq.Dual)(problem)), right, wrong, monkeypatch)
    sides = {side: best(partial(getattr(sq, f"solve_{side}"), problem, "CLARABEL")) for side in ("primal", "dual")}
    comparison = sq.compare(*sides.values())
    assert {side.form for side in sides.values()} == {None, "primal", "dual"} - {form}
    assert not comparison.models_agree and "models agree" not in str(comparison)


@pytest.mark.parametrize("name", ["primal, margin of 2", "dual, no half"])
def test_auto_goes_past_a_spoiled_model_and_keeps_its_readout(name, monkeypatch):
    problem = lopsided(1200, sq.Linear())
    right, form = sq.solve_dual(problem), spoil(name, monkeypatch)
    solution = (sq.solve_primal if form == "primal" else sq.solve_dual)(problem)
    assert solution.objective == approx(right.objective, rel=2e-6) and solution.form is None
    assert solution.readout.form == form and abs(solution.readout.objective / right.objective - 1) > 1e-3


def test_two_models_spoiled_alike_do_not_agree(monkeypatch):
    spoil("primal, margin of 2", monkeypatch)
    spoil("dual, margin of 2", monkeypatch)
    problem = lopsided(120, sq.Linear())
    comparison = sq.compare(sq.solve_primal(problem), sq.solve_dual(problem))
    assert not comparison.models_agree and str(comparison).startswith("A side did not come from its model")


def test_a_spoiled_model_under_terms_is_not_certified(monkeypatch):
    spoil("primal, no half", monkeypatch)
    model = sq.Primal(lopsided(120, sq.Linear()))
    with pytest.raises(sq.NotCertifiedError):
        model.subject_to(first=cp.square(model.w[0]) <= 0.01).solve()


def real(name, kernel):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return lambda: sq.Problem(X, y % 2, kernel=kernel)


TRUE_CASES = {name: build for name, (build, _) in HARD_CASES.items()} | {
    f"{name}, {kernel}": real(name, kernel)
    for name in ("iris", "wine", "breast_cancer", "digits")
    for kernel in (sq.Linear(), sq.RBF())
}


@pytest.mark.parametrize("name", TRUE_CASES)
def test_the_true_models_agree(name):
    problem = TRUE_CASES[name]()
    comparison = sq.compare(sq.solve_primal(problem, "CLARABEL"), sq.solve_dual(problem, "CLARABEL"))
    assert comparison.models_agree and comparison.agree and str(comparison).startswith("The models agree")


@pytest.mark.parametrize("C", [2, np.inf])
@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF(0.5)], ids=repr)
@pytest.mark.parametrize("form", ["primal", "dual", "terms"])
def test_a_small_model_is_solved_as_it_stands(form, kernel, C, monkeypatch):
    problem = sq.Problem(*clouds(40, shift=0.6 if C == 2 else 2), C, kernel, np.arange(40) % 3)
    model = sq.Dual(problem) if form == "dual" else sq.Primal(problem)
    model = model.subject_to(low=model.b <= -0.5) if form == "terms" else model
    compiled, compile_for = [], cp.Problem.get_problem_data
    monkeypatch.setattr(
        cp.Problem, "get_problem_data", lambda p, *a, **k: compiled.append(p) or compile_for(p, *a, **k)
    )
    solution = model.solve()
    assert (
        compiled[-1] is model.cvxpy
        and solution.form == model.form
        and "," not in solution.route.replace(", refined", "")
    )
    assert solution.readout.objective == approx(solution.objective, rel=1e-7)


@pytest.mark.parametrize("name", ["cvxpy", "constraints", "problem", "b", "scores", "objective", "w"])
def test_a_model_cannot_be_changed(name):
    for model in (sq.Primal(sq.Problem(*clouds())), sq.Dual(sq.Problem(*clouds()))):
        with pytest.raises(AttributeError, match="subject_to"):
            setattr(model, name, None)
        with pytest.raises(TypeError):
            model.constraints["mine"] = None


@pytest.mark.parametrize("spoiled", [lambda raw: {"xi": 0 * raw.xi}, lambda raw: {"b": -raw.b}], ids=["xi", "b"])
def test_a_misread_multiplier_is_caught_on_unscaled_data(spoiled, monkeypatch):
    problem, read = HARD_CASES["cancer_raw"][0](), sq.Dual._read
    monkeypatch.setattr(sq.Dual, "_read", lambda *given: replace(raw := read(*given), **spoiled(raw)))
    assert sq.compare(sq.solve_primal(problem), sq.solve_dual(problem)).verdict == "The models DISAGREE"


def test_a_miss_under_terms_credits_no_method_that_did_not_run(monkeypatch):
    read = sq.Primal._read
    monkeypatch.setattr(sq.Primal, "_read", lambda *given: replace(raw := read(*given), objective=2 * raw.objective))
    model = sq.Primal(sq.Problem(*clouds()))
    solution = model.subject_to(size=cp.norm2(model.w) <= 0.5).solve()
    assert (solution.solver, solution.form) == ("CLARABEL", None) and "active set" not in solution.route
