"""Terms in the user's own names, and models that can be kept."""

import copy
import pickle
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from cvxpy.transforms.partial_optimize import partial_optimize
from pytest import approx
from scipy import sparse

import svm_qp as sq
from tests.conftest import clouds

ROWS, y = clouds(80, 4)
TABLE = pd.DataFrame(ROWS, columns=["Income", "Debt", "Age", 0], index=[f"id{k}" for k in range(80)])


@pytest.fixture
def model():
    return sq.Primal(sq.Problem(TABLE, y))


def test_text_picks_columns_and_integers_stay_positions(model):
    w = model.solve().w
    assert model.w["Debt"].value == w[1] and model.w[0].value == w[0] and model.w[-1].value == w[3]
    for names in (["Age", "Income"], TABLE.columns[[2, 0]], np.array(["Age", "Income"]), ("Age", 0)):
        assert np.array_equal(model.w[names].value, w[[2, 0]])
    assert np.array_equal(model.w[pd.Series([True, False, False, True])].value, w[[0, 3]])
    assert model.f(TABLE.iloc[:3, ::-1]).value == approx(model.scores.value[:3])


def test_a_misspelt_name_offers_the_nearest(model):
    constrained = model.subject_to(fairness=model.b <= 0)
    prices, dual = constrained.solve().prices, constrained.dual()
    for ask, nearest in (
        (lambda: model.w["income"], "Income"),
        (lambda: model.w[["Age", "Dept"]], "Debt"),
        *((lambda m=m: m["fairnes"], "fairness") for m in (prices, constrained.constraints, dual.multipliers)),
        (lambda: prices.explain("fair"), "fairness"),
    ):
        with pytest.raises(sq.InvalidProblemError, match=f"Did you mean '{nearest}'"):
            ask()
    assert "other" not in prices and prices.get("other") is None
    with pytest.raises(sq.InvalidProblemError, match="set_output"):
        sq.Primal(sq.Problem(ROWS, y)).w["Income"]
    with pytest.raises(sq.InvalidProblemError, match="Several columns"):
        sq.Primal(sq.Problem(TABLE.set_axis(list("aabc"), axis=1), y)).w["a"]


@pytest.mark.parametrize("penalized", [False, True])
def test_a_list_has_one_price_whose_entries_name_their_columns_and_rows(model, penalized, tmp_path):
    model = model.penalize(idle=0 * cp.abs(model.b)) if penalized else model
    parts = [
        model.w[["Income", "Age"]] <= [0.1, 9],
        model.w["Debt"] == 2,
        model.scores[[7]] <= -2,
        cp.sum(model.w) <= 9,
    ]
    joined = model.subject_to(rules=parts)
    solution, apart = joined.solve(), model.subject_to(**dict(zip("abcd", parts, strict=True))).solve()
    frame = solution.prices.to_frame()
    assert (
        solution.prices["rules"] == approx(np.hstack(list(apart.prices.values())))
        and joined.constraints["rules"] == parts
    )
    assert frame.entry.tolist() == ["Income", "Age", "Debt", "row id7", "entry 4"] and set(frame.constraint) == {
        "rules"
    }
    assert frame.binds.tolist() == (frame.price != 0).tolist() and frame.binds[0] and not frame.binds[1]
    assert f"for {frame.entry[frame.price.abs().idxmax()]}, the dearest" in solution.prices.explain("rules")
    with pytest.warns(UserWarning, match="does not hold"):
        solution.save(tmp_path / "solution.npz")
        assert sq.load(tmp_path / "solution.npz").prices.to_frame().equals(frame)
    with pytest.raises(sq.InfeasibleError, match=r"'rules\[1\]' and 'low'") as caught:
        joined.subject_to(low=model.w["Debt"] <= 1).solve()
    assert caught.value.names == ("rules", "low")


def test_terms_that_are_not_affine_name_their_entries_too(model):
    prices = model.subject_to(small=cp.square(model.w[["Age", "Debt"]]) <= 0.1, right=model.xi[3] <= 0).solve().prices
    assert prices.to_frame().entry.tolist() == ["Age", "Debt", "row id3"]


