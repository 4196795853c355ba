"""The polynomial kernel's feature map, written out.

A huge Gram matrix loses its small directions to rounding. The monomials keep them, each in its own column.
"""

import math
from typing import Any

import numpy as np

from svm_qp.kernels.inner_product import Polynomial
from svm_qp.support.arrays import Array, Matrix, dense


def monomial_count(kernel: Polynomial, columns: int) -> int:
    return math.comb(columns + (kernel.coef0 > 0) + kernel.degree - 1, kernel.degree) - (kernel.coef0 > 0)


def monomial_ulps(kernel: Polynomial) -> int:
    """Roundings in one monomial."""
    return 6 * kernel.degree


def monomials(kernel: Polynomial, X: Matrix, dtype: Any = np.float64) -> Array:
    """φ(x) for each row, with φ(x)·φ(z) = k(x, z) − coef0^degree. The constant is left to b.

    These are the products of `degree` entries of (√γ x, √coef0), each times the root of its multinomial
    coefficient, in the order of itertools.combinations_with_replacement.
    """
    entries = np.sqrt(dtype(kernel.gamma)) * dense(X).T.astype(dtype)
    if kernel.coef0 > 0:
        entries = np.vstack([entries, np.full(X.shape[0], np.sqrt(dtype(kernel.coef0)))])
    # For each product so far: its last factor, and how many times that factor stands in it.
    products, last, repeats = entries, np.arange(len(entries)), np.ones(len(entries), dtype)
    for degree in range(2, kernel.degree + 1):
        parent, factor = np.nonzero(np.arange(len(entries)) >= last[:, None])
        last, repeats = factor, np.where(factor == last[parent], repeats[parent] + 1, 1)
        products = products[parent] * entries[factor] * np.sqrt(degree / repeats)[:, None]
    return np.ascontiguousarray(products[: monomial_count(kernel, X.shape[1])].T)
