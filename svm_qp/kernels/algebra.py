"""What a kernel is, and how kernels add, multiply and scale."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.polynomial.polynomial import polyadd, polymul
from scipy import sparse

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels.gram import PLAIN, Arithmetic, Gram
from svm_qp.kernels.samples import Form, as_table
from svm_qp.support.arrays import Array, Matrix, is_sparse, row_sums, squared_norms


class Kernel(ABC):
    """The base class of the kernels k(x, z).

    ``k1 + k2``, ``k1 * k2``, ``2 * k`` and ``k + 1`` are kernels too, except with `Precomputed`. For a kernel of your
    own, use `Custom`. Call a kernel to get its matrix. Its other methods and properties serve svm_qp's solvers, and may
    change.

    Examples
    --------
    >>> import svm_qp as sq
    >>> kernel = 2 * sq.Linear() + 1
    >>> kernel([[1, 0], [1, 1]])
    array([[3., 3.],
           [3., 5.]])
    """

    __array_ufunc__: ClassVar[None] = None  # so that a NumPy number times a kernel reaches __rmul__
    reads_rows: ClassVar[bool] = True

    @abstractmethod
    def gram(self, X: Matrix, Z: Matrix, arithmetic: Arithmetic) -> Gram:
        """The matrix of k between the rows of X and those of Z, to be computed block by block."""

    @property
    def always_valid(self) -> bool:
        """Whether the Gram matrix is positive semidefinite on any data."""
        return True

    @property
    def needs_testing(self) -> bool:
        """Whether the Gram matrix has to be tested for negative eigenvalues."""
        return not self.always_valid

    @property
    def given_form(self) -> Form | None:
        """The type in which a `Custom` function gets its samples, if one is part of this kernel."""
        return None

    @property
    def has_function(self) -> bool:
        """Whether a `Custom` function is part of this kernel."""
        return self.given_form is not None

    @property
    def needs_numbers(self) -> bool:
        """Whether the samples must be rows of numbers."""
        return True

    def taking(self, form: Form) -> Self:
        """This kernel, with any function in it given its samples in this form."""
        return self

    def power_series(self) -> list[Fraction]:
        """The coefficients of k as a polynomial in x·z, if it is one and none is negative. Otherwise empty."""
        return []

    def fitted(self, X: Matrix, weights: Array) -> Self:
        """This kernel with gamma="scale" or "auto" replaced by its number for these rows."""
        return self

    def __call__(self, X: Any, Z: Any = None) -> Array:
        """Compute the kernel between two sets of rows.

        Parameters
        ----------
        X : array-like or sparse matrix, of shape (m, columns)
            The rows xᵢ.
        Z : array-like or sparse matrix, of shape (n, columns), optional
            The rows zⱼ, by default X. A gamma of "scale" is measured on these.

        Returns
        -------
        ndarray of shape (m, n)
            All k(xᵢ, zⱼ).

        Raises
        ------
        InvalidProblemError
            If X and Z differ in their number of columns.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.Linear()([[1, 2]], [[3, 4], [5, 6]])
        array([[11., 17.]])
        """
        form = self.given_form
        kernel = self if form is None or form.is_table(X) else self.taking(as_table(X)[1])
        X = self._table(X)
        Z = X if Z is None else self._table(Z)
        if self.needs_numbers and self.reads_rows and X.shape[1] != Z.shape[1]:
            raise InvalidProblemError(f"X has {X.shape[1]:,} columns and Z has {Z.shape[1]:,}. Give both the same.")
        return kernel.fitted(Z, np.ones(Z.shape[0])).matrix(X, Z)

    def matrix(self, X: Matrix, Z: Matrix) -> Array:
        """The whole matrix of k, for rows that are already checked."""
        gram = self.gram(X, Z, PLAIN)
        return gram.matrix(np.arange(X.shape[0]), np.arange(Z.shape[0])) + gram.level

    def _table(self, X: Any) -> Matrix:
        return _float_rows(X) if self.needs_numbers or sparse.issparse(X) else as_table(X)[0]

    def __add__(self, other: "Kernel | float") -> "Kernel":
        return Sum(self, _as_kernel(other))

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        return Product(self, _as_kernel(other))

    def __radd__(self, other: float) -> "Kernel":
        return Sum(_as_kernel(other), self)

    def __rmul__(self, other: float) -> "Kernel":
        return Product(_as_kernel(other), self)


class GammaKernel(Kernel):
    """A kernel with scikit-learn's gamma: a positive number, "scale" or "auto"."""

    gamma: Any

    def __post_init__(self) -> None:
        if not (isinstance(self.gamma, str) and self.gamma in ("scale", "auto")):
            check_number(self, "gamma", 'a positive number, "scale" or "auto"', lambda gamma: gamma > 0)

    def fitted(self, X: Matrix, weights: Array) -> Self:
        if not isinstance(self.gamma, str):
            return self
        variance = _variance(X, weights) if self.gamma == "scale" else 1.0
        if not math.isfinite(variance):
            raise InvalidProblemError("The variance of X overflows float64. Scale the columns down.")
        return replace(self, gamma=1 / (X.shape[1] * variance) if variance > 0 else 1.0)  # type: ignore[type-var]


