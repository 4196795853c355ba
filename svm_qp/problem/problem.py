"""The soft-margin SVM, with the hinge or its square, and with or without an intercept."""

import math
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels import Kernel
from svm_qp.problem import inputs
from svm_qp.problem.base import LINEAR, BaseProblem, Formulas
from svm_qp.problem.pieces import Pieces
from svm_qp.problem.two_classes import SIGNS, TwoClassProblem
from svm_qp.support.arrays import Array, Matrix
from svm_qp.support.lazy import IN_MEMORY

AnyProblem = TypeVar("AnyProblem", bound=BaseProblem)


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Problem(TwoClassProblem):
    """The soft-margin SVM for two classes, with its data.

        minimize    ½‖w‖² + Σ Cᵢξᵢ
        subject to  yᵢ f(xᵢ) ≥ 1 − ξᵢ  and  ξᵢ ≥ 0

    Here f(x) = w·φ(x) + b, φ is the kernel's feature map, and Cᵢ is C times the weight of row i. The data is checked
    and copied, and a problem cannot be changed. Give it to `solve_primal` or `solve_dual`.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix, of shape (rows, columns)
        Numbers, with none missing. A frame may be from pandas or polars, and a SciPy sparse matrix stays sparse. For a
        Dask array or frame, see docs/dask.md.
    y : array-like of shape (rows,)
        Any two labels. The greater is class +1. Rows are matched with X by position.
    C : float, default=1.0
        The cost of a unit of slack, above 0. ``float("inf")`` is the hard margin.
    kernel : Kernel, default=Linear()
        Such as ``RBF(gamma=0.5)``.
    sample_weight : array-like of shape (rows,), optional
        A number, 0 or more, for each row. A weight of 2 equals a repeated row.
    class_weight : dict or "balanced", optional
        A weight for each label, which multiplies those of its rows. "balanced" gives both classes the same total.
    loss : {"hinge", "squared_hinge"}, default="hinge"
        Whether slack costs Cᵢξᵢ or Cᵢξᵢ².
    intercept : bool, default=True
        Whether f has a b.

    Attributes
    ----------
    X : ndarray or sparse array
        The rows, in float64.
    y : ndarray
        The labels as −1 and +1.
    classes : ndarray
        Your labels for −1 and +1.
    kernel : Kernel
        With gamma as a number. C, loss and intercept are attributes too.
    weights : ndarray
        Each row's sample weight, times its class weight if there is one.
    penalties : ndarray
        The cost of a unit of each row's slack in the objective.
    index : pandas.Index or None
        The index of your frame.
    columns : tuple or None
        The names of your frame's columns.
    diagonal_shift : ndarray or None
        What was added to the diagonal of a Gram matrix that you gave, because rounding had left it slightly indefinite.
        A precomputed X includes it. See docs/certificate.md.

    Raises
    ------
    InvalidProblemError
        If the data or a parameter is malformed, or the kernel is indefinite on these rows.

    Examples
    --------
    >>> import svm_qp as sq
    >>> problem = sq.Problem([[3, 3], [4, 3], [1, 1]], ["yes", "yes", "no"], C=10)
    >>> problem.y
    array([ 1.,  1., -1.])
    >>> sq.solve_primal(problem).w.round(3)
    array([0.5, 0.5])
    """

    C: float
    loss: str = "hinge"
    intercept: bool = True

    _formulas = Formulas("alpha y", "sum(alpha y) = 0", "margin - 1 + xi", cap="C")

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        kernel: Kernel = LINEAR,
        sample_weight: Any = None,
        class_weight: Any = None,
        *,
        loss: str = "hinge",
        intercept: bool = True,
    ):
        self._take_labelled(X, y, kernel, sample_weight, class_weight, **read_parameters(C, loss, intercept))

    def with_C(self, C: float) -> Self:
        """The same problem under another C. The rows are not copied or checked again.

        Parameters
        ----------
        C : float
            The new cost of a unit of slack.

        Returns
        -------
        Problem
            A new problem, with the same rows, kernel and weights.

        Raises
        ------
        InvalidProblemError
            If C is not a positive number.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.Problem(*sq.datasets.three_points()).with_C(10).C
        10.0
        """
        return self._changed(**read_parameters(C, self.loss, self.intercept))

    @property
    def is_hard(self) -> bool:
        """Whether C is infinite, which is the hard margin."""
        return math.inf == self.C

    @property
    def _is_squared(self) -> bool:
        """A hard margin has no slack to square."""
        return self.loss == "squared_hinge" and not self.is_hard

    def _penalties(self) -> Array:
        if self.is_hard:
            return np.where(self.weights > 0, self.C, 0.0)
        return inputs.times_weights(self.C, self.weights, "Use C=float('inf') for the hard margin.")

    def _pieces(self) -> Pieces:
        """The target is y, and the box y·[0, C]. Under the square, α = 2Cξ has no cap."""
        bounds, stiffness = self.y * self.penalties, None
        if self._is_squared:
            stiffness = 2 * self.penalties
            np.multiply(bounds, np.inf, out=bounds, where=stiffness > 0)
        return Pieces.one_sided(self.y, bounds, sums=[0] if self.intercept else [], stiffness=stiffness)

    def _with_pieces(self, pieces: Pieces, rows: Matrix, kernel: Kernel) -> Self:
        weights = 1.0 * (pieces.span > 0) if self.is_hard else pieces.span / (2 if self._is_squared else 1)
        parameters = {"C": self.C if self.is_hard else 1.0, "loss": self.loss, "intercept": self.intercept}
        return self.trusted(X=rows, y=pieces.target, classes=SIGNS, weights=weights, kernel=kernel, **parameters)

    @property
    def _is_balanced(self) -> bool:
        return self.intercept

    @property
    def _offset_names(self) -> tuple[str, ...]:
        return ("b",) if self.intercept else ()

    def _offsets_in(self, found: Any) -> list[Any]:
        return [found.b] if self.intercept else []

    def _named_offsets(self, offsets: Any) -> dict[str, Any]:
        return {"b": offsets[0] if self.intercept else 0.0}

    def _shortfall(self, found: Any) -> Array:
        return 1 - found.margins[:, None]

    def _margins(self, shortfall: Array, named: dict[str, Any]) -> Array:
        return 1 - shortfall[:, 0]

    def _parameters(self) -> dict[str, str]:
        unusual = ({"loss": self.loss} if self.loss != "hinge" else {}) | ({} if self.intercept else {"b": "0"})
        return {"C": "inf (hard margin)" if self.is_hard else f"{self.C:g}"} | unusual


