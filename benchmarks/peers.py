"""The other solvers, each at its default tolerance."""

import importlib.util
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
from rehline import ReHLine
from sklearn.svm import SVC, LinearSVC

from svm_qp.support.arrays import compact, dense


def kernel_peers(**options):
    peers = {"scikit-learn": lambda: SVC(cache_size=2000, **options)}
    if importlib.util.find_spec("sklearnex"):  # Intel builds it for x86 only
        from sklearnex.svm import SVC as IntelSVC

        peers["intelex"] = lambda: IntelSVC(cache_size=2000, **options)
    return peers


def liblinear(X, y, C):
    return LinearSVC(C=C, loss="hinge", random_state=0).fit(X, y)


def rehline(X, y, C):
    signs = np.where(y == y.max(), 1.0, -1.0)
    model = ReHLine(C=C, U=-signs[None], V=np.ones((1, len(y))))
    model.fit(np.column_stack([dense(X), np.ones(len(y))]))
    return SimpleNamespace(coef_=model.coef_[:-1], intercept_=model.coef_[-1])


def whole_primal(X, y, C, constrain=lambda w, scores: []):
    """The textbook primal on Clarabel, given sparse rows where they are faster."""
    signs, w, b, xi = np.where(y == y.max(), 1.0, -1.0), cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(y))
    scores = compact(X) @ w + b
    constraints = [cp.multiply(signs, scores) >= 1 - xi, xi >= 0, *constrain(w, scores)]
    cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi)), constraints).solve(solver="CLARABEL")
    return SimpleNamespace(coef_=w.value, intercept_=b.value)


def whole_dual(X, y, C, kernel=None):
    signs, alpha = np.where(y == y.max(), 1.0, -1.0), cp.Variable(len(y))
    signed = cp.multiply(signs, alpha)
    norm = cp.sum_squares(X.T @ signed) if kernel is None else cp.quad_form(signed, cp.psd_wrap(kernel(X)))
    constraints = [alpha >= 0, alpha <= C, signs @ alpha == 0]
    return cp.Problem(cp.Maximize(cp.sum(alpha) - norm / 2), constraints).solve(solver="CLARABEL")
