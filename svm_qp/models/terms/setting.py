"""What the user's terms ask of a kernel, beyond what the textbook problem does."""

from typing import Any

import numpy as np
from scipy import sparse

from svm_qp.certificate import LinearSpace, Space, space_of
from svm_qp.errors import InvalidProblemError
from svm_qp.kernels.factor import Factor
from svm_qp.models.base import is_well_scaled
from svm_qp.models.features import has_origin, kernel_factor
from svm_qp.problem import BaseProblem
from svm_qp.problem.convexity import made_convex
from svm_qp.support.arrays import is_sparse


def setting_for(problem: BaseProblem, uses_b: bool, uses_rows: bool) -> tuple[BaseProblem, Space]:
    """The problem to solve, and the space to certify it in, for terms that use b alone or any row's score or ξ."""
    if problem.is_linear:
        return problem, space_of(problem)
    if uses_b and not has_origin(problem):
        raise InvalidProblemError(
            f"The kernel {problem.kernel!r} is semidefinite only where sum(alpha y) = 0, so b alone has no meaning. "
            "State your term on scores, or use a kernel that is semidefinite everywhere."
        )
    problem = convex_under(problem, uses_b, uses_rows)
    return problem, space_of(problem, uses_b=uses_b)


def factor_for(model: Any, problem: BaseProblem, space: Space, uses_b: bool) -> Factor | None:
    """The features to state terms on, if the space has none."""
    if isinstance(space, LinearSpace):
        return None
    # An anchored factor keeps Σβ = 0, which is all that a given kernel was tested for, and a flat kernel's digits.
    is_flat = space.gram().level and not is_well_scaled(problem, space)
    if space.is_centred and not uses_b and (is_flat or not problem.kernel.always_valid):
        return kernel_factor(problem, is_anchored=True)
    return model._factor if problem is model.problem and model._factor else kernel_factor(problem)


def convex_under(problem: BaseProblem, uses_b: bool, uses_rows: bool) -> BaseProblem:
    """A term on b unbalances β, and terms can give a β to rows that have no weight. A given kernel's diagonal may
    then need more than it has."""
    if not (problem.kernel.needs_testing and (uses_b or not problem.weights.all())):
        return problem
    counted = np.ones(problem.n) if uses_rows else problem.weights
    X, before = problem.X, problem.diagonal_shift
    if before is not None and not problem.kernel.reads_rows:  # Only the values as given show how they were rounded.
        X = sparse.csr_array(X - sparse.diags_array(before)) if is_sparse(X) else X - np.diag(before)
    X, shift = made_convex(problem.kernel, X, counted, problem._is_balanced and not uses_b)
    if shift is None or (before is not None and (shift <= before).all()):
        return problem
    return problem._changed(X=X, diagonal_shift=shift)
