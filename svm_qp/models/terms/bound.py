"""A lower bound under the user's terms: the minimum of the Lagrangian at α, over the user's constraints.

    min  ½‖w‖² + penalty − w·Σαᵢyᵢxᵢ − b Σαᵢyᵢ + Σ(Cᵢ − αᵢ)ξᵢ + Σαᵢ

It is linear in b and ξ, where rounding in α would tilt it to −∞, so they stay in a wide box around the solution.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from svm_qp.certificate import Space
from svm_qp.certificate.space import UNIT
from svm_qp.kernels.factor import Factor
from svm_qp.models import solvers
from svm_qp.models.cvxpy_internals import lower_bound
from svm_qp.models.terms.stated import TermsOnFeatures
from svm_qp.models.terms.terms import multiplier
from svm_qp.problem import Problem
from svm_qp.support.arrays import Array
from svm_qp.support.clock import Clock

BOX = 10  # times the largest score
FINEST, USUAL, COARSEST = 1e-13, 1e-10, 1e-8  # accuracies asked of Clarabel, in turn
STEEPEST = 1e3  # times the objective, for a unit of ξ. A steeper cost is lowered to this, which lowers the bound.
SAFETY = 4  # times that accuracy is taken off the bound


class Near(NamedTuple):
    """The solution that the bound is for, with b measured from the features' origin."""

    alpha: Array
    b: float
    xi: Array
    largest_score: float
    objective: float  # its size, by which the small problem is scaled


class Bound(NamedTuple):
    value: float
    beta: Array  # αy, plus the pull of the terms on each score. With a kernel, the minimum is at w = Σβφ.


def lagrangian_bound(stated: TermsOnFeatures, problem: Problem, near: Near, tol: float, clock: Clock) -> Bound:
    terms, alpha, scale = stated.terms, near.alpha, near.objective
    beta, reach = alpha * problem.y, BOX * (1 + near.largest_score)
    w, b, xi = math.sqrt(scale) * cp.Variable(len(stated.space.origin)), cp.Variable(), cp.Variable(problem.n)
    values, links = stated.values(w, b, xi), []
    if not problem.is_linear:  # The multipliers of these equations are the terms' pull on the scores.
        symbols = [cp.Variable(probe.shape) for probe in values.probes]
        links = [symbol == probe for symbol, probe in zip(symbols, values.probes, strict=True)]
        values = values._replace(probes=symbols)
    constraints, penalty = stated.state(values)

    objective = cp.sum_squares(w) / 2 - stated.space.coefficients(beta) @ w - math.fsum(beta) * b + penalty
    box = [b >= near.b - reach, b <= near.b + reach]
    if terms.uses_xi:
        has_slack = problem.penalties < np.inf
        objective += np.where(has_slack, np.minimum(problem.penalties - alpha, STEEPEST * scale), 0) @ xi
        box += [xi >= ((near.xi - reach) * has_slack if problem.is_hard else 0), xi <= (near.xi + reach) * has_slack]

    small = cp.Problem(cp.Minimize(objective / scale), [*constraints.values(), *links, *box])
    best = Bound(-math.inf, beta)
    for accuracy in sorted({min(max(tol / 20, FINEST), USUAL), USUAL, COARSEST}):
        settings = {"tol_gap_abs": accuracy, "tol_gap_rel": accuracy, "tol_feas": accuracy}
        with suppress(TimeoutError):
            least = lower_bound(small, settings | solvers.PATIENT, clock.seconds_left)
            value = float(alpha.sum() + scale * (least - SAFETY * accuracy * (1 + abs(least))))
            if value > best.value:
                pulls = (
                    scale * (multiplier(link) @ probe.matrix) for probe, link in zip(terms.probes, links, strict=False)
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
