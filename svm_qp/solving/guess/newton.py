"""Newton's method on a smoothed hinge, for the linear kernel with few columns.

Within a band of the given width around the margin, the hinge is replaced by a parabola, so that
α = C·clip(½ + (1 − m)/width, 0, 1). As the band narrows, fewer rows matter and the rest are pooled.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack

from svm_qp.certificate import LinearSpace, Space
from svm_qp.certificate.intercept import best_intercepts
from svm_qp.problem import Problem
from svm_qp.solving.guess.smoothed import Rows, curvature, line_search, sampled
from svm_qp.solving.search import Point, Search
from svm_qp.support.arrays import Array, smallest, squared_norms

# (Hessian, gradient, v) → the minimum of that quadratic model of v = (w, b), and any extra penalty there
Minimizer: TypeAlias = Callable[[Array, Array, Array], tuple[Array, float]]

NARROWING = 4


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
        self.crawls = False  # True once a band would not settle
        self.v = np.zeros(space.rows.shape[1] + 1)
        self.extra: float | None = 0.0 if minimizer is unconstrained else None  # None until v is feasible

    def guess(self, enough: int, start: Point | None = None) -> Point:
        """Narrow the band until it holds `enough` rows, or stops losing any."""
        problem, (n, d) = self.search.problem, self.all.X.shape
        if start is not None and start.w is not None:
            everyone, width, previous = self.all, 0.125, 0.125
            self.v = np.append(start.w, np.mean(best_intercepts(problem, everyone.y - everyone.X @ start.w)))
        else:
            everyone, width, previous = self._start_cold()

        rows, margins, count = everyone, everyone.margins(self.v), n
        while not self.crawls:
            settled_v, margins = self.v, self._settle(rows, margins, width, previous)
            if self.crawls and previous > width and settled_v.any():  # The last band will do as a guess.
                self.v, width, self.crawls = settled_v, previous, False
                break
            distance = abs(margins - 1)
            count, before = np.count_nonzero(distance < width / 2), count
            stalled = count > 0.8 * before and width < 3e-3 * np.std(rows.y * margins)
            if count <= enough or stalled or width < 1e-9 or self.search.expired:
                break
            near = _nearest(distance, 4 * width, 500 + 4 * d)
            if 4 * np.count_nonzero(near) < len(near):  # The rest stay pooled through all narrower bands.
                rows = rows.pooled(near, margins)
                margins = rows.margins(self.v)
            width, previous = width / NARROWING, width

        margins = everyone.margins(self.v)
        shares = np.clip(0.5 + (1 - margins) / width, 0, 1)
        alpha = np.where((shares < 1) | problem.is_hard, shares * everyone.penalties, problem.penalties)
        return Point(alpha, margins, self.v[:-1])

    def _start_cold(self) -> tuple[Rows, float, float]:
        """A rough v from samples and a small C. Gives the rows to go on with, the next width and the last."""
        X, y, penalties = self.all
        width, previous = 1.0, 3.0  # so that the first step is a least-squares fit to all rows
        # A large C makes every kink a wall, so it is reached in steps.
        share = min(1, 100 / (penalties.mean() * squared_norms(X[:: 1 + len(y) // 500]).mean()))
        share = share if share < 0.2 and self.minimizer is unconstrained else 1
        rows = Rows(X, y, share * penalties)

        sample, random = 500 + 40 * X.shape[1], np.random.default_rng(0)
        while 3 * sample < len(y) and not self.crawls:  # A wide band is noisy anyway, so a sample serves.
            self._minimize(sampled(rows, sample, random), width, previous)
            sample, width, previous = 4 * sample, max(width / 2, 0.25), width
        if share == 1:
            return rows, width, width if self.v.any() else previous

        self._settle(rows, rows.margins(self.v), width, width if self.v.any() else previous)
        while share < 1 and not (self.crawls or self.search.expired):
            share, settled_v = min(1, share * max(10, share**-0.25)), self.v
            heavier = Rows(X, y, share * penalties)
            self._settle(heavier, heavier.margins(self.v), width, width)
            if self.crawls:  # A lower C still finds most of the near rows.
                self.v, self.crawls = settled_v, False
                break
            rows = heavier
        return rows, width / NARROWING, width

    def _settle(self, rows: Rows, margins: Array, width: float, previous: float) -> Array:
        """Minimize at one width on the near rows, taking in any far row that turns out to matter."""
        near = _nearest(abs(margins - 1), max(0.75 * previous, 1.5 * width), 300 + 3 * rows.X.shape[1])
        while 2 * np.count_nonzero(near) < len(near) and not (self.crawls or self.search.expired):
            self._minimize(rows.pooled(near, margins), width, previous)
            after = rows.margins(self.v)
            strayed = ~near & ((after - 1) * np.sign(margins - 1) < width / 4)
            if np.count_nonzero(strayed) <= np.count_nonzero(near) // 200:
                return after
            near |= strayed | (abs(after - 1) < width)
            previous = width
        self._minimize(rows, width, previous)
        return rows.margins(self.v)

    def _minimize(self, rows: Rows, width: float, previous: float) -> None:
        X, y, penalties = rows
        transposed = X.T
        depth = 0.5 + (1 - rows.margins(self.v)) / width  # α/C before clipping
        # The first step keeps the wider band's rows, which predicts where the narrower band settles.
        band = abs(depth - 0.5) < previous / width / 2
        for step in range(60):
            beta = y * penalties * np.where(band, depth, depth > 0.5)
            gradient = np.append(self.v[:-1] - transposed @ beta, -beta.sum())
            inside = np.flatnonzero(band)
            hessian = curvature(X, inside, penalties[inside] / width)
            hessian[-1, -1] = hessian[-1, -1] or penalties.sum() / width
            target, extra = self.minimizer(hessian, gradient, self.v)
            move = target - self.v
            fall = rows.margins(move) / width
            length = 1.0
            if self.extra is not None:
                slope = self.v[:-1] @ move[:-1] + extra - self.extra
                length = line_search(slope, move[:-1] @ move[:-1], depth, fall, penalties * fall * width)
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
        self.crawls = self.minimizer is unconstrained


def _nearest(distance: Array, radius: float, least: int) -> Array:
    near = distance <= radius
    if np.count_nonzero(near) < least:
        near[smallest(distance, least)] = True
    return near
