"""The classifiers, which take several classes one against one."""

import warnings
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from svm_qp.errors import InvalidProblemError
from svm_qp.estimator.base import BaseSVM, as_invalid_problem, read_n_jobs
from svm_qp.estimator.chunked import fit_in_chunks, lazily, lazy_score
from svm_qp.estimator.functions import votes
from svm_qp.estimator.parts import Parts
from svm_qp.estimator.terms import UsersTerms
from svm_qp.problem import NuProblem, Problem, inputs
from svm_qp.problem.problem import read_parameters
from svm_qp.solution.kinds import too_small_a_nu
from svm_qp.support.arrays import Array, Matrix, take
from svm_qp.support.docstrings import described_as
from svm_qp.support.lazy import is_lazy

SCORES_AT_A_TIME = 4_000_000  # rows times pairs of classes


def _is_calibrated(model: Any) -> bool:
    if not model._wants_probability:
        raise AttributeError("predict_proba is not available when probability=False. Fit with probability=True.")
    return True


class BaseClassifier(ClassifierMixin, BaseSVM):
    class_weight: Any
    decision_function_shape: str
    break_ties: bool
    probability: bool | str
    n_jobs: int | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **data: Any) -> Self:
        """Fit the model, and certify it. A fit that fails leaves the earlier one whole.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, of shape (rows, columns)
            The training rows, or their Gram matrix for a precomputed kernel. For Dask, see docs/dask.md.
        y : array-like of shape (rows,)
            Their labels, of two classes or more.
        sample_weight : array-like of shape (rows,), optional
            A number, 0 or more, for each row. A weight of 2 equals a repeated row.
        **data : array-like
            Further values by row, for the ``terms`` function.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        InvalidProblemError
            If the data or a parameter is malformed, or the kernel is indefinite.
        NotCertifiedError
            If the gap cannot be proved, or time runs out.
        InfeasibleError
            If a hard margin or your own constraints cannot be met.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.SVC(kernel="linear").fit(*sq.datasets.three_points()).coef_.round(3)
        array([[0.5, 0.5]])
        """
        with self._all_or_nothing():
            self.__dict__.pop("_calibration", None)
            if is_lazy(X):
                fit_in_chunks(self, X, y, sample_weight, data)
                return self
            n_jobs, unweighed = read_n_jobs(self.n_jobs), self._read_parts(X, y, sample_weight, data)
            self._solve(parts := self._weighed(unweighed), n_jobs)
            if self._wants_probability:
                from svm_qp.estimator.probability import Calibration  # scikit-learn is slow to load its calibration.

                refitted_scores = partial(self._refitted_scores, parts)
                self._calibration = Calibration(refitted_scores, np.asarray(parts.y), parts.weights, unweighed.weights)
        return self

    def _read_parts(self, X: Any, y: Any, sample_weight: Any, data: dict[str, Any]) -> Parts:
        kind, parameters = self._problem()
        rows, y, kernel, names = self._read(X, y)
        self.classes_, weights = self._read_classes(y), inputs.read_sample_weight(sample_weight, len(y))
        codes, terms = np.searchsorted(self.classes_, y), UsersTerms.read(self.terms, data, weights)
        return Parts(kind, parameters | names, rows, codes, weights, kernel, self.classes_, terms)

    def _read_classes(self, y: Array) -> Array:
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise InvalidProblemError(
                f'decision_function_shape is {self.decision_function_shape!r}. Give "ovr" or "ovo".'
            )
        return _classes_of(y)

    def _weighed(self, parts: Parts) -> Parts:
        codes = np.asarray(parts.y)
        self.class_weight_ = inputs.read_class_weight(
            self.class_weight, self.classes_, np.bincount(codes, parts.weights)
        )
        weights = parts.weights * self.class_weight_[codes]
        if np.count_nonzero(np.bincount(codes, weights)) < 2:
            raise InvalidProblemError("Only one class has rows with weight. An SVM needs two classes or more.")
        return replace(super()._weighed(parts), weights=weights)

    def _refitted_scores(self, parts: Parts, weights: Array, rows: Array) -> Array:
        fields, totals = dict(parts.fields), np.bincount(np.asarray(parts.y), weights)
        if "nu" in fields:  # Holding rows out can leave a class too light for ν.
            lightest = totals[totals > 0].min()
            fields["nu"] = min(fields["nu"], 2 * lightest / (lightest + totals.max()))
        fold = copy(self)
        training, held_out = replace(parts, weights=weights, fields=fields), take(parts.X, rows)
        if parts.terms is not None:  # A term could read the labels of rows that merely have no weight.
            kept = np.flatnonzero(weights == parts.weights)
            training, held_out = training.on_rows(kept), held_out if parts.kernel.reads_rows else held_out[:, kept]
        fold._solve(training, self.n_jobs)
        return fold._class_scores(held_out)

    @property
    def solutions_(self) -> Mapping[Any, Any]:
        """The `Solution` for each pair of labels, such as ``solutions_[0, 1]``, with the greater label positive."""
        check_is_fitted(self)
        return self._solutions

    @property
    def solution_(self) -> Any:
        """The one `Solution` of a fit to two classes."""
        if len(self.solutions_) > 1:
            raise AttributeError("With more than two classes there is a solution for each pair. Use solutions_.")
        return next(iter(self.solutions_.values()))

    @lazily
    def decision_function(self, X: Any) -> Array:
        """Compute the scores of each row.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            New rows, with the columns of the training rows. For rows on Dask, the result is a lazy Dask array.

        Returns
        -------
        ndarray
            For two classes, f(x), which is positive towards ``classes_[1]``. For more, a column for each class or each
            pair, as ``decision_function_shape`` says.

        Raises
        ------
        InvalidProblemError
            If the rows do not have the training rows' columns, or a value is missing.
        NotFittedError
            If ``fit`` has not been called.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.SVC(kernel="linear").fit(*sq.datasets.three_points()).decision_function([[4, 4]]).round(3)
        array([2.])
        """
        if len(self._fitted.n_support) == 2:
            return self._scores(X)
        rows = self._new_rows(X)
        return self._fitted(rows) if self.decision_function_shape == "ovo" else self._class_scores(rows)

    @lazily
    @described_as(decision_function)
    def predict(self, X: Any) -> Array:
        """Predict each row's class.

        Parameters
        ----------
        X
            As in `SVC.decision_function`.

        Returns
        -------
        ndarray of shape (rows,)
            The label that wins the most pairs. For two classes, the greater where f(x) ≥ 0.

        Raises
        ------
        InvalidProblemError, NotFittedError
            As in `SVC.decision_function`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.SVC().fit([[0], [1], [5], [6]], ["low", "low", "up", "up"]).predict([[7]]).tolist()
        ['up']
        """
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InvalidProblemError('break_ties must be False when decision_function_shape is "ovo".')
        if len(self._fitted.n_support) == 2:
            return self.classes_[(self._scores(X, for_signs=True) >= 0).astype(np.intp)]
        winners = self._in_blocks(
            self._new_rows(X), lambda scores: votes(scores, self._fitted.sides, self.break_ties).argmax(axis=1)
        )
        return self.classes_[winners]

    @available_if(_is_calibrated)
    @lazily
    @described_as(decision_function)
    def predict_proba(self, X: Any) -> Array:
        """Estimate the probability of each class. This needs ``probability=True``.

        Parameters
        ----------
        X
            As in `SVC.decision_function`.

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of ``classes_``. They come from a sigmoid that is fitted to held-out scores, so the highest
            need not be the class that ``predict`` gives.

        Raises
        ------
        InvalidProblemError, NotFittedError
            As in `SVC.decision_function`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> model = sq.SVC(probability=True).fit(*sq.datasets.moons())
        >>> model.predict_proba([[1, -0.5]]).round(1)
        array([[0., 1.]])
        """
        check_is_fitted(self, "_calibration", msg="predict_proba is not available when fitted with probability=False.")
        return self._calibration(self._class_scores(self._new_rows(X)))

    @available_if(_is_calibrated)
    @described_as(decision_function)
    def predict_log_proba(self, X: Any) -> Array:
        """Estimate the logarithm of the probability of each class. This needs ``probability=True``.

        Parameters
        ----------
        X
            As in `SVC.decision_function`.

        Returns
        -------
        ndarray of shape (rows, classes)
            The logarithm of ``predict_proba``.

        Raises
        ------
        InvalidProblemError, NotFittedError
            As in `SVC.decision_function`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> model = sq.SVC(probability=True).fit(*sq.datasets.moons())
        >>> model.predict_log_proba([[1, -0.5]]).shape
        (1, 2)
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy on some rows.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            The rows to predict.
        y : array-like of shape (rows,)
            The true value for each.
        sample_weight : array-like of shape (rows,), optional
            How much each row counts.

        Returns
        -------
        float
            The share of the weight that ``predict`` gets right.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.SVC().fit(*sq.datasets.moons()).score(*sq.datasets.moons(seed=1))
        0.92
        """
        if is_lazy(X):
            return lazy_score("accuracy_score", self.predict(X), y, sample_weight)
        return super().score(X, y, sample_weight)

    @property
    def _wants_probability(self) -> bool:
        """scikit-learn's own default is now the word "deprecated"."""
        return self.probability != "deprecated" and bool(self.probability)

    def _class_scores(self, rows: Matrix) -> Array:
        """A column for each class, or one for two."""
        if len(self.classes_) == 2:
            return self._fitted(rows)
        return self._in_blocks(rows, lambda scores: votes(scores, self._fitted.sides, with_confidence=True))

    def _in_blocks(self, rows: Matrix, summarize: Callable[[Array], Array]) -> Array:
        """The scores of all pairs can take far more room than the rows, so they are summarized as they come."""
        block = 1 + SCORES_AT_A_TIME // len(self._fitted.intercept)
        blocks = [rows] if rows.shape[0] <= block else (rows[i : i + block] for i in range(0, rows.shape[0], block))
        return np.concatenate([summarize(self._fitted(some)) for some in blocks])


