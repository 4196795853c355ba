"""Which feature space a problem is certified in."""

from svm_qp.certificate.kernel_space import KernelSpace
from svm_qp.certificate.linear_space import LinearSpace, MonomialSpace
from svm_qp.certificate.space import Space
from svm_qp.kernels import Polynomial
from svm_qp.kernels.gram import SMALL, Arithmetic, arithmetic_for
from svm_qp.kernels.monomials import monomial_count
from svm_qp.problem import Problem
from svm_qp.support.arrays import squared_norms


def space_of(problem: Problem, arithmetic: Arithmetic | None = None) -> Space:
    arithmetic = arithmetic or arithmetic_for(problem.n)
    if problem.is_linear:
        return LinearSpace(problem.X, arithmetic)
    if isinstance(problem.kernel, Polynomial) and prefers_monomials(problem):
        return MonomialSpace(problem.X, problem.kernel, arithmetic)
    return KernelSpace(problem, arithmetic)


def prefers_monomials(problem: Problem) -> bool:
    """Whether a polynomial kernel's features are few, or else affordable and needed for precision."""
    kernel = problem.kernel
    if not (isinstance(kernel, Polynomial) and kernel.always_valid and kernel.degree > 0):
        return False
    count = monomial_count(kernel, problem.X.shape[1])
    if count * problem.n > 3e7:
        return False
    largest = (float(kernel.gamma) * squared_norms(problem.X).max() + kernel.coef0) ** kernel.degree
    is_few = problem.n > SMALL and count <= min(problem.n / 8, 500)
    return is_few or (count <= 10_000 and float(largest) * float(problem.penalties.max()) > 1e7)
