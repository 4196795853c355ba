"""Dask arrays and data frames. Dask is imported only once one of them is at hand."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from svm_qp.errors import InvalidProblemError
from svm_qp.support.arrays import Array

IN_MEMORY = "Load the rows into memory with X.compute() and y.compute(), or a sample of them."


def is_lazy(X: Any) -> bool:
    return hasattr(type(X), "to_delayed")


def is_frame(X: Any) -> bool:
    return not hasattr(type(X), "chunks")


def by_whole_rows(X: Any) -> Any:
    if getattr(X, "ndim", 0) != 2:
        raise InvalidProblemError(
            "X must be a Dask array or data frame with one row for each sample. For a single column, use X[:, None] "
            "or X.to_frame()."
        )
    return X if is_frame(X) else X.rechunk({1: -1})


def chunks_of(values: Any) -> list[Any]:
    """Tasks are not fused, so that a y which is computed from X shares X's, and both keep their chunks."""
    if is_frame(values):
        return values.simplify().to_delayed(optimize_graph=False)  # which reads only the columns that are used
    return values.to_delayed(optimize_graph=False).ravel().tolist()


def known_lengths(values: Any) -> tuple[int, ...] | None:
    return None if is_frame(values) or math.isnan(values.shape[0]) else values.chunks[0]


def joined(parts: Sequence[Any], lengths: Sequence[float], like: Array) -> Any:
    """One Dask array from delayed parts, whose entries are like those of an array."""
    import dask.array

    shapes = [(length, *like.shape[1:]) for length in lengths]
    arrays = [dask.array.from_delayed(part, shape, meta=like[:0]) for part, shape in zip(parts, shapes, strict=True)]
    return dask.array.concatenate(arrays)


def by_chunk(function: Callable[[Any], Array], X: Any) -> Any:
    """A function of rows, as a lazy Dask array. It is tried on a row of ones now, to refuse wrong columns."""
    import dask
    import pandas as pd

    X = by_whole_rows(X)
    ones = np.ones((1, X.shape[1]))
    like, chunks = function(pd.DataFrame(ones, columns=X.columns) if is_frame(X) else ones), chunks_of(X)
    lengths, shared = known_lengths(X) or [math.nan] * len(chunks), dask.delayed(function, traverse=False)
    starts = np.cumsum([0, *lengths[:-1]]).tolist()
    parts = [dask.delayed(_on_chunk)(shared, chunk, like, n, starts[n]) for n, chunk in enumerate(chunks)]
    return joined(parts, lengths, like)


def _on_chunk(function: Callable[[Any], Array], chunk: Any, like: Array, number: int, start: float) -> Array:
    try:
        return function(chunk) if chunk.shape[0] else like[:0]
    except InvalidProblemError as error:
        raise error.of_chunk(number, start) from None
