"""The picture of a solution: a classifier's margins, a one-class model's level set, or a regression's tube."""

from matplotlib.axes import Axes

from svm_qp.plot.arguments import one_axes, require_solution
from svm_qp.plot.legend import Entry, legend_below, room_for_names
from svm_qp.plot.level_set import draw_level_set
from svm_qp.plot.margins import draw_margins
from svm_qp.plot.plane import require_plane
from svm_qp.plot.style import title_of
from svm_qp.plot.text import write
from svm_qp.plot.tube import draw_tube
from svm_qp.solution import Solution
from svm_qp.solution.kinds import OneClassSolution, RegressionSolution


def boundary(solution: Solution, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """Draw a solution among its rows, with a ring around each support vector.

    - For two classes: the boundary f = 0, the edges f = ±1, and the rows, shaped by class and filled by deviation. With
      the linear kernel, each slack is a segment from its row to that row's own edge.
    - For one class: the boundary, the inliers and the outliers.
    - For a regression: f, its tube and the slacks, over X if it has one column, and otherwise over f itself.

    Parameters
    ----------
    solution : Solution
        Unless it is a regression, X must have two columns of numbers, and the kernel must not be `Precomputed`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    legend : bool, default=True
        Whether to add a legend below.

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
    >>> sq.plot.boundary(solution).get_title()
    'Linear(), C = 1'
    """
    require_drawable(solution)
    ax = one_axes(ax, (6.4, 5.2 + room_for_names(solution.problem)))
    entries, note = draw(solution, ax)
    constant = f"\nw = 0, so f = {round(solution.b, 9) + 0:.3g} everywhere" if solution.is_constant else ""
    write(ax, "title", title_of(solution.problem) + constant)
    if legend:
        legend_below(ax, entries, note=note)
    return ax


def require_drawable(solution: Solution) -> None:
    require_solution(solution)
    if not isinstance(solution, RegressionSolution):
        require_plane(solution)


def draw(solution: Solution, ax: Axes) -> tuple[list[Entry], str]:
    """Draw everything but the title and the legend, and return the legend's entries and note."""
    if isinstance(solution, RegressionSolution):
        return draw_tube(solution, ax)
    return (draw_level_set if isinstance(solution, OneClassSolution) else draw_margins)(solution, ax)
