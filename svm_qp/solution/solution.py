"""The answer to a problem, in the user's units and row order."""

import math
import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from svm_qp.certificate import Certificate
from svm_qp.errors import InvalidProblemError
from svm_qp.kernels.gram import arithmetic_for
from svm_qp.problem import Problem, inputs
from svm_qp.solution import saving
from svm_qp.solution.predictor import Predictor
from svm_qp.solution.prices import Prices
from svm_qp.solution.readout import Readout
from svm_qp.support.arrays import Array, freeze
from svm_qp.support.report import Report, Table, listed

CASES = ("outside", "on", "inside")
DEVIATIONS = ("none", "small", "large")
ON_MARGIN = 1e-6  # a margin this close to 1 is reported as on it


@dataclass(frozen=True, repr=False, eq=False)
class Solution(Report):
    problem: Problem
    alpha: Array
    mu: Array
    xi: Array
    margins: Array  # yᵢ f(xᵢ)
    w: Array | None  # for the linear kernel
    beta: Array | None  # for the others: f(x) = Σ βᵢ k(xᵢ, x) + b, and β = αy unless the user added terms
    monomial_w: Array | None  # w on a polynomial kernel's monomials, where β alone would lose digits
    b: float
    b_interval: tuple[float, float]
    w_norm: float
    certificate: Certificate
    solver: str
    form: str | None  # "primal" or "dual" if that CVXPY model's own answer was close to this one
    route: str  # the steps that led here, in words
    readout: Readout | None = None
    prices: Prices = field(default_factory=lambda: Prices({}))
    terms: dict[str, str] = field(default_factory=dict)  # the user's constraints and penalties, as text

    def __post_init__(self) -> None:
        freeze(*vars(self).values())

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()

    @property
    def objective(self) -> float:
        return self.certificate.primal

    @property
    def support(self) -> Array:
        """The numbers of the rows with α > 0."""
        return np.flatnonzero(self.alpha > 0)

    @property
    def free(self) -> Array:
        """The numbers of the rows with 0 < α < C, which lie on the margin."""
        return np.flatnonzero((self.alpha > 0) & (self.mu > 0))

    @property
    def soft_error(self) -> float:
        """Σ weightᵢ·ξᵢ, which is Σ ξᵢ if no weights were given."""
        return float(self.problem.weights @ self.xi)

    @property
    def margin_width(self) -> float:
        """2/‖w‖, the distance between the two margins."""
        return math.inf if self.is_constant else 2 / self.w_norm

    @property
    def is_constant(self) -> bool:
        """Whether w is zero to rounding, so that f is the same everywhere."""
        scores = self.margins * self.problem.y
        return self.w_norm == 0 or bool(self.w_norm**2 <= 1e-13 * abs(self.objective) and np.ptp(scores) <= 1e-9)

    def decision_function(self, X: Any) -> Array:
        """f(x) for each row. A frame's columns are matched by name."""
        return self._predictor(inputs.read_new_rows(X, self.problem.columns, self.problem.X.shape[1]))

    def predict(self, X: Any) -> Array:
        """The label for each row: the greater one where f(x) ≥ 0."""
        return self.problem.classes[(self.decision_function(X) >= 0).astype(np.intp)]

    def to_frame(self) -> pd.DataFrame:
        """One line for each training row, under the user's own index."""
        case = self._cases()
        deviation = np.where(case < 2, 0, np.where(self.xi < 1 - ON_MARGIN, 1, 2))
        columns = {
            "label": self.problem.labels,
            "margin": self.margins,
            "xi": self.xi,
            "alpha": self.alpha,
            "mu": self.mu,
            "case": pd.Categorical.from_codes(case, CASES),
            "deviation": pd.Categorical.from_codes(deviation, DEVIATIONS),
        }
        return pd.DataFrame(columns, index=self.problem.index)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one .npz file, with no pickle. An existing file is replaced only by a complete one."""
        saving.write(path, self)

    @property
    def _explicit_w(self) -> Array | None:
        """w on the features, where they are written out. It then defines f, and otherwise β does."""
        return self.w if self.problem.is_linear else self.monomial_w

    @cached_property
    def _predictor(self) -> Predictor:
        problem = self.problem
        return Predictor(problem.kernel, problem.X, self.beta, self._explicit_w, self.b, arithmetic_for(problem.n))

    def _cases(self) -> Array:
        """Each row's place in CASES."""
        case = np.where(self.margins > 1 + ON_MARGIN, 0, np.where(self.margins < 1 - ON_MARGIN, 2, 1))
        case[self.free] = 1
        return case

    def _table(self) -> Table:
        problem, certificate = self.problem, self.certificate
        support, free = len(self.support), len(self.free)
        counts = f"{free:,} free, {support - free:,} at C"
        if self.terms:  # They may lift the cap on α, or move it.
            inside = np.count_nonzero(self._cases()[self.support] == CASES.index("inside"))
            counts = f"{support - inside:,} on the margin, {inside:,} inside it"
        rows = [
            ("objective", f"{self.objective:.10g}"),
            ("relative gap", f"{certificate.relative_gap:.1e}"),
            ("solver", f"{self.solver} ({self.route})"),
            ("support vectors", f"{support:,} of {problem.n:,} rows: {counts}"),
            ("soft error", f"{self.soft_error:.6g}"),
            ("margin width", f"{self.margin_width:.6g}"),
            ("b", f"{self.b:.6g}"),
        ]
        if self.w is not None:
            rows.append(("w", "[" + ", ".join(f"{v:.4g}" for v in self.w[:6]) + (", ...]" if len(self.w) > 6 else "]")))
        notes = (self.readout._notes() if self.readout else []) + problem._notes()
        low, high = self.b_interval
        if low < high:
            notes.append(f"b is not unique: every value in [{low:.6g}, {high:.6g}] is optimal. This is the midpoint.")
        if self.is_constant:
            notes.append("The model is a constant: w = 0, so every row gets the same prediction.")
        if self.terms:
            notes.append(f"Solved with your own terms: {listed(list(self.terms))}.")
            notes += [f"{name}: {self.prices.explain(name)}" for name in self.prices]
        verdict = "certified" if certificate.holds else "NOT certified"
        return Table(f"Solution, {verdict}: {problem.kernel!r}, C = {problem.C:g}", rows, notes=notes)


def load(path: str | os.PathLike[str], *, function: Any = None) -> Solution:
    """Read a saved solution. If its kernel is `Custom`, pass the function again (a list, if there are several)."""
    solution = Solution(**saving.read(path, function))
    if function is not None:
        problem, rows = solution.problem, slice(None, None, 1 + solution.problem.n // 50)
        margins = problem.y[rows] * solution.decision_function(problem.X[rows])
        shifted = 0 if problem.diagonal_shift is None else problem.diagonal_shift.max() * solution.alpha.sum()
        if not np.allclose(margins, solution.margins[rows], atol=1e-5 + shifted):
            raise InvalidProblemError(
                "This function does not give the saved margins. Pass the one that was solved with."
            )
    return solution
