"""SMO's inner loops, compiled by Numba on first use and cached."""

from typing import Any

import numpy as np
from numba import njit

from svm_qp.support.arrays import Array
from svm_qp.support.jit import compiled

FASTMATH = {"contract", "arcp", "nsz"}
loop = compiled(FASTMATH)

INDEX_BITS = 16383  # A block has at most 16,384 pieces.
BARRED = np.float32(-1e30)  # Added to the gradient of a piece that cannot move, so that no branch is needed.
FLAT32, FLAT64 = 1e-7, 1e-14  # the least curvature, which is rounding in float32 or float64


@njit(inline="always")
def _ranked(value: float, index: int) -> np.int32:
    """An integer that sorts as a positive value does, with the index in its low bits: an argmax that vectorizes.

    The value keeps only nine bits, and one that is 0 or less ranks at or below INDEX_BITS.
    """
    return np.int32(np.float32(value).view(np.int32) & ~INDEX_BITS | index)


@loop
def gradient_range(
    gradient: Array, beta: Array, low: Array, high: Array, groups: Array, group: int
) -> tuple[float, float, float, int]:
    """In one group: the largest gradient that can rise, the least that can fall, and the free ones' sum and count."""
    top, bottom, total, free = -np.inf, np.inf, 0.0, 0
    for t in range(len(gradient)):
        rises, falls = (groups[t] == group) & (beta[t] < high[t]), (groups[t] == group) & (beta[t] > low[t])
        top, bottom = max(top, gradient[t] if rises else -np.inf), min(bottom, gradient[t] if falls else np.inf)
        total, free = total + (gradient[t] if rises and falls else 0.0), free + (rises and falls)
    return top, bottom, total, free


@loop
def fill_slack(
    gradient: Array, beta: Array, low: Array, high: Array, groups: Array, offsets: Array, slack: Array
) -> int:
    """How far each residual is from making its piece move: −∞ for a free piece. Returns the number below 0."""
    violators = 0
    for t in range(len(gradient)):
        residual = gradient[t] - offsets[groups[t]]
        slack[t] = -residual if beta[t] == low[t] else residual if beta[t] == high[t] else -np.inf
        violators += -np.inf < slack[t] < 0
    return violators


@loop
def optimize_pairs(
    K: Array, gradient: Array, beta: Array, boxes: Array, members: Array, unit: float, tolerance: float, most: int
) -> int:
    """Move β from piece j to piece i of the same group, until no such pair's gradients differ by `tolerance`.

    i has the largest gradient, and j is the partner that gains most (Fan, Chen and Lin, 2005). The groups take turns,
    and `members` has a line for each. `unit` is the size of K's diagonal, which keeps the gains within float32.
    Updates `gradient` and β, and returns the number of steps.
    """
    real, n, (low, high) = K.dtype.type, len(gradient), boxes
    diagonal = np.diag(K)[:n] / real(unit)
    rise_bars = np.where(members & (beta < high), np.float32(0), BARRED)
    fall_bars = np.where(members & (beta > low), np.float32(0), BARRED)
    twice, flat = real(2 / unit), real(FLAT32 if K.itemsize == 4 else FLAT64)
    last_partner, group, settled = np.full(len(members), -1), 0, 0
    i: Any = -1
    for step in range(most):
        rise_bar, fall_bar = rise_bars[group], fall_bars[group]
        if i < 0:
            i = np.argmax(gradient + rise_bar)
        row, top, own = K[i], gradient[i] + rise_bar[i], diagonal[i]
        best, widest = np.int32(0), np.int32(0)  # A positive float32 sorts as its bits do.
        for t in range(n):
            difference = max(top - gradient[t] + fall_bar[t], real(0))
            best = max(best, _ranked(difference * difference / max(own + diagonal[t] - twice * row[t], flat), t))
            widest = max(widest, np.float32(difference).view(np.int32))
        if np.int32(widest).view(np.float32) <= tolerance or best <= INDEX_BITS:
            i = np.argmax(gradient + rise_bar)  # i was only nearly the steepest.
            if gradient[i] + rise_bar[i] > top:
                continue
            settled += 1
            if settled == len(members):
                return step + 1 - settled
            other, moved = row, real(0)
        else:
            j, settled = best & INDEX_BITS, 0
            curvature = max(own + diagonal[j] - twice * row[j], flat) * unit
            amount = min((top - gradient[j]) / curvature, high[i] - beta[i], beta[j] - low[j])
            beta[i] = high[i] if amount == high[i] - beta[i] else beta[i] + amount
            beta[j] = low[j] if amount == beta[j] - low[j] else beta[j] - amount
            rise_bar[i], fall_bar[i] = 0 if beta[i] < high[i] else BARRED, 0
            rise_bar[j], fall_bar[j] = 0, 0 if beta[j] > low[j] else BARRED
            other, moved, last_partner[group] = K[j], real(amount), j

        # The same pass updates the gradients, and finds nearly the steepest piece above the next group's last partner.
        group = (group + 1) % len(members)
        j, rise_bar, best = last_partner[group], rise_bars[group], np.int32(0)
        floor = gradient[j] - moved * (row[j] - other[j])
        for t in range(n):
            gradient[t] = updated = gradient[t] - moved * (row[t] - other[t])
            best = max(best, _ranked(updated - floor + rise_bar[t], t))
        i = best & INDEX_BITS if j >= 0 and best > INDEX_BITS else -1
    return most


@njit(fastmath=FASTMATH)
def _move_singly(K: Array, gradient: Array, beta: Array, boxes: Array, unit: float, tolerance: float, most: int) -> int:
    low, high = boxes
    for step in range(most):
        i, steepest = -1, tolerance / 2
        for t in range(len(gradient)):
            can_move = beta[t] < high[t] if gradient[t] > 0 else beta[t] > low[t]
            if can_move and abs(gradient[t]) > steepest:
                i, steepest = t, abs(gradient[t])
        if i < 0:
            return step
        new = min(max(beta[i] + gradient[i] / max(K[i, i], FLAT64 * unit), low[i]), high[i])
        moved, beta[i] = new - beta[i], new
        for t in range(len(gradient)):
            gradient[t] -= moved * K[i, t]
    return most


@loop
def optimize_singles(
    K: Array, gradient: Array, beta: Array, boxes: Array, members: Array, unit: float, tolerance: float, most: int
) -> int:
    """As `optimize_pairs`, for pieces in no group, which have no sum to keep and so move one at a time."""
    own = np.flatnonzero(members[0])
    if len(own) == len(gradient):
        return _move_singly(K, gradient, beta, boxes, unit, tolerance, most)
    # The others, which are mostly far more, hear only of the whole move.
    among, after = np.empty((len(own), len(own)), K.dtype), beta[own]
    for k, i in enumerate(own):
        among[k] = K[i][own]
    steps = _move_singly(among, gradient[own], after, np.ascontiguousarray(boxes[:, own]), unit, tolerance, most)
    for k, i in enumerate(own):
        if after[k] != beta[i]:
            moved, beta[i] = after[k] - beta[i], after[k]
            for t in range(len(gradient)):
                gradient[t] -= moved * K[i, t]
    return steps
