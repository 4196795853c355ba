"""From any β to one that the dual allows."""

import math
from dataclasses import replace

import numpy as np

from svm_qp.certificate.products import exact_sum
from svm_qp.problem.constraints import Constraints
from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import EPS, Array, fill

NEGLIGIBLE_EXCESS = 1e-14  # of Σ|β|. The bound allows for so small a miss of a sum, and β is left as it is.
MOST_DRIFT = 1e-11  # The allowance is a share of every β, so the entries that could close a miss need ample room.


def repaired(pieces: Pieces, beta: Array) -> tuple[Array, float]:
    """β inside its boxes and at its sums, and the relative change in β that would make those sums exact."""
    beta, drift = pieces.clip(beta), 0.0
    for group, total in enumerate(pieces.sums_at(beta)):
        members = pieces.members(group)
        beta[members], own_drift = _at_sum(beta[members], pieces.low[members], pieces.high[members], total)
        drift = max(drift, own_drift)
    return beta, drift


def repaired_multipliers(pieces: Pieces, constraints: Constraints, multipliers: Array) -> tuple[Array, Pieces, Array]:
    """λ inside its boxes, the pieces with the sums that it leaves to them, and the rounding in those.

    λ shrinks if the rows' boxes could not meet those sums.
    """
    multipliers = np.maximum(multipliers, constraints.low)
    taken = multipliers @ constraints.coupling
    error = (np.count_nonzero(multipliers) + 2) * EPS * (abs(multipliers) @ abs(constraints.coupling))
    if not error.any():
        return multipliers, pieces, error
    error += EPS * abs(pieces.sums)
    ends = np.where(taken > 0, pieces.by_group(pieces.low), pieces.by_group(pieces.high))
    room = abs(ends - pieces.sums) * (1 - NEGLIGIBLE_EXCESS)
    share = min(1.0, float(np.nanmin(room / (abs(taken) + 2 * error))))
    return share * multipliers, replace(pieces, sums=pieces.sums - share * taken, sums_are_limits=False), error


def _at_sum(beta: Array, low: Array, high: Array, total: float) -> tuple[Array, float]:
    """Only entries that are away from 0 move, each by a share of itself, unless those have too little room."""
    excess, room = _excess(beta, low, high, total)
    if NEGLIGIBLE_EXCESS * abs(beta).sum() < abs(excess) <= room.sum():
        beta = np.clip(beta - room * (excess / room.sum()), low, high)
        excess, room = _excess(beta, low, high, total)
    if abs(excess) > MOST_DRIFT * room.sum():  # The first entries go to their far bounds, just past the sum.
        far, needed = low if excess > 0 else high, abs(excess) + 4 * EPS * (abs(beta).sum() + abs(total))
        filled = fill(abs(far - beta), needed)
        beta = np.where(filled == abs(far - beta), far, np.clip(beta - np.sign(excess) * filled, low, high))
        excess, room = _excess(beta, low, high, total)
    return beta, 0.0 if excess == 0 else 1.005 * abs(excess) / room.sum() if abs(excess) <= room.sum() else math.inf


def _excess(beta: Array, low: Array, high: Array, total: float) -> tuple[float, Array]:
    """Σβ − total, rounded once, and how far each entry may move against it.

    Shrinking the entries that have the excess's sign never leaves the boxes. Where they are too few, the others grow.
    """
    used = beta[beta != 0]
    excess = exact_sum(used, -total) if abs(used).sum() < math.inf else math.nan
    shrinking = np.maximum(np.sign(excess) * beta, 0)
    if not abs(excess) > shrinking.sum():
        return excess, shrinking
    return excess, np.minimum(abs(beta), abs((low if excess > 0 else high) - beta))
