"""Solutions over a range of C or ν."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from svm_qp.analysis.validation import validator
from svm_qp.api import solve_primal
from svm_qp.errors import InvalidProblemError
from svm_qp.problem import inputs
from svm_qp.problem.problem import require_problem
from svm_qp.solution import Solution
from svm_qp.solving.continuation import solve_ascending
from svm_qp.solving.plan import Request
from svm_qp.support.arrays import read_only
from svm_qp.support.docstrings import described_as
from svm_qp.support.progress import Bar, Stage
from svm_qp.support.report import Report, Table
from svm_qp.support.threads import cores


class Path(Report, Sequence[Solution]):
    """The result of `path`: a sequence of solutions, which you can index, slice and loop over.

    Attributes
    ----------
    validation_scores : ndarray or None
        Each solution's score on the held-out rows, if any were given.

    Examples
    --------
    >>> import svm_qp as sq
    >>> problem = sq.Problem(*sq.datasets.moons(), kernel=sq.RBF(1))
    >>> path = sq.path(problem, [0.01, 1, 1e4], validation=sq.datasets.moons(500, seed=1))
    >>> path.validation_scores.round(2), path.best.problem.C
    (array([0.87, 0.9 , 0.84]), 1.0)
    """

    def __init__(self, solutions: Iterable[Solution], validation_scores: Any = None):
        self._solutions = tuple(solutions)
        self.validation_scores = None if validation_scores is None else read_only(np.array(validation_scores))

    def __getitem__(self, place: Any) -> Any:
        if not isinstance(place, slice):
            return self._solutions[place]
        return Path(self._solutions[place], None if self.validation_scores is None else self.validation_scores[place])

    def __len__(self) -> int:
        return len(self._solutions)

    @property
    def parameter(self) -> str:
        """The parameter that varies: "C" or "nu"."""
        Cs, nus = ({getattr(solution.problem, name, None) for solution in self} for name in ("C", "nu"))
        return "nu" if None in Cs or (len(nus) > 1 and len(Cs) == 1) else "C"

    @property
    def best(self) -> Solution:
        """The first solution with the highest validation score. It raises `InvalidProblemError` if there are none."""
        if self.validation_scores is None or np.isnan(self.validation_scores).all():
            raise InvalidProblemError(
                "This path has no validation scores. Give validation=(X, y), of two rows or more."
            )
        return self[int(np.nanargmax(self.validation_scores))]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the solutions.

        Returns
        -------
        pandas.DataFrame
            One line for each: its C or ν, objective, margin width, soft error, numbers of support vectors (all, free
            and at the cap), relative gap, and any validation score.

        Examples
        --------
        >>> import svm_qp as sq
        >>> path = sq.path(sq.Problem(*sq.datasets.overlapping()), [0.1, 1])
        >>> path.to_frame()[["C", "objective", "n_support"]].round(2)
             C  objective  n_support
        0  0.1       1.89         25
        1  1.0      13.02         16
        """
        varied = self.parameter
        names = [varied, "objective", "margin_width", "soft_error", "n_support", "n_free", "n_at_C", "relative_gap"]
        rows = []
        for s in self:
            support, free = len(s.support), s._count_below_the_cap()
            sizes = getattr(s.problem, varied), s.objective, s.margin_width, s.soft_error
            rows.append((*sizes, support, free, support - free, s.certificate.relative_gap))
        frame = pd.DataFrame(rows, columns=names)
        return frame if self.validation_scores is None else frame.assign(validation_score=self.validation_scores)

    def _table(self) -> Table:
        frame, formats = self.to_frame(), [".4g", ".6g", ".4g", ".4g", ",", ",", ",", ".0e", ".4g"]
        rows = [list(map(format, row, formats)) for row in frame.itertuples(index=False)]
        return Table(f"Path over {len(self)} values of {self.parameter}", rows, list(frame.columns))


@described_as(solve_primal)
def path(
    problem: Any,
    Cs: Iterable[float] | None = None,
    tol: float = 1e-6,
    progress: bool = True,
    max_time: float | None = None,
    *,
    nus: Iterable[float] | None = None,
    validation: tuple[Any, Any] | None = None,
    metric: Callable[[Any, Any], float] | None = None,
) -> Path:
    """Solve one problem for several values of C, or of ν.

    This is faster than solving each alone. It uses svm_qp's own methods, and runs a CVXPY model only under terms that
    are not affine constraints.

    Parameters
    ----------
    problem : problem or Primal
        A `Primal` may have your own terms, and each solution then has its prices.
    Cs : iterable of float, optional
        The values of C. For a problem with no C, they are taken as values of ν.
    tol, progress
        As in `solve_primal`.
    max_time : float, optional
        A limit in seconds, for all the values together.
    nus : iterable of float, optional
        The values of ν, in place of ``Cs``.
    validation : tuple (X, y), optional
        Held-out rows, on which each solution gets a score.
    metric : callable, optional
        ``metric(y, predictions)`` gives that score. Higher must be better, so negate an error. By default it is the
        accuracy, R² for a regression, and D² for a quantile.

    Returns
    -------
    Path
        The certified solutions, in the order of the values.

    Raises
    ------
    InvalidProblemError
        If no values are given, both kinds are, or one does not suit the problem.
    NotCertifiedError, InfeasibleError
        As in `solve_primal`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> path = sq.path(sq.Problem(*sq.datasets.overlapping()), [0.01, 0.1, 1])
    >>> [round(solution.margin_width, 2) for solution in path]
    [4.23, 2.11, 1.22]
    """
    model, problem = (problem, problem.problem) if hasattr(problem, "subject_to") else (None, problem)
    name = "C" if nus is None and hasattr(require_problem(problem), "C") else "nu"
    if not hasattr(require_problem(problem), name):
        raise InvalidProblemError(f"A {type(problem).__name__} has no nu. Give Cs instead.")
    if nus is not None and Cs is not None:
        raise InvalidProblemError("A path varies one parameter. Give Cs or nus, but not both.")
    values, example = Cs if nus is None else nus, "np.logspace(-2, 2, 30)" if name == "C" else "[0.1, 0.2, 0.5]"
    if not np.iterable(values) or not (problems := [getattr(problem, f"with_{name}")(value) for value in values]):
        raise InvalidProblemError(f"{name}s is {values!r}. Give one or more values of {name}, such as {example}.")
    distinct = {getattr(step, name): step for step in problems}
    ascending, clock = sorted(distinct), inputs.start_clock(max_time)
    steps = [distinct[value] for value in ascending]
    score, bar = validator(problem, validation, metric), Bar(len(steps), clock, progress)

    def stage(number: int) -> Stage:
        return Stage(bar, number, f"{name} = {ascending[number]:.4g} ({number + 1} of {len(steps)})")

    with closing(bar), cores.held():
        if model is not None and model._terms:
            from svm_qp.models.terms.front import solve_with_terms  # Only terms need CVXPY, which is slow to import.

            found = (solve_with_terms(model, Request(None), tol, clock, stage(k), step) for k, step in enumerate(steps))
            solved = dict(zip(ascending, (each.solution for each in found), strict=True))
        else:
            solved = dict(zip(ascending, solve_ascending(steps, tol, lambda: clock, stage), strict=True))
    solutions = [solved[getattr(step, name)] for step in problems]
    return Path(solutions, score and [score(solution) for solution in solutions])
