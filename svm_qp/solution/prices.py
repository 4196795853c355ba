"""The multipliers of the user's own constraints."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from svm_qp.support.report import Report, Table


class Price(NamedTuple):
    value: Any  # a number, or an array with the constraint's shape
    binds: bool
    is_equality: bool


class Prices(Report, Mapping[str, Any]):
    """How fast the optimal objective falls as each named constraint is loosened.

    To loosen `a <= t` is to raise t, and to loosen `a >= t` is to lower it, so those prices are never
    negative. For `a == t` the price is the fall per unit rise in t, and has either sign.
    """

    def __init__(self, entries: Mapping[str, Price]):
        self.entries = dict(entries)

    def __getitem__(self, name: str) -> Any:
        return self.entries[name].value

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def binds(self) -> dict[str, bool]:
        """For each constraint, whether it holds the solution back."""
        return {name: price.binds for name, price in self.entries.items()}

    def explain(self, name: str) -> str:
        """In plain words, what loosening this constraint would gain."""
        value, binds, is_equality = self.entries[name]
        if not binds:
            return "It does not bind: loosening it gains nothing."
        values = np.ravel(value)
        best = int(abs(values).argmax())
        move = "Loosening"
        if is_equality:
            move = "Raising the right side of" if values[best] > 0 else "Lowering the right side of"
        gain = f"lowers the objective by about {abs(values[best]):.4g} per unit."
        if len(values) == 1:
            return f"{move} it {gain}"
        return f"{np.count_nonzero(values)} of {len(values)} entries bind. {move} entry {best}, the dearest, {gain}"

    def _table(self) -> Table:
        rows = []
        for name, (value, binds, _) in self.entries.items():
            shown = f"{np.ravel(value)[0]:.4g}" if np.size(value) == 1 else f"up to {abs(value).max():.4g}"
            rows.append((name, shown, "yes" if binds else "no"))
        notes = [f"{name}: {self.explain(name)}" for name in self]
        return Table("Prices", rows, ("constraint", "price", "binds"), notes) if rows else Table("No prices", [])
