"""What the primal has besides its statement: it takes the user's own constraints and penalties."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels.factor import Factor
from svm_qp.models.base import Model
from svm_qp.models.cvxpy_internals import store_solution
from svm_qp.models.solver_names import read_solver
from svm_qp.models.terms.checks import checked_constraint, checked_penalty
from svm_qp.models.terms.solve import solve_under_terms
from svm_qp.problem import inputs
from svm_qp.solution import Solution


class ExtensibleModel(Model):
    form = "primal"
    _w: Any
    b: Any
    xi: Any
    _scores: Any
    _factor: Factor | None
    _added: Mapping[str, Any] = {}
    _penalties: Mapping[str, Any] = {}

    @property
    def w(self) -> Any:
        if not self.problem.is_linear:
            raise InvalidProblemError(
                f"With the kernel {self.problem.kernel!r}, w lives in feature space, where its entries do not "
                "match your columns. Use scores, b and xi, or the linear kernel on features that you build."
            )
        return self._w

    @property
    def scores(self) -> Any:
        """f on the training rows."""
        return self._scores[:]  # Indexing keeps CVXPY from merging it into a sum, so that a solve can find it.

    def subject_to(self, /, **constraints: Any) -> Self:
        """A new model with these named, convex CVXPY constraints added."""
        model, own = self._extended(constraints), self._variables()
        model._added = {**self._added, **{name: checked_constraint(name, c, own) for name, c in constraints.items()}}
        model._state(self.cvxpy.objective, {**self.constraints, **self._floors(constraints), **constraints})
        return model

    def penalize(self, /, **terms: Any) -> Self:
        """A new model with these named, convex CVXPY expressions added to the objective."""
        model, own, objective = self._extended(terms), self._variables(), self.cvxpy.objective
        model._penalties = {**self._penalties, **{name: checked_penalty(name, t, own) for name, t in terms.items()}}
        model._state(type(objective)(sum(terms.values(), objective.expr)), {**self.constraints, **self._floors(terms)})
        return model

    def solve(
        self, solver: str = "auto", tol: float = 1e-6, max_time: float | None = None, progress: bool = True
    ) -> Solution:
        """As `solve_primal`. The CVXPY variables and constraints then hold the solution's values."""
        if not (self._added or self._penalties):
            return super().solve(solver, tol, max_time, progress)
        solver, clock = read_solver(solver, self.form), inputs.start_clock(max_time)
        solution, values, multipliers = solve_under_terms(self, solver, tol, clock, progress)
        self._hold(solution, values, multipliers)
        return solution

    @property
    def _offsets(self) -> list[Any]:
        return self.problem._offsets_in(self)

    @property
    def _slacks(self) -> list[Any]:
        return [getattr(self, "xi" + suffix) for suffix in self.problem._suffixes]

    def _constraint_names(self) -> tuple[list[str], list[str]]:
        """Of the constraints whose multipliers are α, and of those whose multipliers are μ."""
        return (["margin"], ["slack"]) if len(self._slacks) == 1 else (["above", "below"], ["slack", "slack_star"])

    def _floors(self, terms: Mapping[str, Any]) -> dict[str, Any]:
        """A squared ξ has no floor of its own. It needs one under a term on ξ, which a negative ξ could meet."""
        uses_xi = any(variable is self.xi for term in terms.values() for variable in term.variables())
        return {"slack": self.xi >= 0} if uses_xi and "slack" not in self.constraints else {}

    def _variables(self) -> list[Any]:
        return [self._w, *self._slacks, *(getattr(self, name) for name in self.problem._offset_names)]

    def _hold(self, solution: Solution, values: Mapping[Any, Any] = {}, multipliers: Mapping[str, Any] = {}) -> None:
        problem, factor, answer = self.problem, self._factor, solution._answer
        named = {name: getattr(solution, name) for name in problem._offset_names}
        if factor is not None and factor.anchor is not None:
            named["b"] = solution.scores[factor.anchor]
        w = solution.w if factor is None else solution.beta @ factor.features
        held = dict(zip(self._variables(), [w, *answer.xi.T, *map(np.float64, named.values())], strict=True))
        main, floors = self._constraint_names()
        mu = answer.alpha[problem.weights > 0] if problem.is_hard else answer.mu
        multipliers = {**multipliers, **dict(zip(main + floors, [*answer.alpha.T, *mu.T], strict=True))}  # type: ignore[union-attr]
        by_constraint = {constraint: multipliers[name] for name, constraint in self.constraints.items()}
        store_solution(self.cvxpy, solution.objective, {**values, **held}, by_constraint)

    def _extended(self, named: dict[str, Any]) -> Self:
        if taken := [name for name in named if name in {*self.constraints, *self._penalties, "slack"}]:
            raise InvalidProblemError(f"The model already has a term named {taken[0]!r}. Choose another name.")
        return copy(self)
