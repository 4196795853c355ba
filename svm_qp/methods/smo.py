"""Sequential minimal optimization, on a block of pieces at a time.

It goes in four stages. A sweep takes in all pieces once. While many still violate their condition, blocks of the
worst are optimized. Then one block holds every piece that could still move, and is tightened. Last, the free
pieces are solved for in float64.
"""

import math
from dataclasses import replace

import numpy as np

from svm_qp.certificate import Space
from svm_qp.methods import costs
from svm_qp.methods.active_set import LIFT, active_set
from svm_qp.methods.block import BlockDual
from svm_qp.methods.method import Goal, Guess, Review, estimated_gap
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.reductions.condition import anchored
from svm_qp.reductions.subproblem import Subproblem
from svm_qp.support.arrays import Array, smallest

NEAR = 1e-3  # the violation at which the finish takes over, on the first attempt
CLOSE = 1e-2  # the violation below which a point still serves as a guess
ATTEMPTS = 6  # Each goes to a tenth of the violation before.
ROUGH_STEPS, TIGHT_STEPS = 20, 300  # the most steps for each piece of a block that is passing, or staying

# A batch is the pieces that are new to a block. It grows as √n, which balances the steps against the updates.
BATCH_PER_ROOT, SMALLEST_BATCH, LARGEST_BATCH = 9, 512, 2048
SWEEP_TOLERANCE = 0.3  # In the sweep, pieces with more slack than this are passed over.
POURED_TOLERANCE = 0.05  # the violation that a batch is left with, if it had to bring a share of the sums
LIKELY = 2  # Its block holds this many times the boxes that its share would fill.
GOLDEN_RATIO = 0.6180339887498949  # Its multiples spread a sweep evenly over the rows, however they are sorted.
ROUGH_GAIN, TIGHT_GAIN = 10, 20  # One block is asked to divide the violation by this.
SPARE_SHARE, SPARE = 1 / 6, 48  # pieces in the staying block beyond those that are moving now
MOST_STALE = 1.3  # A block that is this many times the pieces that it needs is loaded anew.

ALWAYS_FACTORED, NEVER_FACTORED = 200, 2500  # free pieces. Between the two, the cheaper finish is chosen.
FINISH_SLACK, FEWEST_SPARE, MOST_SPARE = 5 * NEAR, 20, 200  # which pieces at a bound join the factored finish


def smo(pieces: Pieces, space: Space, goal: Goal, start: Point | None, review: Review) -> Guess:
    state = SMO(pieces, space, goal, start)
    for attempt in range(ATTEMPTS):
        if not state.attempt(attempt):
            break
        point = state.point()
        if (exact := review(point)) is None:
            return Guess(point, is_close=True)
        state.restart(exact)
    return Guess(state.point(), is_close=state.violation < CLOSE)


