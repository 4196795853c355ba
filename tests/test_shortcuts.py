"""Each way of saving time, alone: labels from float32, kept lines, blocks in turns, and a refusal that comes early."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse

import svm_qp as sq
from svm_qp.kernels.cached import CachedGram, Lines
from svm_qp.kernels.gram import FAST, ROUGH
from svm_qp.kernels.signs import sure_scores
from svm_qp.methods import block, coordinate, smo
from svm_qp.solving import rounds
from svm_qp.solving.fallbacks import ShrinkColumns
from svm_qp.solving.run import run
from svm_qp.solving.state import State
from svm_qp.solving.steps import MakeGuess, SolvePoolByInteriorPoint
from svm_qp.support import arrays
from svm_qp.support.clock import Clock
from tests.conftest import clouds


@pytest.mark.parametrize(("d", "gamma", "size"), [(2, 5, 1), (10, 0.1, 1e30), (300, 0.003, 1e-30), (3, 30, 1)])
def test_float32_settles_most_signs_and_no_wrong_one(d, gamma, size):
    random, kernel = np.random.default_rng(0), sq.RBF(gamma)
    X, Z, beta = 1e6 + random.normal(size=(600, d)), 1e6 + random.normal(size=(700, d)), size * random.normal(size=700)
    exact, gram, rows = kernel(X, Z) @ beta, kernel.gram(X, Z, ROUGH), np.arange(600)
    assert np.isnan(sure_scores(gram, beta, 0.1 * size, rows)).mean() < 0.1
    for row in range(0, 600, 7):  # With this b, the row lies on the boundary.
        scores = sure_scores(gram, beta, -exact[row], rows)
        assert np.isnan(scores[row]) and not (scores * np.sign(exact - exact[row]) <= 0).any()


@pytest.mark.parametrize("C", [1, 1e4])
def test_labels_are_the_signs_of_f_even_on_the_boundary(C):
    X, y = clouds(1500, 4)
    model = sq.SVC(C=C).fit(X, y)
    low, high = (X[side * model.decision_function(X) > 0][:500] for side in (-1, 1))
    for _ in range(27):
        middle = (low + high) / 2
        is_high = model.decision_function(middle)[:, None] > 0
        low, high = np.where(is_high, low, middle), np.where(is_high, middle, high)
    rows = np.vstack([low, high, X, 1e30 * X[:5]])
    scores = model.decision_function(rows)
    is_clear = abs(scores) > 1e-12 * C
    assert np.median(abs(scores[:1000])) < 1e-6 and is_clear.mean() > 0.6
    for predicted in (model.predict(rows), model.solution_.predict(rows)):
        assert np.array_equal(predicted[is_clear], np.sign(scores[is_clear]))


@pytest.mark.parametrize("room", [1, 400, 900])
@pytest.mark.parametrize("arithmetic", [FAST, ROUGH])
def test_kept_lines_give_the_kernels_values(room, arithmetic):
    X, random, kernel = clouds(900, 5)[0], np.random.default_rng(0), sq.RBF(0.2)
    K, lines = kernel(X), Lines(kernel.gram(X, X, FAST), room)
    gram, close = CachedGram.of(kernel.gram(X, X, arithmetic), lines), {"abs": 1e-11 if arithmetic is FAST else 1e-4}
    for _ in range(3):
        lines.keep(random.integers(900, size=300))
        rows, columns, beta = (
            random.integers(900, size=500),
            random.permutation(900)[:600],
            random.normal(size=(600, 2)),
        )
        assert abs(gram.matrix(rows, columns) - K[np.ix_(rows, columns)]).max() < close["abs"]
        assert gram.times(rows, columns, beta) == approx(K[np.ix_(rows, columns)] @ beta, **close)
        assert gram.times_symmetric(columns, beta[:, 0]) == approx(K[np.ix_(columns, columns)] @ beta[:, 0], **close)
        gram.extend(out := np.zeros((520, 520), arithmetic.dtype), rows[:100], 0)
        gram.extend(out, rows, 100)
        assert abs(out[:500, :500] - K[np.ix_(rows, rows)]).max() < close["abs"]
    assert np.count_nonzero(lines.line_of >= 0) > min(room, 500) - 1


def test_smo_finishes_though_the_free_rows_outgrow_its_block(monkeypatch):
    monkeypatch.setattr(block, "_capacity", lambda n, itemsize: 1600)
    monkeypatch.setattr(smo, "NEVER_FACTORED", 500)
    monkeypatch.setattr(smo, "ATTEMPTS", 1)
    solution = sq.solve_dual(sq.Problem(*clouds(3000, 8), 100, sq.RBF(0.6)))
    assert solution.route == "SMO on the dual" and len(solution.free) > 1600


def test_conjugate_gradients_spare_most_sweeps(monkeypatch):
    random, sweeps, descend = np.random.default_rng(0), [], coordinate.descend
    X = sparse.random_array((900, 3000), density=0.004, rng=0, format="csr")
    X = sparse.csr_array(sparse.hstack([X, random.poisson(3, (900, 8))]))  # A few common words make sweeps slow.
    monkeypatch.setattr(coordinate, "descend", lambda *given: (sweeps.append(given[-2]), descend(*given)))
    assert sq.SVC(kernel="linear").fit(X, np.arange(900) % 2).solution_.route == "coordinate descent on the dual"
    with_them, sweeps[:] = sum(sweeps), []
    monkeypatch.setattr(coordinate, "SETTLED", 2)
    sq.SVC(kernel="linear").fit(X, np.arange(900) % 2)
    assert 3 * with_them < sum(sweeps)


def test_pools_that_rounding_beats_are_given_up_early(monkeypatch):
    X, y = clouds(1500, 60, shift=0.3)
    X, pools, split = abs(X) / 10, [], rounds.Pool.split
    X[:, -2:] = np.exp(3 + 2 * clouds(1500, 2, seed=1)[0])
    monkeypatch.setattr(rounds.Pool, "split", lambda pool, *given: pools.append(pool) or split(pool, *given))
    with pytest.raises(sq.NotCertifiedError, match="Standardize the columns"):
        sq.SVC(kernel="poly", gamma="auto").fit(X, y)
    assert len(pools) < 20


def test_large_arrays_are_read_in_blocks(monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK", 1000)
    X = np.asfortranarray(np.maximum(clouds(1203, 40)[0], 1.5) - 1.5, np.float32)
    rows = sq.Problem(X, np.arange(1203) % 2).X
    assert np.array_equal(rows, X) and np.array_equal(arrays.compact(rows).toarray(), X)
    assert np.array_equal(arrays.column_range(rows), [X.min(axis=0), X.max(axis=0)])


@pytest.mark.parametrize("kind", [sq.Problem, sq.RegressionProblem])
def test_shrinking_alone_certifies_heavy_rows_with_a_time_in_seconds(kind):
    X, y = clouds(20_000, 8, shift=0.4)
    problem = kind(
        X * np.logspace(8, -2, 8) + 1.7e9 * (np.arange(8) == 0), y, sample_weight=2000 + np.arange(20_000) / 7
    )
    step = ShrinkColumns((MakeGuess("Newton"), SolvePoolByInteriorPoint()))
    assert run([step], State.of(problem, 1e-6, Clock(), False)).route.startswith("huge columns shrunk")


@pytest.mark.parametrize("scale", [10**19.3, 1e-22])
def test_labels_are_right_in_units_that_float32_cannot_square(scale):
    (X, y), rows = clouds(400, 1), scale * np.linspace(-12, 12, 3000)[:, None]
    model = sq.SVC(gamma=0.02 / scale**2).fit(scale * X, y)
    assert np.array_equal(model.predict(rows), np.sign(model.decision_function(rows)))
