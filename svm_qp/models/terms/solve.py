"""The plan and the steps of a solve under the user's terms. They run in the same loops as any other solve's.

With a kernel, the steps work on features: its monomials, or its factor. The certificate is the true kernel's.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from svm_qp.certificate import LinearSpace
from svm_qp.kernels.gram import PLAIN, SMALL
from svm_qp.methods.interior import INTERIOR, interior_point
from svm_qp.methods.method import accept
from svm_qp.methods.newton import newton
from svm_qp.models.base import is_well_scaled
from svm_qp.models.cvxpy_internals import PlusQuadratic
from svm_qp.models.terms.feasibility import RequireFeasible
from svm_qp.models.terms.judge import Judge
from svm_qp.models.terms.measure import excesses
from svm_qp.models.terms.model_run import Outcome, run_own_model, run_pooled_model
from svm_qp.models.terms.setting import factor_for, setting_for
from svm_qp.models.terms.stated import TermsOnFeatures
from svm_qp.models.terms.terms import Terms
from svm_qp.reductions.condition import HEADROOM, Conditioned, is_stiff
from svm_qp.reductions.pool import FREE_RESIDUAL, KEPT, Pool
from svm_qp.reductions.subproblem import Subproblem
from svm_qp.solution import Solution
from svm_qp.solving.model_answer import CAP_REACHED
from svm_qp.solving.rounds import PoolOptimum, current_pool, solve_in_rounds
from svm_qp.solving.run import run
from svm_qp.solving.state import State
from svm_qp.solving.steps import RequireNoContradiction, Step, require_room_for_model
from svm_qp.support.arrays import Array
from svm_qp.support.clock import Clock
from svm_qp.support.progress import Progress
from svm_qp.support.report import listed

MOST_NEWTON_COLUMNS = 1000  # Each of its steps is a dense problem of this size for Clarabel.
MOST_RESCALINGS = 12  # Each multiplies the cap on C by some hundreds.
WRONG_UNIT = 1e3  # An α this far above the unit in which it was found has lost digits.
STEP_SETTINGS = {  # A step only has to be good enough for a guess.
    "direct_solve_method": "qdldl",
    "tol_gap_abs": 1e-9,
    "tol_gap_rel": 1e-9,
    "iterative_refinement_enable": False,
}


class Found(NamedTuple):
    solution: Solution
    extras: dict[Any, Any]  # the values of the user's own variables
    multipliers: dict[str, Array]  # of their constraints


def solve_under_terms(model: Any, solver: str, tol: float, clock: Clock, progress: Progress) -> Found:
    solver = solver.replace("auto", "CLARABEL")
    terms = Terms(model)
    problem, true_space = setting_for(model.problem, terms.uses_b, terms.uses_rows)
    factor = factor_for(model, problem, true_space, terms.uses_b)
    state = State.of(problem, tol, clock, progress, true_space)
    state.space = (
        true_space if factor is None else LinearSpace(factor.features, PLAIN, true_space.is_centred, true_space.per_row)
    )
    assert isinstance(state.space, LinearSpace)
    with state.working():
        judge = Judge(TermsOnFeatures(terms, state.space, state.pieces), factor)

    n, d = state.space.rows.shape
    steps: list[Step] = [RequireNoContradiction()] if len(state.pieces.unbounded) else []
    if terms.uses_xi:  # Each row's ξ is in play, so none can be pooled.
        state.pool = Pool(state.pieces, state.space, np.full(state.pieces.n, KEPT), merge=False)
    elif n > SMALL and d <= min(n / 2, MOST_NEWTON_COLUMNS):
        steps.append(GuessUnderTerms(judge.stated))
    if factor is model._factor and problem is model.problem and is_well_scaled(problem, true_space):
        steps.append(SolveOwnModelUnderTerms(judge, model, solver))
    stiff = is_stiff(Subproblem(state.pieces, state.space.rows))
    steps += [
        SolvePoolUnderTerms(judge, model, solver, guesses_units=stiff),
        RequireFeasible(model),
        SolvePoolUnderTerms(judge, model, solver, guesses_units=stiff, is_retry=True),
        SolvePoolUnderTerms(judge, model, solver, guesses_units=not stiff),
    ]
    state.fallback = judge.unproved_origin
    advice = (
        f"{solver} did not get there under your terms ({listed([repr(name) for name in model._terms])}). Check that "
        "they can hold and keep the objective bounded below, standardize the columns, or allow a larger tol."
    )
    return Found(run(steps, state, advice), *judge.found)


@dataclass(frozen=True)
class GuessUnderTerms:
    """Newton's method, with each step taken under the terms."""

    stated: TermsOnFeatures

    def run(self, state: State) -> None:
        d, groups = len(self.stated.space.origin), len(state.pieces.sums)
        v = cp.Variable(d + groups)
        constraints, penalty = self.stated.state(self.stated.values(v[:d], [v[d + g] for g in range(groups)], None))
        problem = PlusQuadratic(cp.Problem(cp.Minimize(penalty + 0 * cp.sum(v)), list(constraints.values())), v)

        def step(hessian: Array, gradient: Array, at: Array) -> tuple[Array, float]:
            return problem.solve(hessian, gradient - hessian @ at, STEP_SETTINGS, np.inf)

        state.route.add("Newton guess")
        state.point = newton(state.pieces, state.space, state.goal, None, accept, step).point


