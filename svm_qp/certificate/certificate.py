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
    """An upper and a lower bound on a problem's optimum, and what they prove.

    Get one from a solution's ``certificate``, or from `certify`. docs/certificate.md says how the bounds are computed.

    Attributes
    ----------
    primal : float
        P, the upper bound: the primal objective of the given w and b, rounded up.
    dual : float
        D, the lower bound: the dual objective of the given α, once it is feasible, rounded down.
    tol : float
        The relative gap that was asked for.
    rounding : float
        The part of the gap that allows for rounding.
    negligible : float
        How near to 0 both bounds must be to prove that the optimum is 0.
    residuals : dict
        How far each KKT condition is from holding, by name: "stationarity", "balance", "box", "margin_slackness", and
        "slack_slackness", "squared_slack" or "hard_margin". Your own terms add "constraints", and unless they are
        affine leave only "margin_slackness" besides. A regression may add "moved_y", and a problem on Dask adds
        "pooling". Print the certificate to see what each means.

    Examples
    --------
    >>> import svm_qp as sq
    >>> certificate = sq.solve_dual(sq.Problem(*sq.datasets.three_points())).certificate
    >>> certificate.dual <= 0.25 <= certificate.primal, certificate.holds
    (True, True)
    """

    primal: float
    dual: float
    rounding: float
    residuals: dict[str, float]
    tol: float
    negligible: float = 0.0

    @property
    def gap(self) -> float:
        """The duality gap, P − D."""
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
        """Whether the relative gap is proved to be at most ``tol``."""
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
