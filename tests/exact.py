"""The primal and dual objectives with no float64 in them, written apart from the package as a check on it."""

import math
from collections import Counter
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np

import svm_qp as sq


def exact_bounds(problem, alpha, b, w=None, beta=None, monomial_w=None, number=Fraction):
    """P at (w or β, b) and D at α. Fraction is exact; Decimal, with 90 digits, also has exp and square roots."""
    with localcontext(prec=90):
        lift = np.frompyfunc(lambda value: number(float(value)), 1, 1)
        X, y, alpha = lift(problem.X), lift(problem.y), lift(np.clip(alpha, 0, problem.penalties))
        sums = {sign: sum(alpha[problem.y == sign]) for sign in (1, -1)}
        for sign, total in sums.items():
            alpha[problem.y == sign] *= min(sums.values()) / total if total else 0

        if monomial_w is not None:
            X, w = _monomials(problem.kernel, X), monomial_w
        if w is not None:
            w, dual_w = lift(w), (alpha * y) @ X
            scores, norm, dual_norm = X @ w, w @ w, dual_w @ dual_w
        else:
            used = np.flatnonzero((beta != 0) | (alpha != 0))
            K, beta, signed = _gram(problem.kernel, X, X[used], number), lift(beta)[used], (alpha * y)[used]
            scores = K @ beta
            norm, dual_norm = beta @ scores[used], signed @ K[used] @ signed

        margins = (y * (scores + number(b)))[problem.weights > 0]
        if problem.is_hard:
            primal = norm / 2 / min(*margins, 1) ** 2 if min(margins) > 0 else math.inf
        else:
            primal = norm / 2 + lift(problem.penalties[problem.weights > 0]) @ np.maximum(1 - margins, 0)
        return primal, sum(alpha) - dual_norm / 2


def is_truly_certified(solution):
    """Whether the reported bounds enclose the true ones, which then enclose the optimum."""
    s = solution
    primal, dual = exact_bounds(s.problem, s.alpha, s.b, s.w, s.beta, s.monomial_w, Decimal)
    return s.certificate.holds and Decimal(s.certificate.dual) <= dual and primal <= Decimal(s.certificate.primal)


def _gram(kernel, X, Z, number):
    if isinstance(kernel, sq.Polynomial):
        return (number(kernel.gamma) * (X @ Z.T) + number(kernel.coef0)) ** kernel.degree
    distances = (abs(X[:, None] - Z) ** (2 if isinstance(kernel, sq.RBF) else 1)).sum(axis=2)
    return np.exp(-number(kernel.gamma) * distances)


def _monomials(kernel, X):
    entries = list(X.T * Decimal(kernel.gamma).sqrt())
    if kernel.coef0 > 0:
        entries.append(np.full(len(X), Decimal(kernel.coef0).sqrt()))
    columns = []
    for chosen in combinations_with_replacement(range(len(entries)), kernel.degree):
        ways = math.factorial(kernel.degree) // math.prod(map(math.factorial, Counter(chosen).values()))
        columns.append(Decimal(ways).sqrt() * math.prod(entries[k] for k in chosen))
    return np.column_stack(columns[:-1] if kernel.coef0 > 0 else columns)
