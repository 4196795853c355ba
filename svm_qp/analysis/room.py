"""How far apart two nearly optimal answers can be.

If G is the sum of their distances from the optimal value, then ‖w − w′‖ ≤ 2√G, and every term of the gap is at most G.
All the other bounds follow from that.
"""

import math
from typing import NamedTuple

import numpy as np

from svm_qp.analysis.uniqueness import least_singular_value
from svm_qp.certificate import Space
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.support.arrays import EPS


class Room(NamedTuple):
    G: float
    w: float
    f: float
    b: float  # and ρ, and ε
    alpha: float
    alpha_excuse: str


class Rooms:
    """Around an optimal point, which has its exact residuals."""

    def __init__(self, pieces: Pieces, space: Space, point: Point, b_interval: tuple[float, float]):
        self.pieces, self.point, self.b_range = pieces, point, b_interval[1] - b_interval[0]
        self.origin, self.unit = space.origin_length(), pieces.unit_at(point.beta, point.offsets)
        self.longest = float(space.by_piece(space.lengths())[pieces.span > 0].max())
        on_margin, self.singular_value = least_singular_value(pieces, space, point)
        distance = np.where(pieces.span > 0, abs(point.residual), np.inf)
        distance[on_margin] = np.inf
        self.nearest_off_margin = distance.min()

    def within(self, G: float) -> Room:
        w = 2 * math.sqrt(G)
        # From a row that pins its own f, f can drift only as far as w does.
        f = self._pinned(G) + 2 * w * self.longest + 1e-9 * self.unit
        b = f + w * (self.longest + self.origin) + 4 * EPS * abs(self.point.offsets).max(initial=0)  # type: ignore[arg-type]
        if not self.singular_value > 0:
            excuse = "not unique" if self.singular_value == 0 else "too many free rows to tell"
            return Room(G, w, f, b, math.nan, excuse)
        # Off the margin, a row's term in the gap pins its α. On it, α can move only as far as w allows.
        off = G / self.nearest_off_margin
        on = (w + 2 * off * self.longest) / self.singular_value
        return Room(G, w, f, b, off + on + G / self.unit + 8 * EPS * abs(self.point.beta).max(), "")

    def _pinned(self, G: float) -> float:
        """A free piece pins its own f to within G/min(α, μ), or √(G/C) under a square. Each offset needs one."""
        pieces, beta = self.pieces, self.point.beta
        play = 2 * G / np.minimum(beta - pieces.low, pieces.high - beta) + 2 * np.sqrt(2 * G * pieces.ridge)
        by_group = [np.nanmin(play[pieces.members(group)], initial=np.inf) for group in range(len(pieces.sums))]
        return max((least if least < np.inf else len(by_group) * self.b_range for least in by_group), default=0.0)
