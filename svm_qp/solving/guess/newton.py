"""Newton's method on a smoothed hinge, for the linear kernel with few columns.

Within a band of the given width around the margin, the hinge is replaced by a parabola, so that
α = C·clip(½ + (1 − m)/width, 0, 1). As the band narrows, fewer rows matter and the rest are pooled.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import lapack

from svm_qp.certificate import LinearSpace, Space
from svm_qp.certificate.intercept import best_intercepts
from svm_qp.problem import Problem
from svm_qp.solving.pool import group_sums, stacked
from svm_qp.solving.search import Point, Search
from svm_qp.support.arrays import Array, Matrix, dense, scale_rows, take

# (Hessian, gradient, v) → the minimum of that quadratic model of v = (w, b), and any extra penalty there
Minimizer: TypeAlias = Callable[[Array, Array, Array], tuple[Array, float]]

NARROWING = 4


class Rows(NamedTuple):
    X: Matrix
    y: Array
    penalties: Array

    def margins(self, v: Array) -> Array:
        return self.y * (self.X @ v[:-1] + v[-1])


def unconstrained(hessian: Array, gradient: Array, v: Array) -> tuple[Array, float]:
    hessian.flat[:: len(v) + 1] *= 1 + 1e-12
    _, move, failed = lapack.dposv(hessian.T, gradient)
    return v - (gradient / hessian.diagonal() if failed else move), 0.0


class Newton:
    def __init__(self, search: Search, problem: Problem, space: Space, minimizer: Minimizer = unconstrained):
        assert isinstance(space, LinearSpace)
        self.search, self.minimizer = search, minimizer
        # Past this, C no longer changes which rows are near the margin, but it still costs digits.
        spread = space.column_size[space.column_size > 0].min(initial=np.inf)
        typical = problem.weights.mean()
        self.all = Rows(space.rows, problem.y, min(problem.C, 1e5 / typical / min(spread**2, 1e200)) * problem.weights)
        self.v = np.zeros(space.rows.shape[1] + 1)
        self.extra: float | None = 0.0 if minimizer is unconstrained else None  # None until v is feasible

    def guess(self, enough: int, start: Point | None = None) -> Point:
        """Narrow the band until it holds `enough` rows, or stops losing any."""
        (n, d), width = self.all.X.shape, 2.0
        sample, shuffled = 1000 + 8 * d, np.random.default_rng(0)
        warm = start is not None and start.w is not None
        if start is not None and start.w is not None:
            self.v, width = np.append(start.w, 0), 0.125
            self.v[-1] = np.mean(best_intercepts(self.search.problem, self.all.y - self.all.X @ start.w))
        while 2 * sample < n and not warm:  # A wide band is noisy anyway, so a sample serves.
            self._minimize(self._sample(sample, shuffled), width, width)
            sample, width = 4 * sample, max(width / 2, 0.25)

        margins, previous, count = self.all.margins(self.v), width, n
        while True:
            margins = self._settle(margins, width, previous)
            count, before = np.count_nonzero(abs(margins - 1) < width / 2), count
            stalled = width < 1e-4 and count > 0.9 * before and width < 1e-3 * np.std(self.all.y * margins)
            if count <= enough or stalled or width < 1e-9 or self.search.expired:
                break
            width, previous = width / NARROWING, width
        shares = np.clip(0.5 + (1 - margins) / width, 0, 1)
        alpha = np.where(shares < 1, shares * self.all.penalties, self.search.problem.penalties)
        return Point(np.where(alpha < np.inf, alpha, self.all.penalties), margins, self.v[:-1])

    def _sample(self, size: int, random: np.random.Generator) -> Rows:
        """Rows drawn from each class in proportion to C, and weighted to stand for all of them."""
        X, y, penalties = self.all
        drawn = np.zeros(len(y))
        for side in (y > 0, y < 0):
            reached = np.cumsum(penalties * side)
            count = max(size // 8, int(size * side.mean()))
            rows = np.searchsorted(reached, (np.arange(count) + random.random(count)) * (reached[-1] / count))
            np.add.at(drawn, np.minimum(rows, len(y) - 1), reached[-1] / count)
        rows = np.flatnonzero(drawn)
        return Rows(take(X, rows), y[rows], drawn[rows])

    def _settle(self, margins: Array, width: float, previous: float) -> Array:
        """Minimize at one width on the near rows, taking in any far row that turns out to matter."""
        X, y, penalties = self.all
        distance = abs(margins - 1)
        least = min(len(y) - 1, 300 + 3 * X.shape[1])
        near = distance <= max(0.75 * previous, np.partition(distance, least)[least])
        for _ in range(6):
            if 2 * np.count_nonzero(near) > len(y):
                break
            rows, inside = np.flatnonzero(near), np.flatnonzero(~near & (margins < 1) & (penalties > 0))
            pooled = Rows(take(X, rows), y[rows], penalties[rows])
            if len(inside):
                side = (y[inside] != y[inside[0]]).astype(np.intp)
                totals = np.bincount(side, penalties[inside])
                means = scale_rows(group_sums(X, inside, side, penalties[inside]), 1 / totals)
                signs = y[inside[0]] * np.array([1, -1])[: len(totals)]
                pooled = Rows(stacked(pooled.X, means), np.append(pooled.y, signs), np.append(pooled.penalties, totals))
            self._minimize(pooled, width, previous)
            after = self.all.margins(self.v)
            strayed = ~near & (np.where(margins < 1, 1 - after, after - 1) < width / 4)
            if np.count_nonzero(strayed) <= len(rows) // 200:
                return after
            near |= strayed | (abs(after - 1) < width)
            previous = width
        self._minimize(self.all, width, previous)
        return self.all.margins(self.v)

    def _minimize(self, rows: Rows, width: float, previous: float) -> None:
        X, y, penalties = rows
        depth = 0.5 + (1 - rows.margins(self.v)) / width  # α/C before clipping
        # The first step keeps the wider band's rows, which predicts where the narrower band settles.
        band = abs(depth - 0.5) < previous / width / 2
        for step in range(60):
            beta = y * penalties * np.where(band, depth, depth > 0.5)
            gradient = np.append(self.v[:-1] - beta @ X, -beta.sum())
            inside = np.flatnonzero(band)
            hessian = _curvature(take(X, inside), penalties[inside] / width)
            hessian[-1, -1] += 1e-9 * penalties.mean() / width
            target, extra = self.minimizer(hessian, gradient, self.v)
            move = target - self.v
            fall = rows.margins(move) / width
            length = 1.0
            if self.extra is not None:
                slope = self.v[:-1] @ move[:-1] + extra - self.extra
                length = _line_search(slope, move[:-1] @ move[:-1], depth, fall, penalties * fall * width)
                extra = self.extra + length * (extra - self.extra)
            if not np.isfinite(length * move).all():
                return
            self.v, self.extra = self.v + length * move, extra
            depth -= length * fall
            band, before = abs(depth - 0.5) < 0.5, band
            changed = np.count_nonzero(band != before)
            settled = changed <= len(inside) // 20 and (length > 0.7 or abs(fall).max() < 0.01)
            if settled or (length == 0 and (step > 0 or previous == width)) or self.search.expired:
                return


def _curvature(X: Matrix, weights: Array) -> Array:
    """The Hessian in (w, b) of ½‖w‖² + ½ Σ weightᵢ (w·xᵢ + b)²."""
    d, roots = X.shape[1], np.sqrt(weights)
    hessian = np.zeros((d + 1, d + 1))
    for start in range(0, len(roots), 4096):
        part = roots[start : start + 4096]
        scaled = dense(scale_rows(X if len(part) == len(roots) else X[start : start + 4096], part))
        hessian[:d, :d] += scaled.T @ scaled
        hessian[d, :d] += part @ scaled
    hessian[:d, d], hessian[d, d] = hessian[d, :d], weights.sum()
    hessian.flat[: -1 : d + 2] += 1
    return hessian


def _line_search(slope: float, curvature: float, depth: Array, fall: Array, gain: Array) -> float:
    """The length in [0, 1] at which the objective's slope, which is piecewise linear and rising, is near zero."""

    def slope_at(length: float) -> float:
        shares = depth - length * fall
        return slope + length * curvature - gain @ np.minimum(np.maximum(shares, 0, out=shares), 1, out=shares)

    low, high, at_low, at_high = 0.0, 1.0, slope_at(0), slope_at(1)
    if not at_low < 0:
        return 0.0
    enough = -0.1 * at_low
    if at_high <= enough:
        return 1.0
    for _ in range(60):
        length = low + (high - low) * min(max(at_low / (at_low - at_high), 0.1), 0.9)
        here = slope_at(length)
        if abs(here) <= enough:
            return length
        low, high, at_low, at_high = (length, high, here, at_high) if here < 0 else (low, length, at_low, here)
    return low