class SVC(BaseClassifier):
    """A support vector classifier that takes the place of scikit-learn's, with every fit certified.

    It solves a `Problem` for each pair of classes, and predicts by their votes. docs/estimator.md lists every
    difference from scikit-learn.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a unit of slack, above 0. ``float("inf")`` is the hard margin.
    loss : {"hinge", "squared_hinge"}, default="hinge"
        Whether slack costs Cξ or Cξ².
    fit_intercept : bool, default=True
        Whether f has a b.
    kernel : str, callable or Kernel, default="rbf"
        "linear", "poly", "rbf", "laplacian", "sigmoid" or "precomputed". Or a function as `Custom` takes it, or one of
        svm_qp's kernels.
    degree : int, default=3
        The power in "poly".
    gamma : float, "scale" or "auto", default="scale"
        γ in "rbf", "laplacian", "poly" and "sigmoid". "scale" is 1 / (columns · X.var()), and "auto" is 1 / columns.
    coef0 : float, default=0.0
        The constant in "poly" and "sigmoid".
    terms : callable, optional
        Your own constraints and penalties. ``terms(model, **data)`` gets the `Primal` of each problem, and returns it
        with terms added. ``data`` is any further arguments of ``fit``. See docs/estimator.md.
    tol : float, default=1e-6
        The relative duality gap to prove, between 0 and 1.
    solver : str, default="auto"
        "auto" takes the fastest of svm_qp's own methods, and runs a CVXPY model only under terms that are not affine
        constraints. "SMO" starts with that method. A CVXPY solver's name runs the dual model on that solver, or under
        ``terms`` the primal.
    max_time : float, optional
        A limit in seconds on each solve.
    verbose : bool, default=False
        Show a progress bar for a long solve.
    cache_size, shrinking, max_iter : optional
        Unused. They are accepted so that code for scikit-learn runs unchanged.
    class_weight : dict or "balanced", optional
        A weight for each label, which multiplies those of its rows. "balanced" gives all classes the same total.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        With over two classes, whether ``decision_function`` has a column for each class or for each pair.
    break_ties : bool, default=False
        Settle a tie in the votes by the size of the scores. Otherwise the first class wins. It needs "ovr".
    probability : bool, default=False
        Enable ``predict_proba``, which costs five more fits.
    n_jobs : int, optional
        The number of joblib workers that share the pairs of classes, or -1 for all. Each solve already uses all cores,
        so this pays on a cluster, or with many classes of some hundred rows or more.
    random_state : optional
        Unused, since no result is random.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in order.
    class_weight_ : ndarray
        The weight of each class.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray
        Their names, if X was a frame with text for names.
    shape_fit_ : tuple
        The shape of X.
    n_iter_ : int, or ndarray in a classifier
        The number of steps in each solution's ``route``.
    fit_status_ : int
        Always 0, since a fit that fails raises.

    Examples
    --------
    >>> import svm_qp as sq
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = sq.SVC(C=10).fit(X, y)
    >>> model.predict(X[[0, 50, 100]]), model.solutions_[1, 2].certificate.holds
    (array([0, 1, 2]), True)
    """

    loss: str
    fit_intercept: bool

    def __init__(
        self,
        *,
        C: float = 1.0,
        loss: str = "hinge",
        fit_intercept: bool = True,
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
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        probability: bool | str = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ):
        self._keep(locals())

    def _problem(self) -> tuple[Any, dict[str, Any]]:
        return Problem, read_parameters(self.C, self.loss, self.fit_intercept)


