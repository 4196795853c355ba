"""The user's terms at a point: their cost, how far they are broken, and which of them bind.

Each entry of a constraint is measured against its size: how much it changes when the point moves by an ordinary
amount. A constant, or the side that something is written on, does not change that.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from svm_qp.models.cvxpy_internals import dense_value
from svm_qp.models.terms.terms import Terms, Values, is_equation, is_inequality
from svm_qp.solution.prices import TRACE, Price
from svm_qp.solving.state import REMOTE
from svm_qp.support.arrays import Array

NUDGE = 1e-4  # of an ordinary move: short enough to give a slope, and long enough to outlast rounding
DIRECTIONS = 3  # One alone can be nearly tangent to a constraint, and make a slight violation seem large.


class Moves(NamedTuple):
    """Ordinary changes."""

    w: Array
    score: float
    offset: float = 0.0  # what the move in w adds to a move in b, where the columns lie far from zero


class Measurement(NamedTuple):
    cost: float  # the penalties, plus more than any violation can have gained
    violation: float  # the worst, in sizes
    prices: dict[str, Price]
    sizes: dict[str, Array]


def measure(terms: Terms, at: Values, moves: Moves, multipliers: Mapping[str, Array], objective: float) -> Measurement:
    here = excesses(terms, at)
    is_met = all(is_inequality(terms.constraints[name]) and (values <= 0).all() for name, values in here.items())
    sizes = _sizes(terms, at, here, moves, NUDGE, 1 if is_met else DIRECTIONS)
    constraints, penalty = terms.restated(at)
    cost, worst, prices = float(penalty.value), 0.0, {}
    for name, constraint in constraints.items():
        size, value = sizes[name], multipliers[name]
        if is_inequality(constraint) or is_equation(constraint):
            excess = _entries(constraint)
            broken = abs(excess) if is_equation(constraint) else np.maximum(excess, 0)
            cost += 2 * float((abs(value) * broken).sum())
            # Of an inequality's multiplier and its slack, one is zero. The solver leaves a trace of that one.
            slack = np.maximum(-excess, 0) / size if is_inequality(constraint) else 0
            value = np.where(abs(value) * size / objective > np.maximum(slack, TRACE), value, 0.0)
        else:
            broken, size = np.abs(constraint.residual), size.max()
            cost += 2 * float(np.linalg.norm(value) * broken.sum())
            value = value * (np.linalg.norm(value) * size / objective > TRACE)
        worst = float(np.maximum(worst, np.where(broken == 0, 0, broken / size).max()))
        prices[name] = Price.of(value, is_equation(constraint))
    return Measurement(cost, worst, prices, sizes)


def excesses(terms: Terms, at: Values) -> dict[str, Array]:
    """The value of each constraint's g, or of a cone's arguments."""
    return {name: _entries(constraint) for name, constraint in terms.restated(at)[0].items()}


def origin_of(terms: Terms) -> Values:
    """The point at which every variable is 0."""
    zeros = {variable: np.zeros(variable.shape) for variable in terms.extra_variables}
    probes = [np.zeros(probe.symbol.shape) for probe in terms.probes]
    xi = np.zeros((len(terms.slacks), terms.slacks[0].size) if terms.uses_xi else ())
    return Values(np.zeros(terms.w.shape), np.zeros(len(terms.offsets)), xi, probes, zeros)


def sizes_at_origin(terms: Terms, moves: Moves) -> dict[str, Array]:
    origin = origin_of(terms)
    return _sizes(terms, origin, excesses(terms, origin), moves, 1.0, 1)


def remote_entries(terms: Terms, sizes: dict[str, Array]) -> dict[str, Array]:
    """For each inequality, the entries such as w ≤ 1e9, which are best left out until a solution breaks them."""
    own = {variable.id for variable in terms.extra_variables}  # Left out, these could vanish from the problem.
    at_origin = excesses(terms, origin_of(terms))
    return {
        name: at_origin[name] < -REMOTE * sizes[name]
        for name, constraint in terms.constraints.items()
        if is_inequality(constraint) and not own & {variable.id for variable in constraint.variables()}
    }


def _sizes(
    terms: Terms, at: Values, here: dict[str, Array], moves: Moves, step: float, directions: int
) -> dict[str, Array]:
    """The steepest slopes along some seeded random directions. A move out of a term's domain does not count."""
    random = np.random.default_rng(0)
    sizes = {name: np.zeros(values.shape) for name, values in here.items()}
    for _ in range(directions):
        for moved in _both_ways(terms, at, moves, step, random):
            for name, values in excesses(terms, moved).items():
                sizes[name] = np.maximum(sizes[name], np.nan_to_num(abs(values - here[name]) / step, posinf=0))
    return sizes


def _both_ways(terms: Terms, at: Values, moves: Moves, step: float, random: np.random.Generator) -> Iterator[Values]:
    """The point moved along a random direction, and against it."""

    def nudge(value: Any, ordinary: Any) -> Array:
        scatter = random.choice([-1, 1], np.shape(value)) * random.uniform(0.5, 1, np.shape(value))
        return step * scatter * np.maximum(np.abs(value), ordinary)

    w, offsets, xi = nudge(at.w, moves.w), nudge(at.offsets, moves.score + moves.offset), nudge(at.xi, moves.score)
    probes = [
        nudge(value, moves.score * abs(probe.matrix).sum(axis=1))
        for probe, value in zip(terms.probes, at.probes, strict=True)
    ]
    extras = {variable: nudge(value, abs(value).max() or 1) for variable, value in at.extras.items()}
    for sign in (1, -1):
        yield Values(
            at.w + sign * w,
            at.offsets + sign * offsets,
            at.xi + sign * xi,
            [value + sign * move for value, move in zip(at.probes, probes, strict=True)],
            {variable: at.extras[variable] + sign * move for variable, move in extras.items()},
        )


def _entries(constraint: Any) -> Array:
    if is_inequality(constraint) or is_equation(constraint):
        return np.reshape(dense_value(constraint.expr), constraint.shape).astype(float)
    return np.concatenate([np.ravel(dense_value(argument)) for argument in constraint.args])
