"""Each teaching set has the property that it is named for."""

import numpy as np
import pytest

import svm_qp as sq
from svm_qp import datasets

SEEDED = [getattr(datasets, name) for name in ("separable", "stray", "outlier", "overlapping", "xor", "rings", "moons")]


def hard_margin(X, y):
    return sq.solve_primal(sq.Problem(X, y, C=np.inf))


@pytest.mark.parametrize("make", SEEDED)
def test_the_seed_decides_the_rows(make):
    X, y = make(31, seed=3)
    assert X.shape == (31 + (make in (datasets.stray, datasets.outlier)), 2)
    assert y.shape == (len(X),) and set(y) == {-1, 1}
    assert np.array_equal(X, make(31, seed=3)[0])
    assert not np.array_equal(X, make(31, seed=4)[0])


@pytest.mark.parametrize("n", [2, 40, 300])
@pytest.mark.parametrize("seed", range(3))
def test_a_stray_row_ends_separability_and_an_outlier_only_ruins_the_margin(n, seed):
    assert hard_margin(*datasets.separable(n, seed=seed)).margin_width >= 2 - 1e-6
    assert hard_margin(*datasets.outlier(n, seed=seed)).margin_width < 0.36
    with pytest.raises(sq.InfeasibleError):
        hard_margin(*datasets.stray(n, seed=seed))


@pytest.mark.parametrize("make", [datasets.overlapping, datasets.xor, datasets.rings, datasets.moons])
def test_no_line_separates(make):
    with pytest.raises(sq.InfeasibleError):
        hard_margin(*make())


def test_three_points_have_the_textbook_answer():
    solution = hard_margin(*datasets.three_points())
    assert [*solution.w, solution.b, *solution.alpha] == pytest.approx([0.5, 0.5, -2, 0.25, 0, 0.25], abs=1e-6)


def test_without_noise_the_shapes_are_exact():
    X, y = datasets.xor(4, noise=0)
    assert len(np.unique(X, axis=0)) == 4 and np.array_equal(y, -X[:, 0] * X[:, 1])
    X, y = datasets.rings(noise=0)
    assert np.linalg.norm(X, axis=1) == pytest.approx(np.where(y > 0, 0.5, 1))


def test_breast_cancer_is_standardized_and_malignant_is_positive():
    X, y = datasets.breast_cancer()
    assert X.shape == (569, 30)
    assert np.allclose(X.mean(), 0) and np.allclose(X.std(ddof=0), 1)
    assert (sq.Problem(X, y).y > 0).sum() == (y == "malignant").sum() == 212
    assert datasets.breast_cancer(standardize=False)[0]["worst area"].max() == 4254


@pytest.mark.parametrize("make", [datasets.overlapping, datasets.xor, datasets.rings, datasets.moons])
@pytest.mark.parametrize(("name", "value"), [("n", 1), ("n", 2.5), ("noise", -1), ("noise", np.nan), ("seed", None)])
def test_a_bad_argument_is_named(make, name, value):
    with pytest.raises(sq.InvalidProblemError, match=f"^{name} is .* Give"):
        make(**{name: value})
