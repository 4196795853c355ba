"""Check that a kernel on these rows makes a convex problem, and find what rounding demands of its diagonal.

The dual is concave if βᵀKβ ≥ 0 wherever Σβ = 0. A constant in K, or a term cᵢ + cⱼ, does not count there.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NoReturn

import numpy as np
from scipy import sparse
from scipy.linalg import eigvalsh, lapack

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels import RBF, Kernel, Laplacian, Linear
from svm_qp.kernels.gram import PLAIN, Gram
from svm_qp.problem.grain import Grain, grain_of
from svm_qp.problem.symmetry import floored, require_steady, require_symmetric, size_and_spread, strips, symmetric_gram
from svm_qp.support.arrays import EPS, Array, Matrix, is_sparse, sum_of_squares
from svm_qp.support.memory import require_memory
from svm_qp.support.repeats import Repeats

LARGEST = 1e300  # kernel value
SAMPLE = 1000  # A sample of this many rows is tested first, so that most refusals are quick.

# A negative eigenvalue passes as rounding if it is within these shares of a Frobenius norm.
SINGLE_ROUNDING = 5e-7  # of K itself, in float32
SPREAD_ROUNDING = 5e-7  # of K's spread, for digits that were lost before it was centred or scaled
MOST_OF_SPREAD, MOST_OF_COARSE_SPREAD = 3e-3, 0.1  # and never more, however high a level the spread sits on


def made_convex(kernel: Kernel, X: Matrix, weights: Array, is_balanced: bool = True) -> tuple[Matrix, Array | None]:
    """X, and what is added to the diagonal of its Gram matrix, if anything. A given matrix takes it in itself.

    If β need not be balanced, the matrix has to be semidefinite in every direction.
    """
    X, grain = (X, None) if kernel.reads_rows else symmetric_gram(X)
    if isinstance(kernel, RBF | Laplacian) or (isinstance(kernel, Linear) and sum_of_squares(X) < LARGEST):
        return X, None
    gram = _finite_gram(kernel, X)
    if kernel.always_valid:
        return X, None

    # Repeated rows are one point, so they share one entry of the diagonal.
    first, place = Repeats.of_rows(X) if kernel.reads_rows else Repeats.none(len(weights))
    used = np.flatnonzero(np.bincount(place, weights))
    unsteadiness = require_steady(kernel, X, gram, first[used]) if kernel.reads_rows else 0.0
    if not kernel.needs_testing:
        return X, None
    shift = np.zeros(len(first))
    scaled = partial(_Scaled, gram if is_balanced else gram.with_level(), grain, unsteadiness, is_balanced)
    shift[used] = _least_shift(kernel, gram, first[used], scaled)
    if not shift.any():
        return X, None
    if kernel.reads_rows:
        return X, shift[place]
    diagonal = X.diagonal().copy()
    shift = np.where(shift > 0, np.nextafter(diagonal + shift, np.inf) - diagonal, 0)
    if is_sparse(X):
        return sparse.csr_array(X + sparse.diags_array(shift)), shift
    X = X if X.flags.writeable else X.copy()
    np.fill_diagonal(X, diagonal + shift)
    return X, shift


def has_an_origin(gram: Gram) -> bool:
    """Whether a sample of K is semidefinite to rounding in every direction, and not only where Σβ = 0."""
    rows = np.random.default_rng(0).permutation(len(gram.size))[:SAMPLE]
    K = gram.matrix(rows, rows) + gram.level
    size = floored(np.sqrt(abs(K.diagonal())))
    K /= np.outer(size, size)
    return _is_definite(K, SINGLE_ROUNDING * float(np.linalg.norm(K)) + EPS)


def _finite_gram(kernel: Kernel, X: Matrix) -> Gram:
    with np.errstate(over="ignore", invalid="ignore"):
        gram = kernel.gram(X, X, PLAIN)
        fits = gram.size**2 + abs(gram.level) < LARGEST
    if not fits.all():
        raise InvalidProblemError(
            f"The kernel {kernel!r} overflows float64 at row {fits.argmin()}. "
            "Scale the columns down, or lower the kernel's gamma or degree."
        )
    return gram


def _least_shift(kernel: Kernel, gram: Gram, rows: Array, scaled: Callable[[Array], "_Scaled"]) -> Array:
    """For each row, an addition to the diagonal after which K is semidefinite."""
    sample = scaled(np.sort(np.random.default_rng(0).permutation(rows)[:SAMPLE]))
    least = eigvalsh(sample.matrix, subset_by_index=[0, 0], check_finite=False)[0]
    if least < -sample.allowed:
        _refuse(kernel, gram, sample.rows, is_whole=len(rows) <= SAMPLE)
    if len(rows) <= SAMPLE:
        return (max(-least, 0) * 1.02 + 2 * sample.noise) * (least < sample.noise) * sample.size**2

    whole = scaled(rows)
    if least > whole.noise and _is_definite(whole.matrix, -whole.noise):
        return np.zeros(len(rows))
    # The eigenvalues of rounding noise grow with the root of the number of rows.
    enough = min(max(-1.2 * least * math.sqrt(len(rows) / SAMPLE), whole.noise), whole.allowed)
    if not _is_definite(whole.matrix, enough):
        too_little, enough = enough, whole.allowed
        if not _is_definite(whole.matrix, enough):
            _refuse(kernel, gram, rows, is_whole=True)
        while enough > 3 * too_little:
            middle = math.sqrt(too_little * enough)
            too_little, enough = (too_little, middle) if _is_definite(whole.matrix, middle) else (middle, enough)
    return (enough + whole.noise) * whole.size**2


class _Scaled:
    """A Gram matrix with each row divided by its size, and if β is balanced, on the directions that it has.

    An eigenvalue within `noise` of zero has no known sign, and one above −`allowed` may come from rounding.
    """

    def __init__(self, gram: Gram, grain: Grain | None, unsteadiness: float, is_balanced: bool, rows: Array):
        """A function's values come with no `grain`, and have yet to be checked for symmetry."""
        remedy = "Use fewer rows. For a function that you know to be a kernel, pass Custom(f, assume_valid=True)."
        require_memory(9 * len(rows) ** 2, f"Testing the kernel on all {len(rows):,} rows", remedy)
        self.rows, self.matrix = rows, gram.matrix(rows, rows)
        K, root = self.matrix, math.sqrt(len(rows))
        if grain is None:
            grain = grain_of(K[:64] + gram.level)
            unsteadiness = max(unsteadiness, require_symmetric(K, rows, gram.level, grain))
        self.size = size_and_spread(K.diagonal() + gram.level, K[0] + gram.level)[0]
        K /= self.size
        K /= self.size[:, None]
        across = 1 / self.size
        varying_norm = float(np.linalg.norm(K))
        norm = varying_norm + abs(gram.level) * (across @ across)

        spread = _without_direction(K, across / np.linalg.norm(across)) if is_balanced else varying_norm
        self.noise: float = 4 * EPS * varying_norm + 2 * root * unsteadiness
        rounding = float(grain.relative * norm + grain.absolute * (across @ across)) + SPREAD_ROUNDING * spread
        self.allowed = (
            min(rounding, (MOST_OF_COARSE_SPREAD if grain.is_known else MOST_OF_SPREAD) * spread) + self.noise
        )


