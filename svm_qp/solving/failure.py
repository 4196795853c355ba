"""Why a solve did not certify, in the user's terms."""

import math

from svm_qp.certificate.constrained import FEASIBLE
from svm_qp.solution import Solution
from svm_qp.solving.state import State
from svm_qp.support.arrays import EPS

NEARLY_ZERO = 1e-8  # of the largest ‖w‖² that the boxes allow


def failure_message(state: State, best: Solution, advice: str) -> str:
    """`advice` is for when nothing more telling is known."""
    return (
        f"The relative gap is {best.certificate.relative_gap:.1e}, above tol={state.goal.tol:g}. "
        f"{_cause(state, best, advice)} The best solution so far is this error's .solution."
    )


def _cause(state: State, best: Solution, advice: str) -> str:
    problem, certificate, clock = state.problem, best.certificate, state.goal.clock
    if clock.expired:
        return f"The time ran out at max_time={clock.max_time:g} s. Allow more time, or a larger tol."
    if advice and not certificate.limited_by_rounding:
        return advice
    if certificate.residuals.get("constraints", 0) > FEASIBLE:
        return (
            "No point was found that meets your constraints, and no proof that none does. Check that they can hold "
            "together, or standardize the columns."
        )
    if problem.is_hard and certificate.primal == math.inf:
        return (
            "No separating hyperplane was found, and no proof that none exists: the classes overlap, or are too "
            "close for float64. Use a finite C."
        )
    scale = float(state.incumbent.space.lengths().max()) ** 2
    if not hasattr(problem, "C"):
        if best.w_norm**2 < NEARLY_ZERO * scale * abs(state.pieces.sums).sum() ** 2:
            return (
                f"At nu={problem.nu:g}, w is so near to 0 beside the kernel's values, of up to {scale:.1e}, that "
                "rounding in float64 hides it. Raise nu, or standardize the columns."
            )
        return "The solver stalled. Standardize the columns, or allow a larger tol."
    total = best.alpha.sum() if problem.is_hard else problem.penalties.max() * problem.n
    if scale * total * EPS / 2 > state.goal.tol * state.pieces.unit:
        return (
            f"The scale of the kernel is the cause: with values up to {scale:.1e} and C = {problem.C:g}, "
            "rounding in float64 hides the margins. Standardize the columns, or lower C."
        )
    if certificate.limited_by_rounding:
        return "Rounding in float64 hides a gap this small. Allow a larger tol."
    return "The solver stalled. Standardize the columns, lower C, or allow a larger tol."
