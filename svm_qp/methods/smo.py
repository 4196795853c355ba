"""Sequential minimal optimization, on a block of pieces at a time.

It goes in four stages. A sweep takes in all pieces once. While many still violate their condition, blocks of the
worst are optimized. Then one block holds every piece that could still move, and is tightened. Last, the free
pieces are solved for in float64, by finish.py.
"""

import math
from dataclasses import replace

import numpy as np

from svm_qp.certificate import Space
from svm_qp.methods import costs
from svm_qp.methods.active_set import LIFT
from svm_qp.methods.block import BlockDual
from svm_qp.methods.finish import finish_by_factoring, finish_by_pivoting
from svm_qp.methods.homotopy import MOST_PIVOTS
from svm_qp.methods.method import Goal, Guess, Review, estimated_gap
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.support.arrays import EPS, Array, smallest

NEAR = 1e-3  # the violation at which the finish takes over, on the first attempt
CLOSE = 1e-2  # the violation below which a point still serves as a guess
CERTIFICATE_ULPS = 1000  # about the most that it allows for in a score
ATTEMPTS = 6  # Each goes to a tenth of the violation before.
ROUGH_STEPS, TIGHT_STEPS = 20, 300  # the most steps for each piece of a block that is passing, or staying

# A batch is the pieces that are new to a block. It grows as √n, which balances the steps against the updates.
BATCH_PER_ROOT, SMALLEST_BATCH, LARGEST_BATCH = 9, 512, 2048
SWEEP_TOLERANCE = 0.3  # In the sweep, pieces with more slack than this are passed over.
POURED_TOLERANCE = 0.05  # the violation that a batch is left with, if it had to bring a share of the sums
LIKELY = 2  # Its block holds this many times the boxes that its share would fill.
GOLDEN_RATIO = 0.6180339887498949  # Its multiples spread a sweep evenly over the rows, however they are sorted.
ROUGH_GAIN, TIGHT_GAIN = 10, 20  # One block is asked to divide the violation by this.
LAST_STRIDE = 5  # A tolerance within this factor of the last one is not worth a round of its own.
SPARE_SHARE, SPARE = 1 / 6, 48  # pieces in the staying block beyond those that are moving now
SPARE_REACH = 2  # times the violation. A piece with more slack is unlikely to move.
MOST_STALE = 1.2  # A block that is this many times the pieces that it needs is loaded anew.

