"""Dual coordinate descent, for the linear kernel on wide sparse rows. A step touches one row's stored values.

One β cannot move alone under a fixed sum. So each group's excess over its sum is penalized instead, and its
offset is the multiplier of that augmented Lagrangian.

Sweeps soon tell which pieces are free. Where they settle their values slowly, conjugate gradients take turns with them.
"""

from collections.abc import Callable
from itertools import count

import numpy as np

from svm_qp.certificate import LinearSpace, Space
from svm_qp.methods.method import Goal, Guess, Review, estimated_gap
from svm_qp.methods.sparse_loops import descend, times_gram
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.support.arrays import Array, Matrix, squared_norms

PENALTY = 0.1  # times a typical squared row length. More would slow every step, and less the offsets.
MOST_PASSES = 3000  # over all pieces, or the same work on fewer
MANY_ACTIVE, PATIENCE = 3000, 30  # No other method could hold that many, so the work allowed is multiplied.
MOST_SWEEPS = 100  # between two looks at all the pieces
NEAR = 0.1  # A piece at its bound stays active while its residual is below this, and below the worst violation.
EXCESS_PRICE = 4  # What a unit of excess adds to the gap once it is repaired, in units of the residual.
MOST_TIGHTENINGS = 5  # Each asks a tenth of the gap before.
SWEEPS_BETWEEN = 3  # two runs of conjugate gradients
FEWEST_CG_STEPS, MOST_CG_STEPS, CG_GAIN = 20, 200, 30  # A run ends once it has divided the residual by the gain.
SETTLED = 3 / 4  # of the active pieces. Conjugate gradients need so many to be free, and a round that was slow.
DEPENDENT = 1e-9  # Along a direction with less curvature than this, the free rows cancel.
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
    active, work, tightenings, resting = np.flatnonzero(pieces.span), 0, 0, 0
    residual, gap, is_slow = pieces.target, np.inf, False
    for round_ in count():  # Every round adds to the work, which is limited.
        # A look costs about one pass, so the sweeps between two looks take about two. Early on, the active set
        # changes too fast for many.
        sweeps = min(max(2 * pieces.n // max(len(active), 1), 2), 5 * (1 + round_), MOST_SWEEPS)
        free = active[pieces.is_free(beta)[active]]
        may_be_independent = len(free) <= X.shape[1] or pieces.stiffness is not None
        is_settled = may_be_independent and len(free) > SETTLED * len(active)
        if is_slow and is_settled and round_ >= resting and not len(bounds):
            state = beta, unclipped, offsets, excess
            most = min(FEWEST_CG_STEPS * (1 + round_ // 8), MOST_CG_STEPS)
            steps, length = _move_free_pieces(pieces, X, free, residual, penalties, state, most)
            work += steps * len(free)
            if length > 1 / 2:
                sweeps = SWEEPS_BETWEEN
            else:  # The bounds spoiled the move, as they do where the free rows depend on one another.
                resting = round_ * 3 // 2
        descend(matrix, boxes, (beta, unclipped, offsets, excess), penalties, bounds, active, sweeps, round_)
        w = _clipped(unclipped, bounds)
        work += sweeps * len(active) + pieces.n

        residual = pieces.target - (X @ w + pieces.by_piece(offsets[:-1])) - pieces.give(beta)
        point = Point(beta.copy(), residual, w, offsets[:-1].copy())
        unit = pieces.unit_at(point.beta, point.offsets)
        gap, before = estimated_gap(pieces, beta, residual) + EXCESS_PRICE * unit * abs(excess[:-1]).sum(), gap
        gap /= abs((pieces.target - pieces.give(beta) / 2) @ beta + w @ (w / 2 - unclipped)) or np.finfo(float).tiny
        is_slow |= gap > before / 2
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


def _move_free_pieces(
    pieces: Pieces, X: Matrix, free: Array, residual: Array, penalties: Array, state: tuple[Array, ...], most: int
) -> tuple[int, float]:
    """Towards residuals of 0, with the others held. Gives the steps taken, and the share of the move that gained."""
    beta, w, offsets, excess = state
    free = free[np.argsort(X.indptr[free + 1] - X.indptr[free])]  # The processor foresees where equal rows end.
    some, rows, w_move, product = pieces.take(free), X[free], np.empty(len(w)), np.empty(len(free))

    def curved(move: Array) -> Array:
        times_gram(rows.data, rows.indices, rows.indptr, move, w_move, product)
        return product if some.stiffness is None else product + some.give(move)

    diagonal = squared_norms(rows) + some.ridge + penalties.max()
    move, offsets_move, steps = _conjugate_gradients(curved, diagonal, some, residual[free], -excess[:-1], most)
    move = some.clip(beta[free] + move) - beta[free]
    sums = np.append(some.by_group(move), 0)
    slope, curvature = move @ residual[free] - sums @ (penalties * excess), move @ curved(move) + penalties @ sums**2
    if not (slope > 0 and 0 < curvature < np.inf):
        return steps, 0.0
    length = min(slope / curvature, 1.0)
    beta[free] = some.clip(beta[free] + length * move)
    w += length * w_move
    excess += length * sums
    offsets[:-1] += length * offsets_move
    return steps, length


def _conjugate_gradients(
    curved: Callable[[Array], Array], diagonal: Array, pieces: Pieces, residual: Array, sums: Array, most: int
) -> tuple[Array, Array, int]:
    """The moves in β and in the offsets that leave little residual, whatever the boxes say, and the steps taken.

    The move in β has the given sums. Each step keeps those, and is scaled by the diagonal of `curved`.
    """
    E = pieces.membership()
    averaging = E.T / diagonal / np.maximum((1 / diagonal) @ E, np.finfo(float).tiny)[:, None]
    move = sums @ averaging
    residual, direction, size, goal = residual - curved(move), np.zeros(pieces.n), np.inf, 0.0
    for steps in count(1):
        centred = residual - pieces.by_piece(np.dot(averaging, residual))
        scaled = centred / diagonal
        size, before = np.dot(centred, scaled), size
        goal = goal or size / CG_GAIN**2
        if not size > goal or steps > most:
            break
        direction = scaled + (size / before) * direction
        change = curved(direction)
        if not (curvature := np.dot(direction, change)) > DEPENDENT * size:
            break
        length = size / curvature
        move += length * direction
        residual -= length * change
    return move, averaging @ residual, steps


def _clipped(w: Array, bounds: Array) -> Array:
    return np.clip(w, *bounds.T) if len(bounds) else w.copy()
