"""Gram matrices and kernel functions that users bring: which are convex, and what is certified of them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from scipy.spatial.distance import cdist

import svm_qp as sq
from tests.conftest import clouds
from tests.exact import is_truly_certified


def given(K, y, C=1.0):
    return sq.Problem(K, y, C, sq.Precomputed())


@pytest.mark.parametrize("n", [200, 1500])
def test_a_float32_matrix_is_shifted_and_its_certificates_overlap(n):
    X, y = clouds(n, 2)
    K = sq.RBF(2.0**-15)(X).astype(np.float32)
    problem = given(K, y, 2.0**15)
    assert np.array_equal(problem.X - K, np.diag(problem.diagonal_shift)) and 0 < problem.diagonal_shift.max() < 1e-5
    centred = problem.X - problem.X.mean(axis=0) - problem.X.mean(axis=1)[:, None] + problem.X.mean()
    assert np.linalg.eigvalsh(centred)[0] > -1e-12
    both = [sq.solve_dual(problem, solver) for solver in ("CLARABEL", "SMO")]
    assert max(s.certificate.dual for s in both) <= min(s.certificate.primal for s in both)
    assert f"{problem.diagonal_shift.max():.1e} is added to the diagonal" in str(both[0])


def test_a_definite_matrix_is_left_alone():
    X, y = clouds(1200, 30)
    for n in (100, 1200):
        assert given(sq.RBF(0.1)(X[:n]), y[:n]).diagonal_shift is None


def test_a_function_that_rounds_is_shifted_too():
    X, y = clouds(60, 2)
    X[-5:] = X[:5]
    problem = sq.Problem(X, y, 1000, sq.Custom(lambda A, B: np.exp(-cdist(A, B, "sqeuclidean") / 30).astype("f4")))
    assert problem.diagonal_shift.min() > 1e-8
    assert is_truly_certified(sq.solve_dual(problem)) and is_truly_certified(sq.solve_primal(problem))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, "function"])
def test_one_bad_pair_among_thousands_of_rows_is_found(store):
    X, y = clouds(4100, 30)
    K = sq.RBF(1.0)(X)
    K[7, 4000] = K[4000, 7] = 1.01
    with pytest.raises(sq.InvalidProblemError, match="indefinite"):
        if store == "function":
            rows = np.arange(4100.0)[:, None]
            sq.Problem(rows, y, kernel=sq.Custom(lambda A, B: K[A.astype(int), B.astype(int).T]))
        else:
            given(store(K * (K > 1e-6)), y)


@pytest.mark.parametrize("level", [0, 1e6, 1e7, 1e14])
def test_a_level_hides_nothing(level):
    random = np.random.default_rng(0)
    Z, noise = random.integers(-3, 4, (200, 3)), random.integers(-2, 3, (200, 200))
    with pytest.raises(sq.InvalidProblemError, match="indefinite"):
        given(Z @ Z.T + noise + noise.T + level, Z[:, 0] > 0)
    with pytest.raises(sq.InvalidProblemError, match="not symmetric"):
        given(Z @ Z.T + 9 * noise + level, Z[:, 0] > 0)
    expected = sq.solve_dual(sq.Problem(Z, Z[:, 0] + noise[0] > 0)).objective
    if level < 1e14:
        assert sq.solve_dual(given(Z @ Z.T + level, Z[:, 0] + noise[0] > 0)).objective == approx(expected, rel=1e-6)


@pytest.mark.parametrize("kind", ["negative level", "distance"])
def test_a_matrix_need_be_semidefinite_only_where_alpha_is_balanced(kind):
    X, y = clouds(50)
    K = X @ X.T - 100 if kind == "negative level" else -cdist(X, X)
    problem, centre = given(K, y), np.eye(50) - 1 / 50
    expected = sq.solve_dual(given(centre @ K @ centre, y))
    primal, dual = sq.Primal(problem), sq.Dual(problem)
    for solution in (primal.solve(), dual.solve(), sq.solve_dual(problem, "SMO")):
        assert solution.objective == approx(expected.objective) and is_truly_certified(solution)
        assert solution.decision_function(K) * y == approx(expected.margins, abs=1e-6)
    assert primal.scores.value * y == approx(expected.margins, abs=1e-6)
    assert sq.certify(problem, alpha=1.0 * (y > 0)).primal >= expected.objective

    raised = primal.subject_to(high=primal.scores[1] >= 1).solve()
    assert raised.decision_function(K)[1] == approx(1, abs=1e-6) and raised.objective > expected.objective
    with pytest.raises(sq.InvalidProblemError, match="b alone has no meaning"):
        primal.subject_to(origin=primal.b == 0).solve()


@pytest.mark.parametrize(
    "function",
    [
        lambda A, B: np.exp(-(squared := cdist(A, B, "sqeuclidean")) / max(np.median(squared), 1e-9)),
        lambda A, B: (A - A.mean(axis=0)) @ (B - B.mean(axis=0)).T,
        lambda A, B: A @ B.T / len(B),
        lambda A, B: A @ B.T + np.eye(len(A), len(B)),
    ],
    ids=["median width", "centring", "size", "diagonal"],
)
@pytest.mark.parametrize("assume_valid", [False, True])
def test_a_function_that_depends_on_its_block_is_refused(function, assume_valid):
    with pytest.raises(sq.InvalidProblemError, match="depends on the block"):
        sq.Problem(*clouds(200), kernel=sq.Custom(function, assume_valid))


def test_a_function_too_large_to_test_needs_the_users_word():
    X, y = clouds(300_000, 2)
    with pytest.raises(sq.InvalidProblemError, match="assume_valid=True"):
        sq.Problem(X, y, kernel=sq.Custom(lambda A, B: A @ B.T))
    assert sq.Problem(X, y, kernel=sq.Custom(lambda A, B: A @ B.T, assume_valid=True)).diagonal_shift is None


@pytest.mark.parametrize(
    "kernel",
    [2 * sq.Linear(), sq.Linear() + 5, sq.Polynomial(3, 0.5, 0) + sq.Linear(), sq.Polynomial(2, 3, 1) * sq.Linear()],
    ids=repr,
)
def test_any_polynomial_in_the_inner_product_is_written_out(kernel):
    X, y = clouds(40, shift=0.3)
    solution = sq.solve_dual(sq.Problem(X, y, 1e12, kernel))
    assert solution.monomial_w is not None and is_truly_certified(solution)
    assert solution.decision_function(X) * y == approx(solution.margins, abs=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_terms_on_a_centred_float32_matrix(seed):
    """A term on b, or on a row with no weight, needs the matrix to be semidefinite in more directions."""
    X, y = clouds(30, 50, seed)
    X, weights = X - X.mean(axis=0), np.arange(30) % 7 != 3
    exact = sq.Primal(sq.Problem(X, y, sample_weight=weights))
    rounded = sq.Primal(sq.Problem((X @ X.T).astype("f4"), y, 1, sq.Precomputed(), weights))
    for term in (lambda model: model.b == 0.5, lambda model: model.scores[3] >= 3):
        ours, expected = (model.subject_to(mine=term(model)).solve().objective for model in (rounded, exact))
        assert ours == approx(expected, rel=1e-4)


def test_terms_on_a_distance_that_the_user_vouches_for():
    model = sq.Primal(sq.Problem(*clouds(), kernel=sq.Custom(lambda A, B: -cdist(A, B), assume_valid=True)))
    assert model.subject_to(idle=model.scores[3] <= 1e4).solve().objective == approx(model.solve().objective)


@pytest.mark.parametrize("rounding", [np.float64, np.float32])
def test_a_matrix_of_counts_in_which_most_rows_half_overlap_the_shortest(rounding):
    rows, y = np.array([[1, 1, 0], [1, 0, 1], [0, 1, 1], [1, 0, 1]] * 3, rounding), np.arange(12) % 2
    solution = sq.SVC(kernel="precomputed").fit(rows @ rows.T, y).solution_
    assert solution.objective == pytest.approx(4 / 3)


@pytest.mark.parametrize(
    ("samples", "function"),
    [
        (["cat", "cart", "dog", "doge"], lambda A, B: [[len(set(a) & set(b)) for b in B] for a in A]),
        (pd.DataFrame({"a": [1, 2, 3, 4], "b": list("wxyz")}), lambda A, B: np.outer(A["a"], B["a"])),
        (np.arange(16.0).reshape(4, 2, 2), lambda A, B: np.einsum("aij,bij->ab", A, B)),
    ],
    ids=["text", "frame", "images"],
)
def test_a_problems_kernel_gives_the_gram_matrix_of_its_own_rows(samples, function):
    problem = sq.Problem(samples, [0, 0, 1, 1], kernel=sq.Custom(function))
    for rows in (problem.X, samples):
        assert np.array_equal(problem.kernel(rows), function(samples, samples))
