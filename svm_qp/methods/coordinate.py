"""Dual coordinate descent, for the linear kernel on wide sparse rows. A step touches one row's stored values.

One β cannot move alone under a fixed sum. So each group's excess over its sum is penalized instead, and its
offset is the multiplier of that augmented Lagrangian.
"""

from itertools import count

import numpy as np

from svm_qp.certificate import LinearSpace, Space
from svm_qp.methods.loops import descend
from svm_qp.methods.method import Goal, Guess, Review, estimated_gap
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.support.arrays import Array, squared_norms

PENALTY = 0.1  # times a typical squared row length. More would slow every step, and less the offsets.
MOST_PASSES = 3000  # over all pieces, or the same work on fewer
MANY_ACTIVE, PATIENCE = 3000, 30  # No other method could hold that many, so the work allowed is multiplied.
MOST_SWEEPS = 100  # between two looks at all the pieces
NEAR = 0.1  # A piece at its bound stays active while its residual is below this, and below the worst violation.
EXCESS_PRICE = 4  # What a unit of excess adds to the gap once it is repaired, in units of the residual.
MOST_TIGHTENINGS = 5  # Each asks a tenth of the gap before.
NO_BOUNDS = np.empty((0, 2))


def coordinate_descent(
    pieces: Pieces, space: Space, goal: Goal, start: Point | None, review: Review, bounds: Array = NO_BOUNDS
) -> Guess:
    """With `bounds`, a line of two for each column, w is Σβx clipped to those."""
    assert isinstance(space, LinearSpace)
    X, groups = space.features, len(pieces.sums)
    lengths, beta = squared_norms(X), np.zeros(pieces.n) if start is None else start.beta.copy()
    unclipped = beta @ X
    # These have one more entry, which stays 0, for the pieces in no group.
    offsets, excess = np.zeros(groups + 1), np.append(pieces.by_group(beta) - pieces.sums, 0)
    penalties = np.append(np.full(groups, PENALTY * np.median(lengths[lengths > 0]) if lengths.any() else 1.0), 0)
    if start is not None:
        offsets[:-1] = pieces.by_group(
            pieces.target - start.residual - pieces.give(beta) - X @ _clipped(unclipped, bounds)
        )
        offsets[:-1] /= pieces.by_group(np.ones(pieces.n))

    matrix = X.data, X.indices, X.indptr, lengths
    boxes = pieces.target, pieces.low, pieces.high, pieces.ridge, pieces.group
    active, work, tightenings = np.flatnonzero(pieces.span), 0, 0
    for round_ in count():  # Every round adds to the work, which is limited.
        # A look costs about one pass, so the sweeps between two looks take about two. Early on, the active set
        # changes too fast for many.
        sweeps = min(max(2 * pieces.n // max(len(active), 1), 2), 5 * (1 + round_), MOST_SWEEPS)
        descend(matrix, boxes, (beta, unclipped, offsets, excess), penalties, bounds, active, sweeps, round_)
        w = _clipped(unclipped, bounds)
        work += sweeps * len(active) + pieces.n

        residual = pieces.target - (X @ w + pieces.by_piece(offsets[:-1])) - pieces.give(beta)
        point = Point(beta.copy(), residual, w, offsets[:-1].copy())
        unit = pieces.unit_at(point.beta, point.offsets)
        gap = estimated_gap(pieces, beta, residual) + EXCESS_PRICE * unit * abs(excess[:-1]).sum()
        gap /= abs((pieces.target - pieces.give(beta) / 2) @ beta + w @ (w / 2 - unclipped)) or np.finfo(float).tiny
        goal.bar.show("coordinate descent", gap)
        allowed = MOST_PASSES * pieces.n * (PATIENCE if len(active) >= MANY_ACTIVE else 1)
        has_stalled = work > allowed or goal.clock.expired
        if gap < goal.tol / 2 / 10**tightenings or has_stalled:
            tightenings += 1
            if review(point) is None:
                return Guess(point, is_close=not has_stalled)
            if has_stalled or tightenings == MOST_TIGHTENINGS:
                break
        violation = pieces.violation(beta, residual)
        is_near = abs(residual) < min(violation.max(), NEAR * unit)
        active = np.flatnonzero((violation > 0) | (is_near & (pieces.span > 0)))
    return Guess(point, is_close=False)


def _clipped(w: Array, bounds: Array) -> Array:
    return np.clip(w, *bounds.T) if len(bounds) else w.copy()
