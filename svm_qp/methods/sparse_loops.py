"""The inner loops over sparse rows, of coordinate descent and of Newton's method."""

import numpy as np
from numba import njit

from svm_qp.methods.loops import FASTMATH, loop
from svm_qp.support.arrays import Array

MULTIPLIER, INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)  # Knuth's random generator
OVERSHOOT = 1.5  # Any factor below 2 gains. Going past a β's best value speeds up the slowest directions.


@loop
def add_outer_products(values: Array, columns: Array, starts: Array, rows: Array, weights: Array, out: Array) -> None:
    """Add Σ weightᵢ xᵢxᵢᵀ for the given rows of a CSR matrix, and Σ weightᵢ xᵢ as the last row."""
    for k, i in enumerate(rows):
        for p in range(starts[i], starts[i + 1]):
            scaled, line = weights[k] * values[p], out[np.uint32(columns[p])]  # Unsigned indexes skip a check.
            out[-1, np.uint32(columns[p])] += scaled
            for q in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                line[np.uint32(columns[q])] += scaled * values[q]


@njit(inline="always")
def _clipped(value: float, bounds: Array, column: int) -> float:
    return min(max(value, bounds[column, 0]), bounds[column, 1])


@njit(fastmath=FASTMATH)
def _change_within_bounds(
    values: Array, columns: Array, w: Array, bounds: Array, slope: float, curvature: float, room: tuple[float, float]
) -> float:
    """The step in one row's β, where the function's w is this one clipped to its bounds. A clipped column adds no
    curvature, so the step is far longer than the row's length suggests. `slope` and `curvature` are without w."""
    inside = curvature
    for p, column in enumerate(columns):
        clipped = _clipped(w[column], bounds, column)
        slope, inside = slope - values[p] * clipped, inside + values[p] ** 2 * (clipped == w[column])
    change = min(max(slope / max(inside, 1e-300), room[0]), room[1])
    if change == 0:
        return 0.0
    fall = curvature * change
    for p, column in enumerate(columns):
        after = _clipped(w[column] + change * values[p], bounds, column)
        fall += values[p] * (after - _clipped(w[column], bounds, column))
    return change * min(slope / fall, 1) if fall else change  # Columns that leave their bounds shorten it.


@loop
def descend(
    matrix: tuple[Array, Array, Array, Array],
    pieces: tuple[Array, Array, Array, Array, Array],
    state: tuple[Array, Array, Array, Array],
    penalties: Array,
    bounds: Array,
    active: Array,
    sweeps: int,
    seed: int,
) -> None:
    """Sweep the active pieces in random order, setting each β to its best value. coordinate.py has the method.

    `bounds` has the least and the most for each entry of w, or is empty.
    """
    (values, columns, starts, squared_lengths), (target, low, high, ridge, groups) = matrix, pieces
    beta, w, offsets, excess = state
    random = np.uint64(2 * seed + 1)
    for _ in range(sweeps):
        for k in range(len(active) - 1, -1, -1):  # Fisher and Yates's shuffle, drawn as it is used
            random = random * MULTIPLIER + INCREMENT
            pick = ((random >> np.uint64(32)) * np.uint64(k + 1)) >> np.uint64(32)
            i = active[pick]
            active[pick], active[k] = active[k], i
            group, stored = np.uint32(groups[i]), range(np.uint64(starts[i]), np.uint64(starts[i + 1]))
            score = offsets[group] + penalties[group] * excess[group] + ridge[i] * beta[i]
            curvature = penalties[group] + ridge[i]
            if len(bounds):
                row, room = slice(starts[i], starts[i + 1]), (low[i] - beta[i], high[i] - beta[i])
                step = _change_within_bounds(values[row], columns[row], w, bounds, target[i] - score, curvature, room)
                step = step if room[0] < step < room[1] else 2 * step  # so that rounding cannot stop it short
            else:
                for p in stored:
                    score += values[p] * w[np.uint32(columns[p])]
                step = OVERSHOOT * (target[i] - score) / max(squared_lengths[i] + curvature, 1e-300)
            new = min(max(beta[i] + step, low[i]), high[i])
            if new != beta[i]:
                change, beta[i] = new - beta[i], new
                excess[group] += change
                for p in stored:
                    w[np.uint32(columns[p])] += change * values[p]
        for g in range(len(offsets)):
            offsets[g] += penalties[g] * excess[g]


@loop
def times_gram(values: Array, columns: Array, starts: Array, vector: Array, w: Array, out: Array) -> None:
    """For a CSR matrix X: w = Xᵀ times the vector, and out = X w."""
    w[:] = 0
    for i, factor in enumerate(vector):
        for p in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            w[np.uint32(columns[p])] += factor * values[p]
    for i in range(len(vector)):
        total = 0.0
        for p in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            total += values[p] * w[np.uint32(columns[p])]
        out[i] = total
