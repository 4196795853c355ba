"""The certificate of every problem in a stack at once. Its numbers are arrays, with an entry for each problem."""

import numpy as np

from svm_qp.certificate.bounds import Bounds, dual_objective
from svm_qp.certificate.certificate import Certificate
from svm_qp.certificate.kernel_space import drift_error
from svm_qp.certificate.space import UNIT, Bounded, Evaluation
from svm_qp.kernels.gram import Gram
from svm_qp.problem.stack import Stack
from svm_qp.support.arrays import Array


def certify_stack(stack: Stack, gram: Gram, beta: Array, b: Array, tol: float) -> Certificate:
    """For f = Σβφ + b. `gram` is what the stack's matrix was computed by, and has no level."""
    return _StackBounds(stack, gram, beta, tol).at(b[None]).certificate


class _StackBounds(Bounds):
    def __init__(self, stack: Stack, gram: Gram, beta: Array, tol: float):
        self.pieces, self.tol, self.distance = stack.pieces, tol, np.zeros(len(beta))
        self.dual_pieces, self.unit, self.target_size, self.constant = self.pieces, UNIT, abs(self.pieces.target), 0.0
        self.beta = self.feasible = beta = self.pieces.clip(beta)
        size, lengths, roundings = abs(beta), gram.size[stack.rows], UNIT * (beta.shape[1] + 2)
        self.scores = stack.scores(beta)
        self.error = lengths * ((UNIT * gram.ulps + roundings) * np.vecdot(size, lengths))[:, None]
        norm = Bounded(np.vecdot(beta, self.scores), np.vecdot(size, self.error + roundings * abs(self.scores)))
        self.f = Evaluation(beta, scores := Bounded(self.scores, self.error), Bounded(0.0, 0.0), norm, False)

        # β is not repaired. Shrinking its heavier side, which has half of Σ|β| at least, by this share would do that.
        drift = 2.01 * (abs(beta.sum(axis=1)) / size.sum(axis=1) + roundings)
        dual_norm = Bounded(norm.value, norm.error + drift_error(size * drift[:, None], scores, lengths))
        self.dual = dual_objective(self.pieces, beta, beta, drift, dual_norm)
