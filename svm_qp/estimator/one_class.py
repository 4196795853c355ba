"""The outlier detector."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from svm_qp.estimator.base import SingleSVM
from svm_qp.estimator.chunked import lazily
from svm_qp.estimator.classifiers import SVC
from svm_qp.problem import OneClassProblem, inputs
from svm_qp.support.arrays import Array
from svm_qp.support.docstrings import described_as


@described_as(SVC)
class OneClassSVM(OutlierMixin, SingleSVM):
    """An outlier detector that takes the place of scikit-learn's, with every fit certified.

    It solves a `OneClassProblem`. As in LIBSVM, f is multiplied by ν times the total weight.

    Parameters
    ----------
    nu : float, default=0.5
        Above 0, and at most 1. At most this share of the training weight is called an outlier, and at least this share
        is on support vectors.
    kernel, degree, gamma, coef0, terms, tol, solver, max_time, verbose, cache_size, shrinking, max_iter
        As in `SVC`.

    Attributes
    ----------
    n_features_in_, feature_names_in_, shape_fit_, n_iter_, fit_status_
        As in `SVC`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> model = sq.OneClassSVM(nu=0.5).fit(sq.datasets.overlapping()[0])
    >>> model.predict([[1, 0.5], [9, 9]]), model.solution_.certificate.holds
    (array([ 1, -1]), True)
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

    @described_as(SVC.fit)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **data: Any) -> Self:
        """Fit the model, and certify it. A fit that fails leaves the earlier one whole.

        Parameters
        ----------
        X
            As in `SVC.fit`.
        y : optional
            Unused.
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
        >>> model = sq.OneClassSVM(nu=0.5).fit(sq.datasets.overlapping()[0])
        >>> len(model.support_)
        32
        """
        self._fit(X, None, sample_weight, data)
        return self

    @property
    def offset_(self) -> Array:
        """The value of ``score_samples`` on the boundary."""
        return -self.intercept_

    @described_as(SVC.decision_function)
    @lazily
    def decision_function(self, X: Any) -> Array:
        """Compute f(x) for each row.

        Parameters
        ----------
        X
            As in `SVC.decision_function`.

        Returns
        -------
        ndarray of shape (rows,)
            It is negative for an outlier.

        Raises
        ------
        InvalidProblemError, NotFittedError
            As in `SVC.decision_function`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> model = sq.OneClassSVM(nu=0.5).fit(sq.datasets.overlapping()[0])
        >>> model.decision_function([[1, 0.5], [9, 9]]).round(1)
        array([ 0.5, -8.5])
        """
        return self._scores(X)

    @described_as(SVC.decision_function)
    @lazily
    def score_samples(self, X: Any) -> Array:
        """Score how usual each row is.

        Parameters
        ----------
        X
            As in `SVC.decision_function`.

        Returns
        -------
        ndarray of shape (rows,)
            ``decision_function`` plus ``offset_``.

        Raises
        ------
        InvalidProblemError, NotFittedError
            As in `SVC.decision_function`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> model = sq.OneClassSVM(nu=0.5).fit(sq.datasets.overlapping()[0])
        >>> model.score_samples([[1, 0.5], [9, 9]]).round(1)
        array([8.9, 0. ])
        """
        return self._scores(X) + self.offset_

    @described_as(SVC.decision_function)
    @lazily
    def predict(self, X: Any) -> Array:
        """Tell outliers from inliers.

        Parameters
        ----------
        X
            As in `SVC.decision_function`.

        Returns
        -------
        ndarray of shape (rows,)
            −1 for an outlier, and +1 for any other row. A row on the boundary is an inlier.

        Raises
        ------
        InvalidProblemError, NotFittedError
            As in `SVC.decision_function`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> model = sq.OneClassSVM(nu=0.5).fit(sq.datasets.overlapping()[0])
        >>> model.predict([[1, 0.5], [9, 9]])
        array([ 1, -1])
        """
        return np.where(self._scores(X, for_signs=True) >= 0, 1, -1)

    def _problem(self) -> tuple[Any, dict[str, Any]]:
        return OneClassProblem, {"nu": inputs.read_nu(self.nu)}

    def _scale(self, solution: Any) -> float:
        if solution.certificate.is_zero:
            warnings.warn(solution._constant_note(), stacklevel=5)
        return solution.problem.nu * float(solution.problem.weights.sum())
