"""Sections that check answers: published results, and primal against dual on public data."""

import numpy as np
from sklearn.preprocessing import MinMaxScaler

import svm_qp as sq
from benchmarks.data import load, read
from benchmarks.measure import timed


def published(folder):
    """Published results, reproduced"""

    def solved(X, y, C, gamma):
        return sq.solve_dual(sq.Problem(X, y, C, sq.RBF(gamma)))

    def row(name, what, expected, found, room):
        return {
            "data": name,
            "result": what,
            "published": f"{expected}",
            "svm_qp": f"{found:.7g}",
            "matches": abs(found - expected) <= room,
        }

    X, y = load(folder, "heart_scale")
    s = solved(X, y, 1, 1 / 13)
    yield row("heart_scale", "objective", 100.8773, s.objective, 1e-4)
    yield row("heart_scale", "b", -0.4245, s.b, 1e-3)
    yield row("heart_scale", "support vectors", 132, len(s.support), 0)
    yield row("heart_scale", "at C", 107, len(s.support) - len(s.free), 0)
    yield row("heart_scale", "rows right", 234, (s.predict(X) == y).sum(), 0)

    kernel = sq.RBF(1 / 13)
    for name, problem, objective, support in [
        ("squared hinge", sq.Problem(X, y, 1, kernel, loss="squared_hinge"), 104.5092548, 196),
        ("no intercept", sq.Problem(X, y, 1, kernel, intercept=False), 101.1335996, 129),
        ("ν = 0.5", sq.NuProblem(X, y, 0.5, kernel), -0.000604211936, 145),
        ("one class", sq.OneClassProblem(X, 0.5, kernel), -0.1847426854, 141),
    ]:
        primal, dual = sq.solve_primal(problem), sq.solve_dual(problem)
        for form, s in (("primal", primal), ("dual", dual)):
            yield row("heart_scale", f"{name}: {form} objective", objective, s.objective, 1e-9 * abs(objective))
        yield row("heart_scale", f"{name}: support vectors", support, len(dual.support), 0)

    X, y = load(folder, "a1a")
    s, repeats = solved(X, y, 1, 0.05), len(y) - len(np.unique(X, axis=0))  # repeated rows can share α in any way
    yield row("a1a", "objective", 567.7868, s.objective, 1e-3)
    yield row("a1a", "support vectors", 691, len(s.support), repeats)
    yield row("a1a", "at C", 585, len(s.support) - len(s.free), repeats)

    (X, y), (test, truth) = read(folder, "svmguide1", 4), read(folder, "svmguide1.t", 4)
    scaler = MinMaxScaler((-1, 1)).fit(X.toarray())
    s = solved(scaler.transform(X.toarray()), y, 2, 2)
    yield row("svmguide1", "test rows right", 3875, (s.predict(scaler.transform(test.toarray())) == truth).sum(), 0)

    X, y = load(folder, "esl_mixture")
    s = solved(X, y, 1, 1)
    yield row("esl_mixture", "objective", 86.9333, s.objective, 1e-4)
    yield row("esl_mixture", "training error", 0.16, (s.predict(X) != y).mean(), 0)


def agreement(folder):
    """Primal against dual on Clarabel, with C = 1"""
    kernels = (sq.Linear(), sq.Polynomial(3, "scale", 1), sq.RBF())
    cases = [(name, kernel) for name in ("heart_scale", "esl_mixture") for kernel in kernels]
    for name, kernel in cases + [(name, sq.Linear()) for name in ("colon", "spambase", "a9a")]:
        problem = sq.Problem(*load(folder, name), kernel=kernel)
        sq.solve_primal(problem)
        primal_time, primal = timed(lambda problem=problem: sq.solve_primal(problem, "CLARABEL"))
        dual_time, dual = timed(lambda problem=problem: sq.solve_dual(problem, "CLARABEL"))
        comparison = sq.compare(primal, dual)
        yield {
            "data": name,
            "kernel": type(kernel).__name__,
            "p*": f"{comparison.primal_objective:.8g}",
            "relative gap": f"{comparison.relative_gap:.0e}",
            "agree": comparison.agree,
            "primal s": primal_time,
            "dual s": dual_time,
        }
