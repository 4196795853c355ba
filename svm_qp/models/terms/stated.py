"""The user's terms, stated on the variables of one of the CVXPY problems that a solve needs.

Those problems have features measured from an origin, as everywhere in a solve. So the user's b is b − origin·w, plus
the level of any targets.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from svm_qp.certificate import LinearSpace
from svm_qp.models.terms.measure import Moves, remote_entries
from svm_qp.models.terms.terms import Terms, Values, is_equation, multiplier
from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import Array


class TermsOnFeatures:
    def __init__(self, terms: Terms, space: LinearSpace, pieces: Pieces):
        self.terms, self.space, self.probes_at = terms, space, terms.on_features(space.rows)
        self.level, self.unit = pieces.level, pieces.unit
        self.left_out = remote_entries(terms, self.moves(np.inf))

    def moves(self, objective: float) -> Moves:
        """An entry of w moves a score by a unit, or the objective by its own size."""
        if not self.terms.uses_w:
            return Moves(np.zeros(self.terms.w.shape), self.unit)
        size = self.space.column_size
        return Moves(
            np.minimum(self.unit / np.where(size > 0, size, size.max() or 1), np.sqrt(2 * objective)), self.unit
        )

    def values(self, w: Any, offsets: Any, xi: Any, extras: Mapping[Any, Any] = {}) -> Values:
        origin, b = self.space.origin, self.terms.named_offsets(offsets)["b"]
        shift = self.level - origin @ w if origin.any() and self.terms.uses_b else self.level
        users = [offset + shift for offset in offsets]
        return Values(w if self.terms.uses_w else None, users, xi, self.probes_at(w, b + self.level), extras)

    def state(self, values: Values, room: Mapping[str, Array] = {}) -> tuple[dict[str, Any], Any]:
        """The constraints without their remote entries, and the penalty. Those in `room` are moved by that much."""
        constraints, penalty = self.terms.restated(values)
        for name, constraint in list(constraints.items()):
            wanted = ~self.left_out.get(name, np.array(False))
            if not wanted.any():
                del constraints[name]
            elif name in room and is_equation(constraint):
                constraints[name] = constraint.expr == room[name]
            elif name in room or not wanted.all():
                excess = constraint.expr - room.get(name, 0)
                constraints[name] = (excess if wanted.all() else excess[wanted]) <= 0
        return constraints, penalty

    def multipliers(self, solved: Mapping[str, Any]) -> dict[str, Array]:
        """Those of the constraints that `state` gave, with 0 for each entry that was left out."""
        found = {}
        for name in self.terms.constraints:
            if name in self.left_out and self.left_out[name].any():
                found[name] = np.zeros(self.left_out[name].shape)
                if name in solved:
                    found[name][~self.left_out[name]] = multiplier(solved[name])
            else:
                found[name] = multiplier(solved[name])
        return found

    def take_in(self, excesses: Mapping[str, Array] | None = None) -> bool:
        """Take in the left-out entries that are broken, or else all of them. Says whether there were any."""
        before = sum(int(entries.sum()) for entries in self.left_out.values())
        self.left_out = {
            name: out & (excesses is not None and excesses[name] <= 0) for name, out in self.left_out.items()
        }
        return sum(int(entries.sum()) for entries in self.left_out.values()) < before
