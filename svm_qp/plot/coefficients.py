"""A linear model's weights, by column."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from svm_qp.errors import InvalidProblemError
from svm_qp.plot.arguments import one_axes, require_solution
from svm_qp.plot.style import BLUE, VERMILION, shades_on, title_of
from svm_qp.plot.text import shortened, verbatim, width_of, write
from svm_qp.solution import Solution

LONGEST_NAME = 60  # letters
LETTER = 0.07  # inches


def coefficients(solution: Solution, ax: Axes | None = None, most: Any = 30) -> Axes:
    """Draw a linear model's weights as bars, in order of value. A weight of 0 gets a dot.

    Parameters
    ----------
    solution : Solution
        With the linear kernel.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    most : int, default=30
        The most columns to draw. Those with the largest weights, of either sign, are chosen.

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
    >>> solution = sq.solve_primal(sq.Problem(*sq.datasets.breast_cancer()))
    >>> sq.plot.coefficients(solution, most=10).get_title()
    'Linear(), C = 1: the 10 largest of 30'
    """
    require_solution(solution)
    if not (isinstance(most, int | np.integer) and most > 0):
        raise InvalidProblemError(f"most is {most!r}. Give the number of columns to draw, such as 30.")
    w = solution.coefficients
    shown = w.iloc[np.argsort(-abs(w.to_numpy()), kind="stable")[:most]].sort_values(kind="stable")
    names = [f"column {name}" if solution.problem.columns is None else str(name) for name in shown.index]
    names = [shortened(name, LONGEST_NAME) for name in names]
    ax = one_axes(ax, (5.4 + LETTER * max(map(width_of, names)), 1.8 + 0.22 * len(shown)))
    places, shades = np.arange(len(shown)), shades_on(ax)

    ax.barh(places, shown, color=np.where(shown > 0, VERMILION, BLUE), gid="coefficients")
    ax.axvline(0, color=shades.grey, linewidth=0.8)
    if (shown == 0).any():  # A bar of no length would look like a missing one.
        ax.plot(shown[shown == 0], places[shown == 0], "o", color=shades.ink, markersize=3, gid="zeros")
    ax.set_yticks(places, names, fontsize="small", **verbatim(*names))
    ax.set_ylim(-0.7, len(shown) - 0.3)

    classes = getattr(solution.problem, "classes", None)
    write(
        ax,
        "xlabel",
        "w" if classes is None else f"w: positive towards {shortened(str(classes.tolist()[1]), LONGEST_NAME)}",
    )
    part = f": the {len(shown)} largest of {len(w):,}" if len(shown) < len(w) else ""
    write(ax, "title", title_of(solution.problem) + part)
    return ax