def read_parameters(C: Any, loss: Any, intercept: Any) -> dict[str, Any]:
    if not (isinstance(loss, str) and loss in ("hinge", "squared_hinge")):
        raise InvalidProblemError(f'loss is {loss!r}. Give "hinge" or "squared_hinge".')
    if not isinstance(intercept, bool | np.bool_):
        raise InvalidProblemError(f"The choice of an intercept is {intercept!r}. Give True or False.")
    C = inputs.read_positive(C, "C", "Use C=float('inf') for the hard margin.")
    return {"C": C, "loss": str(loss), "intercept": bool(intercept)}


def is_chunked(problem: Any) -> bool:
    """Whether its rows are on Dask. Asking by class would load Dask."""
    return hasattr(problem, "_chunks")


def refuse_chunked(*given: Any) -> None:
    """Problems, or their models or solutions."""
    if any(is_chunked(getattr(one, "problem", one)) for one in given):
        raise InvalidProblemError(
            "This needs the rows in memory, and they are on Dask. A solution's .pooled is a small one with the same "
            f"w and b, and problem.with_C(C) gives another C. Or: {IN_MEMORY}"
        )


def require_problem(problem: AnyProblem) -> AnyProblem:
    refuse_chunked(problem)
    if hasattr(problem, "subject_to"):
        raise InvalidProblemError("Expected a Problem, not a model. Call the model's own solve() or dual().")
    if not isinstance(problem, BaseProblem):
        raise InvalidProblemError(f"Expected a Problem, not {type(problem).__name__}. Pass Problem(X, y).")
    return problem
