"""One α, μ and mark for each row, whatever the problem. A regression's row shows its nearer edge of the tube."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from svm_qp.plot.legend import Entry, class_names, symbol
from svm_qp.plot.style import CLASS_STYLES
from svm_qp.problem import TubeProblem, TwoClassProblem
from svm_qp.solution import Solution
from svm_qp.support.arrays import Array


class Rows(NamedTuple):
    side: Array  # ±1, which chooses the mark
    alpha: Array
    mu: Array
    cap: Array
    shortfall: Array


def rows_of(solution: Solution) -> Rows:
    answer, layout = solution._answer, solution.problem._layout
    nearer = (
        np.arange(solution.problem.n),
        (answer.shortfall + 1e-6 * solution._unit * (answer.alpha > 0)).argmax(axis=1),
    )
    arrays = layout.signs, answer.alpha, answer.mu, layout.caps(solution.problem._pieces()), answer.shortfall
    return Rows(*(values[nearer] for values in arrays))  # type: ignore[index]


def draw_by_side(solution: Solution, ax: Axes, x: Array, y: Array, side: Array, **style: Any) -> list[Entry]:
    """A hollow mark at each (x, y), shaped by its side. Gives the legend's entries."""
    problem = solution.problem
    entries: list[Entry] = []
    names = ["below f, α*", "above f, α"] if isinstance(problem, TubeProblem) else ["", "rows"]
    names = class_names(problem) if isinstance(problem, TwoClassProblem) else names
    for (sign, shape), name in zip(CLASS_STYLES.items(), names, strict=True):
        if (chosen := side == sign).any():
            ax.plot(x[chosen], y[chosen], linestyle="none", fillstyle="none", **shape, **style)
            entries.append((symbol(fillstyle="none", **shape), name))
    return entries
