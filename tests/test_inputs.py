"""Data as people hold it gives the clean answer, and bad input names its cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import sparse

import svm_qp as sq
from tests.conftest import clouds

X, y = clouds(40)
X = np.round(3 * X)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])

SPARSE = [
    getattr(sparse, f"{name}_{kind}")
    for name in ("csr", "csc", "coo", "lil", "dok", "bsr", "dia")
    for kind in ("array", "matrix")
]
TABLES = [
    np.ndarray.tolist,
    np.asfortranarray,
    lambda X: X.astype(np.int8),
    lambda X: X.astype(np.float32),
    lambda X: X.astype(object),
    lambda X: np.broadcast_to(X, X.shape),
    lambda X: np.ma.masked_array(X),
    pd.DataFrame,
    lambda X: pd.DataFrame(X).convert_dtypes(),
    lambda X: pd.DataFrame(X).astype({0: "Float32", 1: "category"}),
    pl.DataFrame,
]


@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF()], ids=repr)
@pytest.mark.parametrize("hold", TABLES + SPARSE)
def test_tables(hold, kernel):
    clean, held = (sq.solve_dual(sq.Problem(rows, y, kernel=kernel)) for rows in (X, hold(X)))
    assert held.objective == approx(clean.objective)
    for solution, rows in ((held, hold(X)), (held, X), (clean, hold(X))):
        assert solution.decision_function(rows) == approx(clean.decision_function(X))


def test_booleans_and_memory_maps(tmp_path):
    np.save(tmp_path / "X.npy", X > 0)
    held = sq.solve_primal(sq.Problem(np.load(tmp_path / "X.npy", mmap_mode="r"), y))
    assert held.objective == approx(sq.solve_primal(sq.Problem((X > 0) * 1.0, y)).objective)


@pytest.mark.parametrize("names", [(0, 1), (1, 2), (False, True), ("ham", "spam"), ("恶性", "良性"), (-0.5, 0.5)])
@pytest.mark.parametrize(
    "hold",
    [list, np.array, pd.Series, pd.Categorical, pd.array, pd.DataFrame, pl.Series, lambda y: np.array(y)[:, None]],
)
def test_predictions_come_in_the_users_labels(names, hold):
    clean = sq.solve_dual(sq.Problem(X, y))
    held = sq.solve_dual(sq.Problem(X, hold([names[int(sign > 0)] for sign in y])))
    assert held.w == approx(clean.w)
    assert held.predict(X).tolist() == [names[int(sign > 0)] for sign in clean.predict(X)]


@pytest.mark.parametrize("frame", [FRAME, pl.DataFrame(FRAME.to_dict("list"))], ids=["pandas", "polars"])
def test_columns_are_matched_by_name(frame):
    solution = sq.solve_dual(sq.Problem(frame, y))
    assert solution.decision_function(frame[["c", "a", "b"]]) == approx(solution.decision_function(X))
    with pytest.raises(sq.InvalidProblemError, match="'b'"):
        solution.predict(frame[["a", "c"]])
    with pytest.raises(sq.InvalidProblemError, match="2 columns"):
        solution.predict(X[:, :2])


@pytest.mark.parametrize("hold", [np.array, sparse.csr_array])
def test_later_changes_do_not_reach_the_problem(hold):
    rows, weights = hold(X), np.ones(40)
    solution = sq.solve_dual(sq.Problem(rows, y, kernel=sq.RBF(), sample_weight=weights))
    rows *= 0
    weights *= 9
    assert solution.decision_function(X) * y == approx(solution.margins) and solution.problem.weights.max() == 1
    with pytest.raises(ValueError, match="read-only"):
        solution.alpha[0] = 1
    with pytest.raises(AttributeError):
        solution.problem.C = 2


def test_class_weights():
    labels = np.where(np.arange(40) < 10, "rare", "common")
    assert sq.Problem(X, labels, class_weight="balanced").weights[[0, -1]] == approx([2, 2 / 3])
    assert sq.Problem(X, labels, 2, sample_weight=[3] * 40, class_weight={"rare": 5}).penalties[[0, -1]] == approx(
        [30, 6]
    )


def with_value(value):
    rows = X.copy()
    rows[7, 2] = value
    return rows


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": with_value(np.nan)}, "NaN.* row 7, column 2"),
        ({"X": sparse.csc_array(with_value(np.inf))}, "infinite value in row 7, column 2"),
        ({"X": pd.DataFrame(with_value(np.nan), columns=list("abc")).convert_dtypes()}, "row 7, column 'c'"),
        ({"X": np.ma.masked_invalid(with_value(np.inf))}, "missing.* row 7"),
        ({"X": FRAME.assign(city="Oslo")}, "'Oslo' in row 0, column 'city'"),
        ({"X": pl.DataFrame({"a": X[:, 0], "city": ["Oslo"] * 40})}, "column 'city'"),
        ({"X": FRAME.assign(day=pd.Timestamp("2020-01-01"))}, "'day'"),
        ({"X": X + 1j}, "complex"),
        ({"X": X[:, 0]}, "reshape"),
        ({"X": [[1, 2], [3]], "y": [0, 1]}, "differ in length"),
        ({"X": [], "y": []}, "no rows"),
        ({"X": X[:, :0]}, "no columns"),
        ({"y": ["a", "b"] * 19 + ["a", np.nan]}, "missing.* row 39"),
        ({"y": pd.array([0, 1] * 19 + [None, 1])}, "missing.* row 38"),
        ({"y": np.ones(40)}, "one class"),
        ({"y": np.arange(40) % 3}, "3 classes.*SVC"),
        ({"y": y[1:]}, "39.*40"),
        ({"y": None}, "one value for each row"),
        *(({"C": C}, "C is .* positive") for C in (0, -1, np.nan, "1", None)),
        ({"sample_weight": np.r_[1, -1, np.ones(38)]}, "negative in row 1"),
        ({"sample_weight": y > 0}, "Class -1 has no weight"),
        ({"class_weight": {1: 0}}, "Class 1 has no weight"),
        ({"class_weight": {"1": 2}}, "not in y"),
        ({"class_weight": {1: -2}}, "not negative"),
        ({"kernel": "rbf"}, "kernel object"),
        ({"kernel": sq.Polynomial(200, 1e3)}, "overflows"),
        ({"X": 1e200 * X}, "overflows"),
        ({"kernel": sq.Precomputed()}, "square"),
        ({"X": np.triu(X @ X.T), "kernel": sq.Precomputed()}, "not symmetric"),
        ({"X": X @ X.T - 50 * np.eye(40), "kernel": sq.Precomputed()}, "eigenvalue -50"),
        ({"kernel": sq.Custom(lambda X, Z: 1.0)}, "one value for each pair"),
    ],
)
def test_bad_problems(change, message):
    with pytest.raises(sq.InvalidProblemError, match=message):
        sq.Problem(**{"X": X, "y": y} | change)


@pytest.mark.parametrize(
    "build",
    [
        lambda: sq.RBF(0),
        lambda: sq.RBF("wide"),
        lambda: sq.Laplacian(np.inf),
        lambda: sq.Polynomial(2.5),
        lambda: sq.Sigmoid(1, np.nan),
        lambda: -1 * sq.RBF(),
        lambda: sq.Precomputed() + sq.RBF(),
        lambda: sq.Custom("rbf"),
    ],
)
def test_bad_kernels(build):
    with pytest.raises(sq.InvalidProblemError):
        build()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solver": "fast"}, "CLARABEL"),
        ({"solver": "SCIPY"}, "cannot solve"),
        ({"tol": 0}, "tol"),
        ({"max_time": -1}, "max_time"),
    ],
)
def test_bad_options(solve, options, message):
    with pytest.raises(sq.InvalidProblemError, match=message):
        solve(sq.Problem(X, y), **options)
