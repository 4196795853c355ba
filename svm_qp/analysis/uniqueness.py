"""How closely the optimum fixes α."""

import math

import numpy as np
from scipy.linalg import eigh, eigvalsh
from scipy.optimize import nnls

from svm_qp.certificate import LinearSpace, Space
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.solution.solution import ON_MARGIN
from svm_qp.support.arrays import EPS, Array, dense, is_sparse, take

MOST_ROWS = 2000


def least_singular_value(pieces: Pieces, space: Space, optimum: Point) -> tuple[Array, float]:
    """The pieces on the margin, and the least ‖Σ Δβᵢφ(xᵢ)‖ over the unit changes that their boxes and sums allow.

    Zero means that α can move without moving w: it is not unique. NaN means too many rows to tell.
    """
    is_free, groups = pieces.is_free(optimum.beta), len(pieces.sums)
    on_margin = (
        (abs(optimum.residual) <= ON_MARGIN * pieces.unit_at(optimum.beta, optimum.offsets))
        & (pieces.span > 0)
        & ~is_free
    )
    free = np.flatnonzero(is_free)
    rows = np.concatenate([free, np.flatnonzero(on_margin)])
    if pieces.stiffness is not None:  # The dual's own squares pin α, whatever the rows are.
        return rows, 1 / math.sqrt(pieces.stiffness[pieces.stiffness < np.inf].max())
    if isinstance(space, LinearSpace) and len(free) > space.rows.shape[1] + groups:
        return rows, 0.0
    if len(rows) > MOST_ROWS:
        return rows, math.nan
    E = pieces.take(rows).membership()
    if len(rows) <= min(E.sum(), 1):
        return rows, math.inf

    shrink = 1.0
    if isinstance(space, LinearSpace):  # Whether rows are dependent does not depend on the columns' units.
        X = take(space.rows, space.place[rows])
        if not is_sparse(X):
            has_offset = E.sum(axis=1)
            X = X - np.outer(has_offset, X[has_offset.argmax()])
            size = np.ptp(np.vstack([X, 0 * X[0]]), axis=0)
            X, shrink = X[:, size > 0] / size[size > 0], size[size > 0].min(initial=1e150)
        K = dense(X @ X.T)
    else:
        K = space.gram().matrix(space.place[rows], space.place[rows])
    means = E / np.maximum(E.sum(axis=0), 1)
    K = K - E @ (means.T @ K)
    K -= (K @ means) @ E.T
    K += (K.diagonal().max() or 1) * E @ means.T  # so that a change of a sum is never free of cost
    rounding = 64 * EPS * len(rows) * K.diagonal().max()
    least = eigvalsh(K, subset_by_index=[0, 0])[0]
    if least > rounding:
        return rows, shrink * math.sqrt(least)

    # The rows are dependent. α is still unique if every dependence would push some row out of its box.
    values, vectors = eigh(K)
    null, k = vectors[:, values <= rounding], len(free)
    if np.linalg.matrix_rank(null[k:], tol=1e-7) < null.shape[1] if k < len(rows) else True:
        return rows, 0.0
    inward = np.where(optimum.beta[rows[k:]] == pieces.high[rows[k:]], -1, 1)
    allowed = np.linalg.qr(null[k:] * inward[:, None])[0]
    system = np.vstack([np.eye(len(allowed)) - allowed @ allowed.T, np.ones(len(allowed))])
    distance = nnls(system, np.append(np.zeros(len(allowed)), 1), maxiter=30 * len(allowed))[1]
    return rows, 0.0 if distance < 1e-7 else shrink * distance * math.sqrt(values[values > rounding].min())