@dataclass(frozen=True)
class Constant(Kernel):
    """The number in `2 * k` or `k + 1`."""

    value: float

    def __post_init__(self) -> None:
        check_number(self, "value", "a positive number to combine with a kernel", lambda value: value > 0)

    def gram(self, X: Matrix, Z: Matrix, arithmetic: Arithmetic) -> Gram:
        def strip(columns: Array) -> Callable[[Array], Array]:
            return lambda rows: np.zeros((len(rows), len(columns)), arithmetic.dtype)

        return Gram(strip, arithmetic.dtype, np.zeros(Z.shape[0]), ulps=0, level=self.value)

    def power_series(self) -> list[Fraction]:
        return [Fraction(self.value)]

    @property
    def needs_numbers(self) -> bool:
        return False

    def __repr__(self) -> str:
        return f"{self.value:g}"


@dataclass(frozen=True)
class _Pair(Kernel):
    left: Kernel
    right: Kernel

    def __post_init__(self) -> None:
        if not (self.left.reads_rows and self.right.reads_rows):
            raise InvalidProblemError(
                "Precomputed() cannot be combined. Add or multiply the Gram matrices yourself, and pass the result."
            )

    @property
    def always_valid(self) -> bool:
        return self.left.always_valid and self.right.always_valid

    @property
    def needs_testing(self) -> bool:
        return self.left.needs_testing or self.right.needs_testing

    @property
    def given_form(self) -> Form | None:
        return self.left.given_form or self.right.given_form

    @property
    def needs_numbers(self) -> bool:
        return self.left.needs_numbers or self.right.needs_numbers

    def taking(self, form: Form) -> Self:
        return type(self)(self.left.taking(form), self.right.taking(form))

    def fitted(self, X: Matrix, weights: Array) -> Self:
        return type(self)(self.left.fitted(X, weights), self.right.fitted(X, weights))

    def gram(self, X: Matrix, Z: Matrix, arithmetic: Arithmetic) -> Gram:
        a, b = self.left.gram(X, Z, arithmetic), self.right.gram(X, Z, arithmetic)

        def strip(columns: Array) -> Callable[[Array], Array]:
            left, right = a.strip(columns), b.strip(columns)
            return lambda rows: self._varying(left(rows), a.level, right(rows), b.level)

        size = np.sqrt(self._varying(a.size**2, abs(a.level), b.size**2, abs(b.level)))
        return Gram(strip, arithmetic.dtype, size, a.ulps + b.ulps + 4, self._level(a.level, b.level))

    @abstractmethod
    def _level(self, a_level: float, b_level: float) -> float: ...

    @abstractmethod
    def _varying(self, a: Array, a_level: float, b: Array, b_level: float) -> Array:
        """The result less its level, from the two parts less theirs."""


class Sum(_Pair):
    def power_series(self) -> list[Fraction]:
        left, right = self.left.power_series(), self.right.power_series()
        return list(polyadd(np.array(left), np.array(right))) if left and right else []

    def _level(self, a_level: float, b_level: float) -> float:
        return a_level + b_level

    def _varying(self, a: Array, a_level: float, b: Array, b_level: float) -> Array:
        return a + b

    def __repr__(self) -> str:
        return f"({self.left!r} + {self.right!r})"


class Product(_Pair):
    def power_series(self) -> list[Fraction]:
        left, right = self.left.power_series(), self.right.power_series()
        return list(polymul(np.array(left), np.array(right))) if left and right else []

    def _level(self, a_level: float, b_level: float) -> float:
        return a_level * b_level

    def _varying(self, a: Array, a_level: float, b: Array, b_level: float) -> Array:
        return a * (b + b_level) + a_level * b

    def __repr__(self) -> str:
        return f"{self.left!r} * {self.right!r}"


def check_number(kernel: Kernel, name: str, expected: str, holds: Callable[[float], bool], kind: type = float) -> None:
    """Store a kernel's parameter as a plain number, or refuse it."""
    value: Any = getattr(kernel, name)
    if isinstance(value, bool) or not (isinstance(value, Real) and math.isfinite(value) and holds(float(value))):
        raise InvalidProblemError(f"{type(kernel).__name__} got {name}={value!r}. Give {expected}.")
    object.__setattr__(kernel, name, kind(value))


def _as_kernel(value: "Kernel | float") -> Kernel:
    return value if isinstance(value, Kernel) else Constant(value)


def _float_rows(X: Any) -> Matrix:
    return sparse.csr_array(X, dtype=float) if sparse.issparse(X) else np.atleast_2d(np.asarray(X, dtype=float))


def _variance(X: Matrix, weights: Array) -> float:
    """X.var() with each row counted by its weight, so that a weight of 2 equals a repeated row."""
    shares = weights / (weights.sum() * X.shape[1])
    # The mean is measured from one of the values, so that equal values have a variance of exactly 0.
    start = X[int(weights.argmax()), 0]
    with np.errstate(over="ignore", invalid="ignore"):
        if not is_sparse(X):
            deviations = X - start
            deviations -= (shares * np.einsum("ij->i", deviations)).sum()
            return float((shares * squared_norms(deviations)).sum())
        zeros = X.shape[1] - np.diff(X.indptr)
        mean = start + (shares * (row_sums(X.data - start, X.indptr) - start * zeros)).sum()
        return float((shares * (row_sums((X.data - mean) ** 2, X.indptr) + mean**2 * zeros)).sum())
