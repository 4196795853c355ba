import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import pairwise

import svm_qp as sq
from svm_qp.kernels.gram import EXTENDED, FAST, PLAIN, ROUGH
from svm_qp.kernels.monomials import monomials
from svm_qp.kernels.stored import StoredGram
from tests.conftest import clouds
from tests.exact import is_truly_certified

FORMULAS = [
    (sq.Linear(), pairwise.linear_kernel),
    (sq.Polynomial(3, 0.2, 1.5), lambda X, Z: pairwise.polynomial_kernel(X, Z, 3, 0.2, 1.5)),
    (sq.RBF(0.3), lambda X, Z: pairwise.rbf_kernel(X, Z, 0.3)),
    (sq.RBF(1e-5), lambda X, Z: pairwise.rbf_kernel(X, Z, 1e-5)),
    (sq.RBF(300), lambda X, Z: pairwise.rbf_kernel(X, Z, 300)),
    (sq.Laplacian(0.3), lambda X, Z: pairwise.laplacian_kernel(X, Z, 0.3)),
    (sq.Sigmoid(0.1, -1), lambda X, Z: pairwise.sigmoid_kernel(X, Z, 0.1, -1)),
    (sq.Custom(pairwise.cosine_similarity), pairwise.cosine_similarity),
    (
        np.float64(2) * sq.RBF(1e-5) * sq.Polynomial(2, 1, 1) + sq.Linear(),
        lambda X, Z: 2 * pairwise.rbf_kernel(X, Z, 1e-5) * (X @ Z.T + 1) ** 2 + X @ Z.T,
    ),
]


@pytest.mark.parametrize("arithmetic", [PLAIN, FAST, ROUGH, EXTENDED], ids=["plain", "fast", "rough", "extended"])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("kernel", "formula"), FORMULAS, ids=lambda value: type(value).__name__)
def test_tiles_follow_scikit_learns_formulas(kernel, formula, store, arithmetic):
    X, Z = (np.maximum(clouds(n, 7, seed=n)[0] - 0.3, 0) for n in (600, 300))
    gram, expected = kernel.gram(store(X), store(Z), arithmetic), formula(X, Z)
    rows, columns, beta = np.arange(600), np.arange(300), np.linspace(-1, 1, 300)
    room = (1e-5 if arithmetic == ROUGH else 1e-11) * abs(expected).max()
    assert abs(gram.matrix(rows, columns) + gram.level - expected).max() < room
    assert abs(gram.times(rows, columns, beta) - expected @ beta).max() < 30 * room


def test_the_compiled_exponential_is_within_its_stated_rounding():
    from svm_qp.kernels.compiled import exp64

    x = -np.geomspace(1e-9, 590, 100_000)[None]
    exp64(tile := x.copy(), 1.0, np.zeros(1), np.zeros(x.size))
    error = tile - np.exp(x.astype(np.longdouble))
    assert abs(error).max() < 6 * 2.0**-53


def test_the_symmetric_product_is_the_plain_one():
    X, rows, beta = clouds(1500)[0], np.arange(1500), np.random.default_rng(0).normal(size=1500)
    assert sq.RBF(1).gram(X, X, PLAIN).times_symmetric(rows, beta) == pytest.approx(sq.RBF(1)(X) @ beta)


def test_rbf_is_not_spoiled_by_timestamps():
    X = 1.7e9 + np.array([[0], [3], [3e7], [3e7 + 1]])
    assert sq.RBF(0.1)(X) == pytest.approx(np.exp(-0.1 * (X - X.T) ** 2), abs=1e-14)


@pytest.mark.parametrize("coef0", [0, 2.5])
def test_monomials_are_the_polynomial_kernels_features(coef0):
    kernel, X = sq.Polynomial(4, 0.3, coef0), clouds(10)[0]
    assert monomials(kernel, X) @ monomials(kernel, X).T + coef0**4 == pytest.approx(kernel(X))


def test_gamma_scale_is_scikit_learns():
    X, y = clouds()
    X = np.maximum(X, 0)
    for rows in (X, sparse.coo_matrix(X)):
        assert sq.Problem(rows, y, kernel=sq.RBF()).kernel.gamma == pytest.approx(1 / (3 * X.var()))


def test_precomputed_and_custom_predict_like_the_kernel_itself(solve):
    (X, y), new, kernel = clouds(), clouds(9, seed=1)[0], sq.RBF(0.4)
    expected = solve(sq.Problem(X, y, kernel=kernel)).decision_function(new)
    assert solve(sq.Problem(kernel(X), y, kernel=sq.Precomputed())).decision_function(kernel(new, X)) == pytest.approx(
        expected
    )
    assert solve(sq.Problem(X, y, kernel=sq.Custom(kernel))).decision_function(new) == pytest.approx(expected)


def test_an_indefinite_kernel_is_refused_with_a_remedy_that_works(solve):
    X, y = clouds()
    K = sq.Sigmoid(1, 1)(X)
    with pytest.raises(sq.InvalidProblemError, match=f"eigenvalue {np.linalg.eigvalsh(K)[0]:.3g}") as caught:
        sq.Problem(K, y, kernel=sq.Precomputed())
    shifted = eval(str(caught.value).split(", or ")[-1].rstrip("."), {"K": K, "np": np})
    assert is_truly_certified(solve(sq.Problem(shifted, y, kernel=sq.Precomputed())))


@pytest.mark.parametrize("count", [0, 1, 6, 259])
def test_a_stored_gram_matrix_gives_what_its_tiles_give(count):
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 3))
    tiles = sq.RBF(8.0).gram(X, X, FAST)
    stored, rows, columns = StoredGram.of(tiles), random.permutation(600)[:400], random.permutation(600)[:count]
    for coefficients in (random.normal(size=count), random.normal(size=(count, 3))):
        expected = tiles.times(rows, columns, coefficients)
        assert np.allclose(stored.times(rows, columns, coefficients), expected, rtol=0, atol=1e-12)
        assert np.allclose(stored.in_float32().times(rows, columns, coefficients), expected, rtol=0, atol=1e-5)
    block = np.zeros((450, 450))
    stored.extend(block, rows[:count], 0)
    stored.extend(block, rows, count)
    assert np.allclose(block[:400, :400], tiles.matrix(rows, rows), rtol=0, atol=1e-13)


@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF(), sq.Laplacian() + 1])
def test_rows_of_unlike_widths_are_refused(kernel):
    with pytest.raises(sq.InvalidProblemError, match="2 columns and Z has 3"):
        kernel([[1, 2]], [[1, 2, 3]])
