"""A certificate for anybody's numbers."""

from typing import Any

import numpy as np

from svm_qp.certificate.bounds import assess
from svm_qp.certificate.certificate import Certificate
from svm_qp.certificate.choose_space import space_of
from svm_qp.errors import InvalidProblemError
from svm_qp.problem import Problem, inputs
from svm_qp.problem.hinge import pieces_of


def certify(problem: Problem, *, alpha: Any, b: Any = None, w: Any = None, tol: float = 1e-6) -> Certificate:
    """Bound the optimum from anybody's numbers. w defaults to Σαᵢyᵢxᵢ, and b to the best one for that w."""
    beta = inputs.read_numbers(alpha, "alpha", problem.n) * problem.y
    if b is not None:
        b = inputs.read_numbers(np.ravel(b), "b", 1, "problem")
    if w is not None:
        if not problem.is_linear:
            raise InvalidProblemError("Only the linear kernel has a vector w. Pass alpha and b alone.")
        w = inputs.read_numbers(np.ravel(w), "w", problem.X.shape[1], "column")
    return assess(pieces_of(problem), space_of(problem), beta, w, b, inputs.read_tol(tol)).certificate
