"""f(x) on new rows, from the support vectors alone."""

from typing import Any

import numpy as np
from scipy import sparse

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels import Kernel
from svm_qp.kernels.gram import Arithmetic
from svm_qp.kernels.monomials import monomials
from svm_qp.support.arrays import Array, Matrix, compact, dense, distinct_rows, is_sparse, take

BLOCK = 100_000  # new rows prepared at a time


class KernelExpansion:
    """Σⱼ βⱼ k(zⱼ, x) + b. With one column of β for each function, several functions share the kernel work."""

    def __init__(self, kernel: Kernel, Z: Matrix, beta: Array, b: Array | float, arithmetic: Arithmetic):
        self.kernel, self.b, self.arithmetic = kernel, b, arithmetic
        self.total = beta.sum(axis=0, dtype=np.longdouble).astype(np.float64)
        self.used = np.flatnonzero(beta.reshape(len(beta), -1).any(axis=1))
        self.Z, self.beta = Z, beta[self.used]
        if kernel.reads_rows and len(self.used):
            support = take(Z, self.used)
            first, place = distinct_rows(support)
            self.Z, self.used = take(support, first), np.arange(len(first))
            merged = np.zeros((len(first), *beta.shape[1:]), np.longdouble)
            np.add.at(merged, place, self.beta)
            self.beta = merged.astype(np.float64)

    def __call__(self, X: Matrix) -> Array:
        if X.shape[0] > BLOCK:
            return np.concatenate([self(X[start : start + BLOCK]) for start in range(0, X.shape[0], BLOCK)])
        Z, place = self.Z, slice(None)
        if self.kernel.reads_rows:
            X = sparse.csr_array(X) if is_sparse(Z) else dense(X)
            if self.kernel.always_valid and X.shape[0] * Z.shape[0] > 1e7:
                X = compact(X)
                Z = sparse.csr_array(Z) if is_sparse(X) else dense(Z)
                first, place = distinct_rows(X)  # type: ignore[assignment]
                X = X if len(first) == X.shape[0] else take(X, first)
        with np.errstate(over="ignore", invalid="ignore"):
            gram = self.kernel.gram(X, Z, self.arithmetic)
            scores = gram.times(np.arange(X.shape[0]), self.used, self.beta) + (gram.level * self.total + self.b)
        return finite(scores[place])


def monomial_scores(kernel: Any, X: Matrix, w: Array, b: float) -> Array:
    height = 1 + 200_000 // len(w)
    with np.errstate(over="ignore", invalid="ignore"):
        parts = [monomials(kernel, X[start : start + height]) @ w + b for start in range(0, X.shape[0], height)]
    return finite(np.concatenate([[], *parts]))


def finite(scores: Array) -> Array:
    if not np.isfinite(scores).all():
        row = np.argwhere(~np.isfinite(scores))[0, 0]
        raise InvalidProblemError(f"The kernel overflows at row {row}. Scale new rows as the training rows were.")
    return scores
