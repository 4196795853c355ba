"""Xᵀβ and Σβ where their terms cancel, to more digits than any floating-point type gives (Ozaki et al., 2012)."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from svm_qp.certificate.space import EXTENDED_UNIT, UNIT, Bounded
from svm_qp.support.arrays import Array, Matrix, column_range, is_sparse, scale_rows

FEW, SMALLEST = 500, 1e-200  # Fewer values, or smaller ones, are left to math.fsum.


def split_product(parts: Iterable[tuple[Array, Matrix]], beta: Array, columns: int) -> tuple[Bounded, Array]:
    """Xᵀβ and |X|ᵀ|β|, given X in parts with their row numbers.

    Both factors are split into a head of few bits and a tail. The heads' products add up exactly, so only the
    small products with a tail are rounded.
    """
    total, (error, size) = np.zeros(columns, np.longdouble), np.zeros((2, columns))
    for rows, part in parts:
        # Each β's power of two moves into its row, so that a column's largest entry is its largest term.
        weights, exponents = np.frexp(beta[rows])
        precise, terms = scale_rows(part, np.ldexp(1.0, exponents)), len(rows) + 4
        X, bits = precise.astype(np.float64, copy=False), (51 - terms.bit_length()) // 2
        largest = np.abs(column_range(X)).max(axis=0)
        if is_sparse(X):
            head = X.copy()
            head.data = _head(X.data, largest[X.indices], bits)
        else:
            head = _head(X, largest, bits)
        tail, weights_head = (precise - head).astype(np.float64, copy=False), _head(weights, 1.0, bits)
        weights_tail, magnitudes = weights - weights_head, abs(X).T

        exact, rest = head.T @ weights_head, tail.T @ weights_head + X.T @ weights_tail
        total += exact.astype(np.longdouble) + rest
        error += UNIT * terms * (abs(tail).T @ abs(weights_head) + magnitudes @ abs(weights_tail))
        error += EXTENDED_UNIT * (abs(exact + rest) + abs(total).astype(np.float64))
        size += magnitudes @ abs(weights)
    return Bounded(total.astype(np.float64), error), size


def exact_sum(values: Array, start: float = 0.0) -> float:
    """As math.fsum, but fast on many values: their heads add up exactly, and the tails are split again."""
    partial_sums, bits = [start], 51 - len(values).bit_length()
    while len(values) > FEW and SMALLEST < (size := max(values.max(), -values.min())) < 1 / SMALLEST:
        head = _head(values, size, bits)
        partial_sums.append(head.sum())
        values = np.subtract(values, head, out=head)
        values = values[values != 0] if 2 * np.count_nonzero(values) < len(values) else values
    return math.fsum(partial_sums + values.tolist())


def _head(values: Array, size: Any, bits: int) -> Array:
    """The values rounded to multiples of a power of two, `bits` places below their size."""
    step = np.ldexp(1.0, np.maximum(np.frexp(size)[1] - bits, -900))  # Below that, products would underflow.
    return np.rint(values / step) * step
