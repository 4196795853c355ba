"""Which steps a solve takes, and where it goes on if they do not certify."""

import numpy as np

from svm_qp.certificate import LinearSpace
from svm_qp.errors import NotCertifiedError
from svm_qp.kernels.factor import ANY_RANK_ROWS, sample_pivots
from svm_qp.kernels.gram import SMALL
from svm_qp.problem import Problem
from svm_qp.solution import Solution
from svm_qp.solving.contradictions import split_penalties
from svm_qp.solving.guess.choice import COORDINATE, make_guess
from svm_qp.solving.guess.interior import INTERIOR
from svm_qp.solving.pool import Pool
from svm_qp.solving.pooled import clarabel_seconds, solve_pooled
from svm_qp.solving.search import Point, Search
from svm_qp.solving.separability import require_no_contradiction


def solve(search: Search, form: str | None, solver: str, start: Point | None = None) -> Solution:
    """Solve the "primal" or "dual" model. With no form, take the fastest route, which skips CVXPY."""
    problem, space, is_auto = search.problem, search.space, solver == "auto"
    has_w = isinstance(space, LinearSpace)
    if problem.is_hard:
        require_no_contradiction(problem, space)
    if form == "primal" and not has_w and problem.n > ANY_RANK_ROWS:
        sample_pivots(space.gram())

    use_model = form is not None and solver != "SMO"
    if use_model and problem.n <= SMALL:
        pool, steps = Pool.whole(problem, space), []
    else:
        use_model &= not (is_auto and form == "dual" and not has_w)
        method, guess = make_guess(search, solver == "SMO", not use_model, start)
        if search.expired and search.best is None:
            search.offer(guess, method, "stopped early")
        if search.over:
            return search.result()
        pool, steps = Pool.around(problem, space, guess), [f"{method} guess"]
        if use_model and is_auto and has_w and clarabel_seconds(pool) > 0.5:
            if method in ("SMO", COORDINATE):
                return solve(search, None, "auto", guess)
            use_model = False

    if use_model:
        pool = solve_pooled(search, pool, steps, "CLARABEL" if is_auto else solver, form)
        if not is_auto:
            return search.result(f'{solver} did not get there. Try solver="auto", which has other routes.')
        steps.append("CLARABEL not certified")
    if not search.over:
        solve_pooled(search, pool, steps, INTERIOR)
    if not (search.over or problem.is_hard):
        _set_contradictions_aside(search, form if use_model else None)
    return search.result()


def _set_contradictions_aside(search: Search, form: str | None) -> None:
    problem = search.problem
    aside, stays = split_penalties(problem, search.space)
    if not (aside > stays).any():
        return
    lighter = Problem.trusted(problem.X, problem.y, stays, problem.kernel)
    try:
        part = solve(search.aside(lighter), form, "auto")
    except NotCertifiedError as error:
        part = error.solution
    w = next(values for values in (part.w, part.monomial_w, part.beta) if values is not None)
    alpha = np.where(part.mu > 0, part.alpha + aside, problem.penalties)
    search.offer(Point(alpha, part.margins, w), part.solver, f"contradicting rows set aside, {part.route}", part.form)
