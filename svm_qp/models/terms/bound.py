"""A lower bound under the user's terms: the minimum of the Lagrangian at α, over the user's constraints.

    min  ½‖w‖² + penalty − w·Σβx + Σ (s − Σβ) b over the groups + Σ(C − α)ξ + t·β

For the hinge, β = αy and t·β = Σα. It is linear in b and ξ, where rounding in α would tilt it to −∞, so they
stay in a wide box around the solution.
"""

import math
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from svm_qp.certificate import Space
from svm_qp.certificate.products import exact_sum
from svm_qp.certificate.space import UNIT
from svm_qp.kernels.factor import Factor
from svm_qp.models import solvers
from svm_qp.models.cvxpy_internals import lower_bound
from svm_qp.models.terms.stated import TermsOnFeatures
from svm_qp.models.terms.terms import multiplier
from svm_qp.solving.state import State
from svm_qp.support.arrays import Array

BOX = 10  # times the largest score
FINEST, USUAL, COARSEST = 1e-13, 1e-10, 1e-8  # accuracies asked of Clarabel, in turn
STEEPEST = 1e3  # times the objective, for a unit of ξ. A steeper cost is lowered to this, which lowers the bound.
SAFETY = 4  # times that accuracy is taken off the bound


class Near(NamedTuple):
    """The solution that the bound is for, with its offsets measured from the features' origin."""

    alpha: Array
    offsets: Array
    xi: Array
    largest_score: float
    objective: float  # its size, by which the small problem is scaled


class Bound(NamedTuple):
    value: float
    beta: Array  # each row's, plus the pull of the terms on each score. With a kernel, the minimum is at w = Σβφ.


def lagrangian_bound(stated: TermsOnFeatures, state: State, near: Near) -> Bound:
    problem, pieces, (tol, clock, _), terms, scale = (
        state.problem,
        state.pieces,
        state.goal,
        stated.terms,
        near.objective,
    )
    by_piece, unit = problem._layout.beta(near.alpha), pieces.unit + near.largest_score
    beta, reach = state.space.by_row(by_piece), BOX * unit
    w = math.sqrt(scale) * cp.Variable(len(stated.space.origin))
    offsets, slacks = (
        [at + unit * cp.Variable() for at in near.offsets],
        [unit * cp.Variable(problem.n) for _ in near.xi.T],
    )
    values, links = stated.values(w, offsets, slacks), []
    if not problem.is_linear:  # The multipliers of these equations are the terms' pull on the scores.
        symbols = [unit * cp.Variable(probe.shape) for probe in values.probes]
        links = [symbol / unit == probe / unit for symbol, probe in zip(symbols, values.probes, strict=True)]
        values = values._replace(probes=symbols)
    constraints, penalty = stated.state(values)

    objective, box = cp.sum_squares(w) / 2 - stated.space.coefficients(beta) @ w + penalty, []
    for group, offset in enumerate(offsets):
        objective -= exact_sum(by_piece[pieces.members(group)], -pieces.sums[group]) * offset
        box += [
            offset / unit >= (near.offsets[group] - reach) / unit,
            offset / unit <= (near.offsets[group] + reach) / unit,
        ]
    constant = pieces.target @ by_piece - np.sum(pieces.target_error * abs(by_piece))
    if not terms.uses_xi:
        constant -= np.sum(pieces.give(by_piece) * by_piece) / 2
    elif pieces.stiffness is not None:
        objective += pieces.stiffness @ cp.square(slacks[0]) / 2 - near.alpha[:, 0] @ slacks[0]
        box += [slacks[0] / unit >= 0, slacks[0] / unit <= (near.xi[:, 0] + reach) / unit]
    else:
        for xi, caps, alpha, at in zip(slacks, problem._layout.caps(pieces).T, near.alpha.T, near.xi.T, strict=True):
            has_slack = caps < np.inf
            objective += np.where(has_slack, np.minimum(caps - alpha, STEEPEST * scale / unit), 0) @ xi
            box += [
                xi / unit >= ((at - reach) * has_slack if problem.is_hard else 0),
                xi / unit <= (at + reach) * has_slack / unit,
            ]

    small = cp.Problem(cp.Minimize(objective / scale), [*constraints.values(), *links, *box])
    best = Bound(-math.inf, beta)
    for scaling, accuracy in product(
        [{}, solvers.ANY_SCALE], sorted({min(max(tol / 20, FINEST), USUAL), USUAL, COARSEST})
    ):
        settings = {"tol_gap_abs": accuracy, "tol_gap_rel": accuracy, "tol_feas": accuracy}
        with suppress(TimeoutError):
            least = lower_bound(small, settings | solvers.PATIENT | scaling, clock.seconds_left)
            value = float(constant + scale * (least - SAFETY * accuracy * (1 + abs(least))))
            if value > best.value:
                pulls = (
                    scale / unit * (multiplier(link) @ probe.matrix)
                    for probe, link in zip(terms.probes, links, strict=False)
                )
                best = Bound(value, sum(pulls, beta))
            if least > -math.inf and small.status == cp.OPTIMAL:
                break
    return best


def for_the_true_kernel(bound: Bound, factor: Factor, space: Space) -> float:
    """A bound that was found on a kernel's factor, with that factor's ½‖Σβφ‖² exchanged for the kernel's own.

    The rest of the Lagrangian has no kernel in it. So the result holds, however poor the factor is.
    """
    beta = bound.beta.copy()
    if factor.anchor is not None:
        beta[factor.anchor] -= math.fsum(beta)
    w = beta.astype(np.longdouble) @ factor.features
    rounding = len(beta) * np.finfo(np.longdouble).eps * (abs(beta) @ abs(factor.features))
    on_factor = float(np.sum(np.maximum(abs(w) - rounding, 0) ** 2)) * (1 - 4 * UNIT)
    on_kernel = space.evaluate(beta).squared_norm
    if on_kernel.error > USUAL * abs(bound.value):
        on_kernel = space.evaluate(beta, exact_rows=np.flatnonzero(beta)).squared_norm
    return bound.value - max(on_kernel.value + on_kernel.error - on_factor, 0) / 2
