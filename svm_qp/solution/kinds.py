"""The solutions of the problems that have more to say than α, μ, ξ and b."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from svm_qp.problem import BaseProblem, NuProblem, OneClassProblem, QuantileProblem, TubeProblem
from svm_qp.solution.solution import Solution
from svm_qp.support.arrays import Array

TUBE_CASES = ("inside", "on", "above", "below")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class NuSolution(Solution):
    """The margins are at f = ±ρ."""

    rho: float

    @property
    def margin_width(self) -> float:
        """2ρ/‖w‖, the distance between the two margins."""
        return 0.0 if self.is_constant else 2 * self.rho / self.w_norm

    @property
    def _edge(self) -> float:
        return self.rho

    def _own_rows(self) -> list[tuple[str, str]]:
        return [*super()._own_rows(), ("rho", f"{self.rho:.6g}")]

    def _constant_note(self) -> str:
        return too_small_a_nu(self.problem.nu)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class OneClassSolution(Solution):
    """The margins are w·φ(x), and f = w·φ − ρ, so that b is −ρ."""

    rho: float

    _slack_place = "beyond it"

    @property
    def _classes(self) -> Array:
        return np.array([-1, 1])

    @property
    def scores(self) -> Array:
        return self.margins - self.rho

    @property
    def margin_width(self) -> float:
        """ρ/‖w‖, the distance from the origin of feature space to the boundary."""
        return 0.0 if self.is_constant else self.rho / self.w_norm

    @property
    def _edge(self) -> float:
        return self.rho

    @property
    def _unit(self) -> float:
        return min(self.rho, float(np.ptp(self.margins)))

    def _columns(self, case: Array) -> dict[str, Any]:
        multipliers = {"score": self.scores, "xi": self.xi, "alpha": self.alpha, "mu": self.mu}
        return multipliers | {"case": pd.Categorical.from_codes(case, ("inlier", "on", "outlier"))}

    def _own_rows(self) -> list[tuple[str, str]]:
        return [("outliers", f"{np.count_nonzero(self.scores < 0):,}"), ("rho", f"{self.rho:.6g}")]

    def _constant_note(self) -> str:
        return (
            "w = 0 and rho = 0, so no row is an outlier: the rows surround the origin of feature space, from which "
            "this model separates them. Use RBF(), or raise nu."
        )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RegressionSolution(Solution):
    """α, μ and ξ are for a row above the tube, and the starred ones for a row below it. The margins are y − f."""

    alpha_star: Array
    mu_star: Array
    xi_star: Array
    epsilon: float

    _slack_place = "beyond it"

    @property
    def _classes(self) -> None:
        return None

    @property
    def scores(self) -> Array:
        return self.problem.y - self.margins

    @property
    def margin_width(self) -> float:
        """2ε, the width of the tube."""
        return 2 * self.epsilon

    @property
    def _edge(self) -> float:
        return self.epsilon

    @property
    def _unit(self) -> float:
        return float(np.median(abs(self.margins))) + self.epsilon + 1e-3 * float(np.std(self.problem.y))

    def _columns(self, case: Array) -> dict[str, Any]:
        names = ["xi", "xi_star", "alpha", "alpha_star", "mu", "mu_star"]
        place = np.where(case < 2, case, np.where(self.margins > 0, 2, 3))
        columns = {"y": self.problem.y, "fitted": self.scores, "residual": self.margins}
        cases = pd.Categorical.from_codes(place, TUBE_CASES)
        return columns | {name: getattr(self, name) for name in names} | {"case": cases}

    def _own_rows(self) -> list[tuple[str, str]]:
        rows = [("soft error", f"{self.soft_error:.6g}"), ("b", f"{self.b:.6g}")]
        if not isinstance(self.problem, QuantileProblem):
            return [*rows, ("epsilon", f"{self.epsilon:.6g}")]
        return [*rows, ("below f", f"{np.average(self.xi_star > 0, weights=self.problem.weights):.1%} of the weight")]

    def _constant_note(self) -> str:
        if self.certificate.is_zero and getattr(self.problem, "epsilon", 0) > 0:
            return "The tube holds every row, so w = 0 and the objective is 0. Lower epsilon to fit anything."
        return super()._constant_note()


def too_small_a_nu(nu: float) -> str:
    return (
        f"nu = {nu:g} is so small that w = 0 and rho = 0: the classes overlap too much for any margin with so few "
        "rows inside it. The model is a constant. Raise nu, or use a more flexible kernel."
    )


def solution_of(problem: BaseProblem, **fields: Any) -> Solution:
    kinds = {NuProblem: NuSolution, OneClassProblem: OneClassSolution, TubeProblem: RegressionSolution}
    kind = next((kind for of, kind in kinds.items() if isinstance(problem, of)), Solution)
    return kind(problem=problem, **fields)
