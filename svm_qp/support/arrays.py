"""Operations that read the same on dense and sparse rows."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from svm_qp.support.threads import cores

T = TypeVar("T")
Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # an Array or a scipy.sparse.csr_array

EPS = float(np.finfo(np.float64).eps)
BLOCK = 500_000  # values that one thread takes at a time


def is_sparse(X: Matrix) -> bool:
    return not isinstance(X, np.ndarray)


def dense(X: Matrix) -> Array:
    return X.toarray() if is_sparse(X) else X


def take(X: Matrix, rows: Array) -> Matrix:
    return X[rows] if is_sparse(X) else X.take(rows, axis=0)


def scale_rows(X: Matrix, factors: Array) -> Matrix:
    if not is_sparse(X):
        return X * factors[:, None]
    values = X.data * np.repeat(factors, np.diff(X.indptr))
    return sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)


def squared_norms(X: Matrix) -> Array:
    if is_sparse(X):
        return row_sums(X.data**2, X.indptr)
    return np.einsum("ij,ij->i", X, X)


def sum_of_squares(X: Matrix) -> float:
    """Not by BLAS, whose threads would go on spinning for a tenth of a second, on the cores that ours need."""
    values = X.data[:, None] if is_sparse(X) else X
    with np.errstate(over="ignore", invalid="ignore"):
        return float(sum(by_blocks(lambda rows: np.einsum("ij,ij->", values[rows], values[rows]), values)))


def row_sums(values: Array, starts: Array) -> Array:
    """Of values that are stored as a sparse matrix's are, at a cost that does not depend on its width."""
    sums, has_values = np.zeros(len(starts) - 1, values.dtype), starts[:-1] < starts[1:]
    sums[has_values] = np.add.reduceat(values, starts[:-1][has_values])
    return sums


def longest_row(X: Matrix) -> int:
    """The most terms in an inner product with one row."""
    return int(np.diff(X.indptr).max(initial=0)) if is_sparse(X) else X.shape[1]


def column_range(X: Matrix) -> tuple[Array, Array]:
    """The least and the greatest value of each column."""
    n, d = X.shape
    if is_sparse(X):
        has_zero = np.bincount(X.indices, minlength=d) < n
        low, high = np.where(has_zero, 0, np.inf), np.where(has_zero, 0, -np.inf)
        values = X.data.view(np.float64)  # ufunc.at is 20 times slower on a dtype that came from a pickle
        np.minimum.at(low, X.indices, values)
        np.maximum.at(high, X.indices, values)
        return low, high
    lows, highs = zip(*by_blocks(lambda rows: _dense_range(X[rows]), X), strict=True)
    return (lows[0], highs[0]) if len(lows) == 1 else (np.min(lows, axis=0), np.max(highs, axis=0))


def _dense_range(X: Array) -> tuple[Array, Array]:
    """NumPy reduces short rows slowly, so many of them are read as one long row first."""
    (n, d), fold = X.shape, 1024 // X.shape[1]
    if fold < 2 or n < 4 * fold:
        return X.min(axis=0), X.max(axis=0)
    long, rest = X[: n - n % fold].reshape(-1, fold * d), X[n - n % fold :]
    extremes = np.vstack([long.min(axis=0).reshape(fold, d), long.max(axis=0).reshape(fold, d), rest])
    return extremes.min(axis=0), extremes.max(axis=0)


def compact(X: Matrix) -> Matrix:
    """X in the format that multiplies faster: sparse if it is large and mostly zeros."""
    n, d = X.shape
    if is_sparse(X):
        return X.toarray() if X.nnz > 0.4 * n * d else X
    sample = X[:: max(1, n // 200)]
    if d < 32 or n < 1000 or np.count_nonzero(sample) > 0.15 * sample.size:
        return X
    values, columns, counts = map(np.concatenate, zip(*by_blocks(lambda rows: _stored(X[rows]), X), strict=True))
    starts = np.append(0, np.cumsum(counts)).astype(np.int32 if X.size < 2**31 else np.int64)
    return sparse.csr_array((values, columns, starts), shape=X.shape)


def _stored(X: Array) -> tuple[Array, Array, Array]:
    """The values other than 0, their columns, and their number in each row."""
    places, firsts = np.flatnonzero(X != 0), np.arange(len(X) + 1) * X.shape[1]
    counts = np.diff(np.searchsorted(places, firsts))
    return X.ravel()[places], (places - np.repeat(firsts[:-1], counts)).astype(np.int32), counts


def by_blocks(task: Callable[[slice], T], X: Array) -> list[T]:
    """The task's result for each block of X's rows. A large X is shared out among the threads."""
    step = 1 + BLOCK // max(X.shape[1], 1) if X.size > 4 * BLOCK else max(len(X), 1)
    return cores.map(lambda number: task(slice(number * step, (number + 1) * step)), max(-(-len(X) // step), 1))


def stacked(top: Matrix, bottom: Matrix) -> Matrix:
    if is_sparse(top):
        return sparse.vstack([top, sparse.csr_array(bottom)], format="csr")
    return np.vstack([top, dense(bottom)])


def fill(room: Array, amount: float) -> Array:
    """The amount, put into the first places that have room for it."""
    return np.clip(amount - np.append(0, np.cumsum(room)[:-1]), 0, room)


def middle(values: Array) -> Any:
    """A median that is one of the values, and quicker to find."""
    return np.partition(values, len(values) // 2, axis=0)[len(values) // 2]


def power_of_two(size: float) -> float:
    """The nearest one. As a unit, it rounds nothing."""
    return float(2.0 ** np.round(np.log2(size)))


def smallest(values: Array, count: int | np.integer) -> Array:
    """The places of the `count` smallest values, in no order."""
    return np.arange(len(values)) if count >= len(values) else np.argpartition(values, count)[:count]


def freeze(*values: object) -> None:
    """Make every array among the values read-only."""
    for value in values:
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
        elif isinstance(value, sparse.csr_array):
            freeze(value.data, value.indices, value.indptr)


def read_only(array: Matrix) -> Matrix:
    view = array.copy() if is_sparse(array) else array.view()
    freeze(view)
    return view
