"""Feature spaces in which w is a vector."""

from functools import cached_property
from typing import Any

import numpy as np

from svm_qp.certificate.products import split_product
from svm_qp.certificate.space import EXTENDED_UNIT, UNIT, Bounded, Evaluation, Space
from svm_qp.kernels import Kernel, Linear
from svm_qp.kernels.gram import Arithmetic
from svm_qp.kernels.monomials import monomial_ulps, monomials
from svm_qp.support.arrays import (
    Array,
    Matrix,
    column_range,
    compact,
    is_sparse,
    longest_row,
    squared_norms,
    take,
)
from svm_qp.support.repeats import Repeats

FAR = 64  # A column is far from zero at this many times its own range.
CANCELLED = 1e-13  # of a column's terms


class LinearSpace(Space):
    """The features are at hand as columns, so w is a vector."""

    feature_ulps = 0  # roundings in the features themselves

    def __init__(self, X: Matrix, arithmetic: Arithmetic, is_centred: bool = True, per_row: int = 1):
        rows = compact(X)
        low, high = column_range(rows)
        # A column that lies far from zero is moved there. Numbers this close subtract exactly.
        self.origin = np.where(is_centred & (FAR * (high - low) < np.minimum(abs(low), abs(high))), low, 0.0)
        if self.origin.any():
            rows = rows.copy() if is_sparse(rows) else rows - self.origin
            if is_sparse(rows):
                rows.data -= self.origin[rows.indices]
        self.column_size = np.maximum(abs(low - self.origin), abs(high - self.origin))
        self.terms = longest_row(rows) + 1
        super().__init__(rows, np.arange(rows.shape[0]), Linear(), arithmetic, is_centred, per_row)

    @cached_property
    def features(self) -> Matrix:
        """A row for each piece."""
        return self.rows if self.per_row == 1 else take(self.rows, self.place)

    def origin_length(self) -> float:
        return float(np.linalg.norm(self.origin))

    def coefficients(self, beta: Array, w: Array | None = None) -> Array:
        return self.rows.T @ beta if w is None else w

    def evaluate(self, coefficients: Array, exact_rows: Array | None = None) -> Evaluation:
        w = coefficients
        scores, error = self.rows @ w, UNIT * (self._roundings(self.terms, self.column_size) @ abs(w))
        if exact_rows is not None:
            scores, error = scores.astype(np.longdouble), np.full(len(scores), error)
            for part, rows in self._extended(exact_rows):
                scores[part], sizes = rows @ w, abs(rows) @ abs(w)
                error[part] = EXTENDED_UNIT * (
                    self.terms * sizes + self.feature_ulps * (sizes + abs(self.origin) @ abs(w))
                )
        shifts = self.origin.astype(np.longdouble) * w
        constant = Bounded(shifts.sum(), np.count_nonzero(shifts) * EXTENDED_UNIT * float(abs(shifts).sum()))
        squared_norm = Bounded(w @ w, (len(w) + 1) * UNIT * (w @ w))
        return Evaluation(w, Bounded(scores, error), constant, squared_norm, exact_rows is not None)

    def moves_of_w(self, unit: float) -> Array:
        """How far each entry of w must move to change some score by a unit."""
        size = self.column_size
        return unit / np.where(size > 0, size, size.max() or 1)

    def dual_norm(
        self, beta: Array, drift: Array, known: Evaluation, besides: Bounded | None = None
    ) -> tuple[Bounded, float]:
        """`besides` is a vector that is added to Σβφ."""
        terms = int(np.count_nonzero(beta)) + 1
        if known.is_extended:
            # Rows that are exact as they stand need no wider type.
            parts = self._extended(beta.nonzero()[0], is_needed=self.feature_ulps > 0)
            (w, error), size = split_product(parts, beta, len(self.origin))
            error += EXTENDED_UNIT * self._roundings(0, size, abs(beta).sum()) + UNIT * abs(w)
            error += drift[drift > 0] @ abs(take(self.rows, np.flatnonzero(drift > 0)))
        else:
            w = self.coefficients(beta)
            error = abs(beta).sum() * UNIT * self._roundings(terms, self.column_size) + drift.sum() * self.column_size
        if besides is not None:
            w = (w + besides.value).astype(np.float64)
            error = error + besides.error + UNIT * abs(w)
        norm = Bounded(w @ w, error @ (2 * abs(w) + error) + (len(w) + 1) * UNIT * (w @ w))
        return norm, float(np.linalg.norm(known.coefficients - w))

    def resolution(self, beta: Array) -> float:
        return float(CANCELLED * abs(beta).sum() * np.linalg.norm(self.column_size)) ** 2

    def identities(self, pieces: Array) -> Array:
        return Repeats.of_rows(take(self.rows, self.place[pieces])).which

    def lengths(self) -> Array:
        return np.sqrt(squared_norms(self.rows))

    def _extended(self, rows: Array, is_needed: bool = True) -> Any:
        parts = np.array_split(rows, 1 + len(rows) * self.terms // 500_000)
        return (
            (part, self._extended_rows(part) if is_needed else take(self.rows, part)) for part in parts if len(part)
        )

    def _extended_rows(self, rows: Array) -> Matrix:
        return take(self.rows, rows).astype(np.longdouble)

    def _roundings(self, terms: int, size: Array, weight: float = 1.0) -> Array:
        """For each column, the error in units of one rounding, in a sum of terms of this total size."""
        return terms * size + self.feature_ulps * (size + weight * abs(self.origin))


class MonomialSpace(LinearSpace):
    """If it is centred, the kernel's constant is left to b."""

    def __init__(self, X: Matrix, kernel: Kernel, arithmetic: Arithmetic, is_centred: bool = True, per_row: int = 1):
        self.X, self.polynomial, self.feature_ulps = X, kernel, monomial_ulps(kernel)
        super().__init__(monomials(kernel, X, has_constant=not is_centred), arithmetic, is_centred, per_row)

    def _extended_rows(self, rows: Array) -> Matrix:
        return monomials(self.polynomial, take(self.X, rows), np.longdouble, not self.is_centred) - self.origin
