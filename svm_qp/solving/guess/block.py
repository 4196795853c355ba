"""The state of SMO, and the few things that it does to a block of rows.

In the signed multipliers β = αy the dual is: maximize y·β − ½ βᵀKβ, with low ≤ β ≤ high and Σβ = 0.
Its gradient, y − Kβ, is the b that each row wishes for. At the optimum no row whose β can rise wishes
for more than a row whose β can fall.
"""

import numpy as np

from svm_qp.kernels.gram import FAST, ROUGH
from svm_qp.solving.guess.loops import optimize_pairs, survey
from svm_qp.solving.search import Point, Search
from svm_qp.support.arrays import Array, longest_row
from svm_qp.support.memory import fits


class BlockDual:
    def __init__(self, search: Search):
        self.search, problem, space = search, search.problem, search.space
        # Repeats of a row with one label share one multiplier.
        keys = 2 * space.place + (problem.y > 0)
        weights = np.bincount(keys, problem.weights)
        present = weights.nonzero()[0]
        self.slot = np.maximum((weights > 0).cumsum() - 1, 0)[keys]
        self.share = problem.weights / weights[present][self.slot]
        self.place, self.y, self.caps = present >> 1, 2.0 * (present & 1) - 1, problem.C * weights[present]
        self.low, self.high = np.minimum(self.y * self.caps, 0), np.maximum(self.y * self.caps, 0)
        self.n, self.beta, self.wish = len(present), np.zeros(len(present)), self.y.copy()

        self.exact = self.rough = space.gram(FAST)
        self.unit = float(self.exact.size @ self.exact.size) / len(self.exact.size) or 1.0
        if self.n > 300 and 1e-12 < self.unit < 1e12:
            noise = 6e-8 * np.sqrt(self.exact.ulps) * self.exact.size.max() ** 2 * np.median(self.caps)
            self.rough = space.gram(ROUGH) if noise < 1e-3 else self.exact
        self.room = 6144 if self.rough is self.exact else 8192  # rows in a block of 300 MB
        while self.room > 2560 and not fits(2 * np.dtype(self.rough.dtype).itemsize * min(self.room, self.n) ** 2):
            self.room -= 512
        self.block, self.K = present[:0], np.empty((0, 0))
        is_wide = problem.kernel.reads_rows and self.exact.shortcut is None and longest_row(space.rows) >= 256
        lines = min(self.n, int(3.5e8 / self.n / np.dtype(self.rough.dtype).itemsize)) if is_wide else 0
        lines *= fits(2 * lines * self.n * np.dtype(self.rough.dtype).itemsize)
        self.cache, self.cached = np.empty((lines, self.n), self.rough.dtype), np.full(self.n, -1)
        self.steps = 0
        self.work = 0.0  # kernel values and steps so far, in rough nanoseconds
        self.pair_work = 0.0  # the steps' part of that
        self.look()

    def look(self) -> None:
        """Read off the wishes: b, the worst violation, and each row's distance from wanting to move.

        The distance is negative for a violator, and −∞ for a free row.
        """
        self.distance = np.empty(self.n)
        self.b, self.violation, self.free, self.violators = survey(
            self.wish, self.beta, self.low, self.high, self.distance
        )
        self.work += 1e5 + 20 * self.n

    def restart(self, point: Point) -> None:
        """Go on from a point whose margins are known exactly."""
        problem = self.search.problem
        alpha = np.bincount(self.slot, point.alpha, self.n)
        uncapped = np.bincount(self.slot, point.alpha < problem.penalties, self.n)
        self.beta = self.y * np.where(uncapped > 0, np.minimum(alpha, self.caps), self.caps)
        weighted = problem.weights > 0
        self.wish[self.slot[weighted]] = (problem.y * (1 - point.margins))[weighted]
        self.look()

    def point(self) -> Point:
        problem, alpha = self.search.problem, abs(self.beta)
        alpha = np.where((alpha >= self.caps)[self.slot], problem.penalties, alpha[self.slot] * self.share)
        return Point(alpha, 1 - problem.y * (self.wish - self.b)[self.slot])

    def load(self, rows: Array, known: int = 0) -> None:
        """Make these rows the block. The first `known` of them are in it already."""
        if len(rows) > len(self.K) or (not known and 2 * len(rows) < len(self.K)):
            self.K = np.empty((min(len(rows) * 5 // 4, self.room, self.n),) * 2, self.rough.dtype)
        self.block = rows
        self.rough.extend(self.K, self.place[rows], known)
        self.work += len(rows) * (len(rows) - known)

    def optimize(self, tolerance: float, steps_per_row: int = 300, lift: float = 0.0) -> None:
        """Run SMO inside the block. Only the block's own wishes are kept up to date."""
        rows, shift = self.block, lift * self.y[self.block] - self.b
        beta, low, high = self.beta[rows], self.low[rows], self.high[rows]
        wish = (self.wish[rows] + shift).astype(self.K.dtype)
        burst, allowed = 200_000_000 // len(rows), steps_per_row * len(rows)
        while allowed > 0 and not self.search.expired:  # in bursts, so that Ctrl-C and max_time are heard
            most = min(burst, allowed)
            steps = optimize_pairs(self.K, wish, beta, low, high, self.unit, tolerance, most)
            self.steps += steps
            self.work += steps * len(rows)
            self.pair_work += steps * len(rows)
            allowed = allowed - steps if steps == most else 0
        self.beta[rows], self.wish[rows] = beta, wish - shift

    def spread(self, rows: Array, beta: Array, wish: Array) -> None:
        """Bring these rows' wishes up to date, from an earlier β and the wishes that went with it."""
        if len(rows):
            moved = (self.beta != beta).nonzero()[0]
            change = self._times(rows, moved, self.beta[moved] - beta[moved])
            self.wish[rows] = wish[rows] - change
            self.work += len(rows) * (len(moved) / 2 if self.exact.shortcut is None else 50)
        self.look()

    def _times(self, rows: Array, moved: Array, change: Array) -> Array:
        """K[rows, moved] @ change. On wide rows a kernel value costs more than reading it back, so it is kept."""
        new, filled = moved[self.cached[moved] < 0], self.cached.max() + 1
        if not 0 < filled + len(new) <= len(self.cache):
            return self.rough.times(self.place[rows], self.place[moved], change)
        self.cache[filled : filled + len(new)] = self.rough.matrix(self.place, self.place[new]).T
        self.cached[new] = filled + np.arange(len(new))
        weights = np.zeros(filled + len(new), self.cache.dtype)
        weights[self.cached[moved]] = change
        return (weights @ self.cache[: len(weights)])[rows]

    def refresh(self, rows: Array) -> None:
        """Recompute these rows' wishes in float64, up to the shift that all wishes share."""
        if self.rough is self.exact and len(self.block) == self.n:
            return
        is_own, elsewhere = self.beta[rows] != 0, self.beta != 0
        elsewhere[rows] = False
        own, others = rows[is_own], elsewhere.nonzero()[0]
        scores = self.exact.times(self.place[rows], self.place[others], self.beta[others])
        scores[is_own] += self.exact.times_symmetric(self.place[own], self.beta[own])
        scores[~is_own] += self.exact.times(self.place[rows[~is_own]], self.place[own], self.beta[own])
        fresh = self.y[rows] - scores
        self.wish[rows] = fresh - (fresh - self.wish[rows]).sum() / len(rows)

    def outside(self) -> Array:
        """For each row, whether it is out of the block."""
        outside = np.ones(self.n, bool)
        outside[self.block] = False
        return outside
