"""ε-regression (Vapnik, 1995).

primal    minimize    ½‖w‖² + Σ Cᵢ(ξᵢ + ξᵢ*)
          subject to  yᵢ − (w·xᵢ + b) ≤ ε + ξᵢ     multiplier αᵢ
                      (w·xᵢ + b) − yᵢ ≤ ε + ξᵢ*    multiplier αᵢ*
                      ξᵢ, ξᵢ* ≥ 0                  multipliers μᵢ, μᵢ*

dual      maximize    Σ yᵢ(αᵢ − αᵢ*) − ε Σ (αᵢ + αᵢ*) − ½‖Σ (αᵢ − αᵢ*)xᵢ‖²
          subject to  0 ≤ αᵢ, αᵢ* ≤ Cᵢ             the caps' multipliers are ξᵢ, ξᵢ*
                      Σ (αᵢ − αᵢ*) = 0             multiplier b
"""

import cvxpy as cp

from svm_qp.models.family.named import NamedDual, NamedPrimal, squared_norm
from svm_qp.models.features import feature_rows
from svm_qp.problem import RegressionProblem


class RegressionPrimal(NamedPrimal):
    def __init__(self, problem: RegressionProblem):
        self.problem = problem
        features, self._factor = feature_rows(problem)
        y, epsilon, penalties = problem.y, problem.epsilon, problem.penalties

        w = cp.Variable(features.shape[1], name="w")
        b = cp.Variable(name="b")
        xi, xi_star = cp.Variable(problem.n, name="xi"), cp.Variable(problem.n, name="xi_star")
        scores = features @ w + b

        objective = cp.Minimize(cp.sum_squares(w) / 2 + penalties @ (xi + xi_star))
        constraints = {
            "above": y - scores <= epsilon + xi,  # multiplier α
            "below": scores - y <= epsilon + xi_star,  # multiplier α*
            "slack": xi >= 0,  # multiplier μ
            "slack_star": xi_star >= 0,  # multiplier μ*
        }

        self._w, self.b, self.xi, self.xi_star, self._scores = w, b, xi, xi_star, scores
        self._state(objective, constraints)


class RegressionDual(NamedDual):
    def __init__(self, problem: RegressionProblem):
        self.problem = problem
        y, epsilon, penalties = problem.y, problem.epsilon, problem.penalties

        alpha, alpha_star = cp.Variable(problem.n, name="alpha"), cp.Variable(problem.n, name="alpha_star")
        beta = alpha - alpha_star

        objective = cp.Maximize(y @ beta - epsilon * cp.sum(alpha + alpha_star) - squared_norm(problem, beta) / 2)
        constraints = {
            "nonnegative": alpha >= 0,
            "nonnegative_star": alpha_star >= 0,
            "cap": alpha <= penalties,  # multiplier ξ
            "cap_star": alpha_star <= penalties,  # multiplier ξ*
            "balance": cp.sum(beta) == 0,  # multiplier b
        }

        self.alpha, self.alpha_star = alpha, alpha_star
        self._state(objective, constraints)
