"""Newton's method on a smoothed loss, for the linear kernel with few columns.

It minimizes for a wide band of smoothing (smoothed.py), and then for ever narrower ones. As the band narrows, fewer
pieces matter, and the rest are pooled. A squared loss is smooth as it is, so its minimum is the answer itself.
"""

from collections.abc import Iterator

import numpy as np

from svm_qp.certificate import LinearSpace, Space
from svm_qp.certificate.offsets import best_offsets
from svm_qp.methods.method import Goal, Guess, Review
from svm_qp.methods.smoothed import EXACT, Iterate, TermsStep, minimize, residual_at, unclipped_beta
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.reductions.aggregate import Aggregation, split_by
from svm_qp.reductions.subproblem import Subproblem
from svm_qp.support.arrays import Array, smallest, squared_norms, take

FIRST_WIDTH, WARM_WIDTH, NARROWEST = 1.0, 0.125, 1e-9  # Widths are in the unit of the residuals.
EVERYTHING = 3.0  # a band that holds every piece at v = 0, which makes the first step a least-squares fit
NARROWING = 4
SPARE = 40  # The band is narrow enough when it holds this many pieces more than there are columns,
STUCK_SHARE, STUCK_WIDTH = 0.8, 3e-3  # or keeps this share of them though it is this narrow beside the scores.

# Box length times squared size of the narrowest column. Past this, longer boxes no longer change which pieces are
# nearly free, but they still cost digits.
LONGEST_BOX = 1e5
# Box length times squared row length. Past this, every kink is a wall, so the boxes are lengthened in steps.
EASY_BOX, WORTH_STEPS, BOX_STRIDE = 100, 0.2, 10
SAMPLE, SAMPLE_PER_COLUMN, SAMPLE_GROWTH = 500, 40, 4  # A wide band is noisy anyway, so a sample serves,
NARROWEST_ON_SAMPLE = 0.25  # down to this width.
# For one width, a piece is kept apart if its residual is within these multiples of the last width or of this one.
# Some hundreds are always kept, and a few for each column, since so small a problem gains nothing by pooling.
NEAR_PREVIOUS, NEAR_WIDTH, NEAR_LEAST = 0.75, 1.5, 300
LASTING_RADIUS, LASTING_LEAST = 4, 500  # the same, for a pooling that lasts through all narrower widths
STRAYS = 1 / 200  # of the near pieces. If more far ones than this come near, their pooling is redone.


def newton(
    pieces: Pieces, space: Space, goal: Goal, start: Point | None, review: Review, terms: TermsStep | None = None
) -> Guess:
    assert isinstance(space, LinearSpace)
    guess = _Newton(pieces, space, goal, terms).run(start)
    review(guess.point)
    return guess


