"""A smaller problem whose optimum is a lower bound (Park and Klabjan, 2016).

Pieces with a small residual are kept. Far pieces at the same bound become their mean, and far pieces with β = 0
are dropped. If every piece then meets its KKT condition, the bound is tight. If not, the pool is split.

The two pieces of a regression's row share their fate, so that the pool again has two pieces for each of its rows.
"""

from functools import cached_property
from typing import Self

import numpy as np

from svm_qp.certificate import LinearSpace, Space
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.reductions.aggregate import Aggregation, renumbered, repeated_pieces, split_by
from svm_qp.reductions.condition import anchored
from svm_qp.reductions.subproblem import Subproblem
from svm_qp.support.arrays import Array, smallest
from svm_qp.support.memory import require_memory
from svm_qp.support.repeats import Repeats

KEPT, DROPPED = -2, -1  # Any other label names a mean.

# A pool's solve is cubic in its free pieces. At these sizes it takes about a minute.
MOST_FIRST_KEPT, MOST_KEPT = 4500, 6000
SPARE = 30  # pieces kept beyond the free ones of a guess, which is never quite right
FILL_LEVELS = 7  # Free pieces that do not fit are pooled by how full their box is, which keeps the guess feasible.
NEWCOMERS = 300  # A split keeps this many more pieces, plus one for each free piece.
NEAREST = 20  # It also keeps so many that break nothing yet, since they are the next to.
FREE_RESIDUAL = 1e-6  # A residual of so few units counts as 0.
GRAM_BYTES = 40  # for each entry of a pooled Gram matrix, with the copies that its solve makes


