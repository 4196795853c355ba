"""What all the estimators share: reading X, solving, scikit-learn's attributes, and a pickle without the rows."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from svm_qp.errors import InvalidProblemError
from svm_qp.estimator.chunked import fit_in_chunks
from svm_qp.estimator.functions import Functions
from svm_qp.estimator.outcome import Outcome
from svm_qp.estimator.parts import Options, Parts, solved_parts
from svm_qp.estimator.stacks import solved_stacks
from svm_qp.estimator.terms import UsersTerms, data_names
from svm_qp.kernels import Kernel, Linear, Precomputed
from svm_qp.kernels.names import named_kernel
from svm_qp.models.solver_names import read_solver
from svm_qp.problem import inputs
from svm_qp.solution import Solution
from svm_qp.support.arrays import Array, Matrix, is_sparse, read_only
from svm_qp.support.lazy import IN_MEMORY, is_lazy


class BaseSVM(BaseEstimator):
    """The base of the estimators. `SVC` describes the parameters that they share."""

    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    tol: float
    solver: str
    max_time: float | None
    verbose: bool
    terms: Any
    C: float
    nu: float
    _was_on_dask = False
    _known_scores: tuple[Any, Array] | None = None  # In a search: the rows that a scorer will ask about, and f there.

    def _keep(self, parameters: dict[str, Any]) -> None:
        """Store a constructor's `locals()` as they are, which is all that scikit-learn lets a constructor do."""
        for name, value in parameters.items():
            if name != "self":
                setattr(self, name, value)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel in ("precomputed", Precomputed())
        tags.input_tags.sparse = True
        return tags

    def get_metadata_routing(self) -> Any:
        """Where scikit-learn routes metadata, `fit` asks for the arguments of the `terms` function."""
        routing = super().get_metadata_routing()
        for name in data_names(self.terms):
            routing.fit.add_request(param=name, alias=True)
        return routing

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_functions")

    @property
    def support_(self) -> Array:
        """The positions of the support vectors among the training rows."""
        return self._with_support.support.copy()

    @property
    def support_vectors_(self) -> Matrix:
        """The support vectors."""
        return self._as_given(self._with_support.support_vectors.copy())

    @property
    def n_support_(self) -> Array:
        """The number of support vectors, in a classifier for each class."""
        return self._with_support.n_support.copy()

    @property
    def dual_coef_(self) -> Matrix:
        """The coefficient of each support vector in f, in scikit-learn's layout."""
        fitted = self._with_support
        return self._as_given(
            sparse.csr_array(fitted.dual_coef) if is_sparse(fitted.support_vectors) else fitted.dual_coef.copy()
        )

    @property
    def coef_(self) -> Matrix:
        """The weights w, with a line for each pair of classes. Only the linear kernel has them."""
        if not isinstance(self._fitted.kernel, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel.")
        return self._as_given(read_only(self._fitted.all_w()))

    @property
    def intercept_(self) -> Array:
        """The intercept b, with an entry for each pair of classes."""
        return read_only(self._fitted.intercept)

    @property
    def prices_(self) -> Any:
        """The `Prices` of your constraints. With more than two classes, a dict of them by pair of labels."""
        check_is_fitted(self)
        return self._solutions.prices()

    @property
    def kernel_(self) -> Kernel:
        """The `Kernel` that was used, with gamma as a number."""
        return self._fitted.kernel

    @property
    def _gamma(self) -> float:
        """Private in scikit-learn too, but the only way there to read what "scale" came to, so programs use it."""
        return getattr(self.kernel_, "gamma", 0.0)

    @property
    def _fitted(self) -> Functions:
        if not hasattr(self, "_functions"):
            check_is_fitted(self)
        return self._functions

    @property
    def _with_support(self) -> Functions:
        functions = self._fitted
        if self._was_on_dask:
            raise AttributeError("A fit on Dask keeps no support vectors. Use coef_, or the lazy solution_.alpha.")
        return functions

    def _as_given(self, matrix: Matrix) -> Matrix:
        """A user of SciPy's sparse matrices gets those, since * means something else to its sparse arrays."""
        return sparse.csr_matrix(matrix) if self._takes_matrices and is_sparse(matrix) else matrix

    @abstractmethod
    def _problem(self) -> tuple[Any, dict[str, Any]]:
        """The kind of problem, and its checked parameters."""

    def _scale(self, solution: Solution) -> float:
        """LIBSVM's f over the textbook's."""
        return 1.0

    def _read(self, X: Any, y: Any) -> tuple[Matrix, Any, Kernel, dict[str, Any]]:
        """The rows, y as a column, the kernel, and the names of the rows and columns."""
        kernel = named_kernel(self.kernel, self.degree, self.gamma, self.coef0)
        names, needs_y = (
            {"index": inputs.row_index(X), "columns": inputs.column_names(X)},
            self.__sklearn_tags__().target_tags.required,
        )
        if is_lazy(X):
            raise InvalidProblemError(f"A search needs its rows in memory. {IN_MEMORY}")
        self._takes_matrices = sparse.isspmatrix(X)
        self.__dict__.pop("_was_on_dask", None)
        is_plain = _is_plain(X) and (not needs_y or (_is_plain_column(y) and len(y) == X.shape[0]))
        with as_invalid_problem():
            if needs_y and y is not None:
                inputs.require_none_missing(y, "y")
            checks = {"accept_sparse": True, "ensure_all_finite": False}
            if kernel.has_function:  # It gets X as it was given.
                validate_data(self, X, y if needs_y else None, skip_check_array=True)
                y = column_or_1d(y, warn=True) if needs_y else None
            elif is_plain:
                self.n_features_in_ = X.shape[1]
                self.__dict__.pop("feature_names_in_", None)
            elif needs_y:
                X, y = validate_data(self, X, y, **checks)
            else:
                X = validate_data(self, X, **checks)
        rows, kernel = inputs.read_training_rows(X, kernel)
        if not kernel.reads_rows and rows.shape[0] != rows.shape[1]:
            raise InvalidProblemError(f"A precomputed Gram matrix must be square, but X has shape {rows.shape}.")
        return rows, inputs.read_column(y, "y", rows.shape[0]) if needs_y else None, kernel, names

    def _options(self) -> Options:
        return Options(read_solver(self.solver, "dual"), inputs.read_tol(self.tol), self.max_time, bool(self.verbose))

    @abstractmethod
    def _read_parts(self, X: Any, y: Any, sample_weight: Any, data: dict[str, Any]) -> Parts:
        """With the rows' own weights, and the kernel as it was named."""

    def _weighed(self, parts: Parts) -> Parts:
        """With all that depends on those weights."""
        return replace(parts, kernel=parts.kernel.fitted(parts.X, parts.weights))

    def _solve(self, parts: Parts, n_jobs: int | None = None) -> None:
        outcome = Outcome(parts, options := self._options(), self._scale)
        is_left = np.ones(len(parts.pairs), bool)
        for stacked in solved_stacks(parts, options):
            outcome.add_stack(stacked)
            is_left[stacked.numbers] = ~stacked.is_certified
        if len(left := np.flatnonzero(is_left)):
            for number, solution in zip(left.tolist(), solved_parts(parts, options, left, n_jobs), strict=True):
                outcome.add(number, solution)
        self._adopt(outcome)

    def _adopt(self, outcome: Outcome) -> None:
        self._functions, self._solutions = outcome.collector.functions(), outcome.solutions
        self.n_iter_: Any = outcome.stages if outcome.parts.classes is not None else int(outcome.stages[0])
        self.shape_fit_, self.fit_status_ = outcome.parts.X.shape, 0

    def _scores(self, X: Any, for_signs: bool = False) -> Array:
        """Of an estimator that has just one function."""
        if self._known_scores is not None and X is self._known_scores[0]:
            return self._known_scores[1].copy()
        return self._fitted(self._new_rows(X), for_signs)[:, 0]

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A fit that fails leaves the earlier one whole."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _new_rows(self, X: Any) -> Matrix:
        kernel, width = self._fitted.kernel, self.shape_fit_[1]
        is_named = hasattr(self, "feature_names_in_")
        if kernel.has_function:
            return inputs.read_new_rows(X, tuple(self.feature_names_in_) if is_named else None, width, kernel)
        if not (_is_plain(X) and X.shape[1] == width and not is_named):
            with as_invalid_problem():
                X = validate_data(self, X, accept_sparse=True, ensure_all_finite=False, reset=False)
        return inputs.read_rows(X, copy=False)


class SingleSVM(BaseSVM):
    """An estimator that solves one problem, on all the rows."""

    @property
    def solution_(self) -> Any:
        """The certified `Solution`."""
        check_is_fitted(self)
        return self._solutions[None]

    def _fit(self, X: Any, y: Any, sample_weight: Any, data: dict[str, Any]) -> None:
        with self._all_or_nothing():
            if is_lazy(X):
                return fit_in_chunks(self, X, y, sample_weight, data)
            self._solve(self._weighed(self._read_parts(X, y, sample_weight, data)))

    def _read_parts(self, X: Any, y: Any, sample_weight: Any, data: dict[str, Any]) -> Parts:
        kind, parameters = self._problem()
        rows, y, kernel, names = self._read(X, y)
        weights = inputs.read_sample_weight(sample_weight, rows.shape[0])
        y = None if y is None else inputs.read_targets(y, rows.shape[0])
        return Parts(
            kind, parameters | names, rows, y, weights, kernel, terms=UsersTerms.read(self.terms, data, weights)
        )


def _is_plain(X: Any) -> bool:
    """Whether scikit-learn's checks, which take longer than a small fit, would pass X as it is."""
    is_array = type(X) in (np.ndarray, sparse.csr_array, sparse.csr_matrix)
    return is_array and X.dtype == np.float64 and X.ndim == 2 and 0 not in X.shape


def _is_plain_column(y: Any) -> bool:
    return type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuf" and bool(np.isfinite(y).all())


def read_n_jobs(n_jobs: Any) -> int | None:
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
        raise InvalidProblemError(f"n_jobs is {n_jobs!r}. Give a number of workers, -1 for all, or None.")
    return n_jobs  # type: ignore[return-value]


@contextmanager
def as_invalid_problem() -> Iterator[None]:
    """scikit-learn's checks and wording, under svm_qp's error."""
    try:
        yield
    except ValueError as error:
        raise InvalidProblemError(str(error)) from error
