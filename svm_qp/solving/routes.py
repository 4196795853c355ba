"""Which steps a solve takes, and where it goes on if they do not certify."""

import numpy as np

from svm_qp.certificate import LinearSpace
from svm_qp.errors import NotCertifiedError
from svm_qp.kernels.factor import ANY_RANK_ROWS, sample_pivots
from svm_qp.kernels.gram import SMALL
from svm_qp.problem import Problem
from svm_qp.solution import Solution
from svm_qp.solving.contradictions import split_penalties
from svm_qp.solving.guess.newton import Newton
from svm_qp.solving.pool import Pool
from svm_qp.solving.pooled import INTERIOR, is_light, solve_pooled
from svm_qp.solving.search import Point, Search
from svm_qp.solving.separability import require_no_contradiction
from svm_qp.support.arrays import is_sparse

NEWTON, COORDINATE = "Newton", "coordinate descent"


def solve(search: Search, form: str | None, solver: str, start: Point | None = None) -> Solution:
    """Solve the "primal" or "dual" model. With no form, take the fastest route, which skips CVXPY."""
    problem, space, is_auto = search.problem, search.space, solver == "auto"
    has_w = isinstance(space, LinearSpace)
    if problem.is_hard:
        require_no_contradiction(problem, space)
    if form == "primal" and not has_w and problem.n > ANY_RANK_ROWS:
        sample_pivots(space.gram())

    if form is not None and solver != "SMO" and problem.n <= SMALL:
        pool, steps = Pool.whole(problem, space), []
    else:
        method = "SMO" if solver == "SMO" else _guesser(search)
        is_final = solver == "SMO" or form is None or (is_auto and form == "dual" and not has_w)
        guess = _guess(search, method, is_final, start)
        if search.expired and search.best is None:
            search.offer(guess, method, "stopped early")
        if search.over:
            return search.result()
        most = 1000 + 4 * space.rows.shape[1] if method == NEWTON else 4000
        pool, steps = Pool.around(problem, space, guess, most), [f"{method} guess"]
        if is_final:
            return _finish(search, pool, steps, form)
        if is_auto and has_w and not is_light(pool):
            return solve(search, None, "auto") if method == COORDINATE else _finish(search, pool, steps, None)

    if form is not None:
        pool = solve_pooled(search, pool, steps, "CLARABEL" if is_auto else solver, form)
        if not is_auto:
            return search.result(f'{solver} did not get there. Try solver="auto", which has other routes.')
        steps.append("CLARABEL not certified")
    return _finish(search, pool, steps, form)


def _finish(search: Search, pool: Pool, steps: list[str], form: str | None) -> Solution:
    if not search.over:
        solve_pooled(search, pool, steps, INTERIOR)
    if not (search.over or search.problem.is_hard):
        _set_contradictions_aside(search, form)
    return search.result()


def _set_contradictions_aside(search: Search, form: str | None) -> None:
    problem = search.problem
    aside, stays = split_penalties(problem, search.space)
    if not (aside > stays).any():
        return
    lighter = Problem.trusted(problem.X, problem.y, stays, problem.kernel)
    try:
        part = solve(Search(lighter, search.tol, max(search.seconds_left, 1e-3), False, search.space), form, "auto")
    except NotCertifiedError as error:
        part = error.solution
    w = next(values for values in (part.w, part.monomial_w, part.beta) if values is not None)
    alpha = np.where(part.mu > 0, part.alpha + aside, problem.penalties)
    search.offer(Point(alpha, part.margins, w), part.solver, f"contradicting rows set aside, {part.route}", part.form)


def _guesser(search: Search) -> str:
    if not isinstance(search.space, LinearSpace):
        return "SMO"
    n, d = search.space.rows.shape
    if is_sparse(search.space.rows):
        return NEWTON if d <= min(n / 2, 1000) else COORDINATE
    return NEWTON if d <= min(n / 2, 4000) and n > SMALL else "SMO"


def _guess(search: Search, method: str, is_final: bool, start: Point | None) -> Point:
    """The method's guess. If no CVXPY model is to follow, it is pushed on and offered as the answer."""
    if method == NEWTON:
        return Newton(search, search.problem, search.space).guess(60 + 3 * search.space.rows.shape[1] // 2, start)

    # These two load Numba, which a small problem should never wait for.
    from svm_qp.solving.guess.coordinate import coordinate_descent
    from svm_qp.solving.guess.smo import SMO

    if method == COORDINATE:
        for point in coordinate_descent(search, start):
            if not is_final or search.offer(point, COORDINATE, "on the dual").certificate.holds:
                break
        return point

    smo = SMO(search, start)
    if not is_final:
        smo.approach(1e-5)
        return smo.point()
    for point in smo.points():
        solution = search.offer(point, "SMO", "on the dual")
        if search.over:
            return point
        smo.restart(Point(solution.alpha, solution.margins))
    return smo.point()
