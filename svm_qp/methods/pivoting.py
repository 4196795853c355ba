"""The compiled loop of the parametric active-set method. homotopy.py has the method, and tableau.py its words."""

from typing import NamedTuple

import numpy as np

from svm_qp.methods.loops import loop
from svm_qp.methods.tableau import Pivots, Tableau, part, respond
from svm_qp.support.arrays import Array

AT_LOW, BASIC, AT_HIGH = -1, 0, 1
NOBODY = -1
STEPS_PER_PIVOT = 2  # at most, on average. A piece can cross its box without one.


class Course(NamedTuple):
    """What moves by itself as t goes from 0 to 1."""

    boxes: Array  # at t = 0: a line of the variables' least values, and one of their most
    box_rates: Array
    target_rates: Array  # and then those of the sums
    beta_slop: float  # how far an output may pass its limit, so that a rate which is mere rounding causes no pivot
    residual_slop: float


class Motion(NamedTuple):
    """Each variable's output as it now is, and its two limits as they would be at t = 0."""

    status: Array
    output: Array
    rate: Array
    limits: Array
    limit_rates: Array


@loop
def pivot_to_the_end(
    output: Array, status: Array, tableau: Tableau, pivots: Pivots, count: int, course: Course, trace: Array
) -> tuple[float, int, int]:
    """Take t from 0 towards 1, while `pivots` has room. Gives the t reached, their new `count`, and the number of
    steps. If `trace` has room, it gets the β's after each step, followed by its t.

    A variable that meets a limit becomes the driver: its input moves by just what keeps its output there. Its pivot
    waits for the next variable to block, because alone it may be 0, and t then stands still while β or b jumps.
    """
    n, (boxes, box_rates), room = len(output), course[:2], len(pivots.lines)
    motion = Motion(status, output, np.empty(n), np.empty((2, n)), np.empty((2, n)))
    columns, direction, rate = np.zeros((2, n)), np.empty(n), motion.rate
    movers, sides, one = np.full(2, NOBODY), np.zeros(2, np.intp), np.ones(1)
    _set_out(tableau, pivots, count, course, motion)

    t, steps = 0.0, 0
    while t < 1 and count + 2 <= room and steps < STEPS_PER_PIVOT * room:
        # In a step of 1, t moves by `pace` and the driver's input by `push`.
        driver, pace, push, across = movers[0], 1.0, 0.0, np.inf
        slops = course.beta_slop, course.residual_slop
        if driver != NOBODY:
            respond(tableau, pivots, count, movers[:1], one, columns[0])
            sign, is_entering = 2 * sides[0] - 1, status[driver] != BASIC
            speed = sign * (rate[driver] - motion.limit_rates[sides[0], driver])
            pace, push = abs(columns[0, driver]) / speed, -sign if is_entering else sign
            if _has_no_pivot(tableau, status, driver, columns[0, driver]):  # Only an exchange can follow.
                pace, slops = 0.0, (slops[0], np.inf) if is_entering else (np.inf, slops[1])
            widening = box_rates[1, driver] - box_rates[0, driver]
            if is_entering and pace * widening < 1:
                across = (boxes[1, driver] - boxes[0, driver] + t * widening) / (1 - pace * widening)
        for i in range(n):
            direction[i] = pace * rate[i] + push * columns[0, i]
        to_the_end = (1 - t) / pace
        step, blocker, side = _first_to_block(motion, t, direction, pace, min(across, to_the_end), driver, slops)
        if not 0 <= step < np.inf:
            break
        t = 1.0 if blocker == NOBODY and to_the_end <= across else min(t + pace * step, 1.0)
        for i in range(n):
            output[i] += step * direction[i]

        movers[1], sides[1] = blocker, side
        if driver == NOBODY:
            movers[0], sides[0] = blocker, side
        elif blocker == NOBODY and across < to_the_end:  # It has crossed its whole box.
            change = -status[driver] * (box_rates[1, driver] - box_rates[0, driver])
            for i in range(n):
                rate[i] += change * columns[0, i]
            _set_status(course, motion, driver, -status[driver])
            movers[0] = NOBODY
        else:
            is_exchange = blocker != NOBODY and (status[blocker] == BASIC) != (status[driver] == BASIC)
            if is_exchange:
                respond(tableau, pivots, count, movers[1:], one, columns[1])
            size = 1 + is_exchange
            _add_lines(pivots, count, movers[:size], columns, status)
            _change_basis(course, motion, pivots.inverse[count:], t, movers[:size], sides, push * step, columns)
            count, movers[0], sides[0] = count + size, NOBODY if is_exchange else blocker, side
        if len(trace):
            for i in range(trace.shape[1] - 1):
                trace[steps, i] = -output[i] if status[i] == BASIC else _bound(course, i, status[i], t)
            trace[steps, -1] = t
        steps += 1
    return t, count, steps


