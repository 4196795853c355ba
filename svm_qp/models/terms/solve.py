"""The plan and the steps of a solve under the user's terms. They run in the same loops as any other solve's.

With a kernel, the steps work on features: its monomials, or its factor. The certificate is the true kernel's.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svm_qp.certificate import LinearSpace
from svm_qp.errors import InfeasibleError
from svm_qp.kernels.gram import PLAIN, SMALL
from svm_qp.kernels.monomials import can_write_out, monomials
from svm_qp.methods.interior import INTERIOR, interior_point
from svm_qp.methods.method import accept
from svm_qp.methods.newton import newton
from svm_qp.models.base import is_well_scaled
from svm_qp.models.cvxpy_internals import PlusQuadratic
from svm_qp.models.terms.conflict import conflicting
from svm_qp.models.terms.judge import Judge
from svm_qp.models.terms.measure import excesses
from svm_qp.models.terms.model_run import Outcome, run_own_model, run_pooled_model
from svm_qp.models.terms.setting import setting_for
from svm_qp.models.terms.stated import TermsOnFeatures
from svm_qp.models.terms.terms import Terms
from svm_qp.problem import Problem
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
from svm_qp.support.report import listed

MOST_NEWTON_COLUMNS = 1000  # Each of its steps is a dense problem of this size for Clarabel.
MOST_RESCALINGS = 12  # Each multiplies the cap on C by some hundreds.
WRONG_UNIT = 1e3  # An α this far above the unit in which it was found has lost digits.
STEP_SETTINGS = {"direct_solve_method": "qdldl", "tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11}


def solve_under_terms(
    model: Any, solver: str, tol: float, clock: Clock, progress: bool
) -> tuple[Solution, dict[Any, Any], dict[str, Array]]:
    """The certified solution, the values of the user's own variables, and the multipliers of their constraints."""
    solver = solver.replace("auto", "CLARABEL")
    terms = Terms(model._w, model.b, model.xi, model._scores, model._added, model._penalties)
    problem, true_space, factor = setting_for(model.problem, terms, model._factor)
    state = State.of(problem, tol, clock, progress, true_space)
    state.space = true_space if factor is None else LinearSpace(factor.features, PLAIN)
    assert isinstance(state.space, LinearSpace)
    with state.working():
        judge = Judge(TermsOnFeatures(terms, state.space), factor)

    n, d = state.space.rows.shape
    steps: list[Step] = [RequireNoContradiction()] if len(state.pieces.unbounded) else []
    if terms.uses_xi:  # Each row's ξ is in play, so none can be pooled.
        state.pool = Pool(state.pieces, state.space, np.full(n, KEPT), merge=False)
    elif n > SMALL and d <= min(n / 2, MOST_NEWTON_COLUMNS):
        steps.append(GuessUnderTerms(judge.stated))
    if factor is model._factor and is_well_scaled(problem, true_space):
        steps.append(SolveOwnModelUnderTerms(judge, model, solver))
    stiff = is_stiff(Subproblem(state.pieces, state.space.rows))
    steps += [
        SolvePoolUnderTerms(judge, type(model), solver, guesses_units=stiff),
        RequireFeasible(judge.stated, type(model)),
        SolvePoolUnderTerms(judge, type(model), solver, guesses_units=stiff, is_retry=True),
        SolvePoolUnderTerms(judge, type(model), solver, guesses_units=not stiff),
    ]
    state.fallback = partial(judge.unproved_origin, state)
    advice = (
        f"{solver} did not get there under your terms. Check that they can hold and keep the objective bounded "
        "below, standardize the columns, or allow a larger tol."
    )
    return run(steps, state, advice), *judge.found


@dataclass(frozen=True)
class GuessUnderTerms:
    """Newton's method, with each step taken under the terms."""

    stated: TermsOnFeatures

    def run(self, state: State) -> None:
        v = cp.Variable(len(self.stated.space.origin) + 1)
        constraints, penalty = self.stated.state(self.stated.values(v[:-1], v[-1], None))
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
            conditioned = Conditioned(pool.subproblem, keeps_w=True)
            again = (type(self.model), self.judge.stated, pool, conditioned, self.solver, state.goal.clock)
            self.judge.offer(state, outcome, lambda room: run_pooled_model(*again, room))


