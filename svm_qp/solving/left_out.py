"""f at a row, from the problem without that row.

The row's box shrinks to nothing, and a homotopy follows the optimum from the whole problem's. All these short paths
start from one tableau. Each end is then checked on all rows, with scores from the kernel itself.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svm_qp.certificate import pieces_in, space_of
from svm_qp.errors import InvalidProblemError, NotCertifiedError, SVMError
from svm_qp.kernels.gram import FAST
from svm_qp.problem.pieces import Pieces
from svm_qp.solution import Solution
from svm_qp.solving.following import at_the_optimum, beta_of, measured, merged_pieces, semidefinite_gram, solve_from
from svm_qp.support.arrays import Array, smallest
from svm_qp.support.clock import Clock
from svm_qp.support.threads import cores

MOST_FREE = 5000  # pieces
WATCHED = 1500  # pieces at a bound that a tableau has, besides those of the rows that it is for
ROWS_PER_TABLEAU, ROWS_PER_CHECK, VALUES_PER_CHECK = 2000, 64, 4_000_000
AT_THE_EDGE = 1e-9  # units


class LeftOut:
    def __init__(self, solution: Solution, clock: Clock):
        self.solution, self.problem, self.clock = solution, solution.problem, clock
        self.space = space_of(self.problem, FAST)
        self.merged = merged_pieces(pieces_in(self.problem, self.space), self.space)
        self.pieces, self.place = self.merged.pieces, self.space.place[self.merged.kept]
        self.slot = self.merged.copied(np.arange(self.pieces.n)).astype(np.intp).reshape(self.problem.n, -1)
        self.solved_anew: list[int] = []  # the rows whose homotopy failed its check

        self.beta = self.pieces.clip(self.merged.collapse(beta_of(solution)))
        if (free := np.count_nonzero(self.pieces.is_free(self.beta))) > MOST_FREE:
            raise InvalidProblemError(
                f"This solution has {free:,} free support vectors, and the limit for leave-one-out is {MOST_FREE:,}. "
                "Use fewer rows, or cross-validate with SVCCV or SVRCV."
            )
        f = self.space.evaluate(self.space.coefficients(self.space.by_row(self.merged.expand(self.beta))))
        self._scores, self._error = self.space.by_piece(f.scores.value)[self.merged.kept], float(np.max(f.scores.error))
        self._residual = measured(self.pieces, self.beta, self._scores, solution.certificate.tol).residual

    def rows_that_matter(self) -> Array:
        """Without any other row, the optimum is the same. Under ν, every row counts in the total weight."""
        solution, has_weight = self.solution, self.problem.weights > 0
        if self.pieces.sums.any():
            return np.flatnonzero(has_weight)
        (low, high), matters = solution.b_interval, np.isin(np.arange(self.problem.n), solution.support)
        if len(solution.free) == 0:  # A row with α = 0 may be what limits b.
            matters |= solution._answer.shortfall.max(axis=1) >= (low - high) / 2 - AT_THE_EDGE * self.pieces.unit
        return np.flatnonzero(matters & has_weight)

    def scores(self, rows: Array, count: Callable[[int], None]) -> Array:
        """For these rows. `count` is told of those that are done."""
        keys = np.column_stack([self.slot[rows], self.problem.weights[rows]])
        _, first, which = np.unique(keys, axis=0, return_index=True, return_inverse=True)  # Copies share their work.
        rows, copies, found = rows[first], np.bincount(which), np.full(len(first), np.nan)
        distance = np.where(self.pieces.is_free(self.beta), -1, abs(self._residual))
        for start in range(0, len(rows), ROWS_PER_TABLEAU):
            waiting = np.arange(start, min(start + ROWS_PER_TABLEAU, len(rows)))
            nearest = smallest(distance, np.count_nonzero(distance < 0) + WATCHED)
            while len(waiting):
                watched = np.union1d(nearest, self.slot[rows[waiting]])
                found[waiting], violators = self._on_one_tableau(rows[waiting], watched, copies[waiting], count)
                waiting, nearest = waiting[np.isnan(found[waiting])], np.union1d(nearest, violators)
                if np.isin(violators, watched).all() or len(nearest) > MOST_FREE + WATCHED:
                    break  # Otherwise a piece that was held should have moved, and the next tableau lets it.
            for place in waiting:
                found[place] = self._solved(rows[place])
                count(int(copies[place]))
        return found[which]

    def _on_one_tableau(
        self, rows: Array, watched: Array, copies: Array, count: Callable[[int], None]
    ) -> tuple[Array, Array]:
        """As `_checked`. The pieces that are not watched are held, and become part of the targets and of the sums."""
        some, beta = self.pieces.take(watched), self.beta[watched]
        K = semidefinite_gram(self.space, self.place[watched], 4, "Leave-one-out")
        held = self.pieces.by_group(self.beta) - some.by_group(beta)
        some = replace(some, target=some.target - self._scores[watched] + K @ beta, sums=self.pieces.sums - held)
        with cores.lent_to_blas():
            if (homotopy := at_the_optimum(some, K, beta)) is None:
                return np.full(len(rows), np.nan), watched
            homotopy.write_out()
        size = min(ROWS_PER_CHECK, 1 + VALUES_PER_CHECK // self.pieces.n)

        def followed(goal: Pieces) -> Array:
            on_watched = replace(some, low=goal.low[watched], high=goal.high[watched], sums=goal.sums - held)
            beta = self.beta.copy()
            beta[watched] = homotopy.tidied(on_watched, homotopy.follow(on_watched).beta)
            return beta

        def task(number: int) -> tuple[Array, Array]:
            own = slice(number * size, (number + 1) * size)
            scores, violators = self._checked(rows[own], followed)
            count(int(copies[own] @ ~np.isnan(scores)))
            return scores, violators

        scores, violators = zip(*cores.map(task, math.ceil(len(rows) / size)), strict=True)
        return np.concatenate(scores), np.concatenate(violators)

    def _without(self, row: int) -> Pieces:
        """Where the boxes are shares of the total weight, they are left at their size. See `_scale`."""
        merged, pieces = self.merged, self.pieces
        low, high = pieces.low.copy(), pieces.high.copy()
        for own, slot in enumerate(self.slot[row], row * self.space.per_row):
            copies = merged.members[(merged.slots == slot) & (merged.members != own)]
            low[slot], high[slot] = merged.original.low[copies].sum(), merged.original.high[copies].sum()
        stiffness = None if pieces.stiffness is None else pieces.stiffness * (low < high)
        return replace(pieces, low=low, high=high, stiffness=stiffness, sums=pieces.sums * self._share_left(row))

    def _share_left(self, row: int) -> float:
        return 1 - self.problem.weights[row] / self.problem.weights.sum()

    def _scale(self, row: int) -> float:
        """From the β and f of `_without` to the problem's own."""
        return 1.0 if hasattr(self.problem, "C") else 1 / self._share_left(row)

    def _checked(self, rows: Array, followed: Callable[[Pieces], Array]) -> tuple[Array, Array]:
        """f at each row, or NaN where its β is not optimal, and the pieces that violate their condition there."""
        self._require_time()
        goals = [self._without(row) for row in rows]
        betas = np.array([followed(goal) for goal in goals])
        moved = np.flatnonzero((betas != self.beta).any(axis=0))
        changes = self.space.gram().times(self.place, self.place[moved], (betas[:, moved] - self.beta[moved]).T)
        found, violates, tol = np.full(len(rows), np.nan), np.zeros(self.pieces.n, bool), self.solution.certificate.tol
        for k, (row, goal, beta, change) in enumerate(zip(rows, goals, betas, changes.T, strict=True)):
            scores = self._scores + change
            offsets, residual, _, is_optimal = measured(goal, beta, scores, tol, self._error)
            if is_optimal:
                b = offsets.mean() if len(offsets) else 0.0
                found[k] = self._scale(row) * (scores[self.slot[row, 0]] + b) + self.merged.original.level
            else:
                violates |= goal.violation(beta, residual) > 0
        return found, np.flatnonzero(violates)

    def _solved(self, row: int) -> float:
        weights = self.problem.weights.copy()
        weights[row] = 0
        self.solved_anew.append(int(row))
        try:
            problem = self.problem._changed(weights=weights)._require_feasible()
            return float(solve_from(None, problem, self.space, self.solution.certificate.tol, self.clock).scores[row])
        except SVMError as error:
            self._require_time()
            error.args = (f"Without row {row}: {error}",)
            raise

    def _require_time(self) -> None:
        if self.clock.expired:
            raise NotCertifiedError(f"Leave-one-out did not end within max_time={self.clock.max_time:g} s. Raise it.")
