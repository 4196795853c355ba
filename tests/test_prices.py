"""Prices, `binds` and the rows' cases under the user's terms."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from sklearn.datasets import load_breast_cancer

import svm_qp as sq
from svm_qp.models.terms.measure import Moves, measure
from svm_qp.models.terms.terms import Terms, Values
from tests.conftest import clouds

SPELLINGS = [
    lambda a, t: a <= t,
    lambda a, t: a - t <= 0,
    lambda a, t: t - a >= 0,
    lambda a, t: -a >= -t,
    lambda a, t: a + 7 <= t + 7,
    lambda a, t: cp.NonNeg(t - a),
]


def wrong_row(model):
    return int(model.solve().margins.argmin())


@pytest.mark.parametrize(
    ("side", "bound", "step"),
    [
        (lambda m: cp.sum_squares(m.w), 1e-3, 1e-6),
        (lambda m: cp.norm2(m.w), 0, 1e-5),
        (lambda m: cp.abs(m.w[0] - 2), 0, 1e-4),
        (lambda m: cp.norm2(m.w - 1), 1e-3, 1e-5),
        (lambda m: m.xi[wrong_row(m)], 0, 1e-4),
        (lambda m: -m.xi[0], 0, 1e-4),
        (lambda m: 1 - m.xi[wrong_row(m)] - (m.problem.y * 1)[wrong_row(m)] * m.scores[wrong_row(m)], 0, 1e-4),
    ],
    ids=["small ball", "no ball", "pinned", "small ball elsewhere", "no slack", "repeated slack", "repeated margin"],
)
def test_a_price_is_the_slope_however_it_is_spelled(side, bound, step):
    model = sq.Primal(sq.Problem(*clouds(100)))
    a = side(model)
    here, looser = (model.subject_to(mine=a <= t).solve().readout.objective for t in (bound, bound + step))
    slope = (here - looser) / step
    for spell in SPELLINGS:
        prices = model.subject_to(mine=spell(a, bound)).solve().prices
        assert type(prices["mine"]) is float and prices["mine"] == approx(slope, rel=5e-3, abs=1e-3)
        assert prices.binds["mine"] == (slope > 1e-3)


def test_a_tiny_bound_on_unscaled_columns():
    model = sq.Primal(sq.Problem(*load_breast_cancer(return_X_y=True)))
    for spell in SPELLINGS[:3]:
        assert model.subject_to(size=spell(cp.sum_squares(model.w), 1e-5)).solve().prices["size"] == approx(
            2.2487e6, rel=1e-3
        )


def test_an_equation_on_xi_is_priced_as_its_inequality():
    model = sq.Primal(sq.Problem(*clouds(100)))
    xi = model.xi[wrong_row(model)]
    equal, below = (model.subject_to(mine=term).solve().prices["mine"] for term in (xi == 0, xi <= 0))
    assert equal == approx(below, rel=1e-4) and below > 1


@pytest.mark.parametrize("remote", [1e9, 1e20, np.inf])
def test_each_entry_binds_or_not_for_itself(remote):
    model = sq.Primal(sq.Problem(*sq.datasets.overlapping()))
    assert not model.subject_to(loose=model.w <= [remote, 100]).solve().prices.binds["loose"]
    alone = model.subject_to(cap=model.w[1] <= 0.1).solve().prices["cap"]
    assert model.subject_to(cap=model.w <= [remote, 0.1]).solve().prices["cap"] == approx([0, alone], rel=1e-5)


def test_every_broken_entry_is_charged():
    model = sq.Primal(sq.Problem(*clouds(60, 40)))
    terms = Terms(model.subject_to(signs=model.w >= 0))
    at = Values(np.full(40, -1e-8), np.zeros(1), 0.0, [])
    measured = measure(terms, at, Moves(np.ones(40), 1), {"signs": np.full(40, 3.0)}, 1.0)
    assert 40 * 3e-8 <= measured.cost < 1e-5 and 1e-8 <= measured.violation < 3e-8


def test_rows_under_a_robust_margin():
    """The textbook's margin constraints then all have room, so no α is left."""
    X, y = clouds(200)
    model = sq.Primal(sq.Problem(X, y))
    solution = model.subject_to(robust=cp.multiply(y, model.scores) >= 1 - model.xi + 0.2 * cp.norm2(model.w)).solve()
    rows = solution.to_frame()
    assert len(solution.support) == 0 and "0 of 200 rows: 0 on the margin, 0 inside it" in str(solution)
    assert (rows.case == np.where(rows.margin > 1, "outside", "inside")).all()
    assert solution.prices["robust"] + solution.mu == approx(np.ones(200), abs=1e-4)


def test_rows_under_a_cap_on_the_soft_error():
    X, y = clouds(200)
    model = sq.Primal(sq.Problem(X, y))
    solution = model.subject_to(missed=cp.sum(model.xi[y > 0]) <= 10).solve()
    on, inside = abs(solution.margins - 1) < 1e-6, solution.margins < 1 - 1e-6
    assert np.array_equal(solution.support, np.flatnonzero(on | inside)) and np.array_equal(
        solution.free, np.flatnonzero(on)
    )
    assert f"{on.sum()} on the margin, {inside.sum()} inside it" in str(solution)
    assert solution.alpha[inside] == approx(1 + solution.prices["missed"] * (y[inside] > 0), rel=1e-6)


@pytest.mark.parametrize("upper", [lambda w: w <= [0, 5], lambda w: w[0] == 0], ids=["bounds", "equation"])
def test_a_value_pinned_from_both_sides(upper):
    model = sq.Primal(sq.Problem(*sq.datasets.overlapping()))
    alone = model.subject_to(upper=upper(model.w)).solve().prices["upper"]
    prices = model.subject_to(lower=model.w >= 0, upper=upper(model.w)).solve().prices
    assert prices.binds == {"lower": False, "upper": True} and prices["upper"] == approx(alone, rel=1e-4)


def test_an_idle_equation_on_xi_costs_C_to_raise_and_does_not_bind():
    model = sq.Primal(sq.Problem(*clouds(100), C=3))
    prices = model.subject_to(mine=model.xi[int(model.solve().margins.argmax())] == 0).solve().prices
    assert prices["mine"] == approx(-3, rel=1e-4) and not prices.binds["mine"]
