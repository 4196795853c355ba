"""The user's terms, stated on the variables of one of the CVXPY problems that a solve needs.

Those problems have features measured from an origin, as everywhere in a solve. So the user's b is b − origin·w.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from svm_qp.certificate import LinearSpace
from svm_qp.models.terms.measure import remote_entries
from svm_qp.models.terms.terms import Terms, Values, is_equation, multiplier
from svm_qp.support.arrays import Array


class TermsOnFeatures:
    def __init__(self, terms: Terms, space: LinearSpace):
        self.terms, self.space, self.probes_at = terms, space, terms.on_features(space.rows)
        self.left_out = remote_entries(terms, self.w_move(np.inf))

    def w_move(self, objective: float) -> Array:
        """For each entry of w, a change that moves a score by 1, or the objective by its own size."""
        if not self.terms.uses_w:
            return np.zeros(self.terms.w.shape)
        size = self.space.column_size
        return np.minimum(1 / np.where(size > 0, size, size.max() or 1), np.sqrt(2 * objective))

    def values(self, w: Any, b: Any, xi: Any, extras: Mapping[Any, Any] = {}) -> Values:
        origin = self.space.origin
        users_b = b - origin @ w if origin.any() and self.terms.uses_b else b
        return Values(w if self.terms.uses_w else None, users_b, xi, self.probes_at(w, b), extras)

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
