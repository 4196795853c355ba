"""P ≥ optimum ≥ D for any numbers, with both bounds rounded outwards."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from svm_qp.certificate.choice import space_of
from svm_qp.certificate.intercept import best_intercepts
from svm_qp.certificate.space import EXTENDED_UNIT, UNIT, Bounded, Evaluation, Space
from svm_qp.errors import InvalidProblemError
from svm_qp.problem import Problem, inputs
from svm_qp.support.arrays import Array
from svm_qp.support.report import Report, Table

MEANINGS = {
    "stationarity": "|w - sum(alpha y x)|",
    "balance": "|sum(alpha y)|",
    "box": "how far alpha leaves [0, C]",
    "margin_slackness": "sum(alpha (margin - 1 + xi))",
    "slack_slackness": "sum(mu xi)",
    "hard_margin": "how far a margin falls below 1",
    "constraints": "how far your constraints are broken",
}


@dataclass(frozen=True, repr=False)
class Certificate(Report):
    """The optimum lies between `dual` and `primal`."""

    primal: float
    dual: float
    rounding: float  # the part of the gap that allows for this certificate's own rounding
    residuals: dict[str, float]  # the KKT conditions, by name
    tol: float

    @property
    def gap(self) -> float:
        return self.primal - self.dual

    @property
    def relative_gap(self) -> float:
        """(P − D) / P"""
        if not math.isfinite(self.gap):
            return math.inf
        return self.gap / abs(self.primal) if self.primal else math.inf if self.gap else 0.0

    @property
    def holds(self) -> bool:
        """Whether the relative gap is proved to be at most `tol`."""
        return self.relative_gap <= self.tol

    @property
    def limited_by_rounding(self) -> bool:
        """Whether the proof fails, and rounding alone could be the reason."""
        return not self.holds and self.gap - 2 * self.rounding <= self.tol * abs(self.primal) < math.inf

    def _table(self) -> Table:
        rows = [
            ("primal P", f"{self.primal:.10g}", "an upper bound on the optimum"),
            ("dual D", f"{self.dual:.10g}", "a lower bound"),
            ("gap", f"{self.gap:.1e}", f"P - D, of which {self.rounding:.1e} allows for rounding"),
            ("relative gap", f"{self.relative_gap:.1e}", "(P - D) / P"),
            *((name, f"{value:.1e}", MEANINGS[name]) for name, value in self.residuals.items()),
        ]
        verdict = "optimal" if self.holds else "NOT proved optimal"
        notes = ["Rounding hides the true gap at this scale."] if self.limited_by_rounding else []
        return Table(f"Certificate: {verdict} to {self.tol:g}", rows, notes=notes)


class Assessment(NamedTuple):
    certificate: Certificate
    margins: Array
    b: float
    b_interval: tuple[float, float]  # the best b's for this w, or (b, b) if b was given
    squared_norm: float


def certify(problem: Problem, *, alpha: Any, b: Any = None, w: Any = None, tol: float = 1e-6) -> Certificate:
    """Bound the optimum from anybody's numbers. w defaults to Σαᵢyᵢxᵢ, and b to the best one for that w."""
    alpha = inputs.read_numbers(alpha, "alpha", problem.n)
    if b is not None:
        b = float(inputs.read_numbers(np.ravel(b), "b", 1, "problem")[0])
    if w is not None:
        if not problem.is_linear:
            raise InvalidProblemError("Only the linear kernel has a vector w. Pass alpha and b alone.")
        w = inputs.read_numbers(np.ravel(w), "w", problem.X.shape[1], "column")
    return assess(problem, space_of(problem), alpha, w, b, inputs.read_tol(tol)).certificate


def assess(
    problem: Problem, space: Space, alpha: Array, coefficients: Array | None, b: float | None, tol: float
) -> Assessment:
    """Certify in float64, and again in extended precision if only rounding stands in the way."""
    with np.errstate(over="ignore", invalid="ignore"):
        if coefficients is None:
            coefficients = space.coefficients(alpha * problem.y)
        evaluation = space.evaluate(coefficients)
        result = _assess(problem, space, alpha, coefficients, b, tol, evaluation, exact=False)
        if result.certificate.limited_by_rounding:
            matter = (alpha != 0) | (result.margins < 1 + 1e-6 + 4 * evaluation.scores.error)
            evaluation = space.evaluate(coefficients, exact_rows=np.flatnonzero(matter))
            result = _assess(problem, space, alpha, coefficients, b, tol, evaluation, exact=True)
    return result


