"""The primal and dual objectives with no float64 in them, written apart from the package as a check on it."""

import math
from collections import Counter
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np

import svm_qp as sq
from svm_qp.certificate import LinearSpace, space_of

DIGITS = 90


def exact_bounds(problem, alpha, b, w=None, beta=None, monomial_w=None, number=Fraction):
    """P at (w or β, b) and D at α. Fraction is exact; Decimal, with 90 digits, also has exp and square roots."""
    with localcontext(prec=DIGITS):
        lift = _lifter(number)
        y, alpha = lift(problem.y), lift(np.clip(alpha, 0, problem.penalties))
        sums = {sign: sum(alpha[problem.y == sign]) for sign in (1, -1)}
        for sign, total in sums.items():
            alpha[problem.y == sign] *= min(sums.values()) / total if total else 0

        if w is not None or monomial_w is not None:
            X = lift(problem.X) if monomial_w is None else _monomials(problem.kernel, lift(problem.X))
            w, dual_w = lift(w if monomial_w is None else monomial_w), (alpha * y) @ X
            scores, norm, dual_norm = X @ w, w @ w, dual_w @ dual_w
        else:
            used = np.flatnonzero((beta != 0) | (alpha != 0))
            K, beta, signed = _gram(problem, np.arange(problem.n), used, number), lift(beta)[used], (alpha * y)[used]
            scores = K @ beta if len(used) else 0 * y
            norm, dual_norm = (beta @ scores[used], signed @ K[used] @ signed) if len(used) else (number(0), number(0))

        margins = (y * (scores + number(float(b))))[problem.weights > 0]
        if problem.is_hard:
            primal = norm / 2 / min(*margins, 1) ** 2 if min(margins) > 0 else math.inf
        else:
            primal = norm / 2 + lift(problem.penalties[problem.weights > 0]) @ np.maximum(1 - margins, 0)
        return primal, sum(alpha) - dual_norm / 2


def exact_objective(solution):
    """The textbook's primal objective of the function that a solution predicts with."""
    s = solution
    return exact_bounds(s.problem, 0 * s.alpha, s.b, s.w, s.beta, s.monomial_w, Decimal)[0]


def is_truly_certified(solution):
    """Whether the reported bounds enclose the true ones, which then enclose the optimum."""
    s = solution
    primal, dual = exact_bounds(s.problem, s.alpha, s.b, s.w, s.beta, s.monomial_w, Decimal)
    return s.certificate.holds and Decimal(s.certificate.dual) <= dual and primal <= Decimal(s.certificate.primal)


def rounding_bounds_hold(solution, count=8):
    """For a large problem: whether on a sample of rows, the scores that the certificate is built on are as close
    to the exact ones as it takes them to be."""
    problem, space, lift = solution.problem, space_of(solution.problem), _lifter(Decimal)
    rows = np.random.default_rng(0).choice(problem.n, count, replace=False)
    coefficients = space.coefficients(solution.beta, solution.w if problem.is_linear else solution.monomial_w)
    f = space.evaluate(coefficients)
    with localcontext(prec=DIGITS):
        if isinstance(space, LinearSpace):
            X = lift(problem.X[rows])
            exact = (X if problem.is_linear else _monomials(problem.kernel, X)) @ lift(coefficients)
        else:
            used = np.flatnonzero(coefficients)
            exact = _gram(problem, rows, used, Decimal) @ lift(coefficients[used])
        constant = sum(lift([float(f.constant.value), f.constant.value - float(f.constant.value)]))
        error = lift(np.broadcast_to(f.scores.error + f.constant.error, problem.n)[rows])
        return bool((abs(exact - lift(f.scores.value[rows]) - constant) <= error).all())


def _lifter(number):
    return np.frompyfunc(lambda value: number(float(value)), 1, 1)


def _gram(problem, rows, columns, number):
    lift, X = _lifter(number), problem.X
    if isinstance(problem.kernel, sq.Precomputed):
        return lift(X[rows][:, columns])
    if isinstance(problem.kernel, sq.Custom):
        shift = 0 if problem.diagonal_shift is None else problem.diagonal_shift[columns]
        return lift(problem.kernel.function(X[rows], X[columns])) + lift(
            shift * (X[rows, None] == X[columns]).all(axis=2)
        )
    return _values(problem.kernel, lift(X[rows]), lift(X[columns]), number)


def _values(kernel, X, Z, number):
    match type(kernel).__name__:
        case "Sum":
            return _values(kernel.left, X, Z, number) + _values(kernel.right, X, Z, number)
        case "Product":
            return _values(kernel.left, X, Z, number) * _values(kernel.right, X, Z, number)
        case "Constant":
            return np.full((len(X), len(Z)), number(kernel.value))
        case "Linear":
            return X @ Z.T
        case "Polynomial":
            return (number(kernel.gamma) * (X @ Z.T) + number(kernel.coef0)) ** kernel.degree
    distances = (abs(X[:, None] - Z) ** (2 if isinstance(kernel, sq.RBF) else 1)).sum(axis=2)
    return np.exp(-number(kernel.gamma) * distances)


def _monomials(kernel, X):
    """The features of a polynomial in x·z. Its coefficients are the digits of its value at a huge x·z."""
    base, one = 2**20_000, np.array([[Fraction(1)]])
    value, series = _values(kernel, base * one, one, Fraction)[0, 0], []
    for _ in range(12):  # Each coefficient is a whole multiple of 2⁻¹⁰⁰⁰⁰, and below 2¹⁰⁰⁰⁰.
        value, digit = divmod(value * 2**10_000 if not series else value, base)
        series.append(Decimal(int(digit)) / 2**10_000)
    degrees = [degree for degree in range(1, len(series)) if series[degree]]
    columns = []
    for chosen in combinations_with_replacement(range(X.shape[1] + 1), degrees[-1]):
        if len(chosen := [k for k in chosen if k < X.shape[1]]) in degrees:
            ways = math.factorial(len(chosen)) // math.prod(map(math.factorial, Counter(chosen).values()))
            columns.append((ways * series[len(chosen)]).sqrt() * math.prod(X[:, k] for k in chosen))
    return np.column_stack(columns)
