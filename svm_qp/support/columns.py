"""Sparse rows without the columns that none of them uses, so that cost follows the data and not its width."""

import numpy as np
from scipy import sparse

from svm_qp.support.arrays import Array, Matrix, is_sparse

# Fewer columns cost little. On this many, no polynomial's monomials are written out, so narrowing changes no method.
NARROW_ENOUGH = 10_001


def used_columns(X: Matrix) -> Array | None:
    """None unless X is sparse, and wide enough to gain by dropping the others."""
    if not is_sparse(X) or X.shape[1] <= 2 * NARROW_ENOUGH:
        return None
    return used if 2 * len(used := np.union1d(X.indices, [0])) < X.shape[1] else None


def on_columns(X: Matrix, used: Array, least_width: int = 0) -> Matrix:
    """X with these columns first. A row's other entries follow them in any order, which no kernel can tell from
    where they were, if its second argument is zero in all of those places."""
    places = np.minimum(np.searchsorted(used, X.indices), len(used) - 1)
    is_other = used[places] != X.indices
    if is_other.any():
        before = np.append(0, np.cumsum(is_other))
        places = np.where(
            is_other, len(used) + before[:-1] - np.repeat(before[X.indptr[:-1]], np.diff(X.indptr)), places
        )
    width = max(len(used), least_width, int(places.max(initial=0)) + 1)
    return sparse.csr_array((X.data, places.astype(X.indices.dtype), X.indptr), shape=(X.shape[0], width))


def widened(X: Matrix, width: int) -> Matrix:
    """With more columns of zeros."""
    return X if X.shape[1] == width else sparse.csr_array((X.data, X.indices, X.indptr), shape=(X.shape[0], width))
