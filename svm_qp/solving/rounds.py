"""The loop over pools: solve one, look at all the pieces, and split the pool if some of them disagree with it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from svm_qp.methods import costs
from svm_qp.methods.active_set import LIFT, active_set
from svm_qp.problem.pieces import Point
from svm_qp.reductions.border import CoupledPieces, Stated
from svm_qp.reductions.pool import FREE_RESIDUAL, Pool
from svm_qp.reductions.subproblem import Subproblem
from svm_qp.solving.model_answer import ModelAnswer
from svm_qp.solving.separability import require_separable
from svm_qp.solving.state import State

MOST_ROUNDS = 60  # A split may also pool pieces again, so nothing else would end a cycle.
MOST_FAILED_WORK = 5e8  # Pools that fail may yet split into one that does not, and get about half a second for that.
TIDYING_ROUNDS = 2  # Once certified, more rounds only tidy pieces that barely disagree.
REFINED_RESIDUAL = 1e-9  # After refinement, a KKT condition that fails by less than this is left alone.


class PoolOptimum(NamedTuple):
    point: Point  # a solution of the pool, on all the pieces
    accuracy: float  # of its residuals


# Solves a pool, and offers what it finds to the incumbent. It is not resumed if what it yields splits the pool.
SolvePool: TypeAlias = Callable[[State, Pool], Iterator[PoolOptimum]]


def current_pool(state: State) -> Pool:
    """The pool that an earlier step left, or else one around the latest guess, or else all the pieces."""
    if state.pool is None and state.point is None:
        state.pool = Pool.whole(state.pieces, state.space)
    elif state.pool is None:
        state.pool = Pool.around(state.pieces, state.space, state.point)  # type: ignore[arg-type]
    return state.pool


def solve_in_rounds(state: State, solve_pool: SolvePool) -> None:
    pool, certified_rounds, failures, bounds = current_pool(state), 0, [], state.incumbent.lower_bounds
    for _ in range(MOST_ROUNDS):
        if state.point is not None:
            state.route.add("pooled to", f"{pool.pieces.n // pool.space.per_row:,} rows")
        if len(pool.pieces.unbounded):
            require_separable(state.problem, pool.kept)
        finer, earlier = None, len(bounds)
        for point, accuracy in solve_pool(state, pool):
            if finer := pool if state.take_in(point) else pool.split(point, accuracy):
                break
        certified_rounds += state.incumbent.is_certified
        if _has_failed(bounds[earlier:], bounds[:earlier], pool):
            failures.append(costs.round_cost(pool.pieces.n, min(pool.subproblem.rows.shape), state.space.rows.size))
        is_hopeless = len(failures) > 1 and sum(failures) > MOST_FAILED_WORK
        if finer is None or state.goal.clock.expired or certified_rounds > TIDYING_ROUNDS or is_hopeless:
            return
        state.pool = pool = finer


def _has_failed(latest: list[float], earlier: list[float], pool: Pool) -> bool:
    """A split does not lower a pool's optimum. If its bound is lost all the same, rounding has beaten the solver."""
    best = max([*earlier, 0.0 if pool.pieces.allows_zero else -np.inf])
    return max(latest, default=np.inf) < best - abs(best) / 2


def offer_refined(
    state: State, stated: Stated, raw: Point, solver: str, answer: ModelAnswer | None = None
) -> Iterator[PoolOptimum]:
    """Offer versions of a pool's raw solution until one certifies."""
    state.route.add("refined")
    for on_pool, solves_the_pool in _versions(stated.subproblem, raw, state.goal.tol):
        on_all = state.incumbent.offer(stated.on_all_pieces(on_pool), solver, answer)
        if solves_the_pool and np.isfinite(on_all.residual).all():
            residual = stated.pool.at_own_offsets(on_all.residual, on_pool.residual)
            accuracy = FREE_RESIDUAL if state.incumbent.is_certified else REFINED_RESIDUAL
            yield PoolOptimum(on_all._replace(residual=residual), accuracy)
        if state.is_over:
            return


def _versions(subproblem: Subproblem, raw: Point, tol: float) -> Iterator[tuple[Point, bool]]:
    """Ever more cautious versions of a raw point, and whether each can be trusted to solve the subproblem."""
    affordable = tol / 8  # Growing the function by this share adds a quarter of tol to the gap.
    start = raw
    if isinstance(subproblem.pieces, CoupledPieces):  # A price is the least of its constraint's multipliers.
        least, has_settled = active_set(subproblem._replace(pieces=subproblem.pieces.loosened()), raw)
        start = least if has_settled else raw
    refined, has_settled = active_set(subproblem, start, min(LIFT, affordable))
    yield refined, has_settled
    if has_settled:  # A long box magnifies any rounding that leaves a free piece on its costly side.
        yield active_set(subproblem, refined, affordable)
    if raw.w is not None:  # Refinement can lose w's digits to the cancellation in Σβx, and still improve β.
        raw = raw._replace(w=raw.w * (1 + affordable))
        yield raw._replace(beta=refined.beta), False
    yield raw._replace(beta=subproblem.pieces.snapped(raw)), True
