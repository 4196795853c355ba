"""Turn data as people hold it into plain arrays, or say what is wrong with it."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels import Kernel
from svm_qp.kernels.samples import Form, as_table
from svm_qp.support.arrays import Array, Matrix, by_blocks, is_sparse, sum_of_squares
from svm_qp.support.clock import Clock
from svm_qp.support.memory import require_memory
from svm_qp.support.report import listed

FILL_IN = "Fill it in, or drop the row."
NO_WEIGHT = "Every sample_weight is zero. Give some rows a positive weight."
LARGEST_TARGET, LEAST_NU = 1e150, 1e-150  # Beyond these, a square leaves the range of float64.


def column_names(X: Any) -> tuple[Any, ...] | None:
    return tuple(X.columns) if hasattr(X, "columns") else None


def row_index(*tables: Any) -> Any:
    """The index of the first table that has one."""
    return next((t.index.copy(deep=True) for t in tables if isinstance(t, pd.DataFrame | pd.Series)), None)


def read_rows(X: Any, copy: bool) -> Matrix:
    """X as finite float64 rows: a C-ordered array, or a CSR array if X is sparse."""
    names = column_names(X)
    if len(getattr(X, "shape", ())) == 2:
        size = 12 * X.nnz if sparse.issparse(X) else 8 * X.shape[0] * X.shape[1] * copy
        require_memory(size, "A float64 copy of X", "Use fewer rows, or a sparse matrix if X is mostly zeros.")
    rows: Matrix = X if sparse.issparse(X) else _numbers(X, names, copy)
    if rows.ndim != 2:
        raise InvalidProblemError(
            f"X has shape {rows.shape}, but must be a table with one row for each sample. "
            "Use X.reshape(-1, 1) for a single column, or X.reshape(1, -1) for a single row."
        )
    if sparse.issparse(rows):
        _require_real(rows.dtype, "X")
        is_ready = not copy and rows.format == "csr" and rows.dtype == np.float64 and rows.has_canonical_format
        rows = sparse.csr_array(rows if is_ready else rows.astype(np.float64), copy=False)
        rows.sum_duplicates()
    values: Array = rows.data if is_sparse(rows) else rows.ravel()
    if not math.isfinite(sum_of_squares(rows)) and not np.isfinite(values).all():
        place = int(np.argmin(np.isfinite(values)))
        if is_sparse(rows):
            row, column = int(np.searchsorted(rows.indptr, place, "right")) - 1, rows.indices[place]
        else:
            row, column = divmod(place, rows.shape[1])
        fault = "a missing value (NaN)" if np.isnan(values[place]) else "an infinite value"
        raise InvalidProblemError.in_row(f"X has {fault}", row, f", {_column(column, names)}. {FILL_IN}")
    return rows


def read_kernel(kernel: Any) -> Kernel:
    if not isinstance(kernel, Kernel):
        raise InvalidProblemError(
            f"kernel is {kernel!r}. Give a kernel object, such as Linear(), RBF(gamma=0.5) or Custom(function)."
        )
    return kernel


def read_training_rows(X: Any, kernel: Kernel) -> tuple[Matrix, Kernel]:
    """A copy of X, which is not empty, and the kernel, which any function of the user's gets X's form from."""
    kernel = read_kernel(kernel)
    if hasattr(X, "__len__") and not hasattr(X, "shape") and len(X) == 0:
        X = np.empty((0, 0))
    if kernel.has_function:
        rows, form = _read_samples(X, kernel)
        kernel = kernel.taking(form)
    else:
        rows = read_rows(X, copy=True)
    if 0 in rows.shape:
        lacking = "rows" if rows.shape[0] == 0 else "columns"
        raise InvalidProblemError(f"X is empty: it has no {lacking}. Check how the data was loaded or filtered.")
    return rows, kernel


def _read_samples(X: Any, kernel: Kernel, like: Form | None = None) -> tuple[Matrix, Form]:
    """A function takes anything. A kernel that is combined with it needs finite numbers."""
    if not (isinstance(X, list | tuple) or np.ndim(X)):
        raise InvalidProblemError(f"X is {X!r:.60}. Give a sequence or a table, with one entry for each sample.")
    rows, form = as_table(np.ma.filled(X.astype(float), np.nan) if isinstance(X, np.ma.MaskedArray) else X, like)
    return read_rows(X, copy=True) if sparse.issparse(X) or kernel.needs_numbers else rows, form


def read_new_rows(X: Any, columns: tuple[Any, ...] | None, width: int, kernel: Kernel) -> Matrix:
    """Rows to predict on, with a frame's columns matched to the training columns by name."""
    names = column_names(X)
    if columns is not None and names is not None and names != columns:
        present = set(names)
        if missing := [name for name in columns if name not in present]:
            raise InvalidProblemError(
                f"X lacks the training columns {listed([repr(name) for name in missing])}. Add or rename them."
            )
        if len(present) < len(names) or len(set(columns)) < len(columns):
            raise InvalidProblemError("Column names repeat, so they cannot be matched. Make them unique.")
        X = X[list(columns)]
    rows = _read_samples(X, kernel, kernel.given_form)[0] if kernel.has_function else read_rows(X, copy=False)
    if rows.shape[1] != width:
        raise InvalidProblemError(
            f"X has {rows.shape[1]} columns, but the problem has {width}. Pass the columns that it was given."
        )
    return rows


