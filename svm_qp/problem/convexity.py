"""Check that a kernel on these rows is finite, symmetric and positive semidefinite."""

import numpy as np
from scipy.linalg import eigvalsh, lapack

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels import RBF, Kernel, Laplacian
from svm_qp.kernels.gram import PLAIN
from svm_qp.support.arrays import Array, Matrix, dense

BLOCK = 4000  # A larger Gram matrix is checked in interleaved blocks of at most this many rows.


def checked_rows(kernel: Kernel, X: Matrix, weights: Array) -> Matrix:
    """X, once the kernel is known to make a convex problem of it."""
    X = X if kernel.reads_rows else _symmetric_gram(X)
    _check_kernel(kernel, X, weights)
    return X


def _symmetric_gram(K: Matrix) -> Matrix:
    """A precomputed Gram matrix, with any asymmetry from rounding averaged away."""
    if K.shape[0] != K.shape[1]:
        raise InvalidProblemError(
            f"With Precomputed(), X is the Gram matrix and must be square, but it is {K.shape[0]} by "
            f"{K.shape[1]}. Pass the kernel between all pairs of training rows."
        )
    if _asymmetry(K, np.arange(K.shape[0])) == 0:
        return K
    K = K + K.T
    K /= 2
    return K


def _check_kernel(kernel: Kernel, X: Matrix, weights: Array) -> None:
    if isinstance(kernel, RBF | Laplacian):
        return
    with np.errstate(over="ignore", invalid="ignore"):
        gram = kernel.gram(X, X, PLAIN)
        fits = gram.size**2 + abs(gram.level) < 1e300
    if not fits.all():
        raise InvalidProblemError(
            f"The kernel {kernel!r} overflows float64 at row {fits.argmin()}. "
            "Scale the columns down, or lower the kernel's gamma or degree."
        )
    if kernel.always_valid:
        return
    used = np.flatnonzero(weights)
    blocks = -(-len(used) // BLOCK)
    for rows in (used[start::blocks] for start in range(blocks)):
        K = gram.matrix(rows, rows) + gram.level
        if kernel.reads_rows:
            _asymmetry(K, rows)
        _check_semidefinite(kernel, K, whole=blocks == 1)


def _asymmetry(K: Matrix, rows: Array) -> float:
    """The largest difference between K and Kᵀ, refused if it is more than rounding."""
    size, largest = np.sqrt(abs(K.diagonal())), 0.0
    for start in range(0, len(rows), 256):
        part = slice(start, start + 256)
        difference = dense(abs(K[part] - K[:, part].T))
        largest = max(largest, difference.max())
        excess = difference - 1e-4 * np.outer(size[part], size)
        if excess.max() > 0:
            i, j = np.unravel_index(excess.argmax(), excess.shape)
            i += start
            raise InvalidProblemError(
                f"The Gram matrix is not symmetric: entry ({rows[i]}, {rows[j]}) is {K[i, j]:.6g}, but "
                f"({rows[j]}, {rows[i]}) is {K[j, i]:.6g}. Use the same rows on both sides, or (K + K.T) / 2."
            )
    return largest


def _check_semidefinite(kernel: Kernel, K: Array, whole: bool) -> None:
    """Negative eigenvalues pass only if rounding the entries can explain them."""
    scale = abs(K).max()
    if scale == 0:
        return
    with np.errstate(over="ignore"):
        is_single = np.array_equal(K[:64], K[:64].astype(np.float32))
    K = K / scale
    rounding = (5e-7 if is_single else 1e-11) * np.linalg.norm(K)
    if lapack.dpotrf(K + rounding * np.eye(len(K)), overwrite_a=True, clean=False)[1] == 0:
        return
    least = scale * eigvalsh(K, subset_by_index=[0, 0])[0]
    shift = f"K + {-1.05 * least:.3g} * np.eye(len(K))" if whole else "K - np.linalg.eigvalsh(K)[0] * np.eye(len(K))"
    raise InvalidProblemError(
        f"The kernel {kernel!r} is indefinite on these rows: its Gram matrix has the eigenvalue {least:.3g}"
        f"{'' if whole else ' or a lower one'}, so the problem is not convex. Use a kernel that is always valid, "
        f"such as RBF(), or pass the shifted Gram matrix {shift} with Precomputed()."
    )
