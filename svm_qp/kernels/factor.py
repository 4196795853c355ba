"""Features for any kernel: a pivoted Cholesky factor F with F Fᵀ = K."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels.gram import Gram
from svm_qp.support.arrays import EPS, Array, smallest
from svm_qp.support.memory import require_memory
from svm_qp.support.threads import cores

ANY_RANK_ROWS = 2000  # Up to this many rows, a factor of full rank is allowed.
MAX_RANK = 1500  # the limit on more rows than that
USE_THE_DUAL = "Use solve_dual: it needs no factor, and its certificate includes a primal point."


class RankLimitError(InvalidProblemError):
    """The factor would be too large."""


@dataclass(frozen=True)
class Factor:
    features: Array
    pivots: Array  # the rows whose images span the features
    anchor: int | None = None  # the row that is the features' origin, if the kernel has no origin of its own

    def coefficients(self, w: Array) -> Array:
        """β such that Σ βᵢ k(xᵢ, ·) is the function that w is on the features."""
        beta, rank = np.zeros(len(self.features)), len(self.pivots)
        if rank:
            beta[self.pivots] = solve_triangular(self.features[self.pivots], w, trans="T", lower=True)
        if self.anchor is not None:
            beta[self.anchor] -= beta.sum()
        return beta


def cholesky(K: Array, least_noise: float = 0.0) -> Factor:
    """Factor K down to its own rounding, which for a float32 matrix shows as a negative remainder."""
    diagonal = np.abs(K.diagonal())
    size = np.sqrt(np.maximum(diagonal, 1e-8 * diagonal.max()) + (diagonal.max() == 0))
    unit = K / size / size[:, None]  # so that one long row does not set the rounding of all the others
    noise = max(8 * EPS * np.sqrt(len(K)), least_noise)
    while True:
        packed, order, rank, _ = lapack.dpstrf(unit, tol=noise, lower=True)
        features = np.zeros((len(K), max(rank, 1)))
        features[order - 1, :rank] = np.tril(packed[:, :rank])
        remainder = (unit.diagonal() - np.einsum("ij,ij->i", features, features)).min()
        if remainder >= -100 * noise or noise > 1e-5:
            return Factor(features * size[:, None], order[:rank] - 1)
        noise *= 30


def sample_pivots(gram: Gram) -> Array:
    """The pivots of an even sample of rows. This refuses a rank past the limit without touching the rest."""
    n = len(gram.size)
    return _pivots(gram, np.unique(np.linspace(0, n - 1, min(n, ANY_RANK_ROWS)).astype(np.intp)))


def factorize(gram: Gram) -> Factor:
    """The factor of a whole Gram matrix, which is never formed if it has many rows."""
    everyone = np.arange(len(gram.size))
    if len(everyone) <= ANY_RANK_ROWS:
        return cholesky(_block(gram, everyone, everyone))
    diagonal = np.concatenate(
        [_block(gram, rows, rows).diagonal() for rows in np.array_split(everyone, len(everyone) // 64)]
    )
    pivots = sample_pivots(gram)
    for _ in range(8):
        require_memory(24 * len(everyone) * len(pivots), "The kernel's factor", USE_THE_DUAL)
        corner = cholesky(_block(gram, pivots, pivots))
        pivots = pivots[corner.pivots]
        features = solve_triangular(corner.features[corner.pivots], _block(gram, pivots, everyone), lower=True).T
        factor, missed = Factor(features, pivots), diagonal - np.einsum("ij,ij->i", features, features)
        if (missed <= 1e-12 * diagonal).all():
            break
        pivots = _pivots(gram, np.union1d(pivots, smallest(-missed, 500)))
    return factor


def _pivots(gram: Gram, rows: Array) -> Array:
    K = _block(gram, rows, rows)
    with cores.lent_to_blas():
        pivots = rows[cholesky(K).pivots]
    n = len(gram.size)
    if len(pivots) > MAX_RANK and n > ANY_RANK_ROWS:
        raise RankLimitError(
            f"The kernelized primal needs a factor of the Gram matrix, which here has {n:,} rows and more than "
            f"{MAX_RANK:,} columns ({8e-9 * n * MAX_RANK:.2g} GB or more). The limit is {ANY_RANK_ROWS:,} rows, "
            f"or else rank {MAX_RANK:,}. {USE_THE_DUAL}"
        )
    return pivots


def _block(gram: Gram, rows: Array, columns: Array) -> Array:
    return gram.matrix(rows, columns) + gram.level