class SMO(BlockDual):
    def __init__(self, pieces: Pieces, space: Space, goal: Goal, start: Point | None):
        super().__init__(pieces, space, goal.clock)
        self.goal, self.space = goal, space
        self.batch = min(max(int(BATCH_PER_ROOT * math.sqrt(self.n)), SMALLEST_BATCH), LARGEST_BATCH)
        if start is not None:
            self.restart(start)
        elif self.pieces.sums.any():
            self._sweep_to_the_sums()
        elif self.n > self.batch:
            self._sweep()

    def attempt(self, number: int) -> bool:
        """Try for the optimum, harder with each number. False if SMO stalls or the time is up."""
        if not self._approach(NEAR / 10**number):
            return False
        is_quick = self.step_work < costs.factorization_cost(self.free)  # Tightening takes about as long again.
        if self.free > NEVER_FACTORED or (self.free > ALWAYS_FACTORED and is_quick and number == 0):
            if len(self.block) == 0:  # A warm start was near enough to need no step.
                self.load(self._worst())
            self.recompute(self.block)
            tol = self._affordable_residual()
            self.optimize(tol / 2 / 4**number, TIGHT_STEPS, lift=tol / 4)
        else:
            lift = self._affordable_residual() / 8
            self._finish_by_factoring(lift if number else min(LIFT, lift))
        return True

    def _affordable_residual(self) -> float:
        """In units, the residual on every free piece that would add at most twice tol to the relative gap."""
        cost = self.unit * abs(self.beta[self.slack == -np.inf]).sum()
        return self.goal.tol * min(1, 2 * abs(self.objective()) / cost) if cost else self.goal.tol

    def _approach(self, violation: float) -> bool:
        """Optimize down to this violation. Every pass takes steps, which use up the allowed work, or is the last."""
        while self._may_go_on():
            steps = self.steps
            moving_pieces_fit = min(self.free + 2 * self.batch, self.n) <= self.capacity
            if moving_pieces_fit and self.violators <= max(self.batch, self.free // 2) and self._tighten(violation):
                return True
            if self.steps == steps and self.violation > violation:
                self._pass_through(self._worst(), max(violation / 2, self.violation / ROUGH_GAIN))
            if self.steps == steps:
                return self.violation <= violation
        return False

    def _may_go_on(self) -> bool:
        """SMO has stalled once it has taken as long as the method that would take over."""
        self._show_progress()
        allowed = costs.interior_point_cost(self.n, self.free, int(np.count_nonzero(self.beta)))
        if self.has_w and 2 * (columns := self.space.rows.shape[1]) <= self.n:
            allowed = min(allowed, costs.newton_cost(self.n, columns))
        return self.work < allowed and self.violation < np.inf and not self.clock.expired

    def _show_progress(self) -> None:
        if self.goal.bar.is_due:
            gap = estimated_gap(self.pieces, self.beta, self.residual())
            self.goal.bar.show("SMO", gap / (abs(gap + self.objective()) or math.inf))

    def _pass_through(self, block: Array, tolerance: float) -> None:
        beta, gradient = self.beta.copy(), self.gradient.copy()
        self.load(block)
        self.optimize(tolerance, ROUGH_STEPS)
        self.update(self.outside().nonzero()[0], beta, gradient)

    def _sweep(self) -> None:
        """Take in the pieces in batches that are fair samples. Such a batch moves hundreds of β's at once, where
        the worst violators lie close together and are all mended by a few."""
        unseen = np.argsort(np.arange(self.n) * GOLDEN_RATIO % 1)
        while len(unseen) and not self.clock.expired:
            self._show_progress()
            batch = (self.slack[unseen] < SWEEP_TOLERANCE * self.unit).nonzero()[0][: self.batch]
            if len(batch) < self.batch // 4:
                return
            self._pass_through(np.concatenate([unseen[batch], self._worst_seen(unseen)]), SWEEP_TOLERANCE)
            unseen = unseen[batch[-1] + 1 :] if len(batch) == self.batch else unseen[:0]

    def _sweep_to_the_sums(self) -> None:
        """The sweep where β cannot stay at 0. Each batch brings its share of the sums, so that the pieces seen so
        far are a small problem of the same kind, and few β's are put where they must be taken away again."""
        whole, unseen = self.pieces, np.argsort(np.arange(self.n) * GOLDEN_RATIO % 1)
        fullness, size = float(abs(whole.sums).sum() / whole.span.sum()), self.batch
        while len(unseen):
            self._show_progress()
            batch, left = unseen[:size], unseen[size:]
            share = 1 - whole.by_group(np.bincount(left, whole.span[left], self.n)) / whole.by_group(whole.span)
            self.pieces, amounts = (
                replace(whole, sums=whole.sums * share),
                whole.sums * share - whole.by_group(self.beta),
            )
            likely = self._likeliest(batch, amounts) if size > self.batch else batch
            beta, gradient = self.beta.copy(), self.gradient.copy()
            self.load(np.union1d(likely, self._worst_seen(unseen)))
            self.pour(amounts)
            self.optimize(POURED_TOLERANCE, ROUGH_STEPS)
            self.update(self.outside().nonzero()[0], beta, gradient)
            seen = self.n - len(left)
            unseen, size = left, max(self.batch, min(int(self.batch / (LIKELY * fullness)), seen))
        self.pieces = whole

    def _likeliest(self, batch: Array, amounts: Array) -> Array:
        """In each group, the pieces of the batch with least slack, with room for a few times its amount."""
        chosen = []
        for group, amount in enumerate(amounts):
            members = batch[self.pieces.group[batch] == group]
            members = members[np.argsort(self.slack[members])]
            chosen.append(members[: np.searchsorted(np.cumsum(self.pieces.span[members]), LIKELY * abs(amount)) + 1])
        return np.concatenate(chosen)

    def _worst_seen(self, unseen: Array) -> Array:
        """Half a batch of the pieces that a sweep has seen: the worst of the free and the violating."""
        priority = np.where(self.slack == -np.inf, -abs(self.residual()), self.slack)
        priority[unseen] = np.inf
        return smallest(priority, min(self.batch // 2, int((priority <= 0).sum())))

    def _worst(self) -> Array:
        """The free pieces with the largest residuals, and a batch of those with least slack, half at each bound."""
        free, most_free = (self.slack == -np.inf).nonzero()[0], self.capacity - self.batch
        if self.violators > self.batch:  # The free pieces will change again, so a large block would be wasted.
            most_free = min(most_free, 2 * self.batch)
        chosen = [free[smallest(-abs(self.residual(free)), most_free)]]
        groups = [0] if self.pieces.is_one_group else np.unique(self.pieces.group).tolist()
        for group in groups:
            for bound in (self.pieces.low, self.pieces.high):
                slack = np.where((self.beta == bound) & (self.pieces.group == group), self.slack, np.inf)
                chosen.append(smallest(slack, self.batch // 2 // len(groups)))
        return np.unique(np.concatenate(chosen))

    def _tighten(self, violation: float) -> bool:
        """Keep all pieces that may move in one block, and optimize it. Says whether that reached the violation."""
        self.step_work = 0.0
        if self.n <= self.batch:
            self.load(np.arange(self.n), known=len(self.block))
            self.optimize(violation / 2, TIGHT_STEPS)
            self.survey()
            return self.violation <= violation

        # The last state in which all gradients were up to date
        beta, gradient, offsets, slack = self.beta.copy(), self.gradient.copy(), self.offsets, self.slack
        tolerance, outside = self.violation, np.ones(self.n, bool)
        while self._may_go_on() and self._load_moving_pieces(outside):
            tolerance, steps = max(violation / 2, min(self.violation / TIGHT_GAIN, tolerance / 2)), self.steps
            self.optimize(tolerance, TIGHT_STEPS)

            # A piece outside is updated only if twice the largest change in the block would use up its slack.
            change = self.residual(self.block) - (gradient[self.block] - self.pieces.by_piece(offsets, self.block))
            outside = self.outside()
            at_risk = outside & (slack < 2 * abs(change).max())
            updates_all = 2 * np.count_nonzero(at_risk) > self.n - len(self.block)
            self.update((outside if updates_all else at_risk).nonzero()[0], beta, gradient)
            if self.violation <= violation:
                return True
            if self.steps == steps and tolerance == violation / 2:
                break
            if updates_all:
                beta, gradient, offsets, slack = self.beta.copy(), self.gradient.copy(), self.offsets, self.slack
        self.update(outside.nonzero()[0], beta, gradient)
        return False

    def _load_moving_pieces(self, outside: Array) -> bool:
        """Put the free and the violating pieces in the block, and a few more. False if they are too many."""
        wanted = smallest(self.slack, int((self.free + self.violators) * (1 + SPARE_SHARE)) + SPARE)
        if len(wanted) > self.capacity or self.violators > 3 * max(self.batch, self.free):
            return False
        newcomers = wanted[outside[wanted]]
        is_stale = len(newcomers) == len(wanted) or len(self.block) + len(newcomers) > MOST_STALE * len(wanted)
        if is_stale or len(newcomers) > self.room:
            self.load(wanted)
        else:
            self.load(np.append(self.block, newcomers), known=len(self.block))
        return True

    def _finish_by_factoring(self, lift: float) -> None:
        """Solve exactly for the pieces with least slack, with all others held where they are."""
        spare = int(np.count_nonzero(self.slack < FINISH_SLACK * self.unit)) - self.free
        chosen = smallest(self.slack, self.free + min(max(spare, FEWEST_SPARE), MOST_SPARE))
        for group in set(range(len(self.pieces.sums))) - set(self.pieces.group[chosen].tolist()):
            chosen = np.append(chosen, np.where(self.pieces.group == group, self.slack, np.inf).argmin())
        self.recompute(chosen)
        K, beta, some = (
            self.exact.matrix(self.place[chosen], self.place[chosen]),
            self.beta[chosen],
            self.pieces.take(chosen),
        )
        if self.space.is_centred:
            anchored(K, some.membership().sum(axis=1))
        # The pieces that are held become part of the targets and of the sums.
        sums = self.pieces.sums - (self.pieces.by_group(self.beta) - some.by_group(beta))
        target = self.gradient[chosen] + K @ beta + some.give(beta)
        subproblem = Subproblem(replace(some, target=target, sums=sums, unit=self.unit), K, is_gram=True)
        self.beta[chosen] = active_set(subproblem, Point(beta, np.zeros(len(chosen))), lift).point.beta
