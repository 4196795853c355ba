"""A tube that ν may narrow all the way, to ε = 0.

The α's then need not use up their sums. Adding the rest to both pieces of a row would change nothing, but it could
drown their difference. So the problem is first solved with each row's two pieces joined into one.
"""

import numpy as np

from svm_qp.problem.pieces import Pieces, Point
from svm_qp.reductions.subproblem import Subproblem


def closed(subproblem: Subproblem) -> Subproblem:
    """The same rows in a tube of no width."""
    pieces, rows, is_gram = subproblem
    up = pieces.take(np.arange(0, pieces.n, 2))
    joined = Pieces(up.target, pieces.low[1::2], up.high, up.group, np.zeros(1), unit=pieces.unit)
    return Subproblem(joined, np.ascontiguousarray(rows[::2, ::2]) if is_gram else rows[::2], is_gram)


def opened(pieces: Pieces, point: Point) -> Point | None:
    """The original's optimum from that of the closed tube, or None if the sums would not allow it."""
    assert point.offsets is not None
    beta = pieces.clip(point.beta.repeat(2))
    if np.array_equal(pieces.sums_at(beta), pieces.sums):
        return None
    return Point(beta, point.residual.repeat(2), point.w, point.offsets.repeat(2))
