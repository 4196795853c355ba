"""Rows that stay on Dask. One pass checks and measures them, and each later pass reads them chunk by chunk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import dask
import dask.array
import numpy as np
import pandas as pd

from svm_qp.errors import InvalidProblemError
from svm_qp.problem import inputs
from svm_qp.support import lazy
from svm_qp.support.arrays import Array, Matrix, column_range, dense, is_sparse

MOST_COLUMNS, MOST_CLASSES = 1000, 20  # A pool needs some hundred rows for each column, and each pair its own passes.
SAME_ROWS = 1e-13  # Another machine may compute a chunk's last digits otherwise.
SLAB = 1_000_000  # values of a chunk that are worked on at a time


class Rows(NamedTuple):
    X: Matrix
    y: Array
    weights: Array

    def weighted_slabs(self) -> Iterator[tuple[Array, Self]]:
        """The rows that have weight, a few at a time, with their numbers."""
        step = max(SLAB // self.X.shape[1], 1)
        for start in range(0, len(self.y), step):
            slab = slice(start, start + step)
            if len(used := start + np.flatnonzero(self.weights[slab])):
                yield used, self.part(slab if self.weights[slab].all() else used)

    def part(self, which: Any) -> Self:
        return type(self)(dense(self.X[which]), self.y[which], self.weights[which])

    def fingerprint(self) -> Array:
        """For each column, y and the weights: a sum that changes with any row, and with their order."""
        ramp, y = np.linspace(1, 2, len(self.y)), self.y if self.y.dtype.kind in "biuf" else pd.util.hash_array(self.y)
        of_X = ramp @ self.X if is_sparse(self.X) else np.einsum("i,ij->j", ramp, self.X)
        return np.append(of_X, [(ramp * y).sum(), (ramp * self.weights).sum()])


class Moments(NamedTuple):
    """Of each column, over the rows that have weight."""

    rows: int
    mean: Array
    variance: Array
    size: Array  # the largest absolute value

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, X: Array) -> Self:
        return cls(len(X), X.mean(axis=0), X.var(axis=0), np.abs(column_range(X)).max(axis=0))

    @classmethod
    @np.errstate(all="ignore")
    def joined(cls, parts: Iterable[Self]) -> Self:
        counts, means, variances, sizes = map(np.array, zip(*parts, strict=True))
        mean = np.average(means, 0, counts)
        return cls(int(counts.sum()), mean, np.average(variances + (means - mean) ** 2, 0, counts), sizes.max(axis=0))


class _Survey(NamedTuple):
    """Of one chunk."""

    length: int
    fault: InvalidProblemError | None = None
    fingerprint: Any = None  # with the change in it that is only rounding
    moments: Moments | None = None
    totals: pd.DataFrame | None = None
    is_aligned: bool = True  # whether y and the weights had as many rows as X


@dataclass(frozen=True)
class Chunks:
    X: Any  # as the user gave it
    parts: list[tuple[Any, Any, Any]]  # the delayed X, y and weights of each chunk
    lengths: list[int]
    fingerprints: list[tuple[Array, Array]]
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
        for by_counting in (False, True):
            parts = _aligned(X, y, sample_weight, by_counting)
            surveys: tuple[_Survey, ...] = dask.compute(*(dask.delayed(_survey)(*part, has_labels) for part in parts))
            if all(survey.is_aligned for survey in surveys):
                break
        lengths = [survey.length for survey in surveys]
        for number, survey in enumerate(surveys):
            if survey.fault is not None:
                raise survey.fault.of_chunk(number, sum(lengths[:number]))
        if not sum(lengths):
            raise InvalidProblemError("X is empty: it has no rows. Check how the data was loaded or filtered.")
        if not (by_chunk := [survey.moments for survey in surveys if survey.moments is not None]):
            raise InvalidProblemError(inputs.NO_WEIGHT)
        moments = Moments.joined(by_chunk)
        if not moments.size.max() < inputs.LARGEST_TARGET:
            raise InvalidProblemError(f"Column {moments.size.argmax()} of X is too large to square. Scale it down.")
        totals = _added(pd.concat([survey.totals for survey in surveys]))
        fingerprints = [survey.fingerprint for survey in surveys]
        return cls(X, parts, lengths, fingerprints, has_labels, moments, totals)

    @property
    def classes(self) -> Array:
        labels = self.totals.index.to_numpy()
        return np.array(labels.tolist()) if labels.dtype == object else labels

    def mapped(self, function: Callable[..., Any], *for_each: Iterable[Any]) -> list[Any]:
        """The delayed function(rows, ...) of each chunk, with its own entry of each further argument."""
        shared = dask.delayed(function, traverse=False)
        known = zip(self.lengths, self.fingerprints, strict=True)
        return [
            dask.delayed(_on_rows)(shared, *part, self.has_labels, *as_surveyed, *own)
            for part, as_surveyed, *own in zip(self.parts, known, *for_each, strict=True)
        ]


def _aligned(X: Any, y: Any, sample_weight: Any, by_counting: bool) -> list[tuple[Any, Any, Any]]:
    """Unless it is `by_counting`, as many chunks of unknown length as X has are taken to match X's."""
    chunks, lengths, columns = lazy.chunks_of(X), lazy.known_lengths(X), []
    for name, values in {"y": y, "sample_weight": sample_weight}.items():
        if name == "sample_weight" and (values is None or np.isscalar(values)):
            columns.append([values] * len(chunks))
            continue
        own, own_lengths = _column_chunks(values, name)
        if by_counting or len(own) != len(chunks) or (lengths and own_lengths):
            lengths, own_lengths = dask.compute(lengths or _counted(chunks), own_lengths or _counted(own))
            if sum(own_lengths) != sum(lengths):
                raise InvalidProblemError(
                    f"{name} has length {sum(own_lengths)}, but X has {sum(lengths)} rows. Give one value for each row."
                )
            own = list(_cut(own, own_lengths, lengths))
        columns.append(own)
    return list(zip(chunks, *columns, strict=True))


