import json
import pickle
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse

import svm_qp as sq
from tests.conftest import clouds

X, y = clouds(30)


def reopened(solution, folder, **options):
    solution.save(folder / "model.npz")
    return sq.load(folder / "model.npz", **options)


@pytest.mark.parametrize(
    "problem",
    [
        sq.Problem(pd.DataFrame(X, columns=["高", ("a", 1), 3]), pd.Series(y).map({1: "良性", -1: "$x$"})),
        sq.Problem(sparse.csr_array(X), y > 0, 3, 2 * sq.RBF() + sq.Polynomial(2) * sq.Laplacian(), np.arange(30) % 3),
        sq.Problem(X, y, np.inf, sq.Polynomial(4, 1, 1)),
        sq.Problem(X @ X.T, y, kernel=sq.Precomputed()),
    ],
    ids=["frame", "sparse", "monomials", "precomputed"],
)
def test_a_solution_comes_back_whole(problem, tmp_path):
    solution = sq.solve_primal(problem)
    for copy in (reopened(solution, tmp_path), pickle.loads(pickle.dumps(solution))):
        assert str(copy) == str(solution) and copy.certificate == solution.certificate
        assert copy.problem.difference(problem) is None and copy.problem.columns == problem.columns
        assert np.array_equal(copy.decision_function(problem.X), solution.decision_function(problem.X))
        assert np.array_equal(copy.readout.alpha, solution.readout.alpha) and not copy.alpha.flags.writeable
        pd.testing.assert_frame_equal(copy.to_frame(), solution.to_frame())
        assert sq.compare(copy, sq.solve_dual(copy.problem)).agree


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"row {i}" for i in range(29)] + [None], name="id"),
        pd.date_range("2020-03-20", periods=30, tz="Europe/Oslo"),
        pd.period_range("2020-01", periods=30, freq="M"),
        pd.MultiIndex.from_product([["a", "b"], range(15)], names=["site", None]),
        pd.CategoricalIndex(["low", "high"] * 15, ["low", "high"], ordered=True),
        pd.interval_range(0, 30),
        pd.Index([1, None] * 15, dtype="Int64"),
        pd.Index(pd.date_range("2020", periods=30).date),
    ],
    ids=lambda index: str(index.dtype),
)
def test_any_index(index, tmp_path):
    solution = sq.solve_dual(sq.Problem(pd.DataFrame(X, index), y))
    pd.testing.assert_index_equal(reopened(solution, tmp_path).problem.index, index)


def test_a_custom_function_is_stated_and_can_be_passed_again(tmp_path):
    solution = sq.solve_dual(sq.Problem(X, y, kernel=sq.Custom(sq.RBF(1))))
    with pytest.warns(UserWarning, match="does not hold the function"):
        without = reopened(solution, tmp_path)
    with pytest.raises(sq.InvalidProblemError, match="function="):
        without.predict(X)
    with pytest.raises(sq.InvalidProblemError, match="saved margins"):
        sq.load(tmp_path / "model.npz", function=sq.RBF(2))
    assert np.array_equal(sq.load(tmp_path / "model.npz", function=sq.RBF(1)).predict(X), solution.predict(X))


def test_user_terms_are_stated_and_their_prices_kept(tmp_path):
    model = sq.Primal(sq.Problem(X, y))
    solution = model.subject_to(budget=cp.norm1(model.w) <= 1, cap=model.w <= 0.4).solve()
    with pytest.warns(UserWarning, match="budget, cap"):
        copy = reopened(solution, tmp_path)
    assert str(copy.prices) == str(solution.prices) == str(pickle.loads(pickle.dumps(solution)).prices)
    assert copy.terms == solution.terms and np.array_equal(copy.w, solution.w)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    solution = reopened(sq.solve_dual(sq.Problem(X, y)), tmp_path)

    def disk_full(file, **arrays):
        file.write(b"PK")
        raise OSError("No space left")

    monkeypatch.setattr(np, "savez", disk_full)
    with pytest.raises(OSError, match="No space"):
        solution.save(tmp_path / "model.npz")
    assert sq.load(tmp_path / "model.npz").b == solution.b and len(list(tmp_path.iterdir())) == 1


def test_truncated_foreign_and_newer_files(tmp_path):
    path = tmp_path / "model.npz"
    sq.solve_dual(sq.Problem(X, y)).save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    flipped = whole.replace(X[3].tobytes(), X[4].tobytes())
    np.savez(tmp_path / "foreign.npz", X=X)
    np.save(tmp_path / "plain.npy", X)
    foreign = [(tmp_path / name).read_bytes() for name in ("foreign.npz", "plain.npy")]
    for content in (b"", b"x,y\n1,2\n", whole[:100], whole[:-30], flipped, pickle.dumps(X), *foreign):
        path.write_bytes(content)
        with pytest.raises(sq.InvalidProblemError, match="not a solution saved by svm_qp"):
            sq.load(path)
    header = json.loads(arrays["header"].tobytes()) | {"version": 99}
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(sq.InvalidProblemError, match=r"version 99.*upgrade"):
        sq.load(path)


def test_a_version_1_file_still_opens():
    solution = sq.load(Path(__file__).parent / "data" / "version_1.npz")
    assert solution.problem.kernel == sq.Polynomial(2, 1, 1) and solution.alpha == approx([1 / 8] * 4)
    assert solution.predict(pd.DataFrame({"x2": [3, -3], "x1": [2, 2]})).tolist() == ["same", "异"]
    assert solution.to_frame().index.tolist() == list("abcd") and solution.readout.mu == approx([0.875] * 4)
    assert sq.certify(solution.problem, alpha=solution.alpha, b=solution.b).holds
