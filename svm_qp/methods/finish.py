"""The last stage of SMO: solve exactly for the pieces with least slack, with all others held where they are."""

from dataclasses import replace

import numpy as np

from svm_qp.kernels import RBF, Laplacian
from svm_qp.methods.active_set import active_set
from svm_qp.methods.block import BlockDual
from svm_qp.methods.homotopy import Homotopy
from svm_qp.problem.pieces import Point
from svm_qp.reductions.condition import anchored
from svm_qp.reductions.subproblem import Subproblem
from svm_qp.support.arrays import Array, smallest

# Pieces at a bound take part if their slack is below a reach, but never fewer or more than these.
FEWEST_SPARE, MOST_SPARE, MOST_SPARE_FOR_PIVOTS = 20, 200, 500
REACH, REACH_IN_VIOLATIONS = 5e-3, 1.5
PIVOTING_ROUNDS = 8


def finish_by_factoring(dual: BlockDual, lift: float) -> None:
    """From a near point. It takes any degeneracy, but may factor anew for each piece that changes its bound."""
    chosen = _least_slack(dual, REACH, MOST_SPARE)
    subproblem = _with_others_held(dual, chosen)
    dual.beta[chosen] = active_set(subproblem, Point(dual.beta[chosen], np.zeros(len(chosen))), lift).point.beta


def finish_by_pivoting(dual: BlockDual, lift: float, tolerance: float) -> bool:
    """From a rough point, on one factor. Says whether that left no piece a violation above the tolerance."""
    for _ in range(PIVOTING_ROUNDS):
        dual.catch_up()
        before = dual.beta.copy(), dual.gradient.copy()
        chosen = _least_slack(dual, REACH_IN_VIOLATIONS * dual.violation, MOST_SPARE_FOR_PIVOTS)
        pieces, K, _ = _with_others_held(dual, chosen)
        aimed = replace(pieces, target=pieces.target + lift * dual.unit * pieces.side)
        if dual.clock.expired or not (homotopy := Homotopy(aimed, K, dual.beta[chosen], dual.offsets)).settle():
            return False
        dual.beta[chosen], dual.behind = homotopy.beta, before
        dual.catch_up()
        if np.delete(dual.slack, chosen).min(initial=0) >= -tolerance * dual.unit:
            return True
    return False


def _least_slack(dual: BlockDual, reach: float, most_spare: int) -> Array:
    """The free pieces, some others, and at least one of each group."""
    spare = int(np.count_nonzero(dual.slack < reach * dual.unit)) - dual.free
    chosen = smallest(dual.slack, dual.free + min(max(spare, FEWEST_SPARE), most_spare))
    for group in np.flatnonzero(dual.pieces.take(chosen).by_group(np.ones(len(chosen))) == 0):
        chosen = np.append(chosen, np.where(dual.pieces.group == group, dual.slack, np.inf).argmin())
    return np.sort(chosen)


def _with_others_held(dual: BlockDual, chosen: Array) -> Subproblem:
    """These pieces in float64. The others become part of their targets and of the sums."""
    dual.recompute(chosen)
    beta, some, gram = dual.beta[chosen], dual.pieces.take(chosen), dual.exact
    K = gram.matrix(dual.place[chosen], dual.place[chosen])
    if dual.space.is_centred and not (isinstance(dual.space.kernel, RBF | Laplacian) and gram.level == 0):
        anchored(K, some.membership().sum(axis=1))
    sums = dual.pieces.sums - (dual.pieces.by_group(dual.beta) - some.by_group(beta))
    target = dual.gradient[chosen] + K @ beta + some.give(beta)
    return Subproblem(replace(some, target=target, sums=sums, unit=dual.unit), K, is_gram=True)
