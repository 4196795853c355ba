"""The regressors. Each has the certified `solution_`."""

from typing import Any, Self

from sklearn.base import RegressorMixin

from svm_qp.estimator.base import SingleSVM
from svm_qp.estimator.chunked import lazily, lazy_score
from svm_qp.problem import NuRegressionProblem, QuantileProblem, RegressionProblem, inputs
from svm_qp.problem.regression import read_epsilon, read_finite_C, read_quantile
from svm_qp.support.arrays import Array
from svm_qp.support.lazy import is_lazy


class BaseRegressor(RegressorMixin, SingleSVM):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **data: Any) -> Self:
        self._fit(X, y, sample_weight, data)
        return self

    @lazily
    def predict(self, X: Any) -> Array:
        return self._scores(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of `predict`."""
        if is_lazy(X):
            return lazy_score("r2_score", self.predict(X), y, sample_weight)
        return super().score(X, y, sample_weight)


class SVR(BaseRegressor):
    """scikit-learn's `SVR`, certified to a relative gap of `tol`. docs/estimator.md lists every difference."""

    epsilon: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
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

    def _problem(self) -> tuple[Any, dict[str, Any]]:
        return RegressionProblem, {"C": read_finite_C(self.C), "epsilon": read_epsilon(self.epsilon)}


class NuSVR(BaseRegressor):
    """scikit-learn's `NuSVR`, certified as `SVR` is. The tube that it finds is `solution_.epsilon`."""

    def __init__(
        self,
        *,
        C: float = 1.0,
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

    def _problem(self) -> tuple[Any, dict[str, Any]]:
        return NuRegressionProblem, {"C": read_finite_C(self.C), "nu": inputs.read_nu(self.nu)}


class QuantileSVR(BaseRegressor):
    """Predicts the `quantile` of y, under the pinball loss. The other parameters are those of `SVR`."""

    quantile: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        quantile: float = 0.5,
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

    def _problem(self) -> tuple[Any, dict[str, Any]]:
        return QuantileProblem, {"C": read_finite_C(self.C), "quantile": read_quantile(self.quantile)}
