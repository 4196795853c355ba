"""α and μ, row by row."""

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from svm_qp.plot.arguments import one_axes, require_solution
from svm_qp.plot.legend import Entry, legend_below
from svm_qp.plot.rows import Rows, draw_by_side, rows_of
from svm_qp.plot.sample import sample
from svm_qp.plot.style import GREEN, shades_on
from svm_qp.plot.text import shortened, verbatim, width_of
from svm_qp.solution import Solution
from svm_qp.solution.kinds import OneClassSolution, RegressionSolution
from svm_qp.support.arrays import Array

MOST_NAMED_BARS = 30
LONGEST_NAME = 20  # letters
MOST_SEPARATE_BARS = 80
MOST_BARS = 400
MARGIN_NAMES: dict[type, str] = {OneClassSolution: "w·φ(x), below ρ for an outlier", RegressionSolution: "|y − f(x)|"}


def multipliers(solution: Solution, ax: Axes | None = None) -> Axes:
    """Draw α and μ as a bar for each row, from the least margin to the greatest. Together they reach the row's Cᵢ.

    A hard margin and a squared hinge have no μ, so α stands alone. Past 80 rows, those with α = 0 are cut once they
    outnumber the rest. Past 400 bars, each is the mean of neighbouring rows.

    Parameters
    ----------
    solution : Solution
        Of any problem. A regression's row shows the multipliers of the tube's nearer edge.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that were drawn on.

    Raises
    ------
    InvalidProblemError
        If an argument is not as described.

    Examples
    --------
    >>> import svm_qp as sq
    >>> solution = sq.solve_primal(sq.Problem(*sq.datasets.overlapping()))
    >>> sq.plot.multipliers(solution).get_title()
    'α and μ for each row'
    """
    require_solution(solution)
    ax, problem, each = one_axes(ax), solution.problem, rows_of(solution)
    rows, notes = _rows_by_margin(solution, each)
    uncapped = "a hard margin" if problem.is_hard else "a squared hinge" if problem._is_squared else ""
    edges = np.linspace(0, len(rows), min(len(rows), MOST_BARS) + 1).round().astype(int)
    if len(rows) > MOST_BARS:
        notes.append("each bar is the mean of neighbouring rows")

    def means(values: Array) -> Array:
        return np.add.reduceat(values[rows], edges[:-1]) / np.diff(edges)

    alpha, (ink, _, pale, paper) = means(each.alpha), shades_on(ax)
    ax.stairs(alpha, edges, fill=True, color=GREEN, gid="alpha")
    entries: list[Entry] = [(Patch(color=GREEN), "α")]
    if not uncapped:
        ax.stairs(alpha + means(each.mu), edges, baseline=alpha, fill=True, color=pale, gid="mu")
        ax.stairs(means(each.cap), edges, baseline=None, color=ink, linewidth=1.2, zorder=3, gid="C")
        entries += [(Patch(color=pale), "μ"), (Line2D([], [], color=ink), _cap_name(solution))]

    if len(rows) <= MOST_SEPARATE_BARS:
        ax.vlines(edges, 0, 1, transform=ax.get_xaxis_transform(), color=paper, linewidth=1)
    extra_lines = _label_bars(solution, ax, rows)
    ax.set(xlim=(0, len(rows)), ylabel="multiplier")
    ax.set_ylim(bottom=0)
    ax.set_title(f"α alone: {uncapped} has no μ" if uncapped else "α and μ for each row")
    legend_below(ax, entries, note="\n".join(notes), extra_lines=extra_lines)
    return ax


