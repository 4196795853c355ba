"""A classifier's boundary, margins and rows, in the plane."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D

from svm_qp.plot.legend import Entry, class_names, slack_entry
from svm_qp.plot.plane import FADED, FILLED, draw_contour, draw_marks, draw_rings, frame, marker_size, on_a_grid
from svm_qp.plot.sample import Sample, sample
from svm_qp.plot.style import BLUE, CLASS_STYLES, VERMILION
from svm_qp.solution import Solution
from svm_qp.support.arrays import Array, dense

# The fill shows the deviation, so that colour and shape are left for the class.
FILLS: dict[str, dict[str, Any]] = {
    "no deviation, ξ = 0": {},
    "small deviation, 0 < ξ < {edge}": FILLED | {"fillstyle": "left"},
    "large deviation, ξ ≥ {edge}": FILLED,
}


def draw_margins(solution: Solution, ax: Axes) -> tuple[list[Entry], str]:
    problem, X = solution.problem, dense(solution.problem.X)
    deviations = solution.to_frame()["deviation"].cat.codes.to_numpy()
    deviations = np.where(problem.weights > 0, deviations, len(FILLS))
    drawn = sample(problem.y * (1 + 2 * deviations + (solution.alpha > 0)))

    low, high = frame(solution, ax, X[drawn.rows])
    lines = _draw_function(solution, ax, low, high) + _draw_slacks(solution, ax, X, drawn)
    return _draw_rows(solution, ax, X, deviations, drawn) + lines, drawn.note


def _edge_name(solution: Solution) -> str:
    return "ρ" if hasattr(solution, "rho") else "1"


def _draw_function(solution: Solution, ax: Axes, low: Array, high: Array) -> list[Entry]:
    if solution.is_constant:
        return []
    grid, edge = on_a_grid(solution, low, high), abs(solution._edge)
    far = abs(grid[2]).max() + 2 * edge
    tints = [to_rgba(BLUE, 0.13), to_rgba(BLUE, 0.05), to_rgba(VERMILION, 0.05), to_rgba(VERMILION, 0.13)]
    ax.contourf(*grid, [-far, -edge, 0, edge, far], colors=tints, zorder=0)
    return [
        *draw_contour(ax, grid, "boundary, f = 0", [0], "solid", 1.6),
        *draw_contour(ax, grid, f"edges, f = ±{_edge_name(solution)}", [-edge, edge], "dashed", 0.9),
    ]


def _draw_slacks(solution: Solution, ax: Axes, X: Array, drawn: Sample) -> list[Entry]:
    problem, w = solution.problem, solution.w
    # Measured from the margins, since a user's terms can hold ξ above what a row needs.
    shortfall = np.where(problem.weights > 0, solution._edge - solution.margins, 0)
    rows = drawn.rows[shortfall[drawn.rows] > 1e-6 * solution._edge]
    if w is None or solution.is_constant or not len(rows):
        return []
    ends = X[rows] + np.outer(problem.y[rows] * shortfall[rows], w / (w @ w))
    colours = [CLASS_STYLES[sign]["color"] for sign in problem.y[rows]]
    width = float(np.interp(len(rows), [10, 100], [1.1, 0.3]))
    segments = LineCollection(list(np.stack([X[rows], ends], axis=1)), colors=colours, linewidths=width, zorder=1)
    ax.add_collection(segments, autolim=False).set_gid("slack")
    return [slack_entry(colours, "slack, of length ξ/‖w‖")]


def _draw_rows(solution: Solution, ax: Axes, X: Array, deviations: Array, drawn: Sample) -> list[Entry]:
    """The legend has every mark that is drawn under its class, and again under its deviation."""
    problem, size = solution.problem, marker_size(ax, drawn)
    points, y, deviations = X[drawn.rows], problem.y[drawn.rows], deviations[drawn.rows]
    rings = draw_rings(solution, ax, X, drawn)

    by_sign: dict[int, list[Line2D]] = {sign: [] for sign in CLASS_STYLES}
    fills: list[Entry] = []
    for code, (words, fill) in enumerate([*FILLS.items(), ("no weight", FADED)]):
        name, marks = words.format(edge=_edge_name(solution)), []
        for sign, style in CLASS_STYLES.items():
            if (chosen := (deviations == code) & (y == sign)).any():
                marks.append(draw_marks(ax, points[chosen], name, size, **style, **fill))
                by_sign[sign].append(marks[-1])
        if marks and (fill is FADED or not problem.is_hard):  # A hard margin has no deviations to tell apart.
            fills.append((tuple(marks), name))

    named = zip(by_sign.values(), class_names(problem), strict=True)
    classes = [(tuple(marks), name) for marks, name in named if marks]
    return [*classes, rings, *fills]
