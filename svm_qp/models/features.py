"""The matrices that the models are built on, refused early where they would not fit."""

from scipy import sparse

from svm_qp.certificate.choose_space import kernel_space_of
from svm_qp.errors import InvalidProblemError
from svm_qp.kernels.factor import Factor, factorize
from svm_qp.kernels.gram import PLAIN, SMALL
from svm_qp.problem import BaseProblem
from svm_qp.problem.convexity import has_an_origin
from svm_qp.support.arrays import Array, Matrix, compact, freeze
from svm_qp.support.memory import CVXPY_BYTES, require_memory

MAX_DUAL_ROWS = 5000
USE_SOLVE_DUAL = "Use solve_dual(problem), which never forms the whole matrix."


def linear_rows(problem: BaseProblem) -> Matrix:
    return compact(problem.X)


def feature_rows(problem: BaseProblem) -> tuple[Matrix, Factor | None]:
    """Rows whose inner products are the kernel's values. A large factor waits until it is needed: see whole.py."""
    if problem.is_linear:
        return linear_rows(problem), None
    if problem.n > SMALL:
        return sparse.eye_array(problem.n, format="csr"), None
    factor = kernel_factor(problem)
    return factor.features, factor


def kernel_factor(problem: BaseProblem, is_anchored: bool = False) -> Factor:
    """An anchored factor has one of the rows as its origin. That keeps a flat kernel's digits, but changes b."""
    space = kernel_space_of(problem, PLAIN)
    gram, first = space.gram(), space.repeats.first
    anchor = None if not is_anchored and has_origin(problem) else int(first[gram.size.argmin()])
    factor = factorize(gram if anchor is None else gram.anchored())
    features = factor.features[space.row_place]
    freeze(features)
    return Factor(features, first[factor.pivots], anchor)


def gram_matrix(problem: BaseProblem) -> Array:
    size, what = CVXPY_BYTES * problem.n**2, f"The whole CVXPY dual on {problem.n:,} rows"
    if problem.n > MAX_DUAL_ROWS:
        raise InvalidProblemError(
            f"{what} needs about {size / 1e9:,.0f} GB; the limit is {MAX_DUAL_ROWS:,} rows. {USE_SOLVE_DUAL}"
        )
    require_memory(size, what, USE_SOLVE_DUAL)
    space = kernel_space_of(problem, PLAIN)
    gram = space.gram() if has_origin(problem) else space.gram().anchored()
    K = gram.matrix(space.row_place, space.row_place) + gram.level
    return (K + K.T) / 2


def has_origin(problem: BaseProblem) -> bool:
    """A kernel that is semidefinite only where Σβ = 0 gives the rows' differences, but not their lengths."""
    is_known = problem.kernel.always_valid or not problem._is_balanced
    return is_known or has_an_origin(kernel_space_of(problem, PLAIN).gram())