def _numbers(X: Any, names: Sequence[Any] | None, copy: bool) -> Array:
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    if names is not None:
        for name, dtype in zip(names, X.dtypes, strict=True):
            _require_real(dtype, f"Column {name!r}")
    try:
        table = np.asarray(X)
    except ValueError as error:
        raise InvalidProblemError("The rows of X differ in length. Give every row the same columns.") from error
    _require_real(table.dtype, "X")
    if table.dtype.kind not in "biuf":
        table = np.where(pd.isna(table), np.nan, table.astype(object))
    elif copy and table.ndim == 2:
        rows = np.empty(table.shape)
        by_blocks(lambda block: np.copyto(rows[block], table[block]), rows)
        return rows
    try:
        return np.array(table, dtype=np.float64, order="C", copy=copy or None)
    except (TypeError, ValueError, OverflowError) as error:
        place, value = next((place, value) for place, value in np.ndenumerate(table) if not _is_number(value))
        found, remedy = f"X has {value!r:.60}", "Encode text as numbers, for example with pandas.get_dummies"
        rest = f", which is not a number. {remedy}, or drop the column."
        if len(place) != 2:
            raise InvalidProblemError(found + rest) from error
        raise InvalidProblemError.in_row(found, place[0], f", {_column(place[1], names)}{rest}") from error


def _require_real(dtype: Any, what: str) -> None:
    name = str(dtype).lower()
    if name.startswith(("complex", "date", "time", "duration", "period")):
        raise InvalidProblemError(f"{what} holds {dtype} values. Convert them to real numbers, in a unit you choose.")


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def _column(number: int, names: Sequence[Any] | None) -> str:
    return f"column {number}" if names is None else f"column {names[number]!r}"


def read_column(values: Any, name: str, n: int, each: str = "row") -> Array:
    """One value for each of the n rows, none of them missing."""
    try:
        column = np.asarray(values)
    except ValueError as error:
        raise InvalidProblemError(f"{name} is ragged. Give one value for each row.") from error
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise InvalidProblemError(f"{name} has shape {column.shape}. Give one value for each {each}.")
    if len(column) != n:
        raise InvalidProblemError(
            f"{name} has length {len(column)}, but the number of {each}s is {n}. Give one value for each {each}."
        )
    require_none_missing(values, name)
    return column


def require_none_missing(values: Any, name: str) -> None:
    if type(values) is np.ndarray and values.dtype.kind in "biu":
        return
    # NumPy would turn a NaN in a list of words into the word "nan".
    as_given = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None).ravel()
    missing = pd.isna(as_given) | (values.mask.ravel() if isinstance(values, np.ma.MaskedArray) else False)
    if missing.any():
        raise InvalidProblemError.in_row(f"{name} is missing (NaN)", missing.argmax(), f". {FILL_IN}")


def read_labels(y: Any, n: int) -> tuple[Array, Array]:
    """The two classes in ascending order, and y as −1 for the lesser and +1 for the greater."""
    labels = read_column(y, "y", n)
    is_first = labels == labels[0]
    other = int(is_first.argmin())
    if is_first.all():
        raise InvalidProblemError(f"y has only one class, {labels[:1].tolist()[0]!r}. An SVM needs two classes.")
    if not (is_first | (labels == labels[other])).all():
        classes = [repr(label) for label in pd.unique(labels).tolist()]
        regression = " If y is a measurement, use RegressionProblem." * all(map(_is_number, classes[:5]))
        raise InvalidProblemError(
            f"y has {len(classes)} classes ({listed(classes, 5)}), but a Problem takes two. "
            f"Pick two, or use svm_qp.SVC for more.{regression}"
        )
    try:
        first_is_greater = bool(labels[0] > labels[other])
    except TypeError as error:
        raise InvalidProblemError(
            f"The labels {labels[0]!r} and {labels[other]!r} cannot be ordered. Give labels of one type."
        ) from error
    return labels[[other, 0] if first_is_greater else [0, other]], np.where(is_first == first_is_greater, 1.0, -1.0)


