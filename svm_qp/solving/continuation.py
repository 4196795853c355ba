"""Solve a problem for ascending values of C or ν. Along C, each starts from the solution before."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from svm_qp.certificate import KernelSpace, Space, space_of
from svm_qp.certificate.choose_space import prefers_monomials
from svm_qp.problem import BaseProblem
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.solution import Solution
from svm_qp.solving.plan import Request
from svm_qp.solving.run import solve
from svm_qp.solving.state import State
from svm_qp.solving.steps import SMO
from svm_qp.support.clock import Clock
from svm_qp.support.progress import Progress

BATCH = 32  # solutions whose certificates share one pass over the kernel
WARM_RATIO = 10  # After a larger step in C, a cold start is quicker.


def solve_ascending(
    problems: Sequence[BaseProblem],
    tol: float,
    clock: Callable[[], Clock],
    progress: Callable[[int], Progress] = lambda number: False,
    space_for: Callable[[BaseProblem], Space] = space_of,
) -> Iterator[Solution]:
    """Each solution as it is certified. Each solve asks for its `clock`, and for its `progress` by its number."""
    last = None
    for _, group in groupby(range(len(problems)), lambda number: prefers_monomials(problems[number])):
        waiting = list(group)
        space = space_for(problems[waiting[0]])
        while waiting:
            states = (State.of(problems[number], tol, clock(), progress(number), space) for number in waiting[:BATCH])
            for state in _prepared(states, space, last):
                yield (last := solve(state, Request(form=None)))
                del waiting[0]


def _prepared(states: Iterator[State], space: Space, last: Solution | None) -> list[State]:
    """The next one or more states to solve, each with a start.

    With a kernel, SMO first solves as many in a row as it can, so that their certificates can share the kernel work.
    """
    first = next(states)
    if last is not None:
        pieces = last.problem._pieces()
        first.point = _scaled(last.problem._layout.point(pieces, last._answer, last._explicit_w), pieces, first.pieces)
    if not isinstance(space, KernelSpace) or not (method := _solve_by_smo(first, None)):
        return [first]
    solved, stalled = [first], []
    for state in states:
        state.point = _scaled(solved[-1].point, solved[-1].pieces, state.pieces)
        if state.point is not solved[-1].point and not (method := _solve_by_smo(state, method)):
            stalled.append(state)
            break
        solved.append(state)

    points = [state.point for state in solved if state.point]
    space.cache_scores([space.by_row(point.beta) for point in points])
    for state, point in zip(solved, points, strict=True):
        with state.working():
            state.route.add(SMO, "on the dual, along a path")
            state.point = state.incumbent.offer(point, SMO)
    return solved + stalled


def _solve_by_smo(state: State, earlier: Any) -> Any:
    """Replace the state's point by SMO's answer, with every residual up to date. Gives the method, if it
    found one, for the next solve to take its block from."""
    from svm_qp.methods import smo

    if len(state.pieces.unbounded):  # It may be infeasible, which the planned steps find out.
        return None
    with state.working():
        method = smo.SMO(state.pieces, state.space, state.goal, state.point, on_a_path=True)
        if earlier is not None:
            method.take_block_of(earlier)
        if not method.attempt(0):
            return None
        method.make_exact()
        state.point = method.point()
    return method


def _scaled(point: Point | None, before: Pieces, after: Pieces) -> Point | None:
    """β in proportion to the new C, which keeps it feasible and scales the scores alike."""
    assert point is not None and point.offsets is not None
    if after.stiffness is not None:  # β has no cap, so it stays, and only its give changes.
        return point._replace(residual=point.residual + before.give(point.beta) - after.give(point.beta))
    is_capped = (point.beta != 0) & ~before.is_free(point.beta)
    if not after.sums.any() and (len(after.unbounded) or not is_capped.any()):  # C no longer matters
        return point
    ratio = after.span.max() / before.span.max()
    if not 1 < ratio <= WARM_RATIO or not np.allclose(after.sums, ratio * before.sums, atol=0):
        return None
    beta = np.where(is_capped, np.where(point.beta > 0, after.high, after.low), ratio * point.beta)
    return Point(beta, after.target - ratio * (after.target - point.residual), point.w, ratio * point.offsets)
