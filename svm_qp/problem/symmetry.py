"""Check that given kernel values are one symmetric matrix, whichever way they are asked for."""

import numpy as np

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels import Kernel
from svm_qp.kernels.gram import Gram
from svm_qp.problem.grain import Grain, grain_of
from svm_qp.support.arrays import EPS, Array, Matrix, dense, take

STRIP = 256  # rows of the matrix that are worked on at a time

# Two values that should be equal may differ by these shares of their size, and of the spread.
UNEQUAL_SIZE, UNEQUAL_SPREAD = 1e-4, 1e-2


def symmetric_gram(K: Matrix) -> tuple[Matrix, Grain]:
    """A precomputed Gram matrix with any asymmetry from rounding averaged away, and its grain before that."""
    if K.shape[0] != K.shape[1]:
        raise InvalidProblemError(
            f"With Precomputed(), X is the Gram matrix and must be square, but it is {K.shape[0]} by "
            f"{K.shape[1]}. Pass the kernel between all pairs of training rows."
        )
    corner = dense(K[:STRIP, :STRIP])
    grain = grain_of(corner)
    if require_symmetric(K, np.arange(K.shape[0]), 0.0, grain) == 0:
        return K, grain
    K = K + K.T
    K /= 2
    return K, grain._replace(absolute=max(grain.absolute, abs(corner - corner.T).max() * grain.is_known))


def require_symmetric(K: Matrix, rows: Array, level: float, grain: Grain) -> float:
    """The largest difference between K and Kᵀ, relative to the entry's size. More than rounding is refused."""
    (size, spread), largest = size_and_spread(K.diagonal() + level, dense(K[:1])[0] + level), 0.0
    for part in strips(len(rows)):
        difference = dense(abs(K[part] - K[:, part].T))
        if not difference.any():
            continue
        largest = max(largest, (difference / size / size[part, None]).max())
        excess = difference - _allowed_difference(size, spread, part, grain)
        if excess.max() > 0:
            i, j = np.unravel_index(excess.argmax(), excess.shape)
            i += part.start
            raise InvalidProblemError(
                f"The Gram matrix is not symmetric: entry ({rows[i]}, {rows[j]}) is {K[i, j] + level:.6g}, but "
                f"({rows[j]}, {rows[i]}) is {K[j, i] + level:.6g}. Use the same rows on both sides, or (K + K.T) / 2."
            )
    return largest


def require_steady(kernel: Kernel, X: Matrix, gram: Gram, rows: Array) -> float:
    """How far, relative to its size, a value changes with the rows beside it. More than rounding is refused."""
    rows = np.random.default_rng(0).permutation(rows)[:STRIP]
    whole = gram.matrix(rows, rows) + gram.level
    size, spread = size_and_spread(whole.diagonal(), whole[0])
    allowed, largest = _allowed_difference(size, spread, slice(None), grain_of(whole)), 0.0
    every, half, one, other = slice(None), slice(len(rows) // 2, None), slice(0, 1), slice(-1, None)
    for down, across in [(one, every), (other, every), (every, one), (half, every), (every, half), (one, other)]:
        values = kernel.matrix(take(X, rows[down]), take(X, rows[across]))
        difference = abs(values - whole[down, across])
        largest = max(largest, (difference / size[across] / size[down, None]).max())
        if (excess := difference - allowed[down, across]).max() > 0:
            i, j = np.unravel_index(excess.argmax(), excess.shape)
            raise InvalidProblemError(
                f"The kernel {kernel!r} depends on the block that it is given: for rows {rows[down][i]} and "
                f"{rows[across][j]} it gives {values[i, j]:.6g} in one, and {whole[down, across][i, j]:.6g} in "
                "another. Compute any bandwidth, mean or scale once, outside the function."
            )
    return largest


def size_and_spread(diagonal: Array, first_row: Array) -> tuple[Array, Array]:
    """For each row, the root of the size of its entries, and its distance from the first row in feature space."""
    spread = np.sqrt(abs((diagonal - first_row) + (diagonal[0] - first_row)))
    spread = np.maximum(spread, np.median(spread))
    return floored(np.maximum(np.sqrt(abs(diagonal)), np.minimum(spread, np.median(spread)) / 4)), spread


def floored(size: Array) -> Array:
    return np.maximum(size, 1e-4 * np.median(size[size > 0])) if size.any() else np.ones(len(size))


def _allowed_difference(size: Array, spread: Array, part: slice, grain: Grain) -> Array:
    """Coarse values may have been centred, and then their size says nothing about their rounding."""
    sizes, of_spread = np.outer(size[part], size), UNEQUAL_SPREAD * np.outer(spread[part], spread)
    if grain.is_known:
        return of_spread + 2 * (grain.relative * sizes + grain.absolute)
    return np.minimum(UNEQUAL_SIZE * sizes, of_spread) + 8 * EPS * sizes


def strips(n: int) -> list[slice]:
    return [slice(start, start + STRIP) for start in range(0, n, STRIP)]
