"""SMO for a stack of small problems, each finished by solving the equations of its free pieces.

Its loop is written in whole arrays, unlike that of loops.py, so that a small fit can run it without the compiler.
"""

import numpy as np

from svm_qp.problem.stack import Stack
from svm_qp.support.arrays import Array
from svm_qp.support.hot import compiled_when_hot
from svm_qp.support.threads import cores

VIOLATIONS = 5e-4, 1e-5, 1e-8  # SMO goes to each in turn, until the free pieces that it leaves are the right ones.
SOLVED = 1e-10  # the violation at which they are
WORTH_THREADS = 1e6  # entries of the problems' Gram matrices
MOST_STEPS, MOST_WORK = 1500, 200_000  # The work is steps times pieces. A problem that needs more is quicker alone.
FLAT, DAMPING, NEGLIGIBLE_BETA = 1e-12, 1e-12, 1e-12  # shares of the kernel's diagonal, and of the largest β


def solve_stack(stack: Stack) -> tuple[Array, Array, Array]:
    """For each problem: β, b, and whether they meet the KKT conditions."""
    pieces, count, size = stack.pieces, len(stack.rows), len(stack.rows[0])
    beta, gradient, b = np.zeros(stack.rows.shape), pieces.target.copy(), np.zeros(count)
    diagonal, waiting = stack.K.diagonal()[stack.rows], np.arange(count)
    halves = diagonal / 2 + FLAT * diagonal.max()
    steps_left = np.full(count, min(MOST_STEPS, MOST_WORK // size))
    arrays, is_solved = (stack.rows, pieces.low, pieces.high, halves, beta, gradient), np.zeros(count, bool)
    for violation in VIOLATIONS:
        shares = np.array_split(waiting, 8) if size**2 * len(waiting) > WORTH_THREADS else [waiting]
        cores.map(lambda i, s=shares, v=violation: _optimize(stack.K, arrays, s[i], v, steps_left), len(shares))  # type: ignore[misc]
        exact, b[waiting], is_solved[waiting] = _finished(stack.take(waiting), beta[waiting], gradient[waiting])
        beta[waiting[is_solved[waiting]]] = exact[is_solved[waiting]]
        if len(waiting := np.flatnonzero(~is_solved & (steps_left > 0))) == 0:
            break
    return beta, b, is_solved


@compiled_when_hot
def _optimize(
    K: Array, arrays: tuple[Array, ...], problems: Array, violation: float, steps_left: Array, most: int
) -> int:
    """Move β from piece j to piece i, chosen as in loops.py. Gives the number of steps, which is at most `most`."""
    steps = 0
    for p in problems:
        rows, low, high, halves = arrays[0][p], arrays[1][p], arrays[2][p], arrays[3][p]
        beta, gradient = arrays[4][p], arrays[5][p]
        rise_bar, fall_bar = np.where(beta < high, 0.0, -np.inf), np.where(beta > low, 0.0, -np.inf)
        first = steps
        for _ in range(min(steps_left[p], most - steps)):
            i = (gradient + rise_bar).argmax()
            differences = np.maximum(gradient[i] - gradient + fall_bar, 0.0)
            if differences[differences.argmax()] <= violation:
                break
            line = K[rows[i]].take(rows)
            curvatures = halves[i] + halves - line
            j = (differences * differences / curvatures).argmax()
            rise, fall = high[i] - beta[i], beta[j] - low[j]
            amount = min(differences[j] / (2 * abs(curvatures[j])), rise, fall)
            beta[i] = high[i] if amount == rise else beta[i] + amount
            beta[j] = low[j] if amount == fall else beta[j] - amount
            fall_bar[i], rise_bar[j] = 0.0, 0.0
            rise_bar[i], fall_bar[j] = 0.0 if beta[i] < high[i] else -np.inf, 0.0 if beta[j] > low[j] else -np.inf
            gradient -= amount * (line - K[rows[j]].take(rows))
            steps += 1
        steps_left[p] -= steps - first
    return steps


def _finished(stack: Stack, beta: Array, gradient: Array) -> tuple[Array, Array, Array]:
    pieces, each = stack.pieces, np.arange(len(beta))[:, None]
    negligible = np.minimum(NEGLIGIBLE_BETA * abs(beta).max(axis=1, keepdims=True), pieces.span / 4)
    beta = pieces.tidied(beta, negligible)
    is_free = pieces.is_free(beta)
    size = is_free.sum(axis=1).max()
    free = np.argsort(~is_free, axis=1, kind="stable")[:, :size]  # Where a problem has fewer, others pad them.
    rows, is_real = stack.rows[each, free], is_free[each, free]

    # K Δβ + b = gradient and ΣΔβ = −Σβ, with an equation 1·Δ = 0 for each unknown that a problem lacks
    matrix, right, diagonal = (
        np.empty((len(beta), size + 1, size + 1)),
        np.empty((len(beta), size + 1)),
        np.arange(size),
    )
    matrix[:, :-1, :-1] = stack.K[rows[:, :, None], rows[:, None, :]] * (is_real[:, :, None] & is_real[:, None, :])
    matrix[:, diagonal, diagonal] += np.where(is_real, DAMPING * stack.K.diagonal().max(), 1)
    matrix[:, -1, :-1], matrix[:, :-1, -1], matrix[:, -1, -1] = is_real, is_real, ~is_real.any(axis=1)
    right[:, :-1], right[:, -1] = gradient[each, free] * is_real, -beta.sum(axis=1)
    beta[each, free] += np.linalg.solve(matrix, right[:, :, None])[:, :-1, 0]

    beta = pieces.tidied(beta, negligible)
    gradient = pieces.target - stack.scores(beta)
    top = gradient.max(axis=1, where=beta < pieces.high, initial=-np.inf)
    bottom = gradient.min(axis=1, where=beta > pieces.low, initial=np.inf)
    is_balanced = abs(beta.sum(axis=1)) <= negligible.sum(axis=1)
    return beta, (top + bottom) / 2, (top - bottom < SOLVED) & is_balanced
