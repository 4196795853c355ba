"""The linearized KKT equations, which the active-set and the interior-point method both solve.

For some of the pieces, a positive diagonal D, and the matrix E that says which group each piece is in:

    Δf + D Δβ + E Δb = residual,    Eᵀ Δβ = imbalance,    Δw − Σ Δβᵢxᵢ = drift
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from svm_qp.reductions.subproblem import Subproblem
from svm_qp.support.arrays import EPS, Array, Matrix, dense, is_sparse, middle, scale_rows, squared_norms, take

# (residual, imbalance, drift) → (Δβ, Δw)
Step: TypeAlias = Callable[[Array, Array, Array], tuple[Array, Array]]

WORTH_REUSING = 150  # A smaller factor is quicker made anew.
MOST_PINNED = 1 / 8  # of the pieces. Each pinned piece costs a solve, so more would cost more than a factor.
DENSE_ROWS, DENSE_COLUMNS, DENSE_ENTRIES = 5000, 500, 1e6  # Sparse rows below these sizes are worked on as dense ones.
DENSE_SHARE = 0.2  # of stored values, from which rows beside the bounds on w are worked on as dense ones
JITTERS = 4 * EPS * 30.0 ** np.arange(11)  # shares of the diagonal to add, from rounding to nearly all of it
LEAST_PIVOT = 1e-11  # of its diagonal entry. Below that, Cholesky has lost too many digits.


class GramEquations:
    """f = K β. There is no w, so it is the empty vector here."""

    width = 0

    def __init__(self, K: Array, membership: Array):
        self.K, self.membership, self.scale = K, membership, K.diagonal().max()
        self._factored = np.arange(0)

    def scores(self, beta: Array, w: Array) -> Array:
        return self.K @ beta

    def drift(self, beta: Array, w: Array) -> Array:
        return w

    def factor(self, which: Array, diagonal: Array) -> Step:
        block = self.K.copy() if len(which) == len(self.K) else self.K.take(which, 0).take(which, 1)
        E = self.membership[which]
        _regularize(block, diagonal, E)
        self._factored, self._solve = which, _with_sums(jittered_root(block), E)
        self._responses: dict[int, Array] = {}
        return lambda residual, imbalance, drift: (self._solve(residual, imbalance), drift)

    def refactor(self, which: Array, diagonal: Array) -> Step:
        """As `factor`. If a large factor already covers these pieces, its other pieces are pinned at Δβ = 0."""
        if len(which) < WORTH_REUSING:
            return self.factor(which, diagonal)
        is_wanted = np.isin(self._factored, which)
        pinned = np.flatnonzero(~is_wanted).tolist()
        is_covered = np.count_nonzero(is_wanted) == len(which)
        if not (is_covered and 0 < len(pinned) < MOST_PINNED * len(which)):
            return self.factor(which, diagonal)
        for place in set(pinned) - set(self._responses):
            push = np.eye(1, len(is_wanted), place)[0]
            self._responses[place] = self._solve(push, np.zeros(self.membership.shape[1]))
        responses = np.array([self._responses[place] for place in pinned])

        def step(residual: Array, imbalance: Array, drift: Array) -> tuple[Array, Array]:
            padded = np.zeros(len(is_wanted))
            padded[is_wanted] = residual
            beta = self._solve(padded, imbalance)
            pushes = lapack.dgesv(responses[:, pinned].T, beta[pinned])[2]
            return (beta - pushes @ responses)[is_wanted], drift

        return step


class FeatureEquations:
    """f = X w. Keeping w as its own vector spares it the cancellation in Σ βᵢxᵢ."""

    def __init__(self, X: Matrix, membership: Array):
        rows, columns = X.shape
        self.X = X.toarray() if is_sparse(X) and rows < DENSE_ROWS and columns <= max(rows, DENSE_COLUMNS) else X
        self.membership, self.width, self.scale = membership, X.shape[1], squared_norms(X).max()

    def scores(self, beta: Array, w: Array) -> Array:
        return self.X @ w

    def drift(self, beta: Array, w: Array) -> Array:
        return beta @ self.X - w

    def factor(self, which: Array, diagonal: Array) -> Step:
        by = self._by_columns if len(which) > self.width + self.membership.shape[1] else self._by_rows
        return by(take(self.X, which), self.membership[which], diagonal)

    refactor = factor

    def _by_columns(self, X: Matrix, E: Array, diagonal: Array) -> Step:
        """Eliminate Δβ, and solve for (Δw, Δb)."""
        weights, columns = diagonal**-0.5, np.arange(self.width)
        A = scale_rows(_beside(X, E), weights)
        normal = np.ascontiguousarray(dense(A.T @ A))
        normal[columns, columns] += 1
        root = _root(normal, A, lambda: np.vstack([dense(A), np.eye(self.width, A.shape[1])]))

        def step(residual: Array, imbalance: Array, drift: Array) -> tuple[Array, Array]:
            move = _solve(root, (residual * weights) @ A + np.concatenate([drift, -imbalance]))
            return (residual * weights - A @ move) * weights, move[: self.width]

        return step

    def _by_rows(self, X: Matrix, E: Array, diagonal: Array) -> Step:
        """Eliminate Δw, and solve for Δβ."""
        gram = dense(X @ X.T)
        filler = _regularize(gram, diagonal, E)
        root = _root(gram, X, lambda: np.vstack([dense(X).T, np.sqrt(filler) * E.T, np.diag(np.sqrt(diagonal))]))
        solve = _with_sums(root, E)

        def step(residual: Array, imbalance: Array, drift: Array) -> tuple[Array, Array]:
            beta = solve(residual - X @ drift, imbalance)
            return beta, drift + beta @ X

        return step


class BoundedEquations:
    """f = X w, where many of the pieces are the user's bounds on single entries of w. Eliminating those only scales
    the columns, so a step costs what it would without them."""

    def __init__(self, X: Matrix, membership: Array, is_bound: Array):
        self.membership, self.width, self._is_bound = membership, X.shape[1], is_bound
        self._bounds, others = X[is_bound], X[~is_bound]
        self._others = others.toarray() if others.nnz > DENSE_SHARE * others.shape[0] * others.shape[1] else others
        self._place = np.where(is_bound, np.cumsum(is_bound), np.cumsum(~is_bound)) - 1  # among its own sort
        self.scale = squared_norms(others).max()

    def scores(self, beta: Array, w: Array) -> Array:
        scores = np.empty(len(beta))
        scores[self._is_bound], scores[~self._is_bound] = self._bounds @ w, self._others @ w
        return scores

    def drift(self, beta: Array, w: Array) -> Array:
        return beta[self._is_bound] @ self._bounds + beta[~self._is_bound] @ self._others - w

    def factor(self, which: Array, diagonal: Array) -> Step:
        is_bound = self._is_bound[which]
        bounds, X = self._place[which[is_bound]], take(self._others, self._place[which[~is_bound]])
        columns, slopes, damping = self._bounds.indices[bounds], self._bounds.data[bounds], diagonal[is_bound]
        stiffness = np.bincount(columns, slopes**2 / damping, self.width)
        shrink = (1 + stiffness) ** -0.5
        step_of_others = self._factor_others(X, shrink, which[~is_bound], diagonal[~is_bound])

        def step(residual: Array, imbalance: Array, drift: Array) -> tuple[Array, Array]:
            pull, move = np.bincount(columns, slopes * residual[is_bound] / damping, self.width), np.empty(len(which))
            move[~is_bound], w_move = step_of_others(residual[~is_bound], imbalance, (drift + pull) * shrink)
            w_move = w_move * shrink
            rough = (residual[is_bound] - slopes * w_move[columns]) / damping
            # That cancels where a bound is stiff. What w's own equation then lacks goes to the stiffest.
            lacking = w_move - move[~is_bound] @ X - drift - np.bincount(columns, slopes * rough, self.width)
            move[is_bound] = rough + lacking[columns] * slopes / damping / stiffness[columns]
            return move, w_move

        return step

    refactor = factor

    def _factor_others(self, X: Matrix, shrink: Array, which: Array, diagonal: Array) -> Step:
        if len(which) == 0:
            return lambda residual, imbalance, drift: (residual, drift)
        shrunk = X @ sparse.diags_array(shrink) if is_sparse(X) else X * shrink
        return FeatureEquations(shrunk, self.membership[which]).factor(np.arange(len(which)), diagonal)


Equations: TypeAlias = GramEquations | FeatureEquations | BoundedEquations


def equations_of(subproblem: Subproblem) -> Equations:
    (pieces, rows, is_gram), membership = subproblem, subproblem.pieces.membership()
    if is_sparse(rows) and pieces.own.n < pieces.n:
        is_bound = (np.arange(pieces.n) >= pieces.own.n) & (np.diff(rows.indptr) == 1) & ~membership.any(axis=1)
        if is_bound.any():
            return BoundedEquations(rows, membership, is_bound)
    return (GramEquations if is_gram else FeatureEquations)(rows, membership)


def fitted_offsets(E: Array, values: Array, weights: Array) -> Array:
    """The offsets that come nearest to these values of their pieces, in weighted squares."""
    weighted = E.T * weights
    return lapack.dgesv(weighted @ E, weighted @ values)[2] if E.shape[1] else np.zeros(0)


def _beside(left: Matrix, right: Array) -> Matrix:
    return sparse.hstack([left, sparse.csr_array(right)], format="csr") if is_sparse(left) else np.hstack([left, right])


def _regularize(gram: Array, diagonal: Array, E: Array) -> float:
    """Add D in place, and a multiple of EEᵀ, which is returned. Δb absorbs that, and it fills in the directions
    that the offsets stand for."""
    filler = middle(gram.diagonal()) + diagonal.min()
    gram += filler if E.shape[1] == 1 and (E == 1).all() else (filler * E) @ E.T
    gram.flat[:: len(gram) + 1] += diagonal
    return filler


def _with_sums(root: Array, E: Array) -> Callable[[Array, Array], Array]:
    """A solver of RᵀR Δβ + E Δb = residual with Eᵀ Δβ = imbalance."""
    if E.shape[1] == 0:
        return lambda residual, imbalance: _solve(root, residual)
    response = _solve(root, E)
    response = lapack.dgesv(E.T @ response, response.T)[2]  # Δβ for a unit of imbalance in each group

    def solve(residual: Array, imbalance: Array) -> Array:
        beta = _solve(root, residual - E @ (response @ residual))
        return beta + (imbalance - beta @ E) @ response

    return solve


def _root(product: Array, rows: Matrix, factor: Callable[[], Array]) -> Array:
    """R with RᵀR = AᵀA: by Cholesky of the product, or by QR of A if the product has lost too many digits."""
    if is_sparse(rows) and rows.shape[0] * rows.shape[1] > DENSE_ENTRIES:
        return jittered_root(product)
    root, failed = lapack.dpotrf(product.T, clean=False)
    if not failed and (root.diagonal() ** 2 > LEAST_PIVOT * product.diagonal()).all():
        return root
    return np.asfortranarray(np.linalg.qr(factor(), mode="r"))


def jittered_root(gram: Array) -> Array:
    """The Cholesky factor, after raising the diagonal by as little as rounding demands."""
    diagonal = gram.diagonal().copy()
    for jitter in JITTERS * np.sqrt(len(gram)):
        gram.flat[:: len(gram) + 1] = diagonal * (1 + jitter)
        root, failed = lapack.dpotrf(gram.T, clean=False)
        if not failed:
            break
    return root


def _solve(root: Array, right: Array) -> Array:
    return lapack.dpotrs(root, right)[0]
