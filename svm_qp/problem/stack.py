"""Many small problems on one set of rows, which go through NumPy together."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import Array

DENSE_WORK = 1e6  # So small a product is done before a sparse matrix could be made.


@dataclass(frozen=True, eq=False)
class StackedPieces(Pieces):
    """Each array has a line for each problem. A problem is one group with the sum 0, and its boxes are finite."""

    def by_group(self, values: Array) -> Array:
        return values.sum(axis=-1)[..., None]

    def by_piece(self, offsets: Array, which: Any = None) -> Array:
        return offsets[0][:, None]


class Stack(NamedTuple):
    pieces: StackedPieces  # A short problem is padded with pieces that have no box.
    rows: Array  # of each piece
    K: Array  # the Gram matrix of all the rows

    def take(self, problems: Array) -> "Stack":
        return (
            self if len(problems) == len(self.rows) else Stack(self.pieces.take(problems), self.rows[problems], self.K)
        )

    def scores(self, beta: Array) -> Array:
        """Kβ, for each problem."""
        places, shape = beta.nonzero(), (len(beta), len(self.K))
        if len(beta) * self.K.size > DENSE_WORK:
            starts = np.searchsorted(places[0], np.arange(len(beta) + 1))
            by_row = sparse.csr_array((beta[places], self.rows[places], starts), shape=shape)
        else:
            by_row = np.zeros(shape)
            by_row[places[0], self.rows[places]] = beta[places]
        return (by_row @ self.K)[np.arange(len(beta))[:, None], self.rows]
