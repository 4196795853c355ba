"""Replace several pieces by one: their weighted mean, with the sum of their boxes.

This holds their β's in proportion to their boxes, so its optimum is a lower bound. The bound is tight if the
pieces are copies of one another, or if all of them belong at the same bound.
"""

import numpy as np
from scipy import sparse

from svm_qp.kernels.gram import Gram
from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import Array, Matrix, is_sparse, stacked, take
from svm_qp.support.repeats import Repeats

NOTHING = np.arange(0)
FEW_MEANS = 8  # Up to this many means of sparse rows come quicker from a dense matrix of weights.


class Aggregation:
    """The `kept` pieces stay as they are, but for repeats. The `pooled` ones, which ascend, give one mean for each
    of their `labels`. Any other piece is dropped, which holds its β at 0.

    `identities` has a number for each kept piece, which only copies of one row share.
    """

    def __init__(
        self,
        original: Pieces,
        kept: Array,
        identities: Array | None = None,
        pooled: Array = NOTHING,
        labels: Array = NOTHING,
    ):
        repeats = Repeats.none(len(kept))
        if identities is not None:
            repeats = repeated_pieces(original, kept, identities)
        self.original, self.kept = original, kept[repeats.first]
        self._pooled, self._labels = pooled, renumbered(labels)

        # Piece members[i] of the original is the share shares[i] of piece slots[i] of the aggregation.
        self.members = members = np.concatenate([kept, pooled])
        self.slots = slots = np.concatenate([repeats.which, len(self.kept) + self._labels])
        low, high = np.bincount(slots, original.low[members]), np.bincount(slots, original.high[members])
        span = original.span[members]
        weights = np.where((span > 0) & (span < np.inf), span, 1)
        self.shares = weights / np.bincount(slots, weights)[slots]

        one = np.empty(len(low), np.intp)  # a member of each slot. A mean taken from it is exact on equal targets.
        one[slots] = members
        target = original.target[one]
        target += np.bincount(slots, self.shares * (original.target[members] - target[slots]))
        self.pieces = Pieces(target, low, high, original.group[one], original.sums)

    def rows(self, X: Matrix) -> Matrix:
        """The aggregated pieces' features, given the original's."""
        if len(self._pooled) == 0:
            return take(X, self.kept)
        starts = np.zeros(X.shape[0] + 1, np.intp)
        starts[self._pooled + 1] = 1
        shape = self.pieces.n - len(self.kept), X.shape[0]
        weights = sparse.csc_array((self._pooled_shares, self._labels, np.cumsum(starts)), shape=shape)
        means = (X.T @ weights.T.toarray()).T if is_sparse(X) and shape[0] <= FEW_MEANS else weights @ X
        return stacked(take(X, self.kept), means)

    def gram(self, gram: Gram, place: Array) -> Array:
        """Their Gram matrix, given the original's and each piece's place in that."""
        kept = place[self.kept]
        K = gram.matrix(kept, kept)
        if len(self._pooled) == 0:
            return K
        places, position = np.unique(place[self._pooled], return_inverse=True)
        means = sparse.coo_array((self._pooled_shares, (position, self._labels))).toarray()
        across, corner = gram.times(kept, places, means), means.T @ gram.times(places, places, means)
        return np.block([[K, across], [across.T, (corner + corner.T) / 2]])

    def expand(self, beta: Array) -> Array:
        """The original's β. A piece at a bound puts each of its members exactly at its own."""
        expanded = self.shared(beta)
        for bound, own in ((self.pieces.low, self.original.low), (self.pieces.high, self.original.high)):
            members = self.members[((beta == bound) & (bound != 0))[self.slots]]
            expanded[members] = own[members]
        return expanded

    def collapse(self, beta: Array) -> Array:
        """The aggregation's β, given the original's."""
        return np.bincount(self.slots, beta[self.members])

    def shared(self, values: Array) -> Array:
        """Each original piece's share of its slot's value, and 0 for a dropped one."""
        shared = np.zeros(self.original.n)
        shared[self.members] = values[self.slots] * self.shares
        return shared

    def copied(self, values: Array) -> Array:
        """Each original piece's copy of its slot's value, and 0 for a dropped one."""
        copied = np.zeros(self.original.n)
        copied[self.members] = values[self.slots]
        return copied

    @property
    def _pooled_shares(self) -> Array:
        return self.shares[len(self.shares) - len(self._pooled) :]


def repeated_pieces(pieces: Pieces, which: Array, identities: Array) -> Repeats:
    """Among these pieces, those that have the same row, kind and target."""
    return Repeats.of_keys(identities * pieces.kind_count + pieces.kind[which], pieces.target[which])


def split_by(labels: Array, trait: Array, values: int) -> Array:
    """Labels that also tell apart the items that differ in a trait, which is a whole number below `values`."""
    return labels.astype(np.intp) * values + trait


def renumbered(labels: Array) -> Array:
    """The labels as 0, 1, 2, … with no number left out."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
