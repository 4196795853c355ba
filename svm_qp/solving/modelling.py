"""The two models as users hold them: open to inspection and to added terms, and solved through the pipeline."""

from copy import copy
from typing import Any, Self

import numpy as np

from svm_qp.certificate import KernelSpace
from svm_qp.errors import InvalidProblemError
from svm_qp.kernels.gram import arithmetic_for
from svm_qp.models.dual import DualModel
from svm_qp.models.primal import PrimalModel
from svm_qp.models.terms import Terms, checked_constraint, checked_penalty
from svm_qp.problem import Problem
from svm_qp.solution import Solution
from svm_qp.solving.api import read_solver, solve_dual, solve_primal
from svm_qp.solving.constrained import ConstrainedSolve
from svm_qp.solving.search import Search, require_problem


class Primal(PrimalModel):
    """The primal CVXPY model, with `w`, `b`, `xi`, `scores`, `constraints` (by name) and `cvxpy`."""

    def __init__(self, problem: Problem):
        super().__init__(require_problem(problem))
        self._mark(self._w, self.b, self.xi)
        self._added: dict[str, Any] = {}
        self._penalties: dict[str, Any] = {}

    @property
    def w(self) -> Any:
        if not self.problem.is_linear:
            raise InvalidProblemError(
                f"With the kernel {self.problem.kernel!r}, w lives in feature space, where its entries do not "
                "match your columns. Use scores, b and xi, or the linear kernel on features that you build."
            )
        return self._w

    def subject_to(self, /, **constraints: Any) -> Self:
        """A new model with these named, convex CVXPY constraints added."""
        model = self._extended(constraints)
        model._added = self._added | {name: checked_constraint(name, c, self) for name, c in constraints.items()}
        model._state(self.cvxpy.objective, {**self.constraints, **constraints})
        return model

    def penalize(self, /, **terms: Any) -> Self:
        """A new model with these named, convex CVXPY expressions added to the objective."""
        model, objective = self._extended(terms), self.cvxpy.objective
        model._penalties = self._penalties | {name: checked_penalty(name, t, self) for name, t in terms.items()}
        model._state(objective.copy([sum(terms.values(), objective.expr)]), dict(self.constraints))
        return model

    def solve(
        self, solver: str = "auto", tol: float = 1e-6, max_time: float | None = None, progress: bool = True
    ) -> Solution:
        """As `solve_primal`. Afterwards the CVXPY variables and constraints hold the solution's values."""
        problem, values, multipliers = self.problem, {}, {}
        if self._added or self._penalties:
            solver = read_solver(solver, "primal")
            texts = {name: str(term) for name, term in (self._added | self._penalties).items()}
            space = KernelSpace(problem, arithmetic_for(problem.n)) if self._factor else None
            with Search(problem, tol, max_time, progress, space) as search:
                terms, solver = Terms(self, self._added, self._penalties), solver.replace("auto", "CLARABEL")
                solution, outcome = ConstrainedSolve(search, terms, texts, self._factor, solver).run()
            w, values, multipliers = outcome.reading.w, outcome.extras, outcome.multipliers
        else:
            solution = solve_primal(problem, solver, tol, max_time, progress)
            w = None if self._factor is None else solution.beta @ self._factor.features
        slack = solution.alpha[problem.weights > 0] if problem.is_hard else solution.mu
        self._fill(
            solution.objective,
            values | {self._w: w if solution.w is None else solution.w, self.b: solution.b, self.xi: solution.xi},
            multipliers | {"margin": solution.alpha, "slack": slack},
        )
        return solution

    def _extended(self, named: dict[str, Any]) -> Self:
        if taken := [name for name in named if name in self.constraints or name in self._penalties]:
            raise InvalidProblemError(f"The model already has a term named {taken[0]!r}. Choose another name.")
        return copy(self)


class Dual(DualModel):
    """The dual CVXPY model, with `alpha`, `constraints` (by name) and `cvxpy`."""

    def __init__(self, problem: Problem):
        super().__init__(require_problem(problem))
        self._mark(self.alpha)

    def solve(
        self, solver: str = "auto", tol: float = 1e-6, max_time: float | None = None, progress: bool = True
    ) -> Solution:
        """As `solve_dual`. Afterwards the CVXPY variable and constraints hold the solution's values."""
        solution = solve_dual(self.problem, solver, tol, max_time, progress)
        multipliers = {"nonnegative": np.maximum(solution.margins - 1, 0), "balance": solution.b}
        if "cap" in self.constraints:
            multipliers["cap"] = solution.xi[np.isfinite(self.problem.penalties)]
        self._fill(solution.certificate.dual, {self.alpha: solution.alpha}, multipliers)
        return solution
