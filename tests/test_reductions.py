"""Each reduction's inverse gives back the original's answer, on every shape of the general form."""

import numpy as np
import pytest
from pytest import approx

from svm_qp.certificate import assess
from svm_qp.methods.active_set import active_set
from svm_qp.methods.interior import interior_point
from svm_qp.problem.pieces import Point
from svm_qp.reductions.aggregate import Aggregation
from svm_qp.reductions.cancel import Cancelled
from svm_qp.reductions.condition import Conditioned, anchored, narrowed
from svm_qp.reductions.pool import Pool
from svm_qp.reductions.subproblem import Subproblem
from svm_qp.support.clock import Clock
from tests.general_form import KERNEL, SHAPES, assessed, example, gap, optimum, space_for

every_shape = pytest.mark.parametrize("shape", SHAPES)


def solved(subproblem):
    return active_set(subproblem, interior_point(subproblem, Clock())).point


def lifted(pool, point):
    """A pool's solution on all the pieces."""
    point = point._replace(beta=pool.expand(point.beta))
    residual = pool.original.target - assessed(pool.original, pool.space, point).scores - pool.original.give(point.beta)
    return point._replace(residual=pool.at_own_offsets(residual, point.residual))


@every_shape
def test_merging_repeats(shape):
    pieces, X = example(shape)
    copies, share = np.append(np.arange(pieces.n), np.arange(50)), np.ones(pieces.n + 50)
    share[:50], share[-50:] = 0.25, 0.75
    repeated = pieces.take(copies)
    repeated = repeated.weighted(share)
    space, everyone = space_for(repeated, X[copies], "dense"), np.arange(repeated.n)
    merged = Aggregation(repeated, everyone, space.identities(everyone))
    point = solved(Subproblem(merged.pieces, merged.rows(space.rows)))
    expanded = point._replace(beta=merged.expand(point.beta))
    assert merged.pieces.n == pieces.n and merged.collapse(expanded.beta) == approx(point.beta)
    assert assessed(repeated, space, expanded).certificate.dual == approx(optimum(shape, "dense"), rel=1e-6)


@every_shape
@pytest.mark.parametrize("kind", ["dense", "sparse", "kernel"])
def test_a_pool_around_the_optimum_is_small_and_tight(shape, kind):
    pieces, X = example(shape, 400)
    space = space_for(pieces, X, kind)
    pool = Pool.around(pieces, space, solved(Pool.whole(pieces, space).subproblem))
    point = lifted(pool, solved(pool.subproblem))
    assert pool.pieces.n < pieces.n * (0.9 if shape == "squared" else 0.5)
    assert gap(pieces, space, point) < 1e-8 and pool.split(point, 1e-7) is None


@every_shape
def test_splitting_mends_a_wrong_pool(shape):
    pieces, X = example(shape, 1500)
    space, random = space_for(pieces, X, "dense"), np.random.default_rng(0)
    pool, gaps = Pool.around(pieces, space, Point(pieces.vertex(), 1 + random.random(pieces.n))), []
    while pool is not None and len(gaps) < 20:
        point = lifted(pool, solved(pool.subproblem))
        pool, gaps = pool.split(point, 1e-9), [*gaps, gap(pieces, space, point)]
    assert gaps[0] > 1e-4 and gaps[-1] < 1e-8


@every_shape
@pytest.mark.parametrize("kind", ["tall", "wide", "gram"])
def test_conditioning(shape, kind):
    pieces, X = example(shape)
    wide = X @ np.linalg.qr(np.random.default_rng(0).normal(size=(300, 4)))[0].T
    rows = {"tall": X, "wide": wide, "gram": KERNEL(X)}[kind]
    original = Subproblem(pieces.scaled(1e-4), 100 * rows * (100 if kind == "gram" else 1), kind == "gram")
    best = solved(original)
    conditioned = Conditioned(original, best.beta)
    small = solved(conditioned.subproblem)
    scores = conditioned.subproblem.pieces.target - small.residual - conditioned.subproblem.pieces.give(small.beta)
    offsets = pieces.by_group(scores - conditioned.subproblem.rows @ small.w) / pieces.by_group(np.ones(pieces.n))
    beta, w, offsets = conditioned.restore(small.beta, small.w, offsets)
    restored = (original.rows @ beta if w is None else original.rows @ w) + pieces.by_piece(offsets)
    assert conditioned.unit < 1e-3 and restored == approx(scores, abs=1e-6)
    assert pieces.target @ beta == approx(pieces.target @ best.beta, rel=1e-6)
    assert (
        np.ptp(restored + best.residual + original.pieces.give(best.beta) - pieces.target) < 1e-5
        or len(pieces.sums) > 1
    )


def test_a_cap_far_above_every_beta_changes_nothing():
    pieces, X = example("hard margin")
    soft = Subproblem(pieces.capped(1e12), X)
    conditioned = Conditioned(soft, solved(soft).beta)
    small = solved(conditioned.subproblem)
    assert conditioned.subproblem.pieces.span.max() < 100 and conditioned.capped.span.max() < 1e3
    assert conditioned.restore(small.beta, small.w, np.zeros(1))[0] == approx(solved(Subproblem(pieces, X)).beta)


def test_anchoring_and_narrowing_keep_the_geometry():
    X = np.random.default_rng(0).normal(size=(6, 40)) + 3
    K, beta = X @ X.T, np.array([1, -2, 3, 0.5, -0.5, -2])
    rows, basis = narrowed(X)
    assert rows.shape == (6, 6) and rows @ basis.T == approx(X)
    products = anchored(moved := K.copy())
    assert moved.diagonal().min() == 0 and moved @ beta + products @ beta == approx(K @ beta)


def test_cancelling_opposite_pieces():
    pieces, X = example("hard margin")
    both = pieces.capped(1e12).take(np.append(np.arange(pieces.n), [0, 1]))
    both.target[-2:], both.low[-2:], both.high[-2:] = -both.target[:2], -both.high[:2], -both.low[:2]
    space = space_for(both, np.vstack([X, X[:2]]), "kernel")
    cancelled = Cancelled(both, space)
    point = solved(Pool.whole(cancelled.pieces, space).subproblem)
    assert cancelled.pieces.span[[0, 1, -2, -1]].max() < 1e8 and (cancelled.pieces.span[2:-2] == 1e12).all()
    found = assess(both, space, cancelled.expand(point.beta), point.beta, None, 1e-6).certificate
    assert found.holds and found.dual > 3.9e12


def test_the_two_sides_of_a_tube_do_not_cancel():
    pieces, X = example("regression")
    assert not Cancelled(pieces.scaled(1e12), space_for(pieces, X, "kernel")).taken_out.any()
