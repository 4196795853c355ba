"""What the pictures of two columns share: the view, f on a grid, and the rings around the support vectors."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from svm_qp.errors import InvalidProblemError
from svm_qp.plot.legend import Entry, symbol
from svm_qp.plot.sample import Sample
from svm_qp.plot.style import shades_on
from svm_qp.plot.text import inches_of, write
from svm_qp.solution import Solution
from svm_qp.support.arrays import Array, dense

RING: dict[str, Any] = {"marker": "o", "fillstyle": "none", "markeredgewidth": 0.6}
FILLED: dict[str, Any] = {"markerfacecolor": "auto"}
FADED: dict[str, Any] = FILLED | {"alpha": 0.25, "markeredgewidth": 0}
SHAPE = 0.75  # the height of the view over its width


def require_plane(solution: Solution) -> None:
    problem, others = solution.problem, "use plot.multipliers or plot.alpha_against_margin, which take any data."
    if not problem.kernel.reads_rows:
        raise InvalidProblemError(
            "With Precomputed(), the rows have no coordinates to draw a boundary in. "
            f"Solve with Custom(function) on two columns, or {others}"
        )
    if problem.X.dtype == object or np.isnan(problem.X.sum()):
        raise InvalidProblemError(
            f"A boundary needs two columns of numbers, with none missing. Solve on such, or {others}"
        )
    if problem.X.shape[1] != 2:
        raise InvalidProblemError(
            f"A boundary is drawn in two dimensions, but X has {problem.X.shape[1]:,}. "
            f"Solve on two columns, or {others}"
        )


def frame(solution: Solution, ax: Axes, X: Array) -> tuple[Array, Array]:
    """Set the view around these rows and name its axes. Returns its lower left and upper right corners."""
    low, high = X.min(axis=0), X.max(axis=0)
    centre, span = (low + high) / 2, high - low
    span = np.where(span > 0, span, span.max() or 1.0)
    # Right angles look right only on equal scales, but columns in unlike units would shrink to a sliver.
    if span.max() <= 5 * span.min():
        span = np.maximum(span, [span[1] / SHAPE, span[0] * SHAPE])
    ax.set_box_aspect(SHAPE)
    low, high = centre - 0.6 * span, centre + 0.6 * span
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    names = solution.problem.columns or ("x₁", "x₂")
    write(ax, "xlabel", str(names[0]))
    write(ax, "ylabel", str(names[1]))
    return low, high


def on_a_grid(solution: Solution, low: Array, high: Array) -> tuple[Array, Array, Array]:
    """The two coordinates of a grid over the view, and f there."""
    problem = solution.problem
    if not problem.kernel.always_valid:  # a user's kernel, such as chi-squared, may refuse negative values
        low = np.where(dense(problem.X).min(axis=0) >= 0, np.maximum(low, 0), low)
    # Each point of the grid costs one kernel value for each support vector.
    steps = 200 if len(solution.support) < 2000 else 100
    across, up = np.meshgrid(*np.linspace(low, high, steps).T)
    return across, up, solution.decision_function(np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)


def draw_contour(
    ax: Axes, grid: tuple[Array, Array, Array], name: str, levels: list[float], style: Any, width: float
) -> list[Entry]:
    """The legend's entry, if any of the levels is in view."""
    if not (in_view := [level for level in levels if grid[2].min() < level < grid[2].max()]):
        return []
    ink = shades_on(ax).ink
    ax.contour(*grid, in_view, colors=ink, linestyles=style, linewidths=width, zorder=3).set_gid(name)
    return [(Line2D([], [], color=ink, linestyle=style, linewidth=width), name)]


def marker_size(ax: Axes, drawn: Sample) -> float:
    return drawn.marker_size * float(np.clip(inches_of(ax)[0] / 3.8, 0.7, 1))


def draw_rings(solution: Solution, ax: Axes, points: Array, drawn: Sample) -> Entry:
    """`points` has a place for every row."""
    support = points[np.intersect1d(drawn.rows, solution.support)]
    faintness = np.interp(len(support), [20, 100], [1, 0.35])
    ring: dict[str, Any] = RING | {"color": shades_on(ax).ink}
    ax.plot(*support.T, linestyle="none", gid="support", markersize=2 * marker_size(ax, drawn), alpha=faintness, **ring)
    return symbol(markersize=11, **ring), "support vector"


def draw_marks(ax: Axes, points: Array, name: str, size: float, **style: Any) -> Line2D:
    """Gives the same mark for the legend. It is grey and hollow unless the style says otherwise."""
    _, grey, _, paper = shades_on(ax)
    style = {"color": grey, "markerfacecolor": paper, "markerfacecoloralt": paper} | style
    ax.plot(*points.T, linestyle="none", markersize=size, gid=name, **style)
    return symbol(**style)
