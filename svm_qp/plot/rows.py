"""One α, μ and mark for each row, whatever the problem. A regression's row shows its nearer edge of the tube."""

from typing import NamedTuple

import numpy as np

from svm_qp.plot.style import CLASS_STYLES, Entry, class_entries, symbol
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


def side_entries(solution: Solution) -> list[Entry]:
    if isinstance(solution.problem, TwoClassProblem):
        return class_entries(solution.problem)
    if isinstance(solution.problem, TubeProblem):
        return [(symbol(**CLASS_STYLES[-1]), "below f, α*"), (symbol(**CLASS_STYLES[1]), "above f, α")]
    return [(symbol(**CLASS_STYLES[1]), "rows")]
