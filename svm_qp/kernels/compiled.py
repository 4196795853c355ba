"""The loops inside a tile that NumPy does not vectorize. Only large problems import this file."""

import math

import numpy as np
from numba import njit

from svm_qp.support.arrays import Array

# Fused multiply-adds only: reordering the sums would undo the range reduction in the exponentials.
loop = njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")

TAYLOR64 = tuple(1 / math.factorial(k) for k in range(13))
TAYLOR32 = tuple(np.float32(c) for c in TAYLOR64[:7])


@loop
def exp64(tile: Array, scale: float, down: Array, across: Array) -> Array:
    """exp(x) = 2ᵏ·exp(r) with |r| ≤ ½ ln 2. Adding 1.5·2⁵² rounds k and leaves it in the low bits."""
    c = TAYLOR64
    for i in range(tile.shape[0]):
        row, shift = tile[i], down[i]
        for j in range(len(row)):
            x = max(scale * row[j] + shift + across[j], -600.0)
            rounded = x * 1.4426950408889634 + 6755399441055744.0
            k = rounded - 6755399441055744.0
            r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10
            s = r * r
            even = c[0] + s * (c[2] + s * (c[4] + s * (c[6] + s * (c[8] + s * (c[10] + s * c[12])))))
            odd = c[1] + s * (c[3] + s * (c[5] + s * (c[7] + s * (c[9] + s * c[11]))))
            power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
            row[j] = (even + r * odd) * power
    return tile


@loop
def exp32(tile: Array, scale: float, down: Array, across: Array) -> Array:
    """The same in float32, where half the terms are enough."""
    c, factor = TAYLOR32, np.float32(scale)
    for i in range(tile.shape[0]):
        row, shift = tile[i], down[i]
        for j in range(len(row)):
            x = max(factor * row[j] + shift + across[j], np.float32(-40))
            rounded = x * np.float32(1.442695) + np.float32(12582912)
            r = x - (rounded - np.float32(12582912)) * np.float32(0.6931472)
            series = c[0] + r * (c[1] + r * (c[2] + r * (c[3] + r * (c[4] + r * (c[5] + r * c[6])))))
            row[j] = series * np.int32((np.float32(rounded).view(np.int32) + 127) << 23).view(np.float32)
    return tile


@loop
def add_distances(X: Array, transposed: Array, squared: bool, out: Array) -> None:
    for i in range(X.shape[0]):
        total = out[i]
        for k in range(X.shape[1]):
            x, z = X[i, k], transposed[k]
            if squared:
                for j in range(len(total)):
                    total[j] += (x - z[j]) * (x - z[j])
            else:
                for j in range(len(total)):
                    total[j] += abs(x - z[j])


@loop
def transposed_rows(values: Array, columns: Array, starts: Array, rows: Array, width: int) -> Array:
    """The given rows of a CSR matrix, dense and transposed."""
    out = np.zeros((width, len(rows)), values.dtype)
    for j, row in enumerate(rows):
        for p in range(starts[row], starts[row + 1]):
            out[columns[p], j] = values[p]
    return out


@loop
def sparse_times(values: Array, columns: Array, starts: Array, rows: Array, block: Array) -> Array:
    """The given rows of a CSR matrix times a dense block, four stored values to each pass over a row."""
    out = np.empty((len(rows), block.shape[1]), block.dtype)
    for i, row in enumerate(rows):
        total, p, stop = out[i], starts[row], starts[row + 1]
        for j in range(len(total)):
            total[j] = 0
        while p + 4 <= stop:
            u0, u1, u2, u3 = values[p], values[p + 1], values[p + 2], values[p + 3]
            z0, z1, z2, z3 = (
                block[columns[p]],
                block[columns[p + 1]],
                block[columns[p + 2]],
                block[columns[p + 3]],
            )
            for j in range(len(total)):
                total[j] += u0 * z0[j] + u1 * z1[j] + u2 * z2[j] + u3 * z3[j]
            p += 4
        for q in range(p, stop):
            u0, z0 = values[q], block[columns[q]]
            for j in range(len(total)):
                total[j] += u0 * z0[j]
    return out
