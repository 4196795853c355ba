"""Probabilities, by scikit-learn's own sigmoid calibration of held-out scores."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import cross_val_predict

from svm_qp.support.arrays import Array, Matrix
from svm_qp.support.repeats import fingerprints

FOLDS = 5


class _AsScored(ClassifierMixin, BaseEstimator):
    """Its rows are scores already, so the calibration needs no second copy of the model."""

    def fit(self, scores: Array, y: Array, sample_weight: Any = None) -> Self:
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, scores: Array) -> Array:
        return scores[:, 0] if scores.shape[1] == 1 else scores

    predict = decision_function  # scikit-learn asks that it exist, and does not call it.


def calibrated(fitted: Any, X: Any, rows: Matrix, y: Array, codes: Array, weights: Array) -> Any:
    """Something whose `predict_proba` takes a column of the fitted model's scores for each class, or one for two."""
    fold, everyone = _folds(rows, codes, weights), np.arange(len(y))
    if all(len(np.unique(fold[codes == code])) > 1 for code in np.unique(codes)):
        plain = clone(fitted).set_params(probability=False, decision_function_shape="ovr")
        folds = [(everyone[fold != held], everyone[fold == held]) for held in np.unique(fold)]
        scores = cross_val_predict(plain, X, y, cv=folds, method="decision_function", params={"sample_weight": weights})
    else:  # A class has just one row with weight, which cannot be held out.
        scores = fitted._class_scores(rows)
    calibration = CalibratedClassifierCV(_AsScored(), cv=[(everyone, everyone)], ensemble=True)
    return calibration.fit(scores.reshape(len(y), -1), codes, sample_weight=weights).calibrated_classifiers_[0]


def _folds(rows: Matrix, codes: Array, weights: Array) -> Array:
    """Each class's distinct rows are dealt out in turn, in an order that depends on the rows alone. So copies of a
    row are held out together, and a weight of 2 equals a repeated row."""
    keys = np.arange(len(codes)) if rows.dtype == object else np.nan_to_num(fingerprints(rows))
    fold = np.zeros(len(codes), int)
    for code in np.unique(codes):
        members = np.flatnonzero(codes == code)
        counted = members[weights[members] > 0] if weights[members].any() else members
        fold[counted] = np.unique(keys[counted], return_inverse=True)[1] % FOLDS
    return fold
