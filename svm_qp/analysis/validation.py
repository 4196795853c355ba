"""A solution's score on rows that it was not fitted on."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from svm_qp.errors import InvalidProblemError
from svm_qp.problem import QuantileProblem, TubeProblem, inputs
from svm_qp.solution import Solution


def validator(problem: Any, validation: Any, metric: Any) -> Callable[[Solution], float] | None:
    """The rows are checked now, so that a mistake in them does not cost the solves."""
    if validation is None:
        if metric is not None:
            raise InvalidProblemError("A metric needs rows to be measured on. Give validation=(X, y) too.")
        return None
    if not (isinstance(validation, tuple | list) and len(validation) == 2):
        raise InvalidProblemError("validation must be a pair of rows and their y. Give validation=(X, y).")
    X, y = validation
    n = inputs.read_new_rows(X, problem.columns, problem.X.shape[1], problem.kernel).shape[0]
    y = inputs.read_targets(y, n) if isinstance(problem, TubeProblem) else _read_labels(problem, y, n)
    metric = metric or _usual_metric(problem)
    try:
        metric(y, y)
    except TypeError as error:
        raise InvalidProblemError(
            f"metric is {metric!r}. Give a function of y and the predictions, such as sklearn.metrics.f1_score."
        ) from error
    return lambda solution: float(metric(y, solution.predict(X)))


def _read_labels(problem: Any, y: Any, n: int) -> Any:
    labels, classes = (
        inputs.read_column(y, "the validation y", n),
        getattr(problem, "classes", np.array([-1, 1])).tolist(),
    )
    if unknown := [label for label in labels.tolist() if label not in classes]:
        raise InvalidProblemError(f"The validation y has the label {unknown[0]!r}. Use only the labels {classes}.")
    return labels


def _usual_metric(problem: Any) -> Any:
    if not isinstance(problem, TubeProblem):
        return lambda y, predicted: np.mean(y == predicted)
    from sklearn.metrics import d2_pinball_score, r2_score  # which are slow to import

    return partial(d2_pinball_score, alpha=problem.quantile) if isinstance(problem, QuantileProblem) else r2_score
