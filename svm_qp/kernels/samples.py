"""Samples of any kind, for a kernel function: kept as a table, and handed to the function as the user gave them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svm_qp.support.arrays import Array, Matrix, is_sparse

EXACT_INTEGERS = 2**53


@dataclass(frozen=True)
class Form:
    container: str = "array"  # or "list", "series", "frame" or "sparse matrix"
    shape: tuple[int, ...] = (-1,)  # of one sample
    dtypes: tuple[Any, ...] = ("float64",)  # a frame has one for each column
    columns: tuple[Any, ...] = ()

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
        return rows.astype(self.dtypes[0] if _fits(rows, self.dtypes[0]) else rows.dtype).reshape(
            len(rows), *self.shape
        )


def as_table(X: Any) -> tuple[Matrix, Form]:
    """A copy with one line for each sample: of float64 where that loses nothing, and otherwise of objects."""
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
    if isinstance(X, list | tuple) and array.dtype.kind not in "biufc":
        return np.fromiter(X, object, len(X))[:, None], Form("list")
    rows = np.array(array.reshape(len(array), array[:1].size), float if _is_numeric(array) else object, order="C")
    if isinstance(X, pd.Series):
        return rows, Form("series", dtypes=(X.dtype,))
    dtype = {"f": "float64", "U": "str", "S": "bytes"}.get(array.dtype.kind, array.dtype)  # Text may be of any length.
    return rows, Form(shape=array.shape[1:], dtypes=(dtype,))


def _is_numeric(values: Array) -> bool:
    kind = values.dtype.kind
    return kind in "bf" or (kind in "iu" and bool((abs(values) < EXACT_INTEGERS).all()))


def _fits(values: Array, dtype: Any) -> bool:
    """New rows, such as a plot's grid, may not be whole numbers where the training rows were."""
    if values.dtype == object or not (
        isinstance(dtype := pd.api.types.pandas_dtype(dtype), np.dtype) and dtype.kind in "biu"
    ):
        return True
    return bool(np.isfinite(values).all() and (values.astype(dtype) == values).all())


def _column(values: Array, dtype: Any) -> pd.Series:
    return pd.Series(values, copy=True).astype(dtype if _fits(values, dtype) and dtype != "float32" else values.dtype)