@part
def _set_out(tableau: Tableau, pivots: Pivots, count: int, course: Course, motion: Motion) -> None:
    """The limits, and the outputs' first rates."""
    n, moving = len(motion.status), 0
    which, amounts = np.empty(n, np.intp), np.empty(n)
    for j, status in enumerate(motion.status):
        _set_status(course, motion, j, status)
        which[moving] = j
        amounts[moving] = course.target_rates[j] if status == BASIC else course.box_rates[int(status == AT_HIGH), j]
        moving += amounts[moving] != 0
    respond(tableau, pivots, count, which[:moving], amounts[:moving], motion.rate)
    for j, status in enumerate(motion.status):
        if status != BASIC:
            motion.rate[j] -= course.target_rates[j]


@part
def _bound(course: Course, j: int, status: int, t: float) -> float:
    side = int(status == AT_HIGH)
    return course.boxes[side, j] + t * course.box_rates[side, j]


@part
def _set_status(course: Course, motion: Motion, j: int, status: int) -> None:
    """A basic variable's output is −β, which its box limits. Another's is −r, which must keep its sign."""
    boxes, box_rates, motion.status[j] = course.boxes, course.box_rates, status
    for side in range(2):
        if status == BASIC:
            motion.limits[side, j], motion.limit_rates[side, j] = -boxes[1 - side, j], -box_rates[1 - side, j]
        else:
            can_move = boxes[0, j] != boxes[1, j] or box_rates[0, j] != box_rates[1, j]
            is_limited = can_move and side == (status == AT_HIGH)
            motion.limits[side, j], motion.limit_rates[side, j] = 0.0 if is_limited else (2 * side - 1) * np.inf, 0.0


@part
def _has_no_pivot(tableau: Tableau, status: Array, j: int, pivot: float) -> bool:
    """Whether piece j depends on the basic pieces, or is the last basic one of its group."""
    if status[j] != BASIC:
        return pivot <= tableau.least_pivot
    own, members = tableau.groups[j], 0
    for i in range(len(tableau.groups)):
        members += (tableau.groups[i] == own) & (status[i] == BASIC)
    return pivot >= 0 or (members == 1 and own < len(tableau.root_of_sums))


@part
def _first_to_block(
    motion: Motion, t: float, direction: Array, pace: float, longest: float, driver: int, slops: tuple[float, float]
) -> tuple[float, int, int]:
    """The step to the first output that meets a limit, that variable, and the side. Of several at once it takes the
    fastest, whose pivot is the most stable. The slops are for basic variables and for others."""
    soonest, step, first, first_side, output = longest, longest, NOBODY, 0, motion.output
    for side in range(2):
        sign, limits, limit_rates = 2 * side - 1, motion.limits[side], motion.limit_rates[side]
        for i in range(len(direction)):
            speed = sign * (direction[i] - pace * limit_rates[i])
            room = max(sign * (limits[i] + t * limit_rates[i] - output[i]), 0.0)
            if room < soonest * speed and i != driver:
                slop = slops[0] if motion.status[i] == BASIC else slops[1]
                if room + slop < soonest * speed:
                    soonest, step, first, first_side = (room + slop) / speed, room / speed, i, side
    return step, first, first_side


@part
def _add_lines(pivots: Pivots, count: int, movers: Array, columns: Array, status: Array) -> None:
    (lines, swept, partner, inverse), size, first, last = pivots, len(movers), movers[0], movers[-1]
    if size == 1:
        inverse[count, 0], inverse[count, 1] = 1 / columns[0, first], 0.0
    else:  # One enters and one leaves, so the two terms have the same sign.
        determinant = columns[0, first] * columns[1, last] - columns[0, last] ** 2
        inverse[count, 0], inverse[count + 1, 0] = columns[1, last] / determinant, columns[0, first] / determinant
        inverse[count, 1] = inverse[count + 1, 1] = -columns[0, last] / determinant
    for k in range(size):
        swept[count + k], partner[count + k] = movers[k], count + size - 1 - k
        for i in range(lines.shape[1]):
            lines[count + k, i] = columns[k, i]
    for k, j in enumerate(movers):
        for p in range(count + size):
            lines[p, j] = 0.0
        lines[count + k, j] = 1.0 if status[j] == BASIC else -1.0


@part
def _change_basis(
    course: Course, motion: Motion, inverse: Array, t: float, movers: Array, sides: Array, travel: float, columns: Array
) -> None:
    """Exchange input and output for one variable or two. The first one's input has already moved by `travel`."""
    lacking, changes, (status, output, rate) = np.zeros(2), np.zeros(2), motion[:3]
    for k, j in enumerate(movers):
        lacking[k] = motion.limit_rates[sides[k], j] - rate[j]
    for k in range(len(movers)):  # The rates of their inputs change by what holds their outputs at the limits.
        changes[k] = inverse[k, 0] * lacking[k] + inverse[k, 1] * lacking[1 - k]
        for i in range(len(rate)):
            rate[i] += changes[k] * columns[k, i]
    for k, j in enumerate(movers):
        moved = travel if k == 0 else 0.0
        if status[j] == BASIC:
            output[j], rate[j] = moved, changes[k]
            _set_status(course, motion, j, AT_LOW if sides[k] else AT_HIGH)
        else:
            output[j] = -_bound(course, j, status[j], t) - moved
            rate[j] = -course.box_rates[int(status[j] == AT_HIGH), j] - changes[k]
            _set_status(course, motion, j, BASIC)
