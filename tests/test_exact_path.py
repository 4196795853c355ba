"""The exact path has every change of case, and nothing changes between them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import svm_qp as sq
from svm_qp.methods.homotopy import HOMOTOPY, Homotopy
from tests.conftest import clouds
from tests.family import KERNELS, problem_of


def assert_exact(problem, C_min=1e-2, C_max=1e2, most=25):
    """In each of the longest segments, a cold solve has the listed cases, and the path's own point certifies."""
    path = sq.exact_path(problem, C_min, C_max)
    changes, ends = path.to_frame(), np.array([C_min, *path.breakpoints, C_max])
    assert (np.diff(ends) > 0).all() and (changes.before != changes.after).all()
    for place in np.argsort(ends[:-1] / ends[1:])[:most]:
        C = 0.6 * ends[place] + 0.4 * ends[place + 1]
        found, cold = path.at(C), sq.solve_dual(problem.with_C(C), tol=1e-9)
        assert found.route == HOMOTOPY and found.certificate.holds
        assert found.scores == approx(cold.scores, abs=1e-6) and found.objective == approx(
            cold.objective, abs=1e-12, rel=1e-8
        )
        if place == np.argmin(ends[:-1] / ends[1:]):
            reference = C, cold.to_frame().case.astype(str)
        cases, (low, high) = reference[1].copy(), sorted([C, reference[0]])
        between = changes[changes.C.between(low, high)]
        for _, row, before, after in (
            between.itertuples(index=False) if low < C else between[::-1].itertuples(index=False)
        ):
            assert cases[row] == (before if low < C else after)
            cases[row] = after if low < C else before
        assert (cases == cold.to_frame().case.astype(str))[problem.weights > 0].all()
    return path


def test_two_points_by_hand():
    """α = min(C, ½), and both reach the margin at C = ½."""
    path = sq.exact_path(sq.Problem(pd.DataFrame({"x": [-1, 1]}, ["a", "b"]), [0, 1]), 0.01, 10)
    assert path.breakpoints == approx([0.5]) and path.alpha(0.2) == approx([0.2, 0.2]) and path.at(7).w == approx([1])
    assert path.to_frame().drop(columns="C").to_numpy().tolist() == [["a", "inside", "on"], ["b", "inside", "on"]]


@pytest.mark.parametrize("kernel", [*KERNELS, sq.Polynomial(2)], ids=str)
def test_the_hinge_from_an_empty_margin_to_a_large_C(kernel):
    path = assert_exact(sq.Problem(*clouds(40), kernel=kernel), 1e-4, 1e4, most=60)
    assert len(path.at(1e-4).free) == 0 and len(path.breakpoints) > 20


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("model", ["no intercept", "regression", "nu regression", "quantile"])
def test_the_other_models_with_weights(model, kernel):
    assert_exact(problem_of(model, kernel, 30, sample_weight=np.resize([1, 2.5, 0, 1], 30)))


@given(st.integers(0, 10**6), st.sampled_from(KERNELS), st.booleans())
def test_ties_and_repeated_rows_on_a_grid(seed, kernel, is_regression):
    random = np.random.default_rng(seed)
    X = random.integers(0, 3, (random.integers(4, 50), 2))
    t = X.sum(axis=1) + random.integers(-2, 3, len(X))
    y = np.append([0, 1], t[2:] > 2)
    assert_exact(sq.RegressionProblem(X, t, 1, 0.5, kernel) if is_regression else sq.Problem(X, y, 1, kernel), most=4)


def test_w_is_linear_between_breakpoints_and_bends_at_them(cancer):
    path = sq.exact_path(sq.Problem(*cancer), 1e-3, 1e6)
    for low, C, high in np.lib.stride_tricks.sliding_window_view(path.breakpoints, 3)[::40]:
        before, at, after, middle = (path.at(value).w for value in (low, C, high, (low + C) / 2))
        assert middle == approx((before + at) / 2, abs=1e-8)
        assert (at - before) / (C - low) != approx((after - at) / (high - C), rel=1e-5, abs=0)
    assert path.at(1e6).w == approx(sq.solve_dual(sq.Problem(*cancer, np.inf)).w, abs=1e-5)


def test_a_path_of_many_legs():
    assert len(assert_exact(sq.Problem(*clouds(900), kernel=sq.RBF()), 1e-2, 1e3, most=3).breakpoints) > 1000


def test_a_tube_that_holds_every_row_has_no_breakpoint():
    path = assert_exact(sq.RegressionProblem(*clouds(30), epsilon=50))
    assert len(path.breakpoints) == 0 == len(path.to_frame()) and "0 breakpoints" in repr(path)


def test_it_pickles():
    path = sq.exact_path(sq.Problem(*clouds(), kernel=sq.RBF()), 0.1, 10)
    assert pickle.loads(pickle.dumps(path)).at(2).objective == path.at(2).objective


def test_a_wrong_homotopy_is_caught(monkeypatch):
    follow = Homotopy.follow

    def spoiled(*given, **named):
        leg = follow(*given, **named)
        leg.trace[:, :-1] *= 0.999
        return leg

    monkeypatch.setattr(Homotopy, "follow", spoiled)
    with pytest.raises(sq.NotCertifiedError, match=r"beyond C = 0\.1:"):
        sq.exact_path(sq.Problem(*clouds()), 0.1, 10)


def test_it_stops_where_rounding_takes_over_and_works_up_to_there():
    problem = sq.Problem(*clouds())
    with pytest.raises(sq.NotCertifiedError, match=r"beyond C = \S+e\+0[6-9]: rounding"):
        sq.exact_path(problem, 1, 1e15)
    assert sq.exact_path(problem, 1, 1e6).at(1e6).certificate.holds


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sq.exact_path(sq.Problem(*clouds()), 0, 1), "C_min"),
        (lambda: sq.exact_path(sq.Problem(*clouds()), 2, 1), "above C_min"),
        (lambda: sq.exact_path(sq.Problem(*clouds()), 1, np.inf), "finite"),
        (lambda: sq.exact_path(sq.Problem(*clouds()), 1, 2).at(3), "from 1 to 2"),
        (lambda: sq.exact_path(sq.Problem(*clouds(5001)), 1, 2), "limit for an exact path is 5,000"),
        (lambda: sq.exact_path(sq.Problem(*clouds(), loss="squared_hinge"), 1, 2), "squared hinge"),
        (lambda: sq.exact_path(sq.NuProblem(*clouds()), 1, 2), "no C"),
        (lambda: sq.exact_path(sq.Primal(sq.Problem(*clouds())), 1, 2), "not a model"),
        (lambda: sq.exact_path(sq.Problem(*clouds()), 1, 2, max_time=1e-9), "max_time"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(sq.SVMError, match=words):
        call()
