"""The best b for a given w."""

import numpy as np

from svm_qp.problem import Problem
from svm_qp.support.arrays import EPS, Array


def best_intercepts(problem: Problem, on_margin: Array) -> tuple[float, float]:
    """The range of b with the least penalty, where b = on_marginᵢ would put row i on its margin.

    The penalty is piecewise linear in b. Its slope starts at −Σ Cᵢ over the positive rows, and rises by Cᵢ
    at each on_marginᵢ, so the best b is a weighted quantile. A slope of zero makes it a range.
    """
    y, weights = problem.y, problem.weights
    if not weights.all():
        y, on_margin, weights = y[weights > 0], on_margin[weights > 0], weights[weights > 0]
    if problem.is_hard:
        return on_margin[y > 0].max(), on_margin[y < 0].min()
    order = np.argsort(on_margin.astype(np.float64, copy=False))
    signed = (weights * y)[order]
    # Summed from both ends, so that heavy rows that cost nothing do not round the light ones away.
    rising = np.cumsum(np.maximum(-signed, 0))
    falling = np.append(np.cumsum(np.maximum(signed, 0)[:0:-1])[::-1], 0)
    slack = 8 * EPS * np.sqrt(len(order))
    first, last = np.argmax(rising * (1 + slack) >= falling), np.argmax(rising * (1 - slack) > falling)
    return on_margin[order[first]], on_margin[order[last]]
