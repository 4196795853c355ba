"""CVXPY variables that know what they stand for."""

from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd
from cvxpy.atoms.affine.index import index

from svm_qp.errors import InvalidProblemError
from svm_qp.support.arrays import Matrix
from svm_qp.support.names import unknown_name
from svm_qp.support.report import listed


class _InColumnOrder:
    """CVXPY reads a pandas Series by position. One that has these columns' names in another order is refused."""

    columns: tuple[Any, ...] | None = None
    __hash__ = object.__hash__

    def __le__(self, other: Any) -> Any:
        return cp.Expression.__le__(self, self._checked(other))

    def __ge__(self, other: Any) -> Any:
        return cp.Expression.__ge__(self, self._checked(other))

    def __eq__(self, other: Any) -> Any:
        return cp.Expression.__eq__(self, self._checked(other))

    def __sub__(self, other: Any) -> Any:
        return cp.Expression.__sub__(self, self._checked(other))

    def __matmul__(self, other: Any) -> Any:
        return cp.Expression.__matmul__(self, self._checked(other))

    def _checked(self, other: Any) -> Any:
        is_named = isinstance(other, pd.Series) and any(isinstance(name, str) for name in other.index)
        if is_named and self.columns is not None and tuple(other.index) != self.columns:
            raise InvalidProblemError(
                f"The Series has {listed(list(other.index))}, but these weights are {listed(self.columns)}, and CVXPY "
                "matches them by position. Pick the weights by its index, as in model.w[series.index] >= series."
            )
        return other


class PickedColumns(_InColumnOrder, index):
    """All of a selection from w, which remembers the names that it was made by."""


PickedColumns.__name__ = "index"  # CVXPY's compiler knows its atoms by name.


class ByColumn(_InColumnOrder, cp.Variable):
    """w, whose entries text picks by their columns' names. Integers stay positions."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return super().__getitem__(self._place(key))
        if isinstance(key, slice) and (isinstance(key.start, str) or isinstance(key.stop, str)):
            raise InvalidProblemError('Names cannot make a slice. List them, as in model.w[["Debt", "Amount"]].')
        if not np.iterable(key) or (isinstance(key, tuple) and not any(isinstance(part, str) for part in key)):
            return super().__getitem__(key)
        if isinstance(key, pd.Series) and key.dtype == bool and self.columns and set(key.index) == set(self.columns):
            key = key[list(self.columns)]
        places = np.array([self._place(part) if isinstance(part, str) else part for part in key])
        if len(places) == 0:
            raise InvalidProblemError("No column is selected from w. Name at least one.")
        picked = super().__getitem__(places)
        if self.columns is not None and places.ndim == 1:
            picked = PickedColumns(picked, slice(None))
            picked.columns = tuple(self.columns[place] for place in np.arange(self.size)[places])
        return picked

    def _place(self, name: str) -> int:
        if self.columns is None:
            raise InvalidProblemError(
                f"X has no column names, so {name!r} names no entry of w. Give X as a data frame, or use a position. "
                'In a Pipeline, call set_output(transform="pandas").'
            )
        if name not in self.columns:
            raise unknown_name(name, self.columns, "column")
        if self.columns.count(name) > 1:
            raise InvalidProblemError(f"Several columns are named {name!r}. Rename them, or use a position.")
        return self.columns.index(name)


class AtNewRows(cp.Variable):
    """f on rows that a kernel's features were not made for. The model that takes it in a term ties it to w."""

    def __init__(self, rows: Matrix, owner: Any):
        super().__init__(rows.shape[0], name=f"f({rows.shape[0]:,} new rows)")
        self.rows, self.owner = rows, owner  # The owner is the model's w.
