"""The loops inside a tile that NumPy does not vectorize. Only large problems import this file."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from svm_qp.support.arrays import Array
from svm_qp.support.jit import compiled

# Fused multiply-adds only: reordering the sums would undo the range reduction in the exponentials.
loop = compiled(fastmath={"contract"})

LOG2_E = 1 / math.log(2)


def _power_series(degree: int) -> Array:
    """The coefficients of a polynomial that is nearly the closest to 2ʳ on [−½, ½]."""
    taylor = Polynomial([math.log(2) ** k / math.factorial(k) for k in range(20)])
    return taylor.convert(kind=Chebyshev, domain=[-0.5, 0.5]).truncate(degree + 1).convert(kind=Polynomial).coef


SERIES64, SERIES32 = tuple(_power_series(10)), tuple(_power_series(5).astype(np.float32))


@loop
def exp64(tile: Array, scale: float, down: Array, across: Array) -> None:
    """2ˣ = 2ᵏ·2ʳ with |r| ≤ ½. Adding 1.5·2⁵² rounds x to k, whose bits are then added to the exponent's."""
    c, scale, across = SERIES64, scale * LOG2_E, across * LOG2_E
    for i in range(tile.shape[0]):
        row, shift = tile[i], down[i] * LOG2_E
        for j in range(len(row)):
            x = max(scale * row[j] + shift + across[j], -900.0)
            k = x + 6755399441055744.0
            r = x - (k - 6755399441055744.0)
            s = r * r
            high = c[4] + r * c[5] + s * (c[6] + r * c[7] + s * (c[8] + r * c[9] + s * c[10]))
            power = np.float64(c[0] + r * c[1] + s * (c[2] + r * c[3] + s * high))
            row[j] = np.int64(power.view(np.int64) + (np.float64(k).view(np.int64) << 52)).view(np.float64)


@loop
def exp32(tile: Array, scale: float, down: Array, across: Array) -> None:
    """The same in float32, where half the terms are enough."""
    c, factor, across = SERIES32, np.float32(scale * LOG2_E), across * np.float32(LOG2_E)
    for i in range(tile.shape[0]):
        row, shift = tile[i], np.float32(down[i] * LOG2_E)
        for j in range(len(row)):
            x = max(factor * row[j] + shift + across[j], np.float32(-60))
            k = x + np.float32(12582912)
            r = x - (k - np.float32(12582912))
            s = r * r
            power = np.float32(c[0] + r * c[1] + s * (c[2] + r * c[3] + s * (c[4] + r * c[5])))
            row[j] = np.int32(power.view(np.int32) + (np.float32(k).view(np.int32) << 23)).view(np.float32)


@loop
def add_distances(X: Array, transposed: Array, squared: bool, out: Array) -> None:
    for i in range(X.shape[0]):
        total = out[i]
        first = 0 if squared else X.shape[1] - X.shape[1] % 4
        for k in range(0, first, 4):  # Four columns to a pass spare most of the writing.
            x0, x1, x2, x3 = X[i, k], X[i, k + 1], X[i, k + 2], X[i, k + 3]
            z0, z1, z2, z3 = transposed[k], transposed[k + 1], transposed[k + 2], transposed[k + 3]
            for j in range(len(total)):
                total[j] += (abs(x0 - z0[j]) + abs(x1 - z1[j])) + (abs(x2 - z2[j]) + abs(x3 - z3[j]))
        for k in range(first, X.shape[1]):
            x, z = X[i, k], transposed[k]
            if squared:
                for j in range(len(total)):
                    total[j] += (x - z[j]) * (x - z[j])
            else:
                for j in range(len(total)):
                    total[j] += abs(x - z[j])


@loop
def transposed_rows(values: Array, columns: Array, starts: Array, rows: Array, out: Array) -> None:
    """The given rows of a CSR matrix, transposed, into an array of zeros."""
    for j, row in enumerate(rows):
        for p in range(starts[row], starts[row + 1]):
            out[columns[p], j] = values[p]


@loop
def sparse_times(values: Array, columns: Array, starts: Array, rows: Array, block: Array, out: Array) -> None:
    """The given rows of a CSR matrix times a dense block, four stored values to each pass over a row."""
    total = np.zeros(block.shape[1], block.dtype)  # The compiler knows that this overlaps no argument.
    for i, row in enumerate(rows):
        p, stop = starts[row], starts[row + 1]
        while p + 4 <= stop:
            u0, u1, u2, u3 = values[p], values[p + 1], values[p + 2], values[p + 3]
            z0, z1, z2, z3 = (block[columns[p]], block[columns[p + 1]], block[columns[p + 2]], block[columns[p + 3]])
            for j in range(len(total)):
                total[j] += u0 * z0[j] + u1 * z1[j] + u2 * z2[j] + u3 * z3[j]
            p += 4
        for q in range(p, stop):
            u0, z0 = values[q], block[columns[q]]
            for j in range(len(total)):
                total[j] += u0 * z0[j]
        for j in range(len(total)):
            out[i, j], total[j] = total[j], 0
