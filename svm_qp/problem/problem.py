"""A soft-margin SVM problem."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels import Kernel, Linear
from svm_qp.problem import inputs
from svm_qp.problem.convexity import made_convex
from svm_qp.support.arrays import Array, Matrix, freeze, is_sparse
from svm_qp.support.report import Report, Table

LINEAR = Linear()


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Problem(Report):
    """Minimize ½‖w‖² + Σ Cᵢξᵢ subject to yᵢ f(xᵢ) ≥ 1 − ξᵢ and ξᵢ ≥ 0, with Cᵢ = C · weightᵢ.

    X is an array, list, data frame or SciPy sparse matrix, and is copied. y holds any two labels, the
    greater one positive. C=inf is the hard margin. `class_weight` is "balanced" or a dict by label.
    """

    X: Matrix
    y: Array  # ±1
    C: float
    kernel: Kernel  # with gamma as a number
    weights: Array  # sample weight times class weight
    penalties: Array  # Cᵢ
    classes: Array  # the labels of −1 and +1
    index: Any  # of a pandas frame, or None
    columns: tuple[Any, ...] | None
    diagonal_shift: Array | None  # added to a given Gram matrix, to undo what rounding did to its eigenvalues

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        kernel: Kernel = LINEAR,
        sample_weight: Any = None,
        class_weight: Any = None,
    ):
        if not isinstance(kernel, Kernel):
            raise InvalidProblemError(
                f"kernel is {kernel!r}. Give a kernel object, such as Linear(), RBF(gamma=0.5) or Custom(function)."
            )
        if hasattr(X, "__len__") and not hasattr(X, "shape") and len(X) == 0:
            X = np.empty((0, 0))
        rows = inputs.read_rows(X, copy=True)
        if 0 in rows.shape:
            lacking = "rows" if rows.shape[0] == 0 else "columns"
            raise InvalidProblemError(f"X is empty: it has no {lacking}. Check how the data was loaded or filtered.")
        classes, signs = inputs.read_labels(y, rows.shape[0])
        is_positive = signs > 0
        own_weights, weights, _ = inputs.read_weights(sample_weight, class_weight, classes, is_positive.view(np.int8))
        kernel = kernel.fitted(rows, own_weights)
        for label, members in zip(classes.tolist(), (~is_positive, is_positive), strict=True):
            if not weights @ members:
                raise InvalidProblemError(f"Class {label!r} has no weight. Give a positive weight to some of its rows.")

        rows, shift = made_convex(kernel, rows, weights)
        index = inputs.row_index(X, y)
        self.__setstate__(
            {"X": rows, "y": signs, "kernel": kernel, "classes": classes, "index": index}
            | {"columns": inputs.column_names(X), "diagonal_shift": shift, **_penalized(C, weights)}
        )

    @classmethod
    def trusted(
        cls, X: Matrix, y: Array, weights: Array, kernel: Kernel = LINEAR, C: float = 1.0, **named: Any
    ) -> Self:
        """A problem from arrays that are already checked, such as a step of the solving pipeline makes."""
        problem = cls.__new__(cls)
        state = {"X": X, "y": y, "kernel": kernel, "classes": np.array([-1, 1]), "index": None, "columns": None}
        problem.__setstate__(state | {"diagonal_shift": None} | _penalized(C, weights) | named)
        return problem

    def __setstate__(self, state: dict[str, Any]) -> None:
        freeze(*state.values())
        self.__dict__.update(state)

    def with_C(self, C: float) -> Self:
        """The same rows, kernel and weights under another penalty. Nothing is copied."""
        named = {"classes": self.classes, "index": self.index, "columns": self.columns}
        return self.trusted(self.X, self.y, self.weights, self.kernel, C, diagonal_shift=self.diagonal_shift, **named)

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def is_linear(self) -> bool:
        return isinstance(self.kernel, Linear)

    @property
    def is_hard(self) -> bool:
        return math.inf == self.C

    @property
    def labels(self) -> Array:
        """y in the user's own labels."""
        return self.classes[(self.y > 0).astype(np.intp)]

    def difference(self, other: "Problem") -> str | None:
        """The first thing in which another problem differs from this one, or None."""
        if other is self:
            return None
        if self.X.shape != other.X.shape:
            return "the shape of X"
        if self.kernel != other.kernel:
            return "the kernel"
        if not np.array_equal(self.y, other.y):
            return "y"
        if not np.array_equal(self.penalties, other.penalties):
            return "C or the weights"
        return "X" if self.X is not other.X and (self.X != other.X).sum() else None

    def _table(self) -> Table:
        negative, positive = self.classes.tolist()
        count = int((self.y > 0).sum())
        rows = [
            ("rows", f"{self.n:,}"),
            ("columns", f"{self.X.shape[1]:,}" + (", sparse" if is_sparse(self.X) else "")),
            ("class +1", f"{positive} ({count:,} rows)"),
            ("class -1", f"{negative} ({self.n - count:,} rows)"),
            ("kernel", repr(self.kernel)),
            ("C", "inf (hard margin)" if self.is_hard else f"{self.C:g}"),
        ]
        if (self.weights != 1).any():
            rows.append(("weights", f"{self.weights.min():g} to {self.weights.max():g}"))
        return Table("Problem", rows, notes=self._notes())

    def _notes(self) -> list[str]:
        if self.diagonal_shift is None:
            return []
        return [
            f"Up to {self.diagonal_shift.max():.1e} is added to the diagonal of the Gram matrix, so that rounding "
            "leaves it no negative eigenvalue. That is the problem which is solved and certified."
        ]


def require_problem(problem: Problem) -> Problem:
    if not isinstance(problem, Problem):
        raise InvalidProblemError(f"Expected a Problem, not {type(problem).__name__}. Pass Problem(X, y).")
    return problem


def _penalized(C: Any, weights: Array) -> dict[str, Any]:
    C = inputs.read_positive(C, "C", "Use C=float('inf') for the hard margin.")
    if math.inf == C:
        return {"C": C, "weights": weights, "penalties": np.where(weights > 0, C, 0.0)}
    if not C * float(weights.max()) * len(weights) < math.inf:
        raise InvalidProblemError("C times the weights overflows. Use C=float('inf') for the hard margin.")
    return {"C": C, "weights": weights, "penalties": C * weights}
