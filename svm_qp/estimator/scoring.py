"""Every pair's score on new rows, and the votes that follow."""

from itertools import combinations

import numpy as np

from svm_qp.kernels import Linear
from svm_qp.kernels.gram import FAST
from svm_qp.solution import Solution
from svm_qp.solution.predictor import KernelExpansion, finite
from svm_qp.support.arrays import Array, Matrix, take


class PairScorer:
    """In LIBSVM's signs: with more than two classes, the first of each pair is the positive one."""

    def __init__(self, solutions: list[Solution], X: Matrix, by_class: list[Array], dual_coef: Array):
        self.solutions, self.k, kernel = solutions, len(by_class), solutions[0].problem.kernel
        self.sign = 1 if self.k == 2 else -1
        self.intercept = self.sign * np.array([solution.b for solution in solutions])
        self.w = self.sign * np.array([s.w for s in solutions]) if isinstance(kernel, Linear) else None
        self.expansions = []
        if self.w is None and all(solution.monomial_w is None for solution in solutions):
            # Each class's support vectors meet the new rows once, for all the pairs that the class is in.
            for part in by_class if self.k > 2 else [np.concatenate(by_class)]:
                if kernel.reads_rows:
                    rows, beta = take(X, part), dual_coef[:, part].T
                else:  # New rows come with a column for every training row.
                    rows, beta = X, (dual_coef * np.isin(np.arange(X.shape[0]), part)).T
                self.expansions.append(KernelExpansion(kernel, rows, beta, 0.0, FAST))

    def __call__(self, X: Matrix) -> Array:
        if self.w is not None:
            return finite(X @ self.w.T + self.intercept)
        if not self.expansions:
            return self.sign * np.column_stack([solution.decision_function(X) for solution in self.solutions])
        if self.k == 2:
            return self.expansions[0](X) + self.intercept
        by_class = [expansion(X).T for expansion in self.expansions]
        pairs = combinations(range(self.k), 2)
        return np.array([by_class[i][j - 1] + by_class[j][i] for i, j in pairs]).T + self.intercept


def votes(scores: Array, k: int, with_confidence: bool) -> Array:
    """Each of k classes' wins. Its summed scores, squeezed into (−⅓, ⅓), can break a tie."""
    sides = np.zeros((scores.shape[1], k))
    for pair, (i, j) in enumerate(combinations(range(k), 2)):
        sides[pair, i], sides[pair, j] = 1, -1
    wins = (scores >= 0) @ sides + np.arange(k)
    if not with_confidence:
        return wins
    confidence = scores @ sides
    return wins + confidence / (3 * (abs(confidence) + 1))
