"""The user's affine constraints as ordinary pieces, for the methods that work on all rows.

A line is divided by its weight on a group's offset, and so becomes a member of that group. One from which the offsets
cancel is in no group. One that weighs on both of two offsets fits neither, and is left to the pool that follows.
"""

from collections.abc import Callable

import numpy as np

from svm_qp.certificate import KernelSpace, LinearSpace, Space
from svm_qp.certificate.constraint_space import ConstraintsInSpace
from svm_qp.kernels.gram import Arithmetic, Gram
from svm_qp.problem.constraints import Constraints
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.support.arrays import Array, Matrix, middle, scale_rows, squared_norms, stacked, take

SHORTEST = 1e-2  # Stretching a difference of near rows by more would make too much of its rounding.
NO_COUPLING = 1e-6  # sizes for a unit of an offset. The certificate's repair of the sums takes up so little.


class AsPieces:
    def __init__(self, original: Pieces, constraints: ConstraintsInSpace, clips_w: bool = False):
        """With `clips_w`, a bound on one entry of w is no piece, and is in `bounds` instead."""
        space, groups = constraints.space, len(original.sums)
        is_coupled = abs(constraints.coupling) * original.unit > NO_COUPLING * constraints.sizes()[:, None]
        self.original, self.m, is_piece = original, constraints.stated.m, is_coupled.sum(axis=1) <= 1
        self.bounds = _Bounds(constraints.stated) if clips_w and len(constraints.stated.simple_bounds[0]) else None
        if self.bounds is not None:
            is_piece[constraints.stated.simple_bounds[0]] = False
        self.lines = lines = np.flatnonzero(is_piece)
        group = np.column_stack([is_coupled, np.ones(self.m, bool)]).argmax(axis=1)[lines]

        has_features = isinstance(space, LinearSpace)
        squares = (squared_norms(constraints.features) if has_features else constraints.products[1].diagonal())[lines]
        # A line in no group is given a typical row's length, which is what the methods' tolerances expect.
        typical, weight = middle(space.lengths()) or 1.0, (constraints.coupling * is_coupled).sum(axis=1)[lines]
        length = np.maximum(np.sqrt(abs(squares)) / typical, SHORTEST * constraints.stated.weight_on_f[lines])
        self.scale = scale = 1 / np.where(group < groups, weight, np.where(length > 0, length, 1))
        low, high = np.sort([scale * constraints.stated.low[lines], scale * np.inf], axis=0) + 0.0
        self.pieces = original.with_constraints(scale * constraints.target[lines], low, high, group)
        self.space: Space
        if isinstance(space, LinearSpace):
            self.space = _Features(space, stacked(space.features, scale_rows(take(constraints.features, lines), scale)))
        else:
            across, among = constraints.products
            self.space = _Products(
                space, across[:, lines] * scale, among[lines[:, None], lines] * np.outer(scale, scale)
            )

    def extended(self, point: Point) -> Point:
        """A point of the original pieces, as the certificate gave it back, as a point of these."""
        assert point.multipliers is not None and point.constraint_residual is not None
        beta = np.append(point.beta, point.multipliers[self.lines] / self.scale)
        residual = np.append(point.residual, point.constraint_residual[self.lines] * self.scale)
        return Point(beta, residual, point.w, point.offsets)

    def restored(self, point: Point) -> Point:
        n = self.original.n
        multipliers = np.zeros(self.m)
        multipliers[self.lines] = point.beta[n:] * self.scale
        if self.bounds is not None:
            multipliers += self.bounds.multipliers(point.beta @ self.space.rows)
        return Point(point.beta[:n], point.residual[:n], point.w, point.offsets, multipliers)


class _Bounds:
    """The tightest bounds on each entry of w."""

    def __init__(self, stated: Constraints):
        self.stated, (lines, columns, slopes) = stated, stated.simple_bounds
        self.limits = np.tile([-np.inf, np.inf], (stated.on_w.shape[1], 1))
        self._lines = np.zeros(self.limits.shape, np.intp)  # that each limit comes from
        for side, sign in enumerate((1, -1)):
            own = np.flatnonzero((sign * slopes > 0) | stated.is_equation[lines])
            own = own[np.argsort(sign * stated.target[lines[own]] / slopes[own])]  # The tightest is written last.
            self.limits[columns[own], side] = stated.target[lines[own]] / slopes[own] + 0.0
            self._lines[columns[own], side] = lines[own]

    def multipliers(self, unclipped: Array) -> Array:
        """Of all lines: those with which the bounds push Σβx back."""
        push, on_w = np.clip(unclipped, *self.limits.T) - unclipped, self.stated.on_w
        columns = np.flatnonzero(push)
        lines = self._lines[columns, 1 * (push[columns] < 0)]
        return np.bincount(lines, push[columns] / on_w.data[on_w.indptr[lines]], self.stated.m)


class _Features(LinearSpace):
    """Only for the methods, which need no more than a row for each piece."""

    def __init__(self, space: LinearSpace, rows: Matrix):
        Space.__init__(self, rows, np.arange(rows.shape[0]), space.kernel, space.arithmetic, space.is_centred, 1)
        self.origin, self.column_size = space.origin, space.column_size


class _Products(KernelSpace):
    """Only for the methods, which need no more than a Gram matrix. The lines come after the space's rows in it."""

    def __init__(self, space: Space, across: Array, among: Array):
        place = np.append(space.place, len(across) + np.arange(len(among)))
        Space.__init__(self, space.rows, place, space.kernel, space.arithmetic, space.is_centred, 1)
        self._space, self._border = space, np.vstack([across, among])

    def _gram(self, arithmetic: Arithmetic) -> Gram:
        gram, border = self._space.gram(arithmetic), self._border.astype(arithmetic.dtype, copy=False)
        n = len(gram.size)

        def strip(columns: Array) -> Callable[[Array], Array]:
            tile_of, lines_across = gram.strip(np.minimum(columns, n - 1)), np.flatnonzero(columns >= n)

            def bordered(rows: Array) -> Array:
                tile, lines_down = tile_of(np.minimum(rows, n - 1)), np.flatnonzero(rows >= n)
                if len(lines_across):
                    tile[:, lines_across] = border[rows[:, None], columns[lines_across] - n]
                if len(lines_down):
                    tile[lines_down] = border[columns, rows[lines_down, None] - n]
                return tile

            return bordered

        size = np.append(gram.size, np.sqrt(abs(self._border[n:].diagonal())))
        return Gram(strip, gram.dtype, size, gram.ulps, gram.level)