def read_numbers(values: Any, name: str, n: int, each: str = "row") -> Array:
    """One finite number for each row."""
    column = read_column(values, name, n, each)
    try:
        numbers = column.astype(np.float64, casting="unsafe" if column.dtype.kind == "O" else "same_kind")
    except (TypeError, ValueError) as error:
        raise InvalidProblemError(f"{name} holds values that are not real numbers. Give numbers.") from error
    require_none_missing(numbers, name)
    if not np.isfinite(numbers).all():
        raise InvalidProblemError.in_row(f"{name} is infinite", np.isfinite(numbers).argmin(), ". Give finite numbers.")
    return numbers


def read_targets(y: Any, n: int) -> Array:
    """The y of a regression."""
    column = read_column(y, "y", n)
    if column.dtype.kind in "OSUT" and (row := next((i for i, v in enumerate(column) if not _is_number(v)), -1)) >= 0:
        raise InvalidProblemError.in_row(
            f"y has {column.tolist()[row]!r:.60}",
            row,
            ", which is not a number. Give a number for each row, or use Problem if y holds two classes.",
        )
    targets = read_numbers(column.astype(object) if column.dtype.kind in "SUT" else column, "y", n)
    if not abs(targets).max() < LARGEST_TARGET:
        raise InvalidProblemError.in_row("y is too large to square", abs(targets).argmax(), ". Scale it down.")
    return targets


def read_row_weights(sample_weight: Any, n: int) -> Array:
    """They may all be 0, as those of one chunk can be."""
    if sample_weight is None:
        return np.ones(n)
    weights = read_numbers(
        np.full(n, sample_weight) if np.isscalar(sample_weight) else sample_weight, "sample_weight", n
    )
    if weights.min() < 0:
        raise InvalidProblemError.in_row("sample_weight is negative", weights.argmin(), ". Give weights of 0 or more.")
    return weights


def read_sample_weight(sample_weight: Any, n: int) -> Array:
    if not (weights := read_row_weights(sample_weight, n)).any():
        raise InvalidProblemError(NO_WEIGHT)
    return weights


def require_weight_in_each(classes: Array, totals: Array) -> None:
    for label, total in zip(classes.tolist(), totals, strict=True):
        if not total:
            raise InvalidProblemError(f"Class {label!r} has no weight. Give a positive weight to some of its rows.")


def read_class_weight(class_weight: Any, classes: Array, totals: Array) -> Array:
    """A factor for each class, whose rows have the given total sample weight."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise InvalidProblemError(f'class_weight is {class_weight!r}. Give "balanced" or a dict from label to weight.')
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise InvalidProblemError(f"class_weight names {unknown[0]!r}, which is not in y. Use the labels {labels}.")
    factors = [class_weight.get(label, 1.0) for label in labels]
    for label, factor in zip(labels, factors, strict=True):
        if not (isinstance(factor, Real) and 0 <= float(factor) < math.inf):
            raise InvalidProblemError(
                f"class_weight for {label!r} is {factor!r}. Give a finite number that is not negative."
            )
    return np.array(factors, dtype=float)


def read_positive(value: Any, name: str, remedy: str) -> float:
    if isinstance(value, bool) or not (isinstance(value, Real) and float(value) > 0):
        raise InvalidProblemError(f"{name} is {value!r}, but must be a positive number. {remedy}")
    return float(value)


def read_parameter(value: Any, name: str, holds: Callable[[float], bool], meaning: str) -> float:
    if isinstance(value, bool) or not (isinstance(value, Real) and holds(float(value))):
        raise InvalidProblemError(f"{name} is {value!r}, but must be {meaning}.")
    return float(value)


def read_nu(nu: Any) -> float:
    meaning = "above 0 and at most 1, such as 0.2. It is the largest share of the rows that may have slack"
    return read_parameter(nu, "nu", lambda value: LEAST_NU < value <= 1, meaning)


def times_weights(C: float, weights: Array, remedy: str) -> Array:
    if not 2 * C * float(weights.max()) * len(weights) < math.inf:
        raise InvalidProblemError(f"C times the weights overflows. {remedy}")
    return C * weights


def shares(weights: Array) -> Array:
    """Each row's share of the total weight."""
    scaled = weights / weights.max()
    return scaled / scaled.sum()


def read_tol(tol: Any) -> float:
    remedy = "It is the relative gap to certify, such as 1e-6."
    if read_positive(tol, "tol", remedy) >= 1:
        raise InvalidProblemError(f"tol is {tol!r}, but must be below 1. {remedy}")
    return float(tol)


def start_clock(max_time: Any) -> Clock:
    if max_time is None:
        return Clock()
    return Clock(read_positive(max_time, "max_time", "Give seconds, or None for no limit."))