def _assess(
    problem: Problem,
    space: Space,
    alpha: Array,
    coefficients: Array,
    b: float | None,
    tol: float,
    f: Evaluation,
    exact: bool,
) -> Assessment:
    y, scores = problem.y, f.scores.value
    unit = EXTENDED_UNIT if exact else UNIT
    error = f.scores.error + f.constant.error
    interval = (b, b) if b is not None else _intercepts(problem, f, error + 8 * unit * (1 + abs(scores)))
    b = (interval[0] + interval[1]) / 2 if b is None else b
    shift = scores.dtype.type(f.constant.value + b)
    margins = y * (scores + shift)
    error = error + 2 * unit * (abs(margins) + (abs(shift) + 1))

    feasible, drift = _repaired(problem, alpha)
    dual_norm, distance = space.dual_norm(feasible * y, drift, coefficients, f, exact)
    # Charging for the repair keeps the bound valid, and an infeasible α from passing as optimal.
    total, repair = feasible.sum(), abs(alpha - feasible).sum()
    summing = (np.count_nonzero(feasible) + 4) * UNIT
    dual = Bounded(
        total - repair - dual_norm.value / 2,
        (summing + drift) * total + dual_norm.error / 2 + 4 * UNIT * (repair + abs(dual_norm.value)),
    )

    shortfall = (1 - margins).astype(np.float64, copy=False)
    xi = np.maximum(shortfall, 0)
    estimate = _primal(problem, f.squared_norm.value, xi, feasible)
    worst_xi = np.maximum(shortfall + error, 0).astype(np.float64, copy=False)
    upper = _primal(problem, f.squared_norm.value + f.squared_norm.error, worst_xi, feasible)
    upper += (np.count_nonzero(worst_xi) + 8) * UNIT * abs(upper)

    residuals = {
        "stationarity": distance,
        "balance": abs(float(alpha @ y)),
        "box": max(0.0, float(-alpha.min()), float((alpha - problem.penalties).max())),
        "margin_slackness": float(feasible @ (xi - shortfall)),
    }
    if problem.is_hard:
        residuals["hard_margin"] = float(xi[problem.weights > 0].max())
    else:
        residuals["slack_slackness"] = float((problem.penalties - feasible) @ xi)
    lower = float(dual.value - dual.error)
    certificate = Certificate(
        primal=float(upper) if upper < math.inf else math.inf,
        dual=lower if lower > -math.inf else -math.inf,  # an overflow to NaN proves nothing
        rounding=float(upper - estimate + dual.error) if estimate < math.inf else 0.0,
        residuals=residuals,
        tol=tol,
    )
    return Assessment(certificate, margins.astype(np.float64, copy=False), b, interval, float(f.squared_norm.value))


def _primal(problem: Problem, squared_norm: float, xi: Array, alpha: Array) -> float:
    if not problem.is_hard:
        return squared_norm / 2 + problem.penalties @ xi
    # Dividing (w, b) by the least margin makes it feasible. Σαξ is the charge for needing that.
    least = 1 - xi[problem.weights > 0].max()
    return squared_norm / 2 / least**2 + alpha @ xi if least > 0 else math.inf


def _intercepts(problem: Problem, f: Evaluation, error: Array) -> tuple[float, float]:
    """The b's that give the least upper bound, so each margin aims at 1 plus its own rounding."""
    aim = 1 + error + 2 * UNIT * float(abs(f.constant.value))
    low, high = best_intercepts(problem, problem.y * aim - f.scores.value)
    return float(low - f.constant.value), float(high - f.constant.value)


def _repaired(problem: Problem, alpha: Array) -> tuple[Array, float]:
    """α inside its box and balanced, and the relative change that would make the balance exact."""
    alpha, y = np.clip(alpha, 0, problem.penalties), problem.y
    imbalance, total = _imbalance(alpha, y), alpha.sum()
    if abs(imbalance) > 1e-14 * total:
        heavier = y * imbalance > 0
        alpha = np.where(heavier, alpha * (alpha[~heavier].sum() / alpha[heavier].sum()), alpha)
        imbalance, total = _imbalance(alpha, y), alpha.sum()
    return alpha, 2.01 * abs(imbalance) / total if total else 0.0


def _imbalance(alpha: Array, y: Array) -> float:
    """Σαᵢyᵢ, rounded once."""
    signed = (alpha * y)[alpha != 0]
    return math.fsum(signed.tolist()) if abs(signed).sum() < math.inf else math.inf
