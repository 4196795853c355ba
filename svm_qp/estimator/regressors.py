"""The regressors. Each has the certified `solution_`."""

from typing import Any, Self

from sklearn.base import RegressorMixin

from svm_qp.estimator.base import SingleSVM
from svm_qp.estimator.chunked import lazily, lazy_score
from svm_qp.estimator.classifiers import SVC
from svm_qp.problem import NuRegressionProblem, QuantileProblem, RegressionProblem, inputs
from svm_qp.problem.regression import read_epsilon, read_finite_C, read_quantile
from svm_qp.support.arrays import Array
from svm_qp.support.docstrings import described_as
from svm_qp.support.lazy import is_lazy


class BaseRegressor(RegressorMixin, SingleSVM):
    @described_as(SVC.fit)
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **data: Any) -> Self:
        """Fit the model, and certify it. A fit that fails leaves the earlier one whole.

        Parameters
        ----------
        X
            As in `SVC.fit`.
        y : array-like of shape (rows,)
            The number to predict for each row.
        sample_weight, **data
            As in `SVC.fit`.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        InvalidProblemError, NotCertifiedError, InfeasibleError
            As in `SVC.fit`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> model = sq.SVR(kernel="linear", C=10, epsilon=0).fit([[0], [1], [2]], [0, 2, 4])
        >>> model.coef_.round(3)
        array([[2.]])
        """
        self._fit(X, y, sample_weight, data)
        return self

    @described_as(SVC.decision_function)
    @lazily
    def predict(self, X: Any) -> Array:
        """Predict each row's number.

        Parameters
        ----------
        X
            As in `SVC.decision_function`.

        Returns
        -------
        ndarray of shape (rows,)
            f(x).

        Raises
        ------
        InvalidProblemError, NotFittedError
            As in `SVC.decision_function`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> model = sq.SVR(kernel="linear", C=10, epsilon=0).fit([[0], [1], [2]], [0, 2, 4])
        >>> model.predict([[3]]).round(3)
        array([6.])
        """
        return self._scores(X)

    @described_as(SVC.score)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure R² on some rows.

        Parameters
        ----------
        X, y, sample_weight
            As in `SVC.score`.

        Returns
        -------
        float
            1 for perfect predictions, and 0 for ones no better than the mean of y.

        Examples
        --------
        >>> import svm_qp as sq
        >>> model = sq.SVR(kernel="linear", C=10, epsilon=0).fit([[0], [1], [2]], [0, 2, 4])
        >>> round(model.score([[3], [4]], [6, 8]), 3)
        1.0
        """
        if is_lazy(X):
            return lazy_score("r2_score", self.predict(X), y, sample_weight)
        return super().score(X, y, sample_weight)


@described_as(SVC)
class SVR(BaseRegressor):
    """A support vector regressor that takes the place of scikit-learn's, with every fit certified.

    It solves a `RegressionProblem`. docs/estimator.md lists every difference from scikit-learn.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a unit of slack: above 0, and finite.
    epsilon : float, default=0.1
        The largest error that costs nothing, in the units of y.
    kernel, degree, gamma, coef0, terms, tol, solver, max_time, verbose, cache_size, shrinking, max_iter
        As in `SVC`.

    Attributes
    ----------
    n_features_in_, feature_names_in_, shape_fit_, n_iter_, fit_status_
        As in `SVC`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> model = sq.SVR(kernel="linear", C=10, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4])
    >>> model.coef_.round(3), model.solution_.certificate.holds
    (array([[1.5]]), True)
    """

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


@described_as(SVR)
class NuSVR(BaseRegressor):
    """A ν-regressor that takes the place of scikit-learn's, with every fit certified.

    It solves a `NuRegressionProblem`. The ε that it finds is ``solution_.epsilon``.

    Parameters
    ----------
    C
        As in `SVR`.
    nu : float, default=0.5
        Above 0, and at most 1. At most this share of the weight has an error above ε, and at least this share is on
        support vectors.
    kernel, degree, gamma, coef0, terms, tol, solver, max_time, verbose, cache_size, shrinking, max_iter
        As in `SVR`.

    Attributes
    ----------
    n_features_in_, feature_names_in_, shape_fit_, n_iter_, fit_status_
        As in `SVR`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> model = sq.NuSVR(kernel="linear", C=100).fit([[0], [0], [1], [1]], [0, 1, 2, 3])
    >>> round(model.solution_.epsilon, 3)
    0.5
    """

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


@described_as(SVR)
class QuantileSVR(BaseRegressor):
    """A regressor that predicts a quantile of y, with every fit certified.

    It solves a `QuantileProblem`.

    Parameters
    ----------
    C
        As in `SVR`.
    quantile : float, default=0.5
        The share of the rows that should lie below the prediction, strictly between 0 and 1.
    kernel, degree, gamma, coef0, terms, tol, solver, max_time, verbose, cache_size, shrinking, max_iter
        As in `SVR`.

    Attributes
    ----------
    n_features_in_, feature_names_in_, shape_fit_, n_iter_, fit_status_
        As in `SVR`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> sq.QuantileSVR(quantile=0.7).fit([[0]] * 5, [1, 2, 3, 4, 50]).predict([[0]]).round(3)
    array([4.])
    """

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