# Pivots take over if they are quicker than the steps still to come, which are some times those so far.
HANDOVER, STEPS_TO_COME, LAST_PIVOTS = 0.06, 4, 30  # from this violation on, about so many are left
# Before that, they do if SMO is slow: after this many steps for each moving piece, and the work of so many pivots.
SLOW_STEPS, MANY_PIVOTS, PIVOTS_PER_VIOLATOR = 150, 80, 3
WORTH_COMPILING = 1e7  # work. A lone solve with less would gain little, and might wait seconds for the compiler.
ALWAYS_FACTORED, NEVER_FACTORED = 200, 2500  # free pieces. Between the two, the cheaper finish is chosen.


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
    def __init__(self, pieces: Pieces, space: Space, goal: Goal, start: Point | None, on_a_path: bool = False):
        """On a path, the start's residuals are in float64."""
        super().__init__(pieces, space, goal.clock)
        self.goal = goal
        self.batch = min(max(int(BATCH_PER_ROOT * math.sqrt(self.n)), SMALLEST_BATCH), LARGEST_BATCH)
        self._may_pivot, self._least_work_for_pivots = False, 0 if on_a_path else WORTH_COMPILING
        if start is not None:
            self.restart(start, is_exact=on_a_path)
        elif self.pieces.sums.any():
            self._sweep_to_the_sums()
        elif self.n > self.batch:
            self._sweep()

    def attempt(self, number: int) -> bool:
        """Try for the optimum, harder with each number. False if SMO stalls or the time is up."""
        self._may_pivot = number == 0 and self.n > self.batch
        if not self._approach(NEAR / 10**number):
            return False
        if self._pivots_pay():
            self._may_pivot, tol = False, self._affordable_residual()
            if finish_by_pivoting(self, self._least_lift(), tol / 4):
                return True
            if not self._approach(NEAR):
                return False
        is_quick = self.step_work < costs.factorization_cost(self.free)  # Tightening takes about as long again.
        if (
            self.free > NEVER_FACTORED and not self._moving_pieces_fit()
        ):  # Blocks then take turns to the end, from gradients in float64.
            self.make_exact()
            tol = self._affordable_residual()
            self.gradient += tol / 4 * self.unit * self.pieces.side
            self.survey()
            self._approach(tol / 2 / 4**number)
        elif self.free > NEVER_FACTORED or (self.free > ALWAYS_FACTORED and is_quick and number == 0):
            if self.steps == 0:  # A warm start was near enough to need none.
                self.load(self._worst())
            else:  # The last round may have left violators outside.
                self._load_moving_pieces(self.outside())
            self.recompute(self.block)
            tol = self._affordable_residual()
            self.optimize(tol / 2 / 4**number, TIGHT_STEPS, lift=tol / 4)
        else:
            finish_by_factoring(self, self._affordable_residual() / 8 if number else self._least_lift())
        return True

    def _moving_pieces_fit(self) -> bool:
        return min(self.free + 2 * self.batch, self.n) <= self.capacity

    def _least_lift(self) -> float:
        """Where long boxes would make much of the certificate's rounding, free pieces aim past that. It spares a
        second certificate, in extended precision."""
        rounding = CERTIFICATE_ULPS * EPS * self._diagonal * abs(self.beta).sum()
        matters = rounding * self.pieces.span[self.slack == -np.inf].sum() > self.goal.tol * abs(self.objective())
        return min(max(rounding / self.unit * matters, LIFT), self._affordable_residual() / 8)

    def _pivots_pay(self) -> bool:
        if not (self._may_pivot and self.free <= NEVER_FACTORED and self.step_work >= self._least_work_for_pivots):
            return False
        if self.violation > HANDOVER:
            pivots = MANY_PIVOTS + PIVOTS_PER_VIOLATOR * self.violators
            is_slow = self.steps > SLOW_STEPS * (self.free + self.violators)
            return is_slow and pivots < MOST_PIVOTS and self.work > costs.pivoting_cost(self.free, pivots)
        is_quicker = costs.pivoting_cost(self.free, LAST_PIVOTS) < STEPS_TO_COME * self.step_work
        return self.free <= ALWAYS_FACTORED or is_quicker

    def _affordable_residual(self) -> float:
        """In units, the residual on every free piece that would add at most twice tol to the relative gap."""
        cost = self.unit * abs(self.beta[self.slack == -np.inf]).sum()
        return self.goal.tol * min(1, 2 * abs(self.objective()) / cost) if cost else self.goal.tol

    def _approach(self, violation: float) -> bool:
        """Optimize down to this violation, or until pivots pay. Every pass uses up allowed work, or is the last."""
        while self._may_go_on():
            steps = self.steps
            few_violate = self.violators <= max(self.batch, self.free // 2)
            if few_violate and self._moving_pieces_fit() and self._tighten(violation):
                return True
            if self.violation > HANDOVER and self._pivots_pay():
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
        """Keep all pieces that may move in one block, and optimize it. Says whether the finish can take over."""
        self.step_work = 0.0
        if self.n <= self.batch:
            self.load(np.arange(self.n), known=len(self.block))
            self.optimize(violation / 2, TIGHT_STEPS)
            self.survey()
            return self.violation <= violation

        # The last state in which all gradients were up to date
        beta, gradient, offsets, slack = self.beta.copy(), self.gradient.copy(), self.offsets, self.slack
        tolerance, outside = self.violation, self.outside()
        while self._may_go_on() and self._load_moving_pieces(outside):
            may_hand_over = self._may_pivot and self.work > self._least_work_for_pivots and self.free <= NEVER_FACTORED
            least = HANDOVER / 2 if may_hand_over and self.violation > HANDOVER else violation / 2
            tolerance, steps = min(self.violation / TIGHT_GAIN, tolerance / 2), self.steps
            tolerance = least if tolerance < LAST_STRIDE * least else tolerance
            self.optimize(tolerance, ROUGH_STEPS if least > violation else TIGHT_STEPS)

            # A piece outside is updated only if twice the largest change in the block would use up its slack.
            change = self.residual(self.block) - (gradient[self.block] - self.pieces.by_piece(offsets, self.block))
            outside = self.outside()
            at_risk = outside & (slack < 2 * abs(change).max())
            updates_all = 2 * np.count_nonzero(at_risk) > self.n - len(self.block)
            self.update((outside if updates_all else at_risk).nonzero()[0], beta, gradient)
            self.behind = None if updates_all else (beta, gradient)
            if self.violation <= violation or self._pivots_pay():
                return True
            if self.steps == steps and tolerance == least:
                break
            if updates_all:
                beta, gradient, offsets, slack = self.beta.copy(), self.gradient.copy(), self.offsets, self.slack
        self.update(outside.nonzero()[0], beta, gradient)
        self.behind = None
        return False

    def _load_moving_pieces(self, outside: Array) -> bool:
        """Put the free and the violating pieces in the block, and a few more. False if they are too many."""
        within_reach = int(np.count_nonzero(self.slack < SPARE_REACH * self.violation * self.unit))
        wanted = smallest(self.slack, min(int((self.free + self.violators) * (1 + SPARE_SHARE)), within_reach) + SPARE)
        if len(wanted) > self.capacity or self.violators > 3 * max(self.batch, self.free):
            return False
        newcomers = wanted[outside[wanted]]
        is_stale = len(newcomers) == len(wanted) or len(self.block) + len(newcomers) > MOST_STALE * len(wanted)
        if is_stale or len(newcomers) > self.room:
            self.load(wanted)
        else:
            self.load(np.append(self.block, newcomers), known=len(self.block))
        return True
