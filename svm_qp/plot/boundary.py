"""The boundary, the margins and the rows, in the plane."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D

from svm_qp.errors import InvalidProblemError
from svm_qp.plot.arguments import one_axes, require_solution
from svm_qp.plot.sample import Sample, sample
from svm_qp.plot.style import (
    BLUE,
    CLASS_STYLES,
    GREY,
    INK,
    VERMILION,
    Entry,
    class_entries,
    legend_below,
    symbol,
    title_of,
    verbatim,
)
from svm_qp.solution import Solution
from svm_qp.support.arrays import Array, dense

# The fill shows the deviation, so that colour and shape are left for the class.
FILLS: dict[str, dict[str, Any]] = {
    "no deviation, ξ = 0": {"markerfacecolor": "white"},
    "small, 0 < ξ < 1": {"fillstyle": "left", "markerfacecoloralt": "white"},
    "large, ξ ≥ 1": {},
}
RING: dict[str, Any] = {"marker": "o", "fillstyle": "none", "color": INK, "markeredgewidth": 0.6}
FADED: dict[str, Any] = {"alpha": 0.25, "markeredgewidth": 0}
CONTOURS: list[tuple[str, list[int], Any, float]] = [
    ("boundary, f = 0", [0], "solid", 1.6),
    ("margins, f = ±1", [-1, 1], "dashed", 0.9),
]
SHAPE = 0.75  # the height of the view over its width


def boundary(solution: Solution, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """Draw f = 0, the margins f = ±1, and the rows: shaped by class, filled by deviation, ringed if α > 0.

    With the linear kernel, each slack is a segment from its row to that row's own margin. X must have two columns.
    """
    require_plane(solution)
    ax = one_axes(ax, (6.4, 5.2))
    entries, note = draw_boundary(solution, ax)
    if legend:
        legend_below(ax, entries, note=note)
    return ax


def require_plane(solution: Solution) -> None:
    require_solution(solution)
    problem, others = solution.problem, "use plot.multipliers or plot.alpha_against_margin, which take any data."
    if not problem.kernel.reads_rows:
        raise InvalidProblemError(
            "With Precomputed(), the rows have no coordinates to draw a boundary in. "
            f"Solve with Custom(function) on two columns, or {others}"
        )
    if problem.X.shape[1] != 2:
        raise InvalidProblemError(
            f"A boundary is drawn in two dimensions, but X has {problem.X.shape[1]:,}. "
            f"Solve on two columns, or {others}"
        )


def draw_boundary(solution: Solution, ax: Axes) -> tuple[list[Entry], str]:
    """Draw everything but the legend, and return the legend's entries and note."""
    problem, X = solution.problem, dense(solution.problem.X)
    deviations = solution.to_frame()["deviation"].cat.codes.to_numpy()
    deviations = np.where(problem.weights > 0, deviations, len(FILLS))
    drawn = sample(problem.y * (1 + 2 * deviations + (solution.alpha > 0)))

    low, high = _frame(ax, X[drawn.rows])
    lines = _draw_function(solution, ax, low, high) + _draw_slacks(solution, ax, X, drawn)
    marks = _draw_rows(solution, ax, X, deviations, drawn)

    names = problem.columns or ("x₁", "x₂")
    ax.set_xlabel(str(names[0]), **verbatim())
    ax.set_ylabel(str(names[1]), **verbatim())
    constant = f"\nw = 0, so f = {round(solution.b, 9) + 0:.3g} everywhere" if solution.is_constant else ""
    ax.set_title(title_of(problem) + constant, **verbatim())
    return class_entries(problem) + marks + lines, drawn.note


def _frame(ax: Axes, X: Array) -> tuple[Array, Array]:
    """Set the view, and return its lower left and upper right corners."""
    low, high = X.min(axis=0), X.max(axis=0)
    centre, span = (low + high) / 2, high - low
    span = np.where(span > 0, span, span.max() or 1.0)
    # Right angles look right only on equal scales, but columns in unlike units would shrink to a sliver.
    if span.max() <= 5 * span.min():
        span = np.maximum(span, [span[1] / SHAPE, span[0] * SHAPE])
    ax.set_box_aspect(SHAPE)
    low, high = centre - 0.6 * span, centre + 0.6 * span
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    return low, high


