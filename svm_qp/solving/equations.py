"""The linearized KKT equations, which refinement and the interior-point method both solve.

In the signed multipliers β = αy, for some of the rows and a positive diagonal D:

    Δf + D Δβ + Δb = residual,    Σ Δβ = imbalance,    Δw − Σ Δβᵢxᵢ = drift
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from svm_qp.problem import Problem
from svm_qp.support.arrays import EPS, Array, Matrix, dense, is_sparse, scale_rows, squared_norms, take

# (residual, imbalance, drift) → (Δβ, Δw)
Step: TypeAlias = Callable[[Array, float, Array], tuple[Array, Array]]


class GramEquations:
    """f = K β + offset. There is no w, so it is the empty vector here."""

    width = 0

    def __init__(self, K: Array, offset: Array | float = 0.0):
        self.K, self.offset, self.scale = K, offset, K.diagonal().max()
        self._rows = np.arange(0)

    def scores(self, beta: Array, w: Array) -> Array:
        return self.K @ beta + self.offset

    def change(self, beta: Array, w: Array) -> Array:
        return self.K @ beta

    def drift(self, beta: Array, w: Array) -> Array:
        return w

    def factor(self, rows: Array, diagonal: Array) -> Step:
        block = self.K.copy() if len(rows) == len(self.K) else self.K.take(rows, 0).take(rows, 1)
        self._rows, self._solve = rows, _balanced(_jittered_root(_with_ones(block, diagonal)))
        self._pinned: dict[int, Array] = {}
        return lambda residual, imbalance, drift: (self._solve(residual, imbalance), drift)

    def refactor(self, rows: Array, diagonal: Array) -> Step:
        """As `factor`. If a large factor already covers these rows, its other rows are pinned instead."""
        kept = np.isin(self._rows, rows)
        pinned = np.flatnonzero(~kept)
        if np.count_nonzero(kept) < len(rows) or len(rows) < 150 or not 0 < len(pinned) < len(rows) / 8:
            return self.factor(rows, diagonal)
        for place in set(pinned.tolist()) - set(self._pinned):
            self._pinned[place] = self._solve(np.eye(1, len(kept), place)[0], 0.0)
        responses = np.array([self._pinned[place] for place in pinned.tolist()])

        def step(residual: Array, imbalance: float, drift: Array) -> tuple[Array, Array]:
            padded = np.zeros(len(kept))
            padded[kept] = residual
            beta = self._solve(padded, imbalance)
            forces = lapack.dgesv(responses[:, pinned].T, beta[pinned])[2]
            return (beta - forces @ responses)[kept], drift

        return step


class FeatureEquations:
    """f = X w. Keeping w as its own vector spares it the cancellation in Σ βᵢxᵢ."""

    def __init__(self, X: Matrix):
        self.X = X.toarray() if is_sparse(X) and X.shape[1] <= X.shape[0] < 5000 else X
        self.width, self.scale = X.shape[1], squared_norms(X).max()

    def scores(self, beta: Array, w: Array) -> Array:
        return self.X @ w

    change = scores

    def drift(self, beta: Array, w: Array) -> Array:
        return beta @ self.X - w

    def factor(self, rows: Array, diagonal: Array) -> Step:
        X = take(self.X, rows)
        return self._by_columns(X, diagonal) if len(rows) > self.width else self._by_rows(X, diagonal)

    refactor = factor

    def _by_columns(self, X: Matrix, diagonal: Array) -> Step:
        weights = diagonal**-0.5
        A = scale_rows(_beside(X, np.ones((X.shape[0], 1))), weights)
        normal = np.ascontiguousarray(dense(A.T @ A))
        normal.flat[: -1 : self.width + 2] += 1
        root = _root(normal, A, lambda: np.vstack([dense(A), np.eye(self.width, self.width + 1)]))

        def step(residual: Array, imbalance: float, drift: Array) -> tuple[Array, Array]:
            move = _solve(root, (residual * weights) @ A + np.append(drift, -imbalance))
            return (residual * weights - A @ move) * weights, move[:-1]

        return step

    def _by_rows(self, X: Matrix, diagonal: Array) -> Step:
        gram = dense(X @ X.T)
        ones = np.full(len(gram), np.sqrt(_typical(gram, diagonal)))
        gram = _with_ones(gram, diagonal)
        root = _root(gram, X, lambda: np.vstack([dense(X).T, ones, np.diag(np.sqrt(diagonal))]))
        solve = _balanced(root)

        def step(residual: Array, imbalance: float, drift: Array) -> tuple[Array, Array]:
            beta = solve(residual - X @ drift, imbalance)
            return beta, drift + beta @ X

        return step


Equations: TypeAlias = GramEquations | FeatureEquations


def equations_of(problem: Problem) -> Equations:
    return FeatureEquations(problem.X) if problem.is_linear else GramEquations(problem.X)


def anchored(K: Array) -> tuple[Array, Array]:
    """Move the origin of feature space to the shortest row, in place. Also gives each row's product with it.

    Under Σβ = 0 this changes only b, and it makes a Gram matrix without its level semidefinite again.
    """
    anchor = K.diagonal().argmin()
    products = K[anchor].copy()
    K -= products
    K -= (products - products[anchor])[:, None]
    return K, products


def _beside(left: Matrix, right: Array) -> Matrix:
    return sparse.hstack([left, sparse.csr_array(right)], format="csr") if is_sparse(left) else np.hstack([left, right])


def _typical(gram: Array, diagonal: Array) -> float:
    middle = len(gram) // 2
    return np.partition(gram.diagonal(), middle)[middle] + diagonal.min()


def _with_ones(gram: Array, diagonal: Array) -> Array:
    """K + D, plus a multiple of 11ᵀ that Δb absorbs and that fills in the direction which b stands for."""
    gram += _typical(gram, diagonal)
    gram.flat[:: len(gram) + 1] += diagonal
    return gram


def _balanced(root: Array) -> Callable[[Array, float], Array]:
    response = _solve(root, np.ones(len(root)))
    response /= response.sum()

    def solve(residual: Array, imbalance: float) -> Array:
        beta = _solve(root, residual - response @ residual)
        return beta + (imbalance - beta.sum()) * response

    return solve


def _root(product: Array, rows: Matrix, factor: Callable[[], Array]) -> Array:
    """R with RᵀR = AᵀA: by Cholesky of the product, or by QR of A if the product has lost too many digits."""
    if is_sparse(rows) and rows.shape[0] * rows.shape[1] > 1e6:  # too large to make dense
        return _jittered_root(product)
    root, failed = lapack.dpotrf(product.T, clean=False)
    if not failed and (root.diagonal() ** 2 > 1e-11 * product.diagonal()).all():
        return root
    return np.asfortranarray(np.linalg.qr(factor(), mode="r"))


def _jittered_root(gram: Array) -> Array:
    """The Cholesky factor, after raising the diagonal by as little as rounding demands."""
    diagonal = gram.diagonal().copy()
    for jitter in 4 * EPS * np.sqrt(len(gram)) * 30.0 ** np.arange(11):
        gram.flat[:: len(gram) + 1] = diagonal * (1 + jitter)
        root, failed = lapack.dpotrf(gram.T, clean=False)
        if not failed:
            break
    return root


def _solve(root: Array, right: Array) -> Array:
    return lapack.dpotrs(root, right)[0]
