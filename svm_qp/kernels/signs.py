"""Scores from kernel values in float32, with a bound on their rounding that proves most of their signs."""

import numpy as np

from svm_qp.kernels.gram import FLOAT32_UNIT, WIDTH, Gram
from svm_qp.support.arrays import Array, power_of_two

LEAST_VALUE = 2.0**-58  # Smaller kernel values, and shares of the largest β, are lost.
FIRST_ORDER, HIGHER_ORDERS = 0.1, 1.25  # Below this relative error, that factor covers the errors of the errors.


def sure_scores(gram: Gram, beta: Array, b: float, rows: Array) -> Array:
    """Σβk + b at these rows, or NaN where rounding could have changed the sign. The kernel must be positive."""
    assert gram.own_ulps is not None
    left, right = gram.own_ulps[0][rows], gram.own_ulps[1] + (WIDTH + 4)  # with the rounding in a tile's sum
    # l + r ≤ (l + c)·max(1, r/c) for any c, so that one more product bounds the error.
    usual, unit = right.mean(), power_of_two(float(abs(beta).max()) or 1)
    factors = np.float32([beta / unit, abs(beta) / unit * np.maximum(1, right / usual)])  # type: ignore[arg-type]
    sums = np.zeros((2, len(rows)))

    def add(down: slice, across: slice, tile: Array) -> None:
        for total, own in zip(sums, factors, strict=True):  # type: ignore[call-overload]
            total[down] += np.dot(tile, own[across])

    gram.visit(rows, np.arange(len(beta)), add)
    scores = unit * sums[0] + b
    error = unit * (HIGHER_ORDERS * FLOAT32_UNIT * (left + usual) * sums[1] + 2 * LEAST_VALUE * len(beta))
    return np.where((abs(scores) > error) & (FLOAT32_UNIT * (left + right.max()) < FIRST_ORDER), scores, np.nan)
