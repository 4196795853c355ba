"""Linear problems on Dask, against the same problems in memory. A small pool makes few rows take every stage."""

import os
import pickle
from fractions import Fraction

import cvxpy as cp
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse

import svm_qp as sq
from svm_qp.certificate.all_rows import for_all_rows, loss_of
from svm_qp.problem.chunks import Rows
from svm_qp.reductions.runs import SUM_ERROR, Cut, Plane
from svm_qp.solving import narrowing, passes

N, D = 40_000, 6
RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.normal(size=(N, D)), RANDOM.normal(size=N)
SIGNAL = X[:, 0] + X[:, 1] ** 2 / 2 - X[:, 2] / 2
Y, TARGET, BY_LABEL = SIGNAL + NOISE > 0.5, 1e5 + SIGNAL + NOISE, np.argsort(SIGNAL + NOISE)
WEIGHTS = RANDOM.lognormal(0, 2, N) * (np.arange(N) % 5 > 0) * (np.arange(N) > N // 4)
RARE = np.column_stack([X, np.arange(N) % 4000 == 7])
CLEAR = abs(X[:, 0]) > 0.2

CASES = {
    "plain": (sq.Problem, X, Y, {}),
    "sorted by label": (sq.Problem, X[BY_LABEL], Y[BY_LABEL], {}),
    "unscaled": (sq.Problem, X * np.logspace(7, -4, D) + np.logspace(9.2, 0, D), Y, {}),
    "separable, in large units": (sq.Problem, 1e4 * X[CLEAR], X[CLEAR, 0] > 0, {}),
    "w = 0": (sq.Problem, X, X[:, 0] + 2 * NOISE > 3, {}),
    "few distinct rows": (sq.Problem, 1.0 * (X[:, :4] > 0.5), Y, {}),
    "a rare column": (sq.Problem, RARE, Y | (RARE[:, -1] > 0), {}),
    "a rare class": (sq.Problem, X, X[:, 0] + NOISE / 3 > 3.3, {"class_weight": "balanced"}),
    "weights, and no intercept": (sq.Problem, X, Y, {"sample_weight": WEIGHTS, "intercept": False, "C": 0.1}),
    "regression": (sq.RegressionProblem, X, TARGET, {"epsilon": 0.4, "sample_weight": WEIGHTS}),
    "all inside the tube": (sq.RegressionProblem, X, TARGET, {"epsilon": 50}),
    "quantile": (sq.QuantileProblem, X, TARGET, {"quantile": 0.95}),
}


@pytest.fixture(autouse=True)
def small_pool(monkeypatch):
    monkeypatch.setattr(narrowing, "MOST_POOL_ROWS", 2500)


def lazy(values, chunks=7):
    return da.from_array(values, (len(values) // chunks, *values.shape[1:]), name=False)


def assert_same(solution, expected):
    ours, theirs = solution.certificate, expected.certificate
    assert ours.holds and ours.dual <= theirs.primal and theirs.dual <= ours.primal
    assert np.linalg.norm(solution.w - expected.w) <= 2 * (2 * (ours.gap + theirs.gap)) ** 0.5


@pytest.mark.parametrize("case", CASES)
def test_it_equals_the_solution_in_memory_and_its_alpha_certifies_there(case):
    kind, rows, y, options = CASES[case]
    solution, problem = sq.solve_primal(kind(lazy(rows), lazy(y, 3), **options)), kind(rows, y, **options)
    assert_same(solution, sq.solve_primal(problem))
    assert solution.form == "primal" and solution.pooled.problem.n < N / 4 and int(solution.route.split()[0]) < 10
    names = ["alpha"] if kind is sq.Problem else ["alpha", "alpha_star"]
    assert sq.certify(problem, w=solution.w, b=solution.b, **{n: getattr(solution, n).compute() for n in names}).holds


@pytest.mark.parametrize("case", ["weights, and no intercept", "regression", "quantile"])
def test_results_by_row_are_lazy_and_right(case):
    kind, rows, y, options = CASES[case]
    solution, expected = (sq.solve_dual(kind(given, y, **options)) for given in (lazy(rows), rows))
    for name in ("alpha", "mu", "xi", "margins", "scores", "support"):
        assert isinstance(values := getattr(solution, name), da.Array)
        assert values.compute() == approx(getattr(expected, name), abs=1e-5)
    pd.testing.assert_frame_equal(solution.to_frame().compute(), expected.to_frame(), atol=1e-5, check_index_type=False)
    assert solution.form == "dual" and f"over all {N:,} rows" in repr(solution)


TERMS = {
    "affine": lambda m: m.subject_to(low=m.w[0] <= 0.3, at=m.f(np.ones((1, D))) >= 1, b=m.b <= -0.4),
    "convex": lambda m: m.subject_to(ball=cp.norm2(m.w) <= 0.5).penalize(lasso=300 * cp.norm1(m.w) - 5 * m.b),
}


@pytest.mark.parametrize("terms", TERMS)
def test_terms_on_w_and_b(terms):
    model = TERMS[terms](sq.Primal(sq.Problem(lazy(X), Y)))
    solution, expected = model.solve(), TERMS[terms](sq.Primal(sq.Problem(X, Y))).solve()
    assert_same(solution, expected)
    assert solution.prices.binds == expected.prices.binds and np.array_equal(model.w.value, solution.w)
    assert all(solution.prices[name] == approx(price, rel=1e-2) for name, price in expected.prices.items())
    assert_same(sq.SVC(kernel="linear", terms=TERMS[terms]).fit(lazy(X), Y).solution_, expected)


def test_a_model_without_terms_and_another_C():
    problem = sq.Problem(lazy(X), Y).with_C(0.01)
    assert_same(solution := (model := sq.Primal(problem)).solve(), sq.solve_primal(sq.Problem(X, Y, 0.01)))
    assert model.b.value == solution.b and problem.C == 0.01 and "40,000, in 8 chunks" in repr(problem)
    with pytest.raises(sq.InfeasibleError):
        model.subject_to(up=model.b >= 1, down=model.b <= 0).solve()


def test_a_filtered_frame_with_names_text_labels_and_an_empty_partition(tmp_path):
    frame = pd.DataFrame(X, columns=list("uvwxyz")).assign(label=np.where(Y, "yes", "no"), weight=1 + NOISE**2)
    frame = frame.assign(kept=(frame.index > N / 5) & (frame.u < 2))
    on_dask, frame = (some[some.kept] for some in (dd.from_pandas(frame, 8), frame))
    columns = list("uvwxyz")
    expected = sq.solve_primal(sq.Problem(frame[columns], frame.label, sample_weight=frame.weight))
    for weights in (on_dask.weight, on_dask.weight.repartition(npartitions=3), frame.weight.to_numpy()):
        assert_same(
            solution := sq.solve_primal(sq.Problem(on_dask[columns], on_dask.label, 1, sq.Linear(), weights)), expected
        )
    assert list(solution.coefficients.index) == columns and len(solution.to_frame().compute()) == len(frame)
    solution.predictor.save(tmp_path / "model.npz")
    assert (loaded := sq.load(tmp_path / "model.npz")).certificate == solution.certificate
    assert np.array_equal(loaded.predict(on_dask[columns[::-1]]).compute(), expected.predict(frame))


def test_sparse_integer_chunks():
    counts = np.rint(np.maximum(X, 0) ** 2).astype(np.int8)
    solution = sq.solve_primal(sq.Problem(lazy(counts).map_blocks(sparse.csr_matrix), Y))
    assert_same(solution, sq.solve_primal(sq.Problem(counts, Y)))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (sq.SVC(kernel="linear", class_weight={"a": 2}), np.array(list("abc"))[np.digitize(SIGNAL + NOISE, [0, 1])]),
        (sq.SVR(kernel="linear"), TARGET),
        (sq.QuantileSVR(kernel="linear", quantile=0.2), TARGET),
    ],
    ids=["three classes", "regression", "quantile"],
)
def test_estimators(model, y):
    expected = pickle.loads(pickle.dumps(model.fit(X, y, WEIGHTS)))
    fitted = pickle.loads(pickle.dumps(model.fit(lazy(X), lazy(y), lazy(WEIGHTS))))
    assert fitted.coef_ == approx(expected.coef_, abs=1e-6) and fitted.intercept_ == approx(expected.intercept_)
    assert fitted.shape_fit_ == X.shape and not hasattr(fitted, "support_")
    predicted = model.predict(lazy(X))
    assert len(model.fit(X[:100], y[:100]).support_) and isinstance(predicted, da.Array)
    assert predicted.compute().tolist() == approx(expected.predict(X).tolist())


def test_a_kernel_model_predicts_lazily_and_names_a_missing_value():
    model, spoiled = sq.SVC().fit(X[:200], Y[:200]), X.copy()
    assert model.decision_function(lazy(X)).compute() == approx(model.decision_function(X))
    spoiled[30_001, 2] = np.nan
    with pytest.raises(sq.InvalidProblemError, match="row 30001, column 2"):
        model.predict(lazy(spoiled)).compute()
    with pytest.raises(sq.InvalidProblemError, match="6 features"):
        model.predict(lazy(X[:, :3]))


@pytest.mark.parametrize(
    ("column", "message"), [("v", "X has a missing value .* row 30001, column 'v'"), ("y", "y is missing .* row 30001")]
)
def test_a_missing_value_is_reported_with_its_row(column, message):
    frame = pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "y": TARGET})
    frame.loc[[30_001, 39_000], column] = np.nan
    frame = dd.from_pandas(frame, 9)
    with pytest.raises(sq.InvalidProblemError, match=message):
        sq.RegressionProblem(frame[["u", "v"]], frame.y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: sq.Problem(X, Y, kernel=sq.RBF()), "Nystroem"),
        (lambda X: sq.SVC().fit(X, Y), "Nystroem"),
        (lambda X: sq.Problem(X, Y, kernel="linear"), "kernel object"),
        (lambda X: sq.Problem(X[:, 0], Y), "to_frame"),
        (lambda X: sq.Problem(X, X), "not one column"),
        (lambda X: sq.Problem(1e160 * X, Y), "too large to square"),
        (lambda X: sq.NuProblem(X, Y), "Only the hinge"),
        (lambda X: sq.OneClassSVM(kernel="linear").fit(X), "Only the hinge"),
        (lambda X: sq.Problem(X, Y, np.inf), "must be finite"),
        (lambda X: sq.Problem(X, Y, loss="squared_hinge"), '"hinge"'),
        (lambda X: sq.Problem(X, Y, C=-1), "positive number"),
        (lambda X: sq.Problem(X, Y[:-1]), "length 39999"),
        (lambda X: sq.Problem(X, Y | True), "one class"),
        (lambda X: sq.Problem(X, TARGET), "use a regression"),
        (lambda X: sq.Problem(X, Y, sample_weight=1.0 * Y), "False has no weight"),
        (lambda X: sq.Problem(da.zeros((10**9, 2000)), Y), "1 to 1,000"),
        (lambda X: sq.SVC(kernel="linear", probability=True).fit(X, Y), "no probabilities"),
        (lambda X: sq.SVCCV().fit(X, Y), "in memory"),
        (lambda X: sq.Primal(sq.Problem(X, Y)).scores, "mean row"),
        (lambda X: sq.path(sq.Problem(X, Y), [1, 2]), "with_C"),
        (lambda X: sq.compare(*[sq.solve_primal(sq.Problem(X, Y))] * 2), "pooled"),
        (lambda X: sq.solve_primal(sq.Problem(X, Y)).save("never"), "predictor.save"),
    ],
)
def test_refusals_name_the_way_out(call, message):
    with pytest.raises(sq.InvalidProblemError, match=message):
        call(lazy(X))


