"""The estimators on a Dask array or data frame."""

from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import Any

import numpy as np

from svm_qp.errors import InvalidProblemError
from svm_qp.estimator.outcome import Outcome
from svm_qp.estimator.parts import Parts
from svm_qp.estimator.terms import UsersTerms
from svm_qp.kernels.names import named_kernel
from svm_qp.problem import Problem
from svm_qp.support import lazy


def lazily(method: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Let a method of rows give a lazy array for rows on Dask. A later fit does not change what that computes."""

    @wraps(method)
    def call(self: Any, X: Any) -> Any:
        return lazy.by_chunk(getattr(copy(self), method.__name__), X) if lazy.is_lazy(X) else method(self, X)

    return call


def lazy_score(metric: str, predicted: Any, y: Any, sample_weight: Any) -> float:
    """By one of scikit-learn's metrics. One number for each row is held in memory."""
    from sklearn import metrics

    predicted, y, sample_weight = (v.compute() if lazy.is_lazy(v) else v for v in (predicted, y, sample_weight))
    return getattr(metrics, metric)(y, predicted, sample_weight=sample_weight)


def fit_in_chunks(model: Any, X: Any, y: Any, sample_weight: Any, data: dict[str, Any]) -> None:
    """Each pair of classes takes its own passes over the rows."""
    from svm_qp.problem.chunked import ChunkedProblem, require_chunkable, stand_in
    from svm_qp.problem.chunks import Chunks

    (kind, parameters), options = model._problem(), model._options()
    require_chunkable(kind, kernel := named_kernel(model.kernel, model.degree, model.gamma, model.coef0), parameters)
    if data or hasattr(model, "predict_proba"):
        wanted = f"fit got {next(iter(data))!r}, but terms get no data by row" if data else "There are no probabilities"
        raise InvalidProblemError(f"{wanted} on Dask. {lazy.IN_MEMORY}")
    terms = UsersTerms.read(model.terms, {}, None)
    chunks, like = Chunks.read(X, y, sample_weight, kind is Problem), stand_in(kind, X, parameters)

    # One row for each class stands in for the rows, and lays the functions out as any other fit's.
    weights, classes = chunks.totals["weight"].to_numpy(), chunks.classes if kind is Problem else None
    if classes is not None:
        model.classes_ = model._read_classes(classes)
    parts = Parts(
        kind, parameters, np.zeros((len(weights), X.shape[1])), np.arange(len(weights)), weights, kernel, classes
    )
    outcome = Outcome(parts := model._weighed(parts), options, model._scale)
    for number, pair in enumerate(parts.pairs):
        of_classes = () if classes is None else (pair, model.class_weight_[pair])
        problem: Any = ChunkedProblem.on_chunks(chunks, like, *of_classes)
        outcome.add_chunked(number, options.solve(problem) if terms is None else terms.solve(problem, *options))
    model._adopt(outcome)

    model.shape_fit_, model.n_features_in_, model._takes_matrices = (problem.n, X.shape[1]), X.shape[1], False
    model._was_on_dask = True
    vars(model).pop("feature_names_in_", None)
    if like.columns is not None and all(isinstance(name, str) for name in like.columns):
        model.feature_names_in_ = np.array(like.columns, dtype=object)
