"""Which feature space a problem is certified in."""

from svm_qp.certificate.kernel_space import KernelSpace
from svm_qp.certificate.linear_space import LinearSpace, MonomialSpace
from svm_qp.certificate.space import Space
from svm_qp.kernels.gram import SMALL, Arithmetic, arithmetic_for
from svm_qp.kernels.monomials import can_write_out, monomial_count
from svm_qp.problem import Problem
from svm_qp.support.arrays import squared_norms

FEW_MONOMIALS = 500  # Newton's method on this many columns still beats SMO on the kernel.
GRAM_REACH = 1e7  # Past this C · k(x, x), rounding in a Gram matrix begins to hide the margins.


def space_of(problem: Problem, arithmetic: Arithmetic | None = None) -> Space:
    arithmetic = arithmetic or arithmetic_for(problem.n)
    if problem.is_linear:
        return LinearSpace(problem.X, arithmetic)
    if prefers_monomials(problem):
        return MonomialSpace(problem.X, problem.kernel, arithmetic)
    return kernel_space_of(problem, arithmetic)


def kernel_space_of(problem: Problem, arithmetic: Arithmetic) -> KernelSpace:
    return KernelSpace(problem.X, problem.kernel, arithmetic, problem.diagonal_shift)


def prefers_monomials(problem: Problem) -> bool:
    """Whether a polynomial kernel's features are few, or else affordable and needed for precision."""
    kernel, X = problem.kernel, problem.X
    if problem.is_linear or not can_write_out(kernel, X):
        return False
    if problem.n > SMALL and monomial_count(kernel, X.shape[1]) <= min(problem.n / 8, FEW_MONOMIALS):
        return True
    longest = squared_norms(X).argmax()
    return float(kernel(X[[longest]])[0, 0]) * float(problem.penalties.max()) > GRAM_REACH
