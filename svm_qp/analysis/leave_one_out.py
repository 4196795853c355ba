"""Each row's score from the model that was fitted without it."""

from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from svm_qp.api import solve_primal
from svm_qp.errors import InvalidProblemError
from svm_qp.problem import TubeProblem, TwoClassProblem, inputs
from svm_qp.problem.problem import refuse_chunked
from svm_qp.solution import Solution
from svm_qp.support.arrays import Array, read_only
from svm_qp.support.docstrings import described_as
from svm_qp.support.frames import Frame
from svm_qp.support.progress import Bar
from svm_qp.support.report import Report, Table
from svm_qp.support.threads import cores


@dataclass(frozen=True, repr=False, eq=False)
class LeaveOneOut(Report):
    """The result of `leave_one_out`.

    Attributes
    ----------
    solution : Solution
        As given.
    scores : ndarray
        f at each row, from the model fitted without it. The only row of its class gets the other class's −1 or +1.

    Examples
    --------
    >>> import svm_qp as sq
    >>> left_out = sq.leave_one_out(sq.solve_dual(sq.Problem(*sq.datasets.overlapping())))
    >>> left_out.scores.shape, left_out.error <= left_out.bound
    ((60,), True)
    """

    solution: Any
    scores: Array
    _solved_anew: tuple[int, ...] = field(default=())

    @property
    def error(self) -> float:
        """The share of the weight that is misclassified, or called an outlier. For a regression, the mean squared
        error.
        """
        problem = self.solution.problem
        losses = (problem.y - self.scores) ** 2 if isinstance(problem, TubeProblem) else self._is_wrong
        return float(np.average(losses, weights=problem.weights))

    @property
    def bound(self) -> float:
        """The support vectors' share of the weight. For a `Problem`, the error cannot be higher."""
        weights = self.solution.problem.weights
        return float(weights[self.solution.support].sum() / weights.sum())

    @property
    def _is_wrong(self) -> Array:
        return (self.scores >= 0) != (getattr(self.solution.problem, "y", 1) > 0)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the rows, with the worst predicted first.

        Returns
        -------
        pandas.DataFrame
            One line for each row, under your own index. It has α, the margin, score or residual with and without the
            row, and ``influence``, which is how far the row moves f at itself.

        Examples
        --------
        >>> import svm_qp as sq
        >>> left_out = sq.leave_one_out(sq.solve_dual(sq.Problem(*sq.datasets.overlapping())))
        >>> left_out.to_frame().head(2).round(2)
            label  alpha  margin  margin_without  wrong  influence
        24     -1    1.0   -0.87           -1.44   True       0.57
        32      1    1.0   -0.95           -1.01   True       0.06
        """
        solution, problem, influence = self.solution, self.solution.problem, abs(self.solution.scores - self.scores)
        if isinstance(problem, TubeProblem):
            missed = problem.y - self.scores
            columns = {"y": problem.y, "alpha": solution.alpha, "alpha_star": solution.alpha_star}
            columns, fit = columns | {"residual": solution.margins, "residual_without": missed}, -abs(missed)
        elif isinstance(problem, TwoClassProblem):
            fit = problem.y * self.scores
            columns = {"label": problem.labels, "alpha": solution.alpha, "margin": solution.margins}
            columns |= {"margin_without": fit, "wrong": self._is_wrong}
        else:
            fit = self.scores
            columns = {
                "alpha": solution.alpha,
                "score": solution.scores,
                "score_without": fit,
                "outlier": self._is_wrong,
            }
        return Frame(columns | {"influence": influence}, problem.index).iloc[np.argsort(fit, kind="stable")]

    def _table(self) -> Table:
        problem, on_all = self.solution.problem, LeaveOneOut(self.solution, self.solution.scores)
        is_tube = isinstance(problem, TubeProblem)
        name = "mean squared error" if is_tube else "error" if isinstance(problem, TwoClassProblem) else "outliers"
        style, is_bound = ".6g" if is_tube else ".2%", hasattr(problem, "loss")
        rows = [
            (name, format(self.error, style), "each row predicted by the model fitted without it"),
            ("in training", format(on_all.error, style), "all rows predicted by the model fitted on them"),
            ("support vectors / n", f"{self.bound:.2%}", "the classical bound on the error" * is_bound),
        ]
        return Table(f"Leave-one-out on {problem.n:,} rows: {problem.kernel!r}, {problem._summary()}", rows)


@described_as(solve_primal)
def leave_one_out(solution: Solution, progress: bool = True, max_time: float | None = None) -> LeaveOneOut:
    """Predict each training row by the model that is fitted without it.

    This gives what one fit for each row would, in far less time. The row loses all its weight, and the kernel, C and
    the other weights stay as they are. docs/tuning.md says how each result is checked.

    Parameters
    ----------
    solution : Solution
        Of any kind of problem, with no terms of your own, and with at most 5,000 free support vectors.
    progress
        As in `solve_primal`.
    max_time : float, optional
        A limit in seconds.

    Returns
    -------
    LeaveOneOut
        Each row's score, and the error.

    Raises
    ------
    InvalidProblemError
        If the solution is not as described, or its ν is infeasible without some row.
    NotCertifiedError
        If time runs out, or a fit cannot be certified.

    Examples
    --------
    >>> import svm_qp as sq
    >>> left_out = sq.leave_one_out(sq.solve_dual(sq.Problem(*sq.datasets.overlapping())))
    >>> round(left_out.error, 3)
    0.083
    """
    from svm_qp.solving.left_out import LeftOut  # which loads Numba

    refuse_chunked(solution)
    if not isinstance(solution, Solution):
        raise InvalidProblemError(
            f"leave_one_out takes a Solution, not {type(solution).__name__}. Pass the result of solve_dual, or a "
            "fitted estimator's solution_."
        )
    if solution.terms:
        raise InvalidProblemError(
            "This solution has your own terms, which may depend on the row that is left out. Give them to an estimator "
            "as terms, and use scikit-learn's cross_val_predict."
        )
    problem, clock, scores = solution.problem, inputs.start_clock(max_time), solution.scores.copy()
    if np.count_nonzero(problem.weights) < 2:
        raise InvalidProblemError("Only one row has weight, so nothing is left without it. Give more rows.")
    is_last = _last_of_its_class(problem)
    scores[is_last] = -problem.y[is_last] if is_last.any() else 0
    with cores.held(), np.errstate(all="ignore"):
        refits = LeftOut(solution, clock)
        rows = np.setdiff1d(refits.rows_that_matter(), np.flatnonzero(is_last))
        with closing(Bar(len(rows), clock, progress)) as bar:
            scores[rows] = refits.scores(rows, partial(bar.advance, noun="rows left out"))
    return LeaveOneOut(solution, read_only(scores), tuple(refits.solved_anew))


def _last_of_its_class(problem: Any) -> Array:
    """Without such a row, any constant f beyond the other class's margin is optimal. The nearest is ∓1."""
    if not (isinstance(problem, TwoClassProblem) and problem._is_balanced):
        return np.zeros(problem.n, bool)
    has_weight, is_positive = problem.weights > 0, (problem.y > 0).astype(np.intp)
    return has_weight & (np.bincount(is_positive, has_weight)[is_positive] == 1)
