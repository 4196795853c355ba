"""Solve a problem for ascending values of C, each from the solution before."""

import time
from itertools import groupby

import numpy as np

from svm_qp.certificate import KernelSpace, space_of
from svm_qp.certificate.choice import prefers_monomials
from svm_qp.problem import Problem
from svm_qp.solution import Solution
from svm_qp.solving import routes
from svm_qp.solving.search import Point, Search
from svm_qp.support.threads import cores

BATCH = 32  # solutions whose certificates share one pass over the kernel


def solve_ascending(problems: list[Problem], tol: float, max_time: float | None, progress: bool) -> list[Solution]:
    solutions: list[Solution] = []
    start = time.monotonic()
    with cores.held():
        for _, group in groupby(problems, prefers_monomials):
            waiting = list(group)
            space = space_of(waiting[0])
            while waiting:
                batch = [Search(problem, tol, max_time, progress, space) for problem in waiting[:BATCH]]
                for search in batch:
                    search.start = start
                drafts = _drafts(batch, space, solutions) if isinstance(space, KernelSpace) else []
                for search in batch[: len(drafts) or 1]:
                    with search:
                        solutions.append(_solved(search, drafts.pop(0) if drafts else None, solutions))
                    del waiting[0]
    return solutions


def _solved(search: Search, draft: Point | None, earlier: list[Solution]) -> Solution:
    if search.expired and earlier:
        draft = draft or _start(earlier, search.problem)
    if draft is not None:
        search.offer(draft, "SMO", "on the dual, along a path")
    if search.certified or (search.expired and draft is not None):
        return search.result()
    return routes.solve(search, None, "auto", _start([search.best] if search.best else earlier, search.problem))


def _drafts(batch: list[Search], space: KernelSpace, earlier: list[Solution]) -> list[Point]:
    """SMO's answers for as long as it does not crawl, with the kernel work for their certificates done."""
    from svm_qp.solving.guess.smo import SMO

    points, start = [], _start(earlier, batch[0].problem)
    for search, following in zip(batch, [*batch[1:], batch[-1]], strict=True):
        if search.problem.is_hard:  # It may be infeasible, which the routes find out.
            break
        with search:
            smo = SMO(search, start)
            beta, wish = smo.beta.copy(), smo.wish.copy()
            if next(smo.points(), None) is None:
                break
            smo.spread(np.arange(smo.n), beta, wish)
            points.append(smo.point())
        start = _scaled(points[-1], search.problem, following.problem)
    space.foresee([point.alpha * batch[0].problem.y for point in points])
    return points


def _start(earlier: list[Solution], problem: Problem) -> Point | None:
    if not earlier:
        return None
    last = earlier[-1]
    w = last.w if problem.is_linear else last.monomial_w
    return _scaled(Point(last.alpha, last.margins, w), last.problem, problem)


def _scaled(point: Point, before: Problem, after: Problem) -> Point | None:
    """α in proportion to the new C, which keeps it feasible and scales the scores alike."""
    at_cap = (point.alpha >= before.penalties) & (before.weights > 0)
    if after.is_hard or not at_cap.any():  # C no longer matters
        return point
    ratio = after.C / before.C
    if ratio > 10:
        return None
    return Point(np.where(at_cap, after.penalties, point.alpha * ratio), point.margins * ratio, point.w)
