"""One ordinary problem of each model besides the hinge, of any size and with any kernel."""

import numpy as np

import svm_qp as sq
from tests.conftest import clouds


def data(n=90, d=3):
    """Rows, unequal classes, and a target."""
    X, y = clouds(n, d)
    y[1::6] = 1
    return X + 2, y, 2 + X[:, 0] - np.tanh(X[:, 1]) + np.random.default_rng(1).normal(size=n) / 2


MODELS = {
    "squared hinge": lambda X, y, t, **given: sq.Problem(X, y, 0.5, **given, loss="squared_hinge"),
    "no intercept": lambda X, y, t, **given: sq.Problem(X, y, 0.5, **given, intercept=False),
    "nu": lambda X, y, t, **given: sq.NuProblem(X, y, 0.6, **given),
    "one class": lambda X, y, t, **given: sq.OneClassProblem(X, 0.3, **given),
    "regression": lambda X, y, t, **given: sq.RegressionProblem(X, t, 0.5, 0.2, **given),
    "nu regression": lambda X, y, t, **given: sq.NuRegressionProblem(X, t, 0.5, 0.4, **given),
    "quantile": lambda X, y, t, **given: sq.QuantileProblem(X, t, 0.5, 0.8, **given),
}
KERNELS = [sq.Linear(), sq.RBF(0.3)]


def problem_of(model, kernel=KERNELS[0], n=90, **given):
    return MODELS[model](*data(n), kernel=kernel, **given)
