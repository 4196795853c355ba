"""Pieces that pull one row in opposite directions, as a row with both labels does.

While the row's score lies between their targets, their losses add up to a constant. So the part of their boxes
that they share can be taken out, and added to both β's afterwards, where it cancels. That spares a huge C from
drowning the rest of the problem.
"""

from dataclasses import replace

import numpy as np

from svm_qp.certificate import Space
from svm_qp.problem.pieces import Pieces
from svm_qp.reductions.aggregate import split_by
from svm_qp.support.arrays import Array

ENOUGH = 1e7  # A box of this length over k(x, x) is left in, to hold the score between the targets.


class Cancelled:
    def __init__(self, original: Pieces, space: Space):
        self.original = original
        row = split_by(space.identities(np.arange(original.n)), original.group, len(original.sums) + 1)
        span = np.where(original.is_finite, original.span, 0)
        up, down = (np.bincount(row, span * (original.side == side))[row] for side in (1, -1))
        own, shared = np.where(original.side > 0, up, down), np.minimum(up, down)
        enough = ENOUGH * original.unit / (space.lengths().max() ** 2 or 1)
        # There is such a stretch of scores only if every upward piece's target lies above every downward one's.
        lowest_up, highest_down = np.full(row.max() + 1, np.inf), np.full(row.max() + 1, -np.inf)
        np.minimum.at(lowest_up, row[original.side > 0], original.target[original.side > 0])
        np.maximum.at(highest_down, row[original.side < 0], original.target[original.side < 0])
        cancels = (shared > enough) & (original.side != 0) & (span > 0) & (lowest_up > highest_down)[row]
        stays = np.divide(own - shared + enough, own, out=np.ones(original.n), where=cancels)
        self.pieces = replace(original, low=original.low * stays, high=original.high * stays)
        self.taken_out = original.side * span * (1 - stays)

    def expand(self, beta: Array) -> Array:
        """The original's β. A piece at its far bound stays exactly there."""
        at_far_bound = (beta != 0) & ~self.pieces.is_free(beta)
        return np.where(at_far_bound, np.where(beta > 0, self.original.high, self.original.low), beta + self.taken_out)
