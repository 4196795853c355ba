"""Replace several pieces by one: their weighted mean, with the sum of their boxes.

This holds their β's in proportion to their boxes, so its optimum is a lower bound. The bound is tight if the
pieces are copies of one another, or if all of them belong at the same bound.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from svm_qp.kernels.gram import Gram
from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import Array, Matrix, by_blocks, is_sparse, stacked, take
from svm_qp.support.repeats import Repeats

NOTHING = np.arange(0)
FEW_MEANS = 8  # So few come quicker from a dense matrix of weights.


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
        self.original, self._pooled, self._labels = original, pooled, renumbered(labels)
        self._copies = kept
        self._repeats = Repeats.none(len(kept)) if identities is None else repeated_pieces(original, kept, identities)
        self.kept = kept[self._repeats.first]

        self._pooled_span = original.span[pooled]
        self._mean_span = np.bincount(self._labels, self._pooled_span)
        member = np.empty(len(self._mean_span), np.intp)  # any one of each mean, since their boxes are in proportion
        member[self._labels] = pooled
        self.pieces = pieces = original.take(np.concatenate([self.kept, member]))
        added = [name for name in ("low", "high", "stiffness") if getattr(original, name) is not None]
        if self._repeats.exist:
            for name in added:
                getattr(pieces, name)[: len(self.kept)] = np.bincount(
                    self._repeats.which, getattr(original, name)[kept]
                )
        if len(pooled):
            means, totals = slice(len(self.kept), None), self._mean_span
            for name in added:
                getattr(pieces, name)[means] = getattr(pieces, name)[means] / original.span[member] * totals
            pieces.target[means] = np.bincount(self._labels, self._pooled_span * original.target[pooled]) / totals

    # Piece members[i] of the original is the share shares[i] of piece slots[i] of the aggregation.
    @cached_property
    def members(self) -> Array:
        return np.concatenate([self._copies, self._pooled])

    @cached_property
    def slots(self) -> Array:
        return np.concatenate([self._repeats.which, len(self.kept) + self._labels])

    @cached_property
    def shares(self) -> Array:
        span, which = self.original.span[self._copies], self._repeats.which
        weights = np.where((span > 0) & (span < np.inf), span, 1)
        return np.concatenate([weights / np.bincount(which, weights)[which], self._pooled_shares])

    def rows(self, X: Matrix) -> Matrix:
        """The aggregated pieces' features, given the original's."""
        if len(self._pooled) == 0:
            return take(X, self.kept)
        n, count = X.shape[0], len(self._mean_span)
        if count <= FEW_MEANS:
            weights = np.zeros((count, n))
            weights[self._labels, self._pooled] = self._pooled_shares
            if is_sparse(X):
                transposed = X.T
                means = np.array([transposed @ shares for shares in weights])
            else:
                means = np.sum(by_blocks(lambda rows: weights[:, rows] @ X[rows], X), axis=0)
        else:
            starts = np.zeros(n + 1, np.intp)
            starts[self._pooled + 1] = 1
            means = sparse.csc_array((self._pooled_shares, self._labels, np.cumsum(starts)), shape=(count, n)) @ X
        if is_sparse(X):
            return stacked(X[self.kept], means)
        rows = np.empty((self.pieces.n, X.shape[1]))
        kept, rows[len(self.kept) :] = rows[: len(self.kept)], means
        by_blocks(lambda block: X.take(self.kept[block], 0, kept[block], "clip"), kept)  # "raise" would copy twice.
        return rows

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
        if len(self._pooled) == 0 and not self._repeats.exist:
            return self.copied(beta)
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
        return self._pooled_span / self._mean_span[self._labels]


def repeated_pieces(pieces: Pieces, which: Array, identities: Array) -> Repeats:
    """Among these pieces, those that have the same row, kind and target."""
    return Repeats.of_keys(identities * pieces.kind_count + pieces.kind[which], pieces.target[which])


def split_by(labels: Array, trait: Array, values: int) -> Array:
    """Labels that also tell apart the items that differ in a trait, which is a whole number below `values`."""
    return labels.astype(np.intp) * values + trait


def renumbered(labels: Array) -> Array:
    """The labels as 0, 1, 2, … with no number left out."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels] if len(labels) else labels
