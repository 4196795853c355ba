"""What the user's affine constraints add to a comparison: their multipliers count in w and in the balance, and the
primal's prices must be the dual's variables."""

from functools import partial
from typing import Any

import numpy as np

from svm_qp.analysis.comparison import Check
from svm_qp.analysis.pair import NEAR, Pair
from svm_qp.analysis.room import Room, Rooms
from svm_qp.certificate import Space, assess, pieces_in
from svm_qp.certificate.constrained import ConstrainedBounds
from svm_qp.certificate.constraint_space import ConstraintsInSpace
from svm_qp.problem.pieces import Point
from svm_qp.reductions.as_pieces import AsPieces
from svm_qp.solution import Solution
from svm_qp.support.arrays import EPS, Array

IDLE = 1e-2  # of the largest α: the size that a price of 0 is measured against


class ConstrainedPair(Pair):
    def __init__(self, primal: Solution, dual: Solution, space: Space):
        assert dual.affine is not None
        self.affine = dual.affine
        self.constraints = ConstraintsInSpace(dual.affine.constraints, pieces_in(dual.problem, space), space)
        super().__init__(primal, dual, space)

    def _bounds_for(self, solution: Solution) -> Any:
        assert solution.affine is not None
        return partial(ConstrainedBounds, self.constraints, solution.affine.multipliers, None)

    def _rooms(self, optimum: Point) -> Rooms:
        self.more = more = AsPieces(self.pieces, self.constraints)
        optimum = optimum._replace(multipliers=self.affine.multipliers, constraint_residual=self.d.constraint_residual)
        at_best = assess(
            self.pieces, self.space, self.beta, self.d.coefficients, None, 1, False, self._bounds_for(self.dual)
        )
        low, high = (self.problem._named_offsets(ends)["b"] for ends in self.pieces.widened(*at_best.offset_range))
        rooms = Rooms(more.pieces, more.space, more.extended(optimum), (low, high))
        if np.count_nonzero(np.delete(self.affine.binds, more.lines)):  # Those lines could make α less unique.
            rooms.singular_value = min(rooms.singular_value, 0.0)
        return rooms

    def _w_of_the_dual(self) -> tuple[Array, float]:
        multipliers, stated = self.affine.multipliers, self.constraints.stated
        size = abs(multipliers) @ stated.on_scores_size @ self.space.lengths()
        size += abs(multipliers) @ (abs(stated.on_w).sum(axis=1) + abs(stated.on_b_alone) * self.space.origin_length())
        return self.constraints.coefficients(self.space.by_row(self.beta), multipliers), self.problem.n * EPS * size

    def _sums(self) -> tuple[Array, float]:
        multipliers, coupling = self.affine.multipliers, self.constraints.coupling
        taken = multipliers @ coupling
        sums = self.pieces.sums - taken if taken.any() else self.pieces.sums_at(self.beta)
        return sums, float((abs(multipliers) @ abs(coupling)).sum())

    def _words(self, formula: str) -> str:
        return f"{formula}, with your constraints"

    def _model_checks(self, room: Room) -> tuple[Check, ...]:
        ours, theirs = (getattr(side.readout, "multipliers", None) for side in (self.primal, self.dual))
        ours, theirs = (np.zeros(self.constraints.stated.m) if raw is None else raw for raw in (ours, theirs))
        prices = self._price_checks("model_price", "multiplier = variable", ours - theirs, room, self.stalled)
        return *super()._model_checks(room), *prices

    def _certified_checks(self, room: Room) -> tuple[Check, ...]:
        assert self.primal.affine is not None and self.p.constraint_residual is not None
        multipliers = self.affine.multipliers
        slackness = float(abs(multipliers) @ abs(self.p.constraint_residual))
        return (
            *super()._certified_checks(room),
            Check("price_slackness", "price (its constraint's room) = 0", slackness, room.G),
            *self._price_checks("price", "same price", self.primal.affine.multipliers - multipliers, room),
        )

    def _price_checks(self, kind: str, meaning: str, difference: Array, room: Room, excuse: str = "") -> list[Check]:
        """Each is held to what the gap proves of it, and to a share of its size. Only a failure can be excused."""
        scale, checks = self.pieces.unit / self.constraints.sizes(), []
        proved = np.full(len(scale), np.inf)
        proved[self.more.lines] = np.nan_to_num(room.alpha, nan=np.inf) * abs(self.more.scale)
        if self.pieces.stiffness is not None:  # The squares pin the rows' α alone.
            proved[:] = np.inf
        for name, lines in self.affine.lines.items():
            size = abs(self.affine.multipliers[lines]).max() + IDLE * abs(self.beta).max() * scale[lines].max()
            residual, most, near = abs(difference[lines]).max(), proved[lines].max(), NEAR * size
            loose = (
                "" if residual <= min(most, near) else room.alpha_excuse or "not pinned down" * bool(residual <= most)
            )
            checks.append(
                Check(f"{kind}_{name}", f"{name}: {meaning}", float(residual), min(most, near), excuse or loose)
            )
        return checks
