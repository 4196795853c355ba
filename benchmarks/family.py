"""The other models' sections. A ratio is the peer's time over ours, so above 1 we are faster."""

from functools import partial

import numpy as np
from sklearn import svm

import svm_qp as sq
from benchmarks import peers
from benchmarks.data import DENSE, REGRESSION, WIDE, load, synthetic
from benchmarks.measure import cell, measure
from benchmarks.speed import fit, versus

NU_WORK = [("magic", 0.1, 0.35), ("spambase", 0.01, 0.2), ("banana", 1, 0.3)]  # with γ and ν
QUANTILE = 0.9


def family_rbf(folder):
    """`fit` with an RBF kernel. Regression has C = 10, ε = 0.1 or ν = 0.5, and γ = 1/columns"""
    work = [("SVR", name, {"C": 10, "gamma": "auto"}) for name in REGRESSION]
    work += [("NuSVR", name, {"C": 10, "gamma": "auto"}) for name in REGRESSION]
    work += [("NuSVC", name, {"gamma": gamma, "nu": nu}) for name, gamma, nu in NU_WORK]
    work += [("OneClassSVM", name, {"gamma": gamma, "nu": 0.1}) for name, gamma, _ in NU_WORK]
    for kind, name, options in work:
        X, y = load(folder, name)
        makers = {"svm_qp": partial(getattr(sq, kind), **options)} | peers.kernel_peers(kind, **options)
        fits = {who: measure(partial(fit, make, X, y)) for who, make in makers.items()}
        yield versus(f"{kind}, {name}", fits.pop("svm_qp"), fits)


def family_linear(folder):
    """Linear `solve_primal` at C = 10, against the whole CVXPY primal on Clarabel"""
    for name in REGRESSION:
        X, y = load(folder, name)
        problems = {
            "ε = 0.1": partial(sq.RegressionProblem, X, y, 10),
            f"τ = {QUANTILE}": partial(sq.QuantileProblem, X, y, 10, QUANTILE),
        }
        for label, make in problems.items():
            run = measure(lambda make=make: sq.solve_primal(make(), progress=False))
            whole = measure(lambda make=make: sq.Primal(make()).cvxpy.solve(solver="CLARABEL"))
            yield versus(f"{name}, {label}", run, {"whole CVXPY": whole})


def family_linear_fit(folder):
    """Linear `fit`. LIBLINEAR has no quantile loss"""
    for name in REGRESSION:
        X, y = load(folder, name)
        liblinear = partial(svm.LinearSVR, C=10, epsilon=0.1, random_state=0)
        others = {
            "LIBLINEAR": measure(partial(fit, liblinear, X, y)),
            "ReHLine": measure(partial(peers.rehline_tube, X, y, 10, 0.1, 1, 1)),
        }
        yield versus(f"SVR, {name}", measure(partial(sq.SVR(kernel="linear", C=10).fit, X, y)), others)
        others = {"ReHLine": measure(partial(peers.rehline_tube, X, y, 10, 0, QUANTILE, 1 - QUANTILE))}
        run = measure(partial(sq.QuantileSVR(kernel="linear", C=10, quantile=QUANTILE).fit, X, y))
        yield versus(f"QuantileSVR, {name}", run, others)
    for name, C in (DENSE | WIDE).items():
        X, y = load(folder, name)
        others = {
            "LIBLINEAR": measure(partial(svm.LinearSVC(C=C, random_state=0).fit, X, y)),
            "ReHLine": measure(partial(peers.rehline_squared, X, y, C)),
        }
        run = measure(partial(sq.SVC(kernel="linear", C=C, loss="squared_hinge").fit, X, y))
        yield versus(f"squared hinge, {name}", run, others)


def family_size(_):
    """Growth with the rows, on 20 synthetic columns. RBF is `solve_dual` and linear is `solve_primal`"""
    for kernel, solve, sizes in [
        (sq.Linear(), sq.solve_primal, (50_000, 500_000)),
        (sq.RBF(0.05), sq.solve_dual, (8000, 32_000)),
    ]:
        runs = {}
        for n in sizes:
            X, y = synthetic(n, 20)
            t = X[:, 0] - X[:, 1] + np.tanh(X[:, 2]) + np.random.default_rng(0).normal(size=n) / 2
            problems = {
                "hinge": partial(sq.Problem, X, y),
                "squared hinge": partial(sq.Problem, X, y, loss="squared_hinge"),
                "no intercept": partial(sq.Problem, X, y, intercept=False),
                "ν": partial(sq.NuProblem, X, y, 0.8),
                "one class": partial(sq.OneClassProblem, X + 1, 0.1),
                "regression": partial(sq.RegressionProblem, X, t),
                "ν-regression": partial(sq.NuRegressionProblem, X, t),
                "quantile": partial(sq.QuantileProblem, X, t),
            }
            for name, make in problems.items():
                task = lambda make=make, kernel=kernel, solve=solve: solve(make(kernel=kernel), progress=False)  # noqa: E731
                runs.setdefault(name, []).append(measure(task))
        for name, (few, many) in runs.items():
            label = f"{name}, {type(kernel).__name__}, {sizes[0]:,} and {sizes[1]:,} rows"
            yield {"workload": label, "fewer": cell(few), "more": cell(many), "growth": many.seconds / few.seconds}
