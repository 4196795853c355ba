"""A smaller SVM whose optimum is a lower bound (Park and Klabjan, 2016).

Rows near the margin are kept. A group of far rows of one class becomes its weighted mean, with the summed
Cᵢ, and rows far outside the margin are dropped. If every row then meets its KKT condition, the bound is tight.
"""

from typing import Self

import numpy as np
from scipy import sparse

from svm_qp.certificate import LinearSpace, Space
from svm_qp.kernels import Precomputed
from svm_qp.models.reading import Reading
from svm_qp.problem import Problem
from svm_qp.solution import Readout
from svm_qp.solving.equations import anchored
from svm_qp.solving.search import Point
from svm_qp.support.arrays import Array, Matrix, dense, is_sparse, smallest, take
from svm_qp.support.memory import require_memory

KEPT, DROPPED = -2, -1  # any other label is the number of a group
MOST_KEPT = 6000


class Pool:
    def __init__(self, original: Problem, space: Space, labels: Array, merge: bool = True):
        self.original, self.space, self.labels = original, space, labels
        kept, grouped = np.flatnonzero(labels == KEPT), np.flatnonzero(labels >= 0)
        first, twin = _twins(space, kept, original.y) if merge else (np.arange(len(kept)),) * 2
        group = _renumbered(labels[grouped])
        self.kept = kept[first]

        # Row members[i] of the original is the share shares[i] of row slots[i] of the pooled problem.
        self.members, self.slots = np.concatenate([kept, grouped]), np.concatenate([twin, len(first) + group])
        weights = np.bincount(self.slots, original.weights[self.members])
        self.shares = original.weights[self.members] / weights[self.slots]
        y = np.empty(len(weights))
        y[self.slots] = original.y[self.members]

        shares = self.shares[len(kept) :]
        if isinstance(space, LinearSpace):
            rows = take(space.rows, self.kept)
            rows = stacked(rows, _group_sums(space.rows, grouped, group, shares)) if len(grouped) else rows
            self.problem = Problem.trusted(rows, y, weights, C=original.C)
        else:
            require_memory(40 * len(y) ** 2, f"A Gram matrix of {len(y):,} rows", 'Use solver="SMO".')
            K, self._anchor = anchored(self._gram(grouped, group, shares))
            self.problem = Problem.trusted(K, y, weights, Precomputed(), original.C)

    @classmethod
    def whole(cls, original: Problem, space: Space) -> Self:
        """Every row that has weight."""
        return cls(original, space, np.where(original.weights > 0, KEPT, DROPPED), merge=False)

    @classmethod
    def around(cls, original: Problem, space: Space, guess: Point) -> Self:
        """The free rows of a guess and their nearest neighbours, with the rest pooled."""
        alpha, penalties = guess.alpha, original.penalties
        distance = abs(guess.margins - 1)
        is_free = (alpha > 0) & (alpha < penalties)
        distance[is_free] = -1 / (1 + distance[is_free])
        most = min(1000 + 4 * space.rows.shape[1], 4000) if isinstance(space, LinearSpace) else 4500
        near = _nearest(original, space, distance, int(is_free.sum()), most)
        # Free rows that do not fit are grouped by α/C, which keeps the guess nearly feasible.
        steps = np.ceil(7 * alpha / np.where(alpha > 0, penalties, 1)).astype(np.intp) + (alpha >= penalties)
        labels = np.where((alpha > 0) & (not original.is_hard), 2 * steps + (original.y > 0), DROPPED)
        labels[near] = KEPT
        return cls(original, space, labels)

    def under_own_b(self, margins: Array, pooled_margins: Array) -> Array:
        """Margins on all rows, moved to the b of the pooled solution, which its KKT conditions are about."""
        y, row = self.original.y, np.argmin(abs(pooled_margins[: len(self.kept)] - 1))
        return margins + y * y[self.kept[row]] * (pooled_margins[row] - margins[self.kept[row]])

    def split(self, point: Point, slack: float) -> Self | None:
        """A finer pool that separates the rows which break their KKT condition, or None if there are none."""
        original, labels, beyond = self.original, self.labels, point.margins - 1
        breaks = ((point.alpha > 0) & (beyond > slack)) | ((point.alpha < original.penalties) & (beyond < -slack))
        wrong = np.flatnonzero(breaks & (labels != KEPT))
        if len(wrong) == 0 or len(self.kept) > MOST_KEPT:
            return None
        is_kept = labels == KEPT
        free = int((is_kept & (abs(beyond) <= 1e-6)).sum())
        budget = 300 + min(free, len(self.kept))
        if len(self.kept) > 2 * budget:  # Kept rows that proved to be far rejoin the groups.
            is_kept &= abs(beyond) <= max(1e-6, np.partition(abs(beyond[is_kept]), budget)[budget])
        if original.is_hard:
            labels = np.where(is_kept, KEPT, DROPPED)
            labels[wrong[smallest(beyond[wrong], budget)]] = KEPT
            return type(self)(original, self.space, labels)

        stays_out = ((labels < 0) & (beyond >= -slack) & ~is_kept & (point.alpha == 0)) | (original.weights == 0)
        labels = np.where(stays_out, DROPPED, 4 * (labels + 2) + 2 * (beyond < 0) + (original.y > 0))
        close = smallest(np.where(is_kept | (original.weights == 0), np.inf, abs(beyond)), 20)
        labels[is_kept] = KEPT
        # The nearest are likely to be free. The furthest are long rows, which a mean cannot hold in place.
        for order in (abs(beyond[wrong]), -abs(beyond[wrong])):
            labels[wrong[smallest(order, budget // 2)]] = KEPT
        labels[close[original.weights[close] > 0]] = KEPT
        labels[labels >= 0] = _renumbered(labels[labels >= 0])
        return type(self)(original, self.space, labels)

    def expand(self, alpha: Array) -> Array:
        """Each row's share of its pooled α. A pooled row at its cap puts every member exactly at its own."""
        expanded = self._shared(alpha)
        capped = self.members[(alpha >= self.problem.penalties)[self.slots]]
        expanded[capped] = self.original.penalties[capped]
        return expanded

    def readout(self, reading: Reading, margins: Array) -> Readout:
        """The model's raw values on the original rows.

        The model never saw a dropped row, which has α = 0 and μ = C. A kept row has its own raw ξ, and
        any other row has the ξ of its margin.
        """
        margins = self.under_own_b(margins, reading.margins)
        mu, xi, kept = None, np.maximum(1 - margins, 0), self.slots < len(self.kept)
        xi[self.members[kept]] = reading.xi[self.slots[kept]]
        if reading.mu is not None:
            mu = np.where(self.labels == DROPPED, self.original.penalties, self._shared(reading.mu))
        if isinstance(self.space, LinearSpace):
            shift = self.space.origin @ reading.w
        else:
            shift = self._anchor @ (reading.alpha * self.problem.y)
        return Readout(reading.status, self._shared(reading.alpha), mu, xi, reading.b - float(shift))

    def _shared(self, values: Array) -> Array:
        shared = np.zeros(self.original.n)
        shared[self.members] = values[self.slots] * self.shares
        return shared

    def _gram(self, grouped: Array, group: Array, shares: Array) -> Array:
        gram, kept = self.space.gram(), self.space.place[self.kept]
        K = gram.matrix(kept, kept)
        if len(grouped) == 0:
            return K
        places, position = np.unique(self.space.place[grouped], return_inverse=True)
        means = sparse.coo_array((shares, (position, group))).toarray()
        across, corner = gram.times(kept, places, means), means.T @ gram.times(places, places, means)
        return np.block([[K, across], [across.T, (corner + corner.T) / 2]])


def _group_sums(X: Matrix, rows: Array, group: Array, weights: Array) -> Matrix:
    """The weighted sum of the given rows in each group. `rows` ascends."""
    starts = np.zeros(X.shape[0] + 1, np.intp)
    starts[rows + 1] = 1
    members = sparse.csc_array((weights, group, np.cumsum(starts)), shape=(group.max() + 1, X.shape[0]))
    return (X.T @ members.T.toarray()).T if is_sparse(X) and members.shape[0] <= 8 else members @ X


def stacked(top: Matrix, bottom: Matrix) -> Matrix:
    if is_sparse(top):
        return sparse.vstack([top, sparse.csr_array(bottom)], format="csr")
    return np.vstack([top, dense(bottom)])


def _nearest(problem: Problem, space: Space, distance: Array, free: int, most: int) -> Array:
    """The nearest rows: the free ones and a cushion, not counting repeats, and some of each class."""
    distance = np.where(problem.weights > 0, distance, np.inf)
    least = min(space.rows.shape[1], 200) if isinstance(space, LinearSpace) else 0
    near = smallest(distance, min(free + least + 200, 50 * most) + free // 4)
    near = near[np.argsort(distance[near])]
    first, twin = _twins(space, near, problem.y)
    distinct_free = np.count_nonzero(first < free)
    near = near[twin < min(max(distinct_free + distinct_free // 32, least) + 30, most)]
    by_class = [np.argmin(np.where(problem.y == sign, distance, np.inf)) for sign in (-1, 1)]
    return np.append(near[distance[near] < np.inf], by_class)


def _twins(space: Space, rows: Array, y: Array) -> tuple[Array, Array]:
    """As `distinct_rows`, for rows that must also have the same label."""
    place = space.repeats(rows)
    _, first, twin = np.unique(2 * place + (y[rows] > 0), return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[twin]


def _renumbered(labels: Array) -> Array:
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
