"""A parametric active-set method: it follows the optimum while the boxes, sums and targets move along straight lines.

While no β meets a bound and no residual changes its sign, the optimum moves linearly too. Where one does, a pivot
changes the basis (see tableau.py). Any point is the optimum for targets that are a little off, so moving those back
also turns a rough point into an exact one, at a pivot or two for each piece that was at the wrong bound.
"""

from typing import NamedTuple

import numpy as np

from svm_qp.methods.pivoting import AT_HIGH, AT_LOW, BASIC, STEPS_PER_PIVOT, Course, pivot_to_the_end
from svm_qp.methods.tableau import Pivots, Tableau
from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import EPS, Array

HOMOTOPY = "parametric active set"

FEW_PIVOTS, MOST_PIVOTS = 10, 1000  # on one factor. Each makes the later ones slower and less exact.
BETA_SLOP, RESIDUAL_SLOP = 1e-13, 1e-10  # of the largest β, and of the unit
SOLVED = 1e-13  # units
NEGLIGIBLE_BETA = 1e-11  # of its size
CORRECTIONS = 3  # walks to the same optimum, each on the rounding that the last one left


class Leg(NamedTuple):
    """How far the optimum was followed, and where it is there."""

    share: float  # of the way
    beta: Array
    offsets: Array
    status: Array  # of the pieces, and then of the offsets
    pivots: Pivots
    trace: Array  # β after each step, followed by the share, if that was asked for

    @property
    def is_basic(self) -> Array:
        return self.status[: len(self.beta)] == BASIC


