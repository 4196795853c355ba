"""Sequential minimal optimization, a block of rows at a time: sweep, mend, converge, finish."""

import math
from collections.abc import Iterator

import numpy as np

from svm_qp.solving.equations import GramEquations, anchored
from svm_qp.solving.guess.block import BlockDual
from svm_qp.solving.refine import LIFT, refine
from svm_qp.solving.search import Point, Search
from svm_qp.support.arrays import Array, smallest

NEAR = 1e-3  # the violation at which the finish takes over


class SMO(BlockDual):
    def __init__(self, search: Search, start: Point | None = None):
        super().__init__(search)
        self.size = min(max(int(9 * math.sqrt(self.n)), 512), 2048)  # new rows in a block
        if start is not None:
            self.restart(start)
        elif self.n > self.size:
            self._sweep()

    def points(self) -> Iterator[Point]:
        """Candidates for the certificate, until SMO crawls. Between them, `restart` supplies exact margins."""
        for attempt in range(6):
            if not self.approach(NEAR / 10**attempt):
                return
            self._finish(attempt)
            yield self.point()

    def approach(self, goal: float) -> bool:
        """Optimize until no violation exceeds `goal`. False if SMO crawls or the time is up.

        Every pass takes SMO steps, which count against the allowed work, or else it is the last.
        """
        while self._goes_on():
            steps = self.steps
            undecided_fit = self.free + min(2 * self.size, self.n - self.free) <= self.room
            if undecided_fit and self.violators <= max(self.size, self.free // 2) and self._converge(goal):
                return True
            if self.steps == steps and self.violation > goal:
                self._step(self._worst(), max(goal / 2, self.violation / 10))
            if self.steps == steps:
                return self.violation <= goal
        return False

    def _goes_on(self) -> bool:
        """SMO is given about as long as the interior-point method would take in its place."""
        if self.search.is_slow:
            beyond, alpha = self.y * (self.b - self.wish), abs(self.beta)
            gap = np.where(beyond > 0, alpha, alpha - np.minimum(self.caps, 1e3 * alpha.max())) @ beyond
            self.search.report("SMO", gap / (gap + self.beta @ (self.y + self.wish) / 2))
        allowed = min(1.3 * self.free + 500, self.n + 100) ** 3 / 2 + 30 * self.n * np.count_nonzero(self.beta)
        if self.exact.shortcut is not None and 2 * (d := self.search.space.rows.shape[1]) <= self.n:
            allowed = min(allowed, 1e7 + self.n * d * (100 + d / 8))  # or as long as Newton's method would
        return self.work < allowed and self.violation < np.inf and not self.search.expired

    def _step(self, rows: Array, tolerance: float) -> None:
        beta, wish = self.beta.copy(), self.wish.copy()
        self.load(rows)
        self.optimize(tolerance, steps_per_row=20)
        self.spread(self.outside().nonzero()[0], beta, wish)

    def _sweep(self) -> None:
        """Take in the rows in random order. A fair sample moves hundreds of β's at once, where the worst
        violators lie close together and are all mended by a few."""
        unseen = np.argsort(np.arange(self.n) * 0.6180339887498949 % 1)  # the golden ratio spreads them evenly
        while len(unseen) and not self.search.expired:
            self._goes_on()
            close = (self.distance[unseen] < 0.3).nonzero()[0][: self.size]
            if len(close) < self.size // 4:
                return
            urge = np.where(self.distance == -np.inf, -abs(self.wish - self.b), self.distance)
            urge[unseen] = np.inf
            seen = smallest(urge, min(self.size // 2, int((urge <= 0).sum())))
            self._step(np.concatenate([unseen[close], seen]), tolerance=0.3)
            unseen = unseen[close[-1] + 1 :] if len(close) == self.size else unseen[:0]

    def _worst(self) -> Array:
        """The free rows, and the rows that most want to move, half in each direction."""
        free = (self.distance == -np.inf).nonzero()[0]
        count = self.room - self.size if self.violators <= self.size else 2 * self.size
        free = free[smallest(-abs(self.wish[free] - self.b), min(count, self.room - self.size))]
        rising = smallest(np.where(self.beta == self.low, self.distance, np.inf), self.size // 2)
        falling = smallest(np.where(self.beta == self.high, self.distance, np.inf), self.size // 2)
        return np.unique(np.concatenate([free, rising, falling]))

    def _converge(self, goal: float) -> bool:
        """Keep all undecided rows in one block, and tighten. Says whether that reached the goal."""
        self.pair_work = 0.0
        if self.n <= self.size:
            self.load(np.arange(self.n), known=len(self.block))
            self.optimize(goal / 2)
            self.look()
            return self.violation <= goal

        beta, wish, b, distance = self.beta.copy(), self.wish.copy(), self.b, self.distance
        tolerance, outside = self.violation, np.ones(self.n, bool)
        while self._goes_on():
            wanted = smallest(self.distance, (self.free + self.violators) * 7 // 6 + 48)
            newcomers = wanted[outside[wanted]]
            if len(wanted) > self.room or self.violators > 3 * max(self.size, self.free):
                break
            if len(newcomers) < len(wanted) and len(self.block) + len(newcomers) <= min(len(self.K), 1.3 * len(wanted)):
                self.load(np.append(self.block, newcomers), known=len(self.block))
            else:
                self.load(wanted)
            tolerance = max(goal / 2, min(self.violation / 20, tolerance / 2))
            steps, was_tightest = self.steps, tolerance == goal / 2
            self.optimize(tolerance)

            # Rows outside the block are brought up to date only if they could have reached the margin.
            outside, reach = self.outside(), 2 * abs(self.wish[self.block] - wish[self.block] - (self.b - b)).max()
            watched = outside & (distance < reach)
            is_most = 2 * np.count_nonzero(watched) > self.n - len(self.block)
            self.spread((outside if is_most else watched).nonzero()[0], beta, wish)
            if self.violation <= goal:
                return True
            if self.steps == steps and was_tightest:
                break
            if is_most:
                beta, wish, b, distance = self.beta.copy(), self.wish.copy(), self.b, self.distance
        self.spread(outside.nonzero()[0], beta, wish)
        return False

    def _finish(self, attempt: int) -> None:
        """Solve for the rows near the margin, from float64 margins."""
        tol = self.search.tol
        # Tightening takes SMO about as long again. One factorization is often quicker, and always exact.
        if self.free > 2500 or (self.free > 200 and self.pair_work < self.free**3 / 20 and not attempt):
            self.refresh(self.block)
            self.optimize(tol / 2 / 4**attempt, lift=tol / 4)
            return
        near = np.count_nonzero(self.distance < 5 * NEAR)
        rows = smallest(self.distance, min(max(self.free + 20, near), self.free + 500))
        self.refresh(rows)
        y, beta = self.y[rows], self.beta[rows]
        K, _ = anchored(self.exact.matrix(self.place[rows], self.place[rows]))
        equations = GramEquations(K, y - self.wish[rows] - K @ beta)
        start, lift = Point(abs(beta), np.ones(len(rows))), tol / 8 if attempt else min(LIFT, tol / 8)
        rest = self.beta.sum() - beta.sum()
        self.beta[rows] = y * refine(equations, y, self.caps[rows], start, lift, total=-rest)[0].alpha
