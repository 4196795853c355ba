"""The family's models give their variables and constraints the same names, so one reader serves them all."""

from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np

from svm_qp.models.cvxpy_internals import store_values
from svm_qp.models.dual import Dual
from svm_qp.models.features import gram_matrix, linear_rows
from svm_qp.models.primal import Primal
from svm_qp.problem import BaseProblem
from svm_qp.problem.answer import Answer
from svm_qp.solution import Readout, Solution
from svm_qp.support.arrays import Array

# Each equation of a dual, the primal variable that is its multiplier, and with what sign.
EQUATIONS = {"balance": ("b", 1), "total": ("rho", -1), "budget": ("epsilon", 1)}


def squared_norm(problem: BaseProblem, beta: Any) -> Any:
    """‖Σ βᵢφ(xᵢ)‖² = ΣΣ βᵢβⱼ k(xᵢ, xⱼ). The linear kernel needs no n × n matrix for it."""
    if problem.is_linear:
        return cp.sum_squares(linear_rows(problem).T @ beta)
    return cp.quad_form(beta, cp.psd_wrap(gram_matrix(problem)))


class NamedPrimal(Primal):
    def _read(self, solver: str) -> Readout:
        """α and μ are the multipliers of each row's constraints."""
        main, floors = (
            [self.constraints[n] for n in names if n in self.constraints] for names in self._constraint_names()
        )
        xi = np.column_stack([variable.value for variable in self._slacks])
        has_mu = floors and not self.problem.is_hard
        answer = Answer(
            alpha=np.column_stack([constraint.dual_value for constraint in main]),
            mu=np.column_stack([constraint.dual_value for constraint in floors]) if has_mu else None,
            xi=xi,
            shortfall=xi + np.column_stack([constraint.expr.value for constraint in main]),
            offsets=np.array([offset.value for offset in self._offsets]),
        )
        return _readout(self, solver, answer, w=self._w.value)


class NamedDual(Dual):
    def _read(self, solver: str) -> Readout:
        """b, ρ and ε are the multipliers of the equations, and ξ is that of the cap."""
        problem, constraints, suffixes = self.problem, self.constraints, self.problem._suffixes
        alpha = np.column_stack([getattr(self, "alpha" + suffix).value for suffix in suffixes])
        xi, is_capped = problem._pieces().give(alpha, np.s_[:, None]) + np.zeros(alpha.shape), self._is_capped()
        if is_capped.any():
            xi[is_capped] = np.column_stack([constraints["cap" + suffix].dual_value for suffix in suffixes])
        room = np.column_stack([constraints["nonnegative" + suffix].dual_value for suffix in suffixes])
        named = {
            variable: sign * float(constraints[name].dual_value)
            for name, (variable, sign) in EQUATIONS.items()
            if name in constraints
        }
        offsets = np.array(problem._offsets_in(SimpleNamespace(**named)))
        return _readout(self, solver, Answer(alpha, None, xi, xi - room, offsets))

    def _hold(self, solution: Solution) -> None:
        answer, values = solution._answer, {}
        named: dict[str, Any] = {
            name: sign * getattr(solution, variable, 0) for name, (variable, sign) in EQUATIONS.items()
        }
        for place, suffix in enumerate(self.problem._suffixes):
            values[getattr(self, "alpha" + suffix)] = answer.alpha[:, place]
            named["nonnegative" + suffix] = np.maximum(-answer.shortfall[:, place], 0)
            named["cap" + suffix] = answer.xi[self._is_capped(), place]
        multipliers = {constraint: named[name] for name, constraint in self.constraints.items() if name in named}
        store_values(values, multipliers)
        self._mark_solved(solution)

    def _is_capped(self) -> Array:
        return self.problem._pieces().is_finite[:: self.problem._pieces_per_row]


def _readout(model: Any, solver: str, answer: Answer, w: Array | None = None) -> Readout:
    about = {"form": model.form, "solver": solver, "status": model.cvxpy.status, "objective": float(model.cvxpy.value)}
    return Readout(**about, **model.problem._fields_of(answer), w=w)
