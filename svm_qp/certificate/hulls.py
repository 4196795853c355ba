"""Weights λ ≥ 0 that sum to 1 in each class and give both classes the same mean: Σ λᵢyᵢxᵢ = 0.

Floating point finds such weights, but cannot tell touching hulls from close ones. Two proofs can.
"""

import math
from typing import Any

import numpy as np
from scipy.optimize import nnls

from svm_qp.support.arrays import EPS, Array

CLOSE = 1e-9  # Hulls this near, with every column scaled to size 1, are worth a proof.
MOST_EXACT_WORK = 2e8  # operations on machine words: a few seconds


def approximate_meeting(X: Array, y: Array) -> Array | None:
    system = _system(X - np.median(X, axis=0), y)
    if len(system) > len(y) + 2:  # Fewer equations say the same.
        system = np.vstack([np.linalg.qr(system[:-2], mode="r"), system[-2:]])
    try:
        weights, distance = nnls(system, _right_side(len(system)), maxiter=10 * len(y))
    except RuntimeError:
        return None
    return np.where(weights > 4 * EPS, weights, 0) if distance < CLOSE else None


def enclosed_meeting(X: Array, ulps: int, y: Array, guess: Array) -> Array | None:
    """The guess, if its rows give a square system whose exact solution is too close to it to be negative.

    Each entry of X may be wrong by `ulps` roundings.
    """
    rows = np.flatnonzero(guess)
    X, weights, offsets = X[rows], guess[rows], X[rows] - X[rows[0]]
    varies = X.any(axis=0) if ulps else offsets.any(axis=0)
    size = abs(offsets[:, varies]).max(axis=0, initial=0)
    if len(size) + 2 != len(rows) or not size.all():
        return None
    A = _system(offsets, y[rows])
    error = (len(rows) + 4) * EPS * abs(A)
    error[:-2] += ulps * EPS * (abs(X) + abs(X[0]))[:, varies].T / size[:, None]
    try:
        inverse = np.linalg.inv(A)
    except np.linalg.LinAlgError:
        return None
    contraction = (abs(np.eye(len(A)) - inverse @ A) + abs(inverse) @ error).sum(axis=1).max()
    distance = (abs(inverse) @ (abs(A @ weights - _right_side(len(A))) + error @ weights)).max()
    return guess if contraction < 1 / 2 and 4 * distance < weights.min() else None


def exact_meeting(X: Array, y: Array) -> Array | None:
    """Weights for rows of Fractions, by the simplex method in integers. The first rows are tried first."""
    equations = [[*(column * y.astype(int).astype(object)), 0] for column in X.T] + [
        [*(y == sign).tolist(), 1] for sign in (1, -1)
    ]
    tableau = np.array([_whole_numbers(equation) for equation in equations], dtype=object)
    basis, divisor, work = np.full(len(tableau), -1), 1, 0.0
    while work < MOST_EXACT_WORK:
        signs = np.sign(tableau).astype(np.int8) * (1 if divisor > 0 else -1)
        unused, negative = (basis < 0) & signs.any(axis=1), signs[:, -1] < 0
        if unused.any():  # Gaussian elimination, until every equation has its row or says 0 = 0
            column = int(signs[unused].any(axis=0).argmax())
            line = int((unused & (signs[:, column] != 0)).argmax())
        elif negative.any():  # Bland's rule, which cannot cycle
            line = int(np.where(negative, basis, len(y)).argmin())
            column = int((signs[line] < 0).argmax())
        else:
            return np.bincount(basis[basis >= 0], [value / divisor for value in tableau[basis >= 0, -1]], len(y))
        if column == len(y):  # Only the right side is left, so this equation cannot hold.
            return None
        pivot_line = tableau[line]
        tableau = (tableau * pivot_line[column] - np.outer(tableau[:, column], pivot_line)) // divisor
        tableau[line], basis[line], divisor = pivot_line, column, pivot_line[column]
        work += tableau.size * (20 + (divisor.bit_length() / 64) ** 2)
    return None


def _system(X: Array, y: Array) -> Array:
    """Whether hulls meet does not depend on the columns' units, so each is given the same size."""
    size = abs(X).max(axis=0)
    return np.vstack([(X[:, size > 0] / size[size > 0]).T * y, y > 0, y < 0])


def _right_side(equations: int) -> Array:
    return np.append(np.zeros(equations - 2), [1, 1])


def _whole_numbers(equation: list[Any]) -> list[int]:
    denominator = math.lcm(*(value.denominator for value in equation))
    return [int(value * denominator) for value in equation]
