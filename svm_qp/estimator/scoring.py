"""Every pair's score on new rows, and the votes that follow.

The signs are LIBSVM's: with more than two classes, the first of each pair is the positive one.
"""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from svm_qp.kernels import Kernel
from svm_qp.kernels.gram import FAST
from svm_qp.solution import Solution
from svm_qp.solution.predictor import Predictor
from svm_qp.support.arrays import Array, Matrix, take


class PairScorer:
    """`solutions` is by pair of class numbers. A class with no weight has none, and loses to any other by 1."""

    def __init__(
        self,
        kernel: Kernel,
        solutions: Mapping[tuple[int, int], Solution],
        X: Matrix,
        by_class: list[Array],
        beta: Array,
    ):
        """`beta` is laid out as `dual_coef_`, on all rows, with zeros for pairs that are predicted from monomials."""
        self.k, present = len(by_class), {number for pair in solutions for number in pair}
        sign, pairs = 1 if self.k == 2 else -1, list(combinations(range(self.k), 2))
        self.intercept = np.array([float(i in present) - (j in present) for i, j in pairs])
        self.intercept[[pair in solutions for pair in pairs]] = [sign * solution.b for solution in solutions.values()]

        self.w, self.by_w, self.by_class = None, None, []
        ws = {pair: w for pair, solution in solutions.items() if (w := solution._explicit_w) is not None}
        if ws:
            zero = np.zeros_like(next(iter(ws.values())))
            self.w = sign * np.array([ws.get(pair, zero) for pair in pairs])
            self.by_w = Predictor(kernel, None, None, self.w.T, 0.0, FAST)
        if len(ws) < len(solutions):
            # Each class's support vectors meet the new rows once, for all the pairs that the class is in.
            for part in by_class if self.k > 2 else [np.concatenate(by_class)]:
                if kernel.reads_rows:
                    rows, own = take(X, part), beta[:, part].T
                else:  # New rows come with a column for every training row.
                    rows, own = X, (beta * np.isin(np.arange(X.shape[0]), part)).T
                self.by_class.append(Predictor(kernel, rows, own, None, 0.0, FAST) if own.any() else None)

    def __call__(self, X: Matrix) -> Array:
        scores = self.intercept if self.by_w is None else self.by_w(X) + self.intercept
        if not self.by_class:
            return scores
        parts = [np.zeros((self.k - 1, X.shape[0])) if predict is None else predict(X).T for predict in self.by_class]
        if self.k == 2:
            return scores + parts[0].T
        return scores + np.array([parts[i][j - 1] + parts[j][i] for i, j in combinations(range(self.k), 2)]).T


def votes(scores: Array, k: int, with_confidence: bool) -> Array:
    """Each of k classes' wins. Its summed scores, squeezed into (−⅓, ⅓), can break a tie.

    As in scikit-learn, a score of 0 is a win for the first class with those, and for the second without.
    """
    sides = np.zeros((scores.shape[1], k))
    for pair, (i, j) in enumerate(combinations(range(k), 2)):
        sides[pair, i], sides[pair, j] = 1, -1
    if not with_confidence:
        return (scores > 0) @ sides + np.arange(k)
    confidence = scores @ sides
    return (scores >= 0) @ sides + np.arange(k) + confidence / (3 * (abs(confidence) + 1))
