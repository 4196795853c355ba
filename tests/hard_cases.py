"""Ordinary inputs that defeat the textbook models, each with its optimum from 90-digit arithmetic."""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_wine

from svm_qp import RBF, Polynomial, Precomputed, Problem


def blobs(n=200, separation=0.5):
    y = np.resize([1.0, -1.0], n)
    return np.round(np.random.RandomState(0).randn(n, 5) + separation * y[:, None], 6), y


def blobs_and_column(offset, span, n=200):
    X, y = blobs(n)
    return np.column_stack([X, offset + np.random.RandomState(1).randint(0, span, n)]), y


def cancer(C):
    return Problem(*load_breast_cancer(return_X_y=True), C)


def constant_column(n=200):
    X, y = blobs(n)
    return Problem(np.column_stack([X, np.full(n, 1e6)]), y)


def large_units(n=200):
    X, y = blobs(n, separation=2)
    return Problem(1e5 * X, y)


def wine():
    X, cultivar = load_wine(return_X_y=True)
    return Problem(X[cultivar > 0], cultivar[cultivar > 0] == 1, kernel=Polynomial(5, 1 / 13, 1))


def float32_gram(n=200):
    X, y = blobs(n)
    X = X.astype(np.float32).astype(np.float64)
    return Problem((X @ X.T).astype(np.float32), y, 100, Precomputed())


# name → (how to build it, its optimum). Those that take n can be built at any size.
HARD_CASES = {
    "cancer_raw": (lambda: cancer(1), 48.87572571450434),
    "cancer_raw_C1e6": (lambda: cancer(1e6), 11943586.220431201),
    "cancer_hard_margin": (lambda: cancer(np.inf), 292126013.454731),
    "timestamps_year": (lambda n=200: Problem(*blobs_and_column(1.7e9, 31536000, n)), 74.53323831350525),
    "timestamps_minute": (lambda n=200: Problem(*blobs_and_column(1.7e9, 60, n)), 75.00914434443352),
    "years": (lambda n=200: Problem(*blobs_and_column(1990.0, 35, n)), 74.79731720154234),
    "constant_column": (constant_column, 75.06272861319758),
    "overlap_C1e10": (lambda n=200: Problem(*blobs(n), 1e10), 737964374326.9215),
    "separable_C1e10": (lambda n=200: Problem(*blobs(n, separation=2), 1e10), 0.11333008031987686),
    "large_units": (large_units, 1.1333008031987686e-11),
    "rbf_tiny_gamma": (lambda n=100: Problem(*blobs(n), 1e8, RBF(1e-8)), 3947555042.682935),
    "rbf_timestamps": (lambda n=100: Problem(*blobs_and_column(1.7e9, 60, n), 1, RBF(0.01)), 71.95252218361875),
    "poly5_raw_wine": (wine, 4.29886623771649e-17),
    "float32_gram": (float32_gram, 7380.918820486576),
    "zero_weights": (lambda n=200: Problem(*blobs(n), sample_weight=np.arange(n) >= n / 2), 33.48935648498189),
}