def alpha_against_margin(solution: Solution, ax: Axes | None = None) -> Axes:
    """Draw each row's α against its margin, or against |y − f| in a regression.

    The KKT conditions put every row on one step, which is drawn too unless your own terms make it untrue. If the rows
    have unequal caps, the height is α/Cᵢ.

    Parameters
    ----------
    solution : Solution
        Of any problem.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that were drawn on.

    Raises
    ------
    InvalidProblemError
        If an argument is not as described.

    Examples
    --------
    >>> import svm_qp as sq
    >>> solution = sq.solve_primal(sq.Problem(*sq.datasets.overlapping()))
    >>> sq.plot.alpha_against_margin(solution).get_ylabel()
    'α'
    """
    require_solution(solution)
    ax, problem, each = one_axes(ax), solution.problem, rows_of(solution)
    rows, cap, is_tube = np.flatnonzero(problem.weights), _cap_name(solution), isinstance(solution, RegressionSolution)
    side, alpha, mu, caps, _ = (values[rows] for values in each)
    caps = problem.penalties[rows] if problem._is_squared else caps
    heights, top = (alpha, caps[0]) if cap == "C" else (alpha / caps, 1.0)
    margins = abs(solution.margins[rows]) if is_tube else solution.margins[rows]

    drawn = sample(side * (1 + (alpha > 0) + (mu > 0) * 2))
    marks = margins[drawn.rows], heights[drawn.rows], side[drawn.rows]
    entries = draw_by_side(solution, ax, *marks, markersize=drawn.marker_size)

    edge, unit, shades = solution._edge, solution._unit or 1, shades_on(ax)
    left, right = min(margins.min(), edge - unit) - 0.3 * unit, max(margins.max(), edge + unit) + 0.3 * unit
    step = None
    if problem.is_hard:
        step = [1, 1, right], [1.1 * alpha.max(), 0, 0], "KKT: α > 0 only at margin 1"
    elif problem._is_squared:
        step = None if solution.terms else ([left, 1, right], [2 * top * (1 - left), 0, 0], "KKT: α = 2Cξ")
    elif is_tube and not solution.terms:
        left = -0.1 * unit
        step = [0, edge, edge, right], [0, 0, top, top], f"KKT: α = 0, free, {cap}"
    elif not is_tube and (not solution.terms or np.allclose(alpha + mu, caps, rtol=1e-5, atol=0)):
        step = [left, edge, edge, right], [top, top, 0, 0], f"KKT: α = {cap}, free, 0"
    if step:
        (line,) = ax.plot(step[0], step[1], color=shades.pale, linewidth=4, zorder=1, gid="step")
        entries.append((line, step[2]))
    ax.axvline(0, color=shades.grey, linestyle="dotted", linewidth=0.8, zorder=0)
    across = MARGIN_NAMES.get(type(solution), "margin y f(x), negative if misclassified")
    ax.set(xlim=(left, right), xlabel=across, ylabel="α" if cap == "C" else f"α / {cap}")
    ax.set_title("α against the residual" if is_tube else "α against the margin")
    legend_below(ax, entries, note=drawn.note)
    return ax


def _cap_name(solution: Solution) -> str:
    problem = solution.problem
    if problem._formulas.cap != "C":
        return "cap"
    return "C" if problem.is_hard or (problem.weights[problem.weights > 0] == 1).all() else "Cᵢ"


def _rows_by_margin(solution: Solution, each: Rows) -> tuple[Array, list[str]]:
    """The rows that get a bar, in order, and notes on those that get none."""
    rows, notes = np.flatnonzero(solution.problem.weights), []
    if weightless := solution.problem.n - len(rows):
        notes.append(f"rows with no weight, not drawn: {weightless:,}")
    # Rounding makes the rows on the margin tie, so that they fall in order of α.
    rows = rows[np.lexsort((-each.alpha[rows], -(each.shortfall[rows] / (solution._unit or 1)).round(5)))]
    # A few support vectors would be invisible among thousands of rows with α = 0.
    kept = max(MOST_SEPARATE_BARS, 2 * int(np.flatnonzero(each.alpha[rows] > 0).max(initial=0) + 1))
    if kept < len(rows):
        notes.append(f"further rows, all with α = 0, not drawn: {len(rows) - kept:,}")
    return rows[:kept], notes


def _label_bars(solution: Solution, ax: Axes, rows: Array) -> float:
    """Name the bars if they are few, and return how many more lines of text the names take up than one."""
    is_tube = isinstance(solution, RegressionSolution)
    order = "row, from the greatest |y − f| to the least" if is_tube else "row, from the least margin to the greatest"
    if len(rows) > MOST_NAMED_BARS:
        ax.set_xlabel("rank of the " + order)
        return 0
    index = solution.problem.index
    names = [shortened(str(name), LONGEST_NAME) for name in (rows if index is None else index[rows])]
    is_crowded = len(names) * max(map(width_of, names)) > 50
    ax.set_xticks(np.arange(len(rows)) + 0.5, names, rotation=90 * is_crowded, fontsize="x-small", **verbatim(*names))
    ax.set_xlabel(order)
    heights = [label.get_window_extent().height * 72 / ax.figure.dpi for label in ax.get_xticklabels()]
    return max(max(heights) / rcParams["font.size"] - 1, 0)
