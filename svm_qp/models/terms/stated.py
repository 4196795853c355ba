"""The user's terms, stated on the variables of one of the CVXPY problems that a solve needs.

Those problems have features measured from an origin, as everywhere in a solve. So the user's b is b − origin·w, plus
the level of any targets.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from svm_qp.certificate import LinearSpace
from svm_qp.models.terms.measure import Moves, remote_entries, sizes_at_origin
from svm_qp.models.terms.terms import Terms, Values, is_equation, is_inequality, multiplier
from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import Array, power_of_two

ORDINARY = 1e3  # A constraint whose size is further from 1 than this factor is divided by that size.


class TermsOnFeatures:
    def __init__(self, terms: Terms, space: LinearSpace, pieces: Pieces):
        self.terms, self.space, self.probes_at = terms, space, terms.on_features(space.rows)
        self.level, self.unit = pieces.level, pieces.unit
        sizes = sizes_at_origin(terms, moves := self.moves(np.inf))
        self.left_out = remote_entries(terms, sizes)
        if terms.uses_b and space.origin.any():  # A solver sees b as its own b − origin·w.
            offset = float(abs(space.origin) @ space.moves_of_w(self.unit))
            sizes = sizes_at_origin(terms, moves._replace(offset=offset))
        self._units = {
            name: power_of_two(size)
            for name, constraint in terms.constraints.items()
            if (is_inequality(constraint) or is_equation(constraint))
            and 0 < (size := sizes[name].max()) < np.inf
            and not 1 / ORDINARY < size < ORDINARY
        }

    def moves(self, objective: float, noise: float = 0.0) -> Moves:
        """An entry of w moves a score by a unit, or the objective by its own size. A score moves beyond its `noise`."""
        if not self.terms.uses_w:
            return Moves(np.zeros(self.terms.w.shape), self.unit + noise)
        return Moves(np.minimum(self.space.moves_of_w(self.unit), np.sqrt(2 * objective)), self.unit + noise)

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
            elif name in room or name in self._units or not wanted.all():
                excess = (constraint.expr - room.get(name, 0)) / self._units.get(name, 1)
                excess = excess if wanted.all() else excess[wanted]
                constraints[name] = excess == 0 if is_equation(constraint) else excess <= 0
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
        return {name: value / self._units.get(name, 1) for name, value in found.items()}

    def take_in(self, excesses: Mapping[str, Array] | None = None) -> bool:
        """Take in the left-out entries that are broken, or else all of them. Says whether there were any."""
        before = sum(int(entries.sum()) for entries in self.left_out.values())
        self.left_out = {
            name: out & (excesses is not None and excesses[name] <= 0) for name, out in self.left_out.items()
        }
        return sum(int(entries.sum()) for entries in self.left_out.values()) < before
