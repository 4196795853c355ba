"""The inner loops of the guesses, compiled by Numba on first use and cached."""

from typing import Any

import numpy as np
from numba import njit

from svm_qp.support.arrays import Array
from svm_qp.support.jit import compiled

FASTMATH = {"contract", "arcp", "nsz"}
loop = compiled(FASTMATH)

INDEX_BITS = 8191  # A block has at most 8192 rows.
BARRED = np.float32(-1e30)


@njit(inline="always")
def _ranked(value: float, index: int) -> np.int32:
    """An integer that sorts as a positive value does, with the index in its low bits: an argmax that vectorizes."""
    return np.int32(np.float32(value).view(np.int32) & ~INDEX_BITS | index)


@njit(fastmath=FASTMATH)
def _best_to_raise(wish: Array, can_rise: Array, floor: float) -> Any:
    best = np.int32(0)
    for t in range(len(wish)):
        best = max(best, _ranked(wish[t] - floor + can_rise[t], t))
    return best & INDEX_BITS if best > INDEX_BITS else -1


@loop
def survey(wish: Array, beta: Array, low: Array, high: Array, distance: Array) -> tuple[float, float, int, int]:
    """Fill in `distance`. Returns b, the worst violation, and the numbers of free rows and of violators."""
    top, bottom, total, free, violators = -np.inf, np.inf, 0.0, 0, 0
    for t in range(len(wish)):
        rises, falls = beta[t] < high[t], beta[t] > low[t]
        top, bottom = max(top, wish[t] if rises else -np.inf), min(bottom, wish[t] if falls else np.inf)
        total, free = total + (wish[t] if rises and falls else 0.0), free + (rises and falls)
    b = total / free if free else (top + bottom) / 2
    for t in range(len(wish)):
        distance[t] = b - wish[t] if beta[t] == low[t] else wish[t] - b if beta[t] == high[t] else -np.inf
        violators += -np.inf < distance[t] < 0
    return b, top - bottom, free, violators


@loop
def optimize_pairs(
    K: Array, wish: Array, beta: Array, low: Array, high: Array, unit: float, tolerance: float, most: int
) -> int:
    """Move β from row j to row i, the pair that gains most, until no two wishes differ by `tolerance`.

    `wish` is the dual objective's gradient. It is updated in place, as is β. Returns the number of steps.
    """
    real, n = K.dtype.type, len(wish)
    diagonal = np.diag(K)[:n] / real(unit)
    can_rise = np.where(beta < high, np.float32(0), BARRED)
    can_fall = np.where(beta > low, np.float32(0), BARRED)
    twice, flat = real(2 / unit), real(1e-7 if K.itemsize == 4 else 1e-14)
    i: Any = -1
    for step in range(most):
        if i < 0:
            i = np.argmax(wish + can_rise)
        row, top, own = K[i], wish[i] + can_rise[i], diagonal[i]
        best, widest = np.int32(0), np.int32(0)
        for t in range(n):
            difference = max(top - wish[t] + can_fall[t], real(0))
            best = max(best, _ranked(difference * difference / max(own + diagonal[t] - twice * row[t], flat), t))
            widest = max(widest, np.float32(difference).view(np.int32))
        if np.int32(widest).view(np.float32) <= tolerance or best <= INDEX_BITS:
            exact = np.argmax(wish + can_rise)
            if wish[exact] + can_rise[exact] <= top:
                return step
            i = exact
            continue
        j = best & INDEX_BITS
        curvature = max(own + diagonal[j] - twice * row[j], flat) * unit
        amount = min((top - wish[j]) / curvature, high[i] - beta[i], beta[j] - low[j])
        beta[i] = high[i] if amount == high[i] - beta[i] else beta[i] + amount
        beta[j] = low[j] if amount == beta[j] - low[j] else beta[j] - amount
        can_rise[i], can_fall[i] = 0 if beta[i] < high[i] else BARRED, 0
        can_rise[j], can_fall[j] = 0, 0 if beta[j] > low[j] else BARRED
        other, moved = K[j], real(amount)
        for t in range(n):
            wish[t] -= moved * (row[t] - other[t])
        i = _best_to_raise(wish, can_rise, wish[j])
    return most


@loop
def add_outer_products(values: Array, columns: Array, starts: Array, rows: Array, weights: Array, out: Array) -> None:
    """Add Σ weightᵢ xᵢxᵢᵀ for the given rows of a CSR matrix, and Σ weightᵢ xᵢ as the last row."""
    for k, i in enumerate(rows):
        for p in range(starts[i], starts[i + 1]):
            scaled, line = weights[k] * values[p], out[np.uint32(columns[p])]
            out[-1, np.uint32(columns[p])] += scaled
            for q in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                line[np.uint32(columns[q])] += scaled * values[q]


@loop
def descend(
    values: Array,
    columns: Array,
    starts: Array,
    rows: Array,
    y: Array,
    caps: Array,
    lengths: Array,
    alpha: Array,
    v: Array,
    stiffness: float,
    sweeps: int,
    seed: int,
) -> None:
    """Sweep the rows of a CSR matrix in random order, setting each α to its best value.

    v holds w, then the multiplier b of Σαy = 0, then Σαy itself, which is penalized by `stiffness`.
    """
    state = np.uint64(2 * seed + 1)
    for _ in range(sweeps):
        for k in range(len(rows) - 1, -1, -1):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            pick = ((state >> np.uint64(32)) * np.uint64(k + 1)) >> np.uint64(32)
            i = rows[pick]
            rows[pick], rows[k] = rows[k], i
            score = v[-2] + stiffness * v[-1]
            stored = range(np.uint64(starts[i]), np.uint64(starts[i + 1]))
            for p in stored:
                score += values[p] * v[np.uint32(columns[p])]
            new = min(max(alpha[i] + (1 - y[i] * score) / (lengths[i] + stiffness), 0), caps[i])
            if new != alpha[i]:
                change, alpha[i] = (new - alpha[i]) * y[i], new
                v[-1] += change
                for p in stored:
                    v[np.uint32(columns[p])] += change * values[p]
        v[-2] += stiffness * v[-1]
