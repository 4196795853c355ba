"""Samples of any kind, for a kernel function: kept as a table, and handed to the function as the user gave them."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svm_qp.errors import InvalidProblemError
from svm_qp.support.arrays import Array, Matrix, is_sparse

EXACT_INTEGERS = 2**53


@dataclass(frozen=True)
class Form:
    container: str = "array"  # or "list", "series", "frame" or "sparse matrix"
    shape: tuple[int, ...] = (-1,)  # of one sample
    dtypes: tuple[Any, ...] = ("float64",)  # a frame has one for each column
    columns: tuple[Any, ...] = ()

    def is_table(self, X: Any) -> bool:
        """Whether X is laid out as `as_table` gives samples of this form, as a problem's own X is."""
        width = {"list": 1, "series": 1, "frame": len(self.columns)}.get(self.container, np.prod(self.shape))
        return isinstance(X, np.ndarray) and X.shape[1:] == (width,)

    def given(self, rows: Matrix) -> Any:
        """A copy of some of the table's rows, which the function may write to."""
        if is_sparse(rows):
            return (sparse.csr_matrix if self.container == "sparse matrix" else sparse.csr_array)(rows, copy=True)
        match self.container:
            case "list":
                return rows[:, 0].tolist()
            case "series":
                return _column(rows[:, 0], self.dtypes[0])
            case "frame":
                return pd.concat(map(_column, rows.T, self.dtypes), axis=1).set_axis(list(self.columns), axis=1)
        if rows.dtype == object:  # NumPy finds the type of text, dates and large integers again.
            values = rows.copy() if self.dtypes[0] == "object" else np.array(rows.tolist())
        else:
            values = rows.copy() if self.dtypes[0] == "float64" else np.array(_column(rows.ravel(), self.dtypes[0]))
        return values.reshape(len(rows), *self.shape)


def as_table(X: Any, like: Form | None = None) -> tuple[Matrix, Form]:
    """A copy with one line for each sample: of float64 where that loses nothing, and otherwise of objects.

    New samples are read `like` the training ones.
    """
    if sparse.issparse(X):
        return X, Form("sparse matrix" if sparse.isspmatrix(X) else "array")
    if isinstance(X, pd.DataFrame):
        is_numeric = all(_is_numeric(np.asarray(column)) for _, column in X.items())
        rows = np.array(X.to_numpy(float if is_numeric else object), order="C")
        return rows, Form("frame", dtypes=tuple(X.dtypes), columns=tuple(X.columns))
    try:
        array = np.asarray(X)
    except ValueError:  # The samples differ in size.
        array = np.empty(0, object)
    if (like and like.container == "list") or (isinstance(X, list | tuple) and array.dtype.kind not in "biufc"):
        return np.fromiter(X, object, len(X))[:, None], Form("list")
    if like and array.ndim > 2 and like.shape != array.shape[1:]:
        raise InvalidProblemError(f"The samples have the shape {array.shape[1:]}, not {like.shape}. Reshape them.")
    values = np.array(array, float, order="C") if _is_numeric(array) else np.fromiter(array.flat, object, array.size)
    rows = values.reshape(len(array), array[:1].size)
    if isinstance(X, pd.Series):
        return rows, Form("series", dtypes=(X.dtype,))
    return rows, Form(shape=array.shape[1:], dtypes=("float64" if array.dtype.kind == "f" else str(array.dtype),))


def _is_numeric(values: Array) -> bool:
    kind = values.dtype.kind
    return kind in "bf" or (kind in "iu" and bool((abs(values) < EXACT_INTEGERS).all()))


def _column(values: Array, dtype: Any) -> pd.Series:
    """In the training samples' type, unless that would change a value, as it could of new ones."""
    column = pd.Series(values, copy=True).infer_objects()
    if isinstance(dtype, pd.CategoricalDtype) and not column.dropna().isin(dtype.categories).all():
        return column.astype("category")
    with suppress(TypeError, ValueError, OverflowError), np.errstate(all="ignore"):
        typed = column.astype(dtype)
        if dtype != "float32" and typed.isna().equals(column.isna()) and (typed.dropna() == column.dropna()).all():
            return typed
    return column
