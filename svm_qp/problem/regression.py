"""Regression inside a tube: of a given width, of a width that ν chooses, or of none, for a quantile.

Each row has two constraints: y − f ≤ ε + ξ holds f up, with the multiplier α, and f − y ≤ ε + ξ* holds it down.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from svm_qp.kernels import Kernel
from svm_qp.problem import inputs
from svm_qp.problem.base import LINEAR, BaseProblem, Formulas
from svm_qp.problem.pieces import Pieces
from svm_qp.problem.problem import Problem
from svm_qp.support.arrays import EPS, Array, Matrix, middle, power_of_two
from svm_qp.support.docstrings import described_as

UP_AND_DOWN = np.array([1.0, -1.0])


@dataclass(frozen=True, init=False, repr=False, eq=False)
class TubeProblem(BaseProblem):
    y: Array
    C: float

    _suffixes: ClassVar[tuple[str, ...]] = ("", "_star")

    def _take_targets(self, X: Any, y: Any, C: Any, kernel: Kernel, sample_weight: Any, **parameters: Any) -> None:
        rows, kernel = inputs.read_training_rows(X, kernel)
        targets, weights = (
            inputs.read_targets(y, rows.shape[0]),
            inputs.read_sample_weight(sample_weight, rows.shape[0]),
        )
        self._take(X, rows, kernel, weights, y, y=targets, weights=weights, C=read_finite_C(C), **parameters)

    def with_C(self, C: float) -> Self:
        """The same problem under another C. The rows are not copied or checked again.

        Parameters
        ----------
        C : float
            The new cost of a unit of slack.

        Returns
        -------
        problem
            A new problem, with the same rows, kernel and weights.

        Raises
        ------
        InvalidProblemError
            If C is not a positive, finite number.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.RegressionProblem([[0], [1]], [0, 2]).with_C(10).C
        10.0
        """
        return self._changed(C=read_finite_C(C))

    def _penalties(self) -> Array:
        return inputs.times_weights(self.C, self.weights, "Lower C, or the weights.")

    def _tube(self, epsilon: float, low: Array, high: Array, sums: list[float]) -> Pieces:
        """The pieces for α − α* in [low, high]: one for a row, with the target y, or else two, with y ∓ ε.

        Targets are measured from a middle y, so that a large level costs no digits.
        """
        level = float(middle(self.y[self.weights > 0]))
        target = self.y - level
        spread = abs(target[(self.weights > 0) & (target != 0)])
        frame: dict[str, Any] = {
            "level": level,
            "unit": power_of_two(middle(spread) if len(spread) else epsilon or 1.0),
        }
        error = EPS * (abs(target) + epsilon)
        if self._pieces_per_row == 1:
            return Pieces(target, low, high, np.zeros(self.n, np.int8), np.zeros(1), target_error=error, **frame)
        target, bounds = _in_turns(target - epsilon, target + epsilon), _in_turns(high, low)
        group = np.tile(np.int8([0, len(sums) - 1]), self.n)  # type: ignore[arg-type]
        return Pieces.one_sided(target, bounds, sums, group, target_error=np.repeat(error, 2), **frame)

    @property
    def _signs(self) -> Array:
        return np.broadcast_to(UP_AND_DOWN, (self.n, 2))

    def _shortfall(self, found: Any) -> Array:
        return np.outer(found.margins, UP_AND_DOWN) - found.epsilon

    def _margins(self, shortfall: Array, named: dict[str, Any]) -> Array:
        return shortfall[:, 0] + named["epsilon"]

    def _about_y(self) -> list[tuple[str, str]]:
        return [("y", f"{self.y.min():.6g} to {self.y.max():.6g}")]


@described_as(Problem)
@dataclass(frozen=True, init=False, repr=False, eq=False)
class RegressionProblem(TubeProblem):
    """Support vector regression, in which an error of up to ε costs nothing.

        minimize    ½‖w‖² + Σ Cᵢ(ξᵢ + ξᵢ*)
        subject to  yᵢ − f(xᵢ) ≤ ε + ξᵢ,  f(xᵢ) − yᵢ ≤ ε + ξᵢ*  and  ξᵢ, ξᵢ* ≥ 0

    The band f ± ε is called the tube. The solution's ``predict`` gives f.

    Parameters
    ----------
    X
        As in `Problem`.
    y : array-like of shape (rows,)
        The number to predict for each row, in any unit.
    C : float, default=1.0
        The cost of a unit of slack: above 0, and finite.
    epsilon : float, default=0.1
        Half the width of the tube, in the units of y. It may be 0.
    kernel, sample_weight
        As in `Problem`.

    Attributes
    ----------
    y : ndarray
        The numbers to predict, in float64.
    X, weights, penalties, index, columns, diagonal_shift
        As in `Problem`.

    Raises
    ------
    InvalidProblemError
        As in `Problem`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> problem = sq.RegressionProblem([[0], [1], [2]], [0, 2, 4], C=10, epsilon=0.5)
    >>> sq.solve_primal(problem).predict([[0], [2]]).round(3)  # the flattest line within 0.5 of each row
    array([0.5, 3.5])
    """

    epsilon: float

    _formulas = Formulas("(alpha - alpha*)", "sum(alpha - alpha*) = 0", "epsilon + xi - |y - f|", cap="C")

    def __init__(
        self, X: Any, y: Any, C: float = 1.0, epsilon: float = 0.1, kernel: Kernel = LINEAR, sample_weight: Any = None
    ):
        self._take_targets(X, y, C, kernel, sample_weight, epsilon=read_epsilon(epsilon))

    @property
    def _pieces_per_row(self) -> int:
        return 2 if self.epsilon else 1

    def _pieces(self) -> Pieces:
        return self._tube(self.epsilon, -self.penalties, self.penalties, sums=[0])

    def _with_pieces(self, pieces: Pieces, rows: Matrix, kernel: Kernel) -> Self:
        targets = pieces.target.reshape(-1, self._pieces_per_row)
        epsilon = max(float(np.ptp(targets, axis=1).min()) / 2, math.ulp(0)) if self.epsilon else 0.0
        weights = pieces.high[:: self._pieces_per_row]
        return self.trusted(X=rows, y=targets.mean(axis=1), weights=weights, kernel=kernel, C=1.0, epsilon=epsilon)

    def _named_offsets(self, offsets: Any) -> dict[str, Any]:
        return {"b": offsets[0], "epsilon": self.epsilon}

    def _parameters(self) -> dict[str, str]:
        return {"C": f"{self.C:g}", "epsilon": f"{self.epsilon:g}"}


@described_as(RegressionProblem)
@dataclass(frozen=True, init=False, repr=False, eq=False)
class NuRegressionProblem(TubeProblem):
    """ν-regression, which finds the width of its own tube.

    This is `RegressionProblem` with ε as a variable, and with νε Σ Cᵢ added to the objective. The solution has
    ``epsilon``.

    Parameters
    ----------
    X, y, C
        As in `RegressionProblem`.
    nu : float, default=0.5
        Above 0, and at most 1. At most this share of the weight lies outside the tube, and at least this share is on
        support vectors.
    kernel, sample_weight
        As in `RegressionProblem`.

    Attributes
    ----------
    X, y, weights, penalties, index, columns, diagonal_shift
        As in `RegressionProblem`.

    Raises
    ------
    InvalidProblemError
        As in `RegressionProblem`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> problem = sq.NuRegressionProblem([[0], [0], [1], [1]], [0, 1, 2, 3], C=100, nu=0.5)
    >>> round(sq.solve_primal(problem).epsilon, 3)
    0.5
    """

    nu: float

    _formulas = RegressionProblem._formulas._replace(equations="sum(alpha) = sum(alpha*) = C nu W / 2")

    def __init__(
        self, X: Any, y: Any, C: float = 1.0, nu: float = 0.5, kernel: Kernel = LINEAR, sample_weight: Any = None
    ):
        self._take_targets(X, y, C, kernel, sample_weight, nu=inputs.read_nu(nu))

    def with_nu(self, nu: float) -> Self:
        """The same problem under another ν. The rows are not copied or checked again.

        Parameters
        ----------
        nu : float
            The new ν.

        Returns
        -------
        NuRegressionProblem
            A new problem, with the same rows, kernel and weights.

        Raises
        ------
        InvalidProblemError
            If ν is not above 0 and at most 1.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.NuRegressionProblem([[0], [1]], [0, 2]).with_nu(0.2).nu
        0.2
        """
        return self._changed(nu=inputs.read_nu(nu))

    @property
    def _pieces_per_row(self) -> int:
        return 2

    def _pieces(self) -> Pieces:
        """The α's and the α*'s are a group each, and their offsets are b + ε and b − ε."""
        half = self.nu * math.fsum(self.penalties.tolist()) / 2
        return replace(self._tube(0.0, -self.penalties, self.penalties, sums=[half, -half]), sums_are_limits=True)

    def _with_pieces(self, pieces: Pieces, rows: Matrix, kernel: Kernel) -> Self:
        y, weights = pieces.target[::2], pieces.high[::2]
        return self.trusted(X=rows, y=y, weights=weights, kernel=kernel, C=1.0, nu=2 * pieces.sums[0] / weights.sum())

    @property
    def _offset_names(self) -> tuple[str, ...]:
        return ("b", "epsilon")

    def _offsets_in(self, found: Any) -> list[Any]:
        return [found.b + found.epsilon, found.b - found.epsilon]

    def _named_offsets(self, offsets: Any) -> dict[str, Any]:
        return {"b": (offsets[0] + offsets[1]) / 2, "epsilon": (offsets[0] - offsets[1]) / 2}

    def _parameters(self) -> dict[str, str]:
        return {"C": f"{self.C:g}", "nu": f"{self.nu:g}"}


@described_as(RegressionProblem)
@dataclass(frozen=True, init=False, repr=False, eq=False)
class QuantileProblem(TubeProblem):
    """Quantile regression: f estimates the value that a given share τ of the y's lie below.

        minimize    ½‖w‖² + Σ Cᵢ(τξᵢ + (1 − τ)ξᵢ*)
        subject to  yᵢ − f(xᵢ) ≤ ξᵢ,  f(xᵢ) − yᵢ ≤ ξᵢ*  and  ξᵢ, ξᵢ* ≥ 0

    Parameters
    ----------
    X, y, C
        As in `RegressionProblem`.
    quantile : float, default=0.5
        τ, strictly between 0 and 1. At most this share of the weight lies below f, and at most 1 − τ above it.
    kernel, sample_weight
        As in `RegressionProblem`.

    Attributes
    ----------
    X, y, weights, penalties, index, columns, diagonal_shift
        As in `RegressionProblem`.

    Raises
    ------
    InvalidProblemError
        As in `RegressionProblem`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> problem = sq.QuantileProblem([[0]] * 5, [1, 2, 3, 4, 50], quantile=0.7)
    >>> sq.solve_primal(problem).predict([[0]]).round(3)
    array([4.])
    """

    quantile: float

    _formulas = RegressionProblem._formulas._replace(surplus="xi - |y - f|", cap="cap")

    def __init__(
        self, X: Any, y: Any, C: float = 1.0, quantile: float = 0.5, kernel: Kernel = LINEAR, sample_weight: Any = None
    ):
        self._take_targets(X, y, C, kernel, sample_weight, quantile=read_quantile(quantile))

    def _pieces(self) -> Pieces:
        return self._tube(0.0, (self.quantile - 1) * self.penalties, self.quantile * self.penalties, sums=[0])

    def _with_pieces(self, pieces: Pieces, rows: Matrix, kernel: Kernel) -> Self:
        return self.trusted(X=rows, y=pieces.target, weights=pieces.span, kernel=kernel, C=1.0, quantile=self.quantile)

    def _named_offsets(self, offsets: Any) -> dict[str, Any]:
        return {"b": offsets[0], "epsilon": 0.0}

    def _parameters(self) -> dict[str, str]:
        return {"C": f"{self.C:g}", "quantile": f"{self.quantile:g}"}


def read_finite_C(C: Any) -> float:
    return inputs.read_parameter(C, "C", lambda value: 0 < value < math.inf, "a positive, finite number")


def read_epsilon(epsilon: Any) -> float:
    meaning = "a finite number, 0 or more. It is half the width of the tube, in the units of y"
    return inputs.read_parameter(epsilon, "epsilon", lambda value: 0 <= value < math.inf, meaning)


def read_quantile(quantile: Any) -> float:
    meaning = "a number between 0 and 1, such as 0.9. It is the share of the rows that lie below f"
    return inputs.read_parameter(quantile, "quantile", lambda value: 0 < value < 1, meaning)


def _in_turns(first: Array, second: Array) -> Array:
    return np.column_stack([first, second]).ravel()
