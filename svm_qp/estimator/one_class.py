"""The outlier detector."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from svm_qp.estimator.base import SingleSVM
from svm_qp.estimator.chunked import lazily
from svm_qp.problem import OneClassProblem, inputs
from svm_qp.support.arrays import Array


class OneClassSVM(OutlierMixin, SingleSVM):
    """scikit-learn's `OneClassSVM`, with the certified `solution_`. As in LIBSVM, f is multiplied by νW.

    A row on the boundary is an inlier, so that at most the share ν of the training weight is predicted −1.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        terms: Any = None,
        tol: float = 1e-6,
        solver: str = "auto",
        max_time: float | None = None,
        verbose: bool = False,
        cache_size: float = 200,
        shrinking: bool = True,
        max_iter: int = -1,
    ):
        self._keep(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **data: Any) -> Self:
        self._fit(X, None, sample_weight, data)
        return self

    @property
    def offset_(self) -> Array:
        return -self.intercept_

    @lazily
    def decision_function(self, X: Any) -> Array:
        return self._scores(X)

    @lazily
    def score_samples(self, X: Any) -> Array:
        return self._scores(X) + self.offset_

    @lazily
    def predict(self, X: Any) -> Array:
        return np.where(self._scores(X, for_signs=True) >= 0, 1, -1)

    def _problem(self) -> tuple[Any, dict[str, Any]]:
        return OneClassProblem, {"nu": inputs.read_nu(self.nu)}

    def _scale(self, solution: Any) -> float:
        if solution.certificate.is_zero:
            warnings.warn(solution._constant_note(), stacklevel=5)
        return solution.problem.nu * float(solution.problem.weights.sum())
