import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from sklearn.datasets import load_breast_cancer

import svm_qp as sq

settings.register_profile(
    "seeded", derandomize=True, max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=[sq.solve_primal, sq.solve_dual], ids=["primal", "dual"], scope="session")
def solve(request):
    return request.param


@pytest.fixture(params=["CLARABEL", "OSQP"])
def solver(request):
    return request.param


@pytest.fixture(scope="session")
def cancer():
    """Standardized, with malignant = 1."""
    X, benign = load_breast_cancer(return_X_y=True)
    return (X - X.mean(axis=0)) / X.std(axis=0), 1 - benign


def clouds(n=60, d=3, seed=0, shift=0.6):
    random = np.random.default_rng(seed)
    y = np.resize([1, -1], n)
    return random.normal(size=(n, d)) + shift * y[:, None] * (np.arange(d) < 3), y
