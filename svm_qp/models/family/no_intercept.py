"""The hinge with no intercept.

primal    minimize    ½‖w‖² + Σ Cᵢξᵢ
          subject to  yᵢ w·xᵢ ≥ 1 − ξᵢ    multiplier αᵢ
                      ξᵢ ≥ 0              multiplier μᵢ

dual      maximize    Σ αᵢ − ½‖Σ αᵢyᵢxᵢ‖²
          subject to  0 ≤ αᵢ ≤ Cᵢ         the cap's multiplier is ξᵢ

With no b in the primal, the dual has no balance Σ αᵢyᵢ = 0.
"""

import cvxpy as cp

from svm_qp.models.family.named import NamedDual, NamedPrimal, squared_norm
from svm_qp.models.features import feature_rows
from svm_qp.problem import Problem


class NoInterceptPrimal(NamedPrimal):
    def __init__(self, problem: Problem):
        self.problem = problem
        features, self._factor = feature_rows(problem)
        y, penalties = problem.y, problem.penalties

        w = cp.Variable(features.shape[1], name="w")
        xi = cp.Variable(problem.n, name="xi")
        scores = features @ w

        objective = cp.Minimize(cp.sum_squares(w) / 2 + (0 if problem.is_hard else penalties @ xi))
        constraints = {
            "margin": cp.multiply(y, scores) >= 1 - xi,  # multiplier α
            "slack": xi[penalties > 0] == 0 if problem.is_hard else xi >= 0,  # multiplier μ
        }

        self._w, self.b, self.xi, self._scores = w, cp.Constant(0), xi, scores
        self._state(objective, constraints)


class NoInterceptDual(NamedDual):
    def __init__(self, problem: Problem):
        self.problem = problem
        y, penalties = problem.y, problem.penalties

        alpha = cp.Variable(problem.n, name="alpha")

        objective = cp.Maximize(cp.sum(alpha) - squared_norm(problem, cp.multiply(y, alpha)) / 2)
        constraints = {"nonnegative": alpha >= 0}
        if not problem.is_hard:
            constraints["cap"] = alpha <= penalties  # multiplier ξ
        elif not penalties.all():  # A hard margin caps only the rows that have no weight.
            constraints["cap"] = alpha[penalties == 0] <= 0

        self.alpha = alpha
        self._state(objective, constraints)
