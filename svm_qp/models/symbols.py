"""CVXPY variables that know what they stand for."""

from typing import Any

import cvxpy as cp
import numpy as np

from svm_qp.errors import InvalidProblemError
from svm_qp.support.arrays import Matrix
from svm_qp.support.names import unknown_name


class ByColumn(cp.Variable):
    """w, whose entries text picks by their columns' names. Integers stay positions."""

    columns: tuple[Any, ...] | None

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return super().__getitem__(self._place(key))
        if isinstance(key, slice) and (isinstance(key.start, str) or isinstance(key.stop, str)):
            raise InvalidProblemError('Names cannot make a slice. List them, as in model.w[["Debt", "Amount"]].')
        if isinstance(key, tuple) and not any(isinstance(part, str) for part in key):
            return super().__getitem__(key)
        if np.iterable(key):  # as a list, an index, a series or a set
            key = np.array([self._place(part) if isinstance(part, str) else part for part in key])
            if len(key) == 0:
                raise InvalidProblemError("No column is selected from w. Name at least one.")
        return super().__getitem__(key)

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
