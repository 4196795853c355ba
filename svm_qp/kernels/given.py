"""Kernels whose values the user supplies."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels.algebra import Kernel
from svm_qp.kernels.gram import Arithmetic, Gram, Strip, mapped
from svm_qp.kernels.samples import Form
from svm_qp.support.arrays import Array, Matrix, dense, take

CANCELLED = 1e-3  # A difference below this share of its terms says nothing of the size of the others.


@dataclass(frozen=True)
class Precomputed(Kernel):
    """The kernel whose values you give: X is then the Gram matrix of the training rows.

    To predict, pass the kernel between the new rows and all the training rows. The matrix is tested for negative
    eigenvalues when the problem is made: see docs/certificate.md.

    Examples
    --------
    >>> import svm_qp as sq
    >>> X, y = sq.datasets.three_points()
    >>> solution = sq.solve_dual(sq.Problem(X @ X.T, y, kernel=sq.Precomputed()))
    >>> solution.predict([[5, 5], [0, 0]] @ X.T)
    array([ 1, -1])
    """

    reads_rows: ClassVar[bool] = False

    @property
    def always_valid(self) -> bool:
        return False

    def gram(self, X: Matrix, Z: Matrix, arithmetic: Arithmetic) -> Gram:
        def strip(columns: Array) -> Callable[[Array], Array]:
            return lambda rows: dense(X[rows[:, None], columns])

        return _given_gram(strip, Z.diagonal() if X is Z else None, Z.shape[0], arithmetic)


class Semidefinite(Precomputed):
    """A Gram matrix that a solve has made for itself, from a kernel that was tested already."""

    @property
    def always_valid(self) -> bool:
        return True


@dataclass(frozen=True)
class Custom(Kernel):
    """A kernel from a function of your own, on rows of numbers, text or any other samples.

    Parameters
    ----------
    function : callable
        ``function(X, Z)`` returns the matrix of k(xᵢ, zⱼ) for two blocks of samples, which may differ in length.
        Several threads may call it at once.
    assume_valid : bool, default=False
        Skip the test for negative eigenvalues, which needs the whole Gram matrix. The certificate then rests on your
        word. See docs/certificate.md.
    form : object, optional
        Leave this out. A problem records in it what type its X had.

    Raises
    ------
    InvalidProblemError
        If the function is not callable. A problem raises it if the function gives the wrong shape, NaN, or an
        indefinite matrix.

    Notes
    -----
    The function gets writable copies, of the type that X has: an array of any dtype and any number of dimensions, a
    pandas frame or series without its index, a sparse matrix, or a list of text or other objects. NaN is allowed.
    Floats come as float64, and nested lists of numbers or a polars frame as an array. A value in a new row is not
    converted to the training rows' type if that would change it. ``problem.X`` holds each sample as one row.

    Examples
    --------
    >>> import svm_qp as sq
    >>> def shared_letters(words, others):
    ...     return [[len(set(word) & set(other)) for other in others] for word in words]
    >>> problem = sq.Problem(["cat", "cart", "dog", "doge"], [0, 0, 1, 1], kernel=sq.Custom(shared_letters))
    >>> sq.solve_dual(problem).predict(["act", "god"])
    array([0, 1])
    """

    function: Callable[[Any, Any], Any]
    assume_valid: bool = False
    form: Form = field(default=Form(), compare=False, kw_only=True)  # in which the function gets its samples

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InvalidProblemError(f"Custom got {self.function!r}. Give a function of two blocks of rows.")

    @property
    def always_valid(self) -> bool:
        return False

    @property
    def needs_testing(self) -> bool:
        return not self.assume_valid

    @property
    def given_form(self) -> Form:
        return self.form

    @property
    def needs_numbers(self) -> bool:
        return False

    def taking(self, form: Form) -> Self:
        return replace(self, form=form)

    def gram(self, X: Matrix, Z: Matrix, arithmetic: Arithmetic) -> Gram:
        def strip(columns: Array) -> Callable[[Array], Array]:
            block = take(Z, columns)
            return lambda rows: self._values(take(X, rows), block)

        blocks = (Z[start : start + 64] for start in range(0, Z.shape[0], 64))
        diagonal = np.concatenate([self._values(block, block).diagonal() for block in blocks]) if X is Z else None
        return _given_gram(strip, diagonal, Z.shape[0], arithmetic)

    def _values(self, X: Matrix, Z: Matrix) -> Array:
        values = self.function(self.form.given(X), self.form.given(Z))
        values = np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=np.float64)
        if values.shape != (X.shape[0], Z.shape[0]):
            raise InvalidProblemError(
                f"{self!r} returned shape {values.shape} for blocks of {X.shape[0]} and {Z.shape[0]} rows. "
                "Return one value for each pair of rows, as X @ Z.T does."
            )
        if not np.isfinite(values).all():
            raise InvalidProblemError(f"{self!r} overflows or gives NaN. Scale the columns, or mend the function.")
        return values

    @property
    def name(self) -> str:
        """The name of the function."""
        return getattr(self.function, "__name__", type(self.function).__name__)

    def __repr__(self) -> str:
        return f"Custom({self.name})"


def _given_gram(strip: Strip, diagonal: Array | None, n: int, arithmetic: Arithmetic) -> Gram:
    """The Gram matrix of given values, which need be semidefinite only where Σβ = 0.

    Seen from its shortest row a, entry (i, j) is gᵢⱼ + cᵢ + cⱼ, with |gᵢⱼ| ≤ √(gᵢᵢgⱼⱼ) and cᵢ = Kᵢₐ − Kₐₐ/2.
    """
    size, level = np.ones(n), 0.0
    if diagonal is not None:
        anchor = diagonal.argmin()
        own, column = diagonal[anchor], strip(np.array([anchor]))(np.arange(n))[:, 0]
        level = float(own) if max(abs(column - own).max(), diagonal.max() - own) < abs(own) / 2 else 0.0
        distances, c = abs((diagonal - column) + (own - column)), abs((column - level) - (own - level) / 2)
        counts = c > CANCELLED * abs(own - level)
        typical = np.median(c[counts]) if counts.any() else c.max()
        size = np.sqrt(distances + (2 * typical * np.maximum(c / typical, 1) ** 2 if typical else 0))

    def finish(tile: Array) -> Array:
        return (tile - np.result_type(arithmetic.dtype, float).type(level)).astype(arithmetic.dtype, copy=False)

    return Gram(mapped(strip, finish), arithmetic.dtype, size, 2, level)
