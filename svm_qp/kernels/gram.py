"""A Gram matrix that is never stored: it is computed in tiles that stay in the processor's cache."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from svm_qp.support.arrays import Array
from svm_qp.support.threads import cores


class Arithmetic(NamedTuple):
    dtype: Any
    compiled: bool  # whether Numba may be loaded


PLAIN = Arithmetic(np.float64, compiled=False)
FAST = Arithmetic(np.float64, compiled=True)
ROUGH = Arithmetic(np.float32, compiled=True)  # for guesses, and for signs that it proves
EXTENDED = Arithmetic(np.longdouble, compiled=False)
FLOAT32_UNIT = 2.0**-24  # the largest relative error of one rounding

SMALL = 500  # Problems with no more rows than this never load Numba, and go to CVXPY whole.
WIDTH = 256  # columns in a tile
TASK = 1024  # rows that one thread takes at a time

# Given columns, a function from rows to their tile. The columns are prepared once for many tiles.
Strip: TypeAlias = Callable[[Array], Callable[[Array], Array]]


def arithmetic_for(rows: int) -> Arithmetic:
    return FAST if rows > SMALL else PLAIN


@dataclass(frozen=True)
class Gram:
    """The values k(xᵢ, zⱼ) − level.

    A nearly flat kernel keeps its digits only with its level taken out, and Σαᵢyᵢ = 0 cancels the level.
    Where X is Z, entry (i, j) is at most sizeᵢ·sizeⱼ, and wrong by at most `ulps` roundings of that.
    """

    strip: Strip
    dtype: Any
    size: Array
    ulps: float
    level: float = 0.0
    shortcut: Callable[[Array, Array, Array], Array] | None = None  # `times`, where it needs no tiles
    row_ulps: Array | None = None  # A finer bound: entry (i, j) is wrong by at most rᵢ·rⱼ roundings of 1.
    own_ulps: tuple[Array, ...] | None = None  # Another: it is wrong by at most lᵢ + rⱼ roundings of itself.

    def shifted(self, diagonal: Array) -> "Gram":
        """This matrix of rows with themselves, with more on its diagonal."""

        def strip(columns: Array) -> Callable[[Array], Array]:
            tile_of, added = self.strip(columns), diagonal[columns].astype(self.dtype)
            return lambda rows: tile_of(rows) + (rows[:, None] == columns) * added

        return replace(
            self, strip=strip, size=np.sqrt(self.size**2 + diagonal), ulps=self.ulps + 1, shortcut=None, row_ulps=None
        )

    def with_level(self) -> "Gram":
        """The kernel's own values, for where the level does not cancel."""
        if not self.level:
            return self
        size = np.sqrt(self.size**2 + abs(self.level))
        return Gram(mapped(self.strip, lambda tile: tile + self.level), self.dtype, size, self.ulps + 2)

    def anchored(self) -> "Gram":
        """This matrix of rows with themselves, with the origin of feature space moved to the shortest row."""
        anchor = self.size.argmin()
        products = self.matrix(np.arange(len(self.size)), np.array([anchor]))[:, 0]

        def strip(columns: Array) -> Callable[[Array], Array]:
            tile_of = self.strip(columns)
            return lambda rows: tile_of(rows) - products[columns] - (products[rows] - products[anchor])[:, None]

        return Gram(strip, self.dtype, self.size + self.size[anchor], self.ulps + 3)

    def matrix(self, rows: Array, columns: Array) -> Array:
        out = np.empty((len(rows), len(columns)), self.dtype)

        def store(down: slice, across: slice, tile: Array) -> None:
            out[down, across] = tile

        self.visit(rows, columns, store)
        return out

    def extend(self, out: Array, rows: Array, known: int) -> None:
        """Fill `out` with matrix(rows, rows), given its first `known` rows and columns. Each pair is computed once."""
        strips = _slices(known, len(rows), WIDTH - 16)[::-1]  # At a power of two, transposing is several times slower.

        def fill(number: int) -> None:
            across = strips[number]
            tile_of = self.strip(rows[across])
            for down in _slices(0, across.stop, 2 * WIDTH):
                out[down, across] = tile = tile_of(rows[down])
                if down.start < across.start:
                    out[across, down] = tile.T

        cores.map(fill, len(strips))

    def times(self, rows: Array, columns: Array, coefficients: Array) -> Array:
        """matrix(rows, columns) @ coefficients, in bounded memory."""
        if self.shortcut is not None:
            return self.shortcut(rows, columns, coefficients.astype(self.dtype))
        out = np.zeros((len(rows), *coefficients.shape[1:]), np.result_type(self.dtype, np.float64))
        coefficients = coefficients.astype(self.dtype)

        def add(down: slice, across: slice, tile: Array) -> None:
            out[down] += np.dot(tile, coefficients[across])

        self.visit(rows, columns, add)
        return out

    def times_symmetric(self, rows: Array, coefficients: Array) -> Array:
        """times(rows, rows, coefficients), computing each pair of rows once."""
        if len(rows) <= 2 * WIDTH or self.shortcut is not None:
            return self.times(rows, rows, coefficients)
        coefficients = coefficients.astype(self.dtype)
        parts = min(16, -(-len(rows) // WIDTH))

        def part(number: int) -> Array:
            out = np.zeros(coefficients.shape, np.result_type(self.dtype, np.float64))
            for start in range(number * WIDTH, len(rows), parts * WIDTH):
                across = slice(start, start + WIDTH)
                tile_of = self.strip(rows[across])
                out[across] += np.dot(tile_of(rows[across]), coefficients[across])
                for down in _slices(start + WIDTH, len(rows), 2 * WIDTH):
                    tile = tile_of(rows[down])
                    out[down] += np.dot(tile, coefficients[across])
                    out[across] += np.dot(coefficients[down].T, tile).T
            return out

        return np.sum(cores.map(part, parts), axis=0)

    def sum_ulps(self, terms: int) -> float:
        """Roundings in one entry of a product over this many columns, in whatever order BLAS adds. Any `row_ulps`
        come on top."""
        return self.ulps * (self.row_ulps is None) + min(terms, 2 * WIDTH) + 2 * terms / WIDTH + 2

    def visit(self, rows: Array, columns: Array, use: Callable[[slice, slice, Array], None]) -> None:
        """Call `use` with each tile and its place. Tiles of the same rows come one after another, on one thread."""
        width = (
            -(-len(columns) // -(-len(columns) // WIDTH)) if len(columns) else 1
        )  # Strips of one width are quickest.
        height = 2 * WIDTH * (WIDTH // width)
        tasks = _slices(0, len(rows), max(height, TASK) if len(rows) > 4 * TASK else height)

        def run(number: int) -> None:
            for across in _slices(0, len(columns), width):
                tile_of = self.strip(columns[across])
                for down in _slices(tasks[number].start, tasks[number].stop, height):
                    use(down, across, tile_of(rows[down]))

        cores.map(run, len(tasks))


def _slices(start: int, stop: int, step: int) -> list[slice]:
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def mapped(strip: Strip, finish: Callable[[Array], Array]) -> Strip:
    """The strip whose tiles are finish(tile). `finish` may work in place."""

    def finished(columns: Array) -> Callable[[Array], Array]:
        tile_of = strip(columns)
        return lambda rows: finish(tile_of(rows))

    return finished
