"""Kernels that are functions of x·z."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy import sparse

from svm_qp.kernels.algebra import GammaKernel, Kernel, check_number
from svm_qp.kernels.gram import Arithmetic, Gram, Strip, mapped
from svm_qp.support.arrays import Array, Matrix, dense, is_sparse, longest_row, squared_norms, take

NARROW = 32  # columns. BLAS multiplies so few a fifth faster if it need not transpose them.
MOST_DENSIFIED = 2048  # columns. Wider sparse rows are multiplied as they are, which is several times slower.


@dataclass(frozen=True)
class Linear(Kernel):
    """The linear kernel: k(x, z) = x·z.

    It is the only kernel whose solutions have a weight for each column, ``w``.

    Examples
    --------
    >>> import svm_qp as sq
    >>> sq.Linear()([[1, 2], [3, 4]])
    array([[ 5., 11.],
           [11., 25.]])
    """

    def power_series(self) -> list[Fraction]:
        return [Fraction(0), Fraction(1)]

    def gram(self, X: Matrix, Z: Matrix, arithmetic: Arithmetic) -> Gram:
        size, left = np.sqrt(squared_norms(Z)), X.astype(arithmetic.dtype, copy=False)
        right = left if Z is X else Z.astype(arithmetic.dtype, copy=False)

        def through_w(rows: Array, columns: Array, coefficients: Array) -> Array:
            w = take(right, columns).T @ coefficients
            return (left @ w)[rows] if 4 * len(rows) > left.shape[0] else take(left, rows) @ w

        products = inner_products(left, right, arithmetic)
        return Gram(products, arithmetic.dtype, size, longest_row(Z) + 2, shortcut=through_w)


@dataclass(frozen=True)
class Polynomial(GammaKernel):
    """The polynomial kernel: k(x, z) = (γ x·z + coef0)^degree.

    Parameters
    ----------
    degree : int, default=3
        The power, 0 or more.
    gamma : float, "scale" or "auto", default="scale"
        γ, above 0. "scale" and "auto" are computed from the rows, as for `RBF`.
    coef0 : float, default=1.0
        The constant. Below 0 the kernel can be indefinite, and a problem is refused if it is.

    Raises
    ------
    InvalidProblemError
        If a parameter is not of the kind described.

    Examples
    --------
    >>> import svm_qp as sq
    >>> sq.Polynomial(degree=2, gamma=1, coef0=1)([[1, 2]], [[3, 4]])
    array([[144.]])
    """

    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self, "degree", "a whole number, 0 or more", lambda p: p >= 0 and p % 1 == 0, int)
        check_number(self, "coef0", "a finite number", lambda _: True)

    @property
    def always_valid(self) -> bool:
        return self.coef0 >= 0

    def power_series(self) -> list[Fraction]:
        gamma, coef0, p = Fraction(self.gamma), Fraction(self.coef0), self.degree
        return [math.comb(p, q) * gamma**q * coef0 ** (p - q) for q in range(p + 1)] if self.always_valid else []

    def gram(self, X: Matrix, Z: Matrix, arithmetic: Arithmetic) -> Gram:
        gamma = float(self.gamma)

        def power(products: Array, coef0: float) -> Array:
            """(t + c)^p − c^p without a subtraction, as t·Σ (t + c)^k c^(p−1−k)."""
            products *= gamma
            base, total, constant = products + coef0, np.full_like(products, self.degree > 0), 1.0
            for _ in range(self.degree - 1):
                constant *= coef0
                total *= base
                total += constant
            total *= products
            return total

        with np.errstate(over="ignore", invalid="ignore"):
            size = np.sqrt(power(squared_norms(Z), abs(self.coef0)))
            level = float(np.float64(self.coef0) ** self.degree)
        coef0 = arithmetic.dtype(self.coef0)
        strip = mapped(inner_products(X, Z, arithmetic), lambda tile: power(tile, coef0))
        return Gram(strip, arithmetic.dtype, size, self.degree * (longest_row(Z) + 7), level)


@dataclass(frozen=True)
class Sigmoid(GammaKernel):
    """The sigmoid kernel: k(x, z) = tanh(γ x·z + coef0).

    On most data it is indefinite, so that the problem is not convex and is refused.

    Parameters
    ----------
    gamma : float, "scale" or "auto", default="scale"
        γ, above 0. "scale" and "auto" are computed from the rows, as for `RBF`.
    coef0 : float, default=1.0
        The constant.

    Raises
    ------
    InvalidProblemError
        If a parameter is not of the kind described.

    Examples
    --------
    >>> import svm_qp as sq
    >>> sq.Sigmoid(gamma=1, coef0=0)([[1]], [[0.5]]).round(3)
    array([[0.462]])
    """

    gamma: float | str = "scale"
    coef0: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self, "coef0", "a finite number", lambda _: True)

    @property
    def always_valid(self) -> bool:
        return False

    def gram(self, X: Matrix, Z: Matrix, arithmetic: Arithmetic) -> Gram:
        gamma = float(self.gamma)
        strip = mapped(inner_products(X, Z, arithmetic), lambda tile: np.tanh(gamma * tile + self.coef0))
        size = np.sqrt(gamma * squared_norms(Z) + abs(self.coef0))
        return Gram(strip, arithmetic.dtype, size, longest_row(Z) + 8)


def inner_products(X: Matrix, Z: Matrix, arithmetic: Arithmetic) -> Strip:
    """Tiles of X Zᵀ, by the product that suits how the rows are stored."""
    left = X.astype(arithmetic.dtype, copy=False)
    right = left if Z is X else Z.astype(arithmetic.dtype, copy=False)

    if is_sparse(left) and arithmetic.compiled and left.shape[1] <= MOST_DENSIFIED:
        from svm_qp.kernels import compiled

        def sparse_by_dense(columns: Array) -> Callable[[Array], Array]:
            if is_sparse(right):
                block = np.zeros((right.shape[1], len(columns)), arithmetic.dtype)
                compiled.transposed_rows(right.data, right.indices, right.indptr, columns, block)
            else:
                block = np.ascontiguousarray(take(right, columns).T)

            def tile_of(rows: Array) -> Array:
                tile = np.empty((len(rows), len(columns)), arithmetic.dtype)
                compiled.sparse_times(left.data, left.indices, left.indptr, rows, block, tile)
                return tile

            return tile_of

        return sparse_by_dense

    def general(columns: Array) -> Callable[[Array], Array]:
        block = take(right, columns).T
        if is_sparse(left) and is_sparse(right):
            block = sparse.csr_array(block)
        elif not is_sparse(block) and len(block) <= NARROW:
            block = np.ascontiguousarray(block)
        return lambda rows: np.ascontiguousarray(dense(take(left, rows) @ block))

    return general
