"""The proof that constraints cannot hold together.

By Farkas's lemma, no x has b − Ax in a cone if some z in the dual cone has Aᵀz = 0 and b·z < 0. Clarabel's z meets
that only to its tolerance, which a feasible problem in awkward units can meet too. So z is corrected, and then has
to pass with each equation measured against its own terms.
"""

from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from svm_qp.models.cvxpy_internals import infeasibility_evidence
from svm_qp.support.arrays import EPS, Array
from svm_qp.support.clock import Clock

MOST_CORRECTIONS = 30
NEGLIGIBLE = 1e-7  # An entry that a correction shrinks to this share of itself belongs at 0.
DAMPING, REFINEMENTS = 1e-12, 4  # of the least-squares solve, whose equations may be dependent
CLEARLY_NEGATIVE = 1e-11  # b·z, as a share of its terms


def conflicting(constraints: Mapping[str, Any], clock: Clock) -> list[str]:
    """Names of constraints that are proved not to hold together, none of which can be left out. Else none."""
    names = list(constraints)
    if not _is_proved_infeasible(list(constraints.values()), clock):
        return []
    for name in constraints:
        others = [other for other in names if other != name]
        if _is_proved_infeasible([constraints[other] for other in others], clock):
            names = others
    return names


def _is_proved_infeasible(constraints: list[Any], clock: Clock) -> bool:
    trial = cp.Problem(cp.Minimize(0), constraints)
    if not trial.variables():
        return not all(constraint.value(0) for constraint in constraints)
    try:
        evidence = infeasibility_evidence(trial, clock.seconds_left)
    except TimeoutError:
        return False
    if evidence is None:
        return False
    A, b, cones, z = evidence
    weight = abs(z) * (abs(A).sum(axis=1) + np.nan_to_num(abs(b), posinf=0))
    without_traces = z * (weight > NEGLIGIBLE * weight.max())  # which the solver leaves on bystanders
    return is_farkas_proof(A, b, cones, z.copy()) or is_farkas_proof(A, b, cones, without_traces)


def is_farkas_proof(A: Any, b: Array, cones: Any, z: Array) -> bool:
    """Whether z, or a vector close to it, proves that b − Ax is in the cones for no x."""
    blocks = _blocks(cones)
    for _ in range(MOST_CORRECTIONS):
        z[cones.zero : cones.zero + cones.nonneg] = np.maximum(z[cones.zero : cones.zero + cones.nonneg], 0)
        scale = abs(z)
        for block, is_inside in blocks:
            z[block] *= is_inside(z[block])
            scale[block] = np.linalg.norm(z[block])
        used = z != 0
        if not b[used] @ z[used] < -CLEARLY_NEGATIVE * (abs(b[used]) @ abs(z[used])):
            return False
        terms = (A != 0).T @ (1.0 * used)
        if (abs(A.T @ z) <= (terms + 4) * EPS * (abs(A).T @ abs(z))).all():
            return True
        z = z - scale * _least_change(sparse.diags_array(scale) @ A, A.T @ z)
        z[abs(z) < NEGLIGIBLE * scale] = 0
    return False


def _least_change(M: Any, residual: Array) -> Array:
    """The shortest u with Mᵀu = residual."""
    size = abs(M).sum(axis=0)
    size, (m, k) = np.where(size > 0, size, 1), M.shape
    M = M @ sparse.diags_array(1 / size)
    system = sparse.block_array([[sparse.eye_array(m), M], [M.T, -DAMPING * sparse.eye_array(k)]], format="csc")
    factor, u = splu(system, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=1e-3), np.zeros(m)
    for _ in range(REFINEMENTS):
        u += factor.solve(np.append(np.zeros(m), residual / size - M.T @ u))[:m]
    return u


def _blocks(cones: Any) -> list[tuple[slice, Any]]:
    """Where each cone beyond the linear ones lies in z, with a test for the inside of its dual, in Clarabel's order."""
    tests: list[tuple[int, Any]] = [(size, lambda z: z[0] > np.linalg.norm(z[1:])) for size in cones.soc]
    tests += [(side * (side + 1) // 2, _is_definite) for side in cones.psd]
    tests += [(3, lambda z: z[0] < 0 and -z[0] * np.exp(z[1] / z[0] - 1) < z[2])] * cones.exp
    for powers in map(np.ravel, [*([power, 1 - power] for power in cones.p3d), *cones.pnd]):
        tests.append((len(powers) + 1, lambda z, p=powers: np.prod((z[:-1].clip(0) / p) ** p) > abs(z[-1])))
    ends = cones.zero + cones.nonneg + np.cumsum([size for size, _ in tests], dtype=int)
    return [(slice(end - size, end), test) for (size, test), end in zip(tests, ends, strict=True)]


def _is_definite(triangle: Array) -> bool:
    side = int(np.sqrt(2 * len(triangle)))
    matrix = np.zeros((side, side))
    matrix[np.tril_indices(side)] = triangle / np.sqrt(2)
    np.fill_diagonal(matrix, matrix.diagonal() * np.sqrt(2))
    used = matrix.any(axis=0) | matrix.any(axis=1)  # Rows of zeros do no harm.
    return bool((np.linalg.eigvalsh(matrix[used][:, used]) > 0).all())
