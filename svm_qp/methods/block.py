"""The state of SMO, and the few things that it does to a block of pieces.

The dual objective's gradient is t − Kβ. Less its group's offset, that is the residual. At the optimum, no piece
that can rise has a larger gradient than one of its group that can fall. The most by which one does is the violation,
which is counted in the unit of the residuals there.
"""

import numpy as np

from svm_qp.certificate import KernelSpace, Space
from svm_qp.kernels.cached import CachedGram
from svm_qp.kernels.gram import FAST, FLOAT32_UNIT, ROUGH, Gram
from svm_qp.kernels.stored import StoredGram
from svm_qp.methods import costs
from svm_qp.methods.loops import INDEX_BITS, fill_slack, gradient_range, optimize_pairs, optimize_singles
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.reductions.aggregate import Aggregation
from svm_qp.support.arrays import Array, fill, middle
from svm_qp.support.clock import Clock
from svm_qp.support.memory import fits

BLOCK_BYTES = 7e8
FEWEST_IN_BLOCK = 2560  # what SMO needs at least
FLOAT32_FROM = 300  # pieces. On fewer, preparing a second Gram matrix costs more than float32 saves.
FLOAT32_RANGE = 1e12
MOST_NOISE = 1e-3  # in a gradient, from float32 kernel values
TURN = 128  # steps at least, where pairs and singles take turns
BURST = 200_000_000  # pieces times steps in one compiled call, which hears neither Ctrl-C nor the clock


