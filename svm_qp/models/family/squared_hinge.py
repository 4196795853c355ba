"""The squared hinge.

primal    minimize    ½‖w‖² + Σ Cᵢξᵢ²
          subject to  yᵢ(w·xᵢ + b) ≥ 1 − ξᵢ    multiplier αᵢ = 2Cᵢξᵢ

dual      maximize    Σ αᵢ − ½‖Σ αᵢyᵢxᵢ‖² − Σ αᵢ²/(4Cᵢ)
          subject to  αᵢ ≥ 0
                      Σ αᵢyᵢ = 0               multiplier b

A negative ξ would only cost more, so there is no constraint ξ ≥ 0, no μ, and no cap on α.
"""

import cvxpy as cp
import numpy as np

from svm_qp.models.family.named import NamedDual, NamedPrimal, squared_norm
from svm_qp.models.features import feature_rows
from svm_qp.problem import Problem


class SquaredHingePrimal(NamedPrimal):
    def __init__(self, problem: Problem):
        self.problem = problem
        features, self._factor = feature_rows(problem)
        y, penalties = problem.y, problem.penalties

        w = cp.Variable(features.shape[1], name="w")
        b = cp.Variable(name="b") if problem.intercept else cp.Constant(0)
        xi = cp.Variable(problem.n, name="xi")
        scores = features @ w + b

        objective = cp.Minimize(cp.sum_squares(w) / 2 + penalties @ cp.square(xi))
        constraints = {"margin": cp.multiply(y, scores) >= 1 - xi}  # multiplier α

        self._w, self.b, self.xi, self._scores = w, b, xi, scores
        self._state(objective, constraints)


class SquaredHingeDual(NamedDual):
    def __init__(self, problem: Problem):
        self.problem = problem
        y, has_weight = problem.y, problem.penalties > 0
        softness = 1 / np.where(has_weight, 4 * problem.penalties, np.inf)

        alpha = cp.Variable(problem.n, name="alpha")
        beta = cp.multiply(y, alpha)

        objective = cp.Maximize(cp.sum(alpha) - squared_norm(problem, beta) / 2 - softness @ cp.square(alpha))
        constraints = {"nonnegative": alpha >= 0}
        if problem.intercept:
            constraints["balance"] = y @ alpha == 0  # multiplier b
        if not has_weight.all():
            constraints["cap"] = alpha[~has_weight] <= 0

        self.alpha = alpha
        self._state(objective, constraints)
