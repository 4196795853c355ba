"""Kernels that decay with the distance between x and z."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from svm_qp.kernels.algebra import GammaKernel
from svm_qp.kernels.gram import EXTENDED, ROUGH, Arithmetic, Gram
from svm_qp.kernels.inner_product import inner_products
from svm_qp.support.arrays import Array, Matrix, column_range, dense, is_sparse, squared_norms, take
from svm_qp.support.arrays import longest_row as terms
from svm_qp.support.docstrings import described_as

FLAT = 0.01  # Below this largest exponent, the kernel's level of 1 is taken out.
FLOAT32_GAMMA = 1e20  # Further from 1, x·z could leave the range of float32 before γ is applied.
MOST_REACH_IN_FLOAT32 = 100  # Rows that are more widths apart would lose their differences to its rounding.


@dataclass(frozen=True)
class RBF(GammaKernel):
    """The radial basis function, or Gaussian, kernel: k(x, z) = exp(−γ‖x − z‖²).

    Parameters
    ----------
    gamma : float, "scale" or "auto", default="scale"
        γ, above 0. "scale" is 1 / (columns · X.var()), with each row counted by its sample weight. "auto" is 1 /
        columns.

    Raises
    ------
    InvalidProblemError
        If a parameter is not of the kind described.

    Examples
    --------
    >>> import svm_qp as sq
    >>> sq.RBF(gamma=0.5)([[0], [2]]).round(3)
    array([[1.   , 0.135],
           [0.135, 1.   ]])
    """

    gamma: float | str = "scale"

    def gram(self, X: Matrix, Z: Matrix, arithmetic: Arithmetic) -> Gram:
        gamma = float(self.gamma)
        if X.shape[0] <= 2 and X is not Z and not is_sparse(Z):  # too few rows to repay any preparation
            return _from_differences(X, Z, gamma, 2, 1.0, arithmetic._replace(compiled=False), flat=True)

        left, right = X, Z
        if not (is_sparse(X) or is_sparse(Z)):
            centre = Z[:: max(1, len(Z) // 256)].mean(axis=0, dtype=arithmetic.dtype).astype(np.float64)
            right = np.subtract(Z, centre, dtype=np.result_type(arithmetic.dtype, np.float64))
            left = right if X is Z else X - centre
        right_terms = -gamma * squared_norms(right)
        reach = -4 * float(right_terms.min(initial=0))  # no exponent among the rows of Z is larger

        # ‖x‖² + ‖z‖² − 2x·z is one matrix product, but it cancels when the rows are many widths apart.
        if not reach < 4000 or arithmetic is EXTENDED:
            return _from_differences(X, Z, gamma, 2, reach, arithmetic, flat=reach < FLAT)

        left_terms = right_terms if X is Z else -gamma * squared_norms(left)
        left_terms, right_terms = left_terms.astype(arithmetic.dtype), right_terms.astype(arithmetic.dtype)
        products = inner_products(left, right, arithmetic)
        exponential = _exponential(arithmetic, flat=reach < FLAT)

        def strip(columns: Array) -> Callable[[Array], Array]:
            tile_of, across = products(columns), right_terms[columns]
            return lambda rows: exponential(tile_of(rows), 2 * gamma, left_terms[rows], across)

        size = np.full(Z.shape[0], np.sqrt(reach if reach < FLAT else 1))
        # An exponent's terms are of the size (u + v)², with u = √γ‖x‖ and v = √γ‖z‖. The value is at most
        # exp(−(u − v)²), so their product is below 1 + 4uv, and one far row does not spoil the bound for all.
        row_ulps = None if reach < FLAT else np.sqrt((terms(Z) + 20) * (1 - 4 * right_terms.astype(np.float64)))
        ulps = (terms(Z) + 12) * max(reach, 1) + 8
        own_ulps = None
        if arithmetic is ROUGH and reach >= FLAT and 1 / FLOAT32_GAMMA < gamma < FLOAT32_GAMMA:
            own_ulps = tuple(30 - (terms(Z) + 12) * side for side in (left_terms, right_terms))
        return Gram(strip, arithmetic.dtype, size, ulps, float(reach < FLAT), row_ulps=row_ulps, own_ulps=own_ulps)


@described_as(RBF)
@dataclass(frozen=True)
class Laplacian(GammaKernel):
    """The Laplacian kernel: k(x, z) = exp(−γ Σⱼ |xⱼ − zⱼ|).

    Parameters
    ----------
    gamma
        As in `RBF`.

    Raises
    ------
    InvalidProblemError
        As in `RBF`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> sq.Laplacian(gamma=0.5)([[0, 0]], [[1, 1]]).round(3)
    array([[0.368]])
    """

    gamma: float | str = "scale"

    def gram(self, X: Matrix, Z: Matrix, arithmetic: Arithmetic) -> Gram:
        low, high = column_range(Z)
        reach = float(self.gamma) * float((high - low).sum())
        if arithmetic is ROUGH and X is Z and not is_sparse(Z) and reach < MOST_REACH_IN_FLOAT32:
            X = Z = (Z - (low + high) / 2).astype(arithmetic.dtype)
        return _from_differences(X, Z, float(self.gamma), 1, reach, arithmetic, flat=reach < FLAT)


def _from_differences(
    X: Matrix, Z: Matrix, gamma: float, power: int, reach: float, arithmetic: Arithmetic, flat: bool
) -> Gram:
    """exp(−γ Σ|x − z|^power) from the differences themselves, which no offset can spoil."""
    exponential = _exponential(arithmetic, flat)

    def strip(columns: Array) -> Callable[[Array], Array]:
        block = take(Z, columns)
        # Columns that are zero throughout a sparse block add only the other rows' own size.
        used = np.unique(block.indices) if is_sparse(block) else None
        block = block if used is None else block[:, used].toarray()

        def tile_of(rows: Array) -> Array:
            these, rest = take(X, rows), np.zeros(len(rows))
            if used is not None:
                unused = np.ones(X.shape[1], arithmetic.dtype)
                unused[used] = 0
                these, rest = these[:, used], abs(these.astype(arithmetic.dtype)) ** power @ unused
            distances = _distances(dense(these), block, power, arithmetic)
            row_terms = (-gamma * rest).astype(arithmetic.dtype)
            return exponential(distances, -gamma, row_terms, np.zeros(len(columns), arithmetic.dtype))

        return tile_of

    size = np.full(Z.shape[0], np.sqrt(min(reach, 1) if flat else 1))
    return Gram(strip, arithmetic.dtype, size, 2 * terms(Z) + 12, float(flat))


def _distances(X: Array, Z: Array, power: int, arithmetic: Arithmetic) -> Array:
    if arithmetic.compiled:
        from svm_qp.kernels import compiled

        out = np.zeros((len(X), len(Z)), arithmetic.dtype)
        compiled.add_distances(np.ascontiguousarray(X), np.ascontiguousarray(Z.T), power == 2, out)
        return out
    return cdist(X.astype(arithmetic.dtype, copy=False), Z, "sqeuclidean" if power == 2 else "cityblock")


def _exponential(arithmetic: Arithmetic, flat: bool) -> Callable[[Array, float, Array, Array], Array]:
    """A function that turns a tile, in place, into exp(scale·tileᵢⱼ + downᵢ + acrossⱼ), less 1 if flat."""

    def by_numba(tile: Array, scale: float, down: Array, across: Array) -> Array:
        from svm_qp.kernels import compiled

        (compiled.exp32 if arithmetic.dtype == np.float32 else compiled.exp64)(tile, scale, down, across)
        return tile

    def by_numpy(tile: Array, scale: float, down: Array, across: Array) -> Array:
        tile *= scale
        tile += down[:, None]
        tile += across
        return (np.expm1 if flat else np.exp)(tile, out=tile)

    return by_numba if arithmetic.compiled and not flat else by_numpy