class BlockDual:
    def __init__(self, pieces: Pieces, space: Space, clock: Clock):
        used = np.flatnonzero(pieces.span)
        identities = space.place[used] if space.rows.shape[0] < pieces.n else None
        self.merged, self.space, self.clock = Aggregation(pieces, used, identities), space, clock
        self.pieces, self.place = self.merged.pieces, space.place[self.merged.kept]
        self.n = self.pieces.n

        if isinstance(space, KernelSpace) and self.n > FLOAT32_FROM:
            space.cache_lines()
        self.exact = space.gram(FAST)
        self._diagonal = float(np.mean(self.exact.size**2) + self.pieces.ridge.mean()) or 1.0  # its typical entry
        self._rough = space.gram(ROUGH) if self._float32_will_do() else self.exact
        self.has_w = self.exact.shortcut is not None
        self._shares_rows = identities is not None
        self.capacity = _capacity(self.n, np.dtype(self._rough.dtype).itemsize)
        self.block, self._K = np.arange(0), np.empty((0, 0))

        self.steps, self.work, self.step_work = 0, 0.0, 0.0  # The work is in the units of costs.py.
        self.beta, self.gradient = np.zeros(self.n), self.pieces.target.copy()
        # Earlier β's with all their gradients: in float64, and the last ones if only some were updated since
        self._exact_at: tuple[Array, Array] | None = None
        self.behind: tuple[Array, Array] | None = None
        self.survey()

    def survey(self) -> None:
        """Read off the gradients: the offsets, the violation, the free pieces, and each piece's slack."""
        pieces, groups = self.pieces, len(self.pieces.sums)
        state = self.gradient, self.beta, pieces.low, pieces.high, pieces.group
        offsets, self.violation, self.free = np.zeros(groups + 1), 0.0, 0
        for group in range(groups + (not pieces.is_one_group)):
            top, bottom, total, free = gradient_range(*state, group)
            if group == groups:  # With no group, the offset is 0.
                top, bottom = max(top, 0), min(bottom, 0)
            elif free:
                offsets[group] = total / free
            else:
                offsets[group] = bottom if top == -np.inf else top if bottom == np.inf else (top + bottom) / 2
            self.violation, self.free = float(np.maximum(self.violation, top - bottom)), self.free + free
        self.offsets, self.slack = offsets[:-1], np.empty(self.n)
        self.unit = pieces.unit_at(self.beta, self.offsets)
        self.violation /= self.unit
        self.violators = fill_slack(*state, offsets, self.slack)
        self.work += costs.survey_cost(self.n)

    def residual(self, which: Array | slice = slice(None)) -> Array:
        return self.gradient[which] - self.pieces.by_piece(self.offsets, which)

    def restart(self, point: Point, is_exact: bool = False) -> None:
        """Go on from a point of the original pieces whose residuals are known, perhaps to float64's precision."""
        self.beta = self.pieces.clip(self.merged.collapse(point.beta))
        self.gradient = point.residual[self.merged.kept]
        if point.offsets is not None and self.pieces.sums.any():  # The offsets then count in the objective.
            self.gradient += self.pieces.by_piece(point.offsets - point.offsets.mean() * self.pieces.is_balanced)
        self._exact_at, self.behind = (self.beta.copy(), self.gradient.copy()) if is_exact else None, None
        self.survey()

    def point(self) -> Point:
        return Point(self.merged.expand(self.beta), self.merged.copied(self.residual()), offsets=self.offsets)

    def objective(self) -> float:
        return float(self.beta @ (self.pieces.target + self.gradient) / 2)

    def load(self, block: Array, known: int = 0) -> None:
        """Make these pieces the block. The first `known` of them are in it already."""
        if len(block) > len(self._K) or (not known and 2 * len(block) < len(self._K)):
            side = min(len(block) * 5 // 4, self.capacity, self.n)  # with room to grow
            self._K = np.empty((side, side), self._rough.dtype)
        self.block = block = np.concatenate([block[:known], np.sort(block[known:])])  # Memory is read faster in order.
        self._rough.extend(self._K, self.place[block], known)
        if self.pieces.stiffness is not None:
            new = np.arange(known, len(block))
            self._K[new, new] += self.pieces.ridge[block[new]]
        self.work += len(block) * (len(block) - known)

    def take_block_of(self, earlier: "BlockDual") -> None:
        """Of the same pieces under another C. Most of those that moved there will move here too."""
        if self.pieces.stiffness is None and earlier._rough is self._rough and earlier.n == self.n:
            self.block, self._K = earlier.block, earlier._K

    def pour(self, amounts: Array) -> None:
        """Add to each group's sum, through the pieces of the block that gain most by it."""
        order, change = np.argsort(-self.pieces.side[self.block] * self.gradient[self.block]), np.zeros(len(self.block))
        for group, amount in enumerate(amounts):
            places = order[self.pieces.group[self.block[order]] == group]
            members = self.block[places]
            far = (self.pieces.high if amount > 0 else self.pieces.low)[members]
            room = abs(far - self.beta[members])
            change[places] = np.sign(amount) * (filled := fill(room, abs(amount)))
            self.beta[members] = np.where(filled == room, far, self.beta[members] + change[places])
        moved = np.flatnonzero(change)
        self.gradient[self.block] -= change[moved].astype(self._K.dtype) @ self._K[moved, : len(self.block)]

    @property
    def room(self) -> int:
        """How many more pieces the block's matrix has room for."""
        return len(self._K) - len(self.block)

    def optimize(self, tolerance: float, steps_per_piece: int, lift: float = 0.0) -> None:
        """Run SMO inside the block. Only the block's own gradients are kept up to date."""
        block, pieces, unit = self.block, self.pieces, self.unit
        # The loops work on residuals in their unit, which are small, and so keep their digits in float32.
        shift = lift * unit * pieces.side[block] - pieces.by_piece(self.offsets, block)
        beta, residual = self.beta[block] / unit, ((self.gradient[block] + shift) / unit).astype(self._K.dtype)
        boxes = np.array([pieces.low[block], pieces.high[block]]) / unit
        members = pieces.group[block] == np.arange(len(pieces.sums) + 1)[:, None]
        turns = [turn for turn in [(optimize_pairs, members[:-1]), (optimize_singles, members[-1:])] if turn[1].any()]
        burst = BURST // len(block) if len(turns) == 1 else max(TURN, np.count_nonzero(members[-1]))
        allowed, unfinished = steps_per_piece * len(block), True
        while unfinished and allowed > 0 and not self.clock.expired:
            most, unfinished = min(burst, allowed), False
            for loop, groups in turns:
                steps = loop(self._K, residual, beta, boxes, groups, self._diagonal, tolerance, most)
                unfinished |= steps == most or (steps > 0 and len(turns) > 1)
                work = steps * (len(block) if loop is optimize_pairs else np.count_nonzero(groups))
                allowed, self.steps = allowed - steps, self.steps + steps
                self.work, self.step_work = self.work + work, self.step_work + work
        self.beta[block], self.gradient[block] = beta * unit, residual.astype(np.float64) * unit - shift

    def update(self, which: Array, beta: Array, gradient: Array) -> None:
        """Bring these pieces' gradients up to date, from an earlier β and the gradients that went with it."""
        if len(which):
            moved = (self.beta != beta).nonzero()[0]
            if isinstance(self.exact, CachedGram):
                self.exact.lines.keep(self.place[moved])
            self.gradient[which] = gradient[which] - self._times(self._rough, which, moved, (self.beta - beta)[moved])
            if self.pieces.stiffness is not None:
                self.gradient[which] -= self.pieces.give((self.beta - beta)[which], which)
            self.work += costs.gradient_update_cost(len(which), len(moved), self.has_w)
        self.survey()

    def recompute(self, which: Array) -> None:
        """Compute these pieces' gradients anew in float64, but for a shift that the offsets take up."""
        if not (self._is_exact() or (self._rough is self.exact and len(self.block) == self.n)):
            self._recompute(which)

    def _recompute(self, which: Array) -> None:
        beta, gradient = self._exact_at or (0.0, self.pieces.target)
        change = self.beta - beta
        has_moved, elsewhere = change[which] != 0, change != 0
        if isinstance(self.exact, StoredGram | CachedGram):
            scores = self._times(self.exact, which, moved := elsewhere.nonzero()[0], change[moved])
        else:  # Each pair of these pieces is computed once.
            elsewhere[which] = False
            own, others = which[has_moved], elsewhere.nonzero()[0]
            scores = self._times(self.exact, which, others, change[others])
            scores[has_moved] += self.exact.times_symmetric(self.place[own], change[own])
            scores[~has_moved] += self._times(self.exact, which[~has_moved], own, change[own])
        fresh, some = gradient[which] - scores - self.pieces.give(change[which], which), self.pieces.take(which)
        shifts = some.by_group(fresh - self.gradient[which]) / np.maximum(some.by_group(np.ones(len(which))), 1)
        self.gradient[which] = fresh - some.by_piece(shifts)

    def make_exact(self) -> None:
        """Recompute every gradient. Later ones then cost only as much as the β's that move."""
        if not self._is_exact():
            self._recompute(np.arange(self.n))
            self._exact_at, self.behind = (self.beta.copy(), self.gradient.copy()), None
            self.survey()

    def catch_up(self) -> None:
        """Bring every gradient up to date: in float64, if only the β's that moved need be computed."""
        if self._exact_at is not None:
            self.make_exact()
        elif self.behind is not None:
            self.update(np.arange(self.n), *self.behind)
        self.behind = None

    def _is_exact(self) -> bool:
        return self._exact_at is not None and np.array_equal(self.beta, self._exact_at[0])

    def outside(self) -> Array:
        """For each piece, whether it is out of the block."""
        outside = np.ones(self.n, bool)
        outside[self.block] = False
        return outside

    def _times(self, gram: Gram, which: Array, others: Array, beta: Array) -> Array:
        """What these β's of other pieces add to the scores of some. Pieces that share a row share the work."""
        if not self._shares_rows:
            return gram.times(self.place[which], self.place[others], beta)
        places, merged = self.place[which], np.bincount(self.place[others], beta)
        rows, columns = np.flatnonzero(np.bincount(places)), np.flatnonzero(merged)
        scores = np.empty(len(self.exact.size))
        scores[rows] = gram.times(rows, columns, merged[columns])
        return scores[places]

    def _float32_will_do(self) -> bool:
        sizes = self._diagonal, self.pieces.unit
        if self.n <= FLOAT32_FROM or not all(1 / FLOAT32_RANGE < size < FLOAT32_RANGE for size in sizes):
            return False
        noise = FLOAT32_UNIT * np.sqrt(self.exact.ulps) * self.exact.size.max() ** 2 * middle(self.pieces.span)
        return bool(noise < MOST_NOISE * self.pieces.unit)


def _capacity(n: int, itemsize: int) -> int:
    """The most pieces in a block: fewer where memory is short."""
    capacity = min(int(np.sqrt(BLOCK_BYTES / itemsize)), INDEX_BITS + 1)
    while capacity > FEWEST_IN_BLOCK and not fits(2 * itemsize * min(capacity, n) ** 2):
        capacity = max(capacity * 7 // 8, FEWEST_IN_BLOCK)
    return capacity
