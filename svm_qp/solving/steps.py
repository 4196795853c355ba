"""The steps that a plan is made of. Each is a value, and does nothing if the state has no use for it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from svm_qp.kernels.factor import sample_pivots
from svm_qp.methods import costs
from svm_qp.methods.interior import INTERIOR, interior_guess, interior_point
from svm_qp.methods.method import Method, Review, accept
from svm_qp.methods.newton import newton
from svm_qp.problem.pieces import Point
from svm_qp.reductions.condition import Conditioned, is_stiff
from svm_qp.reductions.pool import Pool
from svm_qp.reductions.subproblem import Subproblem
from svm_qp.solving.constrained import under_constraints
from svm_qp.solving.model_answer import ModelAnswer, problem_like
from svm_qp.solving.rounds import PoolOptimum, current_pool, offer_refined, solve_in_rounds
from svm_qp.solving.separability import require_no_contradiction
from svm_qp.solving.state import State
from svm_qp.support.arrays import is_sparse
from svm_qp.support.memory import CVXPY_BYTES, require_memory

SMO, COORDINATE, NEWTON = "SMO", "coordinate descent", "Newton"


class Step(Protocol):
    def run(self, state: State) -> None: ...


@dataclass(frozen=True)
class RequireNoContradiction:
    """Refuse a hard margin between a row and its own copy."""

    def run(self, state: State) -> None:
        require_no_contradiction(state.problem, state.incumbent.space)


@dataclass(frozen=True)
class RequireLowRank:
    """Refuse a kernelized primal whose factor would be too large, before any other work."""

    def run(self, state: State) -> None:
        sample_pivots(state.space.gram())


@dataclass(frozen=True)
class MakeGuess:
    """Find out roughly which pieces are free, unless a method before this one did."""

    method: str

    def run(self, state: State) -> None:
        if not state.is_close:
            state.route.add(self.method, "guess")
            _run_method(state, self.method, accept)


@dataclass(frozen=True)
class RunToTheEnd:
    """Let a method go on until its point certifies or it stalls, unless a method before it got close."""

    method: str

    def run(self, state: State) -> None:
        if not state.is_close:
            _run_to_the_end(state, self.method)


@dataclass(frozen=True)
class FinishGuess:
    """If this method made the guess, and no model has finished it, let the method do that."""

    method: str

    def run(self, state: State) -> None:
        if state.is_close and state.guessed_by == self.method:
            _run_to_the_end(state, self.method)


@dataclass(frozen=True)
class SolveOwnModel:
    """Solve the CVXPY model that the user holds, just as it stands."""

    solver: str

    def run(self, state: State) -> None:
        assert state.run_model is not None
        constraints = None if state.constraints is None else state.constraints.stated
        raw = state.run_model(state.problem, constraints, self.solver, state.goal.clock.seconds_left, False)
        state.route.add(f"your own model on {self.solver}" if raw is None else f"your own {raw.form} model")
        if raw is not None:
            stated = state.with_constraints(current_pool(state))
            state.answer = answer = ModelAnswer.from_whole(stated, state.problem, raw)
            for _ in offer_refined(state, stated, answer.point, self.solver, answer):
                pass  # This pool has every row, so there is nothing to split.


@dataclass(frozen=True)
class SolvePoolByModel:
    """State each pool as a CVXPY model in good units, unless the first would cost Clarabel more than the budget."""

    solver: str
    form: str
    budget: float = math.inf

    def run(self, state: State) -> None:
        if self.budget == math.inf or _model_cost(state) <= self.budget:
            solve_in_rounds(state, self._solve_pool)

    def _solve_pool(self, state: State, pool: Pool) -> Iterator[PoolOptimum]:
        assert state.run_model is not None
        stated = state.with_constraints(pool)
        require_room_for_model(stated.subproblem)
        subproblem, guess, is_dual = stated.subproblem.in_unit(state.unit), None, self.form == "dual"
        stiff = is_stiff(subproblem)
        if stiff or (state.point is None and not pool.pieces.target.any()):  # With no target, only a guess tells ρ.
            state.route.add(INTERIOR, "for the units")
            point = interior_point(stated.subproblem, state.goal.clock)
            subproblem = subproblem.in_unit(stated.subproblem.pieces.unit_at(point.beta, point.offsets))
            guess = point.beta
        conditioned = Conditioned(subproblem, guess, fixed_unit=state.problem._beta_unit)
        problem = problem_like(state.problem, conditioned.for_the_dual() if is_dual else conditioned.subproblem)
        constraints = conditioned.constraints and conditioned.constraints.on_rows(problem.n)
        raw = state.run_model(problem, constraints, self.solver, state.goal.clock.seconds_left, stiff and is_dual)
        state.route.add(f"{self.form} model", f"that {self.solver} failed on" if raw is None else "")
        if raw is not None:
            state.answer = answer = ModelAnswer.from_conditioned(stated, conditioned, problem, raw)
            yield from offer_refined(state, stated, answer.point, self.solver, answer)


@dataclass(frozen=True)
class SolvePoolByInteriorPoint:
    """Solve each pool without CVXPY."""

    def run(self, state: State) -> None:
        solve_in_rounds(state, self._solve_pool)

    def _solve_pool(self, state: State, pool: Pool) -> Iterator[PoolOptimum]:
        state.route.add(INTERIOR)
        stated = state.with_constraints(pool)
        is_plain = state.constraints is None and pool.pieces.is_finite.all() and not stated.subproblem.is_gram
        guess = state.point if is_plain and state.is_close and state.guessed_by == NEWTON else None
        yield from offer_refined(state, stated, interior_point(stated.subproblem, state.goal.clock, guess), INTERIOR)


def require_room_for_model(subproblem: Subproblem) -> None:
    rows = subproblem.rows
    entries = rows.nnz if is_sparse(rows) else rows.shape[0] * min(rows.shape)
    remedy = 'Use fewer rows, or solve_dual with solver="auto".'
    require_memory(CVXPY_BYTES * entries, f"The CVXPY model on {rows.shape[0]:,} rows", remedy)


def _model_cost(state: State) -> float:
    pieces, rows, _ = state.with_constraints(current_pool(state)).subproblem
    return costs.clarabel_cost(pieces.n, rows.size, min(rows.shape), is_sparse(rows))


def _run_to_the_end(state: State, method: str) -> None:
    def review(point: Point) -> Point | None:
        exact = state.incumbent.offer(point, method)
        return None if state.is_over else exact

    state.route.add(method, "on the primal" if method == NEWTON else "on the dual")
    _run_method(state, method, review)


def _run_method(state: State, name: str, review: Review) -> None:
    method = (
        _method(name)
        if state.constraints is None
        else under_constraints(_method(name), name, state, name == COORDINATE)
    )
    state.point, state.is_close = method(state.pieces, state.space, state.goal, state.point, review)
    state.guessed_by, state.pool = name, None
    if not state.is_over:
        state.leave_out_far_lines(state.point, name)


def _method(name: str) -> Method:
    if name in (NEWTON, INTERIOR):
        return newton if name == NEWTON else interior_guess
    # These two load Numba, which a small problem should never wait for.
    from svm_qp.methods.coordinate import coordinate_descent
    from svm_qp.methods.smo import smo

    return smo if name == SMO else coordinate_descent
