"""One class (Schölkopf, Platt, Shawe-Taylor, Smola and Williamson, 2001). With weights, 1/n is a row's share of them.

primal    minimize    ½‖w‖² − ρ + Σ ξᵢ/(νn)
          subject to  w·xᵢ ≥ ρ − ξᵢ      multiplier αᵢ
                      ξᵢ ≥ 0             multiplier μᵢ

dual      maximize    −½‖Σ αᵢxᵢ‖²
          subject to  0 ≤ αᵢ ≤ 1/(νn)    the cap's multiplier is ξᵢ
                      Σ αᵢ = 1           multiplier −ρ
"""

import cvxpy as cp

from svm_qp.models.family.named import NamedDual, NamedPrimal, squared_norm
from svm_qp.models.features import feature_rows
from svm_qp.problem import OneClassProblem


class OneClassPrimal(NamedPrimal):
    def __init__(self, problem: OneClassProblem):
        self.problem = problem
        features, self._factor = feature_rows(problem)
        penalties = problem.penalties

        w = cp.Variable(features.shape[1], name="w")
        rho = cp.Variable(name="rho")
        xi = cp.Variable(problem.n, name="xi")

        objective = cp.Minimize(cp.sum_squares(w) / 2 - rho + penalties @ xi)
        constraints = {
            "margin": features @ w >= rho - xi,  # multiplier α
            "slack": xi >= 0,  # multiplier μ
        }

        self._w, self.rho, self.b, self.xi, self._scores = w, rho, -rho, xi, features @ w - rho
        self._state(objective, constraints)


class OneClassDual(NamedDual):
    def __init__(self, problem: OneClassProblem):
        self.problem = problem
        penalties = problem.penalties

        alpha = cp.Variable(problem.n, name="alpha")

        objective = cp.Maximize(-squared_norm(problem, alpha) / 2)
        constraints = {
            "nonnegative": alpha >= 0,
            "cap": alpha <= penalties,  # multiplier ξ
            "total": cp.sum(alpha) == 1,  # multiplier −ρ
        }

        self.alpha = alpha
        self._state(objective, constraints)