def _column_chunks(values: Any, name: str) -> tuple[list[Any], tuple[int, ...] | None]:
    """With their lengths, if those are known."""
    if not lazy.is_lazy(values):
        column = inputs.read_column(values, name, len(values) if np.ndim(values) else 0)
        values = dask.array.from_array(column, SLAB, name=False)
    if getattr(values, "ndim", 0) == 0 or values.shape[1:] not in [(), (1,)]:
        raise InvalidProblemError(f"{name} is not one column. Give one value for each row.")
    return lazy.chunks_of(values), lazy.known_lengths(values)


def _counted(chunks: list[Any]) -> list[Any]:
    return [chunk.shape[0] for chunk in chunks]


def _cut(chunks: list[Any], own_lengths: Sequence[int], lengths: Sequence[int]) -> Iterator[Any]:
    """Chunks of other lengths. Dask's own rechunk would cast them all to one type, and lose a missing value."""
    edges, arrays = np.cumsum([0, *own_lengths]), [dask.delayed(np.asarray)(chunk) for chunk in chunks]
    for start, stop in pairwise(np.cumsum([0, *lengths])):
        touched = range(np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, stop))
        parts = [arrays[k][max(start - edges[k], 0) : stop - edges[k]] for k in touched if own_lengths[k]]
        yield dask.delayed(np.concatenate)(parts) if parts else np.empty(0)


def _read(X: Any, y: Any, sample_weight: Any, has_labels: bool) -> Rows:
    n = X.shape[0]
    if n == 0:
        return Rows(np.empty(X.shape), np.empty(0), np.empty(0))
    y = inputs.read_column(y, "y", n) if has_labels else inputs.read_targets(y, n)
    return Rows(inputs.read_rows(X, copy=False), y, inputs.read_row_weights(sample_weight, n))


def _survey(X: Any, y: Any, sample_weight: Any, has_labels: bool) -> _Survey:
    """A fault is returned and not raised, since its row is known only once the earlier chunks are counted."""
    if any(np.shape(values)[:1] not in [(), X.shape[:1]] for values in (y, sample_weight)):
        return _Survey(X.shape[0], is_aligned=False)
    try:
        rows = _read(X, y, sample_weight, has_labels)
        counts = {"rows": 1 * (rows.weights > 0), "weight": rows.weights, "size": 1.0 if has_labels else abs(rows.y)}
        totals = _added(pd.DataFrame(counts, rows.y if has_labels else np.zeros(len(rows.y))))
    except InvalidProblemError as error:
        return _Survey(X.shape[0], error.with_traceback(None))
    moments = [Moments.of(slab.X) for _, slab in rows.weighted_slabs()]
    joined = Moments.joined(moments) if moments else None
    sizes = Rows(abs(rows.X), abs(rows.y) if rows.y.dtype.kind in "if" else rows.y, rows.weights).fingerprint()
    return _Survey(len(rows.y), None, (rows.fingerprint(), SAME_ROWS * sizes), joined, totals if len(totals) else None)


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
    fingerprint: tuple[Array, Array],
    *own: Any,
) -> Any:
    rows, (sums, allowed) = _read(X, y, sample_weight, has_labels), fingerprint
    if len(rows.y) != length or (abs(rows.fingerprint() - sums) > allowed).any():
        raise InvalidProblemError(
            "A chunk changed between two passes, so no proof would hold. Seed whatever is random in X and y. After a "
            "merge or a shuffle, persist() them, or write them to Parquet and read them back."
        )
    return function(rows, *own)
