"""Several boundaries side by side."""

from collections.abc import Iterable, Mapping
from typing import Any

from matplotlib.artist import Artist

from svm_qp.plot.arguments import panels, read_solutions
from svm_qp.plot.boundary import draw, require_drawable
from svm_qp.plot.style import add_legend, legend_below, penalty_of, title_of, verbatim
from svm_qp.solution import Solution
from svm_qp.support.arrays import Array

PANEL_WIDTHS = {1: 6.4, 2: 4.8, 3: 3.6}  # in inches, by the number of columns


def gallery(solutions: Iterable[Solution] | Mapping[Any, Solution], ax: Any = None, *, legend: bool = True) -> Array:
    """Draw one boundary for each solution, under one legend, and return a flat array of Axes.

    Each title gives what differs between the panels: parameters, kernel or both. A dict's keys are used instead.
    """
    found = read_solutions(solutions.values() if isinstance(solutions, Mapping) else solutions)
    for solution in found:
        require_drawable(solution)
    titles = [str(key) for key in solutions] if isinstance(solutions, Mapping) else _titles(found)
    columns = 2 if len(found) == 4 else min(len(found), 3)
    rows, width = -(-len(found) // columns), PANEL_WIDTHS[columns]
    axes = panels(ax, len(found), columns, (width, 0.75 * width + 0.55 + 0.7 * legend / rows))

    handles: dict[str, Artist] = {}
    notes = set()
    for panel, solution, title in zip(axes, found, titles, strict=True):
        entries, note = draw(solution, panel)
        summary = "w = 0: a constant" if solution.is_constant else f"{len(solution.support):,} support vectors"
        panel.set_title(f"{title}\n{summary}", fontsize="medium", **verbatim())
        handles |= {label: handle for handle, label in entries}
        notes.add(note)

    entries = [(handle, label) for label, handle in handles.items()]
    note = notes.pop() if len(notes) == 1 else "a sample of the rows is drawn"
    if legend and ax is None:
        add_legend(axes[0].figure, entries, note, loc="outside lower center", ncols=3)
    elif legend:  # the rest of the figure is the user's, so stay by our own panels
        legend_below(axes[-1], entries, columns=2, note=note)
    return axes


def _titles(solutions: list[Solution]) -> list[str]:
    problems = [solution.problem for solution in solutions]
    same_kernel = all(problem.kernel == problems[0].kernel for problem in problems)
    same_C = len({problem._summary() for problem in problems}) == 1
    if same_kernel == same_C:
        return [title_of(problem) for problem in problems]
    return [penalty_of(problem) if same_kernel else repr(problem.kernel) for problem in problems]
