"""Pieces together with their features."""

from dataclasses import replace
from typing import NamedTuple, Self

from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import Array, Matrix, squared_norms


class Subproblem(NamedTuple):
    pieces: Pieces
    rows: Matrix  # one row of features for each piece, or else their Gram matrix
    is_gram: bool = False

    def in_unit(self, unit: float) -> Self:
        return self._replace(pieces=replace(self.pieces, unit=unit))

    def squared_lengths(self) -> Array:
        return self.rows.diagonal() if self.is_gram else squared_norms(self.rows)

    def residual(self, w: Array, offsets: Array) -> Array:
        """t − f, before any give of a squared loss."""
        return self.pieces.target - (self.rows @ w + self.pieces.by_piece(offsets))
