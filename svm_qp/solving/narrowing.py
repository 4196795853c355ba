"""Which rows of a problem on Dask the next pass keeps apart. A sample of them all tells what a choice would keep.

A sketch of m rows that stands for N settles the side of all but some N·√(columns / m) of them (Portnoy and Koenker,
1997). So each pass narrows the open rows by that share, until they fit in a pool one by one.
From then on the pools are means, and each solution that fails splits them further (Park and Klabjan, 2016).
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from svm_qp.problem.chunked import Blank
from svm_qp.reductions.pool import FREE_RESIDUAL
from svm_qp.reductions.runs import FAR, OPEN, TIED, Cut, Plane, Runs
from svm_qp.support.arrays import Array

POOL_VALUES, MOST_POOL_ROWS, ROWS_PER_COLUMN = 1.5e7, 400_000, 150
SAFETY = 6  # times that share, since the error in a score is only about so large
STRAYS = 1 / 50  # of the open rows. If more far ones than this changed sides, the band was too narrow.
MOST_REPEATS = 2  # of a sketch, with a wider band
TIEBREAK_STEPS = 12


def pool_rows(columns: int) -> int:
    return max(min(int(POOL_VALUES / columns), MOST_POOL_ROWS), ROWS_PER_COLUMN * columns)


def first_cut(blank: Blank) -> Cut:
    rows = pool_rows(len(blank.moments.mean))
    return Cut(blank, is_sketch=True, open_run=1 / rows) if blank.counts.sum() > rows else Cut(blank)


class Narrowing:
    def __init__(self, cut: Cut, sample: Runs):
        """From the first cut, and its runs."""
        self.cut, self._sample, self._open = cut, sample, float(sample.counts.sum())
        self._columns, self._repeats = sample.drawn.X.shape[1], 0
        self._room, self._tie = pool_rows(self._columns), FREE_RESIDUAL * cut.blank.on(sample.drawn)._pieces().unit

    def next_cut(self, pooled: Any) -> Cut:
        """After the solution of the latest cut's pool."""
        before, plane = self.cut, Plane(pooled.w, pooled.b)
        cut = replace(before, planes=(*before.planes, plane), tie=self._tie)
        if before.is_sketch and self._repeats < MOST_REPEATS and self._has_strayed(plane):
            self._repeats += 1
        elif before.is_sketch:
            self._open = max(self._open * min(SAFETY * math.sqrt(self._columns / self._room), 1 / 2), self._room / 2)
            cut = Cut(before.blank, (plane,), is_sketch=self._open > self._room, tie=self._tie)
            cut = replace(cut, radius=self._radius(cut))

        zone = cut.placed(self._sample.drawn).zone
        open_run, tied_run = self._run(zone == OPEN, self._room), self._run(zone == TIED, self._room)
        tiebreak = (cut.tiebreak or _tiebreak(pooled, self._tie)) if tied_run else None
        is_sketch = cut.is_sketch and open_run > 0
        self.cut = replace(cut, is_sketch=is_sketch, open_run=open_run, tied_run=tied_run, tiebreak=tiebreak)
        return self.cut

    def _radius(self, cut: Cut) -> float:
        """Within which so many rows are open, besides the tied ones."""
        zone, _, distance, _ = cut.placed(self._sample.drawn)
        order = np.argsort(distance)
        reached = np.cumsum((self._sample.counts * (zone != TIED))[order])
        return float(np.append(distance[order], np.inf)[np.searchsorted(reached, self._open, "right")])

    def _has_strayed(self, plane: Plane) -> bool:
        rows, counts = self._sample.drawn, self._sample.counts
        is_far = self.cut.placed(rows).zone == FAR
        is_far_still = replace(self.cut, planes=(*self.cut.planes, plane), radius=0.0).placed(rows).zone == FAR
        return bool(counts @ (is_far & ~is_far_still) > STRAYS * (counts @ ~is_far))

    def _run(self, is_chosen: Array, room: float) -> float:
        """The importance of a run, so that these rows of the sample fit. It is 0 if they fit one by one."""
        return float(self._sample.importance @ is_chosen) / room if self._sample.counts @ is_chosen > room else 0.0


def _tiebreak(pooled: Any, tie: float) -> Plane | None:
    """Where most rows lie on the margin, as at w = 0, only their β's tell them apart. A logistic fit to how full the
    boxes are meets the same sums Σβx, so runs along it can hold an optimal β."""
    problem, answer = pooled.problem, pooled._answer
    tied = np.flatnonzero((abs(answer.shortfall) < tie).any(axis=1))
    if len(tied) < 2:
        return None
    is_tied, signs = abs(answer.shortfall[tied]) < tie, problem._signs[tied]
    alpha, mu, X = answer.alpha[tied] * is_tied, answer.mu[tied] * is_tied, problem.X[tied]
    spans, above_low = (alpha + mu).sum(axis=1), np.where(signs > 0, alpha, mu).sum(axis=1)
    scale = np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    A, v = np.column_stack([(X - X.mean(axis=0)) / scale, np.ones(len(X))]), np.zeros(X.shape[1] + 1)
    for _ in range(TIEBREAK_STEPS):
        fill = expit(A @ v)
        hessian = (A.T * (spans * fill * (1 - fill))) @ A + 1e-6 * spans.sum() * np.eye(len(v))
        v += np.linalg.solve(hessian, (above_low - spans * fill) @ A)
    return Plane(v[:-1] / scale, 0.0)
