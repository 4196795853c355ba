"""The proof that no hard margin exists: a point in the convex hulls of both classes.

With no intercept, it is the origin in the convex hull of the rows, each signed by its class.
"""

from collections.abc import Callable
from fractions import Fraction
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from svm_qp.certificate import Space
from svm_qp.certificate.hulls import approximate_meeting, enclosed_meeting, exact_meeting
from svm_qp.errors import InfeasibleError
from svm_qp.kernels import Custom, Precomputed
from svm_qp.kernels.factor import cholesky
from svm_qp.kernels.monomials import can_write_out, monomial_degrees, monomial_ulps, monomials
from svm_qp.problem import Problem
from svm_qp.reductions.condition import anchored
from svm_qp.support.arrays import Array, dense, is_sparse, take
from svm_qp.support.report import listed

MOST_EXACT_VALUES = 200_000  # Fractions take microseconds each.
GRAM_NOISE = 1e-10  # Directions of a given matrix that are weaker than this are left to the exact check.

_exact: Any = np.frompyfunc(Fraction, 1, 1)


def require_no_contradiction(problem: Problem, space: Space) -> None:
    """No kernel separates a row from its own copy."""
    positive, negative = (np.flatnonzero((problem.y == sign) & (problem.weights > 0)) for sign in (1, -1))
    _, i, j = np.intersect1d(space.place[positive], space.place[negative], return_indices=True)
    if len(i):
        raise _error(problem, np.sort([positive[i[0]], negative[j[0]]]), np.ones(2))


def require_separable(problem: Problem, rows: Array) -> None:
    """Raise InfeasibleError if the two classes' hulls are proved to meet within these rows."""
    rows = rows[problem.weights[rows] > 0]
    if problem.is_linear or can_write_out(problem.kernel, take(problem.X, rows)):
        weights = _meeting_of_features(problem, rows)
    elif isinstance(problem.kernel, Precomputed | Custom):
        weights = _meeting_of_given_values(problem, rows)
    else:
        return
    if weights is not None:
        used = np.flatnonzero(weights)
        used = used[np.argsort(rows[used])]
        raise _error(problem, rows[used], weights[used])


def _meeting_of_features(problem: Problem, rows: Array) -> Array | None:
    X, y, kernel = take(problem.X, rows), problem.y[rows], problem.kernel
    X = dense(X[:, np.union1d(X.indices, [0])] if is_sparse(X) else X)
    features, ulps = (X, 0) if problem.is_linear else (monomials(kernel, X), monomial_ulps(kernel))
    # A constant feature is an intercept in all but name.
    hulls = _as_hulls(has_intercept=problem.intercept or kernel.power_series()[0] > 0)
    points, signs = hulls(features, y)
    if (guess := approximate_meeting(points, signs)) is None:
        return None
    if (weights := enclosed_meeting(points, ulps, signs, guess)) is not None:
        return weights[: len(y)]

    guess = guess[: len(y)]
    # Rounding could have made the guess, so other rows stand by. The monomials' factors do not matter here.
    order = np.argsort(guess == 0, kind="stable")[: 4 * np.count_nonzero(guess) + 20]
    if len(order) * features.shape[1] > MOST_EXACT_VALUES:
        return None
    columns = _exact(X[order]).T
    products = [
        np.prod(part, axis=0) for p in monomial_degrees(kernel) for part in combinations_with_replacement(columns, p)
    ]
    return _spread(exact_meeting(*hulls(np.array(products).T, y[order])), order, len(y))


def _meeting_of_given_values(problem: Problem, rows: Array) -> Array | None:
    """The means coincide if βᵀKβ = 0, which holds if Kβ is the same at all the rows that β uses."""
    if problem.kernel.reads_rows:
        K = problem.kernel.matrix(X := take(problem.X, rows), X)
    else:
        K = dense(problem.X[rows[:, None], rows])
        K -= 0 if problem.diagonal_shift is None else np.diag(problem.diagonal_shift[rows])
    y, centred = problem.y[rows], K.copy()
    if problem.intercept:
        anchored(centred)
    hulls = _as_hulls(problem.intercept)
    guess = approximate_meeting(*hulls(cholesky(centred, least_noise=GRAM_NOISE).features, y))
    if guess is None or np.count_nonzero(guess) ** 2 > MOST_EXACT_VALUES:
        return None
    used = np.flatnonzero(guess[: len(y)])
    values = _exact(K[used[:, None], used])
    return _spread(exact_meeting(*hulls(values - problem.intercept * values[:, :1], y[used])), used, len(y))


def _as_hulls(has_intercept: bool) -> Callable[[Array, Array], tuple[Array, Array]]:
    """From features and labels to the points and labels whose hulls must meet. The origin is one more point."""
    if has_intercept:
        return lambda features, y: (features, y)
    return lambda features, y: (
        np.vstack([np.where(y[:, None] > 0, features, -features), 0 * features[:1]]),
        np.append(np.ones(len(y)), -1),
    )


def _spread(weights: Array | None, places: Array, size: int) -> Array | None:
    return None if weights is None else np.bincount(places, weights[: len(places)], size)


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
    if not problem.intercept:
        message = f"No hyperplane through the origin separates the classes{where}: the rows {listed(rows.tolist())}, "
        message += "each signed by its class, have a weighted mean of 0. Use a finite C, or intercept=True."
        return InfeasibleError(message, rows, weights / weights.sum())
    message = f"No hyperplane separates the classes{where}: {mean(1)} coincides with {mean(-1)}. {remedy}"
    return InfeasibleError(message, rows, weights)
