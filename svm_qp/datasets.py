"""Small data sets for teaching. Each function returns `X, y`, and the same seed gives the same rows.

The made-up sets have two columns and the labels −1 and +1, and are built on scikit-learn's generators. Nothing here
uses the network.

Examples
--------
>>> import svm_qp as sq
>>> sq.Problem(*sq.datasets.moons(50)).n
50
"""

import math
from numbers import Integral, Real

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, make_blobs, make_circles, make_moons

from svm_qp.errors import InvalidProblemError
from svm_qp.support.arrays import Array
from svm_qp.support.docstrings import described_as

__all__ = ["breast_cancer", "moons", "outlier", "overlapping", "rings", "separable", "stray", "three_points", "xor"]


def three_points() -> tuple[Array, Array]:
    """Three points to solve by hand: example 7.1 of Li Hang's Statistical Learning Methods.

    For any C of ¼ or more, w = (½, ½), b = −2 and α = (¼, 0, ¼).

    Returns
    -------
    X : ndarray
        The rows, with two columns.
    y : ndarray
        Their labels, −1 or +1.

    Examples
    --------
    >>> import svm_qp as sq
    >>> X, y = sq.datasets.three_points()
    >>> X.tolist(), y.tolist()
    ([[3.0, 3.0], [4.0, 3.0], [1.0, 1.0]], [1, 1, -1])
    """
    return np.array([[3.0, 3.0], [4.0, 3.0], [1.0, 1.0]]), np.array([1, 1, -1])


@described_as(three_points)
def separable(n: int = 40, *, seed: int = 0) -> tuple[Array, Array]:
    """Two clouds that a line separates, with no row in the strip −1 < x₁ < 1 between them.

    Parameters
    ----------
    n : int, default=40
        The number of rows, at least 2.
    seed : int, default=0
        The same seed gives the same rows.

    Returns
    -------
    X, y
        As in `datasets.three_points`.

    Raises
    ------
    InvalidProblemError
        If an argument is not as described.

    Examples
    --------
    >>> import svm_qp as sq
    >>> round(sq.solve_primal(sq.Problem(*sq.datasets.separable(), C=float("inf"))).margin_width, 2)
    2.11
    """
    X, y = _clouds(n, [(-2.2, -0.4), (2.2, 0.4)], [-1, 1], 0.8, seed)
    # Mirroring the rows that fall in the strip keeps the promise for every n and seed.
    X[:, 0] = y * (1 + abs(y * X[:, 0] - 1))
    return X, y


@described_as(separable)
def stray(n: int = 40, *, seed: int = 0) -> tuple[Array, Array]:
    """The rows of ``separable`` and a last one, of class +1 at the mean of class −1, so that no line separates them.

    Parameters
    ----------
    n : int, default=40
        The number of rows before that last one, at least 2.
    seed
        As in `datasets.separable`.

    Returns
    -------
    X, y
        As in `datasets.separable`.

    Raises
    ------
    InvalidProblemError
        As in `datasets.separable`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> sq.solve_primal(sq.Problem(*sq.datasets.stray())).to_frame()["deviation"].iloc[-1]
    'large'
    """
    X, y = separable(n, seed=seed)
    return np.vstack([X, X[y < 0].mean(axis=0)]), np.append(y, 1)


@described_as(separable)
def outlier(n: int = 40, *, seed: int = 0) -> tuple[Array, Array]:
    """The rows of ``separable`` and a last one, of class +1 just short of class −1, so that a line barely separates
    them.

    Parameters
    ----------
    n : int, default=40
        The number of rows before that last one, at least 2.
    seed
        As in `datasets.separable`.

    Returns
    -------
    X, y
        As in `datasets.separable`.

    Raises
    ------
    InvalidProblemError
        As in `datasets.separable`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> round(sq.solve_primal(sq.Problem(*sq.datasets.outlier(), C=float("inf"))).margin_width, 2)
    0.25
    """
    X, y = separable(n, seed=seed)
    negative = X[y < 0]
    foremost = negative[negative[:, 0].argmax()]
    return np.vstack([X, foremost + np.array([0.25, 0.25])]), np.append(y, 1)


