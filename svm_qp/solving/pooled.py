"""The loop at the centre: solve a pool, refine, certify on all rows, and split the pool if rows disagree."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from svm_qp.models.reading import Reading
from svm_qp.problem import Problem
from svm_qp.solving.condition import Conditioned, is_awkward
from svm_qp.solving.equations import equations_of
from svm_qp.solving.guess.interior import INTERIOR, interior_point
from svm_qp.solving.pool import Pool
from svm_qp.solving.refine import LIFT, SETTLED, refine, snapped
from svm_qp.solving.search import Point, Search
from svm_qp.solving.separability import require_separable
from svm_qp.support.arrays import is_sparse
from svm_qp.support.memory import CVXPY_BYTES, require_memory

MOST_ROUNDS = 60


def clarabel_seconds(pool: Pool) -> float:
    """A rough price for solving a linear pool through CVXPY, from its shape alone."""
    X = pool.problem.X
    return (5 * X.nnz if is_sparse(X) else X.size) * min(X.shape) / 1e8


def tightened(search: Search, pool: Pool) -> Pool:
    """A better guess, from rounds of the interior-point method, which cost a tenth of CVXPY's."""
    scout = search.aside(search.problem)
    pool = solve_pooled(scout, pool, [], INTERIOR)
    if scout.best is None or not scout.certified:
        return pool
    return Pool.around(search.problem, search.space, Point(scout.best.alpha, scout.best.margins))


def require_room(small: Problem) -> None:
    entries = small.X.nnz if is_sparse(small.X) else small.n * min(small.X.shape)
    remedy = 'Use fewer rows, or solve_dual with solver="auto".'
    require_memory(CVXPY_BYTES * entries, f"The CVXPY model on {small.n:,} rows", remedy)


def solve_pooled(search: Search, pool: Pool, steps: list[str], solver: str, form: str | None = None) -> Pool:
    """Offer the pool's solution by a CVXPY solver, or by our interior-point method. Returns the last pool."""
    certified_rounds = 0  # Once certified, a round or two more only tidies rows that barely disagree.
    for round_ in range(MOST_ROUNDS):
        small, reading = pool.problem, None
        if small.is_hard:
            require_separable(pool)
        if form is None:
            raw = interior_point(small, lambda: search.expired)
        elif (reading := _solve_model(search, pool, solver, form)) is not None:
            raw = Point(reading.alpha, reading.margins, reading.w)
        else:
            break

        pooling = [f"pooled to {small.n:,} rows"] if steps and "guess" in steps[0] else []
        route = ", ".join([*steps, *pooling, f"{form} model" if form else "solved without CVXPY"])
        finer = _offer(search, pool, raw, reading, solver, route, form)
        certified_rounds += search.certified
        if finer is None or search.expired or certified_rounds > 2:
            break
        pool = tightened(search, finer) if form and round_ == 0 and not search.certified else finer
    return pool


def _solve_model(search: Search, pool: Pool, solver: str, form: str) -> Reading | None:
    from svm_qp.models import solvers
    from svm_qp.models.dual import DualModel
    from svm_qp.models.primal import PrimalModel

    small = pool.problem
    require_room(small)
    conditioned = Conditioned(small, interior_point(small, lambda: search.expired) if is_awkward(small) else None)
    model = PrimalModel(conditioned.problem) if form == "primal" else DualModel(conditioned.kernelized())
    return conditioned.restore(model.read()) if solvers.run(model.cvxpy, solver, search.seconds_left) else None


def _refinements(small: Problem, raw: Point, tol: float) -> Iterator[tuple[Point, bool]]:
    """Ever more cautious versions of a raw point, and whether each can be trusted to solve the small problem."""
    equations = equations_of(small)
    point, settled = refine(equations, small.y, small.penalties, raw, min(LIFT, tol / 8))
    yield point, settled
    if settled:  # A large C magnifies any rounding that leaves a free row inside its margin.
        yield refine(equations, small.y, small.penalties, point, tol / 8)
    w = None if raw.w is None else raw.w * (1 + tol / 8)
    if w is not None:
        yield Point(point.alpha, raw.margins, w), False
    yield Point(snapped(raw, small.penalties), raw.margins, w), False
    yield Point(raw.alpha, raw.margins, w), True


def _offer(
    search: Search, pool: Pool, raw: Point, reading: Reading | None, solver: str, route: str, form: str | None
) -> Pool | None:
    """Certify the pool's solution on all rows. Returns a finer pool if this one is too coarse."""
    read = None if reading is None else partial(pool.readout, reading)
    for point, settled in _refinements(pool.problem, raw, search.tol):
        solution = search.offer(point._replace(alpha=pool.expand(point.alpha)), solver, route, form, read)
        holds = solution.certificate.holds
        if settled and np.isfinite(solution.margins).all():
            margins = pool.under_own_b(solution.margins, point.margins)
            if finer := pool.split(Point(solution.alpha, margins), 1e-6 if holds else SETTLED):
                return finer
        if holds or search.expired:
            break
    return None
