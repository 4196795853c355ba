"""Xᵀβ where its terms cancel, to more digits than any floating-point type gives (Ozaki et al., 2012)."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from svm_qp.certificate.space import EXTENDED_UNIT, Bounded
from svm_qp.support.arrays import Array, Matrix, is_sparse


def split_product(parts: Iterable[tuple[Array, Matrix]], beta: Array, column_size: Array) -> tuple[Bounded, Array]:
    """Xᵀβ and |X|ᵀ|β|, given X in parts with their row numbers. No entry may be far above its column's size.

    Both factors are split into a head of few bits and a tail. The heads' products add up exactly, so only the
    small products with a tail are rounded.
    """
    terms = int(np.count_nonzero(beta)) + 4
    bits = (51 - terms.bit_length()) // 2
    beta_head = _head(beta, abs(beta).max(), bits)
    beta_tail = beta - beta_head
    exact, rest, rest_size, size = np.zeros((4, len(column_size)), np.longdouble)
    for rows, part in parts:
        X = part.astype(np.longdouble, copy=False)
        if is_sparse(X):
            head = X.copy()
            head.data = _head(X.data, column_size[X.indices], bits)
        else:
            head = _head(X, column_size, bits)
        tail = X - head
        exact += head.T @ beta_head[rows]
        rest += tail.T @ beta_head[rows] + X.T @ beta_tail[rows]
        rest_size += abs(tail).T @ abs(beta_head[rows]) + abs(X).T @ abs(beta_tail[rows])
        size += abs(X).T @ abs(beta[rows])
    error = EXTENDED_UNIT * (terms * rest_size + abs(exact + rest))
    return Bounded((exact + rest).astype(np.float64), error.astype(np.float64)), size.astype(np.float64)


def _head(values: Array, size: Any, bits: int) -> Array:
    """The values rounded to multiples of a power of two, `bits` places below their size."""
    exponent = np.frexp(size)[1] - bits
    return np.ldexp(np.rint(np.ldexp(values, -exponent)), exponent)
