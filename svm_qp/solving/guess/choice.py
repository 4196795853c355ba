"""Which method guesses, by the shape of the problem."""

from svm_qp.certificate import LinearSpace
from svm_qp.kernels.gram import SMALL
from svm_qp.solving.guess.interior import INTERIOR, interior_point
from svm_qp.solving.guess.newton import Newton
from svm_qp.solving.pool import Pool
from svm_qp.solving.refine import snapped
from svm_qp.solving.search import Point, Search
from svm_qp.support.arrays import is_sparse

NEWTON, COORDINATE = "Newton", "coordinate descent"
MOST_INTERIOR_VALUES = 6e7  # The interior-point method keeps a few dense copies of the rows.


def make_guess(search: Search, use_smo: bool, is_final: bool, start: Point | None) -> tuple[str, Point]:
    """A method's name and its guess. If no CVXPY model is to follow, a dual method offers it as the answer."""
    problem, space = search.problem, search.space
    (n, d), has_w = space.rows.shape, isinstance(space, LinearSpace)
    if use_smo or not has_w or n <= SMALL or (not is_sparse(space.rows) and d > min(n / 2, 400)):
        method, (point, is_close) = "SMO", _by_smo(search, is_final, start)
    elif d > min(n / 2, 1000):
        method, (point, is_close) = COORDINATE, _by_coordinates(search, is_final, start)
    else:
        newton = Newton(search, problem, space)
        method, point, is_close = NEWTON, newton.guess(40 + d, start), not newton.crawls

    if is_close or search.over or not (has_w and n * d < MOST_INTERIOR_VALUES and d < min(n, 3000)):
        return method, point
    whole = Pool.whole(problem, space)
    point = interior_point(whole.problem, lambda: search.expired)
    margins = problem.y * (space.rows @ point.w)
    alpha = whole.expand(snapped(point, whole.problem.penalties))
    return INTERIOR, Point(alpha, whole.under_own_b(margins, point.margins), point.w)


def _by_smo(search: Search, is_final: bool, start: Point | None) -> tuple[Point, bool]:
    from svm_qp.solving.guess.smo import SMO  # This loads Numba, which a small problem should never wait for.

    smo = SMO(search, start)
    for point in smo.points():
        if not is_final:
            return point, True
        solution = search.offer(point, "SMO", "on the dual")
        if search.over:
            return point, True
        smo.restart(Point(solution.alpha, solution.margins))
    return smo.point(), smo.violation < 1e-2


def _by_coordinates(search: Search, is_final: bool, start: Point | None) -> tuple[Point, bool]:
    from svm_qp.solving.guess.coordinate import coordinate_descent

    for point, is_close in coordinate_descent(search, start):
        if not is_final or search.offer(point, COORDINATE, "on the dual").certificate.holds:
            return point, is_close
    return point, False
