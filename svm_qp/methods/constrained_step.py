"""A step of Newton's method under affine constraints.

With H = RᵀR and u = R(v − the free step's end), it is the shortest u that meets the constraints. Mostly the lines that
bind are nearly those of the step before, and a few corrections find them. Otherwise it is solved as a non-negative
least-squares problem in their multipliers (Lawson and Hanson, 1974, chapter 23).
"""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import nnls

from svm_qp.certificate.constraint_space import ConstraintsInSpace
from svm_qp.methods.equations import jittered_root
from svm_qp.support.arrays import Array, dense, smallest

MOST_CORRECTIONS = 12
LEAST_PIVOT = 1e-5  # Below this, the lines that are taken to bind depend on one another.
NEGLIGIBLE = 1e-9  # sizes, of a line's shortfall
NEWCOMERS = 4  # lines for each entry of v, which least squares takes in at a time


class ConstrainedStep:
    """A `TermsStep` that keeps the multipliers of its latest step."""

    def __init__(self, constraints: ConstraintsInSpace):
        self._sizes, self._is_equation = constraints.sizes(is_centred=True), constraints.stated.is_equation
        self._slopes = np.hstack([dense(constraints.features), constraints.coupling]) / self._sizes[:, None]
        self._target, self._scaled = constraints.target / self._sizes, np.zeros(constraints.stated.m)

    @property
    def multipliers(self) -> Array:
        return self._scaled / self._sizes

    def __call__(self, hessian: Array, gradient: Array, at: Array) -> tuple[Array, float]:
        root = jittered_root(hessian)
        free = at - lapack.dpotrs(root, gradient)[0]
        if (v := self._by_corrections(root, free)) is None:
            v = self._by_least_squares(root, free)
        return v, 0.0

    def _by_corrections(self, root: Array, free: Array) -> Array | None:
        """Meet some lines exactly. Then drop those with a negative multiplier, and take in those that are broken."""
        shortfall, is_tight = self._target - self._slopes @ free, self._is_equation | (self._scaled > 0)
        for _ in range(MOST_CORRECTIONS):
            v, multipliers, lines = free, np.zeros(len(shortfall)), np.flatnonzero(is_tight)
            if len(lines) > len(free):
                return None
            if len(lines):
                normals, lengths = self._normals(root, lines)
                factor, failed = lapack.dpotrf(normals.T @ normals)
                if failed or not factor.diagonal().min() > LEAST_PIVOT:
                    return None
                weights = lapack.dpotrs(factor, shortfall[lines] / lengths)[0]
                v, multipliers[lines] = free + lapack.dtrtrs(root, normals @ weights)[0], weights / lengths
            is_next = (
                self._is_equation | (multipliers > 0) | (~is_tight & (self._target - self._slopes @ v > NEGLIGIBLE))
            )
            if np.array_equal(is_next, is_tight):
                self._scaled = multipliers
                return v
            is_tight = is_next
        return None

    def _by_least_squares(self, root: Array, free: Array) -> Array:
        """On ever more of the lines, the most broken first. NaN if they cannot hold."""
        shortfall, v, is_taken = self._target - self._slopes @ free, free, self._is_equation | (self._scaled > 0)
        for attempt in range(MOST_CORRECTIONS):
            broken = np.where(is_taken, 0, self._target - self._slopes @ v)
            if attempt and not broken.max() > NEGLIGIBLE:
                break
            is_taken[smallest(-broken, NEWCOMERS * len(free))] = True
            # An equation is two inequalities.
            lines = np.append(np.flatnonzero(is_taken), np.flatnonzero(self._is_equation))
            signs = np.where(np.arange(len(lines)) < is_taken.sum(), 1.0, -1.0)
            normals, lengths = self._normals(root, lines)
            distances = signs * shortfall[lines] / lengths
            system = np.vstack([normals * signs, distances / (furthest := max(distances.max(), 1e-300))])
            try:
                weights = nnls(system, np.eye(1, len(system), len(free))[0], maxiter=30 * len(lines))[0]
            except (RuntimeError, ValueError):  # It cycled, or the Hessian overflowed.
                return np.full(len(free), np.nan)
            weights *= signs * furthest / (1 - system[-1] @ weights)
            self._scaled = np.bincount(lines, weights / lengths, len(shortfall)).astype(float)
            v = free + lapack.dtrtrs(root, normals @ weights)[0]
        return v

    def _normals(self, root: Array, lines: Array) -> tuple[Array, Array]:
        """The lines' directions in u, as columns of length 1, and the lengths that they had."""
        normals = lapack.dtrtrs(root, self._slopes[lines].T, trans=1)[0]
        lengths = np.maximum(np.linalg.norm(normals, axis=0), 1e-150)
        return normals / lengths, lengths
