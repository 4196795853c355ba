"""ν-regression (Schölkopf, Smola, Williamson and Bartlett, 2000), in which the tube's ε is a variable.

primal    minimize    ½‖w‖² + νε Σ Cᵢ + Σ Cᵢ(ξᵢ + ξᵢ*)
          subject to  yᵢ − (w·xᵢ + b) ≤ ε + ξᵢ     multiplier αᵢ
                      (w·xᵢ + b) − yᵢ ≤ ε + ξᵢ*    multiplier αᵢ*
                      ξᵢ, ξᵢ* ≥ 0                  multipliers μᵢ, μᵢ*

dual      maximize    Σ yᵢ(αᵢ − αᵢ*) − ½‖Σ (αᵢ − αᵢ*)xᵢ‖²
          subject to  0 ≤ αᵢ, αᵢ* ≤ Cᵢ             the caps' multipliers are ξᵢ, ξᵢ*
                      Σ (αᵢ − αᵢ*) = 0             multiplier b
                      Σ (αᵢ + αᵢ*) = ν Σ Cᵢ        multiplier ε
"""

import cvxpy as cp

from svm_qp.models.family.named import NamedDual, NamedPrimal, squared_norm
from svm_qp.models.features import feature_rows
from svm_qp.problem import NuRegressionProblem


class NuRegressionPrimal(NamedPrimal):
    def __init__(self, problem: NuRegressionProblem):
        self.problem = problem
        features, self._factor = feature_rows(problem)
        y, nu, penalties = problem.y, problem.nu, problem.penalties

        w = cp.Variable(features.shape[1], name="w")
        b, epsilon = cp.Variable(name="b"), cp.Variable(name="epsilon")
        xi, xi_star = cp.Variable(problem.n, name="xi"), cp.Variable(problem.n, name="xi_star")
        scores = features @ w + b

        objective = cp.Minimize(cp.sum_squares(w) / 2 + nu * penalties.sum() * epsilon + penalties @ (xi + xi_star))
        constraints = {
            "above": y - scores <= epsilon + xi,  # multiplier α
            "below": scores - y <= epsilon + xi_star,  # multiplier α*
            "slack": xi >= 0,  # multiplier μ
            "slack_star": xi_star >= 0,  # multiplier μ*
        }

        self._w, self.b, self.epsilon, self.xi, self.xi_star, self._scores = w, b, epsilon, xi, xi_star, scores
        self._state(objective, constraints)


class NuRegressionDual(NamedDual):
    def __init__(self, problem: NuRegressionProblem):
        self.problem = problem
        y, nu, penalties = problem.y, problem.nu, problem.penalties

        alpha, alpha_star = cp.Variable(problem.n, name="alpha"), cp.Variable(problem.n, name="alpha_star")
        beta = alpha - alpha_star

        objective = cp.Maximize(y @ beta - squared_norm(problem, beta) / 2)
        constraints = {
            "nonnegative": alpha >= 0,
            "nonnegative_star": alpha_star >= 0,
            "cap": alpha <= penalties,  # multiplier ξ
            "cap_star": alpha_star <= penalties,  # multiplier ξ*
            "balance": cp.sum(beta) == 0,  # multiplier b
            "budget": cp.sum(alpha + alpha_star) == nu * penalties.sum(),  # multiplier ε
        }

        self.alpha, self.alpha_star = alpha, alpha_star
        self._state(objective, constraints)
