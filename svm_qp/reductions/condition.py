"""An exact change of variables that puts a small problem in the units that general solvers like.

Moving the origin changes only the offsets. β and the residuals each get a unit, and the features make up for both.
Columns beyond the span of the rows carry no part of w. A cap on the boxes changes nothing if no β reaches it,
and nor does lowering sums that are limits.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from svm_qp.kernels.factor import cholesky
from svm_qp.problem.constraints import Lines
from svm_qp.problem.pieces import Pieces
from svm_qp.reductions.subproblem import Subproblem
from svm_qp.support.arrays import Array, Matrix, dense, is_sparse, middle, power_of_two

STIFF = 1e6  # Past this box length times squared row length, in units, β can be far smaller than its box.
HEADROOM = 16  # A box is capped at this many times the largest β of a guess.
LOW_RANK = 8  # With so many pieces for each feature, the features are cheaper than their Gram matrix.


def is_stiff(subproblem: Subproblem) -> bool:
    """Whether the boxes say too little about the size of β to choose units by."""
    pieces = subproblem.pieces.own
    return bool(middle(pieces.span) * subproblem.squared_lengths()[: pieces.n].max() > STIFF * pieces.unit)


class Conditioned:
    """`subproblem` has features, in better units. `guess` is a β that tells the size of the optimal one.

    The pieces of any affine constraints become `constraints` on those features.
    With `keeps_w`, the features are only scaled, as terms on w and b need. `fixed_unit` may dictate β's unit.
    """

    def __init__(
        self,
        original: Subproblem,
        guess: Array | None = None,
        keeps_w: bool = False,
        fixed_unit: Callable[[Pieces], float | None] = lambda _: None,
    ):
        self.original, pieces, rows = original, original.pieces.own, original.rows
        guess, membership = None if guess is None else guess[: pieces.n], original.pieces.membership()
        unit, largest = middle(pieces.span[pieces.span > 0]), 0.0 if guess is None else abs(guess).max()
        if guess is not None and largest > 0 and pieces.sums_are_limits:
            pieces = replace(pieces, sums=np.clip(pieces.sums, -2 * abs(guess).sum(), 2 * abs(guess).sum()))
        if largest > 0 and (capped := _shortened(pieces, HEADROOM * largest)).has_room:
            unit, pieces = min(unit, largest), capped
        self.capped, self.residual_unit = pieces, pieces.unit
        self.unit = fixed_unit(pieces) or (power_of_two(math.sqrt(unit)) ** 2 if unit < np.inf else 1.0)
        self.objective_unit = self.unit * self.residual_unit

        self._centre, self._basis = np.zeros(rows.shape[1]), None
        if original.is_gram:
            rows = cholesky(rows).features  # which also drops negative eigenvalues that come from rounding
        elif not keeps_w:
            if pieces.is_balanced and not is_sparse(rows):
                self._centre = middle(rows[: pieces.n])
                rows = rows - np.outer(membership.sum(axis=1), self._centre)
            if rows.shape[1] > rows.shape[0]:
                rows, self._basis = narrowed(rows)
        pieces = replace(pieces.scaled(1 / self.unit), target=pieces.target / self.residual_unit, unit=1.0)
        if pieces.stiffness is not None:
            pieces = replace(pieces, stiffness=pieces.stiffness * self.residual_unit)
        self._rows, self.constraints = rows * np.sqrt(self.unit / self.residual_unit), None
        self.subproblem = Subproblem(pieces, self._rows)
        if (n := pieces.n) < original.pieces.n:
            target, is_equation = original.pieces.target[n:] / self.residual_unit, original.pieces.low[n:] < 0
            self.subproblem = Subproblem(pieces, self._rows[:n])
            self.constraints = Lines(self._rows[n:], membership[n:], target, is_equation)

    def for_the_dual(self) -> Subproblem:
        """The same problem on its Gram matrix, if it came from one and the features are not far smaller."""
        pieces, rows, _ = self.subproblem
        if not self.original.is_gram or self.constraints or LOW_RANK * rows.shape[1] < pieces.n:
            return self.subproblem
        return Subproblem(pieces, rows @ rows.T, is_gram=True)

    def restore(self, beta: Array, w: Array | None, offsets: Array) -> tuple[Array, Array | None, Array]:
        """The original's β, w and offsets. A Gram matrix has no w."""
        if self.original.is_gram:
            return self.unit * beta, None, self.residual_unit * offsets
        w = self._rows.T @ beta if w is None else w
        w = np.sqrt(self.objective_unit) * (w if self._basis is None else self._basis @ w)
        return self.unit * beta, w, self.residual_unit * offsets - w @ self._centre


def _shortened(pieces: Pieces, limit: float) -> Pieces:
    """Finite boxes cut down to the limit. One that reaches to both sides keeps its shape, which the model states."""
    shorter_side = np.where(pieces.side == 0, np.minimum(-pieces.low, pieces.high), pieces.span)
    return pieces.weighted(np.where(pieces.is_finite, limit / np.maximum(shorter_side, limit), 1))


def anchored(K: Array, shifts: Array | None = None) -> Array:
    """Move the origin of feature space to the shortest row, in place. Gives each row's product with that one.

    Under Σβ = 0 this changes only the offsets, and it makes a Gram matrix without its level semidefinite again.
    `shifts` is 0 for a piece that has no offset, and so does not move, and 1 for the others.
    """
    shifts = np.ones(len(K)) if shifts is None else shifts
    anchor, moves = np.where(shifts > 0, K.diagonal(), np.inf).argmin(), slice(None) if shifts.all() else shifts > 0
    products = K[anchor].copy()
    K[moves] -= products
    K[:, moves] -= (products - products[anchor] * shifts)[:, None]
    return products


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
