"""The pieces of one Newton step on the smoothed hinge: its rows, its curvature and its line search."""

from typing import NamedTuple

import numpy as np

from svm_qp.solving.pool import stacked
from svm_qp.support.arrays import Array, Matrix, is_sparse, take


class Rows(NamedTuple):
    X: Matrix
    y: Array
    penalties: Array

    def margins(self, v: Array) -> Array:
        return self.y * (self.X @ v[:-1] + v[-1])

    def pooled(self, near: Array, margins: Array) -> "Rows":
        """The near rows, then the mean of each class's far rows inside the margin."""
        kept = near.nonzero()[0]
        inside = self.penalties * (~near & (margins < 1))
        weights = np.array([inside * (self.y > 0), inside * (self.y < 0)])
        totals = weights.sum(axis=1)
        means = (self.X.T @ weights.T).T / np.where(totals > 0, totals, 1)[:, None]
        X = take(self.X, kept)
        X = stacked(X, means)
        return Rows(X, np.append(self.y[kept], [1, -1]), np.append(self.penalties[kept], totals))


def sampled(everyone: Rows, size: int, random: np.random.Generator) -> Rows:
    """Rows drawn from each class in proportion to C, and weighted to stand for all of them."""
    X, y, penalties = everyone
    drawn = np.zeros(len(y))
    for side in (y > 0, y < 0):
        reached = np.cumsum(penalties * side)
        count = max(size // 8, int(size * side.mean()))
        rows = np.searchsorted(reached, (np.arange(count) + random.random(count)) * (reached[-1] / count))
        np.add.at(drawn, np.minimum(rows, len(y) - 1), reached[-1] / count)
    rows = np.flatnonzero(drawn)
    return Rows(take(X, rows), y[rows], drawn[rows])


def curvature(X: Matrix, rows: Array, weights: Array) -> Array:
    """The Hessian in (w, b) of ½‖w‖² + ½ Σ weightᵢ (w·xᵢ + b)² over these rows."""
    d = X.shape[1]
    hessian = np.zeros((d + 1, d + 1))
    if is_sparse(X):
        from svm_qp.solving.guess.loops import add_outer_products

        add_outer_products(X.data, X.indices, X.indptr, rows, weights, hessian)
    else:
        for start in range(0, len(rows), 4096):
            roots, scaled = np.sqrt(weights[start : start + 4096]), take(X, rows[start : start + 4096])
            scaled *= roots[:, None]
            hessian[:d, :d] += scaled.T @ scaled
            hessian[d, :d] += roots @ scaled
    hessian[:d, d], hessian[d, d] = hessian[d, :d], weights.sum()
    hessian.flat[: -1 : d + 2] += 1
    return hessian


def line_search(slope: float, bend: float, depth: Array, fall: Array, gain: Array) -> float:
    """The length in [0, 1] at which the objective's slope, which is piecewise linear and rising, is near zero."""

    def slope_at(length: float) -> float:
        shares = depth - length * fall
        return slope + length * bend - gain @ np.minimum(np.maximum(shares, 0, out=shares), 1, out=shares)

    low, high, at_low, at_high = 0.0, 1.0, slope_at(0), slope_at(1)
    if not at_low < 0:
        return 0.0
    enough = -0.1 * at_low
    if at_high <= enough:
        return 1.0
    for _ in range(60):
        length = low + (high - low) * min(max(at_low / (at_low - at_high), 0.1), 0.9 if low else 0.5)
        here = slope_at(length)
        if abs(here) <= enough:
            return length
        low, high, at_low, at_high = (length, high, here, at_high) if here < 0 else (low, length, at_low, here)
    return low