@dataclass(frozen=True)
class SolvePoolUnderTerms:
    judge: Judge
    form: Any  # the class of the model
    solver: str
    guesses_units: bool  # If C is the wrong unit for α, the problem without the terms suggests a better one.
    is_retry: bool = False  # with other settings of the solver

    def run(self, state: State) -> None:
        solve_in_rounds(state, self._solve_pool)

    def _solve_pool(self, state: State, pool: Pool) -> Iterator[PoolOptimum]:
        stated, guess, clock = self.judge.stated, None, state.goal.clock
        require_room_for_model(pool.subproblem)
        if self.guesses_units:
            state.route.add(INTERIOR, "for the units")
            pieces, rows, _ = pool.subproblem
            used = np.flatnonzero(pieces.span)
            guess = interior_point(Subproblem(pieces.take(used), rows[used]), clock).beta

        for _ in range(MOST_RESCALINGS):
            conditioned = Conditioned(pool.subproblem, guess, keeps_w=True)
            solve = partial(
                run_pooled_model, self.form, stated, pool, conditioned, self.solver, clock, is_retry=self.is_retry
            )
            outcome = solve({})
            while not clock.expired and stated.take_in(outcome and excesses(stated.terms, outcome.values(stated))):
                outcome = solve({})  # with at least one more of the remote entries
            if outcome is None or guess is None or clock.expired or not _has_wrong_units(outcome, conditioned):
                break
            guess = HEADROOM * outcome.answer.readout.alpha

        state.route.add("primal model", f"that {self.solver} failed on" if outcome is None else "")
        if outcome is not None:
            if not clock.expired:
                yield PoolOptimum(outcome.on_all_pieces(), FREE_RESIDUAL)
            self.judge.offer(state, outcome, solve)


def _has_wrong_units(outcome: Outcome, conditioned: Conditioned) -> bool:
    """The terms can make α far larger than the guess from which the units and the cap on C were chosen."""
    raw = outcome.answer.readout
    return raw.status == CAP_REACHED or raw.alpha.max() > WRONG_UNIT * conditioned.unit


@dataclass(frozen=True)
class RequireFeasible:
    """Raise InfeasibleError if some of the constraints are proved to conflict."""

    stated: TermsOnFeatures
    form: Any

    def run(self, state: State) -> None:
        problem, terms = state.problem, self.stated.terms
        for stated in self._trusted_statements(state):
            rows = current_pool(state).kept
            model = self.form(
                Problem.trusted(stated.space.rows[rows], problem.y[rows], problem.weights[rows], C=problem.C)
            )
            constraints = terms.restated(stated.values(model._w, model.b, model.xi))[0]
            needs_the_model = terms.uses_xi or len(state.pieces.unbounded)
            names = conflicting(constraints | (dict(model.constraints) if needs_the_model else {}), state.goal.clock)
            if own := [name for name in names if name in constraints]:
                other = "the hard margin" if len(state.pieces.unbounded) else "the model's own constraints"
                parties = [repr(name) for name in own] + [other] * (len(own) < len(names))
                verdict = "hold together. Loosen or drop one" if len(parties) > 1 else "hold. Loosen or drop it"
                raise InfeasibleError(f"No point is feasible: {listed(parties)} cannot {verdict}.", names=tuple(own))

    def _trusted_statements(self, state: State) -> Iterator[TermsOnFeatures]:
        """The terms on features that reach every function that the kernel does. A factor may not."""
        problem, terms = state.problem, self.stated.terms
        if problem.is_linear:
            yield self.stated
            return
        # One feature for each distinct row reaches any scores at all.
        place = state.incumbent.space.identities(np.arange(problem.n))
        yield TermsOnFeatures(terms, LinearSpace(sparse.eye_array(place.max() + 1, format="csr")[place], PLAIN, False))
        if can_write_out(problem.kernel, problem.X) and not LinearSpace(problem.X, PLAIN).origin.any():
            constant = np.full((problem.n, 1), float(problem.kernel.power_series()[0] > 0))
            yield TermsOnFeatures(
                terms, LinearSpace(np.hstack([monomials(problem.kernel, problem.X), constant]), PLAIN, False)
            )