@pytest.mark.parametrize("changing", ["X", "y", "labels"])
def test_one_value_that_changes_between_passes_is_refused(changing):
    given = {"X": X * [1e12, 1, 1, 1, 1, 1], "y": np.where(Y, "a", "b") if changing == "labels" else Y.copy()}

    def read(chunk, name, block_info):
        return given[name][slice(*block_info[0]["array-location"][0])].copy()

    problem = sq.Problem(*(lazy(values).map_blocks(read, name, meta=values[:0]) for name, values in given.items()))
    values, place = (given["X"], (12_345, 3)) if changing == "X" else (given["y"], Y.argmin())
    values[place] = 0.5 if changing == "X" else values[Y.argmax()]
    with pytest.raises(sq.InvalidProblemError, match="changed between two passes"):
        sq.solve_primal(problem)


def test_parquet_files_with_y_cut_in_other_ways(tmp_path):
    frame = pd.DataFrame(X, columns=list("uvwxyz")).assign(label=pd.array(Y.astype(np.int8)), note="unused")
    dd.from_pandas(frame, 8).to_parquet(tmp_path)
    files, expected = dd.read_parquet(tmp_path), sq.SVC(kernel="linear").fit(frame[["u", "w"]], frame.label)
    rows = files[["u", "w"]]
    for given, y in [
        (rows.repartition(npartitions=2), files.label),
        (rows, da.from_array(Y, 5500)),
        (rows, files.label),
    ]:
        assert (model := sq.SVC(kernel="linear").fit(given, y)).coef_ == approx(expected.coef_, abs=1e-6)
    assert model.score(rows, files.label) == approx(expected.score(frame[["u", "w"]], frame.label), abs=1e-4)
    assert model.classes_.dtype == np.int8 and "alpha" in dir(model.solution_)
    assert "note" not in repr(dict(model.solution_.problem._chunks.parts[0][0].dask))