class _Newton:
    def __init__(self, pieces: Pieces, space: LinearSpace, goal: Goal, terms: TermsStep | None):
        self.original, self.clock, self.terms, self.columns = pieces, goal.clock, terms, space.rows.shape[1]
        narrowest = space.column_size[space.column_size > 0].min(initial=1e100)
        self.everyone = Subproblem(_shortened(pieces, LONGEST_BOX * pieces.unit / narrowest**2), space.features)
        self.at = Iterate(np.zeros(self.columns + len(pieces.sums)), 0.0 if terms is None else None)
        self.has_stalled, self.unit, self.is_smooth = False, pieces.unit, pieces.stiffness is not None

    def run(self, start: Point | None) -> Guess:
        if start is not None and start.w is not None:
            offsets = np.mean(best_offsets(self.original, self.original.target - self.everyone.rows @ start.w), axis=0)
            self.at = self.at._replace(v=np.concatenate([start.w, offsets]))
            everyone, width, previous = self.everyone, WARM_WIDTH * self.unit, WARM_WIDTH * self.unit
        else:
            everyone, width, previous = self._start_cold()
        if self.is_smooth:
            self._minimize(everyone, EXACT, EXACT)
        else:
            width = self._narrow(everyone, width, previous)

        boxes, residual = everyone.pieces, residual_at(everyone, self.at.v)
        beta = boxes.clip(unclipped_beta(boxes, residual, width))
        # A piece at the end of a shortened box belongs at the end of its own, if that has one.
        own_end = np.where(residual > 0, self.original.high, self.original.low)
        beta = np.where(boxes.is_free(beta) | np.isinf(own_end), beta, own_end)
        w, offsets = np.split(self.at.v, [self.columns])
        return Guess(Point(beta, residual - boxes.give(beta), w, offsets), is_close=not self.has_stalled)

    @property
    def _may_go_on(self) -> bool:
        return not (self.has_stalled or self.clock.expired)

    def _start_cold(self) -> tuple[Subproblem, float, float]:
        """A rough v from samples and short boxes. Gives the problem to go on with, the next width and the last."""
        (pieces, X, _), width, previous = self.everyone, FIRST_WIDTH * self.unit, EVERYTHING * self.unit
        share = min(1, EASY_BOX * self.unit / (pieces.span.mean() * squared_norms(X[:: 1 + pieces.n // SAMPLE]).mean()))
        share = share if share < WORTH_STEPS else 1
        easier = Subproblem(pieces.scaled(share), X) if share < 1 else self.everyone

        for sample in _samples(easier):
            if self._may_go_on:
                self._minimize(sample, width, previous)
                width, previous = max(width / 2, NARROWEST_ON_SAMPLE * self.unit), width
        previous = width if self.at.v.any() else EVERYTHING * self.unit
        if share == 1:
            return easier, width, previous

        self._settle(easier, residual_at(easier, self.at.v), width, previous)
        while share < 1 and self._may_go_on:
            last_good = self.at
            stride = max(BOX_STRIDE, share**-0.25)  # A long way is covered in longer strides.
            share = min(1, share * stride)
            harder = Subproblem(pieces.scaled(share), X)
            self._settle(harder, residual_at(harder, self.at.v), width, width)
            if self.has_stalled:  # Shorter boxes still find most of the near pieces.
                self.at, self.has_stalled = last_good, False
                break
            easier = harder
        return easier, width / NARROWING, width

    def _narrow(self, subproblem: Subproblem, width: float, previous: float) -> float:
        """Narrow the band until it holds few pieces, or stops losing any. Gives the last width."""
        residual, count = residual_at(subproblem, self.at.v), subproblem.pieces.n
        spreads: list[float] = []  # of the scores, at each width
        while not self.has_stalled:
            last_good = self.at
            residual = self._settle(subproblem, residual, width, previous)
            if self.has_stalled and previous > width and last_good.v.any():  # The last band will do as a guess.
                self.at, self.has_stalled = last_good, False
                return previous
            count, before = int(np.count_nonzero(abs(residual) < width / 2)), count
            spreads.append(spread := np.std(subproblem.pieces.target - residual))
            is_narrow = width < STUCK_WIDTH * spread or (self.terms is not None and _vanishes(spreads, self.unit))
            is_stuck = count > STUCK_SHARE * before and is_narrow
            if count <= self.columns + SPARE or is_stuck or width < NARROWEST * self.unit or self.clock.expired:
                break
            is_near = _nearest(residual, radius=LASTING_RADIUS * width, least=LASTING_LEAST + 4 * self.columns)
            if 4 * np.count_nonzero(is_near) < len(is_near):  # The rest stay pooled through all narrower bands.
                subproblem = _pooled(subproblem, is_near, residual)
                residual = residual_at(subproblem, self.at.v)
            width, previous = width / NARROWING, width
        return width

    def _settle(self, subproblem: Subproblem, residual: Array, width: float, previous: float) -> Array:
        """Minimize at one width on the near pieces, taking in any far ones that come near. Gives the residuals."""
        is_near = _nearest(residual, max(NEAR_PREVIOUS * previous, NEAR_WIDTH * width), NEAR_LEAST + 3 * self.columns)
        while 2 * np.count_nonzero(is_near) < len(is_near) and self._may_go_on and not self.is_smooth:
            self._minimize(_pooled(subproblem, is_near, residual), width, previous)
            after = residual_at(subproblem, self.at.v)
            has_strayed = ~is_near & (after * np.sign(residual) < width / 4)
            if np.count_nonzero(has_strayed) <= STRAYS * np.count_nonzero(is_near):
                return after
            is_near |= has_strayed | (abs(after) < width)
            previous = width
        self._minimize(subproblem, width, previous)
        return residual_at(subproblem, self.at.v)

    def _minimize(self, subproblem: Subproblem, width: float, previous: float) -> None:
        self.at, has_settled = minimize(subproblem, self.at, width, previous, self.terms, self.clock)
        self.has_stalled |= not has_settled and self.terms is None  # Under terms, no other method could take over.


def _vanishes(spreads: list[float], unit: float) -> bool:
    """Terms can make w = 0 the best. The scores are then flat, or shrink with the band and never leave it."""
    return spreads[-1] < NARROWEST * unit or (len(spreads) > 2 and spreads[-1] < spreads[-3] / NARROWING**1.5)


def _shortened(pieces: Pieces, longest: float) -> Pieces:
    """Finite boxes scaled down together to a mean length of at most `longest`, and infinite ones cut to it."""
    mean = np.mean(pieces.span, where=pieces.span < np.inf) if len(pieces.unbounded) < pieces.n else 0
    pieces = pieces.scaled(longest / mean) if mean > longest else pieces
    return pieces.capped(np.where(pieces.span < np.inf, np.inf, longest)) if len(pieces.unbounded) else pieces


def _nearest(residual: Array, radius: float, least: int) -> Array:
    distance = abs(residual)
    is_near = distance <= radius
    if np.count_nonzero(is_near) < least:
        is_near[smallest(distance, least)] = True
    return is_near


def _pooled(subproblem: Subproblem, is_near: Array, residual: Array) -> Subproblem:
    """The near pieces, and a mean for each kind of far piece at each bound other than 0."""
    pieces, is_above = subproblem.pieces, residual > 0
    far = np.flatnonzero(~is_near & ((is_above & (pieces.high > 0)) | (~is_above & (pieces.low < 0))))
    pool = Aggregation(pieces, np.flatnonzero(is_near), pooled=far, labels=split_by(pieces.kind[far], is_above[far], 2))
    return Subproblem(pool.pieces, pool.rows(subproblem.rows))


def _samples(subproblem: Subproblem) -> Iterator[Subproblem]:
    """Ever larger samples, while they are small beside the whole. Each kind of piece is drawn in proportion to its
    boxes, which are then lengthened to stand for all of that kind."""
    (pieces, X, _), random = subproblem, np.random.default_rng(0)
    size = SAMPLE + SAMPLE_PER_COLUMN * X.shape[1]
    if 3 * size >= pieces.n:
        return
    by_kind = (np.flatnonzero(pieces.kind == kind) for kind in range(pieces.kind_count))
    kinds = [(members, np.cumsum(span)) for members in by_kind if (span := pieces.span[members]).any()]
    while 3 * size < pieces.n:
        drawn, lengths = [], []
        for members, reached in kinds:
            draws = max(size // 8, size * len(members) // pieces.n)  # A rare kind still gets a fair number.
            stride = reached[-1] / draws
            places = np.searchsorted(
                reached, np.minimum((np.arange(draws) + random.random(draws)) * stride, reached[-1])
            )
            places, counts = np.unique(places, return_counts=True)
            drawn.append(members[places])
            lengths.append(counts * stride)
        rows = np.concatenate(drawn)
        yield Subproblem(pieces.take(rows).weighted(np.concatenate(lengths) / pieces.span[rows]), take(X, rows))
        size *= SAMPLE_GROWTH
