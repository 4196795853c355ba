"""The feature map of a kernel that is a polynomial in x·z, written out.

A huge Gram matrix loses its small directions to rounding. The monomials keep them, each in its own column.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from svm_qp.kernels.algebra import Kernel
from svm_qp.support.arrays import Array, Matrix, dense

MOST_MONOMIALS = 10_000
MOST_VALUES = 3e7  # in the monomials of all rows together


def monomial_degrees(kernel: Kernel) -> list[int]:
    """The powers of x·z in the kernel, other than 0. Empty if it is no polynomial in x·z."""
    return [degree for degree, coefficient in enumerate(kernel.power_series()) if degree and coefficient]


def monomial_count(kernel: Kernel, columns: int) -> int:
    return sum(math.comb(columns + degree - 1, degree) for degree in monomial_degrees(kernel))


def can_write_out(kernel: Kernel, X: Matrix) -> bool:
    return 0 < monomial_count(kernel, X.shape[1]) <= min(MOST_MONOMIALS, MOST_VALUES / X.shape[0])


def monomial_ulps(kernel: Kernel) -> int:
    """Roundings in one monomial."""
    return 4 * max(monomial_degrees(kernel)) + 2


def monomials(kernel: Kernel, X: Matrix, dtype: Any = np.float64, has_constant: bool = False) -> Array:
    """φ(x) for each row, with φ(x)·φ(z) = k(x, z) − k(0, 0). With `has_constant`, a last column adds k(0, 0).

    For a kernel of degree p, these are the products of p entries of (x, 1), each times a factor, in the order
    of itertools.combinations_with_replacement.
    """
    series, degrees = kernel.power_series(), monomial_degrees(kernel)
    top, columns = degrees[-1], X.shape[1]
    # x is measured in a power of two that keeps the products and their factors far from overflow.
    exponent = (series[top].numerator.bit_length() - series[top].denominator.bit_length()) // (2 * top)
    entries = np.ldexp(dense(X).T.astype(dtype), exponent)
    if len(degrees) > 1:
        entries = np.vstack([entries, np.ones(X.shape[0], dtype)])

    # For each product so far: its last factor, how many times that factor stands in it, and its degree in x.
    products, last, repeats = entries, np.arange(len(entries)), np.ones(len(entries), dtype)
    degree = 1 * (last < columns)
    for length in range(2, top + 1):
        parent, factor = np.nonzero(np.arange(len(entries)) >= last[:, None])
        last, repeats = factor, np.where(factor == last[parent], repeats[parent] + 1, 1)
        products = products[parent] * entries[factor] * np.sqrt(length / repeats)[:, None]
        degree = degree[parent] + (factor < columns)

    squares = [series[q] / math.comb(top, q) / Fraction(4) ** (exponent * q) for q in range(top + 1)]
    factors, used = np.sqrt([_rounded(square, dtype) for square in squares]), np.isin(degree, degrees)
    features = np.multiply(products[used].T, factors[degree[used]], order="C")
    return np.column_stack([features, np.full(len(features), factors[0])]) if has_constant and series[0] else features


def _rounded(value: Fraction, dtype: Any) -> Any:
    return dtype(float(value)) + dtype(float(value - Fraction(float(value))))
