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
from svm_qp.support.docstrings import described_as
from svm_qp.support.frames import Frame
from svm_qp.support.report import Report, Table, listed

CASES = ("outside", "on", "inside")
DEVIATIONS = ("none", "small", "large")
NO_SLACK = 1e-10  # units. A shortfall below this is rounding, and is reported as ξ = 0.
ON_MARGIN = 1e-6  # A row within so many units of the margin is reported as on it.


@dataclass(frozen=True, repr=False, eq=False)
class Solution(Report):
    """The answer to a problem, with the proof that it is optimal.

    The solving functions and `load` make it, and its fields and arrays are read-only. Arrays have an entry for each
    training row, in your order, unless said otherwise. docs/notation.md gives each symbol's name.

    Attributes
    ----------
    problem : problem
        What was solved.
    certificate : Certificate
        The proof.
    w : ndarray or None
        The weight of each column. It is None unless the kernel is linear.
    b : float
        The intercept.
    b_interval : tuple of two floats
        The least and the greatest b that is optimal.
    w_norm : float
        ‖w‖, for any kernel.
    alpha, mu : ndarray
        The multipliers of each row's margin constraint, and of ξ ≥ 0. Off the margin they are exactly 0 or Cᵢ. Under a
        hard margin μ is infinite.
    xi : ndarray
        The slacks.
    margins : ndarray
        yᵢ f(xᵢ). For one class it is w·φ(xᵢ), and for a regression yᵢ − f(xᵢ).
    rho : float
        Only for ν-classification and one class.
    alpha_star, mu_star, xi_star : ndarray
        Only for a regression. They are for a row below the tube, and those with no star for a row above it.
    epsilon : float
        Only for a regression: half the width of the tube.
    beta : ndarray or None
        For a non-linear kernel, the coefficients in f(x) = Σ βᵢ k(xᵢ, x) + b. They are αᵢyᵢ, or αᵢ − αᵢ*, except under
        your own terms, or where equal rows have opposite labels at a huge C.
    new_rows, new_beta : ndarray or None
        For a non-linear kernel, any rows that your terms gave to ``f``, and their β. The sum for f(x) includes them.
    monomial_w : ndarray or None
        If a polynomial kernel was solved on its explicit features, the products of columns: their weights. Prediction
        then uses these, since β would lose digits.
    prices : Prices
        The multipliers of your own constraints.
    terms : dict
        Your own constraints and penalties as text, by name, with the values that their parameters had.
    solver : str
        What found the answer: a CVXPY solver's name, "SMO", "coordinate descent", "Newton", "interior point",
        "parametric active set" on an exact path, or "active set" if that method mended a model's wrong answer.
    form : {"primal", "dual", None}
        The CVXPY model whose own answer was within 10⁻⁴ of the optimum, or None if no model ran or it missed.
    readout : Readout or None
        What the CVXPY model returned, even if it missed. It is None if no model returned anything.
    route : str
        The steps that ran, for people to read. A "guess" is a rough first solve. "Pooled" means that rows far from the
        margin were replaced by their means. "Refined" means that the KKT equations were solved to polish the answer.
        A solve "for the units" only finds a good scale for the next one.
    affine, with_new_rows : object
        For the use of `compare`, under your own constraints. They are not saved.

    Examples
    --------
    >>> import svm_qp as sq
    >>> solution = sq.solve_primal(sq.Problem(*sq.datasets.three_points(), C=10))
    >>> solution.alpha.round(3), solution.mu.round(3), solution.support
    (array([0.25, 0.  , 0.25]), array([ 9.75, 10.  ,  9.75]), array([0, 2]))
    """

    problem: Any
    alpha: Array
    mu: Array
    xi: Array
    margins: Array
    w: Array | None
    beta: Array | None
    monomial_w: Array | None
    b: float
    b_interval: tuple[float, float]
    w_norm: float
    certificate: Certificate
    solver: str
    form: str | None
    route: str
    readout: Readout | None = None
    prices: Prices = field(default_factory=lambda: Prices({}))
    terms: dict[str, str] = field(default_factory=dict)
    new_rows: Matrix | None = None
    new_beta: Array | None = None

    # What `compare` needs under the user's affine constraints. Neither is saved.
    affine: Affine | None = None
    with_new_rows: "Solution | None" = None

    _slack_place = "inside it"  # where a row with slack is, seen from the margin

    def __post_init__(self) -> None:
        freeze(*vars(self).values())

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()

    @property
    def objective(self) -> float:
        """The primal objective of this solution, P."""
        return self.certificate.primal

    @property
    def scores(self) -> Array:
        """The function f on the training rows."""
        return self.margins * self.problem.y

    @property
    def coefficients(self) -> pd.Series:
        """The weights w as a pandas Series, by column name. It raises `InvalidProblemError` unless the kernel is
        linear.
        """
        if self.w is None:
            raise InvalidProblemError(
                f"With the kernel {self.problem.kernel!r}, the columns have no coefficients. Use the linear kernel, "
                "or read the rows' multipliers from to_frame()."
            )
        columns = self.problem.columns
        return pd.Series(self.w, None if columns is None else list(columns), name="w", copy=True)

    @property
    def support(self) -> Array:
        """The positions of the support vectors: the rows with α > 0, or in a regression α* > 0."""
        return np.flatnonzero((self._answer.alpha > 0).any(axis=1))

    @property
    def free(self) -> Array:
        """The positions of the free support vectors, whose multiplier is strictly between 0 and its cap."""
        alpha, mu, *_ = self._answer
        return np.flatnonzero(((alpha > 0) & (mu > 0)).any(axis=1))  # type: ignore[operator]

    @property
    def soft_error(self) -> float:
        """The sum of all slacks, each times its row's weight."""
        return float((self.problem.weights @ self._answer.xi).sum())

    @property
    def margin_width(self) -> float:
        """2/‖w‖. It is 2ρ/‖w‖ in ν-classification, ρ/‖w‖ for one class, and 2ε in a regression."""
        return math.inf if self.is_constant else 2 / self.w_norm

    @property
    def is_constant(self) -> bool:
        """Whether w is zero to rounding, so that f is the same everywhere."""
        is_small = self.w_norm**2 <= 1e-13 * abs(self.objective)
        return self.w_norm == 0 or bool(is_small and np.ptp(self.scores) <= 1e-9 * self._unit)

    @cached_property
    def predictor(self) -> Predictor:
        """The `Predictor`: a small model, with no training row that predictions do not need."""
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

    @described_as(Predictor.decision_function)
    def decision_function(self, X: Any) -> Array:
        """Compute f(x) for each row.

        Parameters
        ----------
        X
            As in `Predictor.decision_function`.

        Returns
        -------
        ndarray
            As in `Predictor.decision_function`.

        Raises
        ------
        InvalidProblemError
            As in `Predictor.decision_function`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.solve_dual(sq.Problem(*sq.datasets.three_points())).decision_function([[4, 4]]).round(3)
        array([2.])
        """
        return self.predictor.decision_function(X)

    @described_as(Predictor.predict)
    def predict(self, X: Any) -> Array:
        """Predict each row's label, or its number in a regression.

        Parameters
        ----------
        X
            As in `Predictor.predict`.

        Returns
        -------
        ndarray
            As in `Predictor.predict`.

        Raises
        ------
        InvalidProblemError
            As in `Predictor.predict`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.solve_dual(sq.Problem(*sq.datasets.three_points())).predict([[4, 4], [0, 0]])
        array([ 1, -1])
        """
        return self.predictor.predict(X)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the training rows.

        Returns
        -------
        pandas.DataFrame
            One line for each row, under your own index, with its label, margin, ξ, α and μ. Its ``case`` is "outside",
            "on" or "inside" for a margin above, at or below 1, or ρ under ν. Its ``deviation`` is "none", "small", or
            "large" for a row on or across the boundary. For one class, it has f as ``score``, and the cases "inlier",
            "on" and "outlier". For a regression, it has y, f as ``fitted``, the residual and the starred values, and a
            row is "inside", "on", "above" or "below" the tube.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.solve_primal(sq.Problem(*sq.datasets.three_points())).to_frame().round(2)
           label  margin   xi  alpha    mu     case deviation
        0      1     1.0  0.0   0.25  0.75       on      none
        1      1     1.5  0.0   0.00  1.00  outside      none
        2     -1     1.0  0.0   0.25  0.75       on      none
        """
        return Frame(self._columns(self._cases()), index=self.problem.index)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole solution, training rows included, to one file that `load` reads.

        The file has no pickle, and opens in every later version. See docs/saving.md.

        Parameters
        ----------
        path : str or path-like
            Where to write, by custom a name that ends in ".npz". An existing file is replaced only by a complete one.

        Raises
        ------
        OSError
            If the file cannot be written.

        Warns
        -----
        UserWarning
            Of anything that a file cannot hold, such as the function of a `Custom` kernel.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.solve_dual(sq.Problem(*sq.datasets.three_points())).save("solution.npz")
        >>> sq.load("solution.npz").alpha.round(3)
        array([0.25, 0.  , 0.25])
        """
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
