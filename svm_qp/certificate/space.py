"""The training rows in feature space: f and ‖w‖² for given numbers, each with a bound on its rounding.

A function is described by its `coefficients`: w itself for the linear kernel, and otherwise the βᵢ in
Σ βᵢ k(xᵢ, ·), one for each row. Passing `exact_rows` repeats the work for those rows in extended precision.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from svm_qp.kernels import Kernel
from svm_qp.kernels.gram import Arithmetic, Gram
from svm_qp.support.arrays import EPS, Array, Matrix

UNIT = EPS / 2  # the largest relative error of one rounding
EXTENDED_UNIT = float(np.finfo(np.longdouble).eps) / 2


class Bounded(NamedTuple):
    value: Any
    error: Any


class Evaluation(NamedTuple):
    """f(xᵢ) = scoresᵢ + constant + b. The constant stands apart because it can dwarf the scores."""

    coefficients: Array
    scores: Bounded
    constant: Bounded
    squared_norm: Bounded
    is_extended: bool


class Space(ABC):
    """A space that `is_centred` may move its origin to keep its digits, which is valid only where Σβ = 0."""

    def __init__(
        self, rows: Matrix, row_place: Array, kernel: Kernel, arithmetic: Arithmetic, is_centred: bool, per_row: int
    ):
        """The problem's row i is `rows[row_place[i]]`, and has `per_row` pieces, which are adjacent."""
        self.rows, self.kernel, self.arithmetic, self.is_centred = rows, kernel, arithmetic, is_centred
        self.row_place, self.per_row = row_place, per_row
        self.place = self.by_piece(row_place)
        self._grams: dict[Arithmetic, Gram] = {}

    def gram(self, arithmetic: Arithmetic | None = None) -> Gram:
        """The Gram matrix of `rows`. Piece j has its row `place[j]`."""
        arithmetic = arithmetic or self.arithmetic
        if arithmetic not in self._grams:
            self._grams[arithmetic] = self._gram(arithmetic)
        return self._grams[arithmetic]

    def _gram(self, arithmetic: Arithmetic) -> Gram:
        return self.kernel.gram(self.rows, self.rows, arithmetic)

    def by_row(self, values: Array) -> Array:
        """The sum over each row's pieces."""
        return values if self.per_row == 1 else values[::2] + values[1::2]

    def by_piece(self, values: Any) -> Any:
        """Each row's value, for each of its pieces."""
        return values if self.per_row == 1 or np.ndim(values) == 0 else np.repeat(values, self.per_row)

    @abstractmethod
    def coefficients(self, beta: Array, w: Array | None = None) -> Array:
        """The coefficients of Σ βᵢ φ(xᵢ), given the rows' β. A w that is known more precisely may be passed."""

    @abstractmethod
    def evaluate(self, coefficients: Array, exact_rows: Array | None = None) -> Evaluation: ...

    @abstractmethod
    def dual_norm(self, beta: Array, drift: Array, known: Evaluation) -> tuple[Bounded, float]:
        """‖Σ βᵢφ(xᵢ)‖², and its distance from a `known` function, in that function's precision.

        The error covers every feasible β′ that differs from β by up to `drift` in each row.
        """

    @abstractmethod
    def resolution(self, beta: Array) -> float:
        """A value of ½‖Σ βᵢφ(xᵢ)‖² that is no more than what float64 leaves where its terms cancel."""

    def identities(self, pieces: Array) -> Array:
        """For the row of each of these pieces, a number that it shares with its exact copies only."""
        return self.place[pieces]

    @abstractmethod
    def origin_length(self) -> float:
        """The distance from the origin that the scores are measured from to the true one."""

    @abstractmethod
    def lengths(self) -> Array:
        """‖φ(xᵢ)‖ for each row, from the origin that the scores are measured from."""
