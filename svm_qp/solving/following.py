"""What the exact path and leave-one-out share: a homotopy that starts at a solution, and the check on its points."""

from typing import NamedTuple

import numpy as np

from svm_qp.certificate import Space
from svm_qp.certificate.offsets import best_offsets
from svm_qp.methods.homotopy import HOMOTOPY, Homotopy
from svm_qp.methods.method import FAR_BOUND, estimated_gap
from svm_qp.problem import BaseProblem
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.reductions.aggregate import Aggregation
from svm_qp.reductions.condition import anchored
from svm_qp.solution import Solution
from svm_qp.solving.plan import Request
from svm_qp.solving.run import solve
from svm_qp.solving.state import State
from svm_qp.support.arrays import Array
from svm_qp.support.clock import Clock
from svm_qp.support.memory import require_memory

FRESH_STARTS = 20  # Ties can take more pivots than one factor allows.
NO_COST = 1e-13  # of an ordinary cost: what rounding leaves of an optimum of 0


class Measured(NamedTuple):
    offsets: Array
    residual: Array
    violation: float  # in units
    is_optimal: bool


def merged_pieces(pieces: Pieces, space: Space) -> Aggregation:
    """Those with weight. Copies of a row would tie at every step, so they become one, unless a square parts them."""
    used = np.flatnonzero(pieces.span)
    return Aggregation(pieces, used, space.identities(used) if pieces.stiffness is None else None)


def beta_of(solution: Solution) -> Array:
    return solution.problem._layout.beta(solution._answer.alpha)


def semidefinite_gram(space: Space, place: Array, copies: int, what: str) -> Array:
    """With room for so many `copies` of it."""
    require_memory(8 * copies * len(place) ** 2, what, "Use fewer rows.")
    K = space.gram().matrix(place, place)
    if space.is_centred:
        anchored(K)
    return K


def at_the_optimum(pieces: Pieces, K: Array, beta: Array, is_basic: Array | None = None) -> Homotopy | None:
    """A homotopy that starts at the exact optimum near this β, if it gets there."""
    was_settled = False
    for _ in range(FRESH_STARTS):
        homotopy = Homotopy(
            pieces, K, beta, _offsets(pieces, beta, pieces.target - K @ beta - pieces.give(beta)), is_basic
        )
        has_settled = homotopy.settle()
        if has_settled and (homotopy.is_fresh or was_settled):
            return homotopy
        beta, is_basic, was_settled = homotopy.beta, homotopy.is_basic if has_settled else None, has_settled
    return None


def measured(pieces: Pieces, beta: Array, scores: Array, tol: float, error: float = 0.0) -> Measured:
    """Whether β's duality gap and its worst violation are both within tol, given Kβ to within an error.

    It takes a tenth of a certificate's time, since it neither repairs β nor bounds its own rounding.
    """
    gradient = pieces.target - scores - pieces.give(beta)
    offsets = _offsets(pieces, beta, gradient)
    residual = gradient - pieces.by_piece(offsets)
    imbalance = abs(pieces.by_group(beta) - pieces.sums_at(beta)) @ (abs(offsets) + pieces.unit)
    gap = estimated_gap(pieces, beta, residual) + imbalance
    if error and pieces.stiffness is None:
        gap += error * min(pieces.span[abs(residual) <= error].sum(), FAR_BOUND * abs(beta).sum())
    size = abs(beta @ (pieces.target + gradient)) / 2
    is_closed = gap <= tol * size or (pieces.may_cost_nothing and gap + size <= NO_COST * pieces.ordinary_cost)
    violation = float(pieces.violation(beta, residual).max()) / pieces.unit
    return Measured(offsets, residual, violation, bool(is_closed and violation <= tol))


def solve_from(beta: Array | None, problem: BaseProblem, space: Space, tol: float, clock: Clock) -> Solution:
    """Certify a homotopy's β. If there is none, or it fails, the usual steps take over."""
    state = State.of(problem, tol, clock, False, space)
    if beta is not None:
        with state.working():
            state.route.add(HOMOTOPY)
            state.incumbent.offer(Point(beta, np.zeros(len(beta))), HOMOTOPY)
    return solve(state, Request(form=None))


def _offsets(pieces: Pieces, beta: Array, gradient: Array) -> Array:
    """Free pieces fix them. Otherwise they are the middle of their range, as in any solution."""
    is_free = pieces.is_free(beta)
    if (counts := pieces.by_group(is_free)).all():
        return pieces.by_group(gradient * is_free) / counts
    return np.mean(best_offsets(pieces, gradient + pieces.give(beta)), axis=0)
