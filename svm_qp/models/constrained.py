"""The CVXPY problems that a solve under the user's terms needs, besides the primal model itself.

Here b is measured from `origin`, as everywhere in the pipeline: the user's b is b − origin·w.
"""

import math
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from svm_qp.models import solvers
from svm_qp.models.primal import PrimalModel
from svm_qp.models.reading import Reading
from svm_qp.models.terms import Terms, multiplier
from svm_qp.problem import Problem
from svm_qp.support.arrays import Array

# The user's terms can conflict, so Clarabel's tests for infeasibility are needed here.
DETECTING = solvers.SETTINGS["CLARABEL"] | {"tol_infeas_abs": 1e-11, "tol_infeas_rel": 1e-11}


class Outcome(NamedTuple):
    reading: Reading
    multipliers: dict[str, Array]
    extras: dict[Any, Any]  # the values of the user's own variables


def _restated(terms: Terms, origin: Array, w: Any, b: Any, xi: Any = None) -> tuple[dict[str, Any], Any]:
    constraints, penalty = terms.on(w, b - origin @ w if origin.any() else b, xi)
    return {name: constraint for name, constraint in constraints.items() if name not in terms.dormant}, penalty


def solve_with_terms(
    terms: Terms, origin: Array, problem: Problem, unit: float, solver: str, seconds: float
) -> Outcome | None:
    """The primal model of a problem whose objective is divided by `unit`, with the user's terms added."""
    model = PrimalModel(problem)
    constraints, penalty = _restated(terms, origin, math.sqrt(unit) * model._w, model.b, model.xi)
    model._state(model.cvxpy.objective + cp.Minimize(penalty / unit), {**model.constraints, **constraints})
    if not solvers.run(model.cvxpy, solver, seconds, DETECTING if solver == "CLARABEL" else None):
        return None
    reading, extras = model.read(), {variable: variable.value for variable in terms.extra_variables}
    multipliers = {name: multiplier(constraint) for name, constraint in constraints.items()}

    if terms.at_floor:  # The gain from loosening is the multiplier of the slightly loosened constraint.
        loose = {
            name: type(c)(c.expr, cp.Constant(1e-6)) if name in terms.at_floor else c for name, c in constraints.items()
        }
        model._state(model.cvxpy.objective, {**model.constraints, **loose})
        if solvers.run(model.cvxpy, solver, seconds):
            multipliers = {name: multiplier(constraint) for name, constraint in loose.items()}
            for name in terms.at_floor & loose.keys():  # An entry that leaves its new room unused gains nothing.
                multipliers[name] = multipliers[name] * (loose[name].expr.value > -1e-7)
            reading = reading._replace(mu=model.read().mu)
    return Outcome(reading, {name: unit * value for name, value in multipliers.items()}, extras)


def lagrangian_bound(
    terms: Terms, origin: Array, problem: Problem, near: Reading, w_of_alpha: Array, scale: float, tol: float
) -> float:
    """The minimum of the Lagrangian at α over the user's constraints, which no feasible point can undercut:

        min  ½‖w‖² + penalty − w·Σαᵢyᵢxᵢ − b Σαᵢyᵢ + Σ(Cᵢ − αᵢ)ξᵢ + Σαᵢ

    It is linear in b and ξ, where rounding in α would tilt it to −∞, so they stay in a wide box around `near`.
    """
    w, b, alpha = math.sqrt(scale) * cp.Variable(len(w_of_alpha)), cp.Variable(), near.alpha
    xi, reach = cp.Variable(problem.n), 10 * (1 + abs(near.margins).max())
    constraints, penalty = _restated(terms, origin, w, b, xi)
    objective = cp.sum_squares(w) / 2 - w_of_alpha @ w - (alpha @ problem.y) * b + penalty
    box = [b >= near.b - reach, b <= near.b + reach]
    if terms.uses_xi and problem.is_hard:
        box += [xi[problem.weights > 0] == 0]
    elif terms.uses_xi:
        objective += (problem.penalties - alpha) @ xi
        box += [xi >= 0, xi <= near.xi + reach]

    small = cp.Problem(cp.Minimize(objective / scale), [*constraints.values(), *box])
    for accuracy in sorted({min(max(tol / 20, 1e-13), 1e-10), 1e-10, 1e-8}):
        settings = {"tol_gap_abs": accuracy, "tol_gap_rel": accuracy, "tol_feas": accuracy}
        if solvers.run(small, "CLARABEL", math.inf, settings) and small.status == cp.OPTIMAL:
            return float(alpha.sum() + scale * (small.value - 4 * accuracy * (1 + abs(small.value))))
    return -math.inf


def conflicting(terms: Terms, origin: Array, problem: Problem, seconds: float) -> tuple[str, ...]:
    """Names of constraints that cannot hold together, none of which can be left out. Empty if all can hold."""
    model = PrimalModel(problem)
    constraints, _ = _restated(terms, origin, model._w, model.b, model.xi)
    if terms.uses_xi or problem.is_hard:
        constraints |= model.constraints

    def is_infeasible(names: list[str]) -> bool:
        trial = cp.Problem(cp.Minimize(0), [constraints[name] for name in names])
        if not trial.variables():
            return not all(constraint.value() for constraint in trial.constraints)
        return not solvers.run(trial, "CLARABEL", seconds, {}) and trial.status == cp.INFEASIBLE

    names = list(constraints)
    if not is_infeasible(names):
        return ()
    for name in constraints:
        if is_infeasible(others := [other for other in names if other != name]):
            names = others
    return tuple(names)


class QuadraticStep:
    """Minimize a quadratic in v = (w, b) under the user's terms, for Newton's guess.

    CVXPY compiles the terms once. Each step then adds its own quadratic to the compiled data.
    """

    def __init__(self, terms: Terms, origin: Array):
        v = cp.Variable(len(origin) + 1)
        constraints, penalty = _restated(terms, origin, v[:-1], v[-1])
        self._problem = cp.Problem(cp.Minimize(penalty + 0 * cp.sum(v)), list(constraints.values()))
        self._data, self._chain, _ = self._problem.get_problem_data("CLARABEL", solver_opts={})
        self._place = self._data[cp.settings.PARAM_PROB].var_id_to_col[v.id] + np.arange(v.size)

    def __call__(self, hessian: Array, gradient: Array, v: Array) -> tuple[Array, float]:
        data, place = self._data, self._place
        size, scale = len(data["c"]), np.trace(hessian) / len(v)
        own = data.get("P", sparse.csc_array((size, size)))
        rows, columns = hessian.nonzero()
        added = sparse.csc_array((hessian[rows, columns], (place[rows], place[columns])), shape=(size, size))
        linear = data["c"].copy()
        linear[place] += gradient - hessian @ v
        step = data | {"P": (own + added) / scale, "c": linear / scale}
        options = {"direct_solve_method": "qdldl", "tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11}
        raw = self._chain.solve_via_data(self._problem, step, solver_opts=options)
        if "Infeasible" in str(raw.status):
            return np.full_like(v, np.nan), 0.0
        x = np.array(raw.x)
        return x[place], float(data["c"] @ x + x @ (own @ x) / 2)
