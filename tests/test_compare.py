from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import svm_qp as sq
from tests.awkward import awkward_problem, family_case
from tests.conftest import clouds


@pytest.fixture(params=[sq.Linear(), sq.Polynomial(3, 0.3, 1), sq.RBF(0.5)], ids=repr)
def pair(request):
    problem = sq.Problem(*clouds(80), 2, request.param)
    return sq.solve_primal(problem), sq.solve_dual(problem, solver="OSQP")


def test_both_forms_agree_on_every_check(pair):
    comparison = sq.compare(*pair)
    assert comparison.agree and 0 <= comparison.relative_gap < 1e-8 and not comparison.notes
    assert set(comparison.to_frame().verdict) == {"ok"}
    assert sq.compare(*pair[::-1]).primal is pair[0]


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("field", ["alpha", "b", "w"])
def test_a_spoiled_side_disagrees(pair, side, field):
    field = "beta" if field == "w" and pair[side].w is None else field
    sides = list(pair)
    sides[side] = replace(pair[side], **{field: getattr(pair[side], field) * 0.99 + 0.005 * (field == "b")})
    comparison = sq.compare(*sides)
    assert not comparison.agree and "DISAGREE" in str(comparison) and "FAILED" in str(comparison)


def test_mu_is_checked_as_the_solver_gave_it(pair):
    primal, dual = pair
    spoiled = replace(primal, readout=replace(primal.readout, mu=primal.readout.mu + 0.1))
    assert [check.name for check in sq.compare(spoiled, dual).checks if not check.passed] == ["mu"]


def test_a_side_without_its_own_model_is_named(pair):
    comparison = sq.compare(pair[1], sq.solve_dual(pair[1].problem, solver="SMO"))
    assert comparison.agree and comparison.to_frame().verdict["mu"] == "no raw mu"
    assert "primal side was not solved" in str(comparison) and "SMO" in str(comparison)


def test_dependent_rows_whose_bounds_still_fix_alpha():
    problem = sq.Problem([[1, 0], [1, 1], [1, 2], [-1, 0]], [1, 1, 1, -1], C=10)
    assert sq.compare(sq.solve_primal(problem), sq.solve_dual(problem)).to_frame().verdict["alpha"] == "ok"


@pytest.mark.parametrize("change", [{"C": 2}, {"kernel": sq.RBF(1)}, {"X": clouds(seed=1)[0]}, {"y": -clouds()[1]}])
def test_different_problems_are_refused(change):
    same = dict(zip("Xy", clouds(), strict=True))
    primal = sq.solve_primal(sq.Problem(**same))
    assert sq.compare(primal, sq.solve_dual(sq.Problem(**same))).agree
    with pytest.raises(sq.InvalidProblemError, match="different problems"):
        sq.compare(primal, sq.solve_dual(sq.Problem(**same | change)))


def test_the_table_reads_each_row():
    X = pd.DataFrame({"x": [-3, -1, 1, 3, 0.5, 2]}, index=list("abcdef"))
    solution = sq.solve_primal(
        sq.Problem(X, ["no", "no", "yes", "yes", "yes", "no"], 100, sample_weight=[1, 1, 1, 1, 1e-6, 1e-6])
    )
    table = solution.to_frame()
    assert table.index.tolist() == list("abcdef") and table.label["c"] == "yes"
    assert table.case.tolist() == ["outside", "on", "on", "outside", "inside", "inside"]
    assert table.deviation.tolist() == ["none"] * 4 + ["small", "large"]
    assert table.xi.to_numpy() == approx([0, 0, 0, 0, 0.5, 3]) and solution.margin_width == approx(2)
    assert (table.alpha + table.mu).to_numpy() == approx(solution.problem.penalties)
    assert solution.soft_error == approx(3.5e-6)


def test_users_text_stays_text_in_html():
    problem = sq.Problem(clouds()[0], np.resize(["<script>", "a & b"], 60))
    model = sq.Primal(problem)
    solution = model.subject_to(**{"<script>": model.w >= 0}).solve()
    for report in (problem, solution, solution.prices):
        assert "<script>" not in report._repr_html_() and "&lt;script&gt;" in report._repr_html_()


def test_b_under_a_nearly_flat_kernel():
    problem, _ = awkward_problem(10248)
    assert sq.compare(sq.solve_primal(problem), sq.solve_dual(problem)).agree


@pytest.mark.parametrize("seed", [50167, 51119])
def test_true_models_agree_though_one_answer_was_finished_by_another_method(seed):
    problem = family_case(seed).problem
    assert sq.compare(sq.solve_primal(problem), sq.solve_dual(problem)).agree


def test_an_optimum_too_small_for_the_solver_is_no_disagreement():
    problem = family_case(60755).problem
    assert sq.compare(sq.solve_primal(problem), sq.solve_dual(problem)).agree
