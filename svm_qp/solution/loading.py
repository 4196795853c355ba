"""Read a saved solution or predictor."""

import os
from typing import Any

import numpy as np

from svm_qp.errors import InvalidProblemError
from svm_qp.solution import saving
from svm_qp.solution.kinds import solution_of
from svm_qp.solution.predictor import Predictor
from svm_qp.solution.solution import Solution

CHECKED_ROWS = 50


def load(path: str | os.PathLike[str], *, function: Any = None) -> Any:
    """Read a saved solution or predictor. Loading runs no code from the file.

    Parameters
    ----------
    path : str or path-like
        A file that this or any earlier version saved.
    function : callable or list of callables, optional
        The function of a `Custom` kernel, which a file cannot hold. If there are several, list them from left to right.
        Without it, all that needs no kernel still works.

    Returns
    -------
    Solution or Predictor
        Whichever was saved.

    Raises
    ------
    InvalidProblemError
        If the file is damaged, edited, not svm_qp's or from a newer version, or if the function does not give the saved
        values.
    OSError
        If the file cannot be opened.

    Warns
    -----
    UserWarning
        Of anything that the file could not hold.

    Examples
    --------
    >>> import svm_qp as sq
    >>> sq.solve_dual(sq.Problem(*sq.datasets.three_points())).save("solution.npz")
    >>> sq.load("solution.npz").predict([[4, 4]])
    array([1])
    """
    fields = saving.read(path, function)
    probe = fields.pop("probe", None)
    loaded = solution_of(**fields) if "problem" in fields else Predictor(**fields)
    if function is not None and not (
        _gives_its_scores(loaded) if isinstance(loaded, Solution) else _gives(loaded, probe)
    ):
        raise InvalidProblemError("This function does not give the saved margins. Pass the one that was solved with.")
    return loaded


def _gives_its_scores(solution: Solution) -> bool:
    problem, rows = solution.problem, slice(None, None, 1 + solution.problem.n // CHECKED_ROWS)
    shifted = 0 if problem.diagonal_shift is None else problem.diagonal_shift.max() * solution._answer.alpha.sum()
    allowed = 1e-5 * (solution._unit + abs(solution.margins[rows])) + shifted + 1e-12 * abs(solution.b)
    return bool((abs(solution.predictor._function(problem.X[rows]) - solution.scores[rows]) <= allowed).all())


def _gives(predictor: Predictor, probe: Any) -> bool:
    """`probe` is the saved kernel between a few of the support vectors."""
    return probe is None or np.allclose(saving.probe_of(predictor), probe, rtol=1e-5, atol=1e-5 * np.ptp(probe))
