"""Rows that stay on Dask. One pass checks and measures them, and each later pass reads them chunk by chunk."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import dask
import dask.array
import numpy as np
import pandas as pd

from svm_qp.errors import InvalidProblemError
from svm_qp.problem import inputs
from svm_qp.support import lazy
from svm_qp.support.arrays import Array, Matrix, column_range, dense

MOST_COLUMNS, MOST_CLASSES = 1000, 20  # A pool needs some hundred rows for each column, and each pair its own passes.
SLAB = 1_000_000  # values of a chunk that are worked on at a time


class Rows(NamedTuple):
    X: Matrix
    y: Array
    weights: Array

    def slabs(self) -> list[slice]:
        step = max(SLAB // self.X.shape[1], 1)
        return [slice(start, start + step) for start in range(0, len(self.y), step)]

    def part(self, which: Any) -> Self:
        return type(self)(dense(self.X[which]), self.y[which], self.weights[which])

    def fingerprint(self) -> tuple[float, float]:
        """A sum that changes with the rows and their order, and the size of its terms."""
        X, y, weights = self.part(slice(None, None, 1 + len(self.y) // 1000))
        y = pd.factorize(y)[0] if y.dtype.kind not in "biuf" else y
        terms = np.column_stack([X, y, weights]) * np.linspace(1, 2, len(y))[:, None]
        return float(terms.sum()), float(abs(terms).sum())


class Moments(NamedTuple):
    """Of each column, over the rows that have weight."""

    rows: int
    mean: Array
    variance: Array
    size: Array  # the largest absolute value

    @classmethod
    def of(cls, X: Array) -> Self:
        return cls(len(X), X.mean(axis=0), X.var(axis=0), np.abs(column_range(X)).max(axis=0))

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        counts, means, variances, sizes = map(np.array, zip(*parts, strict=True))
        mean = np.average(means, 0, counts)
        return cls(int(counts.sum()), mean, np.average(variances + (means - mean) ** 2, 0, counts), sizes.max(axis=0))


class _Survey(NamedTuple):
    """Of one chunk."""

    length: int
    fault: InvalidProblemError | None = None
    fingerprint: tuple[float, float] = (0.0, 0.0)
    moments: Moments | None = None
    totals: pd.DataFrame | None = None


@dataclass(frozen=True)
class Chunks:
    X: Any  # as the user gave it
    parts: list[tuple[Any, Any, Any]]  # the delayed X, y and weights of each chunk
    lengths: list[int]
    fingerprints: list[tuple[float, float]]
    has_labels: bool
    moments: Moments
    totals: pd.DataFrame  # by label, or in one line: the "rows" with weight, their "weight", and the "size" of y

    @classmethod
    def read(cls, X: Any, y: Any, sample_weight: Any, has_labels: bool) -> Self:
        """Costs one pass, and one more if only counting can tell which y belongs to which chunk."""
        X = lazy.by_whole_rows(X)
        if not 0 < X.shape[1] <= MOST_COLUMNS:
            raise InvalidProblemError(
                f"X has {X.shape[1]:,} columns, and rows on Dask may have 1 to {MOST_COLUMNS:,}. {lazy.IN_MEMORY}"
            )
        parts = _aligned(X, y, sample_weight)
        surveys: tuple[_Survey, ...] = dask.compute(*(dask.delayed(_survey)(*part, has_labels) for part in parts))
        lengths = [survey.length for survey in surveys]
        for number, survey in enumerate(surveys):
            if survey.fault is not None:
                raise survey.fault.of_chunk(number, sum(lengths[:number]))
        if not sum(lengths):
            raise InvalidProblemError("X is empty: it has no rows. Check how the data was loaded or filtered.")
        if not (moments := [survey.moments for survey in surveys if survey.moments is not None]):
            raise InvalidProblemError(inputs.NO_WEIGHT)
        totals = _added(pd.concat([survey.totals for survey in surveys]))
        fingerprints = [survey.fingerprint for survey in surveys]
        return cls(X, parts, lengths, fingerprints, has_labels, Moments.joined(moments), totals)

    @property
    def classes(self) -> Array:
        return np.array(self.totals.index.tolist())

    def mapped(self, function: Callable[..., Any], *for_each: Iterable[Any]) -> list[Any]:
        """The delayed function(rows, ...) of each chunk, with its own entry of each further argument."""
        shared = dask.delayed(function, traverse=False)
        known = zip(self.lengths, self.fingerprints, strict=True)
        return [
            dask.delayed(_on_rows)(shared, *part, self.has_labels, *as_surveyed, *own)
            for part, as_surveyed, *own in zip(self.parts, known, *for_each, strict=True)
        ]


def _aligned(X: Any, y: Any, sample_weight: Any) -> list[tuple[Any, Any, Any]]:
    chunks, lengths = lazy.chunks_of(X), lazy.known_lengths(X)
    columns = []
    for name, values in {"y": y, "sample_weight": sample_weight}.items():
        if name == "sample_weight" and (values is None or np.isscalar(values)):
            columns.append([values] * len(chunks))
        elif (
            lazy.is_lazy(values) and not (lengths and lazy.known_lengths(values)) and values.npartitions == len(chunks)
        ):
            columns.append(lazy.chunks_of(values))
        else:
            lengths = lengths or dask.compute(*(chunk.shape[0] for chunk in chunks))
            columns.append(lazy.chunks_of(_cut(values, name, lengths)))
    return list(zip(chunks, *columns, strict=True))


def _cut(values: Any, name: str, lengths: tuple[int, ...]) -> Any:
    """A Dask array with chunks of these lengths."""
    if not lazy.is_lazy(values):
        values = dask.array.from_array(inputs.read_column(values, name, sum(lengths)), (lengths,), name=False)
    elif lazy.is_frame(values):
        values = values.to_dask_array(lengths=True)
    elif lazy.known_lengths(values) is None:
        values = values.copy().compute_chunk_sizes()
    if values.shape not in [(sum(lengths),), (sum(lengths), 1)]:
        raise InvalidProblemError(
            f"{name} has shape {values.shape}, but X has {sum(lengths):,} rows. Give one value for each row."
        )
    return values.rechunk({0: lengths})


def _read(X: Any, y: Any, sample_weight: Any, has_labels: bool) -> Rows:
    n = X.shape[0]
    if any(np.shape(values)[:1] not in [(), (n,)] for values in (y, sample_weight)):
        raise InvalidProblemError(
            "X, y and sample_weight are cut into chunks at different rows. Take them from one Dask frame, or give "
            "arrays with known chunks, as to_dask_array(lengths=True) makes."
        )
    if n == 0:
        return Rows(np.empty(X.shape), np.empty(0), np.empty(0))
    y = inputs.read_column(y, "y", n) if has_labels else inputs.read_targets(y, n)
    return Rows(inputs.read_rows(X, copy=False), y, inputs.read_row_weights(sample_weight, n))


def _survey(X: Any, y: Any, sample_weight: Any, has_labels: bool) -> _Survey:
    """A fault is returned and not raised, since its row is known only once the earlier chunks are counted."""
    try:
        rows = _read(X, y, sample_weight, has_labels)
        counts = {"rows": 1 * (rows.weights > 0), "weight": rows.weights, "size": 1.0 if has_labels else abs(rows.y)}
        totals = _added(pd.DataFrame(counts, rows.y if has_labels else np.zeros(len(rows.y))))
    except InvalidProblemError as error:
        return _Survey(X.shape[0], error.with_traceback(None))
    used = (dense(rows.X[slab])[rows.weights[slab] > 0] for slab in rows.slabs())
    moments = [Moments.of(X) for X in used if len(X)]
    joined = Moments.joined(moments) if moments else None
    return _Survey(len(rows.y), None, rows.fingerprint(), joined, totals if len(totals) else None)


def _added(totals: pd.DataFrame) -> pd.DataFrame:
    totals = totals.groupby(level=0, sort=False).agg({"rows": "sum", "weight": "sum", "size": "max"})
    if len(totals) > MOST_CLASSES:
        raise InvalidProblemError(
            f"y has over {MOST_CLASSES} classes, which is the limit on Dask. If y is a measurement, use a regression."
        )
    try:
        return totals.loc[sorted(totals.index.tolist())] if totals.index.dtype == object else totals.sort_index()
    except TypeError as error:
        raise InvalidProblemError("The labels cannot be ordered. Give labels of one type.") from error


def _on_rows(
    function: Callable[..., Any],
    X: Any,
    y: Any,
    sample_weight: Any,
    has_labels: bool,
    length: int,
    fingerprint: tuple[float, float],
    *own: Any,
) -> Any:
    rows, (total, size) = _read(X, y, sample_weight, has_labels), fingerprint
    if len(rows.y) != length or not math.isclose(rows.fingerprint()[0], total, abs_tol=1e-12 * size):
        raise InvalidProblemError(
            "A chunk changed between two passes, so no proof would hold. Seed whatever is random in X and y, or "
            "write them to Parquet or Zarr and read them back."
        )
    return function(rows, *own)
