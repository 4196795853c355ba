"""What all problems share: checked rows, and the way between the textbook's letters and the general form."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from svm_qp.kernels import Kernel, Linear
from svm_qp.problem import inputs
from svm_qp.problem.answer import Answer, Layout
from svm_qp.problem.convexity import made_convex
from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import Array, Matrix, freeze, is_sparse
from svm_qp.support.lazy import is_lazy
from svm_qp.support.report import Report, Table

LINEAR = Linear()


class Formulas(NamedTuple):
    """A problem's own letters, as reports print them."""

    beta: str
    equations: str  # of the dual
    surplus: str  # in the constraint whose multiplier is α
    cap: str = "cap"  # on α


@dataclass(frozen=True, init=False, repr=False, eq=False)
class BaseProblem(Report):
    """What every problem has. A kind of problem adds its parameters, its pieces, and the way back from them."""

    X: Matrix
    kernel: Kernel
    weights: Array
    penalties: Array
    index: Any
    columns: tuple[Any, ...] | None
    diagonal_shift: Array | None

    _suffixes: ClassVar[tuple[str, ...]] = ("",)  # of alpha, mu and xi, for each of a row's constraints
    _formulas: ClassVar[Formulas]

    def __new__(cls, *arguments: Any, **named: Any) -> Self:
        if is_lazy(arguments[0] if arguments else named.get("X")):
            from svm_qp.problem.chunked import ChunkedProblem

            return ChunkedProblem.of(cls, *arguments, **named)  # type: ignore[return-value]
        return super().__new__(cls)

    @classmethod
    def trusted(cls, **given: Any) -> Self:
        """For svm_qp's own use: a problem from values that are already checked."""
        problem = cls.__new__(cls)
        vars(problem).update({"kernel": LINEAR, "index": None, "columns": None, "diagonal_shift": None} | given)
        problem.__setstate__({"penalties": problem._penalties()})
        return problem

    @classmethod
    def _checked(cls, **given: Any) -> Self:
        """As `trusted`, but with the checks that depend on all the values together."""
        problem = cls.trusted(**given)._require_feasible()
        X, shift = made_convex(problem.kernel, problem.X, problem.weights, problem._is_balanced)
        problem.__setstate__({"X": X, "diagonal_shift": shift})
        return problem

    def _changed(self, **changes: Any) -> Self:
        return self.trusted(**vars(self) | changes)

    def _take(self, X: Any, rows: Matrix, kernel: Kernel, own_weights: Array, y: Any = None, /, **given: Any) -> None:
        """The last step of a constructor. `rows` is X as `read_training_rows` gave it."""
        named = {"index": inputs.row_index(X, y), "columns": inputs.column_names(X)}
        self.__setstate__(vars(self._checked(X=rows, kernel=kernel.fitted(rows, own_weights), **named, **given)))

    def _require_feasible(self) -> Self:
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        freeze(*vars(self).values())

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.weights)

    @property
    def is_linear(self) -> bool:
        """Whether the kernel is ``Linear()``."""
        return isinstance(self.kernel, Linear)

    @property
    def is_hard(self) -> bool:
        """Whether C is infinite, which only a `Problem` allows."""
        return False

    def difference(self, other: "BaseProblem") -> str | None:
        """Say how another problem differs from this one.

        Parameters
        ----------
        other : problem
            Of any kind.

        Returns
        -------
        str or None
            The first difference that is found, or None if the two are the same problem.

        Examples
        --------
        >>> import svm_qp as sq
        >>> problem = sq.Problem(*sq.datasets.three_points())
        >>> problem.difference(problem.with_C(2))
        'C or the weights'
        """
        if other is self:
            return None
        if type(other) is not type(self):
            return "the kind of problem"
        if self.X.shape != other.X.shape:
            return "the shape of X"
        if self.kernel != other.kernel:
            return "the kernel"
        for name in ("y", "loss", "intercept", "nu", "epsilon", "quantile"):
            if name in vars(self) and not np.array_equal(getattr(self, name), getattr(other, name)):
                return name
        if not np.array_equal(self.penalties, other.penalties):
            return "C or the weights" if "C" in vars(self) else "the weights"
        if is_sparse(self.X) or is_sparse(other.X):
            return "X" if (self.X != other.X).sum() else None
        return None if self.X is other.X or pd.DataFrame(self.X).equals(pd.DataFrame(other.X)) else "X"

    # What each kind says of itself

    @abstractmethod
    def _penalties(self) -> Array: ...

    @abstractmethod
    def _pieces(self) -> Pieces:
        """The general form. A row's pieces are adjacent."""

    @abstractmethod
    def _with_pieces(self, pieces: Pieces, rows: Matrix, kernel: Kernel) -> Self:
        """The problem of this kind that has these pieces, so that a reduced problem is still the textbook's."""

    @property
    @abstractmethod
    def _signs(self) -> Array:
        """For each constraint, +1 if it holds f up and −1 if it holds f down."""

    @abstractmethod
    def _shortfall(self, found: Any) -> Array:
        """From the `margins` of a solution or a readout."""

    @abstractmethod
    def _margins(self, shortfall: Array, named: dict[str, Any]) -> Array:
        """The inverse of `_shortfall`, given the offsets by name."""

    @abstractmethod
    def _parameters(self) -> dict[str, str]:
        """As they are printed."""

    @property
    def _pieces_per_row(self) -> int:
        return 1

    @property
    def _offset_names(self) -> tuple[str, ...]:
        """The primal's variables besides w and the slacks."""
        return ("b",)

    @property
    def _is_squared(self) -> bool:
        return False

    @property
    def _is_balanced(self) -> bool:
        """Whether Σβ = 0, so that the origin of feature space does not matter."""
        return True

    def _beta_unit(self, pieces: Pieces) -> float | None:
        """If this kind fixes the scale of β: what the boxes of these pieces must be divided by to have it."""
        return None

    def _offsets_in(self, found: Any) -> list[Any]:
        """The general form's offsets, from the b, rho or epsilon of a solution, a readout or a model."""
        return [found.b]

    def _named_offsets(self, offsets: Any) -> dict[str, Any]:
        """The inverse of `_offsets_in`. Both are linear, and take numbers or CVXPY expressions."""
        return {"b": offsets[0]}

    # What follows from that

    @property
    def _layout(self) -> Layout:
        return Layout(self._signs, self._pieces_per_row)

    def _answer_in(self, found: Any) -> Answer:
        """From a solution or a readout."""

        def stacked(name: str) -> Any:
            columns = [getattr(found, name + suffix) for suffix in self._suffixes]
            return None if columns[0] is None else np.column_stack(columns)

        offsets = np.array(self._offsets_in(found), dtype=float)
        return Answer(stacked("alpha"), stacked("mu"), stacked("xi"), self._shortfall(found), offsets)

    def _fields_of(self, answer: Answer) -> dict[str, Any]:
        """The inverse of `_answer_in`."""
        named: dict[str, Any] = {name: float(value) for name, value in self._named_offsets(answer.offsets).items()}
        named["margins"] = self._margins(answer.shortfall, named)
        for name in ("alpha", "mu", "xi"):
            for place, suffix in enumerate(self._suffixes):
                values = getattr(answer, name)
                named[name + suffix] = None if values is None else np.ascontiguousarray(values[:, place])
        return named

    # Printing

    def _summary(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self._parameters().items())

    def _about_y(self) -> list[tuple[str, str]]:
        return []

    def _table(self) -> Table:
        rows = [
            ("rows", f"{self.n:,}"),
            ("columns", f"{self.X.shape[1]:,}" + (", sparse" if is_sparse(self.X) else "")),
            *self._about_y(),
            ("kernel", repr(self.kernel)),
            *self._parameters().items(),
        ]
        if (self.weights != 1).any():
            rows.append(("weights", f"{self.weights.min():g} to {self.weights.max():g}"))
        return Table(type(self).__name__, rows, notes=self._notes())

    def _notes(self) -> list[str]:
        if self.diagonal_shift is None:
            return []
        return [
            f"Up to {self.diagonal_shift.max():.1e} is added to the diagonal of the Gram matrix, so that rounding "
            "leaves it no negative eigenvalue. That is the problem which is solved and certified."
        ]
