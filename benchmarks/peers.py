"""The other solvers, each at its default tolerance."""

import importlib.util
from functools import partial
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
from rehline import ReHLine
from sklearn import svm
from sklearn.multiclass import OneVsOneClassifier

from svm_qp.support.arrays import compact, dense


def kernel_peers(kind="SVC", **options):
    libraries = {"scikit-learn": svm}
    if importlib.util.find_spec("sklearnex"):  # Intel builds it for x86 only
        libraries["intelex"] = importlib.import_module("sklearnex.svm")
    return {
        name: partial(getattr(library, kind), cache_size=2000, **options)
        for name, library in libraries.items()
        if hasattr(library, kind)
    }


def by_pairs(model):
    """LIBSVM has no threads of its own, so this is its way to both cores."""
    return OneVsOneClassifier(model, n_jobs=2)


def liblinear(X, y, C):
    return svm.LinearSVC(C=C, loss="hinge", random_state=0).fit(X, y)


def rehline(X, y, C):
    signs = np.where(y == y.max(), 1.0, -1.0)
    return _with_intercept(ReHLine(C=C, U=-signs[None], V=np.ones((1, len(y)))), X)


def rehline_squared(X, y, C):
    """Its Huber piece, with no end to the parabola, is half a square."""
    signs, ones = np.where(y == y.max(), 1.0, -1.0), np.ones((1, len(y)))
    return _with_intercept(ReHLine(C=C, S=-np.sqrt(2) * signs[None], T=np.sqrt(2) * ones, Tau=np.inf * ones), X)


def rehline_tube(X, y, C, epsilon, above, below):
    """`above` and `below` weigh the two sides."""
    slopes = np.outer([-above, below], np.ones(len(y)))
    return _with_intercept(ReHLine(C=C, U=slopes, V=np.array([above * (y - epsilon), below * (-y - epsilon)])), X)


def _with_intercept(model, X):
    model.fit(np.column_stack([dense(X), np.ones(X.shape[0])]))
    return SimpleNamespace(coef_=model.coef_[:-1], intercept_=model.coef_[-1])


def whole_primal(X, y, C, constrain=lambda w, b, scores: []):
    """The textbook primal on Clarabel, given sparse rows where they are faster."""
    signs, w, b, xi = np.where(y == y.max(), 1.0, -1.0), cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(y))
    scores = compact(X) @ w + b
    constraints = [cp.multiply(signs, scores) >= 1 - xi, xi >= 0, *constrain(w, b, scores)]
    cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi)), constraints).solve(solver="CLARABEL")
    return SimpleNamespace(coef_=w.value, intercept_=b.value)


def whole_dual(X, y, C, kernel=None):
    signs, alpha = np.where(y == y.max(), 1.0, -1.0), cp.Variable(len(y))
    signed = cp.multiply(signs, alpha)
    norm = cp.sum_squares(X.T @ signed) if kernel is None else cp.quad_form(signed, cp.psd_wrap(kernel(X)))
    constraints = [alpha >= 0, alpha <= C, signs @ alpha == 0]
    return cp.Problem(cp.Maximize(cp.sum(alpha) - norm / 2), constraints).solve(solver="CLARABEL")
