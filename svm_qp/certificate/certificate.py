"""Two bounds on an optimum, and what they prove."""

import math
from dataclasses import dataclass

from svm_qp.support.report import Report, Table

MEANINGS = {
    "stationarity": "how far w is from the w that alpha gives",
    "balance": "how far alpha misses the dual's equations",
    "box": "how far alpha leaves its bounds",
    "margin_slackness": "sum(alpha times its constraint's room)",
    "squared_slack": "sum((alpha - 2 C xi)^2 / 4 C)",
    "slack_slackness": "sum(mu xi)",
    "moved_y": "how far y is moved, to where f passes within rounding of it",
    "hard_margin": "how far a margin falls below 1",
    "constraints": "how far your constraints are broken",
    "pooling": "the loss of all rows, less that of their pool",
}


@dataclass(frozen=True, repr=False)
class Certificate(Report):
    """The optimum lies between `dual` and `primal`."""

    primal: float
    dual: float
    rounding: float  # the part of the gap that allows for this certificate's own rounding
    residuals: dict[str, float]  # the KKT conditions, by name
    tol: float
    negligible: float = 0.0  # Where w = 0 costs nothing: float64 cannot tell an objective this small from 0.

    @property
    def gap(self) -> float:
        return self.primal - self.dual

    @property
    def relative_gap(self) -> float:
        """(P − D) / |P|, or 0 if both bounds show that the optimum is 0."""
        if not math.isfinite(self.gap):
            return math.inf
        if self.is_zero:
            return 0.0
        return self.gap / abs(self.primal) if self.primal else math.inf

    @property
    def is_zero(self) -> bool:
        """Whether the optimum is proved to be 0, to within rounding."""
        return abs(self.primal) <= self.negligible and abs(self.dual) <= self.negligible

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
            ("relative gap", f"{self.relative_gap:.1e}", "the optimum is 0" if self.is_zero else "(P - D) / |P|"),
            *((name, f"{value:.1e}", MEANINGS[name]) for name, value in self.residuals.items()),
        ]
        verdict = "optimal" if self.holds else "NOT proved optimal"
        notes = ["Rounding hides the true gap at this scale."] if self.limited_by_rounding else []
        return Table(f"Certificate: {verdict} to {self.tol:g}", rows, notes=notes)
