import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import svm_qp as sq
from svm_qp.certificate import assess, space_of
from svm_qp.certificate.offsets import best_offsets
from svm_qp.certificate.products import exact_sum, split_product
from svm_qp.methods.interior import interior_point
from svm_qp.reductions.pool import Pool
from svm_qp.support.clock import Clock
from tests.conftest import clouds
from tests.exact import exact_bounds
from tests.general_form import SHAPES, example, optimum, space_for

numbers = st.floats(-1e200, 1e200) | st.floats(-3, 3)


@given(arrays(float, 8, elements=numbers), arrays(float, 3, elements=numbers), numbers, st.sampled_from([0.1, np.inf]))
def test_weak_duality_for_any_numbers(alpha, w, b, C):
    problem = sq.Problem(*clouds(8, shift=2), C)
    optimum, certificate = sq.solve_dual(problem).certificate, sq.certify(problem, alpha=alpha, b=b, w=w)
    assert certificate.primal >= optimum.dual and certificate.dual <= optimum.primal
    kernelized = sq.certify(sq.Problem(*clouds(8), C, sq.RBF(1)), alpha=alpha, b=b)
    assert kernelized.primal >= kernelized.dual


@pytest.mark.parametrize("seed", range(60))
def test_bounds_enclose_those_of_rational_arithmetic(seed):
    """At the optimum, where a bound with no allowance for rounding would be on the wrong side half the time."""
    random = np.random.default_rng(seed)
    X, y = clouds(12, seed=seed, shift=3 * (seed % 2))
    X = X * 10.0 ** random.integers(-3, 5, 3) + [0, 0, 10.0 ** random.integers(0, 9)]
    problem = sq.Problem(X, y, 10.0 ** random.integers(-6, 10))
    solution = sq.solve_primal(problem)
    primal, dual = exact_bounds(problem, solution.alpha, solution.b, solution.w)
    again = sq.certify(problem, alpha=solution.alpha, b=solution.b, w=solution.w)
    for certificate in (solution.certificate, again):
        assert Fraction(certificate.dual) <= dual <= primal <= Fraction(certificate.primal) and certificate.holds


@pytest.mark.parametrize("C", [1e-3, 1, 1e5, 1e7])
@pytest.mark.parametrize("kernel", [sq.Polynomial(2, 0.3, 1), sq.RBF(0.2), sq.RBF(1e-6), sq.Laplacian(0.1)], ids=repr)
def test_kernel_bounds_enclose_the_exact_ones(kernel, C):
    s = sq.solve_dual(sq.Problem(*clouds(25, 2), C, kernel), tol=1e-6 if np.finfo(np.longdouble).bits > 64 else 1e-4)
    number = Fraction if isinstance(kernel, sq.Polynomial) and s.monomial_w is None else Decimal
    primal, dual = exact_bounds(s.problem, s.alpha, s.b, None, s.beta, s.monomial_w, number)
    assert number(s.certificate.dual) <= dual and primal <= number(s.certificate.primal)


@pytest.mark.parametrize("C", [1, np.inf])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda s: {"alpha": s.alpha * 1.05},
        lambda s: {"alpha": s.alpha - (s.alpha == 0)},
        lambda s: {"b": s.b + 0.02},
        lambda s: {"w": s.w * 1.02},
        lambda s: {"w": s.w / 2, "b": s.b / 2},
    ],
)
def test_spoiled_numbers_fail(spoil, C):
    solution = sq.solve_primal(sq.Problem(*clouds(shift=0.6 if C == 1 else 2), C))
    own = {"alpha": solution.alpha, "b": solution.b, "w": solution.w}
    assert sq.certify(solution.problem, **own).holds
    spoiled = sq.certify(solution.problem, **own | spoil(solution))
    assert spoiled.relative_gap > 1e-5 and "NOT proved" in str(spoiled)


@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF(0.5)], ids=repr)
def test_alpha_alone_is_enough(kernel):
    solution = sq.solve_dual(sq.Problem(*clouds(), kernel=kernel))
    assert sq.certify(solution.problem, alpha=solution.alpha).relative_gap < 1e-9


