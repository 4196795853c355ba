"""Solve a problem on Dask. Each pass measures the latest plane's loss on all rows, and brings back the next pool."""

import math
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import NamedTuple

import dask
import numpy as np

from svm_qp.certificate import Certificate
from svm_qp.certificate.all_rows import for_all_rows, loss_of, tilt_of
from svm_qp.certificate.space import Bounded
from svm_qp.errors import NotCertifiedError
from svm_qp.problem import BaseProblem, inputs
from svm_qp.problem.chunked import ChunkedProblem
from svm_qp.problem.chunks import Rows
from svm_qp.reductions.runs import SUM_ERROR, Cut, Runs
from svm_qp.solution import Solution
from svm_qp.solution.chunked import ChunkedSolution
from svm_qp.solving.narrowing import Narrowing, first_cut, pool_rows
from svm_qp.support.arrays import Array
from svm_qp.support.clock import Clock
from svm_qp.support.memory import require_memory
from svm_qp.support.progress import Progress, ProgressBar

MOST_PASSES = 30
POOL_COPIES = 8  # the sample, the means, the drawn rows, the sketch, and what joining and solving them takes
POOL_TOL = 1 / 4  # of tol. The rest is for rows that end on the wrong side of their mean.


class _Pool(NamedTuple):
    solution: Solution
    failure: NotCertifiedError | None  # A solution that misses its tolerance still serves, and its bounds still hold.
    tilt: Array | None  # as in certificate/all_rows.py
    cut: Cut
    runs_by_chunk: list[int]


def solve_in_passes(
    problem: ChunkedProblem,
    solve_pool: Callable[..., Solution],
    tol: float,
    clock: Clock,
    progress: Progress,
) -> ChunkedSolution:
    """`solve_pool` is given a problem in memory, and its `tol`."""
    tol, cut, columns = inputs.read_tol(tol), first_cut(problem._blank), problem.X.shape[1]
    size = 8 * POOL_COPIES * columns * min(pool_rows(columns), problem.n)
    require_memory(size, f"A pool of rows with {columns:,} columns", "Use fewer columns.")
    runs, counts, _ = _one_pass(problem, cut)
    narrowing, gap = Narrowing(cut, runs), math.inf
    with closing(ProgressBar(tol, clock, progress)) as bar:
        for passes in range(2, MOST_PASSES + 1):
            bar.show(f"pass {passes} over the rows", gap)
            pool = _solved(partial(solve_pool, tol=POOL_TOL * tol), cut, runs, counts)
            runs, counts, losses = _one_pass(problem, cut := narrowing.next_cut(pool.solution))
            certificate = for_all_rows(pool.solution, losses, pool.tilt, tol)
            gap = certificate.relative_gap
            is_tight = 2 * certificate.residuals["pooling"] <= tol * abs(certificate.primal)  # No split would help.
            if certificate.holds or (is_tight and pool.tilt is not None) or clock.expired:
                break
    route = f"{passes} passes over the rows, {pool.solution.route}"
    solution = ChunkedSolution(problem, pool.solution, certificate, route, pool.cut, pool.runs_by_chunk)
    if not certificate.holds:
        cause = _cause(pool, certificate, clock)
        raise NotCertifiedError(f"The relative gap over all rows is {gap:.1e}, above tol={tol:g}. {cause}", solution)
    return solution


def _one_pass(problem: ChunkedProblem, cut: Cut) -> tuple[Runs, list[int], list[Bounded]]:
    """All runs, their number in each chunk, and the losses at the cut's latest plane."""
    chunks = problem._chunks
    by_chunk = dask.compute(*chunks.mapped(partial(_on_chunk, cut), range(len(chunks.lengths))))
    counts = [sum(len(runs.counts) for runs, _ in slabs) for slabs in by_chunk]
    runs, losses = zip(*(slab for slabs in by_chunk for slab in slabs), strict=True)
    return Runs.joined(runs), counts, list(losses)


def _on_chunk(cut: Cut, rows: Rows, number: int) -> list[tuple[Runs, Bounded | None]]:
    random = np.random.default_rng([number, len(cut.planes)])
    with np.errstate(all="ignore"):
        return [
            (cut.runs(slab, random), loss_of(cut.blank.on(slab), cut.planes[-1]) if cut.planes else None)
            for _, slab in cut.blank.signed(rows).weighted_slabs()
        ]


def _solved(solve_pool: Callable[[BaseProblem], Solution], cut: Cut, runs: Runs, runs_by_chunk: list[int]) -> _Pool:
    blank, failure, tilt = cut.blank, None, None
    try:
        solution = solve_pool(blank.on(runs.sketch() if cut.is_sketch and cut.planes else runs.means))
    except NotCertifiedError as error:
        solution, failure = error.solution, error
    if not cut.is_sketch:
        sizes = np.append(blank.moments.size, blank.largest_y)
        tilt = tilt_of(solution, runs.counts > 1, runs.remainders, SUM_ERROR, sizes)
    return _Pool(solution, failure, tilt, cut, runs_by_chunk)


def _cause(pool: _Pool, certificate: Certificate, clock: Clock) -> str:
    if pool.failure is not None and not clock.expired:
        return f"The pooled problem did not certify: {pool.failure}"
    if clock.expired:
        cause = f"The time ran out at max_time={clock.max_time:g} s. Allow more time."
    elif certificate.limited_by_rounding and pool.tilt is not None:
        cause = "Rounding in float64 hides a gap this small. Standardize the columns, or allow a larger tol."
    else:
        cause = f"Rows still changed sides after {MOST_PASSES} passes. Allow a larger tol."
    return f"{cause} The latest solution is this error's .solution."
