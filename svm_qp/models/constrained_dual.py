"""The dual under the user's affine constraints. Each is  w·φⱼ + eⱼ b ≥ tⱼ,  and has the multiplier λⱼ.

    maximize    Σ αᵢ + Σ λⱼtⱼ − ½‖Σ αᵢyᵢφ(xᵢ) + Σ λⱼφⱼ‖²
    subject to  0 ≤ αᵢ ≤ Cᵢ
                Σ αᵢyᵢ + Σ λⱼeⱼ = 0      multiplier b
                λⱼ ≥ 0                   unless the constraint is an equation

That is the hinge's. Every other problem's dual changes in the same three places.
"""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels import Linear
from svm_qp.models.base import run_model
from svm_qp.models.cvxpy_internals import store_values
from svm_qp.models.dual import Dual
from svm_qp.models.family.named import EQUATIONS, NamedDual, squared_norm
from svm_qp.models.features import linear_rows
from svm_qp.models.solver_names import read_solver
from svm_qp.models.terms.affine import AffineTerms, not_affine
from svm_qp.models.terms.affine_solve import solve_affine
from svm_qp.models.terms.front import refusing_by_name
from svm_qp.models.terms.naming import Names
from svm_qp.problem import BaseProblem, inputs
from svm_qp.problem.constraints import Constraints
from svm_qp.solution import Readout, Solution
from svm_qp.solving.plan import Request
from svm_qp.support.names import Named


class AffineDual(NamedDual):
    def __init__(self, problem: Any, lines: Constraints, variables: list[Any], rows: BaseProblem | None = None):
        """`variables` are the λ's, in the order of the lines. `rows` also has any new rows that the lines use."""
        self.problem, self._lines, self._rows, self._variables = problem, lines, rows or problem, variables
        if "_textbook" not in vars(self):  # On rows of zeros, the textbook's dual has all but its norm.
            self._textbook = Dual(problem._changed(X=np.zeros((problem.n, 1)), kernel=Linear()))
        textbook = self._textbook
        self._lambda = lam = cp.hstack([cp.vec(variable, order="F") for variable in variables])

        objective = cp.Maximize(textbook._objective.expr + lines.target @ lam)
        constraints = dict(textbook.constraints)
        for name, (offset, sign) in EQUATIONS.items():
            if name in constraints:
                constraints[name] = constraints[name].expr + sign * self._weights_on(offset) @ lam == 0
        if not lines.is_equation.all():
            constraints["nonnegative_multipliers"] = lam[~lines.is_equation] >= 0

        for suffix in problem._suffixes:
            setattr(self, "alpha" + suffix, getattr(textbook, "alpha" + suffix))
        self._state(objective, constraints)

    def _whole(self) -> SimpleNamespace:
        """The norm, which with a kernel needs the whole Gram matrix."""
        problem, lines, lam = self.problem, self._lines, self._lambda
        alphas = [getattr(self, "alpha" + suffix) for suffix in problem._suffixes]
        beta = sum(cp.multiply(signs, alpha) for signs, alpha in zip(problem._signs.T, alphas, strict=True))
        if problem.is_linear:
            X = linear_rows(problem)
            norm = cp.sum_squares(X.T @ beta + sparse.csr_array(lines.on_w + lines.on_scores @ X).T @ lam)
        else:
            norm = squared_norm(self._rows, sparse.eye_array(self._rows.n, problem.n) @ beta + lines.on_scores.T @ lam)
        return SimpleNamespace(objective=cp.Maximize(self._objective.expr - norm / 2), links=[], values=lambda _: {})

    def _weights_on(self, offset: str) -> Any:
        """Each line's weight on b, ρ or ε."""
        one_unit = SimpleNamespace(**{name: float(name == offset) for name in self.problem._offset_names})
        return self._lines.coupling @ self.problem._offsets_in(one_unit)

    def _read(self, solver: str) -> Readout:
        return replace(super()._read(solver), multipliers=self._lambda.value)


class ConstrainedDual(AffineDual):
    """What `Primal.dual()` gives. `multipliers` has the variable of each of the user's constraints, by its name."""

    def __init__(self, primal: Any, names: Names):
        self._primal, self._names, self._terms = primal, names, AffineTerms(names.model)
        terms, variables, multipliers = self._terms, [], {}
        for name, keys in names.keys_by_name().items():
            summing = sparse.block_diag([terms.summing(key) for key in keys], format="csr")
            shape = terms.shape(name) if keys == [name] else (summing.shape[0],)
            is_one_line_each = summing.shape[0] == summing.shape[1]  # An absolute value has one for each sign.
            variables.append(variable := cp.Variable(shape if is_one_line_each else summing.shape[1], name=name))
            multipliers[name] = variable if is_one_line_each else cp.reshape(summing @ variable, shape, order="F")
        self.multipliers = Named("constraint", multipliers)
        super().__init__(primal.problem, terms.constraints, variables, terms.setting[0])

    def solve(
        self, solver: str = "auto", tol: float = 1e-6, max_time: float | None = None, progress: bool = True
    ) -> Solution:
        if any(term.parameters() for term in self._primal._terms.values()):
            self._read_parameters()
        request = Request(self.form, read_solver(solver, self.form), own_model=self._rows is self.problem)
        with self._names.in_errors(self._terms):
            solution = solve_affine(self._terms, request, self._run_for, tol, inputs.start_clock(max_time), progress)
        self._hold(solution := self._names.applied(solution, self._terms))
        return solution

    def _read_parameters(self) -> None:
        """State the model again, on the same variables, with the values that the user's parameters have now."""
        self._names = Names(self._primal, self.problem)
        self._terms = terms = AffineTerms(self._names.model)
        del self.constraints
        super().__init__(self.problem, terms.constraints, self._variables, terms.setting[0])

    def _run_for(self, problem: Any, constraints: Any, *how: Any) -> Readout | None:
        if problem is self.problem:
            return run_model(self, *how)
        if constraints is None:
            return run_model(Dual(problem), *how)
        return run_model(AffineDual(problem, constraints, [cp.Variable(constraints.m)]), *how)

    def _hold(self, solution: Solution) -> None:
        assert solution.affine is not None
        parts = np.split(solution.affine.multipliers, np.cumsum([variable.size for variable in self._variables])[:-1])
        values = {v: part.reshape(v.shape, order="F") for v, part in zip(self._variables, parts, strict=True)}
        room = np.maximum(-solution.affine.residual, 0)[~self._lines.is_equation]
        store_values(values, {self.constraints["nonnegative_multipliers"]: room} if len(room) else {})
        super()._hold(solution)


def dual_of(primal: Any) -> Dual:
    if not primal._terms:
        return Dual(primal.problem)
    names = Names(primal, primal.problem)
    if obstacle := not_affine(names.model):
        raise InvalidProblemError(
            f"{obstacle}, and dual() takes only constraints that are affine in w, b, scores and f. "
            "Leave that term out, or solve the primal: its solution has the prices and a certificate."
        )
    with refusing_by_name(primal):
        return ConstrainedDual(primal, names)
