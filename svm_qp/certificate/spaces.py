"""The training rows in feature space: f and ‖w‖² for given numbers, each with a bound on its rounding.

A function is described by its `coefficients`: w itself for the linear kernel, and otherwise the βᵢ in
Σ βᵢ k(xᵢ, ·). Passing `exact_rows` repeats the work for those rows in extended precision.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svm_qp.kernels import Kernel, Linear, Polynomial
from svm_qp.kernels.gram import EXTENDED, SMALL, WIDTH, Arithmetic, Gram, arithmetic_for
from svm_qp.kernels.monomials import monomial_count, monomial_ulps, monomials
from svm_qp.problem import Problem
from svm_qp.support.arrays import (
    EPS,
    Array,
    Matrix,
    column_range,
    compact,
    distinct_rows,
    is_sparse,
    longest_row,
    squared_norms,
    take,
)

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
    def __init__(self, rows: Matrix, kernel: Kernel, arithmetic: Arithmetic):
        self.rows, self.kernel, self.arithmetic = rows, kernel, arithmetic
        self._grams: dict[Arithmetic, Gram] = {}

    def gram(self, arithmetic: Arithmetic | None = None) -> Gram:
        """The Gram matrix of `rows`. Row i of the problem is row `place[i]` of it."""
        arithmetic = arithmetic or self.arithmetic
        if arithmetic not in self._grams:
            self._grams[arithmetic] = self.kernel.gram(self.rows, self.rows, arithmetic)
        return self._grams[arithmetic]

    place: Array
    origin_length: float  # from the origin of the scores to the true one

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
    def lengths(self) -> Array:
        """‖φ(xᵢ)‖ for each row, from the origin that the scores are measured from."""


class LinearSpace(Space):
    """The features are at hand as columns, so w is a vector."""

    feature_ulps = 0  # roundings in the features themselves

    def __init__(self, X: Matrix, arithmetic: Arithmetic):
        rows = compact(X)
        low, high = column_range(rows)
        # A column that lies far from zero is moved there. Numbers this close subtract exactly.
        self.origin = np.where(high - low < np.minimum(abs(low), abs(high)) / 64, low, 0.0)
        if self.origin.any():
            rows = rows.copy() if is_sparse(rows) else rows - self.origin
            if is_sparse(rows):
                rows.data -= self.origin[rows.indices]
        self.column_size = np.maximum(abs(low - self.origin), abs(high - self.origin))
        self.origin_length = float(np.linalg.norm(self.origin))
        self.terms = longest_row(rows) + 1
        super().__init__(rows, Linear(), arithmetic)

    @cached_property
    def place(self) -> Array:  # type: ignore[override]
        return np.arange(self.rows.shape[0])

    def coefficients(self, beta: Array) -> Array:
        return self.rows.T @ beta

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
        return Evaluation(Bounded(scores, error), constant, Bounded(w @ w, (len(w) + 1) * UNIT * (w @ w)))

    def dual_norm(
        self, beta: Array, drift: float, coefficients: Array, known: Evaluation, exact: bool
    ) -> tuple[Bounded, float]:
        terms = int(np.count_nonzero(beta)) + 1
        if exact:
            parts = [
                (rows.T @ beta[part], abs(rows).T @ abs(beta[part])) for part, rows in self._extended(beta.nonzero()[0])
            ]
            w, size = (np.sum(parts, axis=0) if parts else np.zeros((2, len(coefficients)))).astype(np.float64)
            error = EXTENDED_UNIT * self._roundings(terms, size, abs(beta).sum()) + drift * size + UNIT * abs(w)
        else:
            w = self.coefficients(beta)
            error = abs(beta).sum() * (UNIT * self._roundings(terms, self.column_size) + drift * self.column_size)
        norm = Bounded(w @ w, error @ (2 * abs(w) + error) + (len(w) + 1) * UNIT * (w @ w))
        return norm, float(np.linalg.norm(coefficients - w))

    def repeats(self, rows: Array) -> Array:
        return distinct_rows(take(self.rows, rows))[1]

    def lengths(self) -> Array:
        return np.sqrt(squared_norms(self.rows))

    def _extended(self, rows: Array) -> Any:
        parts = np.array_split(rows, 1 + len(rows) * self.terms // 500_000)
        return ((part, self._extended_rows(part)) for part in parts if len(part))

    def _extended_rows(self, rows: Array) -> Matrix:
        return take(self.rows, rows).astype(np.longdouble)

    def _roundings(self, terms: int, size: Array, weight: float = 1.0) -> Array:
        """For each column, the error in units of one rounding, in a sum of terms of this total size."""
        return terms * size + self.feature_ulps * (size + weight * abs(self.origin))


class MonomialSpace(LinearSpace):
    def __init__(self, X: Matrix, kernel: Polynomial, arithmetic: Arithmetic):
        self.X, self.polynomial, self.feature_ulps = X, kernel, monomial_ulps(kernel)
        super().__init__(monomials(kernel, X), arithmetic)

    def _extended_rows(self, rows: Array) -> Matrix:
        return monomials(self.polynomial, take(self.X, rows), np.longdouble) - self.origin


class KernelSpace(Space):
    """Repeated rows are evaluated once, so that opposite multipliers on them cancel before any rounding."""

    def __init__(self, problem: Problem, arithmetic: Arithmetic):
        rows, self.place = problem.X, np.arange(problem.n)
        if problem.kernel.reads_rows:
            rows = compact(rows) if problem.kernel.always_valid else rows  # Custom sees the user's format
            first, self.place = distinct_rows(rows)
            rows = rows if len(first) == problem.n else take(rows, first)
        super().__init__(rows, problem.kernel, arithmetic)
        self._foreseen: dict[bytes, tuple[Array, int]] = {}

    def foresee(self, functions: list[Array]) -> None:
        """Do the kernel work for evaluating all of these in one pass."""
        if functions:
            merged = np.array([self._merged(beta, np.float64)[0] for beta in functions])
            used = np.flatnonzero(merged.any(axis=0))
            scores = self.gram().times(np.arange(merged.shape[1]), used, np.ascontiguousarray(merged[:, used].T))
            self._foreseen = {beta.tobytes(): (f, len(used)) for beta, f in zip(merged, scores.T, strict=True)}

    origin_length = 0.0

    def coefficients(self, beta: Array) -> Array:
        return beta

    def evaluate(self, coefficients: Array, exact_rows: Array | None = None) -> Evaluation:
        gram, exact = self.gram(), exact_rows is not None
        merged, merging_error = self._merged(coefficients, np.longdouble if exact else np.float64)
        support, others = np.flatnonzero(merged), np.flatnonzero(merged == 0)
        scores = np.empty(len(merged), merged.dtype)
        unit = np.full(len(merged), UNIT * gram.sum_ulps(len(support)))
        precise = gram
        if exact_rows is not None:
            precise, is_near = self.gram(EXTENDED), np.isin(others, self.place[exact_rows])
            near, others = others[is_near], others[~is_near]
            scores[near] = precise.times(near, support, merged[support])
            unit[near] = unit[support] = EXTENDED_UNIT * precise.sum_ulps(len(support))
        if not exact and self._foreseen and (known := self._foreseen.pop(merged.tobytes(), None)):
            scores, unit = known[0], np.full(len(merged), UNIT * gram.sum_ulps(known[1]))
        elif not exact and len(support) <= 2 * WIDTH:
            scores = gram.times(np.arange(len(merged)), support, merged[support])
        else:
            scores[support] = precise.times_symmetric(support, merged[support])
            scores[others] = gram.times(others, support, merged[support])

        size, total = np.maximum(gram.size, precise.size), math.fsum(coefficients[coefficients != 0].tolist())
        scores[others] += (gram.level - precise.level) * total
        error = size * (unit * float(abs(merged) @ size) + merging_error @ size)
        constant = Bounded(np.longdouble(precise.level * total), 4 * UNIT * abs(precise.level * total))
        products = merged[support] * scores[support]
        norm_error = (
            (abs(merged) + merging_error) @ error
            + merging_error @ abs(scores)
            + (len(support) + 2) * (EXTENDED_UNIT if exact else UNIT) * abs(products).sum()
            + constant.error * abs(total)
        )
        norm = float(products.sum() + constant.value * total)
        return Evaluation(
            Bounded(scores[self.place], error[self.place]),
            constant,
            Bounded(norm, float(norm_error) + UNIT * abs(norm)),
        )

    def dual_norm(
        self, beta: Array, drift: float, coefficients: Array, known: Evaluation, exact: bool
    ) -> tuple[Bounded, float]:
        own, distance = known, 0.0
        if not np.array_equal(beta, coefficients):
            own = self.evaluate(beta, beta.nonzero()[0] if exact else None)
            difference = (known.scores.value - own.scores.value) + (known.constant.value - own.constant.value)
            distance = math.sqrt(max(float((coefficients - beta) @ difference), 0))
        moved = drift * abs(beta)
        error = 2 * moved @ (abs(own.scores.value) + own.scores.error) + (moved @ self.lengths()) ** 2
        level_part = 2 * float(own.constant.value) ** 2 / abs(self.gram().level) if self.gram().level < 0 else 0
        return Bounded(own.squared_norm.value, own.squared_norm.error + float(error) + level_part), distance

    def lengths(self) -> Array:
        return self.gram().size[self.place]

    def _merged(self, beta: Array, dtype: Any) -> tuple[Array, Array]:
        """β summed over the repeats of each row, and the rounding in those sums."""
        distinct = self.rows.shape[0]
        if distinct == len(beta):
            return beta.astype(dtype), np.zeros(distinct)
        merged, rows = np.zeros(distinct, dtype), beta.nonzero()[0]
        np.add.at(merged, self.place[rows], beta[rows].astype(dtype))
        inner_sums = np.maximum(np.bincount(self.place[rows], minlength=distinct) - 2, 0)
        partial = inner_sums * np.bincount(self.place[rows], abs(beta[rows]), distinct) + abs(merged)
        return merged, (np.finfo(dtype).eps / 2 * partial).astype(np.float64)


def space_of(problem: Problem, arithmetic: Arithmetic | None = None) -> Space:
    arithmetic = arithmetic or arithmetic_for(problem.n)
    if problem.is_linear:
        return LinearSpace(problem.X, arithmetic)
    if isinstance(problem.kernel, Polynomial) and prefers_monomials(problem):
        return MonomialSpace(problem.X, problem.kernel, arithmetic)
    return KernelSpace(problem, arithmetic)


def prefers_monomials(problem: Problem) -> bool:
    """Whether a polynomial kernel's features are few, or else affordable and needed for precision."""
    kernel = problem.kernel
    if not (isinstance(kernel, Polynomial) and kernel.always_valid and kernel.degree > 0):
        return False
    count = monomial_count(kernel, problem.X.shape[1])
    if count * problem.n > 3e7:
        return False
    largest = (float(kernel.gamma) * squared_norms(problem.X).max() + kernel.coef0) ** kernel.degree
    is_few = problem.n > SMALL and count <= min(problem.n / 8, 500)
    return is_few or (count <= 10_000 and float(largest) * float(problem.penalties.max()) > 1e7)
