"""Solutions over a range of C."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from svm_qp.errors import InvalidProblemError
from svm_qp.problem import Problem, inputs
from svm_qp.problem.problem import require_problem
from svm_qp.solution import Solution
from svm_qp.solving.continuation import solve_ascending
from svm_qp.support.report import Report, Table


class Path(Report, Sequence[Solution]):
    """One certified solution for each C, in the order given."""

    def __init__(self, solutions: Iterable[Solution]):
        self._solutions = tuple(solutions)

    def __getitem__(self, place: Any) -> Any:
        return Path(self._solutions[place]) if isinstance(place, slice) else self._solutions[place]

    def __len__(self) -> int:
        return len(self._solutions)

    def to_frame(self) -> pd.DataFrame:
        names = ["C", "objective", "margin_width", "soft_error", "n_support", "n_free", "n_at_C", "relative_gap"]
        counts = [(len(s.support), len(s.free)) for s in self]
        rows = [
            (s.problem.C, s.objective, s.margin_width, s.soft_error, n, free, n - free, s.certificate.relative_gap)
            for s, (n, free) in zip(self, counts, strict=True)
        ]
        return pd.DataFrame(rows, columns=names)

    def _table(self) -> Table:
        frame, formats = self.to_frame(), [".4g", ".6g", ".4g", ".4g", ",", ",", ",", ".0e"]
        rows = [list(map(format, row, formats)) for row in frame.itertuples(index=False)]
        return Table(f"Path over {len(self)} values of C", rows, list(frame.columns))


def path(
    problem: Problem, Cs: Iterable[float], tol: float = 1e-6, progress: bool = True, max_time: float | None = None
) -> Path:
    """Solve for each C, from the least to the greatest, each time starting from the last solution.

    `max_time` is in seconds, for the whole path.
    """
    require_problem(problem)
    if not np.iterable(Cs) or not (problems := [problem.with_C(C) for C in Cs]):
        raise InvalidProblemError(f"Cs is {Cs!r}. Give one or more values of C, such as np.logspace(-2, 2, 30).")
    ascending = sorted({step.C: step for step in problems}.values(), key=lambda step: step.C)
    clock = inputs.start_clock(max_time)
    solved = {solution.problem.C: solution for solution in solve_ascending(ascending, tol, clock, progress)}
    return Path(solved[step.C] for step in problems)
