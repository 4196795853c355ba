"""Sequential minimal optimization, a block of rows at a time.

In the signed multipliers β = αy the dual is: maximize y·β − ½ βᵀKβ, with low ≤ β ≤ high and Σβ = 0.
Its gradient, y − Kβ, is the b that each row wishes for. At the optimum no row whose β can rise wishes
for more than a row whose β can fall.
"""

from collections.abc import Iterator

import numpy as np

from svm_qp.kernels.gram import FAST, ROUGH
from svm_qp.solving.equations import GramEquations, anchored
from svm_qp.solving.guess.loops import optimize_pairs
from svm_qp.solving.refine import LIFT, refine
from svm_qp.solving.search import Point, Search
from svm_qp.support.arrays import Array, smallest

LARGEST_BLOCK = 8192  # 270 MB in float32
NEAR = 1e-3  # the violation at which the rough phase ends


class SMO:
    def __init__(self, search: Search, start: Point | None = None):
        self.search, problem, space = search, search.problem, search.space
        # Repeats of a row with one label share one multiplier.
        keys = 2 * space.place + (problem.y > 0)
        weights = np.bincount(keys, problem.weights)
        present = np.flatnonzero(weights)
        self.slot = np.maximum(np.cumsum(weights > 0) - 1, 0)[keys]
        self.share = problem.weights / weights[present][self.slot]
        self.place, self.y, self.caps = present // 2, 2.0 * (present % 2) - 1, problem.C * weights[present]
        self.low, self.high = np.minimum(self.y * self.caps, 0), np.maximum(self.y * self.caps, 0)
        self.beta, self.wish = np.zeros(len(present)), self.y.copy()
        if start is not None:
            self.restart(start)

        self.exact = space.gram(FAST)
        self.unit = float(np.mean(self.exact.size**2)) or 1.0
        noise = 6e-8 * np.sqrt(self.exact.ulps) * self.exact.size.max() ** 2 * np.median(self.caps)
        self.rough = space.gram(ROUGH) if noise < 1e-3 and 1e-12 < self.unit < 1e12 else self.exact
        self.work_left = 3000.0 * len(present) ** 2 if len(present) < 500 else 1.5e6 * len(present)

    def restart(self, point: Point) -> None:
        """Go on from a point whose margins are known exactly."""
        problem = self.search.problem
        alpha = np.bincount(self.slot, point.alpha, len(self.y))
        uncapped = np.bincount(self.slot, point.alpha < problem.penalties, len(self.y))
        self.beta = self.y * np.where(uncapped > 0, np.minimum(alpha, self.caps), self.caps)
        weighted = problem.weights > 0
        self.wish[self.slot[weighted]] = (problem.y * (1 - point.margins))[weighted]

    def point(self) -> Point:
        problem, alpha = self.search.problem, abs(self.beta)
        alpha = np.where((alpha >= self.caps)[self.slot], problem.penalties, alpha[self.slot] * self.share)
        return Point(alpha, 1 - problem.y * (self.wish - self._b())[self.slot])

    def points(self) -> Iterator[Point]:
        """Candidates for the certificate, until SMO crawls. Between them, `restart` supplies exact margins."""
        for attempt in range(6):
            block = self.approach(NEAR / 10**attempt)
            if block is None:
                return
            self._finish(*block, attempt)
            yield self.point()

    def approach(self, goal: float = NEAR) -> tuple[Array, Array] | None:
        """Optimize blocks until no violation exceeds `goal`. Gives the last block, or None if that takes too long."""
        size = 256
        for _ in range(1000):
            rows, violation, is_whole = self._choose(size)
            K = self.rough.matrix(self.place[rows], self.place[rows])
            change = self._optimize(rows, K, goal / 2 if is_whole else max(goal / 2, violation / 10))
            moved = np.flatnonzero(change)
            self.wish -= self.rough.times(self.place, self.place[rows[moved]], change[moved])
            if self.work_left <= 0 or self.search.expired:
                return None
            top, bottom = self._extremes()
            self._report()
            if top - bottom <= goal:
                return rows, K
            size = min(max(2 * len(moved), 256), 2 * size, 2048)
        return None

    def _extremes(self) -> tuple[float, float]:
        """The greatest wish among the rows that can rise, and the least among those that can fall."""
        top = np.where(self.beta < self.high, self.wish, -np.inf).max()
        return top, np.where(self.beta > self.low, self.wish, np.inf).min()

    def _is_free(self) -> Array:
        return (self.low < self.beta) & (self.beta < self.high)

    def _b(self) -> float:
        free = self._is_free()
        return self.wish[free].mean() if free.any() else sum(self._extremes()) / 2

    def _choose(self, size: int) -> tuple[Array, float, bool]:
        """The free rows and `size` others that most want to move, half in each direction."""
        is_free, b = self._is_free(), self._b()
        free = np.flatnonzero(is_free)
        up = np.where(self.beta == self.low, b - self.wish, np.inf)
        down = np.where(self.beta == self.high, self.wish - b, np.inf)
        violators = np.count_nonzero(up < 0) + np.count_nonzero(down < 0)
        top, bottom = self._extremes()
        room = LARGEST_BLOCK * 4 // np.dtype(self.rough.dtype).itemsize - 2048
        is_whole = violators <= size and len(free) <= room
        if not is_whole:
            keep = room if violators <= size else size // 2
            free = free[smallest(-abs(self.wish[free] - b), keep)]
        rising, falling = smallest(up, size // 2), smallest(down, size // 2)
        rows = np.concatenate([free, rising[up[rising] < np.inf], falling[down[falling] < np.inf]])
        return rows, top - bottom, is_whole

    def _optimize(self, rows: Array, K: Array, tolerance: float, lift: float = 0.0) -> Array:
        """Run SMO inside one block, and return the change in its β."""
        beta, low, high = self.beta[rows], self.low[rows], self.high[rows]
        wish = (self.wish[rows] + lift * self.y[rows] - self._b()).astype(K.dtype)
        burst, allowed = 200_000_000 // len(rows), 300 * len(rows)
        while allowed > 0 and not self.search.expired:  # in bursts, so that Ctrl-C and max_time are heard
            most = min(burst, allowed)
            steps = optimize_pairs(K, wish, beta, low, high, self.unit, tolerance, most)
            self.work_left -= steps * len(rows)
            allowed = allowed - steps if steps == most else 0
        change, self.beta[rows] = beta - self.beta[rows], beta
        return change

    def _finish(self, rows: Array, K: Array, attempt: int) -> None:
        """Solve for the rows near the margin from float64 margins."""
        tol, is_free, b = self.search.tol, self._is_free(), self._b()
        free = np.count_nonzero(is_free)
        if free > 1200:
            self._refresh(rows)
            self._optimize(rows, K, tol / 8 / 4**attempt, lift=tol / 8)
            return
        distance = np.where(is_free, -1, abs(self.wish - b))
        rows = smallest(distance, min(max(free + 20, np.count_nonzero(distance < 2 * NEAR)), free + 500))
        self._refresh(rows)
        y, beta = self.y[rows], self.beta[rows]
        K, _ = anchored(self.exact.matrix(self.place[rows], self.place[rows]))
        equations = GramEquations(K, y - self.wish[rows] - K @ beta)
        start, lift = Point(abs(beta), np.ones(len(rows))), tol / 8 if attempt else min(LIFT, tol / 8)
        rest = self.beta.sum() - beta.sum()
        self.beta[rows] = y * refine(equations, y, self.caps[rows], start, lift, total=-rest)[0].alpha

    def _refresh(self, rows: Array) -> None:
        support = np.flatnonzero(self.beta)
        fresh = self.y[rows] - self.exact.times(self.place[rows], self.place[support], self.beta[support])
        self.wish[rows] = fresh - np.median(fresh - self.wish[rows])  # all wishes share one unknown shift

    def _report(self) -> None:
        if self.search.is_slow:
            beyond, alpha = self.y * (self._b() - self.wish), abs(self.beta)
            gap = np.where(beyond > 0, alpha, alpha - np.minimum(self.caps, 1e3 * alpha.max())) @ beyond
            self.search.report("SMO", gap / (gap + self.beta @ (self.y + self.wish) / 2))
