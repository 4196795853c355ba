"""Every model has all that the hinge has."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx
from scipy import sparse

import svm_qp as sq
from tests.exact import is_truly_certified
from tests.family import KERNELS, MODELS, data, problem_of

pytestmark = pytest.mark.parametrize("model", MODELS)
each_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=repr)


def multipliers(solution):
    return {name: getattr(solution, name) for name in ("alpha", "alpha_star") if hasattr(solution, name)}


@pytest.mark.parametrize("kernel", [*KERNELS, sq.Polynomial(2, 0.5, 1), sq.Laplacian(0.3) + 2], ids=repr)
def test_both_models_agree_and_their_bounds_are_true(model, kernel):
    problem = problem_of(model, kernel, 48, sample_weight=np.arange(48) % 5)
    primal, dual = sq.solve_primal(problem), sq.solve_dual(problem)
    assert sq.compare(primal, dual).models_agree and sq.compare(primal, dual).agree
    assert is_truly_certified(primal) and is_truly_certified(dual)
    assert primal.decision_function(problem.X) == approx(primal.scores, abs=1e-9)


@each_kernel
@pytest.mark.parametrize("form", [sq.Primal, sq.Dual])
def test_the_model_that_the_user_holds_is_solved_and_holds_the_answer(model, kernel, form):
    held, plain = form(problem_of(model, kernel)), form(problem_of(model, kernel))
    solution, value = held.solve(), plain.cvxpy.solve("CLARABEL", tol_gap_abs=1e-13, tol_gap_rel=1e-12, tol_feas=1e-12)
    assert isinstance(held, form) and solution.route.startswith("your own") and solution.objective == approx(value)
    assert held.cvxpy.objective.value == approx(value, rel=1e-6)
    for name, constraint in held.constraints.items():
        assert np.max(constraint.residual) < 1e-7
        if model != "quantile" or form is sq.Dual:  # There α and α* can rise together.
            assert constraint.dual_value == approx(plain.constraints[name].dual_value, abs=2e-4)


@each_kernel
def test_large_problems_are_pooled_into_the_same_kind(model, kernel):
    problem = problem_of(model, kernel, 1300)
    primal, dual = sq.solve_primal(problem), sq.solve_dual(problem, "CLARABEL")
    assert "pooled" in primal.route and sq.compare(primal, dual).models_agree
    assert sq.solve_dual(problem, "SMO").objective == approx(primal.objective, rel=2e-6)


@each_kernel
def test_weights_sparse_rows_and_given_kernels_change_nothing(model, kernel):
    (X, y, t), counts = data(60), np.arange(60) % 5
    repeated = sq.solve_dual(MODELS[model](*(np.repeat(a, counts, axis=0) for a in (X, y, t)), kernel=kernel))
    for rows, given in [(sparse.csr_array(X), kernel), (kernel(X), sq.Precomputed()), (X, sq.Custom(kernel))]:
        weighted = sq.solve_primal(MODELS[model](rows, y, t, kernel=given, sample_weight=counts))
        assert weighted.objective == approx(repeated.objective, rel=2e-6)
        assert weighted.decision_function(rows) == approx(repeated.decision_function(X), abs=1e-5)


def test_wide_sparse_rows(model):
    X = sparse.random_array((700, 3000), density=0.004, rng=0, format="csr")
    score = X @ np.random.default_rng(0).normal(size=3000)
    problem = MODELS[model](X, score > np.median(score), score, kernel=sq.Linear())
    assert sq.solve_dual(problem).objective == approx(sq.Dual(problem).cvxpy.solve("CLARABEL"), rel=1e-5, abs=1e-8)


@each_kernel
def test_certify_takes_anybodys_numbers(model, kernel):
    solution = sq.solve_dual(problem := problem_of(model, kernel))
    alphas, offsets = (
        multipliers(solution),
        {n: getattr(solution, n) for n in ("b", "rho", "epsilon") if hasattr(solution, n)},
    )
    assert sq.certify(problem, **alphas).holds and sq.certify(problem, **alphas, b=solution.b).holds
    assert sq.certify(problem, **alphas, **offsets).holds
    spoiled = sq.certify(problem, **alphas | {"alpha": 0.9 * solution.alpha}, w=solution.w)
    assert not spoiled.holds and spoiled.dual <= solution.objective <= spoiled.primal * (
        1 + 1e-9 * np.sign(spoiled.primal)
    )
    if model != "no intercept":
        assert not sq.certify(problem, **alphas, b=solution.b + 0.2).holds


@each_kernel
@pytest.mark.parametrize("n", [90, 900])
def test_a_path_gives_the_solutions_of_separate_solves(model, kernel, n):
    problem = problem_of(model, kernel, n)
    for name, values in {"C": [2, 0.3, 1], "nu": [0.6, 0.5]}.items():
        if hasattr(problem, name):
            found = sq.path(problem, **{f"{name}s": values})
            alone = [sq.solve_dual(getattr(problem, f"with_{name}")(value)).objective for value in values]
            assert found.to_frame()[name].tolist() == values and f"values of {name}" in str(found)
            assert found.to_frame()["objective"].tolist() == approx(alone, rel=2e-6, abs=1e-15)


TERMS = {
    "scores": lambda m, free: (m.scores[3], free.scores[3] - np.ptp(free.scores) / 20),
    "w": lambda m, free: (cp.norm1(m.w), abs(free.w).sum() * 0.8),
    "xi": lambda m, free: (cp.sum(m.xi[::2]), free.xi[::2].sum() * 0.9),
    "offset": lambda m, free: next(
        (getattr(m, name), getattr(free, name) - 0.1 * abs(getattr(free, name)))
        for name in ("rho", "epsilon", "b")
        if isinstance(getattr(m, name, None), cp.Variable)
    ),
}


@pytest.mark.parametrize(("kernel", "n"), [(KERNELS[0], 90), (KERNELS[1], 90), (KERNELS[0], 900)], ids=str)
@pytest.mark.parametrize("term", TERMS)
def test_terms_give_the_optimum_and_the_price_of_the_whole_model(model, kernel, n, term):
    if (term == "w" and kernel != sq.Linear()) or (term, model) == ("offset", "no intercept"):
        pytest.skip("The model has no such variable.")
    primal = sq.Primal(problem_of(model, kernel, n))
    g, bound = TERMS[term](primal, sq.solve_dual(primal.problem))
    constrained = primal.subject_to(mine=g <= bound)
    solution = constrained.solve()
    assert g.value == approx(bound, abs=1e-6) and solution.prices.binds["mine"]
    value = constrained.cvxpy.solve("CLARABEL", tol_gap_abs=1e-13, tol_gap_rel=1e-11, tol_feas=1e-11)
    assert solution.objective == approx(value, rel=2e-6)
    assert solution.prices["mine"] == approx(float(constrained.constraints["mine"].dual_value), rel=2e-3)


def test_constraints_that_conflict_are_named(model):
    primal = sq.Primal(problem_of(model))
    with pytest.raises(sq.InfeasibleError) as caught:
        primal.subject_to(up=primal.w[0] >= 1, down=primal.w[0] <= 0).solve()
    assert set(caught.value.names) == {"up", "down"}


@each_kernel
def test_it_is_saved_whole_and_as_a_predictor(model, kernel, tmp_path):
    X, y, t = data()
    X = pd.DataFrame(X, index=[f"row {i}" for i in range(90)], columns=["a", "$b$", "<c>"])
    solution = sq.solve_primal(MODELS[model](X, y, t, kernel=kernel))
    solution.save(tmp_path / "whole.npz")
    solution.predictor.save(tmp_path / "small.npz")
    whole, small = sq.load(tmp_path / "whole.npz"), sq.load(tmp_path / "small.npz")
    for again in (whole, pickle.loads(pickle.dumps(solution))):
        assert (
            type(again) is type(solution)
            and str(again) == str(solution)
            and str(again.readout) == str(solution.readout)
        )
        assert again.problem.difference(solution.problem) is None and again.to_frame().equals(solution.to_frame())
    assert sq.compare(whole, sq.solve_dual(solution.problem)).models_agree and whole.to_frame().index.equals(X.index)
    assert np.array_equal(small.predict(X[X.columns[::-1]]), solution.predict(X))
    assert small.certificate == solution.certificate and "&lt;c&gt;" in small._repr_html_()


def test_every_plot_draws_it(model):
    problem = MODELS[model](*data(60, 2), kernel=KERNELS[1])
    solution, axes = sq.solve_dual(problem), iter(Figure().subplots(4, 4).ravel())
    drawn = {artist.get_gid(): artist for artist in sq.plot.boundary(solution, next(axes)).get_children()}
    assert len(drawn["support"].get_xdata()) == len(solution.support)
    if hasattr(solution, "xi_star"):
        lengths = [abs(end[1] - start[1]) for start, end in drawn["slack"].get_segments()]
        slacks = solution.xi + solution.xi_star
        assert lengths == approx(slacks[slacks > 1e-6]) and ("tube" in drawn) == (model != "quantile")
    else:
        assert solution.decision_function(drawn["boundary, f = 0"].get_paths()[0].vertices[::9]) == approx(0, abs=5e-3)
    bars = {artist.get_gid(): artist for artist in sq.plot.multipliers(solution, next(axes)).get_children()}
    assert bars["alpha"].get_data().values.sum() == approx(sum(multipliers(solution).values()).sum())
    assert sq.plot.alpha_against_margin(solution, next(axes)).get_legend() is not None
    sq.plot.comparison(sq.compare(sq.solve_primal(problem), solution), [next(axes), next(axes)])
    steps = sq.path(problem, [0.5, 0.6])
    assert sq.plot.path(steps, [next(axes) for _ in range(4)])[0].get_xlabel() in ("C", "ν")
    assert "0.6" in sq.plot.gallery(steps, [next(axes), next(axes)])[1].get_title()
