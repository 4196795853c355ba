"""What the problems with two classes share. Each row has one constraint, y f ≥ edge − ξ, and one piece, with β = αy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svm_qp.errors import InvalidProblemError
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
        is_positive = signs > 0
        own_weights, weights, _ = inputs.read_weights(sample_weight, class_weight, classes, is_positive.view(np.int8))
        for label, members in zip(classes.tolist(), (~is_positive, is_positive), strict=True):
            if not weights @ members:
                raise InvalidProblemError(f"Class {label!r} has no weight. Give a positive weight to some of its rows.")
        self._take(X, rows, kernel, own_weights, y, y=signs, classes=classes, weights=weights, **parameters)

    @property
    def labels(self) -> Array:
        """y in the user's own labels."""
        return self.classes[(self.y > 0).astype(np.intp)]

    @property
    def _signs(self) -> Array:
        return self.y[:, None]

    def _about_y(self) -> list[tuple[str, str]]:
        (negative, positive), count = self.classes.tolist(), int((self.y > 0).sum())
        return [("class +1", f"{positive} ({count:,} rows)"), ("class -1", f"{negative} ({self.n - count:,} rows)")]
