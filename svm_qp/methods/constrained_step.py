"""A step of Newton's method under affine constraints.

With H = RᵀR and u = R(v − the free step's end), it is the shortest u that meets the constraints. That is a
non-negative least-squares problem in their multipliers (Lawson and Hanson, 1974, chapter 23).
"""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import nnls

from svm_qp.certificate.constraint_space import ConstraintsInSpace
from svm_qp.methods.equations import jittered_root
from svm_qp.support.arrays import Array, dense


class ConstrainedStep:
    """A `TermsStep` that keeps the multipliers of its latest step."""

    def __init__(self, constraints: ConstraintsInSpace):
        m, equations = constraints.stated.m, np.flatnonzero(constraints.stated.is_equation)
        # An equation is two inequalities.
        self._lines, self._signs = np.append(np.arange(m), equations), np.repeat([1.0, -1.0], [m, len(equations)])
        slopes = np.hstack([dense(constraints.features), constraints.coupling])
        self._slopes = slopes[self._lines] * self._signs[:, None]
        self._target, self.multipliers = constraints.target[self._lines] * self._signs, np.zeros(m)

    def __call__(self, hessian: Array, gradient: Array, at: Array) -> tuple[Array, float]:
        root = jittered_root(hessian)
        free = at - lapack.dpotrs(root, gradient)[0]
        shortfall, self.multipliers = self._target - self._slopes @ free, 0 * self.multipliers
        if not (shortfall > 0).any():
            return free, 0.0
        normals = lapack.dtrtrs(root, self._slopes.T, trans=1)[0]
        lengths = np.maximum(np.linalg.norm(normals, axis=0), 1e-150)
        furthest = (shortfall / lengths).max()
        system = np.vstack([normals, shortfall / furthest]) / lengths
        try:
            weights = nnls(system, np.eye(1, len(system), len(at))[0], maxiter=30 * len(lengths))[0]
        except (RuntimeError, ValueError):  # It cycled, or the Hessian overflowed.
            return np.full(len(at), np.nan), 0.0
        multipliers = weights / lengths * furthest / (1 - system[-1] @ weights)
        self.multipliers += np.bincount(self._lines, self._signs * multipliers)
        return free + lapack.dtrtrs(root, normals @ multipliers)[0], 0.0
