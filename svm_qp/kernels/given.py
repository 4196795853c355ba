"""Kernels whose values the user supplies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels.algebra import Kernel
from svm_qp.kernels.gram import Arithmetic, Gram
from svm_qp.support.arrays import Array, Matrix, dense, take


@dataclass(frozen=True)
class Precomputed(Kernel):
    """X is the Gram matrix. To predict, pass the kernel between the new rows and all training rows."""

    reads_rows: ClassVar[bool] = False

    @property
    def always_valid(self) -> bool:
        return False

    def gram(self, X: Matrix, Z: Matrix, arithmetic: Arithmetic) -> Gram:
        def strip(columns: Array) -> Callable[[Array], Array]:
            return lambda rows: dense(X[rows[:, None], columns]).astype(arithmetic.dtype, copy=False)

        return Gram(strip, arithmetic.dtype, np.sqrt(abs(Z.diagonal())), ulps=2)


@dataclass(frozen=True)
class Custom(Kernel):
    """`function(X, Z)` returns the matrix of k(xᵢ, zⱼ) for two blocks of rows. Threads may call it at once."""

    function: Callable[[Any, Any], Any]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InvalidProblemError(f"Custom got {self.function!r}. Give a function of two blocks of rows.")

    @property
    def always_valid(self) -> bool:
        return False

    def gram(self, X: Matrix, Z: Matrix, arithmetic: Arithmetic) -> Gram:
        def strip(columns: Array) -> Callable[[Array], Array]:
            block = take(Z, columns)
            return lambda rows: self._values(take(X, rows), block).astype(arithmetic.dtype)

        blocks = (Z[start : start + 64] for start in range(0, Z.shape[0] if X is Z else 0, 64))
        diagonal = np.concatenate([[], *(self._values(block, block).diagonal() for block in blocks)])
        return Gram(strip, arithmetic.dtype, np.sqrt(abs(diagonal)) if X is Z else np.ones(Z.shape[0]), ulps=2)

    def _values(self, X: Matrix, Z: Matrix) -> Array:
        values = self.function(X, Z)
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
        return getattr(self.function, "__name__", type(self.function).__name__)

    def __repr__(self) -> str:
        return f"Custom({self.name})"