def test_a_gap_below_rounding_is_not_claimed():
    with pytest.raises(sq.NotCertifiedError, match=r"[Rr]ounding") as caught:
        sq.solve_dual(sq.Problem(*clouds()), tol=1e-17)
    assert caught.value.solution.certificate.limited_by_rounding


@pytest.mark.parametrize(
    "numbers",
    [{"alpha": [1, 2]}, {"alpha": [np.nan] * 60}, {"alpha": [0] * 60, "w": [1]}, {"alpha": [0] * 60, "b": np.inf}],
)
def test_malformed_numbers_are_refused(numbers):
    with pytest.raises(sq.InvalidProblemError):
        sq.certify(sq.Problem(*clouds()), **numbers)


@pytest.mark.parametrize("kind", ["dense", "kernel"])
@pytest.mark.parametrize("shape", SHAPES)
def test_weak_duality_on_every_shape_of_the_general_form(shape, kind):
    (pieces, X), random = example(shape), np.random.default_rng(0)
    space, best = space_for(pieces, X, kind), optimum(shape, kind)
    near = interior_point(Pool.whole(pieces, space).subproblem, Clock()).beta
    for size in (1, 1e-2, 1e-5):
        for beta in (near + size * random.normal(size=pieces.n), near * (1 - size), near * (1 + size)):
            for offsets in (None, random.normal(size=len(pieces.sums))):
                certificate = assess(pieces, space, beta, None, offsets, 1e-6).certificate
                assert -np.inf < certificate.dual <= best + 1e-7 * abs(
                    best
                ) and certificate.primal >= best - 1e-7 * abs(best)


@pytest.mark.parametrize("n", [300, 50_000])
@pytest.mark.parametrize("shape", ["hinge", "quantile", "one class", "two groups"])
def test_the_best_offsets_cost_least(shape, n):
    pieces, X = example(shape, n)
    kinks = pieces.target - X[:, 0] * np.where(np.arange(n) % 12 == 0, 3, 1)

    def cost(offsets):
        residual = kinks - pieces.by_piece(offsets)
        return pieces.sums @ offsets + np.maximum(pieces.high * residual, pieces.low * residual).sum()

    low, high = best_offsets(pieces, kinks)
    assert cost(low) == pytest.approx(cost(high), rel=1e-12) and cost(low - 1e-3) > cost(low) < cost(high + 1e-3)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_split_product_is_within_its_error_of_the_exact_one(store):
    random, exact = np.random.default_rng(0), np.frompyfunc(Fraction, 1, 1)
    X, beta = random.normal(size=(500, 3)) * [1e-5, 1, 1e9], random.normal(size=500)
    beta -= np.linalg.qr(X)[0] @ (beta @ np.linalg.qr(X)[0])
    parts = [(rows, store(X[rows])) for rows in np.array_split(np.arange(500), 3)]
    (value, error), size = split_product(parts, beta, 3)
    assert (abs(exact(value) - exact(beta) @ exact(X)) <= error + 2.0**-53 * abs(value)).all() and (
        error < 1e-16 * size
    ).all()


@pytest.mark.parametrize("spread", [0, 5, 100])
def test_an_exact_sum_is_fsums(spread):
    random = np.random.default_rng(spread)
    values = random.normal(size=5000) * 10 ** random.uniform(-spread, spread, 5000)
    assert exact_sum(values, -math.fsum(values)) == math.fsum([*values, -math.fsum(values)]) != 0


@pytest.mark.parametrize("far", [3, 15])
def test_one_far_row_leaves_the_rounding_bound_tight_and_true(far):
    X, y = clouds(600)
    X[:2] = far + X[:2] / 100
    solution = sq.solve_dual(sq.Problem(X, y, 10, sq.RBF(1)))
    space = space_of(solution.problem)
    found, exact = space.evaluate(solution.beta).scores, space.evaluate(solution.beta, np.arange(600)).scores
    assert (abs(found.value - exact.value) <= found.error + exact.error).all()
    assert np.median(found.error) < 3e-13 * abs(solution.beta).sum()