def test_terms_are_recorded_readably(model):
    budget = cp.Parameter(name="budget", value=2)
    model = model.subject_to(
        signs=[model.w[["Income", "Debt"]] >= 0, model.w["Age"] - 2 * model.w["Debt"] == 0],
        fair=cp.abs(np.resize([1, -1], 80) / 80 @ model.scores) <= 0.25,
        size=cp.norm1(model.w) <= budget,
    ).penalize(ridge=3 * cp.sum_squares(model.w[:2]))
    solution, budget.value = model.solve(), 1
    assert solution.terms == {
        "signs": "w[['Income', 'Debt']] >= 0; w['Age'] - 2 * w['Debt'] == 0",
        "fair": "abs(<80 numbers> @ scores) <= 0.25",
        "size": "norm1(w) <= budget, with budget = 2",
        "ridge": "3 * sum_squares(w[['Income', 'Debt']])",
    }


def test_coefficients(model):
    solution = model.solve()
    assert solution.coefficients.index.tolist() == list(TABLE.columns) and solution.coefficients["Age"] == solution.w[2]
    with pytest.raises(sq.InvalidProblemError, match="no coefficients"):
        _ = sq.solve_dual(sq.Problem(TABLE, y, kernel=sq.RBF())).coefficients


@pytest.mark.parametrize("kept", [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF()], ids=repr)
def test_models_pickle_and_copy(kernel, kept):
    free = sq.Primal(sq.Problem(TABLE, y, kernel=kernel))
    model = free.subject_to(low=[free.f(TABLE[:3] + 1) <= cp.Parameter(value=0.1)])
    for original in (free, model, model.dual(), free.dual()):
        objective = original.cvxpy.solve("CLARABEL")
        assert kept(original).solve().objective == approx(objective, rel=1e-6)
        assert kept(original).cvxpy.solve("CLARABEL") == approx(objective)
    twin = kept(model)
    assert twin.subject_to(high=twin.b >= 1).solve().b == approx(1)
    if kept is not copy.copy:
        with pytest.raises(sq.InvalidProblemError, match="another model"):
            twin.subject_to(high=model.b >= 1)


def test_a_pickled_models_variables_are_not_taken_for_a_new_processs(tmp_path):
    start = "import pickle, cvxpy as cp, svm_qp as sq; path = 'model.pickle'\n"
    write = "m = sq.Primal(sq.Problem(*sq.datasets.overlapping())); m.solve(); pickle.dump(m, open(path, 'wb'))"
    read = (
        "own = [cp.Variable() for _ in range(9)]; m = pickle.load(open(path, 'rb'))\n"
        "assert abs(m.subject_to(mine=[v == 5 for v in own]).solve().objective / m.solve().objective - 1) < 1e-6"
    )
    for script in (write, read):
        subprocess.run([sys.executable, "-c", start + script], cwd=tmp_path, check=True)


def square(v):
    return cp.reshape(v, (2, 2), order="F")


ODD_TERMS = {
    "first power": lambda v: v**1 <= 0.2,
    "partial sums": lambda v: cp.cumsum(v) <= 0.3,
    "diagonal variable": lambda v: [cp.diag(D := cp.Variable((4, 4), diag=True)) == v, cp.trace(D) <= 0.4],
    "sparse side": lambda v: square(v) <= sparse.csr_array(0.1 * np.eye(2)),
    "sparse side of a square": lambda v: cp.square(square(v)) <= sparse.csr_array(np.full((2, 2), 0.1)),
    "complex inside": lambda v: cp.abs(v[0] + 1j * v[1]) <= 0.2,
    "semidefinite": lambda v: 0.3 * np.eye(2) - (square(v) + square(v).T) >> 0,
    "broadcast size": lambda v: cp.abs(v[:2]) <= np.array([[0.1, 0.2], [0.3, 0.05]]),
    "series": lambda v: v @ pd.Series([0.1, 0.2, 0.3, 0.4]) <= 0,
    "generator": lambda v: (v[k] <= 0.1 for k in range(2)),
}


