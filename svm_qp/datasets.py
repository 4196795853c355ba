"""Small data sets for teaching. Each function returns `X, y`, and the same seed gives the same rows.

The made-up sets have two columns and the labels −1 and +1. Nothing here uses the network.
"""

import math
from numbers import Integral, Real

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, make_blobs, make_circles, make_moons

from svm_qp.errors import InvalidProblemError
from svm_qp.support.arrays import Array

__all__ = ["breast_cancer", "moons", "outlier", "overlapping", "rings", "separable", "stray", "three_points", "xor"]


def three_points() -> tuple[Array, Array]:
    """Li Hang's example 7.1, small enough to solve by hand: w = (½, ½), b = −2 and α = (¼, 0, ¼)."""
    return np.array([[3.0, 3.0], [4.0, 3.0], [1.0, 1.0]]), np.array([1, 1, -1])


def separable(n: int = 40, *, seed: int = 0) -> tuple[Array, Array]:
    """Two clouds, with no row in the strip −1 < x₁ < 1 between them."""
    X, y = _clouds(n, [(-2.2, -0.4), (2.2, 0.4)], [-1, 1], 0.8, seed)
    # Mirroring the rows that fall in the strip keeps the promise for every n and seed.
    X[:, 0] = y * (1 + abs(y * X[:, 0] - 1))
    return X, y


def stray(n: int = 40, *, seed: int = 0) -> tuple[Array, Array]:
    """`separable(n)` and one last row of class +1 at the mean of class −1, so that no line separates them."""
    X, y = separable(n, seed=seed)
    return np.vstack([X, X[y < 0].mean(axis=0)]), np.append(y, 1)


def outlier(n: int = 40, *, seed: int = 0) -> tuple[Array, Array]:
    """`separable(n)` and one last row of class +1 just short of class −1: still separable, but only narrowly."""
    X, y = separable(n, seed=seed)
    negative = X[y < 0]
    foremost = negative[negative[:, 0].argmax()]
    return np.vstack([X, foremost + np.array([0.25, 0.25])]), np.append(y, 1)


def overlapping(n: int = 60, *, noise: float = 1.0, seed: int = 0) -> tuple[Array, Array]:
    """Two Gaussian clouds that run into each other. `noise` is their standard deviation."""
    return _clouds(n, [(-1.2, -0.6), (1.2, 0.6)], [-1, 1], noise, seed)


def xor(n: int = 80, *, noise: float = 0.3, seed: int = 0) -> tuple[Array, Array]:
    """Clouds at (±1, ±1), labelled −x₁x₂. `xor(4, noise=0)` is the four corners themselves."""
    return _clouds(n, [(1, 1), (1, -1), (-1, -1), (-1, 1)], [-1, 1, -1, 1], noise, seed)


def rings(n: int = 100, *, noise: float = 0.08, seed: int = 0) -> tuple[Array, Array]:
    """Class +1 on a circle of radius ½, inside class −1 on a circle of radius 1."""
    _check(n, noise, seed)
    X, inner = make_circles(int(n), noise=noise, factor=0.5, random_state=seed)
    return X, 2 * inner - 1


def moons(n: int = 100, *, noise: float = 0.3, seed: int = 0) -> tuple[Array, Array]:
    """Two half circles that hook into each other."""
    _check(n, noise, seed)
    X, lower = make_moons(int(n), noise=noise, random_state=seed)
    return X, 2 * lower - 1


def breast_cancer(*, standardize: bool = True) -> tuple[pd.DataFrame, pd.Series]:
    """scikit-learn's copy of the Wisconsin diagnostic data: 569 rows, 30 columns, "benign" or "malignant" (+1)."""
    data = load_breast_cancer(as_frame=True)
    X = (data.data - data.data.mean()) / data.data.std(ddof=0) if standardize else data.data
    return X, pd.Series(data.target_names[data.target], name="diagnosis")


def _clouds(
    n: int, centres: list[tuple[float, float]], labels: list[int], noise: float, seed: int
) -> tuple[Array, Array]:
    _check(n, noise, seed, least=len(centres))
    X, cloud = make_blobs(int(n), centers=centres, cluster_std=noise, random_state=seed)
    return X, np.array(labels)[cloud]


def _check(n: object, noise: object, seed: object, least: int = 2) -> None:
    if not (isinstance(n, Integral) and int(n) >= least):
        raise InvalidProblemError(f"n is {n!r}. Give a whole number of rows, at least {least}.")
    if not (isinstance(noise, Real) and 0 <= float(noise) < math.inf):
        raise InvalidProblemError(f"noise is {noise!r}. Give a standard deviation, zero or more.")
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
        raise InvalidProblemError(f"seed is {seed!r}. Give a whole number from 0 to 2**32 - 1.")
