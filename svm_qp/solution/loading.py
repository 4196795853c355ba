"""Read a saved solution."""

import os
from typing import Any

from svm_qp.errors import InvalidProblemError
from svm_qp.solution import saving
from svm_qp.solution.kinds import solution_of
from svm_qp.solution.solution import Solution


def load(path: str | os.PathLike[str], *, function: Any = None) -> Solution:
    """Read a saved solution. If its kernel is `Custom`, pass the function again (a list, if there are several)."""
    solution = solution_of(**saving.read(path, function))
    if function is not None:
        problem, rows = solution.problem, slice(None, None, 1 + solution.problem.n // 50)
        shifted = 0 if problem.diagonal_shift is None else problem.diagonal_shift.max() * solution._answer.alpha.sum()
        allowed = 1e-5 * (solution._unit + abs(solution.margins[rows])) + shifted + 1e-12 * abs(solution.b)
        if not (abs(solution.decision_function(problem.X[rows]) - solution.scores[rows]) <= allowed).all():
            raise InvalidProblemError(
                "This function does not give the saved margins. Pass the one that was solved with."
            )
    return solution
