"""The multipliers of the user's own constraints."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from svm_qp.problem.constraints import Constraints
from svm_qp.support.arrays import Array
from svm_qp.support.frames import Frame
from svm_qp.support.names import Named
from svm_qp.support.report import Report, Table

TRACE = 1e-9  # A multiplier that is worth less than this share of the objective is a solver's noise.


class Affine(NamedTuple):
    """The affine constraints that a solution is certified under, and its multiplier for each of their lines."""

    constraints: Constraints
    multipliers: Array
    residual: Array  # each line's target less its left side
    binds: Array
    lines: Mapping[str, slice] = {}  # of each named constraint


class Price(NamedTuple):
    value: Any  # a number, or an array with the constraint's shape
    binds: bool
    is_equality: Any  # for all entries, or for each
    labels: Array | None = None  # for each entry, the columns or rows that it is about, or ""
    names_rows: bool = False

    @classmethod
    def of(cls, value: Array, is_equality: bool) -> Self:
        return cls(value if value.ndim else float(value), bool(value.any()), is_equality)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Of a list of constraints: the entries of one after another."""
        value = np.concatenate([np.ravel(part.value) for part in parts])
        is_equality = np.concatenate([np.resize(part.is_equality, np.size(part.value)) for part in parts])
        labels = np.concatenate([part.own_labels() for part in parts])
        return cls(value, any(p.binds for p in parts), is_equality, labels, any(p.names_rows for p in parts))

    def own_labels(self) -> Array:
        return np.full(np.size(self.value), "") if self.labels is None else self.labels.ravel()

    def entry_names(self) -> list[str]:
        labels = self.own_labels().tolist()
        return labels if np.ndim(self.value) == 0 else [label or f"entry {k}" for k, label in enumerate(labels)]


class Prices(Report, Mapping[str, Any]):
    """How fast the optimal objective falls as each of your constraints is loosened.

    Get it from a solution's ``prices``. It reads as a dict from a constraint's name to its multiplier: a number, or an
    array for a vector constraint or a list. A name that it lacks raises `UnknownNameError`.

    To loosen ``a <= t`` is to raise t, and to loosen ``a >= t`` is to lower it, so those prices are never negative. For
    ``a == t`` the price is the fall for each unit that t rises, and may have either sign.

    Examples
    --------
    >>> import svm_qp as sq
    >>> model = sq.Primal(sq.Problem(*sq.datasets.three_points()))
    >>> prices = model.subject_to(limit=model.w <= [0.3, 1]).solve().prices
    >>> prices["limit"].round(3), prices.binds
    (array([0.4, 0. ]), {'limit': True})
    """

    def __init__(self, entries: Mapping[str, Price]):
        self.entries = Named("constraint", entries)

    def __getitem__(self, name: str) -> Any:
        return self.entries[name].value

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def binds(self) -> dict[str, bool]:
        """A dict that says, for each constraint, whether it holds the solution back."""
        return {name: price.binds for name, price in self.entries.items()}

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the prices.

        Returns
        -------
        pandas.DataFrame
            One line for each entry of each constraint: its name, the column or row that the entry is about, its price,
            and whether it binds.

        Examples
        --------
        >>> import svm_qp as sq
        >>> model = sq.Primal(sq.Problem(*sq.datasets.three_points()))
        >>> prices = model.subject_to(limit=model.w <= [0.3, 1]).solve().prices
        >>> prices.to_frame().round(3)
          constraint     entry  price  binds
        0      limit  column 0    0.4   True
        1      limit  column 1    0.0  False
        """
        lines = [
            (name, entry, value, price.binds and value != 0)
            for name, price in self.entries.items()
            for entry, value in zip(price.entry_names(), np.ravel(price.value).tolist(), strict=True)
        ]
        return Frame(lines, columns=["constraint", "entry", "price", "binds"])

    def explain(self, name: str) -> str:
        """Say in words what loosening a constraint would gain.

        Parameters
        ----------
        name : str
            The constraint's name.

        Returns
        -------
        str
            A sentence or two. For a vector constraint, they name the entry with the highest price.

        Raises
        ------
        UnknownNameError
            If no constraint has this name.

        Examples
        --------
        >>> import svm_qp as sq
        >>> model = sq.Primal(sq.Problem(*sq.datasets.three_points()))
        >>> prices = model.subject_to(limit=model.w <= [0.3, 1]).solve().prices
        >>> print(prices.explain("limit"))
        1 of 2 entries binds. Loosening it for column 0, the dearest, lowers the objective by about 0.4 per unit.
        """
        price = self.entries[name]
        if not price.binds:
            return "It does not bind: loosening it gains nothing."
        values = np.ravel(price.value)
        best, move = int(abs(values).argmax()), "Loosening it"
        if np.resize(price.is_equality, len(values))[best]:
            move = "Raising its right side" if values[best] > 0 else "Lowering its right side"
        gain, entry = f"lowers the objective by about {abs(values[best]):.4g} per unit.", price.entry_names()[best]
        if len(values) == 1:
            return f"{move} for {entry} {gain}" if price.own_labels()[0] else f"{move} {gain}"
        count = np.count_nonzero(values)
        return (
            f"{count} of {len(values)} entries bind{'s' if count == 1 else ''}. {move} for {entry}, the dearest, {gain}"
        )

    def _without_rows(self) -> Self:
        """With no label of a training row."""
        return type(self)({name: p._replace(labels=None) if p.names_rows else p for name, p in self.entries.items()})

    def _table(self) -> Table:
        rows = []
        for name, (value, binds, *_) in self.entries.items():
            shown = f"{np.ravel(value)[0]:.4g}" if np.size(value) == 1 else f"up to {abs(value).max():.4g}"
            rows.append((name, shown, "yes" if binds else "no"))
        notes = [f"{name}: {self.explain(name)}" for name in self]
        return Table("Prices", rows, ("constraint", "price", "binds"), notes) if rows else Table("No prices", [])
