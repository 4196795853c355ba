"""The region that a one-class model draws around the rows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from svm_qp.plot.plane import FADED, draw_contour, draw_rings, frame, marker_size, on_a_grid
from svm_qp.plot.sample import sample
from svm_qp.plot.style import BLUE, GREY, VERMILION, Entry, symbol
from svm_qp.solution import Solution
from svm_qp.support.arrays import dense

MARKS = {
    "inlier, f ≥ 0": {"color": BLUE, "marker": "o", "markerfacecolor": "white"},
    "outlier, f < 0": {"color": VERMILION, "marker": "^"},
    "no weight": {"color": GREY, "marker": "o", **FADED},
}
SHADES = 4  # of the inside, from the boundary up to the highest f


def draw_level_set(solution: Solution, ax: Axes) -> tuple[list[Entry], str]:
    X = dense(solution.problem.X)
    marks = np.where(solution.problem.weights > 0, solution.scores < 0, 2)
    drawn = sample(2 * marks + (solution.alpha > 0))
    low, high = frame(solution, ax, X[drawn.rows])

    lines: list[Entry] = []
    if not solution.is_constant:
        grid = on_a_grid(solution, low, high)
        if (top := grid[2].max()) > 0:
            tints = [to_rgba(BLUE, 0.06 * shade) for shade in range(1, SHADES + 1)]
            ax.contourf(*grid, np.linspace(0, top, SHADES + 1), colors=tints, zorder=0)
        lines = draw_contour(ax, grid, "boundary, f = 0", [0], "solid", 1.6)

    entries = [draw_rings(solution, ax, X, drawn)]
    for code, (name, style) in enumerate(MARKS.items()):
        if len(chosen := drawn.rows[marks[drawn.rows] == code]):
            ax.plot(*X[chosen].T, linestyle="none", markersize=marker_size(ax, drawn), gid=name, **style)
            entries.append((symbol(**style), name))
    return entries + lines, drawn.note
