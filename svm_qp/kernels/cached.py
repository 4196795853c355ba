"""A Gram matrix that keeps the lines which SMO asks for. Importing this file loads Numba.

On wide rows a kernel value costs more than reading it back. The lines are kept in float64, so that SMO's many passes
and the certificate's one share a single computation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svm_qp.kernels.compiled import loop
from svm_qp.kernels.gram import TASK, Gram
from svm_qp.kernels.stored import add_lines, gather
from svm_qp.support.arrays import Array
from svm_qp.support.threads import cores

LINES_AT_A_TIME = 256


class Lines:
    """The lines that are asked for first are kept, until the room is used up."""

    def __init__(self, gram: Gram, room: int):
        n = len(gram.size)
        self._gram, self.values, self.line_of, self._rows = gram, np.empty((room, n)), np.full(n, -1), np.arange(0)

    def keep(self, rows: Array) -> None:
        known = len(self._rows)
        new = np.unique(rows[self.line_of[rows] < 0])[: len(self.values) - known]
        if len(new) == 0:
            return
        places, others = known + np.arange(len(new)), np.flatnonzero(self.line_of < 0)

        def compute(block: slice) -> None:
            tile_of = self._gram.strip(others[block])
            for some in np.array_split(np.arange(len(new)), 1 + len(new) // (2 * TASK)):
                _place(tile_of(new[some]), places[some], others[block], self.values)

        def mirror(block: slice) -> None:
            gather(self.values, np.arange(known)[block], new, tile := np.empty((len(self._rows[block]), len(new))))
            _place(tile.T, places, self._rows[block], self.values)

        _in_blocks(compute, len(others), 1 + len(others) // (2 + 2 * (len(others) // TASK)))
        _in_blocks(mirror, known)
        self.line_of[new], self._rows = places, np.append(self._rows, new)


@dataclass(frozen=True, kw_only=True)
class CachedGram(Gram):
    """What no kept line holds is computed by the `source`, in its precision."""

    source: Gram
    lines: Lines

    @classmethod
    def of(cls, source: Gram, lines: Lines) -> Self:
        return cls(**vars(source), source=source, lines=lines)

    def matrix(self, rows: Array, columns: Array) -> Array:
        self._fill(out := np.empty((len(rows), len(columns)), self.dtype), rows, columns)
        return out

    def extend(self, out: Array, rows: Array, known: int) -> None:
        self._fill(out[known:], rows[known:], rows)
        out[:known, known : len(rows)] = out[known : len(rows), :known].T

    def times(self, rows: Array, columns: Array, coefficients: Array) -> Array:
        lines = self.lines.line_of[columns]
        is_kept = lines >= 0
        lines, by_function = lines[is_kept], np.atleast_2d(coefficients[is_kept].T)

        def add(block: slice) -> Array:
            totals = np.zeros((len(by_function), len(self.size)))
            add_lines(self.lines.values, lines[block], np.ascontiguousarray(by_function[:, block], np.float64), totals)
            return totals.take(rows, axis=1).T.reshape(len(rows), *coefficients.shape[1:])

        return sum(_in_blocks(add, len(lines)), self.source.times(rows, columns[~is_kept], coefficients[~is_kept]))

    def times_symmetric(self, rows: Array, coefficients: Array) -> Array:
        is_mostly_kept = 2 * np.count_nonzero(self.lines.line_of[rows] >= 0) > len(rows)
        return (
            self.times(rows, rows, coefficients) if is_mostly_kept else self.source.times_symmetric(rows, coefficients)
        )

    def _fill(self, out: Array, rows: Array, columns: Array) -> None:
        values, line_of = self.lines.values, self.lines.line_of
        _in_blocks(lambda block: gather(values, line_of[rows[block]].clip(0), columns, out[block]), len(rows))
        missing, is_kept = np.flatnonzero(line_of[rows] < 0), line_of[columns] >= 0
        kept, others = np.flatnonzero(is_kept), np.flatnonzero(~is_kept)

        def mirror(block: slice) -> None:
            tile = np.empty((len(kept[block]), len(missing)), self.dtype)
            gather(values, line_of[columns[kept[block]]], rows[missing], tile)
            _place(tile.T, missing, kept[block], out)

        _in_blocks(mirror, len(kept) * bool(len(missing)))
        self.source.visit(
            rows[missing], columns[others], lambda down, across, tile: _place(tile, missing[down], others[across], out)
        )


def _in_blocks(task: Callable[[slice], Any], count: int, step: int = LINES_AT_A_TIME) -> list[Any]:
    return cores.map(lambda number: task(slice(number * step, min((number + 1) * step, count))), -(-count // step))


@loop
def _place(tile: Array, rows: Array, columns: Array, out: Array) -> None:
    """out[np.ix_(rows, columns)] = tile"""
    for i, row in enumerate(rows):
        line = out[row]
        for j in range(len(columns)):
            line[np.uint64(columns[j])] = tile[i, j]
