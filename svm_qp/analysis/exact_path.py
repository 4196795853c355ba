"""The solution for every C in a range, and each C at which a row changes its case."""

import math
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from svm_qp.api import solve_primal
from svm_qp.errors import InvalidProblemError
from svm_qp.problem import TubeProblem, inputs
from svm_qp.problem.problem import require_problem
from svm_qp.solution import Solution
from svm_qp.solution.kinds import TUBE_CASES
from svm_qp.solution.solution import CASES
from svm_qp.support.arrays import Array, read_only
from svm_qp.support.docstrings import described_as
from svm_qp.support.frames import Frame
from svm_qp.support.progress import Bar
from svm_qp.support.report import Report, Table

MOST_ROWS = 5000
SHOWN = 10  # changes


class ExactPath(Report):
    """The result of `exact_path`.

    Attributes
    ----------
    problem : problem
        As given.
    C_min, C_max : float
        The ends of the range.
    breakpoints : ndarray
        Each C at which a row changes its case, as ``Solution.to_frame`` names those, in ascending order. Values within
        10⁻¹⁰ of one another count as one.

    Examples
    --------
    >>> import svm_qp as sq
    >>> exact = sq.exact_path(sq.Problem(*sq.datasets.three_points()), 0.01, 10)
    >>> exact.breakpoints.round(6), exact.at(5).w.round(3)
    (array([0.25]), array([0.5, 0.5]))
    """

    def __init__(self, segments: Any, C_min: float, C_max: float, changes: list[tuple[float, int, int, int]]):
        self.problem, self.C_min, self.C_max = segments.problem, C_min, C_max
        self._segments, self._changes = segments, np.reshape(changes, (-1, 4))
        self.breakpoints: Array = read_only(np.unique(self._changes[:, 0]))

    def at(self, C: float) -> Solution:
        """Get the certified solution at one C.

        Parameters
        ----------
        C : float
            From ``C_min`` to ``C_max``.

        Returns
        -------
        Solution
            With a full certificate.

        Raises
        ------
        InvalidProblemError
            If C is outside that range.

        Examples
        --------
        >>> import svm_qp as sq
        >>> exact = sq.exact_path(sq.Problem(*sq.datasets.three_points()), 0.01, 10)
        >>> exact.at(0.1).w.round(3)
        array([0.2, 0.2])
        """
        return self._segments.solution(self._read(C))

    @described_as(at)
    def alpha(self, C: float) -> Array:
        """Get α alone at one C, in far less time than ``at`` takes.

        Parameters
        ----------
        C
            As in `ExactPath.at`.

        Returns
        -------
        ndarray of shape (rows,)
            α, or α − α* for a regression.

        Raises
        ------
        InvalidProblemError
            As in `ExactPath.at`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> exact = sq.exact_path(sq.Problem(*sq.datasets.three_points()), 0.01, 10)
        >>> exact.alpha(0.1).round(3)
        array([0.1, 0. , 0.1])
        """
        beta = self._segments.space.by_row(self._segments.beta(self._read(C)))
        return beta if isinstance(self.problem, TubeProblem) else abs(beta)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the changes of case.

        Returns
        -------
        pandas.DataFrame
            One line for each: its C, the row by your own index, and its case before and after. Rows with no weight are
            left out.

        Examples
        --------
        >>> import svm_qp as sq
        >>> exact = sq.exact_path(sq.Problem(*sq.datasets.three_points()), 0.01, 10)
        >>> exact.to_frame().round(6)
              C  row  before after
        0  0.25    0  inside    on
        1  0.25    2  inside    on
        """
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


@described_as(solve_primal)
def exact_path(
    problem: Any, C_min: float, C_max: float, tol: float = 1e-6, progress: bool = True, max_time: float | None = None
) -> ExactPath:
    """Follow the solution over a whole range of C, and find every C at which a row reaches or leaves the margin.

    Between two such values, α and w are linear in C. docs/tuning.md says how exact the result is.

    Parameters
    ----------
    problem : Problem, RegressionProblem, NuRegressionProblem or QuantileProblem
        Of up to 5,000 rows, and not with the squared hinge. Its own C is not used.
    C_min, C_max : float
        The ends of the range: above 0, and finite.
    tol, progress
        As in `solve_primal`.
    max_time : float, optional
        A limit in seconds.

    Returns
    -------
    ExactPath
        The breakpoints, and the solution at any C.

    Raises
    ------
    InvalidProblemError
        If the problem or the range is not as described.
    NotCertifiedError
        If time runs out, or rounding ends the path, which it does where C · k(x, x) is about 10⁸. The message names the
        last C that was reached.

    Examples
    --------
    >>> import svm_qp as sq
    >>> exact = sq.exact_path(sq.Problem(*sq.datasets.three_points()), 0.01, 10)
    >>> exact.breakpoints.round(6)
    array([0.25])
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
