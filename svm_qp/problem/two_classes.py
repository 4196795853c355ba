"""What the problems with two classes share. Each row has one constraint, y f ≥ edge − ξ, and one piece, with β = αy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svm_qp.kernels import Kernel
from svm_qp.problem import inputs
from svm_qp.problem.base import BaseProblem
from svm_qp.support.arrays import Array

SIGNS = np.array([-1, 1])


@dataclass(frozen=True, init=False, repr=False, eq=False)
class TwoClassProblem(BaseProblem):
    y: Array  # ±1
    classes: Array  # the labels of −1 and +1

    def _take_labelled(
        self, X: Any, y: Any, kernel: Kernel, sample_weight: Any, class_weight: Any, **parameters: Any
    ) -> None:
        rows, kernel = inputs.read_training_rows(X, kernel)
        classes, signs = inputs.read_labels(y, rows.shape[0])
        codes, own_weights = (signs > 0).view(np.int8), inputs.read_sample_weight(sample_weight, len(signs))
        totals = np.bincount(codes, own_weights)
        factors = inputs.read_class_weight(class_weight, classes, totals)
        inputs.require_weight_in_each(classes, factors * totals)
        weights = own_weights if class_weight is None else own_weights * factors[codes]
        self._take(X, rows, kernel, own_weights, y, y=signs, classes=classes, weights=weights, **parameters)

    @property
    def labels(self) -> Array:
        """The label of each row, as you gave it."""
        return self.classes[(self.y > 0).astype(np.intp)]

    @property
    def _signs(self) -> Array:
        return self.y[:, None]

    def _about_y(self) -> list[tuple[str, str]]:
        (negative, positive), count = self.classes.tolist(), int((self.y > 0).sum())
        return [("class +1", f"{positive} ({count:,} rows)"), ("class -1", f"{negative} ({self.n - count:,} rows)")]
