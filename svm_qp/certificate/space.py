"""The training rows in feature space: f and ‖w‖² for given numbers, each with a bound on its rounding.

A function is described by its `coefficients`: w itself for the linear kernel, and otherwise the βᵢ in
Σ βᵢ k(xᵢ, ·). Passing `exact_rows` repeats the work for those rows in extended precision.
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

    scores: Bounded
    constant: Bounded
    squared_norm: Bounded


class Space(ABC):
    place: Array

    def __init__(self, rows: Matrix, kernel: Kernel, arithmetic: Arithmetic):
        self.rows, self.kernel, self.arithmetic = rows, kernel, arithmetic
        self._grams: dict[Arithmetic, Gram] = {}

    def gram(self, arithmetic: Arithmetic | None = None) -> Gram:
        """The Gram matrix of `rows`. Row i of the problem is row `place[i]` of it."""
        arithmetic = arithmetic or self.arithmetic
        if arithmetic not in self._grams:
            self._grams[arithmetic] = self.kernel.gram(self.rows, self.rows, arithmetic)
        return self._grams[arithmetic]

    @abstractmethod
    def coefficients(self, beta: Array) -> Array:
        """The coefficients of Σ βᵢ φ(xᵢ)."""

    @abstractmethod
    def evaluate(self, coefficients: Array, exact_rows: Array | None = None) -> Evaluation: ...

    @abstractmethod
    def dual_norm(
        self, beta: Array, drift: float, coefficients: Array, known: Evaluation, exact: bool
    ) -> tuple[Bounded, float]:
        """‖Σ βᵢφ(xᵢ)‖², and its distance from the function `coefficients`, whose evaluation is `known`.

        The error covers every β′ with Σβ′ = 0 that differs from β by the relative amount `drift`.
        """

    def repeats(self, rows: Array) -> Array:
        """For each of these rows, a number that it shares with its exact copies only."""
        return self.place[rows]

    @abstractmethod
    def origin_length(self) -> float:
        """The distance from the origin that the scores are measured from to the true one."""

    @abstractmethod
    def lengths(self) -> Array:
        """‖φ(xᵢ)‖ for each row, from the origin that the scores are measured from."""