class Pool(Aggregation):
    def __init__(self, original: Pieces, space: Space, labels: Array, merge: bool = True):
        labels = _with_room(original, labels)
        self.space, self.labels = space, labels if space.per_row == 1 else _alike_in_each_row(labels)
        kept, pooled = np.flatnonzero(self.labels == KEPT), np.flatnonzero(self.labels >= 0)
        identities = space.identities(kept) if merge else None
        if identities is not None and space.per_row == 2:  # Rows are merged only if both of their targets agree.
            targets = np.repeat(original.target[kept].reshape(-1, 2), 2, axis=0)
            identities = Repeats.of_rows(np.column_stack([identities, targets / original.unit])).which
        super().__init__(original, kept, identities, pooled, self.labels[pooled])

    @classmethod
    def whole(cls, original: Pieces, space: Space) -> Self:
        """Every piece that has a box."""
        return cls(original, space, np.where(original.span > 0, KEPT, DROPPED), merge=False)

    @classmethod
    def around(cls, original: Pieces, space: Space, guess: Point) -> Self:
        """The free pieces of a guess and their nearest neighbours, with the rest pooled."""
        labels, used = np.full(original.n, DROPPED), np.flatnonzero((guess.beta != 0) & original.is_finite)
        fill = np.clip((guess.beta[used] - original.low[used]) / original.span[used], 0, 1)
        # Level 0 is the low bound, the last level is the high bound, and the free pieces share those between.
        level = np.where(fill == 1, FILL_LEVELS + 1, np.ceil(FILL_LEVELS * fill)).astype(np.intp)
        labels[used] = split_by(original.kind[used], level, FILL_LEVELS + 2)
        labels[_nearest(original, space, guess)] = KEPT
        return cls(original, space, labels)

    @property
    def kept_rows(self) -> Array:
        return self.kept[:: self.space.per_row] // self.space.per_row

    @property
    def subproblem(self) -> Subproblem:
        return self._stated[0]

    @property
    def origin(self) -> Array:
        """The origin that the pooled problem's features are measured from, as a factor of w or of β."""
        return self._stated[1]

    def at_own_offsets(self, residual: Array, pooled_residual: Array) -> Array:
        """Residuals of all pieces, moved to the offsets of the pooled solution, which its KKT conditions are about."""
        own, moves = pooled_residual[: len(self.kept)], np.zeros(len(self.original.sums))
        for group in range(len(moves)):
            nearest = np.where(self.original.group[self.kept] == group, abs(own), np.inf).argmin()
            moves[group] = own[nearest] - residual[self.kept[nearest]]
        return residual + self.original.by_piece(moves)

    def split(self, point: Point, slack: float) -> Self | None:
        """A finer pool that separates the pieces which break their KKT condition by more than `slack` units.

        None if there are none, or if this pool is already as large as a pool may be.
        """
        pieces, unit = self.original, self.original.unit_at(point.beta, point.offsets)
        distance, is_kept = abs(point.residual) / unit, self.labels == KEPT
        is_wrong = (pieces.violation(point.beta, point.residual) > slack * unit) & ~is_kept
        if not is_wrong.any() or (len(self.kept_rows) > MOST_KEPT and not _is_cheap_to_keep(pieces, self.space)):
            return None

        newcomers = NEWCOMERS + min(int((distance[is_kept] <= FREE_RESIDUAL).sum()), len(self.kept))
        if len(self.kept) > 2 * newcomers:  # Kept pieces that proved to be far make room.
            is_kept &= distance <= max(FREE_RESIDUAL, np.partition(distance[is_kept], newcomers)[newcomers])
        candidates = np.flatnonzero(~is_kept & (pieces.span > 0))
        is_kept[candidates[smallest(distance[candidates], NEAREST)]] = True
        # The nearest are likely to be free. The furthest are long rows, which a mean cannot hold in place.
        wrong = np.flatnonzero(is_wrong)
        for order in (distance[wrong], -distance[wrong]):
            is_kept[wrong[smallest(order, newcomers // 2)]] = True

        is_kept[_with_each_kind(pieces, np.flatnonzero(is_kept), np.where(pieces.span > 0, distance, np.inf))] = True

        labels = np.where(is_kept, KEPT, DROPPED)
        pooled = np.flatnonzero((is_wrong | (point.beta != 0)) & ~is_kept & pieces.is_finite)
        # No two earlier means are joined. The pieces that were kept or dropped count as two more.
        earlier = self.labels[pooled] - min(KEPT, DROPPED)
        by_kind = split_by(earlier, pieces.kind[pooled], pieces.kind_count)
        labels[pooled] = renumbered(split_by(by_kind, point.residual[pooled] > 0, 2))
        return type(self)(pieces, self.space, labels)

    @cached_property
    def _stated(self) -> tuple[Subproblem, Array]:
        if isinstance(self.space, LinearSpace):
            return Subproblem(self.pieces, self.rows(self.space.features)), self.space.origin
        n = self.pieces.n
        require_memory(GRAM_BYTES * n**2, f"A Gram matrix of {n:,} rows", 'Use solver="SMO".')
        K = self.gram(self.space.gram(), self.space.place)
        origin = anchored(K) if self.space.is_centred else np.zeros(n)
        return Subproblem(self.pieces, K, is_gram=True), origin


def _nearest(pieces: Pieces, space: Space, guess: Point) -> Array:
    """The free pieces and some spare ones, not counting repeats, and one of each kind."""
    distance = np.where(pieces.span > 0, abs(guess.residual), np.inf)
    free = np.flatnonzero(pieces.is_free(guess.beta))
    distance[free] = -1 / (1 + distance[free])  # before all others, and in their own order

    least, most = 0, MOST_FIRST_KEPT
    if _is_cheap_to_keep(pieces, space):
        most = pieces.n
    elif isinstance(space, LinearSpace):  # About one piece is free for each column.
        columns = space.rows.shape[1]
        least, most = min(columns, 200), min(1000 + 4 * columns, MOST_FIRST_KEPT)
    near = smallest(distance, min(len(free) + least + 200, 50 * most) + len(free) // 4)  # room for many repeats
    near = near[np.argsort(distance[near])]
    repeats = repeated_pieces(pieces, near, space.identities(near))
    distinct_free = int((repeats.first < len(free)).sum())
    wanted = min(max(distinct_free + distinct_free // 32, least) + SPARE, most)
    near = near[repeats.which < wanted]  # `which` numbers the distinct pieces as they first appear: nearest first.
    return _with_each_kind(pieces, near, distance)


def _is_cheap_to_keep(pieces: Pieces, space: Space) -> bool:
    """Under a squared loss, every piece with a loss is free. On few features, time grows only with their number."""
    return pieces.stiffness is not None and isinstance(space, LinearSpace)


def _with_room(pieces: Pieces, labels: Array) -> Array:
    """If the sums could not be met without the dropped pieces, those become means too."""
    if not pieces.sums.any() or pieces.take(np.flatnonzero(labels != DROPPED)).has_room:
        return labels
    return np.where((labels == DROPPED) & (pieces.span > 0), max(labels.max(), 0) + 1 + pieces.kind.astype(int), labels)


def _alike_in_each_row(labels: Array) -> Array:
    """A row is kept if either piece is, and dropped if both are. Other rows are pooled by their two labels."""
    first, second = labels[::2], labels[1::2]
    alike = np.where((first == KEPT) | (second == KEPT), KEPT, DROPPED).repeat(2).reshape(-1, 2)
    pooled = np.flatnonzero((alike[:, 0] == DROPPED) & (np.maximum(first, second) >= 0))
    means = renumbered(split_by(renumbered(first[pooled] - DROPPED), second[pooled] - DROPPED, labels.max() + 2))
    alike[pooled] = 2 * means[:, None] + [0, 1]
    return alike.ravel()


def _with_each_kind(pieces: Pieces, near: Array, distance: Array) -> Array:
    """These pieces and the nearest of each kind that they lack, since every offset needs pieces to fix it."""
    for kind in set(range(pieces.kind_count)) - set(pieces.kind[near].tolist()):
        if len(members := np.flatnonzero(pieces.kind == kind)):
            near = np.append(near, members[distance[members].argmin()])
    return near[distance[near] < np.inf]