def test_a_solve_that_is_cut_short_keeps_true_bounds(monkeypatch):
    monkeypatch.setattr(passes, "MOST_PASSES", 2)
    with pytest.raises(sq.NotCertifiedError, match="after 2 passes") as caught:
        sq.solve_primal(sq.Problem(lazy(X), Y))
    found, optimum = caught.value.solution, sq.solve_primal(sq.Problem(X, Y)).objective
    assert found.certificate.dual < optimum < found.objective
    assert found.objective == approx(found.w @ found.w / 2 + found.xi.sum().compute())


def test_the_certificate_counts_a_row_on_the_wrong_side_of_its_mean_and_a_tilt():
    rows, y = np.array([[0.0], [3.0], [9.0]]), [0, 1, 1]
    pooled = sq.solve_primal(sq.Problem([[0.0], [6.0]], [0, 1], sample_weight=[1, 2]))
    certificate = for_all_rows(pooled, [loss_of(sq.Problem(rows, y), pooled)], np.zeros(2), 1e-6)
    assert (certificate.dual, certificate.primal) == approx((1 / 18, 1 / 18 + 1)) and not certificate.holds
    own = [loss_of(pooled.problem, pooled)]
    assert (
        for_all_rows(pooled, own, np.zeros(2), 1e-6).holds
        and not for_all_rows(pooled, own, np.array([1e-5, 0]), 1e-6).holds
    )