@pytest.mark.filterwarnings("ignore:The problem (has|includes)")
@pytest.mark.parametrize("on", ["w", "scores", "f"])
@pytest.mark.parametrize("name", ODD_TERMS)
def test_odd_terms_are_solved(name, on):
    model = sq.Primal(sq.Problem(ROWS, y, kernel=sq.RBF(0.5) if on == "f" else sq.Linear()))
    v = model.f(ROWS[:8:2] + 0.1) if on == "f" else model.w if on == "w" else model.scores[:8:2]
    model = model.subject_to(mine=ODD_TERMS[name](v))
    assert model.solve().objective == approx(model.cvxpy.solve("CLARABEL"), rel=2e-6)


def test_the_rest_are_refused_by_name(model):
    own, scale = cp.Variable(4), cp.Variable(nonneg=True)
    inner = partial_optimize(cp.Problem(cp.Minimize(cp.sum(own)), [own >= model.w]), [own])
    perspective = [cp.perspective(cp.sum_squares(own), scale) <= 0.1, own == model.w, scale <= 1]
    for term in (inner <= 1, 1j * model.b == 1, model.w**0 + model.w <= 1, np.inf * model.b <= 1, perspective, []):
        with pytest.raises(sq.InvalidProblemError, match="'mine"):
            model.subject_to(mine=term).solve()


@pytest.mark.parametrize("term", [lambda m: m.w[0] <= 0.1, lambda m: cp.norm1(m.w) <= 1], ids=["affine", "budget"])
def test_path_takes_a_model_with_terms(model, term):
    solutions = sq.path(model.subject_to(mine=[term(model)]), [10, 0.1])
    for solution, C in zip(solutions, [10, 0.1], strict=True):
        alone = sq.Primal(model.problem.with_C(C))
        right = alone.subject_to(mine=[term(alone)]).solve()
        assert solution.objective == approx(right.objective) and solution.prices["mine"] == approx(right.prices["mine"])
    assert sq.path(model, [1])[0].objective == approx(model.solve().objective)


def test_a_series_by_column_is_never_misread(model):
    floors = pd.Series({"Income": 2.0, "Age": 0.0})
    for misread in (lambda: model.w[["Age", "Income"]] >= floors, lambda: model.w @ model.solve().coefficients[::-1]):
        with pytest.raises(sq.InvalidProblemError, match="by position"):
            misread()
    assert model.subject_to(low=model.w[floors.index] >= floors).solve().coefficients["Income"] == 2
    free = model.solve()
    shuffled = free.coefficients[::-1]
    assert model.w[shuffled == free.w[1]].value == free.w[1] and sq.certify(model.problem, w=shuffled, b=free.b).holds


def test_first_mistakes(model):
    with pytest.raises(sq.InvalidProblemError, match="Give each term a name"):
        model.subject_to(model.w >= 0)
    with pytest.raises(sq.InvalidProblemError, match="own solve"):
        sq.solve_dual(model.subject_to(signs=model.w >= 0))


@pytest.mark.parametrize("of", ["xi", "scores"])
def test_a_sum_over_a_group_that_has_no_row(model, of):
    solution = model.subject_to(mine=cp.sum(getattr(model, of)[np.zeros(80, bool)]) <= 1).solve()
    assert solution.objective == approx(model.solve().objective) and not solution.prices.binds["mine"]


@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF()], ids=repr)
def test_a_conflict_is_found_among_bystanders(kernel):
    model = sq.Primal(sq.Problem(TABLE, y, kernel=kernel))
    with pytest.raises(sq.InfeasibleError, match="'up' and 'down' cannot"):
        model.subject_to(up=model.scores[0] >= 1, down=model.scores[0] <= 0, idle=model.b <= 5).solve()
    with pytest.raises(sq.InfeasibleError, match="'typo' cannot"):
        model.subject_to(typo=cp.abs(model.scores @ (y / 80)) <= -0.01, idle=model.scores[1] >= 0).solve()
