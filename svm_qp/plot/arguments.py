"""Check what a plot is given, and make the Axes that it was not given."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.layout_engine import ConstrainedLayoutEngine

from svm_qp.errors import InvalidProblemError
from svm_qp.problem.problem import refuse_chunked
from svm_qp.solution import Solution
from svm_qp.support.arrays import Array


def require_solution(solution: object) -> None:
    refuse_chunked(solution)
    if not isinstance(solution, Solution):
        raise InvalidProblemError(
            f"This plot takes a Solution, not {type(solution).__name__}. Pass the result of solve_primal or solve_dual."
        )


def read_solutions(solutions: object) -> list[Solution]:
    found = list(solutions) if isinstance(solutions, Iterable) else []
    if not found or not all(isinstance(solution, Solution) for solution in found):
        raise InvalidProblemError(
            "This plot takes one or more solutions. Pass path(problem, Cs), or a list of results of solve_dual."
        )
    return found


def one_axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    if ax is None:
        return panels(None, 1, 1, size)[0]
    if not isinstance(ax, Axes):
        raise InvalidProblemError(f"ax is of type {type(ax).__name__}. Give one matplotlib Axes, or leave it out.")
    return ax


def panels(ax: Any, count: int, columns: int, size: tuple[float, float]) -> Array:
    """A flat array of `count` Axes: the given ones, or a new grid whose cells have this size in inches."""
    if ax is not None:
        given = np.ravel(ax)
        if len(given) != count or not all(isinstance(panel, Axes) for panel in given):
            raise InvalidProblemError(
                f"This plot has {count} panels. Give ax as {count} Axes, such as plt.subplots(1, {count})[1], "
                "or leave it out."
            )
        return given
    from matplotlib import pyplot  # not at the top, so that drawing on your own Figure needs no backend

    rows = -(-count // columns)
    layout = ConstrainedLayoutEngine(compress=True, h_pad=0.08)
    figure = pyplot.figure(figsize=(size[0] * columns, size[1] * rows), layout=layout)
    return np.array([figure.add_subplot(rows, columns, place + 1) for place in range(count)])
