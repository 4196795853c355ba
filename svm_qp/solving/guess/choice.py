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
    (n, d), has_w = search.space.rows.shape, isinstance(search.space, LinearSpace)
    sparse = is_sparse(search.space.rows)
    methods = {
        "SMO": use_smo or not has_w or n <= SMALL or (not sparse and d > min(n / 2, 400)),
        COORDINATE: has_w and sparse and d > min(n / 2, 1000),
        NEWTON: has_w and n > SMALL and d <= min(n / 2, 3000),
        INTERIOR: has_w and d < min(n, 3000) and (sparse or n * d < MOST_INTERIOR_VALUES),
    }
    guessers = {"SMO": _by_smo, COORDINATE: _by_coordinates, NEWTON: _by_newton, INTERIOR: _by_interior_point}
    for method in (method for method, suits in methods.items() if suits):  # Each takes over if the last crawls.
        point, is_close = guessers[method](search, is_final, start)
        if is_close or search.over:
            break
    return method, point


def _by_newton(search: Search, is_final: bool, start: Point | None) -> tuple[Point, bool]:
    newton = Newton(search, search.problem, search.space)
    return newton.guess(40 + search.space.rows.shape[1], start), not newton.crawls


def _by_interior_point(search: Search, is_final: bool, start: Point | None) -> tuple[Point, bool]:
    whole = Pool.whole(search.problem, search.space)
    point = interior_point(whole.problem, lambda: search.expired)
    margins = whole.under_own_b(search.problem.y * (search.space.rows @ point.w), point.margins)
    return Point(whole.expand(snapped(point, whole.problem.penalties)), margins, point.w), True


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
