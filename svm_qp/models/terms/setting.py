"""What the user's terms ask of a kernel, beyond what the textbook problem does."""

import numpy as np

from svm_qp.certificate import LinearSpace, Space, space_of
from svm_qp.certificate.choose_space import kernel_space_of
from svm_qp.certificate.linear_space import MonomialSpace
from svm_qp.errors import InvalidProblemError
from svm_qp.kernels.factor import Factor
from svm_qp.kernels.gram import arithmetic_for
from svm_qp.models.base import is_well_scaled
from svm_qp.models.features import kernel_factor
from svm_qp.models.terms.terms import Terms
from svm_qp.problem import BaseProblem
from svm_qp.problem.convexity import made_convex


def setting_for(problem: BaseProblem, terms: Terms, factor: Factor | None) -> tuple[BaseProblem, Space, Factor | None]:
    """The problem to solve, the space to certify it in, and the factor to work on if that space has no features."""
    if factor is None:
        return problem, space_of(problem), None
    if terms.uses_w:
        raise InvalidProblemError(
            f"With the kernel {problem.kernel!r}, a term cannot use the model's w. State it on scores, b and xi."
        )
    if terms.uses_b and factor.anchor is not None:
        raise InvalidProblemError(
            f"The kernel {problem.kernel!r} is semidefinite only where sum(alpha y) = 0, so b alone has no meaning. "
            "State your term on scores, or use a kernel that is semidefinite everywhere."
        )
    if (convex := _convex_under(terms, problem)) is not problem:
        problem, factor = convex, kernel_factor(convex)

    space = space_of(problem)
    # The monomials leave the kernel's constant to b, which a term on b would notice.
    if isinstance(space, MonomialSpace) and space.is_centred and terms.uses_b and problem.kernel.power_series()[0]:
        space = kernel_space_of(problem, arithmetic_for(problem.n))
    if isinstance(space, LinearSpace):
        return problem, space, None
    # An anchored factor keeps Σβ = 0, which is all that a given kernel was tested for, and a flat kernel's digits.
    is_flat = space.gram().level and not is_well_scaled(problem, space)
    if space.is_centred and not terms.uses_b and (is_flat or not problem.kernel.always_valid):
        factor = kernel_factor(problem, is_anchored=True)
    return problem, space, factor


def _convex_under(terms: Terms, problem: BaseProblem) -> BaseProblem:
    """A term on b unbalances β, and terms can give a β to rows that have no weight. A given kernel's diagonal may
    then need more than it has."""
    if not (problem.kernel.needs_testing and (terms.uses_b or not problem.weights.all())):
        return problem
    counted = np.ones(problem.n) if terms.probes or terms.uses_xi else problem.weights
    X, shift = made_convex(problem.kernel, problem.X, counted, problem._is_balanced and not terms.uses_b)
    if shift is None:
        return problem
    if problem.diagonal_shift is not None:  # A precomputed matrix held that already, and a function's did not.
        shift = (
            np.maximum(shift, problem.diagonal_shift) if problem.kernel.reads_rows else shift + problem.diagonal_shift
        )
    return problem._changed(X=X, diagonal_shift=shift)
