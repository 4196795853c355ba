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
    """Minimize ½‖w‖² + Σ Cᵢξᵢ subject to yᵢ f(xᵢ) ≥ 1 − ξᵢ and ξᵢ ≥ 0, with Cᵢ = C · weightᵢ.

    X is an array, list, data frame or SciPy sparse matrix, and is copied. y holds any two labels, the
    greater one positive. C=inf is the hard margin. `class_weight` is "balanced" or a dict by label.
    With `loss="squared_hinge"` the cost is Σ Cᵢξᵢ², and with `intercept=False` f has no b.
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
        """The same rows, kernel and weights under another penalty. Nothing is copied."""
        return self._changed(**read_parameters(C, self.loss, self.intercept))

    @property
    def is_hard(self) -> bool:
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
