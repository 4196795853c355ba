"""Dual coordinate descent, for the linear kernel on wide sparse rows. A step touches one row's stored values."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from svm_qp.solving.guess.loops import descend
from svm_qp.solving.search import Point, Search
from svm_qp.support.arrays import squared_norms

MOST_PASSES = 3000  # over all rows, or the same work on fewer


def coordinate_descent(search: Search, start: Point | None) -> Iterator[tuple[Point, bool]]:
    """Points with an estimated gap below tol, then ever smaller. False marks one at which the work ran out."""
    X, y, caps = search.space.rows, search.problem.y, search.problem.penalties
    lengths, alpha, v = squared_norms(X), np.zeros(len(y)), np.zeros(X.shape[1] + 2)
    if start is not None:
        alpha = start.alpha.copy()
        v[:-2] = (alpha * y) @ X
        v[-2] = np.mean(y * start.margins - X @ v[:-2])
    stiffness, goal = 0.1 * np.median(lengths[lengths > 0]) if lengths.any() else 1.0, search.tol / 2
    rows, work = np.flatnonzero(caps), 0
    for round_ in count():
        sweeps = min(max(2 * len(y) // max(len(rows), 1), 2), 5 + 5 * round_, 100)
        descend(X.data, X.indices, X.indptr, rows, y, caps, lengths, alpha, v, stiffness, sweeps, round_)
        work += sweeps * len(rows) + len(y)

        beyond = y * (X @ v[:-2] + v[-2]) - 1
        pull = np.maximum(np.where(alpha > 0, beyond, 0), np.where(alpha < caps, -beyond, 0))
        charge = np.where(beyond > 0, alpha, np.minimum(caps - alpha, 1e3 * alpha.max()))
        gap = (charge @ pull + 4 * abs(v[-1])) / (alpha.sum() - v[:-2] @ v[:-2] / 2)
        search.report("coordinate descent", abs(gap))
        patience = 1 if len(rows) < 3000 else 30  # No other method could hold that many undecided rows.
        spent = work > patience * MOST_PASSES * len(y) or search.expired
        if 0 <= gap < goal or spent:
            yield Point(alpha.copy(), beyond + 1, v[:-2].copy()), not spent
            goal /= 10
            if spent or goal < search.tol * 1e-5:
                return
        rows = np.flatnonzero((caps > 0) & ((pull > 0) | (abs(beyond) < min(pull.max(), 0.1))))
