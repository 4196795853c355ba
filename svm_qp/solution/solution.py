"""The answer to a problem, in the user's units and row order."""

import math
import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svm_qp.certificate import Certificate
from svm_qp.errors import InvalidProblemError
from svm_qp.problem.answer import Answer
from svm_qp.solution import saving
from svm_qp.solution.predictor import Predictor
from svm_qp.solution.prices import Affine, Prices
from svm_qp.solution.readout import Readout
from svm_qp.support.arrays import Array, Matrix, freeze, stacked, take
from svm_qp.support.columns import used_columns
from svm_qp.support.frames import Frame
from svm_qp.support.report import Report, Table, listed

CASES = ("outside", "on", "inside")
DEVIATIONS = ("none", "small", "large")
NO_SLACK = 1e-10  # units. A shortfall below this is rounding, and is reported as ξ = 0.
ON_MARGIN = 1e-6  # A row within so many units of the margin is reported as on it.


@dataclass(frozen=True, repr=False, eq=False)
class Solution(Report):
    """A certified answer. The solutions in kinds.py add what ν, one class and regression have besides."""

    problem: Any  # of any kind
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
    new_rows: Matrix | None = None  # those given to a model's f, which the kernel's sum then has besides the problem's
    new_beta: Array | None = None

    # What `compare` needs under the user's affine constraints. Neither is saved.
    affine: Affine | None = None
    with_new_rows: "Solution | None" = None  # of the problem that has all the new rows, with no weight

    _slack_place = "inside it"  # where a row with slack is, seen from the margin

    def __post_init__(self) -> None:
        freeze(*vars(self).values())

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()

    @property
    def objective(self) -> float:
        return self.certificate.primal

    @property
    def scores(self) -> Array:
        """f on the training rows."""
        return self.margins * self.problem.y

    @property
    def coefficients(self) -> pd.Series:
        """w by the columns' names."""
        if self.w is None:
            raise InvalidProblemError(
                f"With the kernel {self.problem.kernel!r}, the columns have no coefficients. Use the linear kernel, "
                "or read the rows' multipliers from to_frame()."
            )
        columns = self.problem.columns
        return pd.Series(self.w, None if columns is None else list(columns), name="w", copy=True)

    @property
    def support(self) -> Array:
        """The numbers of the rows with α > 0."""
        return np.flatnonzero((self._answer.alpha > 0).any(axis=1))

    @property
    def free(self) -> Array:
        """The numbers of the rows with 0 < α < C, which lie on the margin."""
        alpha, mu, *_ = self._answer
        return np.flatnonzero(((alpha > 0) & (mu > 0)).any(axis=1))  # type: ignore[operator]

    @property
    def soft_error(self) -> float:
        """Σ weightᵢ·ξᵢ, which is Σ ξᵢ if no weights were given."""
        return float((self.problem.weights @ self._answer.xi).sum())

    @property
    def margin_width(self) -> float:
        """2/‖w‖, the distance between the two margins."""
        return math.inf if self.is_constant else 2 / self.w_norm

    @property
    def is_constant(self) -> bool:
        """Whether w is zero to rounding, so that f is the same everywhere."""
        is_small = self.w_norm**2 <= 1e-13 * abs(self.objective)
        return self.w_norm == 0 or bool(is_small and np.ptp(self.scores) <= 1e-9 * self._unit)

    @cached_property
    def predictor(self) -> Predictor:
        """The small model: f, the labels, the column names and the certificate, with no row that f does not need."""
        problem = self.problem
        parts: dict[str, Any] = {"w": self._explicit_w}
        if self.w is not None and used_columns(problem.X) is not None:
            parts["w"] = sparse.csr_array(self.w[None])
        elif self._explicit_w is None and self.beta is not None:
            support = np.flatnonzero(self.beta)
            parts = {"support_vectors": take(problem.X, support)} if problem.kernel.reads_rows else {"support": support}
            parts["beta"] = self.beta[support]
            if self.new_beta is not None:
                rows = stacked(parts["support_vectors"], self.new_rows)
                parts = {"support_vectors": rows, "beta": np.append(parts["beta"], self.new_beta)}
        width = problem.X.shape[1]
        return Predictor(problem.kernel, self.b, self._classes, problem.columns, width, self.certificate, **parts)

    def decision_function(self, X: Any) -> Array:
        """f(x) for each row. A frame's columns are matched by name."""
        return self.predictor.decision_function(X)

    def predict(self, X: Any) -> Array:
        """The label for each row: the greater one where f(x) ≥ 0, or −1 for an outlier. For a regression, f(x)."""
        return self.predictor.predict(X)

    def to_frame(self) -> pd.DataFrame:
        """One line for each training row, under the user's own index."""
        return Frame(self._columns(self._cases()), index=self.problem.index)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one .npz file, with no pickle. An existing file is replaced only by a complete one."""
        saving.write(path, self)

    @property
    def _explicit_w(self) -> Array | None:
        """w on the features, where they are written out. It then defines f, and otherwise β does."""
        return self.w if self.problem.is_linear else self.monomial_w

    @property
    def _classes(self) -> Array | None:
        return self.problem.classes

    @property
    def _answer(self) -> Answer:
        return self.problem._answer_in(self)

    @property
    def _edge(self) -> float:
        """The margin that a free row has."""
        return 1.0

    @property
    def _unit(self) -> float:
        """The size of a residual that matters."""
        return self._edge

    def _cases(self) -> Array:
        """For each row: 0 if its constraints have room, 1 if one is just met, and 2 if one needs its slack."""
        shortfall, near = self._answer.shortfall.max(axis=1), ON_MARGIN * self._unit
        case = np.where(shortfall < -near, 0, np.where(shortfall > near, 2, 1))
        case[self.free] = 1
        return case

    def _columns(self, case: Array) -> dict[str, Any]:
        deviation = np.where(case < 2, 0, np.where(self.xi < (1 - ON_MARGIN) * self._edge, 1, 2))
        return {
            "label": self.problem.labels,
            "margin": self.margins,
            "xi": self.xi,
            "alpha": self.alpha,
            "mu": self.mu,
            "case": pd.Categorical.from_codes(case, CASES),
            "deviation": pd.Categorical.from_codes(deviation, DEVIATIONS),
        }

    def _own_rows(self) -> list[tuple[str, str]]:
        numbers = {"soft error": self.soft_error, "margin width": self.margin_width, "b": self.b}
        return [(name, f"{value:.6g}") for name, value in numbers.items()]

    def _constant_note(self) -> str:
        return "The model is a constant: w = 0, so every row gets the same prediction."

    def _notes(self) -> list[str]:
        """What is unusual about the optimum."""
        (low, high), notes = self.b_interval, self.problem._notes()
        if low < high:
            chosen = "the midpoint" if high - low < math.inf else "as near to the rows as it can be"
            notes.append(f"b is not unique: every value in [{low:.6g}, {high:.6g}] is optimal. This is {chosen}.")
        if moved := self.certificate.residuals.get("moved_y"):
            notes.append(
                f"f passes within rounding of rows that it should meet exactly. Their y is moved by up to {moved:.1e} "
                "to meet it, and that is the problem which is certified."
            )
        if self._edge < 0 and self.terms:
            name = self.problem._offset_names[-1]
            notes.append(f"Your terms made {name} negative. To rule that out, add the constraint model.{name} >= 0.")
        if self.is_constant:  # Under terms, they may be the cause and not the problem's parameters.
            notes.append(Solution._constant_note(self) if self.terms else self._constant_note())
        return notes

    def _count_below_the_cap(self) -> int:
        return len(self.support if self.problem._is_squared else self.free)

    def _support_counts(self) -> str:
        support, cap = len(self.support), self.problem._formulas.cap
        if self.terms or self.problem._is_squared:  # Terms may lift the cap on α, or move it. A square has none.
            with_slack = np.count_nonzero(self._cases()[self.support] == 2)
            return f"{support - with_slack:,} on the margin, {with_slack:,} {self._slack_place}"
        return f"{len(self.free):,} free, {support - len(self.free):,} at {cap.replace('cap', 'the cap')}"

    def _table(self) -> Table:
        problem, certificate = self.problem, self.certificate
        rows = [
            ("objective", f"{0 if certificate.is_zero else self.objective:.10g}"),
            ("relative gap", f"{certificate.relative_gap:.1e}"),
            ("solver", f"{self.solver} ({self.route})"),
            ("support vectors", f"{len(self.support):,} of {problem.n:,} rows: {self._support_counts()}"),
            *self._own_rows(),
        ]
        if self.w is not None:
            rows.append(("w", "[" + ", ".join(f"{v:.4g}" for v in self.w[:6]) + (", ...]" if len(self.w) > 6 else "]")))
        notes = (self.readout._notes() if self.readout else []) + self._notes()
        if self.terms:
            notes.append(f"Solved with your own terms: {listed(list(self.terms))}.")
            notes += [f"{name}: {self.prices.explain(name)}" for name in self.prices]
        verdict = "certified" if certificate.holds else "NOT certified"
        return Table(f"Solution, {verdict}: {problem.kernel!r}, {problem._summary()}", rows, notes=notes)


def slack_of(shortfall: Array, unit: float) -> Array:
    return np.where(shortfall > NO_SLACK * unit, shortfall, 0.0)
