"""Probabilities, by scikit-learn's own sigmoid calibration of held-out scores."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV

from svm_qp.support.arrays import Array

FOLDS = 5

# (the weights to fit with, the numbers of some rows) → their scores, in a column for each class, or in one for two
Refit = Callable[[Array, Array], Array]


class _AsScored(ClassifierMixin, BaseEstimator):
    """Its rows are scores already, so the calibration needs no second copy of the model."""

    def fit(self, scores: Array, y: Array, sample_weight: Any = None) -> Self:
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, scores: Array) -> Array:
        return scores[:, 0] if scores.shape[1] == 1 else scores

    predict = decision_function  # scikit-learn asks that it exist, and does not call it.


class Calibration:
    """From scores to probabilities. A class with no weight has the probability 0."""

    def __init__(self, refit: Refit, codes: Array, weights: Array, sample_weights: Array):
        rows, self.is_present = np.flatnonzero(weights), np.bincount(codes, weights) > 0
        scores = self._of_present(_held_out_scores(refit, codes, weights))
        # The method takes the weights for counts, and would trust a total of 1 no more than a single row.
        counts, everyone = sample_weights[rows] / min(sample_weights[rows].mean(), 1), np.arange(len(rows))
        with config_context(enable_metadata_routing=False):
            search = CalibratedClassifierCV(_AsScored(), cv=[(everyone, everyone)], ensemble=True)
            self._sigmoids = search.fit(scores, codes[rows], sample_weight=counts).calibrated_classifiers_[0]

    def __call__(self, scores: Array) -> Array:
        probabilities = np.zeros((len(scores), len(self.is_present)))
        probabilities[:, self.is_present] = self._sigmoids.predict_proba(self._of_present(scores))
        return probabilities

    def _of_present(self, scores: Array) -> Array:
        if self.is_present.all():
            return scores
        scores = scores[:, self.is_present]
        return np.diff(scores) if scores.shape[1] == 2 else scores


def _held_out_scores(refit: Refit, codes: Array, weights: Array) -> Array:
    """For the rows with weight. Each class's are dealt out to the folds in turn, but its only row is never held out."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(weights))
    order = order[np.argsort(codes[order], kind="stable")]
    can_spare, folds = np.bincount(codes, weights > 0)[codes] > 1, [order[fold::FOLDS] for fold in range(FOLDS)]
    scores = [
        refit(np.where(np.isin(np.arange(len(codes)), rows) & can_spare, 0, weights), rows)
        for rows in folds
        if len(rows)
    ]
    return np.vstack(scores)[np.argsort(np.concatenate(folds))]
