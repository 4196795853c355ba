"""The user's affine constraints in a feature space, measured from the origin that its scores are measured from."""

from functools import cached_property

import numpy as np
from scipy import sparse

from svm_qp.certificate.kernel_space import KernelSpace
from svm_qp.certificate.linear_space import LinearSpace
from svm_qp.certificate.space import EXTENDED_UNIT, UNIT, Bounded, Evaluation, Space
from svm_qp.kernels.gram import SMALL
from svm_qp.problem.constraints import Constraints
from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import Array, Matrix, dense, is_sparse
from svm_qp.support.memory import require_memory

FEW_LINES = 100  # So many cost little beside the rows, and a sum over them rounds less than a kernel's own sums.
SPARSE_SHARE = 0.1
FEWER_LINES = "Constrain fewer rows or columns at once."


class ConstraintsInSpace:
    def __init__(self, stated: Constraints, pieces: Pieces, space: Space):
        self.stated, self.space, self.unit, self.coupling = stated, space, pieces.unit, stated.coupling
        self.target = (stated.target - stated.coupling.sum(axis=1) * np.longdouble(pieces.level)).astype(np.float64)
        self._on_w = None
        if isinstance(space, LinearSpace):  # The user's b is the space's b − origin·w.
            on_w = stated.on_w if stated.on_w.shape[1] else sparse.csr_array((stated.m, len(space.origin)))
            if space.origin.any():
                on_w = on_w - sparse.csr_array(stated.on_b_alone[:, None]) @ sparse.csr_array(space.origin[None])
            self._on_w = on_w

    def pull(self, multipliers: Array) -> Array:
        """What the multipliers add to each row's β."""
        return multipliers @ self.stated.on_scores

    def pull_on_w(self, multipliers: Array) -> Bounded:
        """What they add to w besides, where w is a vector."""
        assert self._on_w is not None
        w, terms = multipliers.astype(np.longdouble) @ self._on_w, np.count_nonzero(multipliers)
        return Bounded(w, (UNIT + terms * EXTENDED_UNIT) * (abs(multipliers) @ abs(self._on_w)))

    def coefficients(self, beta: Array, multipliers: Array) -> Array:
        """Of Σβφ + Σλφ, given the rows' β."""
        pull = self.pull(multipliers)
        if self._on_w is not None:
            return self.space.coefficients(beta + pull) + multipliers @ self._on_w
        is_worth_it = (
            np.count_nonzero(pull) > 2 * np.count_nonzero(beta)
            and np.count_nonzero(pull) > SMALL
            and np.count_nonzero(multipliers) <= FEW_LINES
        )
        if is_worth_it and isinstance(self.space, KernelSpace):
            size = abs(multipliers) @ self.stated.on_scores_size
            self.space.cache_sum(beta, pull, self.products[0] @ multipliers, size)
        return beta + pull

    def left_side(self, f: Evaluation) -> Bounded:
        """Each line's, without its offsets."""
        on_scores, scores = self.stated.on_scores, f.scores.value
        if self._on_w is None:
            rest = -self.stated.on_b_alone * float(f.constant.value)
            rest_error = abs(self.stated.on_b_alone) * f.constant.error + 2 * UNIT * abs(rest)
        else:
            rest = self._on_w @ f.coefficients
            rest_error = (np.diff(self._on_w.indptr) + 2) * UNIT * (abs(self._on_w) @ abs(f.coefficients))
        value, size = on_scores @ scores + rest, self.stated.on_scores_size
        summing = (np.diff(on_scores.indptr) + 2) * (EXTENDED_UNIT if f.is_extended else UNIT) * (size @ abs(scores))
        error = size @ np.broadcast_to(f.scores.error, scores.shape) + summing + rest_error + UNIT * abs(value)
        return Bounded(value.astype(np.float64), error.astype(np.float64))

    def sizes(self, longest_w: float = np.inf, is_centred: bool = False) -> Array:
        """How much each line's left side changes when the scores change by a unit, or w by all that it can.

        What changes is the user's w and b, or if `is_centred` the space's own, which is what a solver sees.
        """
        on_w = self._on_w if is_centred and self._on_w is not None else self.stated.on_w
        size = self.unit * self.stated.weight_on_f
        if on_w.nnz:
            assert isinstance(self.space, LinearSpace)
            size = size + abs(on_w) @ np.minimum(self.space.moves_of_w(self.unit), longest_w)
        return np.where(size > 0, size, 1.0)

    @cached_property
    def features(self) -> Matrix:
        """Each line's φ. It is sparse if the rows are, or if many lines each have few columns."""
        assert self._on_w is not None
        rows, on_scores = self.space.rows, self.stated.on_scores
        stored = self._on_w.nnz + rows.shape[1] * np.count_nonzero(np.diff(on_scores.indptr))
        if is_sparse(rows) or (self.stated.m > FEW_LINES and stored < SPARSE_SHARE * self.stated.m * rows.shape[1]):
            return sparse.csr_array(self._on_w + sparse.csr_array(on_scores @ rows)) if on_scores.nnz else self._on_w
        require_memory(24 * self.stated.m * rows.shape[1], f"A matrix of {self.stated.m:,} constraints", FEWER_LINES)
        return dense(self._on_w) + self.stated.on_scores @ rows

    @cached_property
    def products(self) -> tuple[Array, Array]:
        """With a kernel: the lines' φ times each of the space's rows, and times one another, without the level."""
        gram, n, m = self.space.gram(), len(self.space.row_place), self.stated.m
        require_memory(32 * m * (n + m), f"The kernel between {n:,} rows and {m:,} constraints", FEWER_LINES)
        merging = sparse.csr_array((np.ones(n), (np.arange(n), self.space.row_place)))
        weights = sparse.csr_array(self.stated.on_scores @ merging)
        used, everyone = np.unique(weights.indices), np.arange(len(gram.size))
        if m <= FEW_LINES and 2 * len(used) > len(everyone):
            across = gram.times_symmetric(everyone, np.ascontiguousarray(weights.toarray().T))
        else:
            across = gram.times(everyone, used, np.ascontiguousarray(weights[:, used].toarray().T))
        # The level cancels between the β's and λ's, but for what a weight on b alone leaves of their sum.
        among = weights @ across + gram.level * np.outer(self.stated.on_b_alone, self.stated.on_b_alone)
        return across, (among + among.T) / 2