@described_as(SVC)
class NuSVC(BaseClassifier):
    """A ν-classifier that takes the place of scikit-learn's, with every fit certified.

    It solves a `NuProblem` for each pair of classes. As in LIBSVM, f is divided by ρ.

    Parameters
    ----------
    nu : float, default=0.5
        Above 0, and at most twice the smaller class's share of the weight in any pair. At most this share has slack,
        and at least this share is on support vectors.
    kernel, degree, gamma, coef0, terms, tol, solver, max_time, verbose, cache_size, shrinking, max_iter
        As in `SVC`.
    class_weight, decision_function_shape, break_ties, probability, n_jobs, random_state
        As in `SVC`.

    Attributes
    ----------
    classes_, class_weight_, n_features_in_, feature_names_in_, shape_fit_, n_iter_, fit_status_
        As in `SVC`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> len(sq.NuSVC(nu=0.4).fit(*sq.datasets.moons(100)).support_)
    45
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
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        probability: bool | str = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ):
        self._keep(locals())

    def _problem(self) -> tuple[Any, dict[str, Any]]:
        return NuProblem, {"nu": inputs.read_nu(self.nu)}

    def _scale(self, solution: Any) -> float:
        if solution.rho > 0 and not solution.certificate.is_zero:
            return 1 / solution.rho
        under_terms = (
            f"Your terms made rho {solution.rho:.3g}, so f is not divided by it. Constrain model.rho to keep a margin."
        )
        warnings.warn(under_terms if solution.terms else too_small_a_nu(self.nu), stacklevel=4)
        return 1.0


def _classes_of(y: Array) -> Array:
    with as_invalid_problem():
        try:
            classes = np.unique(y)
        except TypeError as error:
            raise ValueError("The labels cannot be ordered. Give labels of one type.") from error
        # Asking scikit-learn would be a tenth of a small fit.
        is_discrete = y.dtype.kind in "biuU" or (y.dtype.kind == "f" and not (classes % 1).any())
        if not is_discrete and type_of_target(classes, raise_unknown=True) not in ("binary", "multiclass"):
            raise ValueError("Unknown label type: continuous. Give labels of classes, or use svm_qp.SVR.")
    return classes
