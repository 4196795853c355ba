"""A certificate for anybody's numbers."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from svm_qp.analysis.diagnosis import Diagnosis, Numbers, beta_of, diagnosed, optimum_of
from svm_qp.errors import InvalidProblemError
from svm_qp.problem import BaseProblem, inputs
from svm_qp.problem.problem import require_problem
from svm_qp.support.arrays import Array


def certify(
    problem: BaseProblem,
    *,
    alpha: Any = None,
    alpha_star: Any = None,
    b: Any = None,
    w: Any = None,
    rho: Any = None,
    epsilon: Any = None,
    tol: float = 1e-6,
) -> Diagnosis:
    """Check numbers from any solver against a problem, and say what is wrong if they are not optimal.

    Parameters
    ----------
    problem : Problem, or any other kind of problem
        The problem that the numbers are meant to solve.
    alpha : array-like of shape (rows,), optional
        The multipliers. If you give w without them, the lower bound comes from solving the problem.
    alpha_star : array-like of shape (rows,), optional
        For a regression. Without it, ``alpha`` is taken to be α − α*.
    b : float, optional
        The intercept. By default, the best one for w.
    w : array-like of shape (columns,), optional
        The weights, for the linear kernel only. By default, those that α gives.
    rho, epsilon : float, optional
        For the problems in which they are variables. By default, the best ones for w.
    tol : float, default=1e-6
        The relative gap to prove. Give a rough solver a rough one.

    Returns
    -------
    Certificate
        Its ``holds`` is the verdict. It has three more attributes. ``causes`` are the likely mistakes, in words: see
        docs/certificate.md. ``gap_by_row`` is each row's part of the gap, and ``worst_rows`` are the positions of up to
        five rows that carry most of it.

    Raises
    ------
    InvalidProblemError
        If neither α nor w is given, or a value has the wrong length or is not a variable of this problem. Numbers that
        are merely wrong raise nothing.

    Examples
    --------
    >>> import svm_qp as sq
    >>> problem = sq.Problem(*sq.datasets.three_points())
    >>> sq.certify(problem, alpha=[0.25, 0, 0.25], b=-2).holds
    True
    >>> sq.certify(problem, w=[0.5, 0.5], b=2).causes
    ('w is optimal, and b has the wrong sign: b should be -2.',)
    """
    offsets = _read_offsets(require_problem(problem), {"b": b, "rho": rho, "epsilon": epsilon})
    tol = inputs.read_tol(tol)
    if w is not None:
        if not problem.is_linear:
            raise InvalidProblemError("Only the linear kernel has a vector w. Pass alpha and b alone.")
        if (
            isinstance(w, pd.Series)
            and problem.columns
            and len(w) == len(problem.columns) == len({*w.index, *problem.columns})
        ):
            w = w[list(problem.columns)]
        w = inputs.read_numbers(np.ravel(w), "w", problem.X.shape[1], "column")
    if alpha is None and (w is None or alpha_star is not None):
        raise InvalidProblemError("alpha is missing. Pass it, or with the linear kernel pass w and b alone.")
    beta = beta_of(optimum_of(problem, tol)) if alpha is None else _read_beta(problem, alpha, alpha_star)
    with np.errstate(all="ignore"):
        return diagnosed(Numbers(problem, beta, w, offsets), tol, has_alpha=alpha is not None)


def _read_beta(problem: BaseProblem, alpha: Any, alpha_star: Any) -> Array:
    alpha, layout = inputs.read_numbers(alpha, "alpha", problem.n), problem._layout
    if len(problem._suffixes) == 1:
        if alpha_star is not None:
            raise InvalidProblemError(f"A {type(problem).__name__} has no alpha_star. Pass alpha alone.")
        return layout.beta(alpha[:, None])
    if alpha_star is None:
        return layout.beta(layout.alpha(alpha))
    return layout.beta(np.column_stack([alpha, inputs.read_numbers(alpha_star, "alpha_star", problem.n)]))


def _read_offsets(problem: BaseProblem, named: dict[str, Any]) -> Array | None:
    """A value that follows from the others, or from the problem, may be given too if it is the right one."""
    given = {
        name: inputs.read_numbers(np.ravel(v), name, 1, "problem")[0] for name, v in named.items() if v is not None
    }
    if problem._offset_names == ("rho",) and "b" in given:
        given = {"rho": -given["b"]} | given
    missing = [name for name in problem._offset_names if name not in given]
    offsets = np.array(problem._offsets_in(SimpleNamespace(**dict.fromkeys(missing, 0.0), **given)), float)
    implied = problem._named_offsets(offsets)
    for name in given.keys() - problem._offset_names:
        if name not in implied or implied[name] != given[name]:
            raise InvalidProblemError(f"{name} is not a variable of this {type(problem).__name__}. Leave it out.")
    if len(missing) == len(problem._offset_names):
        return None
    if "b" in missing:
        raise InvalidProblemError(f"{problem._offset_names[1]} was given without b. Pass both, or b alone, or neither.")
    return np.array([given["b"]]) if missing else offsets
