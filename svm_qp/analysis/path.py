"""Solutions over a range of C."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from svm_qp.certificate import Space
from svm_qp.certificate.spaces import prefers_monomials
from svm_qp.errors import InvalidProblemError
from svm_qp.problem import Problem
from svm_qp.solution import Solution
from svm_qp.solving import routes
from svm_qp.solving.search import Point, Search, require_problem
from svm_qp.support.report import Report, Table
from svm_qp.support.threads import cores


class Path(Report, Sequence[Solution]):
    """One certified solution for each C, in the order given."""

    def __init__(self, solutions: Iterable[Solution]):
        self._solutions = tuple(solutions)

    def __getitem__(self, place: Any) -> Any:
        return Path(self._solutions[place]) if isinstance(place, slice) else self._solutions[place]

    def __len__(self) -> int:
        return len(self._solutions)

    def to_frame(self) -> pd.DataFrame:
        names = [
            "C",
            "objective",
            "margin_width",
            "soft_error",
            "n_support",
            "n_free",
            "n_at_C",
            "relative_gap",
        ]
        counts = [(len(s.support), len(s.free)) for s in self]
        rows = [
            (
                s.problem.C,
                s.objective,
                s.margin_width,
                s.soft_error,
                n,
                free,
                n - free,
                s.certificate.relative_gap,
            )
            for s, (n, free) in zip(self, counts, strict=True)
        ]
        return pd.DataFrame(rows, columns=names)

    def _table(self) -> Table:
        frame, formats = self.to_frame(), [".4g", ".6g", ".4g", ".4g", ",", ",", ",", ".0e"]
        rows = [list(map(format, row, formats)) for row in frame.itertuples(index=False)]
        return Table(f"Path over {len(self)} values of C", rows, list(frame.columns))


def path(problem: Problem, Cs: Iterable[float], tol: float = 1e-6, progress: bool = True) -> Path:
    """Solve for each C, from the least to the greatest, each time starting from the last solution."""
    require_problem(problem)
    if not isinstance(Cs, Iterable) or not (problems := [problem.with_C(C) for C in Cs]):
        raise InvalidProblemError(f"Cs is {Cs!r}. Give one or more values of C, such as np.logspace(-2, 2, 30).")
    solved: dict[float, Solution] = {}
    with cores:
        spaces: dict[bool, Space] = {}  # the prepared rows and kernel, shared along the path
        for step in sorted(problems, key=lambda step: step.C):
            if step.C not in solved:
                kind = prefers_monomials(step)
                with Search(step, tol, None, progress, spaces.get(kind)) as search:
                    spaces[kind] = search.space
                    start = _predicted(list(solved.values())[-2:], search)
                    solved[step.C] = routes.solve(search, None, "auto", start)
    return Path(solved[step.C] for step in problems)


def _predicted(neighbours: list[Solution], search: Search) -> Point | None:
    """The last solution with α scaled to the new C, which keeps it feasible and scales its scores alike."""
    if not neighbours:
        return None
    last, problem = neighbours[-1], search.problem
    w = last.w if problem.is_linear else last.monomial_w
    if problem.is_hard or not (last.mu == 0)[problem.weights > 0].any():  # C no longer matters
        return Point(last.alpha, last.margins, w)
    ratio = problem.C / last.problem.C
    if ratio > 10:
        return None
    alpha = np.where(last.mu == 0, problem.penalties, last.alpha * ratio)
    return Point(alpha, last.margins * ratio, w)
