"""Small problems of every shape that the general form has, with their optima from plain CVXPY."""

from dataclasses import replace
from functools import cache

import cvxpy as cp
import numpy as np
from scipy import sparse

import svm_qp as sq
from svm_qp.certificate import KernelSpace, LinearSpace, assess
from svm_qp.kernels.gram import PLAIN
from svm_qp.methods.method import Goal
from svm_qp.problem.pieces import Pieces
from svm_qp.support.clock import Clock
from svm_qp.support.progress import ProgressBar
from tests.conftest import clouds

SHAPES = ["hinge", "hard margin", "no intercept", "regression", "quantile", "one class", "two groups", "squared"]
KERNEL = sq.RBF(0.3)


@cache
def example(shape, n=120):
    """The pieces, and a row for each. The last column lies far from zero."""
    X, y = clouds(n, 4, shift=2.5 if shape == "hard margin" else 0.6)
    X[:, -1] = X[:, -1] / 50 + 5
    weights, noise = 1.0 + np.arange(n) % 3, np.random.default_rng(1).normal(size=n)
    zeros, ones, values = np.zeros(n), np.ones(n), X[:, 0] - X[:, 1] / 2 + noise / 3

    def one_sided(target, bounds, sums, group=None):
        group = np.zeros(len(target), np.int8) if group is None else group.astype(np.int8)
        return Pieces(1.0 * target, np.minimum(bounds, 0), np.maximum(bounds, 0), group, np.array(sums, float))

    match shape:
        case "hinge" | "no intercept":
            return one_sided(y, y * weights / 2, [0] * (shape == "hinge")), X
        case "squared":
            return replace(one_sided(y, y * np.inf, [0]), stiffness=weights), X
        case "hard margin":
            return one_sided(y, y * np.inf, [0]), X
        case "regression":
            return one_sided(np.append(values - 0.2, values + 0.2), np.append(weights, -weights), [0]), np.vstack(
                [X, X]
            )
        case "quantile":
            return Pieces(values, -0.2 * weights, 0.8 * weights, zeros.astype(np.int8), np.zeros(1)), X
        case "one class":
            return one_sided(zeros, ones / (0.3 * n), [1]), X
        case "two groups":
            return one_sided(zeros, y * weights * 10 / n, [7, -7], y < 0), X


def space_for(pieces, X, kind):
    if kind == "kernel":
        return KernelSpace(X, KERNEL, PLAIN, is_centred=pieces.is_balanced)
    return LinearSpace(
        sparse.csr_array(np.pad(X, [(0, 0), (0, 20)])) if kind == "sparse" else X, PLAIN, pieces.is_balanced
    )


@cache
def optimum(shape, kind, n=120):
    pieces, X = example(shape, n)
    if kind == "kernel":
        values, vectors = np.linalg.eigh(KERNEL(X))
        X = vectors[:, values > 1e-12] * np.sqrt(values[values > 1e-12])
    beta, bounded = cp.Variable(pieces.n), np.clip([pieces.low, pieces.high], -1e4, 1e4)
    sums = [cp.sum(beta[pieces.group == group]) == total for group, total in enumerate(pieces.sums)]
    objective = cp.Maximize(pieces.target @ beta - cp.sum_squares(X.T @ beta) / 2 - pieces.ridge @ beta**2 / 2)
    return cp.Problem(objective, [bounded[0] <= beta, beta <= bounded[1], *sums]).solve("CLARABEL")


def goal(tol=1e-7):
    return Goal(tol, Clock(), ProgressBar(tol, Clock(), progress=False))


def assessed(pieces, space, point):
    return assess(pieces, space, point.beta, point.w, None, 1e-6)


def gap(pieces, space, point):
    """Relative to the optimum's size, which may be negative."""
    certificate = assessed(pieces, space, point).certificate
    return certificate.gap / abs(certificate.dual)
