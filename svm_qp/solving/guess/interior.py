"""Mehrotra's interior-point method on a small problem. Its steps do not depend on the problem's scale.

With s the distance beyond the margin, it solves  m + ξ − s = 1,  α + μ = C,  αs = μξ = τ  as τ falls to 0.
"""

from collections.abc import Callable

import numpy as np

from svm_qp.problem import Problem
from svm_qp.solving.condition import narrowed
from svm_qp.solving.equations import Equations, equations_of
from svm_qp.solving.search import Point
from svm_qp.support.arrays import Array, is_sparse

INTERIOR = "interior point"


def interior_point(problem: Problem, expired: Callable[[], bool]) -> Point:
    if problem.is_linear and not is_sparse(problem.X) and problem.X.shape[1] > problem.n:
        rows, basis = narrowed(problem.X)
        point = interior_point(Problem.trusted(rows, problem.y, problem.weights, C=problem.C), expired)
        return point._replace(w=basis @ point.w)

    # Starting above the answer is safest, until the rounding in so large an α misleads the first steps.
    equations = equations_of(problem)
    for height in (1e20, 1e10) if equations.width else (1e12, 1e6):
        point, converged = _follow_path(problem, equations, height / (equations.scale or 1e-100), expired)
        if converged or expired():
            break
    return point


def _follow_path(
    problem: Problem, equations: Equations, start: float, expired: Callable[[], bool]
) -> tuple[Point, bool]:
    y, n = problem.y, problem.n
    penalties = np.minimum(problem.penalties, 1e12 * start)
    first = np.minimum(np.minimum(penalties / 2, start), 2 * np.median(penalties))
    state = np.array([first, penalties - first, np.ones(n), first / (penalties - first)])  # α, μ, s, ξ
    w, b, everyone = np.zeros(equations.width), 0.0, np.arange(n)

    stalls = 0
    for _ in range(100):
        alpha, mu, surplus, xi = state
        products = state[:2] * state[2:]
        if products.sum() < 1e-13 * alpha.sum() or stalls > 5 or expired():
            break
        diagonal = surplus / alpha + xi / mu
        step, trust = equations.factor(everyone, diagonal), 1 / diagonal
        beta = y * alpha
        shortfall = 1 - y * (equations.scores(beta, w) + b)
        imbalance, drift = -beta.sum(), equations.drift(beta, w)

        target: Array = np.zeros((2, n))
        for is_corrector in (False, True):
            pull = target / state[:2]
            residual = y * (shortfall + pull[0] - pull[1])
            beta_move, w_move = step(residual, imbalance, drift)
            move = np.empty_like(state)
            move[0], move[1] = y * beta_move, -y * beta_move
            move[2:] = pull - state[2:] * (1 + move[:2] / state[:2])
            length = 1 / max((-move / state).max(), 1e-300)
            if not is_corrector:
                trial = state + min(length, 1) * move
                centring = ((trial[:2] * trial[2:]).sum() / products.sum()) ** 2
                target = centring * products.mean() - min(length, 1) * move[:2] * move[2:]

        length = min(0.99 * length, 1)
        if not np.isfinite(move).all():
            break
        stalls = stalls + 1 if length < 1e-3 else 0
        b += length * trust @ (residual - diagonal * beta_move - equations.change(beta_move, w_move)) / trust.sum()
        w += length * w_move
        state = state + length * move
    converged = products.sum() < 1e-9 * alpha.sum() and state[0].max() < 1e6 * start
    return Point(state[0], 1 + state[2] - state[3], w if equations.width else None), bool(converged)
