"""The steps that each shape and request get, and the route that a solve reports."""

import numpy as np
import pytest

import svm_qp as sq
from svm_qp.solving.fallbacks import CancelOpposites, ShrinkColumns
from svm_qp.solving.plan import MODEL_BUDGET, Request, Shape, plan
from svm_qp.solving.steps import (
    FinishGuess,
    MakeGuess,
    RequireLowRank,
    RequireNoContradiction,
    RunToTheEnd,
    SolveOwnModel,
    SolvePoolByInteriorPoint,
    SolvePoolByModel,
)
from tests.conftest import clouds
from tests.hard_cases import HARD_CASES

FALLBACKS = [SolvePoolByInteriorPoint(), CancelOpposites()]
SHRINK = ShrinkColumns((MakeGuess("Newton"), SolvePoolByInteriorPoint()))
TALL_GUESSES = [MakeGuess("Newton"), MakeGuess("interior point")]


@pytest.mark.parametrize(
    ("shape", "request_", "steps"),
    [
        (Shape(100, 5), Request("primal"), [SolvePoolByModel("CLARABEL", "primal"), *FALLBACKS]),
        (Shape(100, None), Request("dual", "OSQP", True), [SolveOwnModel("OSQP"), SolvePoolByModel("OSQP", "dual")]),
        (
            Shape(9000, 5),
            Request("dual"),
            [*TALL_GUESSES, SolvePoolByModel("CLARABEL", "dual", MODEL_BUDGET), *FALLBACKS, SHRINK],
        ),
        (Shape(9000, 5), Request(None), [*TALL_GUESSES, *FALLBACKS, SHRINK]),
        (Shape(9000, None), Request("dual"), [RunToTheEnd("SMO"), *FALLBACKS]),
        (
            Shape(9000, None),
            Request("primal", "SCS"),
            [RequireLowRank(), MakeGuess("SMO"), SolvePoolByModel("SCS", "primal")],
        ),
        (
            Shape(90, None, False, True),
            Request("dual", "SMO"),
            [RequireNoContradiction(), RunToTheEnd("SMO"), *FALLBACKS],
        ),
        (
            Shape(2000, 9000, is_sparse=True),
            Request("primal"),
            [
                MakeGuess("coordinate descent"),
                SolvePoolByModel("CLARABEL", "primal", MODEL_BUDGET),
                FinishGuess("coordinate descent"),
                *FALLBACKS,
            ],
        ),
    ],
)
def test_the_plan(shape, request_, steps):
    assert plan(shape, request_) == steps


def test_the_route_names_every_step_that_ran():
    assert sq.solve_dual(sq.Problem(*clouds())).route == "dual model, refined"
    assert (
        sq.solve_primal(HARD_CASES["large_units"][0]()).route == "interior point for the units, primal model, refined"
    )
    assert sq.solve_dual(sq.Problem(*clouds(900), kernel=sq.RBF())).route == "SMO on the dual"
    parts = sq.solve_primal(sq.Problem(*clouds(6000))).route.split(", ")
    assert [part.split()[0] for part in parts] == ["Newton", "pooled", "primal", "refined"]


def test_a_stalled_method_stays_in_the_route():
    solution = sq.solve_dual(sq.Problem(*clouds(1500, 2), 1e6, sq.RBF(0.05)))
    assert solution.solver == "interior point" and solution.route.startswith("SMO on the dual, pooled to")


def test_a_model_over_budget_is_left_to_the_method_that_guessed():
    X, y = clouds(700, 600, shift=0.3)
    solution = sq.solve_primal(sq.Problem(X, y))
    assert (solution.route, solution.form) == ("SMO guess, SMO on the dual", None)


def test_newtons_guess_leaves_one_small_pool():
    """A poor guess would be mended by splitting, and go unnoticed."""
    route = sq.solve_primal(sq.Problem(*clouds(20_000, 10), sample_weight=1 + np.arange(20_000) % 2)).route
    assert int(route.split("pooled to ")[1].split()[0].replace(",", "")) < 150
