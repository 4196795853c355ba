"""One solve's state: its clock, its progress bar and the best solution so far.

Every route hands its points to `Search.offer`, and `Search.result` is the only way out. So nothing
reaches the user without a certificate.
"""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

import numpy as np

from svm_qp.certificate import Assessment, LinearSpace, Space, assess, space_of
from svm_qp.errors import InvalidProblemError, NotCertifiedError
from svm_qp.kernels.gram import SMALL
from svm_qp.problem import Problem, inputs
from svm_qp.solution import Readout, Solution
from svm_qp.support.arrays import Array
from svm_qp.support.threads import cores

QUIET_SECONDS = 2.0


class Point(NamedTuple):
    """A candidate answer. Its margins may be rough: they only tell which rows are near the margin."""

    alpha: Array
    margins: Array
    w: Array | None = None


def require_problem(problem: Problem) -> Problem:
    if not isinstance(problem, Problem):
        raise InvalidProblemError(f"Expected a Problem, not {type(problem).__name__}. Pass Problem(X, y).")
    return problem


class Search:
    def __init__(
        self, problem: Problem, tol: float, max_time: float | None, progress: bool, space: Space | None = None
    ):
        self.start = time.monotonic()
        self.problem, self.tol, self.progress = require_problem(problem), inputs.read_tol(tol), progress
        self.max_time = math.inf
        if max_time is not None:
            self.max_time = inputs.read_positive(max_time, "max_time", "Give seconds, or None for no limit.")
        self.space = space or space_of(problem)
        self.best: Solution | None = None
        self._bar: Any = None

    def __enter__(self) -> Self:
        self._held = ExitStack()
        self._held.enter_context(cores.held())
        self._held.enter_context(np.errstate(all="ignore"))  # a guess that overflows simply fails to certify
        return self

    def __exit__(self, *error: Any) -> None:
        self._held.close()
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    @property
    def seconds_left(self) -> float:
        return self.max_time - (time.monotonic() - self.start)

    @property
    def expired(self) -> bool:
        return self.seconds_left <= 0

    @property
    def certified(self) -> bool:
        return self.best is not None and self.best.certificate.holds

    @property
    def over(self) -> bool:
        return self.certified or self.expired

    @property
    def is_slow(self) -> bool:
        """Whether a progress bar is due. A small problem is slow only while CVXPY is first imported."""
        return self.progress and self.problem.n > SMALL and time.monotonic() - self.start > QUIET_SECONDS

    def aside(self, problem: Problem) -> "Search":
        """A search on the same rows and clock, whose solutions are not this one's."""
        other = Search(problem, self.tol, None, False, self.space)
        other.start, other.max_time = self.start, self.max_time
        return other

    def report(self, step: str, gap: float) -> None:
        """Show how many of the digits that `tol` asks for are reached."""
        if not self.is_slow:
            return
        digits = -math.log10(self.tol)
        if self._bar is None:
            from tqdm.auto import tqdm

            self._bar = tqdm(total=digits, disable=None, leave=False, bar_format="{desc} |{bar}| {elapsed}")
        self._bar.n = min(digits, -math.log10(max(gap, 1e-300))) if gap < 1 else 0
        self._bar.set_description_str(f"{step}: gap {gap:.1e}, aiming at {self.tol:g}")

    def offer(
        self,
        point: Point,
        solver: str,
        route: str,
        form: str | None = None,
        read: Callable[[Array], Readout] | None = None,
    ) -> Solution:
        """Certify a point on all rows, and keep it if it is the best so far. `read` is given its margins."""
        problem = self.problem
        alpha = np.clip(np.nan_to_num(point.alpha, posinf=0), 0, problem.penalties)
        coefficients = self.space.coefficients(alpha * problem.y) if point.w is None else point.w
        assessment = assess(problem, self.space, alpha, coefficients, None, self.tol)
        readout = read(assessment.margins) if read else None
        named = {"solver": solver, "route": route, "form": form, "readout": readout}
        return self.keep(as_solution(self, alpha, coefficients, assessment, **named))

    def keep(self, solution: Solution) -> Solution:
        gap = solution.certificate.relative_gap
        if self.best is None or gap < self.best.certificate.relative_gap:
            self.best = solution
        self.report(solution.solver, gap)
        return solution

    def result(self, advice: str = "") -> Solution:
        if self.best is not None and self.certified:
            return self.best
        raise self.failure(advice)

    def origin(self) -> Solution:
        """α = 0 and w = 0, for when no solver gave anything better."""
        zeros = np.zeros(self.problem.n)
        return self.offer(Point(zeros, zeros), "none", "no solver returned a point")

    def failure(self, advice: str) -> NotCertifiedError:
        self.best = self.best or self.origin()
        return NotCertifiedError(
            f"The relative gap is {self.best.certificate.relative_gap:.1e}, above tol={self.tol:g}. "
            f"{self._cause(self.best, advice)} The best solution so far is this error's .solution.",
            self.best,
        )

    def _cause(self, best: Solution, advice: str) -> str:
        if self.expired:
            return f"The time ran out at max_time={self.max_time:g} s. Allow more time, or a larger tol."
        scale = float(self.space.lengths().max()) ** 2
        reach = best.alpha.sum() if self.problem.is_hard else self.problem.penalties.max() * self.problem.n
        if advice and not best.certificate.limited_by_rounding:
            return advice
        if scale * reach * 1e-16 > self.tol:
            return (
                f"The scale of the kernel is the cause: with values up to {scale:.1e} and C = {self.problem.C:g}, "
                "rounding in float64 hides the margins. Standardize the columns, or lower C."
            )
        if best.certificate.limited_by_rounding:
            return "Rounding in float64 hides a gap this small. Allow a larger tol."
        return "The solver stalled. Standardize the columns, lower C, or allow a larger tol."


def as_solution(search: Search, alpha: Array, coefficients: Array, assessment: Assessment, **named: Any) -> Solution:
    problem, has_w = search.problem, isinstance(search.space, LinearSpace)
    shortfall, mu = 1 - assessment.margins, problem.penalties - alpha
    low, high = assessment.b_interval
    is_pinned = high - low <= 1e-9 or ((alpha > 0) & (mu > 0)).any()  # by a free support vector
    return Solution(
        problem=problem,
        alpha=alpha,
        mu=mu,
        xi=np.where(shortfall > 1e-10, shortfall, 0.0),
        margins=assessment.margins,
        w=coefficients if problem.is_linear else None,
        beta=None if problem.is_linear else alpha * problem.y if has_w else coefficients,
        monomial_w=coefficients if has_w and not problem.is_linear else None,
        b=assessment.b,
        b_interval=(assessment.b, assessment.b) if is_pinned else (low, high),
        w_norm=math.sqrt(max(assessment.squared_norm, 0)),
        certificate=assessment.certificate,
        **named,
    )
