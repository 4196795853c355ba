"""One run of the primal model under the user's terms."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import cvxpy as cp

from svm_qp.models import solvers
from svm_qp.models.cvxpy_internals import dense_value
from svm_qp.models.terms.stated import TermsOnFeatures
from svm_qp.models.terms.terms import Values, multiplier
from svm_qp.problem.pieces import Point
from svm_qp.reductions.border import Stated
from svm_qp.reductions.condition import Conditioned, is_stiff
from svm_qp.reductions.pool import Pool
from svm_qp.solving.model_answer import ModelAnswer, problem_like
from svm_qp.support.arrays import Array
from svm_qp.support.clock import Clock


class Outcome(NamedTuple):
    answer: ModelAnswer
    multipliers: dict[str, Array]  # of the user's constraints
    extras: dict[Any, Any]  # the values of the user's own variables

    @property
    def unit(self) -> float:
        return self.answer.pool.pieces.unit_at(self.answer.layout.beta(self.answer.raw.alpha), self.answer.raw.offsets)

    def values(self, stated: TermsOnFeatures) -> Values:
        return stated.values(self.answer.w, self.answer.raw.offsets, self.answer.raw.xi.T, self.extras)

    def on_all_pieces(self) -> Point:
        pool, raw, w = self.answer.pool, self.answer.raw, self.answer.w
        pieces, beta = pool.original, pool.expand(pool.pieces.snapped(self.answer.point))
        scores = pool.space.by_piece(pool.space.rows @ w) + pieces.by_piece(raw.offsets)
        return Point(beta, pieces.target - scores - pieces.give(beta), w, raw.offsets)


def run_own_model(model: Any, stated: TermsOnFeatures, pool: Pool, solver: str, clock: Clock) -> Outcome | None:
    """Solve the model that the user holds, just as it stands."""
    if not solvers.run(model.cvxpy, solver, clock.seconds_left, solvers.settings(solver, may_be_infeasible=True)):
        return None
    multipliers = {name: multiplier(model._added[name]) for name in stated.terms.constraints}
    extras = {variable: dense_value(variable) for variable in stated.terms.extra_variables}
    return Outcome(ModelAnswer.from_whole(Stated(pool), model.problem, model._read(solver)), multipliers, extras)


def run_pooled_model(
    users: Any,
    stated: TermsOnFeatures,
    pool: Pool,
    conditioned: Conditioned,
    solver: str,
    clock: Clock,
    room: Mapping[str, Array],
    is_retry: bool = False,
) -> Outcome | None:
    """Solve the user's model on a pool in good units, with the constraints in `room` loosened."""
    model, unit = type(users)(problem_like(users.problem, conditioned.subproblem)), conditioned.objective_unit
    offsets, xi = ([conditioned.residual_unit * v for v in variables] for variables in (model._offsets, model._slacks))
    constraints, penalty = stated.state(stated.values(math.sqrt(unit) * model._w, offsets, xi), room)
    model._state(
        model._objective + cp.Minimize(penalty / unit),
        {**model.constraints, **model._floors(constraints | {"penalty": penalty}), **constraints},
    )
    settings = solvers.settings(solver, is_stiff(pool.subproblem), may_be_infeasible=True, is_retry=is_retry)
    if not solvers.run(model.cvxpy, solver, clock.seconds_left, settings):
        return None
    multipliers = {name: unit * value for name, value in stated.multipliers(constraints).items()}
    extras = {variable: dense_value(variable) for variable in stated.terms.extra_variables}
    return Outcome(
        ModelAnswer.from_conditioned(Stated(pool), conditioned, model.problem, model._read(solver)), multipliers, extras
    )
