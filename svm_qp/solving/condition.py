"""An exact change of variables that puts a small problem in the units that CVXPY's solvers like.

Moving the origin changes only b. Multiplying the features by √unit divides α, C and the objective by unit.
Columns beyond the span of the rows carry no part of w. A cap on C changes nothing if no α reaches it.
"""

from typing import Any

import numpy as np
from scipy import linalg, sparse

from svm_qp.kernels import Precomputed
from svm_qp.kernels.factor import cholesky
from svm_qp.models.reading import Reading
from svm_qp.problem import Problem
from svm_qp.solving.search import Point
from svm_qp.support.arrays import Array, Matrix, dense, is_sparse, squared_norms


def is_awkward(problem: Problem) -> bool:
    """Whether C says too little about the size of α to choose units by."""
    lengths = squared_norms(problem.X) if problem.is_linear else problem.X.diagonal()
    return bool(_middle(problem.penalties) * lengths.max() > 1e6)


class Conditioned:
    """`problem` in better units. `guess` tells the size of α. With `keep_w`, nothing else changes."""

    def __init__(self, original: Problem, guess: Point | None = None, keep_w: bool = False):
        self.original, penalties = original, original.penalties
        self.unit = _middle(penalties)
        if guess is not None and (guess.alpha > 0).any():
            self.unit = min(self.unit, guess.alpha.max())
            if not (original.is_hard or keep_w):
                penalties = np.minimum(penalties, 16 * guess.alpha.max())
        if not self.unit < np.inf:
            self.unit = 1.0
        self.unit = 4.0 ** np.round(np.log2(self.unit) / 2)  # so that multiplying by its root is exact
        self.uncapped = np.zeros(original.n) if original.is_hard else original.penalties - penalties

        rows, self.centre, self.basis = original.X, np.zeros(original.X.shape[1]), None
        if not original.is_linear:
            rows = cholesky(original.X).features  # which also drops negative eigenvalues that come from rounding
        else:
            if not is_sparse(rows) and not keep_w:
                self.centre = _middle(rows)
                rows = rows - self.centre
            if rows.shape[1] > rows.shape[0] and not keep_w:
                rows, self.basis = narrowed(rows)
        rows = rows * np.sqrt(self.unit)

        weights, C = (original.weights, np.inf) if original.is_hard else (penalties / self.unit, 1.0)
        self.problem = Problem.trusted(rows, original.y, weights, C=C)

    def kernelized(self) -> Problem:
        """The same problem for the dual: on the Gram matrix, unless the features are far smaller."""
        problem = self.problem
        if self.original.is_linear or 8 * problem.X.shape[1] < problem.n:
            return problem
        return Problem.trusted(problem.X @ problem.X.T, problem.y, problem.weights, Precomputed(), problem.C)

    def restore(self, reading: Reading) -> Reading:
        alpha, w, b = reading.alpha * self.unit, None, reading.b
        if self.original.is_linear:
            w = self.problem.X.T @ (reading.alpha * self.problem.y) if reading.w is None else reading.w
            w = np.sqrt(self.unit) * (w if self.basis is None else self.basis @ w)
            b -= float(w @ self.centre)
        mu = None if reading.mu is None else reading.mu * self.unit + self.uncapped
        return reading._replace(alpha=alpha, mu=mu, w=w, b=b)


def _middle(values: Array) -> Any:
    return np.partition(values, len(values) // 2, axis=0)[len(values) // 2]


def narrowed(rows: Matrix) -> tuple[Matrix, Matrix]:
    """Fewer columns with the same inner products, and the matrix that takes their w back to all columns."""
    if is_sparse(rows):
        used = np.union1d(rows.indices, [0])
        basis = sparse.csr_array((np.ones(len(used)), (used, np.arange(len(used)))), shape=(rows.shape[1], len(used)))
        return rows[:, used], basis
    order = np.argsort(-abs(rows).max(axis=0))  # QR keeps the digits of small columns if they come last
    basis = np.empty(rows.shape[::-1])
    basis[order], triangle = linalg.qr(dense(rows).T[order], mode="economic", check_finite=False)
    return np.ascontiguousarray(triangle.T), basis
