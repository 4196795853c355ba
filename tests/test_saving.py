import json
import os
import pickle
import sys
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
VERSION_1 = Path(__file__).parent / "data" / "version_1"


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


def test_no_flipped_bit_changes_what_is_loaded(tmp_path):
    """A flip is refused, unless it is in a part of the zip that means nothing, such as a date."""
    path, whole = tmp_path / "model.npz", (VERSION_1 / "frame.npz").read_bytes()
    expected = str(sq.load(VERSION_1 / "frame.npz"))
    headers = [
        place
        for start in range(len(whole))
        if whole[start : start + 6] == b"\x93NUMPY"
        for place in range(start, start + 80)
    ]
    for place in [*headers[::7], *range(0, len(whole), 29)]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :])
        try:
            assert str(sq.load(path)) == expected and place not in headers
        except sq.InvalidProblemError as error:
            assert "damaged" in str(error)


def edits(entries):
    """Copies of a file's entries with one array or one number changed."""
    header = json.loads(entries["header"].tobytes())
    saved = header["solution"]
    arrays = [saved[name] for name in ("alpha", "margins", "w", "beta", "monomial_w")] + [saved["problem"]["y"]]
    for _, key in filter(None, arrays + [saved["mu"], saved["xi"]] * (not saved["terms"])):
        if entries[key].any() and np.isfinite(entries[key]).all() and not (saved["terms"] and key == saved["alpha"][1]):
            yield entries | {key: entries[key] * 1.01}
    numbers = [(saved, "b"), (saved, "w_norm"), (saved["certificate"], "dual")]
    for part, name in numbers:
        before, part[name] = part[name], part[name] + 0.01
        yield entries | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        part[name] = before


@pytest.mark.filterwarnings("ignore:The file does not hold")
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", ["frame", "sparse", "kernel_sum", "monomials", "terms", "kernel_terms", "precomputed"])
def test_an_edited_file_is_refused(name, version, tmp_path):
    path = VERSION_1 / f"{name}.npz"
    if version == 2:
        sq.load(path).save(path := tmp_path / "whole.npz")
    edited = list(edits(dict(np.load(path))))
    assert len(edited) >= 5
    for entries in edited:
        np.savez(tmp_path / "edited.npz", **entries)
        with pytest.raises(sq.InvalidProblemError, match="edited"):
            sq.load(tmp_path / "edited.npz")


@pytest.mark.parametrize("version", [1, 2])
def test_swapped_labels_are_refused(version, tmp_path):
    sq.solve_dual(sq.Problem(X, y)).save(tmp_path / "model.npz")
    entries = dict(np.load(VERSION_1 / "sparse.npz" if version == 1 else tmp_path / "model.npz"))
    key = json.loads(entries["header"].tobytes())["solution"]["problem"]["classes"][1]
    np.savez(tmp_path / "model.npz", **entries | {key: entries[key][::-1]})
    with pytest.raises(sq.InvalidProblemError, match="edited"):
        sq.load(tmp_path / "model.npz")


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX permissions")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400])
def test_a_draft_is_never_more_readable_than_its_target(mode, tmp_path, monkeypatch):
    solution, savez, seen = sq.solve_dual(sq.Problem(X, y)), np.savez, []
    (tmp_path / "model.npz").touch(mode)
    monkeypatch.setattr(
        np, "savez", lambda file, **arrays: seen.append(os.fstat(file.fileno())) or savez(file, **arrays)
    )
    solution.save(tmp_path / "model.npz")
    assert seen[0].st_mode & 0o777 & ~mode == 0 and (tmp_path / "model.npz").stat().st_mode & 0o777 == mode


def test_the_first_version_1_file():
    solution = sq.load(VERSION_1 / "xor.npz")
    assert solution.problem.kernel == sq.Polynomial(2, 1, 1) and solution.alpha == approx([1 / 8] * 4)
    assert solution.predict(pd.DataFrame({"x2": [3, -3], "x1": [2, 2]})).tolist() == ["same", "异"]
    assert solution.to_frame().index.tolist() == list("abcd") and solution.readout.mu == approx([0.875] * 4)
    assert sq.compare(solution, sq.solve_dual(solution.problem)).models_agree


@pytest.mark.filterwarnings("ignore:The file does not hold")
@pytest.mark.parametrize(
    ("name", "objective", "prices"),
    [
        ("frame", 5.884305060378722, {}),
        ("sparse", 15.65909271434653, {}),
        ("kernel_sum", 1.6092111279239982, {}),
        ("monomials", 0.16388653213305723, {}),
        ("terms", 10.329861243201103, {"budget": 4.2526665, "cap": [0, 7.4590326, 0]}),
        ("kernel_terms", 8.438656560212541, {"missed": 0.2879296, "origin": 1.1645315}),
        ("precomputed", 48.11595251925961, {}),
        ("level", 5.884305047364563, {}),
        ("custom", 9.300261803663647, {}),
    ],
)
def test_version_1_files_open_whole(name, objective, prices, tmp_path):
    """These were saved by release 0.1.0."""
    options = {"function": sq.RBF(1)} if name == "custom" else {}
    old = sq.load(VERSION_1 / f"{name}.npz", **options)
    for solution in (old, reopened(old, tmp_path, **options), sq.load(VERSION_1 / f"{name}.npz")):
        assert (
            solution.objective == objective and solution.certificate.holds and solution.prices.keys() == prices.keys()
        )
        assert all(solution.prices[key] == approx(value) for key, value in prices.items())
        assert (solution.readout is None) == (name == "kernel_sum") and solution.route
    assert old.decision_function(old.problem.X) * old.problem.y == approx(
        old.margins, abs=1e-5 if name == "level" else 1e-9
    )
    assert (old.monomial_w is not None) == (name == "monomials") and sparse.issparse(old.problem.X) == (
        name == "sparse"
    )
    if name == "frame":
        assert old.problem.columns == ("高", ("a", 1), 3) and str(old.problem.index.tz) == "Europe/Oslo"


@pytest.mark.filterwarnings("ignore:The file does not hold")
@pytest.mark.parametrize(
    "path", sorted(VERSION_1.parent.glob("version_[234]/*.npz")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_later_versions_open_whole(path, tmp_path):
    """Each file is named for its objective."""
    loaded = sq.load(path, function=sq.RBF(1) if "custom" in path.stem else None)
    assert loaded.certificate.holds and loaded.certificate.primal == approx(float(path.stem.split("_")[-1]), rel=1e-7)
    if isinstance(loaded, sq.Solution):
        assert loaded.decision_function(loaded.problem.X) == approx(loaded.scores, abs=1e-7)
        assert str(reopened(loaded, tmp_path)) == str(loaded) and len(loaded.to_frame()) == loaded.problem.n
    else:
        assert loaded.predict(X).shape == y.shape
