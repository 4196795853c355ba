"""A solve under affine constraints. It takes the steps of any other solve, and has the core's own certificate."""

from collections.abc import Callable
from dataclasses import replace
from operator import eq, le
from typing import Any

import cvxpy as cp
import numpy as np

from svm_qp.kernels.gram import SMALL
from svm_qp.models import solvers
from svm_qp.models.base import is_well_scaled
from svm_qp.models.features import has_origin
from svm_qp.models.terms.affine import AffineTerms
from svm_qp.models.terms.feasibility import RequireFeasible
from svm_qp.models.terms.terms import multiplier
from svm_qp.problem import BaseProblem
from svm_qp.problem.constraints import Constraints
from svm_qp.solution import Readout, Solution
from svm_qp.solving.plan import Request, plan
from svm_qp.solving.run import advice_on, run, shape_of
from svm_qp.solving.state import RunModel, State
from svm_qp.solving.steps import SolvePoolByInteriorPoint
from svm_qp.support.clock import Clock
from svm_qp.support.progress import Progress


def solve_affine(
    terms: AffineTerms, request: Request, run_model: RunModel, tol: float, clock: Clock, progress: Progress
) -> Solution:
    problem, space = terms.setting
    own_model = request.own_model and problem is terms.model.problem and is_well_scaled(problem, space)
    own_model = own_model and has_origin(problem)  # Otherwise the model's b is f at one of the rows.
    state = State.of(problem, tol, clock, progress, space, run_model, terms.constraints)
    steps = plan(shape_of(state), request._replace(own_model=own_model))

    origin_is_feasible = not terms.constraints.shortfall(terms.constraints.target).any()
    if not origin_is_feasible and problem.n > SMALL:  # The methods would go on until they stall.
        steps.insert(0, RequireFeasible(terms.model))
    if not origin_is_feasible or problem.is_hard:
        last_resort = SolvePoolByInteriorPoint()
        steps.insert(steps.index(last_resort) if last_resort in steps else len(steps), RequireFeasible(terms.model))
    return run(steps, state, advice_on(request))


def primal_runner(terms: AffineTerms) -> RunModel:
    def run_primal(
        problem: BaseProblem, constraints: Constraints | None, solver: str, seconds: float, is_stiff: bool
    ) -> Readout | None:
        is_own = problem is terms.model.problem
        model, read_multipliers = (
            _own_primal(terms) if is_own else _pooled_primal(type(terms.model)(problem), constraints)
        )
        if not solvers.run(model.cvxpy, solver, seconds, solvers.settings(solver, is_stiff, may_be_infeasible=True)):
            return None
        return replace(model._read(solver), multipliers=read_multipliers())

    return run_primal


def _own_primal(terms: AffineTerms) -> tuple[Any, Callable[[], Any]]:
    model, stated = terms.with_both_sides()
    return model, lambda: np.concatenate([np.ravel(multiplier(constraint), "F") for constraint in stated])


def _pooled_primal(model: Any, constraints: Constraints | None) -> tuple[Any, Callable[[], Any]]:
    """The textbook's model with the lines added, and a function that reads their multipliers."""
    if constraints is None:
        return model, lambda: None
    shortfall = constraints.target - constraints.on_w @ model._w
    for column, offset in zip(constraints.on_offsets.T, model._offsets, strict=True):
        shortfall = shortfall - cp.multiply(column, offset) if column.any() else shortfall
    is_equation = constraints.is_equation
    added = {
        name: (lines, relation(shortfall if lines.all() else shortfall[lines], 0))
        for name, lines, relation in (("equations", is_equation, eq), ("inequalities", ~is_equation, le))
        if lines.any()
    }
    model._state(model._objective, {**model.constraints, **{name: stated for name, (_, stated) in added.items()}})

    def read_multipliers() -> Any:
        multipliers = 0 * constraints.target
        for lines, stated in added.values():
            multipliers[lines] = stated.dual_value
        return multipliers

    return model, read_multipliers
