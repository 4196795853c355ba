"""The price of a constraint whose multiplier is not unique.

At a bound that nothing can undercut, such as ξ ≤ 0, any large number is a multiplier. So is any share of α, for a
constraint that repeats a margin, and so are two large numbers for bounds that pin a value from both sides. What
loosening gains is the least of them: the multiplier once the constraint is loosened.
"""

from collections.abc import Callable
from typing import TypeAlias

import cvxpy as cp
import numpy as np

from svm_qp.models import solvers
from svm_qp.models.terms.measure import Measurement, excesses, origin_of
from svm_qp.models.terms.model_run import Outcome
from svm_qp.models.terms.stated import TermsOnFeatures
from svm_qp.models.terms.terms import Terms, is_equation, is_inequality
from svm_qp.solution.prices import Price
from svm_qp.support.arrays import Array
from svm_qp.support.clock import Clock

ROOM = 1e-6  # sizes, by which a constraint is loosened
NO_ROOM = 1e-9  # sizes. An entry that no point leaves this much room is at its floor.

SolveLoosened: TypeAlias = Callable[[dict[str, Array]], Outcome | None]


def least_prices(
    stated: TermsOnFeatures, measured: Measurement, has_hard_margin: bool, solve: SolveLoosened, clock: Clock
) -> tuple[dict[str, Price], Outcome | None]:
    """The prices, and the outcome of the loosened model if they needed one."""
    terms, prices = stated.terms, dict(measured.prices)
    binding = [name for name in prices if prices[name].binds]
    room = {
        name: ROOM * measured.sizes[name] * _loosening(terms, name)
        for name in binding
        if _is_doubtful(terms, name, measured, has_hard_margin, clock)
        or (len(binding) > 1 and is_inequality(terms.constraints[name]))
    }
    if not room or (loosened := solve(room)) is None:
        return prices, None
    reached = excesses(terms, loosened.values(stated))
    for name in binding:
        (before, _, is_equality, *_), value = prices[name], loosened.multipliers[name]
        if name in room and not is_equality:  # An entry that leaves its new room unused gains nothing.
            value = np.where(reached[name] > 0.9 * room[name], value, 0.0)
        prices[name] = Price.of(np.where(before == 0, 0.0, value), is_equality)
        if name in room and is_equality:  # It can move only one way, and holds nothing back if that costs.
            prices[name] = prices[name]._replace(binds=bool((prices[name].value * room[name] > 0).any()))
    return prices, loosened


def _loosening(terms: Terms, name: str) -> Array | int:
    """The sign with which to move a constraint's right side. An equation on ξ moves so that ξ rises."""
    if not is_equation(terms.constraints[name]):
        return 1
    origin = origin_of(terms)
    return np.sign(excesses(terms, origin._replace(xi=origin.xi + 1))[name] - excesses(terms, origin)[name])


def _is_doubtful(terms: Terms, name: str, measured: Measurement, has_hard_margin: bool, clock: Clock) -> bool:
    constraint = terms.constraints[name]
    uses_xi = bool({xi.id for xi in terms.slacks} & {variable.id for variable in constraint.variables()})
    if not is_inequality(constraint):
        return uses_xi and is_equation(constraint)
    if not (uses_xi or has_hard_margin) and constraint.expr.is_affine():
        return False
    if (excesses(terms, origin_of(terms))[name] < 0).all():  # The origin shows that there is room.
        return False
    if uses_xi or has_hard_margin:
        return True
    size = np.where(measured.sizes[name] > 0, measured.sizes[name], 1)
    spare = cp.Variable()
    roomiest = cp.Problem(cp.Maximize(spare), [constraint.expr + spare * size <= 0, spare <= 1])
    return not (
        solvers.run(roomiest, "CLARABEL", clock.seconds_left, solvers.settings("CLARABEL")) and spare.value > NO_ROOM
    )
