"""scikit-learn's scorers, and the table of their results that `GridSearchCV` has."""

import inspect
import threading
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from svm_qp.estimator.base import BaseSVM, as_invalid_problem
from svm_qp.support.arrays import Array

ONLY = "score"  # the name of a single scorer
_one_at_a_time = threading.RLock()  # A user's scorer need not be safe on threads.


class Result(NamedTuple):
    """Of one candidate on one split."""

    fit_time: float = 0.0
    score_time: float = 0.0
    test: Mapping[str, float] = {}
    train: Mapping[str, float] = {}
    gap: float = np.nan  # the largest that was certified
    error: Exception | None = None


class Scorers:
    def __init__(self, model: BaseSVM, scoring: Any, has_weights: bool):
        with as_invalid_problem():
            self.whole = check_scoring(model, scoring)
        if isinstance(scoring, list | tuple | set | dict):
            named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
            self.whole = {name: check_scoring(model, each) for name, each in named.items()}
        self.by_name = self.whole if isinstance(self.whole, dict) else {ONLY: self.whole}
        if is_classifier(model) and scoring in (None, "accuracy"):
            self.by_name = {ONLY: _accuracy}
        self._weighted = {name for name, scorer in self.by_name.items() if _takes_weights(scorer)}
        for name in self.by_name.keys() - self._weighted if has_weights else ():
            warnings.warn(
                f"The scorer {self.by_name[name]} takes no sample_weight, so it counts all rows alike.", stacklevel=4
            )

    def __call__(self, model: BaseSVM, X: Any, y: Any, weights: Array | None) -> dict[str, float]:
        scores: dict[str, float] = {}
        with _one_at_a_time:
            for name, scorer in self.by_name.items():
                given = {"sample_weight": weights} if weights is not None and name in self._weighted else {}
                score = scorer(model, X, y, **given)
                scores |= score if isinstance(score, dict) else {name: score}
        return scores


def _accuracy(model: Any, X: Any, y: Any, sample_weight: Array | None = None) -> float:
    """scikit-learn's would check the labels again for every fit, in a fifth of a search's time."""
    if sample_weight is not None and not sample_weight.any():
        return np.nan
    return float(np.average(model.predict(X) == np.ravel(y), weights=sample_weight))


def _takes_weights(scorer: Any) -> bool:
    """scikit-learn's own scorers all take the argument, and have no public way to say whether their metric does."""
    if hasattr(scorer, "_accept_sample_weight"):
        return bool(scorer._accept_sample_weight())
    return "sample_weight" in inspect.signature(scorer).parameters


def tabulated(candidates: list[dict[str, Any]], results: list[list[Result]], error_score: Any) -> dict[str, Any]:
    """`cv_results_`, from each candidate's result on each split."""
    table: dict[str, Any] = {}

    def summarize(name: str, values: Any) -> None:
        table[f"mean_{name}"], table[f"std_{name}"] = np.mean(values, axis=1), np.std(values, axis=1)

    for name in ("fit_time", "score_time"):
        summarize(name, [[getattr(result, name) for result in line] for line in results])
    for name in candidates[0]:
        values = [candidate[name] for candidate in candidates]
        has_words = any(isinstance(value, str) for value in values)
        table[f"param_{name}"] = np.ma.MaskedArray(np.array(values, object if has_words else None), mask=False)
    table["params"] = candidates

    example = next(result for line in results for result in line if result.error is None)
    for name in example.test:
        for rows in ("test", "train") if example.train else ("test",):
            scores = np.array(
                [[getattr(result, rows).get(name, error_score) for result in line] for line in results], float
            )
            table |= {f"split{split}_{rows}_{name}": column for split, column in enumerate(scores.T)}
            summarize(f"{rows}_{name}", scores)
            if rows == "test":
                means = np.nan_to_num(table[f"mean_test_{name}"], nan=-np.inf)
                table[f"rank_test_{name}"] = rankdata(-means, method="min").astype(np.int32)
    table["relative_gap"] = np.array([[result.gap for result in line] for line in results]).max(axis=1)
    return table
