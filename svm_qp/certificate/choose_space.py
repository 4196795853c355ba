"""Which feature space a problem is certified in, and the unit of its residuals there."""

from dataclasses import replace

import numpy as np

from svm_qp.certificate.kernel_space import KernelSpace
from svm_qp.certificate.linear_space import LinearSpace, MonomialSpace
from svm_qp.certificate.space import Space
from svm_qp.kernels.gram import SMALL, Arithmetic, arithmetic_for
from svm_qp.kernels.monomials import can_write_out, monomial_count
from svm_qp.problem import BaseProblem
from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import power_of_two, squared_norms

FEW_MONOMIALS = 500  # Newton's method on this many columns still beats SMO on the kernel.
GRAM_REACH = 1e7  # Past this C · k(x, x), rounding in a Gram matrix begins to hide the margins.
NU_REACH = 1e4  # Where there is no C, it does so once k(x, x) is this many times the rows' spread.
SAMPLE = 64  # rows, from which the size of the scores is told


def space_of(problem: BaseProblem, arithmetic: Arithmetic | None = None, uses_b: bool = False) -> Space:
    """Centred monomials leave a kernel's constant to b, which a term that `uses_b` alone would notice."""
    arithmetic = arithmetic or arithmetic_for(problem.n)
    if problem.is_linear:
        return LinearSpace(problem.X, arithmetic, problem._is_balanced, problem._pieces_per_row)
    if prefers_monomials(problem):
        is_centred = problem._is_balanced and not (uses_b and problem.kernel.power_series()[0])
        return MonomialSpace(problem.X, problem.kernel, arithmetic, is_centred, problem._pieces_per_row)
    return kernel_space_of(problem, arithmetic)


def pieces_in(problem: BaseProblem, space: Space) -> Pieces:
    """The problem's pieces. Where they have no targets to give them a unit, it is how far the scores can vary."""
    pieces = problem._pieces()
    if pieces.target.any() or not pieces.sums.any():
        return pieces
    used = np.flatnonzero(pieces.span)
    sample = space.place[used[:: 1 + len(used) // SAMPLE]]
    K = space.gram().matrix(sample, sample)
    around_the_mean, along_the_mean = K.diagonal().mean() - K.mean(), K.mean(axis=0).std() * (not pieces.is_balanced)
    spread = max(around_the_mean, along_the_mean) or abs(K).max()
    return replace(pieces, unit=power_of_two(abs(pieces.sums).sum() * spread)) if 0 < spread < np.inf else pieces


def kernel_space_of(problem: BaseProblem, arithmetic: Arithmetic) -> KernelSpace:
    return KernelSpace(
        problem.X, problem.kernel, arithmetic, problem.diagonal_shift, problem._is_balanced, problem._pieces_per_row
    )


def prefers_monomials(problem: BaseProblem) -> bool:
    """Whether a polynomial kernel's features are few, or else affordable and needed for precision."""
    kernel, X = problem.kernel, problem.X
    if problem.is_linear or not can_write_out(kernel, X):
        return False
    if problem.n > SMALL and monomial_count(kernel, X.shape[1]) <= min(problem.n / 8, FEW_MONOMIALS):
        return True
    longest, pieces = squared_norms(X).argmax(), problem._pieces()
    largest = float(kernel(X[[longest]])[0, 0])
    if pieces.target.any():
        return largest * float(pieces.span.max()) > GRAM_REACH * pieces.unit
    # With no targets, the margin is at most the rows' spread, and nothing tells beforehand how much less.
    K = kernel(X[:: 1 + problem.n // SAMPLE])
    spread = float(K.diagonal().mean() - K.mean())
    return monomial_count(kernel, X.shape[1]) <= FEW_MONOMIALS or largest > NU_REACH * spread
