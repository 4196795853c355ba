"""The user's affine constraints as matrices, with no CVXPY left in them. Each line of the matrices says

    on_w · w  +  on_scores · (f on the rows)  +  on_offsets · (the offsets)  ≥  target

or, for an equation, = target. With the multiplier λ, a line is one more piece of the general form (pieces.py). Its box
is infinite, its φ is on_w + Σᵢ on_scoresᵢ φ(xᵢ), and its `coupling` says how much of λ counts towards each group's sum.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from svm_qp.support.arrays import EPS, Array, Matrix


@dataclass(frozen=True, eq=False)
class Constraints:
    on_w: Matrix  # sparse, and with no columns unless the kernel is linear
    on_scores: Matrix  # sparse
    on_offsets: Array
    target: Array
    is_equation: Array

    @property
    def m(self) -> int:
        return len(self.target)

    @cached_property
    def coupling(self) -> Array:
        """Each line's whole weight on each offset. f has their mean, b, and weights that cancel in rounding are 0."""
        on_b = self.on_scores.sum(axis=1)[:, None] / max(self.on_offsets.shape[1], 1)
        rounding = 64 * EPS * self.weight_on_f[:, None]
        return np.where(abs(coupling := self.on_offsets + on_b) > rounding, coupling, 0.0)

    @cached_property
    def on_scores_size(self) -> Matrix:
        return abs(self.on_scores)

    @cached_property
    def weight_on_f(self) -> Array:
        """The sizes of each line's weights on the scores and the offsets, added up."""
        return self.on_scores_size.sum(axis=1) + abs(self.on_offsets).sum(axis=1)

    @cached_property
    def on_b_alone(self) -> Array:
        """The weight on b that does not come with the scores, and so depends on where feature space has its origin."""
        return self.on_offsets.sum(axis=1)

    @property
    def is_on_offsets_alone(self) -> Array:
        return (np.diff(self.on_w.indptr) == 0) & (np.diff(self.on_scores.indptr) == 0)

    @property
    def low(self) -> Array:
        """The least that each multiplier may be."""
        return np.where(self.is_equation, -np.inf, 0.0)

    def shortfall(self, residual: Array) -> Array:
        """By how much each line is broken, given its target less its left side."""
        return np.where(self.is_equation, abs(residual), np.maximum(residual, 0))

    def snapped(self, w: Array, multipliers: Array) -> Array:
        """w with each entry exactly on any bound of its own that it passes, or that binds."""
        lines, columns, slopes = self.simple_bounds
        if len(lines) == 0:
            return w
        is_met = (multipliers[lines] != 0) | self.is_equation[lines] | (slopes * w[columns] < self.target[lines])
        w = w.copy()
        w[columns[is_met]] = self.target[lines[is_met]] / slopes[is_met] + 0.0
        return w

    @cached_property
    def simple_bounds(self) -> tuple[Array, Array, Array]:
        """The lines that are about one entry of w and nothing else, with their columns and their weights on those."""
        has_one_column = np.diff(self.on_w.indptr) == 1
        lines = np.flatnonzero(has_one_column & (np.diff(self.on_scores.indptr) == 0) & ~self.on_offsets.any(axis=1))
        return lines, self.on_w.indices[self.on_w.indptr[lines]], self.on_w.data[self.on_w.indptr[lines]]

    def equals(self, other: Self) -> bool:
        pairs = [(getattr(self, field.name), getattr(other, field.name)) for field in fields(self)]
        return all(ours.shape == theirs.shape and not (ours != theirs).sum() for ours, theirs in pairs)


class Lines(NamedTuple):
    """Constraints on a small problem with features: features · w + coupling · (the offsets) ≥ target."""

    features: Matrix
    coupling: Array
    target: Array
    is_equation: Array

    def on_rows(self, n: int) -> Constraints:
        return Constraints(sparse.csr_array(self.features), sparse.csr_array((len(self.target), n)), *self[1:])
