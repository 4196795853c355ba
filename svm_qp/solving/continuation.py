"""Solve a problem for ascending values of C, each from the solution before."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from svm_qp.certificate import KernelSpace, Space, space_of
from svm_qp.certificate.choose_space import prefers_monomials
from svm_qp.problem import Problem
from svm_qp.problem.hinge import point_of
from svm_qp.problem.pieces import Point
from svm_qp.solution import Solution
from svm_qp.solving.plan import Request
from svm_qp.solving.run import solve
from svm_qp.solving.state import State
from svm_qp.solving.steps import SMO
from svm_qp.support.clock import Clock
from svm_qp.support.threads import cores

BATCH = 32  # solutions whose certificates share one pass over the kernel
WARM_RATIO = 10  # After a larger step in C, a cold start is quicker.


def solve_ascending(problems: list[Problem], tol: float, clock: Clock, progress: bool) -> list[Solution]:
    solutions: list[Solution] = []
    with cores.held():
        for _, group in groupby(problems, prefers_monomials):
            waiting = list(group)
            space = space_of(waiting[0])
            while waiting:
                states = (State.of(problem, tol, clock, progress, space) for problem in waiting[:BATCH])
                for state in _prepared(states, space, solutions[-1] if solutions else None):
                    solutions.append(solve(state, Request(form=None)))
                    del waiting[0]
    return solutions


def _prepared(states: Iterator[State], space: Space, last: Solution | None) -> list[State]:
    """The next one or more states to solve, each with a start.

    With a kernel, SMO first solves as many in a row as it can, so that their certificates can share the kernel work.
    """
    first = next(states)
    if last is not None:
        point = point_of(last.problem.y, last.alpha, last.margins, last._explicit_w)
        first.point = _scaled(point, last.problem, first)
    if not isinstance(space, KernelSpace) or not _solve_by_smo(first):
        return [first]
    solved = [first]
    for state in states:
        state.point = _scaled(solved[-1].point, solved[-1].problem, state)
        if not _solve_by_smo(state):
            break
        solved.append(state)

    points = [state.point for state in solved if state.point]
    space.cache_scores([point.beta for point in points])
    for state, point in zip(solved, points, strict=True):
        with state.working():
            state.route.add(SMO, "on the dual, along a path")
            state.point = state.incumbent.offer(point, SMO)
    return solved


def _solve_by_smo(state: State) -> bool:
    """Replace the state's point by SMO's answer, with every residual up to date. False if there is none."""
    from svm_qp.methods import smo

    if len(state.pieces.unbounded):  # It may be infeasible, which the planned steps find out.
        return False
    with state.working():
        method = smo.SMO(state.pieces, state.space, state.goal, state.point)
        beta, gradient = method.beta.copy(), method.gradient.copy()
        if not method.attempt(0):
            return False
        method.update(np.arange(method.n), beta, gradient)
        state.point = method.point()
    return True


def _scaled(point: Point | None, before: Problem, after: State) -> Point | None:
    """β in proportion to the new C, which keeps it feasible and scales the scores alike."""
    assert point is not None
    pieces, ratio = after.pieces, after.problem.C / before.C
    is_capped = (abs(point.beta) >= before.penalties) & (before.weights > 0)
    if len(pieces.unbounded) or not is_capped.any():  # C no longer matters
        return point
    if ratio > WARM_RATIO:
        return None
    beta = np.where(is_capped, np.where(point.beta > 0, pieces.high, pieces.low), ratio * point.beta)
    return Point(beta, pieces.target - ratio * (pieces.target - point.residual), point.w)
