"""Solutions over a range of C or ν."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from svm_qp.analysis.validation import validator
from svm_qp.errors import InvalidProblemError
from svm_qp.problem import inputs
from svm_qp.problem.problem import require_problem
from svm_qp.solution import Solution
from svm_qp.solving.continuation import solve_ascending
from svm_qp.solving.plan import Request
from svm_qp.support.arrays import read_only
from svm_qp.support.progress import Bar, Stage
from svm_qp.support.report import Report, Table
from svm_qp.support.threads import cores


class Path(Report, Sequence[Solution]):
    """One certified solution for each value of the `parameter`, C or ν, in the order given."""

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
        """Which one varies: "C" or "nu"."""
        Cs, nus = ({getattr(solution.problem, name, None) for solution in self} for name in ("C", "nu"))
        return "nu" if None in Cs or (len(nus) > 1 and len(Cs) == 1) else "C"

    @property
    def best(self) -> Solution:
        """The first solution with the highest validation score."""
        if self.validation_scores is None or np.isnan(self.validation_scores).all():
            raise InvalidProblemError(
                "This path has no validation scores. Give validation=(X, y), of two rows or more."
            )
        return self[int(np.nanargmax(self.validation_scores))]

    def to_frame(self) -> pd.DataFrame:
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
    """Solve for each of the `Cs`, or of the `nus`. Along C, each solve starts from the solution before it.

    A `Primal` with your own terms may take the place of the problem, and each solution then has its prices.
    A problem that has no C takes its values of ν in either place. `max_time` is in seconds, for the whole path.
    `validation` is held-out rows and their y, on which each solution gets a score: `metric(y, predictions)`, or else
    the accuracy, R² for a regression, and D² for a quantile. Higher is better, so negate an error.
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
