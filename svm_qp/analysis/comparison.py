"""The report of `compare`."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from svm_qp.solution import Solution
from svm_qp.support.frames import Frame
from svm_qp.support.report import Report, Table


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
    """The result of `compare`.

    Attributes
    ----------
    primal, dual : Solution
        The two solutions.
    primal_objective, dual_objective : float
        p* and d*, from the certified answers.
    model_checks : tuple
        The checks of what the two CVXPY models returned. It is empty unless both ran.
    certified_checks : tuple
        The checks of the certified answers.
    notes : tuple of str
        Remarks, such as that α is not unique.

    Examples
    --------
    >>> import svm_qp as sq
    >>> problem = sq.Problem(*sq.datasets.three_points())
    >>> comparison = sq.compare(sq.solve_primal(problem), sq.solve_dual(problem))
    >>> comparison.models_agree, round(comparison.primal_objective, 6), round(comparison.dual_objective, 6)
    (True, 0.25, 0.25)
    """

    primal: Solution
    dual: Solution
    primal_objective: float
    dual_objective: float
    model_checks: tuple[Check, ...]
    certified_checks: tuple[Check, ...]
    notes: tuple[str, ...]

    @property
    def checks(self) -> tuple[Check, ...]:
        """All the checks. Each has a ``name``, ``meaning``, ``residual``, ``tolerance``, ``passed`` and ``verdict``."""
        return self.model_checks + self.certified_checks

    @property
    def agree(self) -> bool:
        """Whether no check failed. It can hold where a side came from no model, or where a solver stalled."""
        return all(check.passed for check in self.checks)

    @property
    def models_agree(self) -> bool:
        """Whether each side came from its own CVXPY model, and the two models' own answers agree."""
        came_from_models = (self.primal.form, self.dual.form) == ("primal", "dual")
        return came_from_models and bool(self.model_checks) and all(check.passed for check in self.model_checks)

    @property
    def verdict(self) -> str:
        """The outcome, in words.

        It is "The models agree", "The models DISAGREE", "The certified answers DISAGREE" or "Only the certified answers
        were compared".
        """
        if not all(check.passed for check in self.model_checks):
            return "The models DISAGREE"
        if not self.agree:
            return "The certified answers DISAGREE"
        return "The models agree" if self.models_agree else "Only the certified answers were compared"

    @property
    def gap(self) -> float:
        """The duality gap, p* − d*."""
        return self.primal_objective - self.dual_objective

    @property
    def relative_gap(self) -> float:
        """The gap over |p*|, or 0 if the optimum is proved to be 0."""
        if self.primal.certificate.is_zero and self.dual.certificate.is_zero:
            return 0.0
        return self.gap / abs(self.primal_objective) if math.isfinite(self.gap) and self.primal_objective else math.inf

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the checks.

        Returns
        -------
        pandas.DataFrame
            One line for each check, by name: its meaning, residual, tolerance and verdict.

        Examples
        --------
        >>> import svm_qp as sq
        >>> problem = sq.Problem(*sq.datasets.three_points())
        >>> comparison = sq.compare(sq.solve_primal(problem), sq.solve_dual(problem))
        >>> comparison.to_frame().loc["balance", ["meaning", "verdict"]].tolist()
        ['sum(alpha y) = 0', 'ok']
        """
        rows = {check.name: (check.meaning, check.residual, check.tolerance, check.verdict) for check in self.checks}
        return Frame.from_dict(rows, orient="index", columns=["meaning", "residual", "tolerance", "verdict"])

    def _table(self) -> Table:
        def lines(checks: tuple[Check, ...]) -> list[tuple[str, ...]]:
            return [(f"  {c.meaning}", _shown(c.residual), _shown(c.tolerance), c.verdict) for c in checks]

        rows: list[tuple[str, ...]] = []
        if self.model_checks and self.primal.readout and self.dual.readout:
            values = f"primal {self.primal.readout.objective:.10g}, dual {self.dual.readout.objective:.10g}"
            rows += [(f"What the models returned: {values}",), *lines(self.model_checks)]
        values = f"p* = {self.primal_objective:.10g}, d* = {self.dual_objective:.10g}"
        rows += [
            (f"The certified answers: {values}, relative gap {self.relative_gap:.1e}",),
            *lines(self.certified_checks),
        ]

        title = self.verdict
        if self.agree and not self.models_agree:
            title = "A side did not come from its model, so only the certified answers were compared. They agree"
        moves = [_refinement(name, side) for name, side in (("primal", self.primal), ("dual", self.dual))]
        return Table(title, rows, ("check", "residual", "tolerance", "verdict"), [*filter(None, moves), *self.notes])


def _shown(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.1e}"


def _refinement(name: str, side: Solution) -> str:
    if (raw := side.readout) is None:
        return ""
    layout, after, before = side.problem._layout, side._answer, side.problem._answer_in(raw)
    alpha, b = abs(layout.beta(after.alpha - before.alpha)).max(), abs(side.b - raw.b)
    xi = abs(after.xi - before.xi)[side.problem.weights > 0]
    return f"Refinement moved the {name} side by up to {alpha:.1e} in alpha, {b:.1e} in b and {xi.max():.1e} in xi."
