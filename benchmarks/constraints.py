"""Solves under the user's constraints."""

from functools import partial

import cvxpy as cp
import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer

import svm_qp as sq
from benchmarks import peers
from benchmarks.data import load
from benchmarks.measure import cell, measure
from benchmarks.speed import ours, versus

KERNEL_ROWS, GRID = 20_000, 100


def contrast(X):
    member = X[:, 0] > np.median(X[:, 0])
    return (member - member.mean()) / len(member)


def against_the_whole_model(name, X, y, terms):
    for label, constrain in terms.items():
        run = measure(partial(constrained, X, y, 1, sq.Linear(), lambda m, f=constrain: f(m.w, m.b, m.scores)))
        whole = measure(partial(peers.whole_primal, X, y, 1, constrain))
        yield versus(f"{name}, {label}", run, {"whole CVXPY": whole})


def constrained(X, y, C, kernel, constrain):
    model = sq.Primal(sq.Problem(X, y, C, kernel))
    return model.subject_to(mine=constrain(model)).solve(progress=False)


def constraints(folder):
    """Dense linear, against the whole CVXPY model. Each bound is half of its unconstrained value"""
    for name in ("magic", "cod_rna", "a9a", "skin"):
        X, y = load(folder, name)
        free, group = sq.solve_primal(sq.Problem(X, y)).w, contrast(X)
        covariance = abs(group @ X @ free)
        terms = {
            "w ≥ 0": lambda w, b, scores: [w >= 0],
            "L1 budget": lambda w, b, scores, free=free: [cp.norm1(w) <= abs(free).sum() / 2],
            "ball": lambda w, b, scores, free=free: [cp.norm2(w) <= np.linalg.norm(free) / 2],
            "fairness": lambda w, b, scores, g=group, t=covariance / 2: [cp.abs(g @ scores) <= t],
        }
        yield from against_the_whole_model(name, X, y, terms)


def constraints_sparse(folder):
    """Sparse text, against the whole CVXPY model"""
    terms = {"w ≥ 0": lambda w, b, scores: [w >= 0], "b = 0": lambda w, b, scores: [b == 0]}
    for name in ("sms_spam", "basehock"):
        X, y = load(folder, name)
        yield from against_the_whole_model(f"{name}, counts", X, y, terms)
        yield from against_the_whole_model(f"{name}, tf-idf", TfidfTransformer().fit_transform(X), y, terms)


def constraints_rbf(folder):
    """RBF on up to 20,000 rows, against our unconstrained fit. f rises along the column where it was least monotone"""
    for name, C, gamma in (
        ("magic", 1, 0.1),
        ("letter", 10, 0.2),
        ("a9a", 1, 0.05),
        ("cod_rna", 1, 0.1),
        ("skin", 1, 1),
    ):
        X, y = load(folder, name)
        rows = np.random.default_rng(0).permutation(len(y))[:KERNEL_ROWS]
        X, y, kernel = X[rows], y[rows], sq.RBF(gamma)
        free = ours(sq.solve_dual, X, y, C, kernel)
        group, line = contrast(X), least_monotone_line(X, free.result)
        bound = abs(group @ free.result.scores) / 2
        for label, constrain in {
            "fairness": lambda m, g=group, t=bound: cp.abs(g @ m.scores) <= t,
            f"rising at {GRID} points": lambda m, line=line: cp.diff(m.f(line)) >= 0,
        }.items():
            run = measure(partial(constrained, X, y, C, kernel, constrain))
            times = {"svm_qp": cell(run, run.result.certificate.relative_gap), "free": cell(free)}
            yield {"workload": f"{name}, {label}"} | times | {"times as long": run.seconds / free.seconds}


def least_monotone_line(X, solution):
    def line(column):
        points = np.tile(np.median(X, axis=0), (GRID, 1))
        points[:, column] = np.linspace(*np.quantile(X[:, column], [0.01, 0.99]), GRID)
        return points

    def wiggle(points):
        steps = np.diff(solution.decision_function(points))
        return abs(steps).sum() - abs(steps.sum()), -steps.sum()

    return max(map(line, range(X.shape[1])), key=wiggle)
