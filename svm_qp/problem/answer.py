"""The textbook's numbers, which belong to constraints, and the way between them and the general form's pieces."""

from typing import NamedTuple, Self

import numpy as np

from svm_qp.problem.pieces import Pieces, Point
from svm_qp.support.arrays import Array


class Answer(NamedTuple):
    """Each array but the offsets has a line for each row, and a column for each of the row's constraints."""

    alpha: Array
    mu: Array | None  # None where the model has no constraint ξ ≥ 0 to read
    xi: Array
    shortfall: Array  # by how much the constraint would fail with ξ = 0. It is negative where there is room.
    offsets: Array


class Layout(NamedTuple):
    """A row has one constraint or two. Each is a piece, unless two have the same target and share one."""

    signs: Array  # +1 for a constraint that holds f up, and −1 for one that holds it down
    pieces_per_row: int

    def take(self, rows: Array) -> Self:
        return self._replace(signs=self.signs[rows])

    def signed(self, values: Array) -> Array:
        """Each piece's β, residual or target, as its constraints have it."""
        return self.signs * values.reshape(len(self.signs), -1)

    def alpha(self, beta: Array) -> Array:
        return np.maximum(self.signed(beta), 0) + 0.0  # which turns −0 into 0

    def beta(self, alpha: Array) -> Array:
        signed = self.signs * alpha
        return signed.ravel() if signed.shape[1] == self.pieces_per_row else signed[:, 0] + signed[:, 1]

    def caps(self, pieces: Pieces) -> Array:
        """The upper bound on each α."""
        return np.maximum(self.alpha(pieces.low), self.alpha(pieces.high))

    def slack_costs(self, pieces: Pieces, xi: Array) -> Array:
        """What each ξ adds to the objective. A hard constraint has none to pay for."""
        if pieces.stiffness is None:
            return np.nan_to_num(self.caps(pieces), posinf=0) * xi
        return pieces.stiffness[:, None] * xi**2 / 2

    def point(self, pieces: Pieces, answer: Answer, w: Array | None = None) -> Point:
        beta, residual = self.beta(answer.alpha), (self.signs * answer.shortfall)[:, : self.pieces_per_row]
        return Point(beta, residual.ravel() - pieces.give(beta), w, answer.offsets)
