"""The primal of a problem on Dask. Its terms are stated on two rows, and restated on each pool."""

from copy import copy
from typing import Any, Self

import numpy as np

from svm_qp.errors import InvalidProblemError
from svm_qp.models.cvxpy_internals import store_values
from svm_qp.models.primal import Primal
from svm_qp.models.solver_names import read_solver
from svm_qp.models.terms.front import solve_with_terms
from svm_qp.models.terms.solve import Found
from svm_qp.problem import BaseProblem, inputs
from svm_qp.problem.chunked import ChunkedProblem
from svm_qp.solution import Solution
from svm_qp.solution.chunked import ChunkedSolution
from svm_qp.solving.passes import solve_in_passes
from svm_qp.solving.plan import Request
from svm_qp.solving.run import solve
from svm_qp.solving.state import State
from svm_qp.support.lazy import IN_MEMORY


class ChunkedPrimal:
    """What `Primal` gives for a problem on Dask. It has `w`, `b` and `f`, and takes terms on those."""

    def __init__(self, problem: ChunkedProblem):
        self.problem, self._model = problem, Primal(problem._blank.like)

    @property
    def constraints(self) -> dict[str, Any]:
        """Your own, by name."""
        own = {name for names in self._model._constraint_names() for name in names}
        return {name: constraint for name, constraint in self._model.constraints.items() if name not in own}

    def __getattr__(self, name: str) -> Any:
        if name in ("w", "b", "f", "_terms"):
            return getattr(self._model, name)
        if name in ("xi", "xi_star", "scores", "cvxpy", "dual"):
            raise InvalidProblemError(
                f"A model on Dask has no {name}, which would need every row. State your terms on w, b and f: the mean "
                f"score of a group is f at the group's mean row. Or: {IN_MEMORY}"
            )
        raise AttributeError(name)

    def subject_to(self, /, *unnamed: Any, **constraints: Any) -> Self:
        return self._around(self._model.subject_to(*unnamed, **constraints))

    def penalize(self, /, *unnamed: Any, **terms: Any) -> Self:
        return self._around(self._model.penalize(*unnamed, **terms))

    def solve(
        self, solver: str = "auto", tol: float = 1e-6, max_time: float | None = None, progress: bool = True
    ) -> ChunkedSolution:
        """As `solve_primal`. `w`, `b` and your constraints then hold the solution's values."""
        return self._solve(Request("primal", read_solver(solver, "primal")), tol, max_time, progress)

    def _solve(self, request: Request, tol: float, max_time: float | None, progress: bool) -> ChunkedSolution:
        model, clock = self._model, inputs.start_clock(max_time)

        def solve_pool(pool: BaseProblem, tol: float) -> Solution:
            if model._terms:
                found = solve_with_terms(model, request, tol, clock, False, pool)
            else:
                found = Found(solve(State.of(pool, tol, clock, False, run_model=model._run_for), request), {}, {})
            values = {model._w: found.solution.w} | {b: np.float64(found.solution.b) for b in model._offsets}
            store_values(values | found.extras, {model._added[key]: v for key, v in found.multipliers.items()})
            return found.solution

        return solve_in_passes(self.problem, solve_pool, tol, clock, progress)

    def _around(self, model: Primal) -> Self:
        other = copy(self)
        other._model = model
        return other

    def __repr__(self) -> str:
        return f"Primal({self.problem.n:,} rows on Dask, terms: {', '.join(self._terms) or 'none'})"
