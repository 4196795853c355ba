"""ν-classification (Schölkopf, Smola, Williamson and Bartlett, 2000). Each row's penalty is its share of the weight.

primal    minimize    ½‖w‖² − νρ + Σ ξᵢ/n
          subject to  yᵢ(w·xᵢ + b) ≥ ρ − ξᵢ    multiplier αᵢ
                      ξᵢ ≥ 0                    multiplier μᵢ

dual      maximize    −½‖Σ αᵢyᵢxᵢ‖²
          subject to  0 ≤ αᵢ ≤ 1/n              the cap's multiplier is ξᵢ
                      Σ αᵢyᵢ = 0                multiplier b
                      Σ αᵢ = ν                  multiplier −ρ
"""

import cvxpy as cp

from svm_qp.models.family.named import NamedDual, NamedPrimal, squared_norm
from svm_qp.models.features import feature_rows
from svm_qp.problem import NuProblem


class NuPrimal(NamedPrimal):
    def __init__(self, problem: NuProblem):
        self.problem = problem
        features, self._factor = feature_rows(problem)
        y, nu, penalties = problem.y, problem.nu, problem.penalties

        w = cp.Variable(features.shape[1], name="w")
        b, rho = cp.Variable(name="b"), cp.Variable(name="rho")
        xi = cp.Variable(problem.n, name="xi")
        scores = features @ w + b

        objective = cp.Minimize(cp.sum_squares(w) / 2 - nu * rho + penalties @ xi)
        constraints = {
            "margin": cp.multiply(y, scores) >= rho - xi,  # multiplier α
            "slack": xi >= 0,  # multiplier μ
        }

        self._w, self.b, self.rho, self.xi, self._scores = w, b, rho, xi, scores
        self._state(objective, constraints)


class NuDual(NamedDual):
    def __init__(self, problem: NuProblem):
        self.problem = problem
        y, nu, penalties = problem.y, problem.nu, problem.penalties

        alpha = cp.Variable(problem.n, name="alpha")

        objective = cp.Maximize(-squared_norm(problem, cp.multiply(y, alpha)) / 2)
        constraints = {
            "nonnegative": alpha >= 0,
            "cap": alpha <= penalties,  # multiplier ξ
            "balance": y @ alpha == 0,  # multiplier b
            "total": cp.sum(alpha) == nu,  # multiplier −ρ
        }

        self.alpha = alpha
        self._state(objective, constraints)
