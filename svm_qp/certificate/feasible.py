"""From any β to one that the dual allows."""

import math

import numpy as np

from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import EPS, Array

NEGLIGIBLE_EXCESS = 1e-14  # of Σ|β|. The bound allows for so small a miss of a sum, and β is left as it is.


def repaired(pieces: Pieces, beta: Array) -> tuple[Array, float]:
    """β inside its boxes and at its sums, and the relative change in β that would make those sums exact."""
    beta, drift = pieces.clip(beta), 0.0
    for group, total in enumerate(pieces.sums_at(beta)):
        members = pieces.members(group)
        beta[members], own_drift = _at_sum(beta[members], pieces.low[members], pieces.high[members], total)
        drift = max(drift, own_drift)
    return beta, drift


def _at_sum(beta: Array, low: Array, high: Array, total: float) -> tuple[Array, float]:
    """Shrinking the entries that have the excess's sign never leaves the boxes, so that is the way to a sum."""
    excess, heavy, size = _excess(beta, total)
    if NEGLIGIBLE_EXCESS * size < abs(excess) <= heavy:
        is_heavy = np.sign(excess) * beta > 0
        beta = np.where(is_heavy, beta * (abs(total - beta[~is_heavy].sum()) / heavy), beta)
        excess, heavy, size = _excess(beta, total)
    if abs(excess) > heavy:  # Too few are left to shrink, so all move towards their far bounds, just past the sum.
        needed = abs(excess) + 4 * EPS * (size + abs(total))
        far = low if excess > 0 else high
        room = np.clip(far - beta, -needed, needed)
        beta = np.clip(beta + room * (needed / abs(room.sum())), low, high) if abs(room.sum()) >= needed else far
        excess, heavy, size = _excess(beta, total)
    return beta, 0.0 if excess == 0 else 1.005 * abs(excess) / heavy if abs(excess) <= heavy else math.inf


def _excess(beta: Array, total: float) -> tuple[float, float, float]:
    """Σβ − total, rounded once. Then Σ|β| over the entries with its sign, and over all."""
    used = beta[beta != 0]
    size = float(abs(used).sum())
    excess = math.fsum([*used.tolist(), -total]) if size < math.inf else math.nan
    return excess, float(np.maximum(np.sign(excess) * used, 0).sum()), size
