"""f(x) on new rows, from w or else from the support vectors alone."""

from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels import RBF, Kernel, Linear
from svm_qp.kernels.gram import FAST, PLAIN, ROUGH, SMALL, Arithmetic, Gram
from svm_qp.kernels.monomials import monomial_count, monomials
from svm_qp.kernels.signs import sure_scores
from svm_qp.support.arrays import Array, Matrix, compact, dense, is_sparse, take
from svm_qp.support.columns import on_columns, used_columns, widened
from svm_qp.support.repeats import Repeats
from svm_qp.support.threads import cores

FEW_ROWS = 8
TRIAL = 64  # rows, which tell whether float32 settles enough signs to pay
BLOCK = 100_000  # new rows prepared at a time
MONOMIAL_BLOCK, KERNEL_BLOCK = 200_000, 1_000_000  # values at a time, which stay in the processor's cache
WORTH_PREPARING = 1e7  # kernel values, from which it pays to look for zeros and repeats in the new rows


class ByFeatures:
    """f(x) = w·φ(x) + b, for a kernel that is written out. For several functions, w has a line for each."""

    def __init__(self, kernel: Kernel, w: Matrix, b: Any):
        self.kernel, self.b, self.columns = kernel, b, used_columns(w)
        self.w = dense(w if self.columns is None else on_columns(w, self.columns)).T

    def __call__(self, X: Matrix, for_signs: bool = False) -> Array:
        if isinstance(self.kernel, Linear):
            return _in_blocks(self._linear, X, max(X.shape[0], 1))
        return _in_blocks(self._by_monomials, X, 1 + MONOMIAL_BLOCK // len(self.w))

    def _linear(self, X: Matrix) -> Array:
        if self.columns is None:
            return X @ self.w + self.b
        X = on_columns(sparse.csr_array(X), self.columns)
        return (X if X.shape[1] == len(self.w) else X[:, : len(self.w)]) @ self.w + self.b

    def _by_monomials(self, X: Matrix) -> Array:
        has_constant = len(self.w) > monomial_count(self.kernel, X.shape[1])
        return monomials(self.kernel, X, has_constant=has_constant) @ self.w + self.b


class ByKernel:
    """f(x) = Σⱼ βⱼ k(zⱼ, x) + b. For several functions, β is a sparse matrix with a line for each.

    New rows of a precomputed kernel have a column for every training row, and `support` picks those of Z.
    """

    def __init__(self, kernel: Kernel, Z: Matrix, support: Array, beta: Matrix, b: Any, may_compile: bool = True):
        self.kernel, self.Z, self.support, self.beta, self.b = kernel, Z, support, beta, b
        self.may_compile = may_compile
        self.columns = None
        if kernel.reads_rows and len(support):
            if kernel.always_valid and (columns := used_columns(Z)) is not None:
                self.Z, self.columns = on_columns(Z, columns), columns
            if not is_sparse(beta):  # Opposite β's on copies of a row cancel before any rounding.
                repeats = Repeats.of_rows(self.Z)
                self.Z, self.beta = repeats.distinct(self.Z), repeats.summed(beta, np.longdouble).astype(np.float64)
            self.support = np.arange(self.Z.shape[0])

    def __call__(self, X: Matrix, for_signs: bool = False) -> Array:
        """Scores that are `for_signs` have the right signs, but may have few right digits."""
        if len(self.support) == 0:
            return np.zeros((X.shape[0], *self.beta.shape[:-1])) + self.b
        return _in_blocks(partial(self._scores, for_signs=for_signs), X, BLOCK)

    def _scores(self, X: Matrix, for_signs: bool) -> Array:
        Z, repeats = self.Z, None
        if self.kernel.reads_rows:
            X, Z = self._on_the_same_columns(X)
        if self.kernel.always_valid and X.shape[0] * Z.shape[0] > WORTH_PREPARING:
            X = compact(X)
            Z, repeats = sparse.csr_array(Z) if is_sparse(X) else dense(Z), Repeats.of_rows(X)
            X = repeats.distinct(X)
        elif self.kernel.always_valid and X.shape[0] <= FEW_ROWS and X.shape[1] < Z.size:
            X = dense(X)  # which spares transposing a sparse Z
        is_large = self.may_compile and X.shape[0] * len(self.support) > SMALL**2
        may_round = for_signs and is_large and isinstance(self.kernel, RBF) and not is_sparse(self.beta)
        scores = self._for_signs(X, Z) if may_round else self._in_float64(X, Z, FAST if is_large else PLAIN)
        return scores if repeats is None else scores[repeats.which]

    def _in_float64(self, X: Matrix, Z: Matrix, arithmetic: Arithmetic = FAST) -> Array:
        gram = self.kernel.gram(X, Z, arithmetic)
        constant = gram.level * self._total + self.b if gram.level else self.b
        return self._product(gram, np.arange(X.shape[0])) + constant

    def _for_signs(self, X: Matrix, Z: Matrix) -> Array:
        """In float32, and again in float64 for the rows whose sign its rounding could have changed."""
        gram, rows = self.kernel.gram(X, Z, ROUGH), np.arange(X.shape[0])
        sure = partial(sure_scores, gram, self.beta, self.b)
        is_worth_a_trial = len(rows) * len(self.support) > WORTH_PREPARING
        if gram.own_ulps is None or (
            is_worth_a_trial and np.isnan(sure(rows[:: 1 + len(rows) // TRIAL])).mean() > 1 / 3
        ):
            return self._in_float64(X, Z)
        scores = sure(rows)
        if len(doubtful := np.flatnonzero(np.isnan(scores))):
            scores[doubtful] = self._in_float64(take(X, doubtful), Z)
        return scores

    def _on_the_same_columns(self, X: Matrix) -> tuple[Matrix, Matrix]:
        """X and Z, stored alike."""
        if not is_sparse(self.Z):
            return dense(X), self.Z
        X = X if is_sparse(X) else sparse.csr_array(X)
        X = X if self.columns is None else on_columns(X, self.columns)
        return X, widened(self.Z, X.shape[1])

    @cached_property
    def _total(self) -> Array:
        """Σβ, which the kernel's level multiplies."""
        return self.beta.astype(np.longdouble).sum(axis=-1).astype(np.float64)

    def _product(self, gram: Gram, rows: Array) -> Array:
        if not is_sparse(self.beta):
            return gram.times(rows, self.support, self.beta)
        parts = np.array_split(rows, 1 + len(rows) * len(self.support) // KERNEL_BLOCK)
        return np.hstack(cores.map(lambda i: self.beta @ gram.matrix(parts[i], self.support).T, len(parts))).T


def _in_blocks(scores_of: Any, X: Matrix, block: int) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        starts = range(0, X.shape[0], block)
        scores = scores_of(X) if len(starts) <= 1 else np.concatenate([scores_of(X[i : i + block]) for i in starts])
    if not np.isfinite(scores).all():
        row = np.argwhere(~np.isfinite(scores))[0, 0]
        raise InvalidProblemError.in_row("The kernel overflows", row, ". Scale new rows as the training rows were.")
    return scores
