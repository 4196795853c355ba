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


def exact_bounds(problem, alpha, b, w=None, beta=None, monomial_w=None, number=Fraction, **more):
    """P at (w or β, b) and D at α. Fraction is exact; Decimal, with 90 digits, also has exp and square roots.

    `more` has `alpha_star`, `rho` and `epsilon`, where the problem does.
    """
    with localcontext(prec=DIGITS):
        lift = _lifter(number)
        signed, gain = _dual_point(problem, alpha, more.get("alpha_star"), number)
        if w is not None or monomial_w is not None:
            X = lift(problem.X) if monomial_w is None else _monomials(problem, lift(problem.X), len(monomial_w))
            w, dual_w = lift(w if monomial_w is None else monomial_w), signed @ X
            scores, norm, dual_norm = X @ w, w @ w, dual_w @ dual_w
        else:
            used = np.flatnonzero((beta != 0) | (signed != 0))
            K, beta = _gram(problem, np.arange(problem.n), used, number), lift(beta)[used]
            scores = K @ beta if len(used) else 0 * signed
            norm, dual_norm = (
                (beta @ scores[used], signed[used] @ K[used] @ signed[used]) if len(used) else 2 * [number(0)]
            )
        rho, epsilon = (number(float(more.get(name) or 0)) for name in ("rho", "epsilon"))
        f = scores + number(float(b))
        if moved := more.get("moved_y"):  # The certificate says that it takes f to meet any y that is this near.
            f = np.where(abs(f - lift(problem.y)) <= number(moved), lift(problem.y), f)
        return _primal(problem, norm, f, rho, epsilon, number), gain - dual_norm / 2


def _primal(problem, norm, f, rho, epsilon, number):
    lift, counts = _lifter(number), problem.weights > 0
    f, y = f[counts], lift(getattr(problem, "y", problem.weights)[counts])
    if problem.is_hard:
        return norm / 2 / min(*(y * f), 1) ** 2 if min(y * f) > 0 else math.inf
    C = lift(problem.penalties[counts])
    match problem:
        case sq.Problem():
            return norm / 2 + C @ np.maximum(1 - y * f, 0) ** (1 if problem.loss == "hinge" else 2)
        case sq.NuProblem():
            return norm / 2 - number(problem.nu) * rho + C @ np.maximum(rho - y * f, 0)
        case sq.OneClassProblem():
            return norm / 2 - rho + C @ np.maximum(-f, 0)
        case sq.QuantileProblem():
            return norm / 2 + C @ np.maximum(
                number(problem.quantile) * (y - f), (number(problem.quantile) - 1) * (y - f)
            )
    rent = number(getattr(problem, "nu", 0)) * sum(C) * epsilon
    return norm / 2 + rent + C @ (np.maximum(y - f - epsilon, 0) + np.maximum(f - y - epsilon, 0))


def _dual_point(problem, alpha, alpha_star, number):
    """Each row's β at a feasible point near α, and the dual objective there without ½‖w‖²."""
    lift = _lifter(number)
    if isinstance(problem, sq.OneClassProblem):
        return _at_sum(lift(alpha), lift(problem.penalties), number(1)), 0
    y = lift(problem.y)
    if alpha_star is not None:
        C, tau = lift(problem.penalties), number(getattr(problem, "quantile", 0))
        caps = (tau * C, (1 - tau) * C) if tau else (C, C)
        up, down = (np.minimum(lift(values), cap) for values, cap in zip((alpha, alpha_star), caps, strict=True))
        total = min(sum(up), sum(down), number(getattr(problem, "nu", 2)) * sum(C) / 2)
        up, down = _at_sum(up, caps[0], total), _at_sum(down, caps[1], total)
        return up - down, y @ (up - down) - number(getattr(problem, "epsilon", 0)) * sum(up + down)

    is_squared = getattr(problem, "loss", "") == "squared_hinge" and not problem.is_hard
    caps = np.where(problem.weights > 0, np.inf, 0) if is_squared else problem.penalties
    alpha, caps, classes = lift(np.clip(alpha, 0, caps)), lift(np.minimum(caps, 1e300)), [problem.y > 0, problem.y < 0]
    if isinstance(problem, sq.NuProblem):
        total = min(number(problem.nu) / 2, *(sum(caps[members]) for members in classes))
    else:
        total = min(sum(alpha[members]) for members in classes)
    for members in classes if getattr(problem, "intercept", True) else []:
        alpha[members] = _at_sum(alpha[members], caps[members], total)
    squares = sum(a * a / 4 / number(C) for a, C in zip(alpha, problem.penalties, strict=True) if a and is_squared)
    return alpha * y, 0 if isinstance(problem, sq.NuProblem) else sum(alpha) - squares


def _at_sum(alpha, caps, total):
    """Scaled down to the total, or raised to it: by the free rows if they have the room, and else by all."""
    if sum(alpha) >= total:
        return alpha * total / sum(alpha) if total else 0 * alpha
    missing, room = total - sum(alpha), np.minimum(caps - alpha, alpha)
    room = room if sum(room) >= missing else caps - alpha
    return alpha + room * min(missing / sum(room), 1) if sum(room) else alpha


def _exact_bounds_of(s, alpha):
    more = {name: getattr(s, name) for name in ("alpha_star", "rho", "epsilon") if hasattr(s, name)}
    return exact_bounds(s.problem, alpha, s.b, s.w, s.beta, s.monomial_w, Decimal, **more, **s.certificate.residuals)


def exact_objective(solution):
    """The textbook's primal objective of the function that a solution predicts with."""
    return _exact_bounds_of(solution, 0 * solution.alpha)[0]


def is_truly_certified(solution):
    """Whether the reported bounds enclose the true ones, which then enclose the optimum."""
    primal, dual = _exact_bounds_of(solution, solution.alpha)
    certificate = solution.certificate
    return certificate.holds and Decimal(certificate.dual) <= dual and primal <= Decimal(certificate.primal)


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
            exact = (X if problem.is_linear else _monomials(problem, X, len(coefficients))) @ lift(coefficients)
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


def _monomials(problem, X, count):
    """The features of a polynomial in x·z. Its coefficients are the digits of its value at a huge x·z."""
    base, one = 2**20_000, np.array([[Fraction(1)]])
    value, series = _values(problem.kernel, base * one, one, Fraction)[0, 0], []
    for _ in range(12):  # Each coefficient is a whole multiple of 2⁻¹⁰⁰⁰⁰, and below 2¹⁰⁰⁰⁰.
        value, digit = divmod(value * 2**10_000 if not series else value, base)
        series.append(Decimal(int(digit)) / 2**10_000)
    degrees = [degree for degree in range(1, len(series)) if series[degree]]
    columns = []
    for chosen in combinations_with_replacement(range(X.shape[1] + 1), degrees[-1]):
        if len(chosen := [k for k in chosen if k < X.shape[1]]) in degrees:
            ways = math.factorial(len(chosen)) // math.prod(map(math.factorial, Counter(chosen).values()))
            columns.append((ways * series[len(chosen)]).sqrt() * math.prod(X[:, k] for k in chosen))
    return np.column_stack(columns + [np.full(len(X), series[0].sqrt())] * (count > len(columns)))