def _draw_function(solution: Solution, ax: Axes, low: Array, high: Array) -> list[Entry]:
    if solution.is_constant:
        return []
    problem = solution.problem
    if not problem.kernel.always_valid:  # a user's kernel, such as chi-squared, may refuse negative values
        low = np.where(dense(problem.X).min(axis=0) >= 0, np.maximum(low, 0), low)
    # Each point of the grid costs one kernel value for each support vector.
    steps = 200 if len(solution.support) < 2000 else 100
    across, up = np.meshgrid(*np.linspace(low, high, steps).T)
    f = solution.decision_function(np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)

    far = abs(f).max() + 2
    tints = [to_rgba(BLUE, 0.13), to_rgba(BLUE, 0.05), to_rgba(VERMILION, 0.05), to_rgba(VERMILION, 0.13)]
    ax.contourf(across, up, f, [-far, -1, 0, 1, far], colors=tints, zorder=0)
    entries: list[Entry] = []
    for name, levels, style, width in CONTOURS:
        if in_view := [level for level in levels if f.min() < level < f.max()]:
            lines = ax.contour(across, up, f, in_view, colors=INK, linestyles=style, linewidths=width, zorder=3)
            lines.set_gid(name)
            entries.append((Line2D([], [], color=INK, linestyle=style, linewidth=width), name))
    return entries


def _draw_slacks(solution: Solution, ax: Axes, X: Array, drawn: Sample) -> list[Entry]:
    problem, w = solution.problem, solution.w
    # Measured from the margins, since a user's terms can hold ξ above what a row needs.
    shortfall = np.where(problem.weights > 0, 1 - solution.margins, 0)
    rows = drawn.rows[shortfall[drawn.rows] > 1e-6]
    if w is None or solution.is_constant or not len(rows):
        return []
    ends = X[rows] + np.outer(problem.y[rows] * shortfall[rows], w / (w @ w))
    colours = [CLASS_STYLES[sign]["color"] for sign in problem.y[rows]]
    width = float(np.interp(len(rows), [10, 100], [1.1, 0.3]))
    segments = LineCollection(list(np.stack([X[rows], ends], axis=1)), colors=colours, linewidths=width, zorder=1)
    ax.add_collection(segments, autolim=False).set_gid("slack")
    return [(Line2D([], [], color=GREY, linewidth=1.1), "slack, of length ξ/‖w‖")]


def _draw_rows(solution: Solution, ax: Axes, X: Array, deviations: Array, drawn: Sample) -> list[Entry]:
    inches = ax.get_position(original=True).width * ax.figure.bbox.width / ax.figure.dpi
    size, y = drawn.marker_size * np.clip(inches / 3.8, 0.7, 1), solution.problem.y[drawn.rows]
    points, deviations = X[drawn.rows], deviations[drawn.rows]
    support = points[solution.alpha[drawn.rows] > 0]
    ring: dict[str, Any] = RING | {"markersize": 2 * size, "alpha": np.interp(len(support), [20, 100], [1, 0.35])}
    ax.plot(*support.T, linestyle="none", gid="support", **ring)
    entries: list[Entry] = [(symbol(markersize=11, **RING), "support vector, α > 0")]

    for code, (name, fill) in enumerate([*FILLS.items(), ("no weight", FADED)]):
        for sign, style in CLASS_STYLES.items():
            if (chosen := (deviations == code) & (y == sign)).any():
                ax.plot(*points[chosen].T, linestyle="none", markersize=size, gid=name, **style, **fill)
        if name in FILLS or (deviations == code).any():
            entries.append((symbol(marker="s", color=GREY, **fill), name))
    return entries