def _without_direction(K: Array, unit: Array) -> float:
    """Project a direction out of K in place, and give it an ordinary eigenvalue. Returns the norm of the rest."""
    pull = K @ unit
    pull -= unit * (unit @ pull) / 2
    for part in strips(len(K)):
        K[part] -= np.outer(unit[part], pull) + np.outer(pull[part], unit)
    norm = float(np.linalg.norm(K))
    for part in strips(len(K)):
        K[part] += np.outer(unit[part] * norm / math.sqrt(len(K)), unit)
    return norm


def _is_definite(K: Array, shift: float) -> bool:
    """Whether K + shift·I has a Cholesky factor. That takes one triangle of K, which the other then restores."""
    diagonal = K.diagonal().copy()
    np.fill_diagonal(K, diagonal + shift)
    failed = lapack.dpotrf(K.T, overwrite_a=True, clean=False)[1]
    for part in strips(len(K)):
        K[part, : part.start] = K[: part.start, part].T
        K[part, part] = np.triu(K[part, part]) + np.triu(K[part, part], 1).T
    np.fill_diagonal(K, diagonal)
    return not failed


def _refuse(kernel: Kernel, gram: Gram, rows: Array, is_whole: bool) -> NoReturn:
    finding, shift = "a negative eigenvalue", ""
    if len(rows) <= SAMPLE:
        least = eigvalsh(gram.matrix(rows, rows) + gram.level, subset_by_index=[0, 0])[0]
        finding = f"the eigenvalue {least:.3g}" + ("" if is_whole else " or a lower one")
        shift = f", or K + {-1.05 * least:.3g} * np.eye(len(K))" if is_whole and not kernel.reads_rows else ""
    raise InvalidProblemError(
        f"The kernel {kernel!r} is indefinite on these rows: its Gram matrix has {finding}, so the problem is not "
        f'convex.\nUse kernel="rbf" in an estimator, or RBF() in a problem{shift}.'
    )
