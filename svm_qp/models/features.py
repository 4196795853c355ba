"""The matrices that the models are built on, refused early where they would not fit."""

import numpy as np

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels.factor import Factor, factorize
from svm_qp.kernels.gram import PLAIN, Gram
from svm_qp.problem import Problem
from svm_qp.support.arrays import Array, Matrix, compact
from svm_qp.support.memory import CVXPY_BYTES, require_memory

MAX_DUAL_ROWS = 5000
USE_SOLVE_DUAL = "Use solve_dual(problem), which never forms the whole matrix."


def linear_rows(problem: Problem) -> Matrix:
    return compact(problem.X)


def feature_rows(problem: Problem) -> tuple[Matrix, Factor | None]:
    """Rows whose inner products are the kernel's values."""
    if problem.is_linear:
        return linear_rows(problem), None
    factor = factorize(_gram(problem))
    return factor.features, factor


def gram_matrix(problem: Problem) -> Array:
    size, what = CVXPY_BYTES * problem.n**2, f"The whole CVXPY dual on {problem.n:,} rows"
    if problem.n > MAX_DUAL_ROWS:
        raise InvalidProblemError(
            f"{what} needs about {size / 1e9:,.0f} GB; the limit is {MAX_DUAL_ROWS:,} rows. {USE_SOLVE_DUAL}"
        )
    require_memory(size, what, USE_SOLVE_DUAL)
    gram, rows = _gram(problem), np.arange(problem.n)
    K = gram.matrix(rows, rows) + gram.level
    return (K + K.T) / 2


def _gram(problem: Problem) -> Gram:
    return problem.kernel.gram(problem.X, problem.X, PLAIN)
