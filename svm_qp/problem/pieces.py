"""The general form of an SVM, on which the certificate, the reductions and the methods all work.

A problem is a list of pieces. Piece j has a row φⱼ, a target tⱼ, a box around 0, and usually a group g:

    dual     max  t·β − ½‖Σ βⱼφⱼ‖²    with  low ≤ β ≤ high,  and  Σ β = s_g  over each group
    primal   min  ½‖w‖² + Σ s_g b_g + Σ max(highⱼ rⱼ, lowⱼ rⱼ)    with the residuals  rⱼ = tⱼ − w·φⱼ − b_g

At the optimum w = Σ βⱼφⱼ, and βⱼ is high where rⱼ > 0 and low where rⱼ < 0. A piece between its bounds is
free, and has rⱼ = 0. An infinite bound makes the loss a constraint. A piece in no group has no offset b_g.

Pieces with a `stiffness` k have a squared loss, ½kⱼrⱼ² on the side of their box, which is then infinite. The dual loses
½Σβⱼ²/kⱼ, and βⱼ = kⱼrⱼ. The methods see the residual less this give βⱼ/kⱼ, so that a free piece's is again 0.

There are at most two groups, and two have opposite sums. Within a group, boxes that reach to both sides of 0 must be
multiples of one another, so that a sum of them is one too.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from svm_qp.support.arrays import Array, fill, power_of_two

SMALLEST_UNIT = 2.0**-27  # of the pieces' own. Below this, tolerances would sink into the rounding.
ROOM = 1 + 1e-6  # Boxes that reach further than this factor beyond their sum have an inside.
FULL = 1 + 1e-12  # Those that reach no further than this are all used up.


class Point(NamedTuple):
    """A candidate answer. Its residuals may be rough: they only tell which pieces are nearly free."""

    beta: Array
    residual: Array
    w: Array | None = None  # where the features are at hand, and the method keeps w apart from β
    offsets: Array | None = None
    multipliers: Array | None = None  # of the user's affine constraints
    constraint_residual: Array | None = None


@dataclass(frozen=True, eq=False)
class Pieces:
    target: Array
    low: Array
    high: Array
    group: Array  # each piece's place in `sums`, or len(sums) if it is in no group
    sums: Array
    stiffness: Array | None = None
    unit: float = 1.0  # A residual of this size is large. It is a power of two, and the methods' tolerances are in it.
    sums_are_limits: bool = False  # if each row has one piece in each of two groups, with the same target
    level: float = 0.0  # The targets are measured from this, and the offsets take it up.
    target_error: Array | float = 0.0  # the rounding in that

    @classmethod
    def one_sided(
        cls, target: Array, bound: Array, sums: list[float], group: Array | None = None, **others: Any
    ) -> Self:
        """Boxes from 0 to `bound`. A sum that needs all of them is kept from passing them by their rounding."""
        group = np.zeros(len(target), np.int8) if group is None else group
        reached = np.array(sums, float)
        for number, total in enumerate(sums):
            if total and abs(total) > 0.999 * (room := abs(bound[group == number])).sum():
                reached[number] = math.copysign(min(abs(total), math.nextafter(math.fsum(room.tolist()), 0)), total)
        if len(sums) == 2:  # They are opposite, and must stay so.
            reached = np.sign(reached) * abs(reached).min()
        return cls(target, np.minimum(bound, 0), np.maximum(bound, 0), group, reached, **others)

    @property
    def n(self) -> int:
        return len(self.target)

    @cached_property
    def span(self) -> Array:
        """The length of each box, or what a unit of residual adds to β. A piece with none takes no part."""
        return self.high - self.low if self.stiffness is None else self.stiffness

    @cached_property
    def is_finite(self) -> Array:
        """For each box. Only then can a piece lie at a far bound, and be pooled with others that do."""
        return self.high - self.low < np.inf

    @property
    def has_room(self) -> bool:
        """Whether every group's boxes reach clearly beyond its sum."""
        reach = np.where(self.sums > 0, self.by_group(self.high), self.by_group(self.low)) if self.sums.any() else 1
        return bool((abs(reach) > ROOM * abs(self.sums)).all())

    @cached_property
    def side(self) -> Array:
        """+1 for a box above 0, −1 for one below, and otherwise 0."""
        return (self.high > 0).astype(np.int8) - (self.low < 0)

    @cached_property
    def kind(self) -> Array:
        """A small number shared by the pieces of one group and side, which alone may be merged or pooled."""
        return 3 * self.group + (self.side + 1)

    @property
    def kind_count(self) -> int:
        return 3 * (len(self.sums) + 1)

    @cached_property
    def unbounded(self) -> Array:
        """The numbers of the pieces that are constraints."""
        return np.flatnonzero(self.span == np.inf)

    @cached_property
    def is_one_group(self) -> bool:
        return len(self.sums) == 1 and not self.group.any()

    @cached_property
    def is_balanced(self) -> bool:
        """Whether Σβ = 0 over all pieces. Only then does moving the origin change nothing but the offsets."""
        return bool(self.group.max() < len(self.sums) and self.sums.sum() == 0)

    @property
    def allows_zero(self) -> bool:
        """Whether β = 0 is feasible."""
        return self.sums_are_limits or not self.sums.any()

    @cached_property
    def can_meet_targets(self) -> bool:
        """Whether both sides of a target may cost, as in a tube of no width."""
        return self.sums_are_limits or bool(((self.side == 0) & (self.span > 0)).any())

    def sums_at(self, beta: Array) -> Array:
        """The sums that β is held to. Limits that it falls far short of could be met by adding to both groups alike."""
        if not self.sums_are_limits or (reached := abs(self.by_group(beta)).min()) > self.sums[0] / 2:
            return self.sums
        return np.sign(self.sums) * reached

    def members(self, group: int) -> Any:
        """An index that picks one group's pieces."""
        return self._members[group]

    @cached_property
    def _members(self) -> list[Any]:
        return [slice(None)] if self.is_one_group else [np.flatnonzero(self.group == g) for g in range(len(self.sums))]

    def by_group(self, values: Array) -> Array:
        """The sum of the values in each group."""
        return np.array([values[members].sum() for members in self._members], float)

    def by_piece(self, offsets: Array, which: Any = slice(None)) -> Any:
        """The offset of each piece, or of some, as something to add to their scores."""
        return offsets[0] if self.is_one_group else np.append(offsets, 0)[self.group[which]]

    def membership(self) -> Array:
        """A column of ones and zeros for each group."""
        return (self.group[:, None] == np.arange(len(self.sums))).astype(float)

    def take(self, which: Array) -> Self:
        stiffness = None if self.stiffness is None else self.stiffness[which]
        target, low, high, group = (values[which] for values in (self.target, self.low, self.high, self.group))
        return type(self)(target, low, high, group, self.sums, stiffness, self.unit, self.sums_are_limits)

    def with_constraints(self, target: Array, low: Array, high: Array, group: Array) -> Self:
        """These pieces, and then some with infinite boxes."""
        stiffness = None if self.stiffness is None else np.append(self.stiffness, np.full(len(target), np.inf))
        target, low, high = np.append(self.target, target), np.append(self.low, low), np.append(self.high, high)
        return type(self)(target, low, high, np.append(self.group, np.int8(group)), self.sums, stiffness, self.unit)

    @property
    def own(self) -> "Pieces":
        """Those that belong to the rows. See reductions/border.py for the others."""
        return self

    def weighted(self, factors: Array | float) -> Self:
        """The same pieces with their losses multiplied."""
        stiffness = None if self.stiffness is None else factors * self.stiffness
        return replace(self, low=factors * self.low, high=factors * self.high, stiffness=stiffness)

    def scaled(self, factor: float) -> Self:
        """The same pieces with β's bounds and sums multiplied, as by a change of C."""
        return replace(self.weighted(factor), sums=factor * self.sums)

    @cached_property
    def ridge(self) -> Array:
        """What the squared loss adds to the diagonal of the dual's matrix."""
        if self.stiffness is None:
            return np.zeros(self.n)
        return np.divide(1, self.stiffness, out=np.zeros(self.n), where=self.stiffness > 0)

    def give(self, beta: Array, which: Any = slice(None)) -> Any:
        """The residual at which a squared loss has the slope β. It is 0 for any other loss."""
        return 0.0 if self.stiffness is None else self.ridge[which] * beta

    def unit_at(self, beta: Array, offsets: Array | None) -> float:
        """The size of a residual that matters near this β, which can be far below the pieces' own `unit`.

        It is ‖w‖² and the losses, for each unit of |β|. That is 1 for the hinge, and ρ where the margin is a variable.
        """
        if offsets is None or not (size := abs(beta).sum()):
            return self.unit
        share = abs(beta @ self.target - self.sums_at(beta) @ offsets) / size / self.unit
        return self.unit * power_of_two(max(share, SMALLEST_UNIT)) if share < 1 / 2 else self.unit

    @property
    def ordinary_cost(self) -> float:
        """What a unit of residual costs. Errors are measured against this where the optimum is 0."""
        return self.unit * float(abs(self.sums).sum() or self.span.max())

    @cached_property
    def may_cost_nothing(self) -> bool:
        """Whether some constant f leaves no piece a loss, but for the rounding in the targets."""
        aim = self.target - self.side * 4 * self.target_error
        return bool(aim[self.high > 0].max(initial=-np.inf) <= aim[self.low < 0].min(initial=np.inf))

    def widened(self, low: Array, high: Array) -> tuple[Array, Array]:
        """The range of the best offsets. If a group's β's must all be at their caps, its offset has only one limit."""
        is_full = self.by_group(self.span) <= FULL * abs(self.sums)
        return np.where(is_full & (self.sums > 0), -np.inf, low), np.where(is_full & (self.sums < 0), np.inf, high)

    def capped(self, limit: Any) -> Self:
        return replace(self, low=np.maximum(self.low, -limit), high=np.minimum(self.high, limit))

    def clip(self, beta: Array) -> Array:
        return np.minimum(np.maximum(beta, self.low), self.high)

    def is_free(self, beta: Array) -> Array:
        return (self.low < beta) & (beta < self.high)

    def violation(self, beta: Array, residual: Array) -> Array:
        """How far each residual is from a sign that its β allows."""
        return np.maximum(residual * (beta < self.high), -residual * (beta > self.low))

    def snapped(self, point: Point, scale: float = 0.0) -> Array:
        """β moved to a bound wherever it is nearer to that bound than its residual is to 0.

        Nearness is measured against the largest β, or against `scale` if that is larger.
        """
        beta = self.clip(point.beta)
        reach = (
            np.minimum(self.span, abs(beta).max(initial=scale))
            * point.residual
            / self.unit_at(point.beta, point.offsets)
        )
        return np.where(beta - self.low <= -reach, self.low, np.where(self.high - beta <= reach, self.high, beta))

    def tidied(self, beta: Array, negligible: Array) -> Array:
        """β inside its boxes, with each negligible distance from a bound closed."""
        return np.where(
            beta - self.low <= negligible, self.low, np.where(self.high - beta <= negligible, self.high, beta)
        )

    def vertex(self) -> Array:
        """A β that meets the sums, with as few pieces as possible away from 0."""
        beta = np.zeros(self.n)
        for group in np.flatnonzero(self.sums).tolist():
            members, total = self.members(group), self.sums[group]
            beta[members] = np.sign(total) * fill(abs((self.high if total > 0 else self.low)[members]), abs(total))
        return beta
