"""An active-set method, from a nearly optimal point to an exact one.

Each β is either at a bound or free. A pass solves the KKT equations for the free ones. If that takes one out of
its box, it is fixed at the bound. Otherwise the fixed ones whose residuals have the wrong sign are freed.
"""

import numpy as np

from svm_qp.methods.equations import Step, equations_of, fitted_offsets
from svm_qp.methods.method import Guess
from svm_qp.problem.pieces import Point
from svm_qp.reductions.subproblem import Subproblem
from svm_qp.support.arrays import Array

ACTIVE_SET = "active set"

LIFT = 1e-13  # Free pieces aim at least this far to their costless side, so that rounding leaves them no loss.
FEWEST_PASSES, MOST_PASSES = 12, 100
PASS_BUDGET = 1e8  # Between those limits, passes times free pieces squared stays below this.
DAMPING = 1e-11  # A diagonal this small turns a dependent set of rows into a long step towards the nearest bound.
CORRECTIONS = 6  # solves with one factor, each on the rounding that the last one left
CORRECTIONS_OF_W = 4  # Later ones leave w to itself, since the rounding in Σβx would only disturb the scores again.
SOLVED, NEARLY_SOLVED = 1e-14, 1e-5  # residuals of the free pieces
NEGLIGIBLE_RESIDUAL = 1e-12
NEGLIGIBLE_BETA = 1e-13  # of the size of β
WORST_SHARE = 1 / 4  # Pieces that violate their condition by this share of the worst are freed together.


def active_set(subproblem: Subproblem, start: Point, lift: float = LIFT) -> Guess:
    """The guess is close if the method settled, which means that it solved the subproblem."""
    return _ActiveSet(subproblem, start, lift).run()


class _ActiveSet:
    def __init__(self, subproblem: Subproblem, start: Point, lift: float):
        self.pieces, self.equations = subproblem.pieces, equations_of(subproblem)
        self.sums = self.pieces.sums_at(start.beta)
        self.unit = self.pieces.unit_at(start.beta, start.offsets)
        self.lift = lift * self.unit
        self.aim = self.pieces.target + self.lift * self.pieces.side
        self.beta = self.pieces.snapped(start)
        self.w = np.zeros(self.equations.width) if start.w is None else start.w.copy()
        self.is_free, self.offsets = self.pieces.is_free(self.beta), np.zeros(len(self.pieces.sums))

    def run(self) -> Guess:
        is_settled = False
        for _ in range(min(max(int(PASS_BUDGET / (1 + self.is_free.sum()) ** 2), FEWEST_PASSES), MOST_PASSES)):
            self._free_one_in_each_group()
            free = np.flatnonzero(self.is_free)
            if len(free) and len(blocked := self._solve_for(free)):
                self.is_free[blocked] = False
                continue
            residual = self._gradient() - self.pieces.by_piece(self.offsets)
            violation = np.where(self.is_free, 0, self.pieces.violation(self.beta, residual))
            noise = abs(residual[free]).max(initial=0)
            if not violation.max() > self.lift / 2 + max(NEGLIGIBLE_RESIDUAL * self.unit, 4 * noise):
                is_settled = noise < NEARLY_SOLVED * self.unit
                break
            self.is_free |= violation > WORST_SHARE * violation.max()
        residual = self.pieces.target - (self._scores() + self.pieces.by_piece(self.offsets))
        w = self.w if self.equations.width else None
        return Guess(Point(self._tidied_beta(), residual, w, self.offsets), is_settled)

    def _scores(self) -> Array:
        return self.equations.scores(self.beta, self.w) + self.pieces.give(self.beta)

    def _gradient(self) -> Array:
        return self.aim - self._scores()

    def _free_one_in_each_group(self) -> None:
        """A group needs a free piece to fix its offset, and to take up any imbalance."""
        pieces, membership = self.pieces, self.equations.membership
        for group in np.flatnonzero(self.is_free @ abs(membership) == 0):
            self.w += self.equations.drift(self.beta, self.w)
            is_member = pieces.group == group
            can_rise, can_fall = is_member & (self.beta < pieces.high), is_member & (self.beta > pieces.low)
            must_rise = self.sums[group] >= pieces.by_group(self.beta)[group] and can_rise.any()
            can_move, gain = (can_rise, self._gradient()) if must_rise else (can_fall, -self._gradient())
            self.is_free[np.where(can_move, gain, -np.inf).argmax()] = True

    def _solve_for(self, free: Array) -> Array:
        """Move the free pieces to where their residuals are 0. Gives those that meet a bound on the way, if any."""
        pieces, E = self.pieces, self.equations.membership[free]
        size = np.minimum(pieces.span[free], abs(self.beta).max() or self.unit / (self.equations.scale or 1))
        step: Step = self.equations.refactor(free, DAMPING * self.unit / size + pieces.ridge[free])
        for correction in range(CORRECTIONS):
            gradient = self._gradient()[free]
            self.offsets = fitted_offsets(E, gradient, np.ones(len(free)))
            residual = gradient - E @ self.offsets
            if correction >= 2 and abs(residual).max() < SOLVED * self.unit:
                break
            drift = self.equations.drift(self.beta, self.w) if correction < CORRECTIONS_OF_W else 0 * self.w
            move, w_move = step(residual, self.sums - pieces.by_group(self.beta), drift)
            if len(blocked := self._advance(free, move, w_move, NEGLIGIBLE_BETA * size)):
                return blocked
        return free[:0]

    def _advance(self, free: Array, move: Array, w_move: Array, negligible: Array) -> Array:
        """Take the step, or as much of it as the boxes allow. Gives the pieces that cut it short."""
        low, high = self.pieces.low[free], self.pieces.high[free]
        bound = np.where(move > 0, high, low)
        room = bound - self.beta[free]
        reach = (abs(room) + negligible) / np.maximum(abs(move), 1e-30 * negligible)
        length = min(reach.min(), 1)
        self.beta[free] = np.minimum(np.maximum(self.beta[free] + length * move, low), high)
        self.w += length * w_move
        if not length < 1:
            return free[:0]
        arrives = (abs(room - length * move) <= 2 * negligible) | (reach == length)
        self.beta[free[arrives]] = bound[arrives]
        return free[arrives]

    def _tidied_beta(self) -> Array:
        """β with each negligible distance from a bound closed."""
        pieces, beta = self.pieces, self.beta
        negligible = NEGLIGIBLE_BETA * np.minimum(pieces.span, abs(beta).max())
        if not self.equations.width:  # With no w of their own, the scores follow β, and a long row would move them.
            negligible[negligible * self.equations.scale >= NEGLIGIBLE_RESIDUAL * self.unit] = 0
        return pieces.tidied(beta, negligible)
