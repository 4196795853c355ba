"""f(x) on new rows, from w or else from the support vectors alone."""

from typing import Any

import numpy as np
from scipy import sparse

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels import Kernel, Linear
from svm_qp.kernels.gram import Arithmetic
from svm_qp.kernels.monomials import monomial_count, monomials
from svm_qp.support.arrays import Array, Matrix, compact, dense, is_sparse, take
from svm_qp.support.repeats import Repeats

BLOCK = 100_000  # new rows prepared at a time
MONOMIAL_BLOCK = 200_000  # monomials at a time, which stay in the processor's cache
WORTH_PREPARING = 1e7  # kernel values, from which it pays to look for zeros and repeats in the new rows


class Predictor:
    """f(x) = w·φ(x) + b if there is a w, and otherwise Σⱼ βⱼ k(zⱼ, x) + b.

    With one column of w or β for each function, several functions share the work.
    """

    def __init__(self, kernel: Kernel, Z: Matrix, beta: Any, w: Array | None, b: Any, arithmetic: Arithmetic):
        self.kernel, self.w, self.b, self.arithmetic = kernel, w, b, arithmetic
        if w is not None:
            return
        self.total = beta.sum(axis=0, dtype=np.longdouble).astype(np.float64)
        self.used = np.flatnonzero(beta.reshape(len(beta), -1).any(axis=1))
        self.Z, self.beta = Z, beta[self.used]
        if kernel.reads_rows and len(self.used):
            support = take(Z, self.used)
            repeats = Repeats.of_rows(support)
            self.Z, self.used = repeats.distinct(support), np.arange(len(repeats.first))
            self.beta = repeats.summed(self.beta, np.longdouble).astype(np.float64)

    def __call__(self, X: Matrix) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            if isinstance(self.kernel, Linear):
                scores = X @ self.w + self.b
            else:
                block, of = (
                    (BLOCK, self._by_kernel)
                    if self.w is None
                    else (1 + MONOMIAL_BLOCK // len(self.w), self._by_monomials)
                )
                starts = range(0, X.shape[0], block)
                scores = (
                    of(X) if len(starts) <= 1 else np.concatenate([of(X[start : start + block]) for start in starts])
                )
        if not np.isfinite(scores).all():
            row = np.argwhere(~np.isfinite(scores))[0, 0]
            raise InvalidProblemError(f"The kernel overflows at row {row}. Scale new rows as the training rows were.")
        return scores

    def _by_monomials(self, X: Matrix) -> Array:
        has_constant = len(self.w) > monomial_count(self.kernel, X.shape[1])  # type: ignore[arg-type]
        return monomials(self.kernel, X, has_constant=has_constant) @ self.w + self.b

    def _by_kernel(self, X: Matrix) -> Array:
        Z, repeats = self.Z, None
        if self.kernel.reads_rows:
            X = sparse.csr_array(X) if is_sparse(Z) else dense(X)
            if self.kernel.always_valid and X.shape[0] * Z.shape[0] > WORTH_PREPARING:
                X = compact(X)
                Z, repeats = sparse.csr_array(Z) if is_sparse(X) else dense(Z), Repeats.of_rows(X)
                X = repeats.distinct(X)
        gram = self.kernel.gram(X, Z, self.arithmetic)
        scores = gram.times(np.arange(X.shape[0]), self.used, self.beta) + (gram.level * self.total + self.b)
        return scores if repeats is None else scores[repeats.which]
