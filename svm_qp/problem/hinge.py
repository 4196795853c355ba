"""The soft-margin problem as pieces, and the way back.

Each row is one piece, with β = αy: its target is y, its box is y·[0, C], and all are in one group with Σβ = 0.
The offset is b, and the residual is y(1 − margin).
"""

import numpy as np

from svm_qp.kernels import Linear
from svm_qp.kernels.given import Semidefinite
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.problem.problem import Problem
from svm_qp.support.arrays import Array, Matrix


def pieces_of(problem: Problem) -> Pieces:
    bound = problem.y * problem.penalties
    return Pieces(problem.y, np.minimum(bound, 0), np.maximum(bound, 0), np.zeros(problem.n, np.int8), np.zeros(1))


def problem_of(pieces: Pieces, rows: Matrix, is_gram: bool = False) -> Problem:
    """The problem that has these pieces, so that a reduced problem is still the textbook's."""
    kernel = Semidefinite() if is_gram else Linear()
    if len(pieces.unbounded):
        return Problem.trusted(rows, pieces.target, 1.0 * (pieces.span > 0), kernel, C=np.inf)
    return Problem.trusted(rows, pieces.target, pieces.span, kernel)


def point_of(y: Array, alpha: Array, margins: Array, w: Array | None = None) -> Point:
    return Point(alpha * y, y * (1 - margins), w)


def margins_of(y: Array, residual: Array) -> Array:
    return 1 - y * residual