class Homotopy:
    def __init__(self, pieces: Pieces, K: Array, beta: Array, offsets: Array, is_basic: Array | None = None):
        """K is semidefinite. The start need only be near the optimum, and an earlier `Leg` may tell its basis."""
        self.pieces, self._K, self.beta, self.offsets = pieces, K, pieces.clip(beta), offsets
        residual = self._residual()
        longest, self._unit = float(K.diagonal().max()) or 1.0, pieces.unit_at(self.beta, offsets)
        self._size = float(max(abs(self.beta).max(), min(self._unit / longest, pieces.span.max())))  # of β
        self._rounding = float(SOLVED * self._unit + EPS * abs(self.beta).sum() * longest)  # in a residual
        wanted = pieces.is_free(self.beta) if is_basic is None else is_basic.copy()
        for group in np.flatnonzero(pieces.by_group(wanted) == 0):  # Its offset needs a piece to fix it.
            wanted[np.where((pieces.group == group) & (pieces.span > 0), abs(residual), np.inf).argmin()] = True
        self._tableau = Tableau.of(pieces, K, np.flatnonzero(wanted), self._unit / self._size)
        self._pivots = Pivots.room_for(0, pieces.n + len(offsets))

        tidy = self.tidied(pieces, self.beta)
        is_high = np.where(pieces.is_free(tidy), residual > 0, tidy == pieces.high)
        is_high = np.where(pieces.is_finite, is_high, pieces.side < 0)
        self._status = np.append(np.where(is_high, AT_HIGH, AT_LOW), np.full(len(offsets), BASIC))
        self._status[self._tableau.basis] = BASIC
        self._start_here(residual)

    def settle(self) -> bool:
        """Go to the exact optimum, and make that the start. If that fails, only `beta` is of use, for a new start."""
        for _ in range(CORRECTIONS):
            leg = self._walk(self.pieces, MOST_PIVOTS, traced=False)
            if leg.share < 1:
                self.beta = leg.beta if np.isfinite(leg.beta).all() else self.beta
                return False
            self.beta, self.offsets, self._status, self._pivots = leg.beta, leg.offsets, leg.status, leg.pivots
            self._start_here(self._residual())
            if abs(self._target_rates[: self.pieces.n]).max() <= self._rounding:
                break
        return True

    @property
    def is_fresh(self) -> bool:
        """Whether its start is still near its factor, and so has all its digits."""
        return len(self._pivots.swept) <= FEW_PIVOTS

    @property
    def is_basic(self) -> Array:
        return self._status[: self.pieces.n] == BASIC

    def write_out(self) -> None:
        """Prepare for many paths from this start."""
        self._tableau = self._tableau.written_out()

    def follow(self, goal: Pieces, most_pivots: int = MOST_PIVOTS, traced: bool = False) -> Leg:
        """From the start, which stays as it is, to the same pieces with other boxes and sums."""
        return self._walk(goal, most_pivots, traced)

    def tidied(self, pieces: Pieces, beta: Array) -> Array:
        """A β on some path from here, with each distance from a bound closed that is only rounding."""
        return pieces.tidied(beta, NEGLIGIBLE_BETA * np.minimum(pieces.span, abs(beta).max(initial=self._size)))

    def _residual(self) -> Array:
        pieces = self.pieces
        return pieces.target - self._K @ self.beta - pieces.give(self.beta) - pieces.by_piece(self.offsets)

    def _start_here(self, residual: Array) -> None:
        """Find the targets, sums and boxes for which the start is the optimum. Every walk takes them back."""
        pieces, beta, status = self.pieces, self.beta, self._status[: self.pieces.n]
        allowed = status * abs(residual)
        self._target_rates = np.append(residual - allowed, pieces.sums - pieces.by_group(beta))
        self._output = -np.append(np.where(status == BASIC, beta, allowed), self.offsets)
        low, high = np.where(status == AT_LOW, beta, pieces.low), np.where(status == AT_HIGH, beta, pieces.high)
        self._boxes = _boxes(low, high, len(self.offsets))

    def _walk(self, goal: Pieces, most_pivots: int, traced: bool) -> Leg:
        n, known, status, output = goal.n, len(self._pivots.swept), self._status.copy(), self._output.copy()
        pivots = Pivots.room_for(known + most_pivots, len(status))
        for new, old in zip(pivots, self._pivots, strict=True):
            new[:known] = old
        course, trace = self._course(goal), np.empty((STEPS_PER_PIVOT * len(pivots.lines) * traced, n + 1))
        share, count, steps = pivot_to_the_end(output, status, self._tableau, pivots, known, course, trace)

        low, high = (goal.low, goal.high) if share == 1 else (course.boxes + share * course.box_rates)[:, :n]
        at_a_bound, basic = np.where(status[:n] == AT_HIGH, high, low), np.minimum(np.maximum(-output[:n], low), high)
        beta, used = np.where(status[:n] == BASIC, basic, at_a_bound), Pivots(*(part[:count] for part in pivots))
        return Leg(share, beta, -output[n:], status, used, trace[:steps])

    def _course(self, goal: Pieces) -> Course:
        boxes, last = self._boxes.copy(), _boxes(goal.low, goal.high, len(goal.sums))
        moved, box_rates, target_rates = np.nonzero(boxes != last), np.zeros(last.shape), self._target_rates.copy()
        boxes[moved] = np.where(np.isinf(boxes[moved]), self.beta[moved[1]], boxes[moved])  # It sets out from β.
        box_rates[moved] = last[moved] - boxes[moved]
        target_rates[goal.n :] += goal.sums - self.pieces.sums
        beta_slop = BETA_SLOP * self._size * (1 + float(abs(target_rates[: goal.n]).max()) / self._unit)
        return Course(boxes, box_rates, target_rates, beta_slop, RESIDUAL_SLOP * self._unit + self._rounding)


def _boxes(low: Array, high: Array, groups: int) -> Array:
    """The least and the most of every variable."""
    boxes = np.empty((2, len(low) + groups))
    boxes[0, : len(low)], boxes[1, : len(low)], boxes[0, len(low) :], boxes[1, len(low) :] = low, high, -np.inf, np.inf
    return boxes
