"""The solution for every C in a range, and each C at which a row changes its case."""

import math
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from svm_qp.errors import InvalidProblemError
from svm_qp.problem import TubeProblem, inputs
from svm_qp.problem.problem import require_problem
from svm_qp.solution import Solution
from svm_qp.solution.kinds import TUBE_CASES
from svm_qp.solution.solution import CASES
from svm_qp.support.arrays import Array, read_only
from svm_qp.support.frames import Frame
from svm_qp.support.progress import Bar
from svm_qp.support.report import Report, Table

MOST_ROWS = 5000
SHOWN = 10  # changes


class ExactPath(Report):
    """Between two `breakpoints`, no row changes its case, and α and w are linear in C."""

    def __init__(self, segments: Any, C_min: float, C_max: float, changes: list[tuple[float, int, int, int]]):
        self.problem, self.C_min, self.C_max = segments.problem, C_min, C_max
        self._segments, self._changes = segments, np.reshape(changes, (-1, 4))
        self.breakpoints: Array = read_only(np.unique(self._changes[:, 0]))

    def at(self, C: float) -> Solution:
        """The certified solution at any C in the range."""
        return self._segments.solution(self._read(C))

    def alpha(self, C: float) -> Array:
        """α alone, which takes far less time. For a regression it is α − α*."""
        beta = self._segments.space.by_row(self._segments.beta(self._read(C)))
        return beta if isinstance(self.problem, TubeProblem) else abs(beta)

    def to_frame(self) -> pd.DataFrame:
        """One line for each change: its C, the row by the user's own index, and its case before and after."""
        rows, before, after = self._changes[:, 1:].T.astype(np.intp)
        names, index = TUBE_CASES if isinstance(self.problem, TubeProblem) else CASES, self.problem.index
        cases = {
            name: pd.Categorical.from_codes(codes, names) for name, codes in (("before", before), ("after", after))
        }
        return Frame({"C": self._changes[:, 0], "row": rows if index is None else list(index[rows])} | cases)

    def _read(self, C: float) -> float:
        meaning = f"from {self.C_min:g} to {self.C_max:g}, the range of this path"
        return inputs.read_parameter(C, "C", lambda value: self.C_min <= value <= self.C_max, meaning)

    def _table(self) -> Table:
        frame = self.to_frame()
        rows = [[f"{C:.6g}", *map(str, rest)] for C, *rest in frame.head(SHOWN).itertuples(index=False)]
        notes = [f"to_frame() has all {len(frame):,} changes."] * (len(frame) > SHOWN)
        title = f"Exact path from C = {self.C_min:g} to {self.C_max:g}: {len(self.breakpoints):,} breakpoints"
        return Table(title, rows, list(frame.columns), notes)


def exact_path(
    problem: Any, C_min: float, C_max: float, tol: float = 1e-6, progress: bool = True, max_time: float | None = None
) -> ExactPath:
    """Follow the solution from `C_min` to `C_max`, and find every C at which a row changes its case.

    The problem's own C is not used. It may have up to 5,000 rows. `max_time` is in seconds.
    """
    from svm_qp.solving.segments import Segments  # which loads Numba

    _require_straight(require_problem(problem))
    C_min = inputs.read_parameter(C_min, "C_min", lambda C: 0 < C < math.inf, "a positive, finite number")
    C_max = inputs.read_parameter(
        C_max, "C_max", lambda C: C_min * (1 + 1e-6) < C < math.inf, "finite, and above C_min"
    )
    problem.with_C(C_max)  # which refuses one that overflows
    clock, segments = inputs.start_clock(max_time), Segments(problem, inputs.read_tol(tol))
    changes: list[tuple[float, int, int, int]] = []
    before = None
    with closing(Bar(math.log(C_max / C_min), clock, progress)) as bar, np.errstate(all="ignore"):
        for C, signs in segments.follow(C_min, C_max, clock):
            after = _cases(problem, signs)
            if before is not None:
                changes += [(C, row, before[row], after[row]) for row in np.flatnonzero(before != after).tolist()]
            before = after
            bar.draw(math.log(C / C_min), f"C = {C:.4g}, after {len(changes):,} changes")
    return ExactPath(segments, C_min, C_max, changes)


def _cases(problem: Any, signs: Array) -> Array:
    """Each row's place among the names of the cases. Below a tube, it is the second constraint that needs its slack."""
    shortfalls = problem._layout.signed(signs)
    worst = shortfalls.max(axis=1)
    return (1 + worst + (worst > 0) * shortfalls.argmax(axis=1)).astype(np.int8)


def _require_straight(problem: Any) -> None:
    if not hasattr(problem, "C"):
        raise InvalidProblemError(f"A {type(problem).__name__} has no C to follow. Use path(problem, nus=...).")
    if getattr(problem, "loss", "hinge") != "hinge":
        raise InvalidProblemError("Under the squared hinge, alpha is nowhere linear in C. Use path(problem, Cs).")
    if problem.n > MOST_ROWS:
        raise InvalidProblemError(
            f"The problem has {problem.n:,} rows, and the limit for an exact path is {MOST_ROWS:,}. Use fewer, or "
            "path(problem, Cs), which has no limit."
        )
