"""Quantile regression (Takeuchi, Le, Sears and Smola, 2006), with the pinball loss.

primal    minimize    ½‖w‖² + Σ Cᵢ(τξᵢ + (1 − τ)ξᵢ*)
          subject to  yᵢ − (w·xᵢ + b) ≤ ξᵢ                multiplier αᵢ
                      (w·xᵢ + b) − yᵢ ≤ ξᵢ*               multiplier αᵢ*
                      ξᵢ, ξᵢ* ≥ 0                         multipliers μᵢ, μᵢ*

dual      maximize    Σ yᵢ(αᵢ − αᵢ*) − ½‖Σ (αᵢ − αᵢ*)xᵢ‖²
          subject to  0 ≤ αᵢ ≤ τCᵢ, 0 ≤ αᵢ* ≤ (1 − τ)Cᵢ    the caps' multipliers are ξᵢ, ξᵢ*
                      Σ (αᵢ − αᵢ*) = 0                    multiplier b
"""

import cvxpy as cp

from svm_qp.models.family.named import NamedDual, NamedPrimal, squared_norm
from svm_qp.models.features import feature_rows
from svm_qp.problem import QuantileProblem


class QuantilePrimal(NamedPrimal):
    def __init__(self, problem: QuantileProblem):
        self.problem = problem
        features, self._factor = feature_rows(problem)
        y, tau, penalties = problem.y, problem.quantile, problem.penalties

        w = cp.Variable(features.shape[1], name="w")
        b = cp.Variable(name="b")
        xi, xi_star = cp.Variable(problem.n, name="xi"), cp.Variable(problem.n, name="xi_star")
        scores = features @ w + b

        objective = cp.Minimize(cp.sum_squares(w) / 2 + penalties @ (tau * xi + (1 - tau) * xi_star))
        constraints = {
            "above": y - scores <= xi,  # multiplier α
            "below": scores - y <= xi_star,  # multiplier α*
            "slack": xi >= 0,  # multiplier μ
            "slack_star": xi_star >= 0,  # multiplier μ*
        }

        self._w, self.b, self.xi, self.xi_star, self._scores = w, b, xi, xi_star, scores
        self._state(objective, constraints)


class QuantileDual(NamedDual):
    def __init__(self, problem: QuantileProblem):
        self.problem = problem
        y, tau, penalties = problem.y, problem.quantile, problem.penalties

        alpha, alpha_star = cp.Variable(problem.n, name="alpha"), cp.Variable(problem.n, name="alpha_star")
        beta = alpha - alpha_star

        objective = cp.Maximize(y @ beta - squared_norm(problem, beta) / 2)
        constraints = {
            "nonnegative": alpha >= 0,
            "nonnegative_star": alpha_star >= 0,
            "cap": alpha <= tau * penalties,  # multiplier ξ
            "cap_star": alpha_star <= (1 - tau) * penalties,  # multiplier ξ*
            "balance": cp.sum(beta) == 0,  # multiplier b
        }

        self.alpha, self.alpha_star = alpha, alpha_star
        self._state(objective, constraints)