@described_as(separable)
def overlapping(n: int = 60, *, noise: float = 1.0, seed: int = 0) -> tuple[Array, Array]:
    """Two Gaussian clouds that run into each other.

    Parameters
    ----------
    n : int, default=60
        The number of rows, at least 2.
    noise : float, default=1.0
        The standard deviation of each coordinate's Gaussian noise, 0 or more.
    seed
        As in `datasets.separable`.

    Returns
    -------
    X, y
        As in `datasets.separable`.

    Raises
    ------
    InvalidProblemError
        As in `datasets.separable`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> X, y = sq.datasets.overlapping(20)
    >>> X.shape
    (20, 2)
    """
    return _clouds(n, [(-1.2, -0.6), (1.2, 0.6)], [-1, 1], noise, seed)


@described_as(separable)
def xor(n: int = 80, *, noise: float = 0.3, seed: int = 0) -> tuple[Array, Array]:
    """Four clouds at (±1, ±1), in which opposite corners share a class: the label is −x₁x₂ at each centre.

    Parameters
    ----------
    n : int, default=80
        The number of rows, at least 4.
    noise : float, default=0.3
        The standard deviation of each coordinate's Gaussian noise, 0 or more.
    seed
        As in `datasets.separable`.

    Returns
    -------
    X, y
        As in `datasets.separable`.

    Raises
    ------
    InvalidProblemError
        As in `datasets.separable`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> X, y = sq.datasets.xor(4, noise=0)  # the four corners themselves
    >>> (y == -X[:, 0] * X[:, 1]).tolist()
    [True, True, True, True]
    """
    return _clouds(n, [(1, 1), (1, -1), (-1, -1), (-1, 1)], [-1, 1, -1, 1], noise, seed)


@described_as(separable)
def rings(n: int = 100, *, noise: float = 0.08, seed: int = 0) -> tuple[Array, Array]:
    """Class +1 on a circle of radius ½, within class −1 on a circle of radius 1.

    Parameters
    ----------
    n : int, default=100
        The number of rows, at least 2.
    noise : float, default=0.08
        The standard deviation of each coordinate's Gaussian noise, 0 or more.
    seed
        As in `datasets.separable`.

    Returns
    -------
    X, y
        As in `datasets.separable`.

    Raises
    ------
    InvalidProblemError
        As in `datasets.separable`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> X, y = sq.datasets.rings()
    >>> sq.SVC().fit(X, y).predict([[0, 0], [1, 0]])
    array([ 1, -1])
    """
    _check(n, noise, seed)
    X, inner = make_circles(int(n), noise=noise, factor=0.5, random_state=seed)
    return X, 2 * inner - 1


@described_as(separable)
def moons(n: int = 100, *, noise: float = 0.3, seed: int = 0) -> tuple[Array, Array]:
    """Two half circles that hook into each other.

    Parameters
    ----------
    n : int, default=100
        The number of rows, at least 2.
    noise : float, default=0.3
        The standard deviation of each coordinate's Gaussian noise, 0 or more.
    seed
        As in `datasets.separable`.

    Returns
    -------
    X, y
        As in `datasets.separable`.

    Raises
    ------
    InvalidProblemError
        As in `datasets.separable`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> X, y = sq.datasets.moons(80)
    >>> X.shape
    (80, 2)
    """
    _check(n, noise, seed)
    X, lower = make_moons(int(n), noise=noise, random_state=seed)
    return X, 2 * lower - 1


def breast_cancer(*, standardize: bool = True) -> tuple[pd.DataFrame, pd.Series]:
    """The Wisconsin diagnostic breast-cancer data of Wolberg, Street and Mangasarian, as scikit-learn ships it.

    Parameters
    ----------
    standardize : bool, default=True
        Shift and scale each column to mean 0 and variance 1.

    Returns
    -------
    X : pandas.DataFrame
        569 samples, with 30 named measurements of their cell nuclei.
    y : pandas.Series
        "benign" or "malignant". The latter is class +1.

    Examples
    --------
    >>> import svm_qp as sq
    >>> X, y = sq.datasets.breast_cancer()
    >>> X.shape, y.value_counts().to_dict()
    ((569, 30), {'benign': 357, 'malignant': 212})
    """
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