def test_rows_that_tie_at_w_0_are_sorted_the_way_that_alpha_grows():
    solution = sq.solve_primal(sq.Problem(lazy(X), X[:, 0] + 2 * NOISE > 3))
    direction = solution._cut.tiebreak.w
    assert solution.is_constant and -direction[0] > 0.95 * np.linalg.norm(direction)


def test_a_mean_and_its_remainder_are_the_exact_mean():
    rows = Rows(1.7e9 + 1e6 * X[:9000, :1], TARGET[:9000], 1 + NOISE[:9000] ** 2)
    cut = Cut(sq.QuantileProblem(lazy(rows.X), rows.y)._blank, (Plane(np.zeros(1), 1e5 - 2),))
    runs, (order, starts, _) = cut.runs(rows, np.random.default_rng(0)), cut.sorted(rows)
    longest = runs.counts.argmax()
    x, weights = ([*map(Fraction, v[np.split(order, starts[1:])[longest]])] for v in (rows.X[:, 0], rows.weights))
    found = Fraction(runs.means.X[longest, 0]) + Fraction(runs.remainders[(runs.counts > 1)[:longest].sum(), 0])
    assert abs(found - np.dot(x, weights) / sum(weights)) <= SUM_ERROR * rows.X.max() and len(x) > 4000
    assert runs.means.weights[longest] / sum(weights) > 1 - 1e-12 and Fraction(runs.means.weights[longest]) < sum(
        weights
    )


def test_two_workers_give_the_result_in_memory_though_one_dies(tmp_path):
    from dask.distributed import Client

    def read(chunk, block_id):
        """The third pass kills the worker that reads one chunk."""
        if block_id[0] == 4:
            with open(tmp_path / "reads", "a") as reads:
                print(os.getpid(), file=reads)
            if len((tmp_path / "reads").read_text().split()) == 3:
                os._exit(1)
        return chunk

    rows = lazy(X).map_blocks(read, meta=np.empty((0, 0)))
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        solution = sq.solve_primal(sq.Problem(rows, lazy(Y)))
        readers, alpha = list(map(int, (tmp_path / "reads").read_text().split())), solution.alpha.compute()
    assert_same(solution, expected := sq.solve_primal(sq.Problem(X, Y)))
    assert alpha == approx(expected.alpha, abs=1e-5)
    assert len(readers) > 4 and readers[2] not in readers[3:] and os.getpid() not in readers
