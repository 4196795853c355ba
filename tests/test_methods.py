"""Each method alone, with no fallback behind it, on every shape of the general form."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from svm_qp.methods import interior
from svm_qp.methods.active_set import active_set
from svm_qp.methods.coordinate import coordinate_descent
from svm_qp.methods.equations import equations_of
from svm_qp.methods.finish import finish_by_pivoting
from svm_qp.methods.homotopy import Homotopy
from svm_qp.methods.interior import interior_guess, interior_point
from svm_qp.methods.method import accept
from svm_qp.methods.newton import newton
from svm_qp.methods.smo import SMO, smo
from svm_qp.problem.pieces import Point
from svm_qp.reductions.pool import Pool
from svm_qp.reductions.subproblem import Subproblem
from svm_qp.support.clock import Clock
from tests.general_form import KERNEL, SHAPES, assessed, example, gap, goal, optimum, space_for

pytestmark = pytest.mark.parametrize("shape", SHAPES)


@pytest.mark.parametrize("kind", ["dense", "sparse", "kernel"])
def test_interior_point(shape, kind):
    pieces, X = example(shape)
    space = space_for(pieces, X, kind)
    point = interior_point(Pool.whole(pieces, space).subproblem, Clock())
    certificate = assessed(pieces, space, point).certificate
    assert certificate.dual == approx(optimum(shape, kind), rel=1e-6) == certificate.primal
    assert pieces.violation(pieces.snapped(point), point.residual).max() < 1e-5


def test_interior_point_from_newtons_guess_takes_fewer_steps(shape, monkeypatch):
    pieces, X = example(shape)
    if not pieces.is_finite.all() or pieces.sums_are_limits:
        pytest.skip("These always start cold.")
    space, steps, fit = space_for(pieces, X, "dense"), [], interior.fitted_offsets
    guess, whole = newton(pieces, space, goal(), None, accept).point, Pool.whole(pieces, space).subproblem
    monkeypatch.setattr(interior, "fitted_offsets", lambda *given: steps.append(1) or fit(*given))
    assert gap(pieces, space, interior_point(whole, Clock(), guess)) < 1e-6
    warm = len(steps)
    interior_point(whole, Clock())
    assert warm < len(steps) - warm


def test_interior_point_as_a_guess(shape):
    pieces, X = example(shape)
    space = space_for(pieces, X, "dense")
    assert gap(pieces, space, interior_guess(pieces, space, goal(), None, accept).point) < 1e-6


@pytest.mark.parametrize("kind", ["dense", "kernel"])
def test_active_set_from_a_rough_point(shape, kind):
    pieces, X = example(shape)
    space = space_for(pieces, X, kind)
    subproblem = Pool.whole(pieces, space).subproblem
    best = interior_point(subproblem, Clock())
    noise = np.random.default_rng(0).normal(size=pieces.n) * abs(best.residual).mean() / 30
    rough = Point(pieces.snapped(best) * 0.97, best.residual + noise, best.w)
    point, has_settled = active_set(subproblem, rough)
    assert gap(pieces, space, rough) > 1e-4 and has_settled and gap(pieces, space, point) < 1e-9
    assert abs(point.residual[pieces.is_free(point.beta)]).max(initial=0) < 1e-10


@pytest.mark.parametrize(("kind", "n"), [("dense", 120), ("kernel", 120), ("kernel", 2500)])
def test_smo(shape, kind, n):
    pieces, X = example(shape, n)
    space = space_for(pieces, X, kind)

    def review(point):
        found = assessed(pieces, space, point)
        exact = pieces.target - found.scores - pieces.give(point.beta)
        return None if gap(pieces, space, point) < 1e-6 else point._replace(residual=exact, offsets=found.offsets)

    point, is_close = smo(pieces, space, goal(), None, review)
    assert is_close and gap(pieces, space, point) < 1e-6


def test_smo_steps_alone_come_close(shape):
    """Without the finish, which could repair a good deal."""
    pieces, X = example(shape, 1500)
    space = space_for(pieces, X, "kernel")
    method = SMO(pieces, space, goal(), None)
    assert method._approach(1e-5) and gap(pieces, space, method.point()) < 3e-3


def test_smos_finish_is_exact(shape):
    pieces, X = example(shape)
    space = space_for(pieces, X, "kernel")
    method = SMO(pieces, space, goal(), None)
    assert method.attempt(0) and gap(pieces, space, method.point()) < 1e-9


def test_smos_finish_by_pivots_is_exact_from_a_rough_point(shape):
    pieces, X = example(shape, 1500)
    space = space_for(pieces, X, "kernel")
    method = SMO(pieces, space, goal(), None)
    assert method._approach(0.1) and gap(pieces, space, method.point()) > 1e-6
    assert finish_by_pivoting(method, 1e-13, 1e-9) and gap(pieces, space, method.point()) < 1e-8


@pytest.mark.parametrize("written_out", [False, True])
@pytest.mark.parametrize("kind", ["dense", "kernel"])
def test_homotopy_from_a_vertex_and_then_to_other_boxes(shape, kind, written_out):
    """At a vertex of the hinge all residuals tie, and under a linear kernel most pieces are dependent."""
    pieces, X = example(shape)
    space = space_for(pieces, X, kind)
    homotopy = Homotopy(pieces, space.gram().matrix(space.place, space.place), pieces.vertex(), 0 * pieces.sums)
    assert homotopy.settle()
    assert assessed(pieces, space, Point(homotopy.beta, None)).certificate.dual == approx(
        optimum(shape, kind), rel=1e-6
    )
    homotopy = Homotopy(pieces, homotopy._K, homotopy.beta, homotopy.offsets, homotopy.is_basic)
    if written_out:
        homotopy.write_out()
    wider = pieces if shape == "squared" else pieces.scaled(3.0)
    heaviest, low, high = abs(homotopy.beta).argmax(), pieces.low.copy(), pieces.high.copy()
    low[heaviest] = high[heaviest] = 0
    for other in (wider, replace(pieces, low=low, high=high)):
        leg = homotopy.follow(other)
        residual = other.target - homotopy._K @ leg.beta - other.give(leg.beta) - other.by_piece(leg.offsets)
        assert leg.share == 1 and other.violation(leg.beta, residual).max() < 1e-9
        assert other.by_group(leg.beta) == approx(other.sums, abs=1e-10)


def test_smos_sweep_alone_gains(shape):
    pieces, X = example(shape, 2500)
    space = space_for(pieces, X, "kernel")
    points = [Point(pieces.vertex(), pieces.target), SMO(pieces, space, goal(), None).point()]
    start, swept, best = (
        assessed(pieces, space, point).certificate.dual
        for point in [*points, smo(pieces, space, goal(), None, accept).point]
    )
    assert best - swept < 0.9 * (best - start)


def test_a_reused_factor_gives_the_step_of_a_new_one(shape):
    pieces, X = example(shape, 300)
    equations, random = equations_of(Subproblem(pieces, KERNEL(X), is_gram=True)), np.random.default_rng(0)
    fewer, diagonal = np.arange(10, 200), np.full(200, 0.1)
    right_sides = random.normal(size=190), random.normal(size=len(pieces.sums)), np.zeros(0)
    expected = equations.factor(fewer, diagonal[10:])(*right_sides)[0]
    equations.factor(np.arange(200), diagonal)
    assert equations.refactor(fewer, diagonal[10:])(*right_sides)[0] == approx(expected, abs=1e-9)


def test_coordinate_descent(shape):
    pieces, X = example(shape)
    X = X - [0, 0, 0, 5] * np.array(pieces.is_balanced)  # It is meant for sparse rows, which have no offset.
    space = space_for(pieces, X, "sparse")
    point, is_close = coordinate_descent(pieces, space, goal(), None, accept)
    assert is_close and gap(pieces, space, point) < 1e-5


@pytest.mark.parametrize(("kind", "n"), [("dense", 600), ("dense", 12_000), ("sparse", 3000)])
def test_newton(shape, kind, n):
    """It only has to find the free pieces, so its w is close and its band small."""
    pieces, X = example(shape, n)
    space = space_for(pieces, X, kind)
    point, is_close = newton(pieces, space, goal(), None, accept)
    best = interior_guess(pieces, space, goal(), None, accept).point
    assert is_close and (
        gap(pieces, space, point) < 1e-9 if shape == "squared" else pieces.is_free(point.beta).sum() < 70
    )
    assert np.linalg.norm(point.w - best.w) < 0.2 * np.linalg.norm(best.w)
    assert np.mean(np.sign(point.residual.round(9)) == np.sign(best.residual.round(9))) > 0.97
