"""A pool, with any affine constraints of the user's as further pieces after its own."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from svm_qp.certificate import LinearSpace
from svm_qp.certificate.constraint_space import FEW_LINES, ConstraintsInSpace
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.reductions.pool import Pool
from svm_qp.reductions.subproblem import Subproblem
from svm_qp.support.arrays import Array, is_sparse, scale_rows, stacked, take

LOOSENING = 1e-9  # units


@dataclass(frozen=True, eq=False, kw_only=True)
class CoupledPieces(Pieces):
    """The last pieces are constraints. They are in no group, but may count towards any group's sum with any weight.

    Only the methods that solve the KKT equations can work on these.
    """

    coupling: Array

    @classmethod
    def of(cls, own: Pieces, target: Array, low: Array, coupling: Array) -> Self:
        extended = own.with_constraints(target, low, np.full(len(low), np.inf), np.full(len(low), len(own.sums)))
        given = extended.target, extended.low, extended.high, extended.group, own.sums, extended.stiffness, own.unit
        return cls(*given, coupling=coupling)

    @cached_property
    def own(self) -> Pieces:
        rows = slice(self.n - len(self.coupling))
        stiffness = None if self.stiffness is None else self.stiffness[rows]
        given = self.target[rows], self.low[rows], self.high[rows], self.group[rows]
        return Pieces(*given, self.sums, stiffness, self.unit)

    @cached_property
    def side(self) -> Array:
        """A constraint has none. Aiming past it could leave no room between two that pin a value."""
        return np.append(self.own.side, np.zeros(len(self.coupling), np.int8))

    def membership(self) -> Array:
        return np.vstack([self.own.membership(), self.coupling])

    def by_group(self, values: Array) -> Array:
        return self.own.by_group(values[: self.own.n]) + values[self.own.n :] @ self.coupling

    def by_piece(self, offsets: Array, which: Any = slice(None)) -> Any:
        return (self.membership() @ offsets)[which]

    def unit_at(self, beta: Array, offsets: Array | None) -> float:
        return self.own.unit_at(beta[: self.own.n], offsets)

    def loosened(self) -> Self:
        """With a little more room in each inequality. Of all optimal multipliers, the least are then the only ones."""
        is_inequality = (np.arange(self.n) >= self.own.n) & (self.low == 0)
        return replace(self, target=self.target - LOOSENING * self.unit * is_inequality)


class Stated:
    """A pool as it is given to a solver."""

    def __init__(self, pool: Pool):
        self.pool, self.subproblem = pool, pool.subproblem

    def score_of_origin(self, point: Point) -> float:
        """The subproblem's offsets less the true ones. The two are measured from different origins."""
        return float(self.pool.origin @ (point.beta if point.w is None else point.w)) - self.pool.original.level

    def in_own_units(self, multipliers: Any) -> Array:
        """The subproblem's multipliers of any constraints, from the user's."""
        return np.zeros(0)

    def on_all_pieces(self, point: Point) -> Point:
        return point._replace(beta=self.pool.expand(point.beta))


class Bordered(Stated):
    """Each of the chosen `lines` is scaled so that its residual is in the unit of the rows' residuals."""

    def __init__(self, pool: Pool, constraints: ConstraintsInSpace, lines: Array):
        super().__init__(pool)
        self.constraints, self.lines, (own, rows, is_gram) = constraints, lines, pool.subproblem
        self.scale = scale = constraints.unit / constraints.sizes(is_centred=True)[lines]
        coupling, low = scale[:, None] * constraints.coupling[lines], constraints.stated.low[lines]
        pieces = CoupledPieces.of(own, scale * constraints.target[lines], low, coupling)
        self._at_origin = np.zeros(len(lines))
        if isinstance(pool.space, LinearSpace):
            border = scale_rows(take(constraints.features, lines), scale)
            rows = sparse.csr_array(rows) if is_sparse(border) and len(lines) > FEW_LINES else rows
            self.subproblem = Subproblem(pieces, stacked(rows, border))
        else:
            self.subproblem = Subproblem(pieces, self._gram(rows, coupling.sum(axis=1)), is_gram)

    def _gram(self, K: Array, shifts: Array) -> Array:
        """The pool's matrix may have one of its rows as the origin, and each line moves with its weight on b."""
        pool, lines, scale, (across, among) = self.pool, self.lines, self.scale, self.constraints.products
        across = pool.rows(across[:, lines][pool.space.place]) * scale
        among = among[lines[:, None], lines] * np.outer(scale, scale)
        if pool.space.is_centred:
            anchor, products = K.diagonal().argmin(), pool.origin
            own = across[anchor].copy()
            across -= own + np.outer(products - products[anchor], shifts)
            among -= np.outer(own, shifts) + np.outer(shifts, own - products[anchor] * shifts)
            self._at_origin = own - pool.space.gram().level * scale * self.constraints.stated.on_b_alone[lines]
        return np.block([[K, across], [across.T, among]])

    def score_of_origin(self, point: Point) -> float:
        beta, multipliers = np.split(point.beta, [self.pool.pieces.n])
        return super().score_of_origin(point._replace(beta=beta)) + float(self._at_origin @ multipliers)

    def in_own_units(self, multipliers: Any) -> Array:
        return multipliers[self.lines] / self.scale

    def on_all_pieces(self, point: Point) -> Point:
        beta, own = np.split(point.beta, [self.pool.pieces.n])
        multipliers = np.bincount(self.lines, self.scale * own, self.constraints.stated.m)
        offsets = None if point.offsets is None else point.offsets - self.score_of_origin(point)
        return point._replace(beta=self.pool.expand(beta), offsets=offsets, multipliers=multipliers)
