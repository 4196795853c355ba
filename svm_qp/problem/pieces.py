"""The general form of an SVM, on which the certificate, the reductions and the methods all work.

A problem is a list of pieces. Piece j has a row φⱼ, a target tⱼ, a box around 0, and usually a group g:

    dual     max  t·β − ½‖Σ βⱼφⱼ‖²    with  low ≤ β ≤ high,  and  Σ β = s_g  over each group
    primal   min  ½‖w‖² + Σ s_g b_g + Σ max(highⱼ rⱼ, lowⱼ rⱼ)    with the residuals  rⱼ = tⱼ − w·φⱼ − b_g

At the optimum w = Σ βⱼφⱼ, and βⱼ is high where rⱼ > 0 and low where rⱼ < 0. A piece between its bounds is
free, and has rⱼ = 0. An infinite bound makes the loss a constraint. A piece in no group has no offset b_g.

The methods' tolerances take a residual of 1 to be large, so targets are stated in such units. Within a group, boxes
that reach to both sides of 0 must be multiples of one another, so that a sum of them is one too.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from svm_qp.support.arrays import Array


class Point(NamedTuple):
    """A candidate answer. Its residuals may be rough: they only tell which pieces are nearly free."""

    beta: Array
    residual: Array
    w: Array | None = None  # where the features are at hand, and the method keeps w apart from β


@dataclass(frozen=True, eq=False)
class Pieces:
    target: Array
    low: Array
    high: Array
    group: Array  # each piece's place in `sums`, or len(sums) if it is in no group
    sums: Array

    @property
    def n(self) -> int:
        return len(self.target)

    @cached_property
    def span(self) -> Array:
        """The length of each box. A piece with none takes no part."""
        return self.high - self.low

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
        """The numbers of the pieces whose box is infinite."""
        return np.flatnonzero(self.span == np.inf)

    @cached_property
    def is_one_group(self) -> bool:
        return len(self.sums) == 1 and not self.group.any()

    @cached_property
    def is_balanced(self) -> bool:
        """Whether Σβ = 0 over all pieces. Only then does moving the origin change nothing but the offsets."""
        return bool(self.group.max() < len(self.sums) and self.sums.sum() == 0)

    def members(self, group: int) -> Any:
        """An index that picks one group's pieces."""
        return slice(None) if self.is_one_group else np.flatnonzero(self.group == group)

    def by_group(self, values: Array) -> Array:
        """The sum of the values in each group."""
        if self.is_one_group:
            return values.sum(keepdims=True)
        return np.bincount(self.group, values, len(self.sums) + 1)[:-1]

    def by_piece(self, offsets: Array, which: Any = slice(None)) -> Any:
        """The offset of each piece, or of some, as something to add to their scores."""
        return offsets[0] if self.is_one_group else np.append(offsets, 0)[self.group[which]]

    def membership(self) -> Array:
        """A column of ones and zeros for each group."""
        return (self.group[:, None] == np.arange(len(self.sums))).astype(float)

    def take(self, which: Array) -> Self:
        return type(self)(self.target[which], self.low[which], self.high[which], self.group[which], self.sums)

    def scaled(self, factor: float) -> Self:
        """The same pieces with β's bounds and sums multiplied, as by a change of C."""
        return replace(self, low=factor * self.low, high=factor * self.high, sums=factor * self.sums)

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
        reach = np.minimum(self.span, max(abs(beta).max(), scale)) * point.residual
        return np.where(beta - self.low <= -reach, self.low, np.where(self.high - beta <= reach, self.high, beta))

    def vertex(self) -> Array:
        """A β that meets the sums, with as few pieces as possible away from 0."""
        beta = np.zeros(self.n)
        for group in np.flatnonzero(self.sums).tolist():
            members, total = self.members(group), self.sums[group]
            room = abs((self.high if total > 0 else self.low)[members])
            before = np.append(0, np.cumsum(room)[:-1])
            beta[members] = np.sign(total) * np.clip(abs(total) - before, 0, room)
        return beta
