"""Several boundaries side by side."""

from collections.abc import Iterable, Mapping
from typing import Any

from matplotlib.artist import Artist
from matplotlib.lines import Line2D

from svm_qp.plot.arguments import panels, read_solutions
from svm_qp.plot.boundary import draw, require_drawable
from svm_qp.plot.legend import add_legend, legend_below, room_for_names
from svm_qp.plot.style import kernel_of, penalty_of, title_of
from svm_qp.plot.text import LETTERS_AN_INCH, LINE, width_of, write
from svm_qp.solution import Solution
from svm_qp.support.arrays import Array

PANEL_WIDTHS = {1: 6.4, 2: 4.8, 3: 3.6}  # in inches, by the number of columns


def gallery(solutions: Iterable[Solution] | Mapping[Any, Solution], ax: Any = None, *, legend: bool = True) -> Array:
    """Draw the boundaries of several solutions side by side, under one legend.

    Parameters
    ----------
    solutions : iterable or dict of Solution
        Each as `plot.boundary` takes it. A dict's keys are the titles. Otherwise the titles say what differs: the
        parameters, the kernel or both.
    ax : array of Axes, optional
        One for each solution, in any shape. By default, a new figure.
    legend : bool, default=True
        Whether to add a legend below.

    Returns
    -------
    ndarray of Axes
        The panels, as a flat array.

    Raises
    ------
    InvalidProblemError
        If an argument is not as described.

    Examples
    --------
    >>> import svm_qp as sq
    >>> len(sq.plot.gallery(sq.path(sq.Problem(*sq.datasets.overlapping()), [0.01, 1])))
    2
    """
    found = read_solutions(solutions.values() if isinstance(solutions, Mapping) else solutions)
    for solution in found:
        require_drawable(solution)
    titles = [str(key) for key in solutions] if isinstance(solutions, Mapping) else _titles(found)
    columns = 2 if len(found) == 4 else min(len(found), 3)
    rows, width = -(-len(found) // columns), PANEL_WIDTHS[columns]
    long_titles = LINE * (max(map(width_of, titles)) // round(0.7 * LETTERS_AN_INCH * width))
    height = 0.75 * width + 0.55 + long_titles + (0.7 * legend + room_for_names(found[0].problem)) / rows
    axes = panels(ax, len(found), columns, (width, height))

    by_meaning: dict[str, dict[Any, Artist]] = {}
    notes = set()
    for panel, solution, title in zip(axes, found, titles, strict=True):
        entries, note = draw(solution, panel)
        summary = "w = 0: a constant" if solution.is_constant else f"{len(solution.support):,} support vectors"
        write(panel, "title", f"{title}\n{summary}", fontsize="medium")
        for marks, label in entries:
            each = marks if isinstance(marks, tuple) else (marks,)
            by_meaning.setdefault(label, {}).update({_look_of(mark): mark for mark in each})
        notes.add(note)

    entries = [(tuple(marks.values()), label) for label, marks in by_meaning.items()]
    note = notes.pop() if len(notes) == 1 else "a sample of the rows is drawn"
    if legend and ax is None:
        add_legend(axes[0].figure, entries, note, loc="outside lower center", ncols=3)
    elif legend:  # the rest of the figure is the user's, so stay by our own panels
        legend_below(axes[-1], entries, columns=2, note=note)
    return axes


def _look_of(mark: Artist) -> tuple[Any, ...]:
    """Equal for marks that the legend need not repeat."""
    if not isinstance(mark, Line2D):
        return ()
    return mark.get_color(), mark.get_markerfacecolor() == mark.get_color(), mark.get_fillstyle(), mark.get_alpha()


def _titles(solutions: list[Solution]) -> list[str]:
    problems = [solution.problem for solution in solutions]
    same_kernel = all(problem.kernel == problems[0].kernel for problem in problems)
    same_C = len({problem._summary() for problem in problems}) == 1
    if same_kernel == same_C:
        return [title_of(problem) for problem in problems]
    return [penalty_of(problem) if same_kernel else kernel_of(problem) for problem in problems]
