"""The region that a one-class model draws around the rows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from svm_qp.plot.legend import Entry
from svm_qp.plot.plane import FADED, FILLED, draw_contour, draw_marks, draw_rings, frame, marker_size, on_a_grid
from svm_qp.plot.sample import sample
from svm_qp.plot.style import BLUE, VERMILION
from svm_qp.solution import Solution
from svm_qp.support.arrays import dense

MARKS = {
    "inlier, f ≥ 0": {"color": BLUE, "marker": "o"},
    "outlier, f < 0": {"color": VERMILION, "marker": "^", **FILLED},
    "no weight": {"marker": "o", **FADED},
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
            entries.append((draw_marks(ax, X[chosen], name, marker_size(ax, drawn), **style), name))
    return entries + lines, drawn.note
