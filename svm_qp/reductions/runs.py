"""Sort some rows by where they lie, and cut them into runs.

A run's mean, with the run's total weight, never has a larger loss than its rows, since the loss is convex. So the means
are a problem whose optimum is a lower bound. It is tight if each run stays on one side of the margin. One row drawn
from each run gives no bound, but keeps the rows' spread, and so makes a better guess where runs straddle the margin.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from svm_qp.certificate.space import EXTENDED_UNIT, UNIT
from svm_qp.problem.chunked import Blank
from svm_qp.problem.chunks import Rows
from svm_qp.support.arrays import Array

FAR, OPEN, TIED = 0, 1, 2  # A row's zone. An open row may yet change sides, and a tied one is among many on the margin.
LONGEST_RUN, STRETCH = 4096, 64  # rows. A run is summed a stretch at a time, which keeps the rounding small.
SUM_ERROR = 2 * (STRETCH + LONGEST_RUN / STRETCH + 4) * EXTENDED_UNIT  # in a mean, of its column's largest value
SIDES = 16  # more than there are ways for a row to lie, with its class


class Plane(NamedTuple):
    w: Array
    b: float

    def __call__(self, X: Array) -> Array:
        """Without BLAS, whose last digits depend on its threads: the runs must come out alike when α is read."""
        return np.einsum("ij,j->i", X, self.w) + self.b


class Placed(NamedTuple):
    """Where each of some rows lies."""

    zone: Array
    sides: Array  # a line for each plane
    distance: Array  # from the margin of the nearest plane, in the row's own reach
    importance: Array  # Over all the problem's rows, it adds up to about 1.


class Runs(NamedTuple):
    means: Rows
    drawn: Rows  # one row of each run that is not far, in their order
    remainders: Array  # what rounding to float64 took from x and y, for each mean of several rows
    counts: Array
    importance: Array
    zone: Array
    side: Array  # at the latest plane

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        means, drawn, *others = zip(*parts, strict=True)
        all_means, all_drawn = (Rows(*map(np.concatenate, zip(*some, strict=True))) for some in (means, drawn))
        return cls(all_means, all_drawn, *map(np.concatenate, others))

    def sketch(self) -> Rows:
        """The far means, and the drawn rows. Those of a side are moved together until they have its true mean, which
        gives the sketch the true slope at the latest plane. Only rows that change sides then bring any noise."""
        (X, y, weights), near = self.means, np.flatnonzero(self.zone != FAR)
        X, y, strata = X.copy(), y.copy(), (SIDES * self.zone + self.side)[near]
        for stratum in np.unique(strata):
            own = np.flatnonzero((strata == stratum) & (self.counts[near] > 1))
            shares = weights[near[own]] / weights[near[own]].sum()
            for means, drawn in ((X, self.drawn.X[own]), (y, self.drawn.y[own])):
                means[near[own]] = drawn + shares @ (means[near[own]] - drawn)
        return Rows(X, y, weights)


@dataclass(frozen=True)
class Cut:
    """A rule for cutting rows into runs. With no planes, every row is open."""

    blank: Blank
    planes: tuple[Plane, ...] = ()  # A row is open if it is within the radius of any, or if two of them disagree on it.
    radius: float = 0.0
    is_sketch: bool = False  # whether the pool has drawn rows in place of the open runs' means
    open_run: float = 0.0  # the importance of a run of open rows. At 0, each stands alone.
    tied_run: float = 0.0
    tie: float = 0.0  # A row with a residual below this is tied.
    tiebreak: Plane | None = None  # Tied rows are sorted by this.

    def placed(self, rows: Rows) -> Placed:
        n, leverage, pieces = len(rows.y), self._leverage(rows.X), self.blank.on(rows)._pieces()
        importance = self._importance(rows, leverage)
        targets, classes = (pieces.target + pieces.level).reshape(n, -1), pieces.side.reshape(n, -1)[:, 0] > 0
        if not self.planes:
            return Placed(np.full(n, OPEN), 1 * classes[None], np.zeros(n), importance)
        residuals = np.array([targets - plane(rows.X)[:, None] for plane in self.planes])
        # A piece's residual is negative, tied or positive. A row's pieces are in order, so their sum tells them all.
        levels = 1 * (residuals > self.tie) + (residuals >= -self.tie)
        sides = 2 * levels.sum(axis=2) + classes
        nearest = abs(residuals).min(axis=(0, 2))
        distance = nearest / np.sqrt(1 + leverage)  # An error in w moves an unusual row's score further.
        is_open = (distance < self.radius) | (sides != sides[0]).any(axis=0)
        return Placed(np.where(nearest < self.tie, TIED, np.where(is_open, OPEN, FAR)), sides, distance, importance)

    def sorted(self, rows: Rows) -> tuple[Array, Array, Placed]:
        """The rows' order, the places in it where the runs start, and where the rows lie in that order."""
        zone, sides, distance, importance = self.placed(rows)
        key = np.where(zone == OPEN, distance, 0)
        if self.tiebreak is not None:
            key[zone == TIED] = self.tiebreak(rows.X[zone == TIED])
        labels = np.vstack([sides, zone]).astype(np.int8)
        order = np.lexsort([key, *labels])
        placed = Placed(zone[order], sides[:, order], distance[order], importance[order])

        size = np.array([np.inf, self.open_run, self.tied_run])[placed.zone]
        steps = np.maximum(placed.importance / np.maximum(size, placed.importance), 1 / LONGEST_RUN)
        is_alone, is_new_label = steps == 1, np.diff(labels[:, order]).any(axis=0)
        is_start = (np.diff(np.floor(np.cumsum(steps))) > 0) | is_alone[1:] | is_alone[:-1] | is_new_label
        return order, np.flatnonzero(np.append(True, is_start)), placed

    def runs(self, rows: Rows, random: np.random.Generator) -> Runs:
        """Every row must have weight."""
        order, starts, placed = self.sorted(rows)
        weights, counts, zone = rows.weights[order], np.diff(starts, append=len(order)), placed.zone[starts]
        totals = np.add.reduceat(weights, starts)
        chance, shares = np.arange(len(starts)) + random.random(len(starts)), weights / np.repeat(totals, counts)
        chosen = np.clip(np.searchsorted(np.cumsum(shares), chance), starts, starts + counts - 1)
        means = drawn = rows.part(order[chosen[zone != FAR]])._replace(weights=totals[zone != FAR])
        remainders = np.empty((0, rows.X.shape[1] + 1))
        if self.planes:
            means, remainders = _means(rows, order, starts, counts)
        importance = np.add.reduceat(placed.importance, starts)
        return Runs(means, drawn, remainders, counts, importance, zone, placed.sides[-1][starts])

    def _importance(self, rows: Rows, leverage: Array) -> Array:
        """Heavy rows, rows with unusual values and rows of a rare class each get a third."""
        counts = self.blank.counts
        in_own_class = counts[(rows.y > 0) * (len(counts) - 1)]
        return (rows.weights / self.blank.total_weight + leverage / counts.sum() + 1 / len(counts) / in_own_class) / 3

    def _leverage(self, X: Array) -> Array:
        """The mean square of a row's standardized values."""
        _, mean, variance, size = self.blank.moments
        varies, deviations = variance > (1e-12 * size) ** 2, X - mean
        scale = np.divide(1 / max(int(varies.sum()), 1), variance, out=np.zeros(len(mean)), where=varies)
        return np.einsum("ij,j->i", np.square(deviations, out=deviations), scale)


def _means(rows: Rows, order: Array, starts: Array, counts: Array) -> tuple[Rows, Array]:
    """The runs' means, and the remainders of those that have several rows."""
    means, is_long = rows.part(order[starts]), counts > 1
    members, counts = order[is_long.repeat(counts)], counts[is_long]
    place_in_run = np.arange(len(members)) - (np.cumsum(counts) - counts).repeat(counts)
    stretches = np.flatnonzero(place_in_run % STRETCH == 0)
    weights = rows.weights[members].astype(np.longdouble)
    adding = sparse.csr_array((weights, members, np.append(stretches, len(members))), (len(stretches), len(order)))
    by_stretch = np.column_stack([adding @ rows.X, adding @ rows.y, adding @ np.ones(len(order))])
    sums = np.add.reduceat(by_stretch, np.flatnonzero(place_in_run[stretches] == 0))
    exact = sums[:, :-1] / sums[:, -1:]
    rounded = exact.astype(np.float64)
    means.X[is_long], means.y[is_long] = rounded[:, :-1], rounded[:, -1]
    means.weights[is_long] = sums[:, -1] * (1 - SUM_ERROR - 4 * UNIT)  # so that no mean outweighs its rows
    return means, (exact - rounded).astype(np.float64)
