"""The estimator itself: scikit-learn's parameters, checks and attributes."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from svm_qp.errors import InvalidProblemError
from svm_qp.estimator.pairs import pair_problem, solve_pairs
from svm_qp.estimator.scoring import PairScorer, votes
from svm_qp.kernels import Linear, Precomputed
from svm_qp.kernels.names import named_kernel
from svm_qp.models.solver_names import read_solver
from svm_qp.problem import inputs
from svm_qp.solution import Solution
from svm_qp.support.arrays import Array, Matrix, read_only, take


class SVC(ClassifierMixin, BaseEstimator):
    """scikit-learn's `SVC`, with every pair of classes certified to a relative gap of `tol`.

    `solutions_` maps each pair of labels to its `Solution`. docs/estimator.md lists every difference.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-6,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        solver: str = "auto",
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
        cache_size: float = 200,
        shrinking: bool = True,
    ):
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.solver = solver
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose
        # These three cannot change an optimum. They are taken so that a change of import is enough.
        self.random_state = random_state
        self.cache_size = cache_size
        self.shrinking = shrinking

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel in ("precomputed", Precomputed())
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        kernel = named_kernel(self.kernel, self.degree, self.gamma, self.coef0)
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise InvalidProblemError(
                f'decision_function_shape is {self.decision_function_shape!r}. Give "ovr" or "ovo".'
            )
        given, solver = X, read_solver(self.solver, "dual")
        X, y, classes = self._validated(X, y)
        codes = np.searchsorted(classes, y)
        own_weights, weights, factors = inputs.read_weights(sample_weight, self.class_weight, classes, codes)
        kernel, present = kernel.fitted(X, own_weights), np.flatnonzero(np.bincount(codes, weights)).tolist()
        if len(present) < 2:
            raise InvalidProblemError("Only one class has rows with weight. An SVM needs two classes or more.")
        if not kernel.reads_rows and X.shape[0] != X.shape[1]:
            raise InvalidProblemError(f"A precomputed Gram matrix must be square, but X has shape {X.shape}.")

        pairs = list(combinations(present, 2))
        members = [np.flatnonzero((codes == i) | (codes == j)) for i, j in pairs]
        named = {"index": inputs.row_index(given), "columns": inputs.column_names(given)}
        problems = [pair_problem(X, y, weights, rows, kernel, self.C, named) for rows in members]
        solutions = solve_pairs(problems, self.n_jobs, solver, self.tol, self.max_time, bool(self.verbose))

        self.classes_, self.class_weight_, self.kernel_ = classes, factors, kernel
        self.solutions_ = {tuple(s.problem.classes.tolist()): s for s in solutions}
        self._lay_out(X, codes, members, dict(zip(pairs, solutions, strict=True)))
        return self

    def decision_function(self, X: Any) -> Array:
        scores = self._pair_scores(X)
        if len(self.classes_) == 2:
            return scores[:, 0]
        return (
            scores if self.decision_function_shape == "ovo" else votes(scores, len(self.classes_), with_confidence=True)
        )

    def predict(self, X: Any) -> Array:
        scores = self._pair_scores(X)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InvalidProblemError('break_ties must be False when decision_function_shape is "ovo".')
        if len(self.classes_) == 2:
            return self.classes_[(scores[:, 0] >= 0).astype(np.intp)]
        return self.classes_[votes(scores, len(self.classes_), with_confidence=self.break_ties).argmax(axis=1)]

    @property
    def coef_(self) -> Array:
        check_is_fitted(self, "_scorer")
        if not isinstance(self.kernel_, Linear) or self._scorer.w is None:
            raise AttributeError("coef_ exists only for the linear kernel.")
        return read_only(self._scorer.w)

    @property
    def intercept_(self) -> Array:
        check_is_fitted(self, "_scorer")
        return read_only(self._scorer.intercept)

    def _validated(self, X: Any, y: Any) -> tuple[Matrix, Array, Array]:
        with _as_invalid_problem():
            if y is not None:
                inputs.require_none_missing(y, "y")
            X, y = validate_data(self, X, y, accept_sparse=True, ensure_all_finite=False)
            try:
                classes = np.unique(y)
            except TypeError as error:
                raise ValueError("The labels cannot be ordered. Give labels of one type.") from error
            is_discrete = y.dtype.kind in "biuU"  # Asking scikit-learn would be a tenth of a small fit.
            if not is_discrete and type_of_target(classes, raise_unknown=True) not in ("binary", "multiclass"):
                raise ValueError("Unknown label type: continuous. Give labels of classes, not measurements.")
        return inputs.read_rows(X, copy=True), y, classes

    def _lay_out(
        self, X: Matrix, codes: Array, members: list[Array], solutions: dict[tuple[int, int], Solution]
    ) -> None:
        """LIBSVM's layout: support vectors by class, and with several classes, the first of a pair positive."""
        k = len(self.classes_)
        sign, dual_coef, by_w = 1 if k == 2 else -1, np.zeros((k - 1, len(codes))), []
        for ((i, j), solution), rows in zip(solutions.items(), members, strict=True):
            y, places = solution.problem.y, (np.where(solution.problem.y < 0, j - 1, i), rows)
            dual_coef[places] = sign * (y * solution.alpha if solution.beta is None else solution.beta)
            by_w += [places] * (solution.monomial_w is not None)
        support = np.flatnonzero(dual_coef.any(axis=0))
        support = support[np.argsort(codes[support], kind="stable")]
        self.support_, self.dual_coef_ = support.astype(np.int32), dual_coef[:, support]
        self.n_support_ = np.bincount(codes[support], minlength=k).astype(np.int32)
        self.support_vectors_ = take(X, support) if self.kernel_.reads_rows else np.empty((0, 0))
        by_class = np.split(support, np.cumsum(self.n_support_)[:-1])
        for places in by_w:
            dual_coef[places] = 0
        self._scorer = PairScorer(self.kernel_, solutions, X, by_class, dual_coef)

    def _pair_scores(self, X: Any) -> Array:
        if not hasattr(self, "_scorer"):
            check_is_fitted(self, "_scorer")
        is_plain = type(X) is np.ndarray and X.dtype == np.float64 and X.shape[1:] == (self.n_features_in_,)
        if not (is_plain and len(X) and not hasattr(self, "feature_names_in_")):
            with _as_invalid_problem():
                X = validate_data(self, X, accept_sparse=True, ensure_all_finite=False, reset=False)
        return self._scorer(inputs.read_rows(X, copy=False))


@contextmanager
def _as_invalid_problem() -> Iterator[None]:
    """scikit-learn's checks and wording, under svm_qp's error."""
    try:
        yield
    except ValueError as error:
        raise InvalidProblemError(str(error)) from error
