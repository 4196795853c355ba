"""A regression's f, its tube, and the slack of each row outside it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from svm_qp.plot.legend import Entry, slack_entry
from svm_qp.plot.plane import FADED, FILLED, SHAPE, draw_marks, draw_rings, marker_size
from svm_qp.plot.sample import sample
from svm_qp.plot.style import CLASS_STYLES, shades_on
from svm_qp.plot.text import write
from svm_qp.solution.kinds import RegressionSolution
from svm_qp.support.arrays import Array, dense

MARKS = {
    "no slack": {"marker": "s"},
    "above, ξ > 0": CLASS_STYLES[1] | FILLED,
    "below, ξ* > 0": CLASS_STYLES[-1] | FILLED,
    "no weight": {"marker": "s", **FADED},
}


def draw_tube(solution: RegressionSolution, ax: Axes) -> tuple[list[Entry], str]:
    """Over the one column of X, or else over f itself, which makes f the diagonal."""
    problem, epsilon, shades = solution.problem, solution.epsilon, shades_on(ax)
    across, grid, f = _view(solution, ax)
    entries: list[Entry] = [(ax.plot(grid, f, color=shades.ink, linewidth=1.6, zorder=3, gid="f")[0], "f")]
    if epsilon > 0:
        tube = ax.fill_between(grid, f - epsilon, f + epsilon, color=shades.pale, alpha=0.6, lw=0, zorder=0, gid="tube")
        entries.append((tube, "tube, f ± ε"))

    has_slack = solution._cases() == 2
    marks = np.where(problem.weights > 0, has_slack * np.where(solution.margins > 0, 1, 2), 3)
    drawn, points = sample(marks), np.column_stack([across, problem.y])
    if len(rows := drawn.rows[np.isin(marks[drawn.rows], [1, 2])]):
        sides = np.sign(solution.margins[rows])
        ends = np.column_stack([across[rows], solution.scores[rows] + sides * epsilon])
        colours, width = [CLASS_STYLES[side]["color"] for side in sides], np.interp(len(rows), [10, 100], [1.1, 0.3])
        segments = LineCollection(list(np.stack([points[rows], ends], axis=1)), colors=colours, linewidths=width)
        ax.add_collection(segments).set(gid="slack", zorder=1)
        entries.append(slack_entry(colours, "slack"))

    entries.append(draw_rings(solution, ax, points, drawn))
    for code, (name, style) in enumerate(MARKS.items()):
        if len(chosen := drawn.rows[marks[drawn.rows] == code]):
            entries.append((draw_marks(ax, points[chosen], name, 0.8 * marker_size(ax, drawn), **style), name))
    return entries, drawn.note


def _view(solution: RegressionSolution, ax: Axes) -> tuple[Array, Array, Array]:
    """Name the axes. Gives each row's place across them, a grid of such places, and f on that."""
    problem = solution.problem
    has_one_column = problem.kernel.reads_rows and problem.X.shape[1] == 1 and problem.X.dtype != object
    across = dense(problem.X)[:, 0] if has_one_column else solution.scores
    is_flat = across.min() == across.max()
    grid = np.linspace(across.min(), across.max(), 400) + is_flat * np.linspace(-1, 1, 400) * (np.ptp(problem.y) or 1)
    ax.set_box_aspect(SHAPE)
    write(ax, "xlabel", str((problem.columns or ["x"])[0]) if has_one_column else "f(x)")
    ax.set_ylabel("y")
    return across, grid, solution.decision_function(grid[:, None]) if has_one_column else grid
