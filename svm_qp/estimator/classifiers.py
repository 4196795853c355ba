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
        if len(self._fitted.n_support) == 2:
            return self._scores(X)
        rows = self._new_rows(X)
        return self._fitted(rows) if self.decision_function_shape == "ovo" else self._class_scores(rows)

    @lazily
    def predict(self, X: Any) -> Array:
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
    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self, "_calibration", msg="predict_proba is not available when fitted with probability=False.")
        return self._calibration(self._class_scores(self._new_rows(X)))

    @available_if(_is_calibrated)
    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows that `predict` gets right."""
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
    """scikit-learn's `SVC`, with every pair of classes certified to a relative gap of `tol`.

    `loss` may be "squared_hinge". `solutions_` maps each pair of labels to its `Solution`. docs/estimator.md lists
    every difference.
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


class NuSVC(BaseClassifier):
    """scikit-learn's `NuSVC`, certified as `SVC` is. Class weights count, and f is divided by ρ as in LIBSVM."""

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