@dataclass(frozen=True)
class SolveOwnModelUnderTerms:
    judge: Judge
    model: Any
    solver: str

    def run(self, state: State) -> None:
        pool = current_pool(state)
        outcome = run_own_model(self.model, self.judge.stated, pool, self.solver, state.goal.clock)
        state.route.add("your own primal model", f"that {self.solver} failed on" if outcome is None else "")
        if outcome is not None:
            conditioned = Conditioned(pool.subproblem, keeps_w=True, fixed_unit=state.problem._beta_unit)
            again = (self.model, self.judge.stated, pool, conditioned, self.solver, state.goal.clock)
            self.judge.offer(state, outcome, lambda room: run_pooled_model(*again, room))


@dataclass(frozen=True)
class SolvePoolUnderTerms:
    judge: Judge
    model: Any
    solver: str
    guesses_units: bool  # If C is the wrong unit for α, the problem without the terms suggests a better one.
    is_retry: bool = False  # with other settings of the solver

    def run(self, state: State) -> None:
        solve_in_rounds(state, self._solve_pool)

    def _solve_pool(self, state: State, pool: Pool) -> Iterator[PoolOptimum]:
        stated, subproblem, guess, clock = (
            self.judge.stated,
            pool.subproblem.in_unit(state.unit),
            None,
            state.goal.clock,
        )
        require_room_for_model(pool.subproblem)
        if self.guesses_units:
            state.route.add(INTERIOR, "for the units")
            pieces, rows, _ = pool.subproblem
            used = np.flatnonzero(pieces.span)
            point = interior_point(Subproblem(pieces.take(used), rows[used]), clock)
            subproblem, guess = subproblem.in_unit(pieces.take(used).unit_at(point.beta, point.offsets)), point.beta

        for _ in range(MOST_RESCALINGS):
            conditioned = Conditioned(subproblem, guess, keeps_w=True, fixed_unit=state.problem._beta_unit)
            solve = partial(
                run_pooled_model, self.model, stated, pool, conditioned, self.solver, clock, is_retry=self.is_retry
            )
            outcome = solve({})
            while not clock.expired and stated.take_in(outcome and excesses(stated.terms, outcome.values(stated))):
                outcome = solve({})  # with at least one more of the remote entries
            if outcome is None or guess is None or clock.expired or not _has_wrong_units(outcome, conditioned):
                break
            guess = HEADROOM * outcome.answer.raw.alpha

        state.route.add("primal model", f"that {self.solver} failed on" if outcome is None else "")
        if outcome is not None:
            if not clock.expired:
                yield PoolOptimum(outcome.on_all_pieces(), FREE_RESIDUAL)
            self.judge.offer(state, outcome, solve)


def _has_wrong_units(outcome: Outcome, conditioned: Conditioned) -> bool:
    """The terms can make α far larger than the guess from which the units and the cap on C were chosen."""
    answer = outcome.answer
    return answer.readout.status == CAP_REACHED or answer.raw.alpha.max() > WRONG_UNIT * conditioned.unit
