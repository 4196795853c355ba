"""A Gram matrix that is computed once and kept, for many solves on the same rows. Importing this file loads Numba."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from svm_qp.kernels.compiled import loop
from svm_qp.kernels.gram import WIDTH, Gram
from svm_qp.support.arrays import Array

NEGLIGIBLE = 1e-18  # of the largest value. In float32, products of smaller ones would underflow, which is very slow.


@dataclass(frozen=True, kw_only=True)
class StoredGram(Gram):
    values: Array

    @classmethod
    def of(cls, gram: Gram) -> Self:
        """`gram` is of some rows with themselves."""
        rows = np.arange(len(gram.size))
        gram.extend(values := np.empty((len(rows), len(rows)), gram.dtype), rows, 0)
        return cls._holding(values, gram)

    def in_float32(self) -> Self:
        _rounded(self.values, NEGLIGIBLE * self.size.max() ** 2, values := np.empty(self.values.shape, np.float32))
        return self._holding(values, self)

    @classmethod
    def _holding(cls, values: Array, like: Gram) -> Self:
        def strip(columns: Array) -> Callable[[Array], Array]:
            return partial(gathered, values, columns=columns)

        return cls(strip, values.dtype.type, like.size, like.ulps, like.level, row_ulps=like.row_ulps, values=values)

    def matrix(self, rows: Array, columns: Array) -> Array:
        return gathered(self.values, rows, columns)

    def extend(self, out: Array, rows: Array, known: int) -> None:
        gather(self.values, rows[known:], rows, out[known:])
        out[:known, known : len(rows)] = out[known : len(rows), :known].T

    def times(self, rows: Array, columns: Array, coefficients: Array) -> Array:
        by_function = np.atleast_2d(coefficients.T).astype(self.dtype, order="C")
        add_lines(self.values, columns, by_function, totals := np.zeros((len(by_function), len(self.values))))
        return totals.take(rows, axis=1).T if coefficients.ndim > 1 else totals[0][rows]

    def times_symmetric(self, rows: Array, coefficients: Array) -> Array:
        return self.times(rows, rows, coefficients)


def gathered(values: Array, rows: Array, columns: Array) -> Array:
    """values[np.ix_(rows, columns)], in a fifth of the time."""
    gather(values, rows, columns, out := np.empty((len(rows), len(columns)), values.dtype))
    return out


@loop
def _rounded(values: Array, least: float, out: Array) -> None:
    for i in range(len(values)):
        for j in range(len(values)):
            out[i, j] = values[i, j] if abs(values[i, j]) > least else 0


@loop
def gather(values: Array, rows: Array, columns: Array, out: Array) -> None:
    for i, row in enumerate(rows):
        line, source = out[i], values[row]
        for j in range(len(columns)):
            line[j] = source[np.uint64(columns[j])]  # Unsigned indexes skip a check.


@loop
def add_lines(values: Array, rows: Array, weights: Array, totals: Array) -> None:
    """totals += weights @ values[rows]. Four lines go in a pass, and each strip is summed apart, as in `sum_ulps`."""
    parts, last = np.zeros(totals.shape, values.dtype), len(rows) - 1
    for k in range(0, len(rows), 4):
        k1, k2, k3 = min(k + 1, last), min(k + 2, last), min(k + 3, last)
        z0, z1, z2, z3 = values[rows[k]], values[rows[k1]], values[rows[k2]], values[rows[k3]]
        for function in range(len(weights)):
            own, part, total = weights[function], parts[function], totals[function]
            u0, u1, u2, u3 = own[k], own[k1] * (k1 > k), own[k2] * (k2 > k1), own[k3] * (k3 > k2)
            if u0 or u1 or u2 or u3:
                for j in range(len(part)):
                    part[j] += u0 * z0[j] + u1 * z1[j] + u2 * z2[j] + u3 * z3[j]
            if (k + 4) % WIDTH == 0 or k3 == last:
                for j in range(len(part)):
                    total[j], part[j] = total[j] + part[j], 0
