"""A linear problem whose rows stay on Dask."""

import inspect
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from svm_qp.errors import InvalidProblemError
from svm_qp.problem import inputs
from svm_qp.problem.base import LINEAR
from svm_qp.problem.chunks import Chunks, Moments, Rows
from svm_qp.problem.problem import Problem
from svm_qp.problem.regression import QuantileProblem, RegressionProblem
from svm_qp.support.arrays import Array
from svm_qp.support.lazy import IN_MEMORY, by_whole_rows
from svm_qp.support.report import Report, Table, listed


@dataclass(frozen=True)
class Blank:
    """A problem without its rows, which a worker fills in with each chunk's."""

    like: Any  # a problem of the same kind and parameters, on two rows
    factors: Array | None  # the weights of the two classes
    moments: Moments
    counts: Array  # of the rows with weight: in each class, or in all
    total_weight: float
    largest_y: float

    def signed(self, rows: Rows) -> Rows:
        """With y as ±1 and the class weights applied. Any third class has no weight."""
        if self.factors is None:
            return rows
        is_negative, is_positive = (rows.y == label for label in self.like.classes)
        weights = rows.weights * (self.factors[0] * is_negative + self.factors[1] * is_positive)
        return Rows(rows.X, np.where(is_positive, 1.0, -1.0), weights)

    def on(self, rows: Rows) -> Any:
        """Views are frozen in place of the arrays, which may be Dask's own."""
        return self.like._changed(X=rows.X.view(), y=rows.y.view(), weights=rows.weights.view())


@dataclass(frozen=True, repr=False, eq=False)
class ChunkedProblem(Report):
    """What `Problem`, `RegressionProblem` and `QuantileProblem` give for a Dask array or data frame.

    The rows are checked in one pass, and are not copied. `solve_primal`, `solve_dual` and `Primal` take it.
    """

    _chunks: Chunks
    _blank: Blank

    kernel, is_linear = LINEAR, True

    @classmethod
    def of(cls, kind: Any, *arguments: Any, **named: Any) -> Self:
        """From the arguments of a kind's constructor."""
        given = inspect.signature(kind.__init__).bind(None, *arguments, **named).arguments
        require_chunkable(kind, inputs.read_kernel(given.get("kernel", LINEAR)), given)
        _, X, y, sample_weight, class_weight = (
            given.pop(name, None) for name in ("self", "X", "y", "sample_weight", "class_weight")
        )
        like = stand_in(kind, X, given)
        chunks = Chunks.read(X, y, sample_weight, kind is Problem)
        if kind is not Problem:
            return cls.on_chunks(chunks, like)
        classes, _ = inputs.read_labels(chunks.classes, len(chunks.classes))
        factors = inputs.read_class_weight(class_weight, classes, chunks.totals["weight"].to_numpy())
        return cls.on_chunks(chunks, like, np.arange(2), factors)

    @classmethod
    def on_chunks(cls, chunks: Chunks, like: Any, pair: Array | None = None, factors: Array | None = None) -> Self:
        """For the hinge, `pair` has the numbers of two classes, and `factors` their weights."""
        totals = chunks.totals if pair is None else chunks.totals.iloc[pair]
        weights = totals["weight"].to_numpy() * (1 if factors is None else factors)
        if pair is not None:
            like = like._changed(classes=chunks.classes[pair])
            inputs.require_weight_in_each(like.classes, weights)
        inputs.times_weights(like.C, weights, "Lower C, or the weights.")
        counts, largest_y = totals["rows"].to_numpy(), float(totals["size"].max())
        return cls(chunks, Blank(like, factors, chunks.moments, counts, float(weights.sum()), largest_y))

    @property
    def X(self) -> Any:
        return self._chunks.X

    @property
    def n(self) -> int:
        return sum(self._chunks.lengths)

    def with_C(self, C: float) -> Self:
        """The same rows and weights under another penalty. No pass is made."""
        require_chunkable(type(self._blank.like), LINEAR, {"C": C})
        return replace(self, _blank=replace(self._blank, like=self._blank.like.with_C(C)))

    def __getattr__(self, name: str) -> Any:
        if name in ("C", "epsilon", "quantile", "loss", "intercept", "classes", "columns"):
            return getattr(self._blank.like, name)
        raise AttributeError(f"A problem on Dask has no {name}.")

    def _table(self) -> Table:
        like = self._blank.like
        rows = [("rows", f"{self.n:,}, in {len(self._chunks.lengths):,} chunks"), ("columns", f"{like.X.shape[1]:,}")]
        if self._blank.factors is not None:
            rows.append(("classes", listed(like.classes.tolist())))
        return Table(f"{type(like).__name__} on Dask", [*rows, ("kernel", repr(LINEAR)), *like._parameters().items()])


def require_chunkable(kind: Any, kernel: Any, parameters: dict[str, Any]) -> None:
    if kind not in (Problem, RegressionProblem, QuantileProblem):
        raise InvalidProblemError(
            f"Only the hinge, regression with a given epsilon, and quantiles are solved on Dask. {IN_MEMORY}"
        )
    if kernel != LINEAR:
        raise InvalidProblemError(
            f"Only the linear kernel is solved on Dask, and this is {kernel!r:.60}. Give an estimator "
            'kernel="linear". For a curved boundary, first map the chunks to features, for example with '
            f"scikit-learn's Nystroem. Or: {IN_MEMORY}"
        )
    if parameters.get("loss") == "squared_hinge" or parameters.get("C") == np.inf:
        raise InvalidProblemError(f'On Dask, the loss must be "hinge" and C must be finite. {IN_MEMORY}')


def stand_in(kind: Any, X: Any, parameters: dict[str, Any]) -> Any:
    """A problem with X's columns and two rows of zeros, whose constructor checks the parameters."""
    problem = kind(np.zeros((2, 1)), [0, 1], **parameters)
    return problem._changed(X=np.zeros((2, by_whole_rows(X).shape[1])), columns=inputs.column_names(X))
