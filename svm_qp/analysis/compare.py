"""Check two separately solved solutions of one problem against each other.

If G is the sum of the two certified gaps, then ‖w − w′‖ ≤ 2√G, and every term of the gap is at most G.
All the tolerances follow from that. Nothing is taken on trust: each side's margins are computed again.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from svm_qp.analysis.uniqueness import firmness
from svm_qp.certificate import Assessment, LinearSpace, Space, assess, space_of
from svm_qp.errors import InvalidProblemError
from svm_qp.solution import Solution
from svm_qp.support.arrays import EPS, Array
from svm_qp.support.report import Report, Table
from svm_qp.support.threads import cores


class Check(NamedTuple):
    name: str
    meaning: str
    residual: float
    tolerance: float
    excuse: str = ""  # why this check cannot count, if it cannot

    @property
    def passed(self) -> bool:
        return bool(self.excuse or self.residual <= self.tolerance)

    @property
    def verdict(self) -> str:
        return self.excuse or ("ok" if self.passed else "FAILED")


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Report):
    primal: Solution
    dual: Solution
    primal_objective: float  # p*
    dual_objective: float  # d*
    checks: tuple[Check, ...]
    notes: tuple[str, ...]

    @property
    def agree(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def gap(self) -> float:
        return self.primal_objective - self.dual_objective

    @property
    def relative_gap(self) -> float:
        return self.gap / abs(self.primal_objective) if math.isfinite(self.gap) else math.inf

    def to_frame(self) -> pd.DataFrame:
        rows = {check.name: (check.meaning, check.residual, check.tolerance, check.verdict) for check in self.checks}
        return pd.DataFrame.from_dict(rows, orient="index", columns=["meaning", "residual", "tolerance", "verdict"])

    def _table(self) -> Table:
        def shown(value: float) -> str:
            return f"{value:.1e}" if not math.isnan(value) else "-"

        title = (
            f"Primal and dual {'agree' if self.agree else 'DISAGREE'}: p* = {self.primal_objective:.10g}, "
            f"d* = {self.dual_objective:.10g}, relative gap {self.relative_gap:.1e}"
        )
        rows = [(c.meaning, shown(c.residual), shown(c.tolerance), c.verdict) for c in self.checks]
        return Table(title, rows, ("check", "residual", "tolerance", "verdict"), self.notes)


def compare(primal: Solution, dual: Solution) -> Comparison:
    """Check the duality gap and each KKT condition across a primal and a dual solution."""
    if not (isinstance(primal, Solution) and isinstance(dual, Solution)):
        raise InvalidProblemError("compare takes two solutions. Pass solve_primal(problem) and solve_dual(problem).")
    if difference := primal.problem.difference(dual.problem):
        raise InvalidProblemError(
            f"These solutions are of different problems: they differ in {difference}. Solve one Problem twice."
        )
    if primal.terms or dual.terms:
        raise InvalidProblemError(
            "A model with your own constraints or penalties is a different problem from the textbook dual, and "
            "w = sum(alpha y x) does not hold in it. Read its gap from solution.certificate."
        )
    if (primal.form, dual.form) in [("dual", "primal"), (None, "primal")]:
        primal, dual = dual, primal
    with cores.held(), np.errstate(all="ignore"):
        return _compare(primal, dual, space_of(primal.problem))


def _compare(primal: Solution, dual: Solution, space: Space) -> Comparison:
    problem, y = primal.problem, primal.problem.y
    p, d = _reassessed(primal, space), _reassessed(dual, space)
    objective, notes = min(primal.objective, dual.objective), _provenance(primal, dual)
    # A solution that is not certified earns no more room than its tol allows.
    G = sum(min(s.certificate.gap, s.certificate.tol * s.objective) for s in (primal, dual))
    G = 2 * min(G, objective) + 1e-12 * objective
    w_room, lengths = 2 * math.sqrt(G), space.lengths()
    longest = float(lengths[problem.weights > 0].max())

    alpha, mu = dual.alpha, problem.penalties - dual.alpha
    xi, beyond = np.maximum(1 - p.margins, 0), np.maximum(p.margins - 1, 0)
    apart = (y * (p.margins - d.margins))[problem.weights > 0]
    if isinstance(space, LinearSpace):
        w_residual = float(np.linalg.norm(_coefficients(primal, space) - space.coefficients(alpha * y)))
        w_rounding = problem.n * EPS * alpha.sum() * longest
    else:
        change = _coefficients(primal, space) - alpha * y
        w_residual = math.sqrt(abs(space.evaluate(change).squared_norm.value)) if change.any() else 0.0
        w_rounding = math.sqrt(problem.n * EPS) * abs(change) @ lengths

    # A free row pins its own f to within G/min(α, μ). From there, f can drift only as far as w does.
    pin = np.minimum(alpha, mu).max()
    low, high = dual.b_interval
    f_room = (2 * G / pin if pin > 0 else high - low) + 2 * w_room * longest + 1e-9
    b_room = f_room + w_room * (longest + space.origin_length()) + 4 * EPS * abs(dual.b)
    if low < high:
        notes.append(f"b is not unique: every value in [{low:.6g}, {high:.6g}] is optimal. Both give the midpoint.")

    alpha_room, alpha_excuse = _alpha_room(dual, d.margins, space, G, longest)
    if alpha_excuse == "not unique":
        notes.append("alpha is not unique: the rows on the margin are dependent, so other multipliers give the same w.")
    if dual.is_constant:
        notes.append("The model is a constant: w = 0, so every row gets the same prediction.")

    checks = (
        Check("gap", "p* - d*", abs(p.certificate.primal - d.certificate.dual), G),
        Check("certificates", "each side's own gap", max(p.certificate.gap, d.certificate.gap), G),
        Check("w", "w = sum(alpha y x)", w_residual, w_room + w_rounding),
        Check("balance", "sum(alpha y) = 0", float(abs(alpha @ y)), G + problem.n * EPS * alpha.sum()),
        _raw_stationarity(primal),
        Check("margin_slackness", "alpha (margin - 1 + xi) = 0", alpha @ beyond, G),
        Check("slack_slackness", "mu xi = 0", math.nan, math.nan, "hard margin")
        if problem.is_hard
        else Check("slack_slackness", "mu xi = 0", abs(mu @ xi), G),
        Check("b", "same b", abs(primal.b - dual.b), b_room),
        Check("alpha", "same alpha", abs(primal.alpha - alpha).max(), alpha_room, alpha_excuse),
        Check("decisions", "same decision values", abs(apart).max(), f_room),
    )
    return Comparison(primal, dual, p.certificate.primal, d.certificate.dual, checks, tuple(notes))


def _coefficients(solution: Solution, space: Space) -> Array:
    w = solution.w if solution.problem.is_linear else solution.monomial_w
    if w is not None and isinstance(space, LinearSpace):
        return np.asarray(w, dtype=float)
    return space.coefficients(np.asarray(solution.beta))


def _reassessed(solution: Solution, space: Space) -> Assessment:
    tol = solution.certificate.tol
    if solution.certificate.holds:  # as precisely as the solve itself had to
        tol = min(tol, 1.5 * solution.certificate.relative_gap + 1e-13)
    return assess(solution.problem, space, solution.alpha, _coefficients(solution, space), solution.b, tol)


def _provenance(primal: Solution, dual: Solution) -> list[str]:
    notes = [
        f"The {form} side was not solved from the {form} model, but by {side.solver} ({side.route})."
        for form, side in (("primal", primal), ("dual", dual))
        if side.form != form
    ]
    return notes + ["Both sides are the same solution, so their agreement proves nothing new."] * (primal is dual)


def _raw_stationarity(primal: Solution) -> Check:
    """Only α and μ as the solver gave them can test this: a refined μ is C − α by construction."""
    name, meaning, readout, penalties = (
        "mu",
        "(C - alpha - mu) / C = 0, raw",
        primal.readout,
        primal.problem.penalties,
    )
    if readout is None or readout.mu is None:
        return Check(name, meaning, math.nan, math.nan, "hard margin" if primal.problem.is_hard else "no raw mu")
    residual = abs(penalties - readout.alpha - readout.mu).max() / penalties.max()
    return Check(name, meaning, residual, math.sqrt(primal.certificate.tol))


def _alpha_room(dual: Solution, margins: Array, space: Space, G: float, longest: float) -> tuple[float, str]:
    """Off the margin, a row's term in the gap pins its α. On it, α can move only as far as w allows."""
    rows, firm = firmness(dual, space)
    if not firm > 0:
        return math.nan, "not unique" if firm == 0 else "too many free rows to tell"
    distance = abs(margins - 1)
    distance[rows] = np.inf
    off = G / distance[dual.problem.weights > 0].min()
    return off + (2 * math.sqrt(G) + 2 * off * longest) / firm + 8 * EPS * dual.alpha.max(), ""
