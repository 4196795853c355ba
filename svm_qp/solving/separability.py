"""The proof that no hard margin exists: a point in the convex hulls of both classes."""

import numpy as np
from scipy.optimize import nnls

from svm_qp.certificate import Space
from svm_qp.errors import InfeasibleError
from svm_qp.kernels.factor import cholesky
from svm_qp.problem import Problem
from svm_qp.solving.condition import narrowed
from svm_qp.solving.pool import Pool
from svm_qp.support.arrays import EPS, Array, dense, is_sparse
from svm_qp.support.report import listed


def require_no_contradiction(problem: Problem, space: Space) -> None:
    """No kernel separates a row from its own copy."""
    positive, negative = (np.flatnonzero((problem.y == sign) & (problem.weights > 0)) for sign in (1, -1))
    _, i, j = np.intersect1d(space.place[positive], space.place[negative], return_indices=True)
    if len(i):
        raise _error(problem, np.sort([positive[i[0]], negative[j[0]]]), np.ones(2))


def require_separable(pool: Pool) -> None:
    """Raise InfeasibleError if the hulls of a pool's kept rows meet, to within rounding."""
    problem, y = pool.problem, pool.problem.y
    if pool.original.kernel.separates_distinct_rows:
        return
    if problem.is_linear:
        rows = dense(problem.X[:, np.unique(problem.X.indices)] if is_sparse(problem.X) else problem.X)
    else:
        rows = cholesky(problem.X).features
    # Whether hulls meet does not depend on the columns' units, so each is given the same size.
    rows = rows - np.median(rows, axis=0)
    size = abs(rows).max(axis=0)
    rows = rows[:, size > 0] / size[size > 0]
    if rows.shape[1] > len(rows):
        rows = narrowed(rows)[0]
    system = np.vstack([rows.T * y, y > 0, y < 0])
    try:
        weights, distance = nnls(system, np.append(np.zeros(rows.shape[1]), [1, 1]), maxiter=10 * len(y))
    except RuntimeError:
        return
    allowed = (64 if problem.is_linear else 4096) * EPS * np.sqrt(len(system))
    if abs(system[:-2] @ weights).max(initial=0) <= allowed and distance < 1e-9:
        used = np.flatnonzero(weights > 4 * EPS)
        used = used[np.argsort(pool.kept[used])]
        raise _error(pool.original, pool.kept[used], weights[used])


def _error(problem: Problem, rows: Array, weights: Array) -> InfeasibleError:
    def mean(sign: int) -> str:
        side = problem.y[rows] == sign
        label = problem.classes.tolist()[sign > 0]
        if side.sum() == 1:
            return f"row {rows[side][0]} of class {label!r}"
        shares = listed([f"{weight:.3g}" for weight in weights[side]])
        return f"the mean of rows {listed(rows[side].tolist())} of class {label!r} (weights {shares})"

    where = "" if problem.is_linear else " in the kernel's feature space"
    remedy = "Use a finite C." if len(rows) == 2 else "Use a finite C, or a more flexible kernel such as RBF()."
    message = f"No hyperplane separates the classes{where}: {mean(1)} coincides with {mean(-1)}. {remedy}"
    return InfeasibleError(message, rows, weights)
