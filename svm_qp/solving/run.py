"""The one loop that every solve goes through."""

from collections.abc import Iterable

from svm_qp.certificate import LinearSpace
from svm_qp.errors import NotCertifiedError
from svm_qp.solution import Solution
from svm_qp.solving.failure import failure_message
from svm_qp.solving.outcome import best_solution
from svm_qp.solving.plan import AUTO, Request, Shape, plan
from svm_qp.solving.state import State
from svm_qp.solving.steps import SMO, Step
from svm_qp.support.arrays import is_sparse


def solve(state: State, request: Request) -> Solution:
    """A certified solution, or NotCertifiedError."""
    return run(plan(shape_of(state), request), state, advice_on(request))


def advice_on(request: Request) -> str:
    is_named = request.solver not in (AUTO, SMO)
    return f'{request.solver} did not get there. Try solver="auto", which has other routes.' if is_named else ""


def run(steps: Iterable[Step], state: State, advice: str = "") -> Solution:
    with state.working():
        for step in steps:
            if state.incumbent.is_certified:
                break
            state.route.begin_step()
            step.run(state)
            if state.goal.clock.expired:
                break
        solution = best_solution(state)
        if not solution.certificate.holds:
            raise NotCertifiedError(failure_message(state, solution, advice), solution)
        return solution


def shape_of(state: State) -> Shape:
    rows = state.space.rows
    columns = rows.shape[1] if isinstance(state.space, LinearSpace) else None
    pieces = state.pieces
    traits = len(pieces.unbounded) > 0, pieces.stiffness is not None, pieces.can_meet_targets
    lines = 0 if state.constraints is None else state.constraints.stated.m
    return Shape(state.problem.n, columns, is_sparse(rows), *traits, lines)
