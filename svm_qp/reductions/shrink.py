"""Shrink huge columns, such as times in seconds.

Beside the losses of many rows, such a column's weight costs next to nothing. It still does once the column is shrunk,
so the same pieces are free. The way back moves their β's by a hair, until Σβx is w in those columns too.
"""

import numpy as np
from scipy import sparse

from svm_qp.certificate import LinearSpace
from svm_qp.certificate.products import exact_sum, split_product
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.support.arrays import Array, dense, middle, take

STIFFNESS = 1e8  # a box times the square of a shrunk column's largest value, in units
CORRECTIONS, PART = 2, 20_000  # Rows are multiplied a part at a time.


class Shrunk:
    def __init__(self, pieces: Pieces, space: LinearSpace):
        self._pieces, self._space = pieces, space
        largest = np.sqrt(STIFFNESS * pieces.unit / middle(pieces.span[pieces.span > 0]))
        self.huge = np.flatnonzero((space.column_size > largest) & (largest > 0))
        self._factors = np.ones(len(space.column_size))
        self._factors[self.huge] = largest / space.column_size[self.huge]

    def space(self) -> LinearSpace:
        original = self._space
        rows = original.rows @ sparse.diags_array(self._factors)
        return LinearSpace(rows, original.arithmetic, is_centred=False, per_row=original.per_row)

    def restore(self, beta: Array, w: Array) -> Point:
        pieces, space, beta, w = self._pieces, self._space, beta.copy(), self._factors * w
        free, rows, size = np.flatnonzero(pieces.is_free(beta)), space.rows[:, self.huge], space.column_size[self.huge]
        equations = np.column_stack([dense(take(rows, space.place[free])) / size, pieces.take(free).membership()]).T
        for _ in range(CORRECTIONS):
            used = np.flatnonzero(by_row := space.by_row(beta))
            parts = ((part, take(rows, part)) for part in np.array_split(used, 1 + len(used) // PART) if len(part))
            reached = split_product(parts, by_row, len(size))[0].value
            excess = [exact_sum(beta[pieces.members(group)], -total) for group, total in enumerate(pieces.sums)]
            beta[free] -= np.linalg.lstsq(equations, np.append((reached - w[self.huge]) / size, excess))[0]
        return Point(beta, pieces.target, w)
