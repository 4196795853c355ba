"""From a nearly optimal point to an exact one: α is 0 or C off the margin, and the rest solve the KKT equations."""

import numpy as np

from svm_qp.solving.equations import Equations
from svm_qp.solving.search import Point
from svm_qp.support.arrays import Array

LIFT = 1e-13  # Free rows aim this far beyond their margin, so that rounding leaves their ξ at zero.
SETTLED = 1e-9  # A KKT condition that fails by less than this is left alone.


def snapped(point: Point, penalties: Array) -> Array:
    """α moved to a bound wherever it is nearer to that bound than the row is to its margin."""
    alpha, beyond = np.clip(point.alpha, 0, penalties), point.margins - 1
    scale = np.minimum(penalties, alpha.max())
    return np.where(alpha <= scale * beyond, 0, np.where(penalties - alpha <= -scale * beyond, penalties, alpha))


def refine(
    equations: Equations, y: Array, penalties: Array, point: Point, lift: float = LIFT, total: float = 0.0
) -> tuple[Point, bool]:
    """Steps of an active-set method on β = αy, whose sum is held at `total`. Also says whether they settled."""
    low, high = np.minimum(y * penalties, 0), np.maximum(y * penalties, 0)
    beta = y * snapped(point, penalties)
    w = np.zeros(equations.width) if point.w is None else point.w.copy()
    free, aim, b = (low < beta) & (beta < high), y * (1 + lift), 0.0

    settled = False
    for _ in range(int(np.clip((1e8 / (1 + free.sum()) ** 2), 12, 100))):
        if not free.any():  # one row has to fix b, and to take up any imbalance
            w += equations.drift(beta, w)
            wish = aim - equations.scores(beta, w)
            rises = total >= beta.sum() and (beta < high).any()
            free[np.argmax(np.where(beta < high, wish, -np.inf) if rises else np.where(beta > low, -wish, -np.inf))] = (
                True
            )
        rows = np.flatnonzero(free)
        scale = np.minimum(penalties[rows], abs(beta).max() or 1 / (equations.scale or 1))
        # The small diagonal turns a dependent set of rows into a long step towards the nearest bound.
        step, blocked = equations.refactor(rows, 1e-11 / scale), rows[:0]
        for sweep in range(6):
            residual = (aim - equations.scores(beta, w))[rows]
            b = residual.mean()
            if sweep >= 2 and abs(residual - b).max() < 1e-14:
                break
            # Late sweeps leave w to itself, since the rounding in Σβx would only disturb the margins again.
            drift = equations.drift(beta, w) if sweep < 4 else np.zeros_like(w)
            move, w_move = step(residual - b, total - beta.sum(), drift)
            room = np.where(move > 0, high[rows], low[rows]) - beta[rows]
            reach = (abs(room) + 1e-13 * scale) / abs(move)
            length = min(reach.min(), 1)
            beta[rows] = np.clip(beta[rows] + length * move, low[rows], high[rows])
            w += length * w_move
            if length < 1:
                hit = (abs(room - length * move) <= 2e-13 * scale) | (reach == length)
                blocked = rows[hit]
                beta[blocked] = np.where(move[hit] > 0, high[blocked], low[blocked])
                break
        if len(blocked):
            free[blocked] = False
            continue
        wish = aim - equations.scores(beta, w) - b
        violation = np.where(free, 0, np.where(beta == low, wish, -wish))
        if not violation.max() > lift / 2 + max(1e-12, 4 * abs(wish[rows]).max()):
            settled = abs(wish[rows]).max() < 1e-5
            break
        free |= violation > violation.max() / 4

    alpha = abs(beta)
    crumbs = 1e-13 * np.minimum(penalties, alpha.max())
    crumbs *= crumbs * equations.scale < 1e-12 + 1e300 * equations.width  # a crumb on a long row still moves f
    alpha = np.where(alpha <= crumbs, 0, np.where(penalties - alpha <= crumbs, penalties, alpha))
    return Point(alpha, y * (equations.scores(beta, w) + b), w if equations.width else None), settled
