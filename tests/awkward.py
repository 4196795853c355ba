"""A seeded generator of awkward problems. Each mixes one to three kinds of trouble with a random kernel.

`awkward_case` goes further: sums and products of kernels, given Gram matrices, user terms, and thousands of rows.
"""

from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy.spatial.distance import cdist

import svm_qp as sq

KINDS = [
    "offset",
    "units",
    "scale",
    "extreme C",
    "thin hard margin",
    "flat kernel",
    "huge kernel",
    "repeats",
    "contradictions",
    "constant column",
    "zero weights",
    "one positive",
    "wide",
]


def awkward_problem(seed, rows=None, without=()):
    """The problem for this seed, and the kinds that went into it."""
    random = np.random.default_rng(seed)

    def magnitude(low, high, size=None):
        return 10 ** random.uniform(low, high, size)

    kinds = set(random.choice(KINDS, random.integers(1, 4), replace=False).tolist()) - set(without)
    if "thin hard margin" in kinds:
        kinds -= {"contradictions", "extreme C"}
    if "huge kernel" in kinds:
        kinds -= {"flat kernel"}
    n, d = rows or int(random.integers(10, 200)), int(random.integers(1, 12))
    if "one positive" in kinds:
        n = rows or int(random.integers(1000, 1900))
    elif "wide" in kinds:
        n = rows or int(random.integers(6, 60))
        d = n + int(random.integers(1, 200))

    y = np.where(np.arange(n) % 2 == 0, 1, -1)
    if "one positive" in kinds:
        y[1:] = -1
    X = random.normal(size=(n, d)) + random.choice([0.2, 0.5, 2]) * y[:, None]
    C, weights = magnitude(-9, 12) if "extreme C" in kinds else magnitude(-2, 2), None

    if "thin hard margin" in kinds:
        side = abs(X[:, 0])
        X[:, 0], C = y * (side - np.where(y > 0, side[y > 0].min(), side[y < 0].min()) + magnitude(-4, -1)), np.inf
    for kind, sign in (("repeats", 1), ("contradictions", -1)):
        if kind in kinds:
            copied = random.integers(0, n, random.integers(1, min(n, 100)))
            X, y = np.vstack([X, X[copied]]), np.append(y, sign * y[copied])
    if "units" in kinds:
        X = X * magnitude(-4, 5, d)
    if "offset" in kinds:
        X[:, -1] += X[:, -1].std() * magnitude(2, 8)
    if "constant column" in kinds:
        X = np.column_stack([X, np.full(len(y), magnitude(0, 6))])
    if "scale" in kinds:
        X = X * magnitude(-8, 8)
    if "zero weights" in kinds:
        weights = random.choice([0, 0, 1, 2.5], len(y))
        weights[:2] = 1

    spread = X.var(axis=0).sum()
    if "flat kernel" in kinds:
        kernel = sq.RBF(magnitude(-10, -3) / spread)
    elif "huge kernel" in kinds:
        kernel = sq.Polynomial(int(random.integers(2, 6)), magnitude(1, 5) / (X**2).sum(axis=1).mean(), 1.0)
    else:
        usual = [sq.RBF(magnitude(-1, 1) / spread), sq.Laplacian(1 / X.std(axis=0).sum()), sq.Polynomial(3, "scale", 1)]
        kernel = random.choice(np.array([sq.Linear(), *usual], dtype=object), p=[0.65, 0.2, 0.05, 0.1])
    return sq.Problem(X, y, C, kernel, weights), sorted(kinds)


class Case(NamedTuple):
    problem: sq.Problem
    kinds: list
    term: str | None = None  # a name in TERMS


def awkward_case(seed):
    """Every case has a solution, so any refusal is false."""
    random = np.random.default_rng([1, seed])
    variety = random.choice(["plain", "algebra", "given"], p=[0.5, 0.25, 0.25])
    term_on = random.random() < 0.25
    rows = int(random.integers(501, 3000)) if random.random() < 0.08 and not term_on else None
    # A matrix of such rows has lost their digits before svm_qp sees it.
    lost = ["offset", "units", "scale", "huge kernel", "thin hard margin"] if variety == "given" else []
    problem, kinds = awkward_problem(seed, rows, lost + ["wide"] * bool(rows))
    if term_on and problem.n > 520 and not (variety == "plain" and problem.is_linear):
        problem, kinds = awkward_problem(seed, 520, lost)  # A whole model on a kernel's factor takes minutes.
    if variety != "plain":
        X, kernel, name = (_combined if variety == "algebra" else _given)(problem, random)
        problem, kinds = sq.Problem(X, problem.y, problem.C, kernel, problem.weights), [*kinds, name]
    names = [name for name in TERMS if problem.is_linear or name not in ON_W]
    names = [name for name in names if not problem.is_hard or name in UNDER_A_HARD_MARGIN]
    names = [name for name in names if name != "intercept" or "distance" not in kinds]
    return Case(problem, kinds, str(random.choice(names)) if term_on else None)


def _combined(problem, random):
    X, kernel, factor = problem.X, problem.kernel, 10 ** random.uniform(-2, 2)
    spread, size = X.var(axis=0).sum(), (X**2).sum(axis=1).mean()
    combinations = {
        "multiple": lambda: factor * kernel,
        "plus a constant": lambda: kernel + factor**3,
        "plus a square": lambda: kernel + sq.Polynomial(2, factor / size, 0),
        "times a polynomial": lambda: kernel * sq.Polynomial(1, 1 / size, 1),
        "sum with RBF": lambda: factor * sq.RBF(1 / spread) + sq.Polynomial(2, 1 / size, 1),
        "product with RBF": lambda: sq.RBF(1 / spread) * sq.Laplacian(factor / 100 / X.std(axis=0).sum()),
    }
    name = str(random.choice(list(combinations)))
    return X, combinations[name](), name


def _given(problem, random):
    X = problem.X - problem.X.mean(axis=0)
    K, width = problem.kernel(X), X.var(axis=0).sum() ** 0.5
    name = str(random.choice(["float64", "float32", "level", "centred", "distance", "function"]))
    if name == "function":
        return X, sq.Custom(lambda A, B: 1 / (1 + cdist(A, B, "sqeuclidean") / width**2)), name
    if name == "float32" and np.ptp(K) < 1e-3:  # float32 could not hold so flat a kernel
        name = "float64"
    matrices = {
        "float64": lambda: K,
        "float32": lambda: K.astype(np.float32),
        "level": lambda: K + np.ptp(K) * 10 ** random.uniform(0, 6),
        "centred": lambda: (flat := K - K[0, 0]) - flat.mean(axis=0) - flat.mean(axis=1)[:, None] + flat.mean(),
        "distance": lambda: -cdist(X, X),
    }
    return matrices[name](), sq.Precomputed(), name


def _contrast(model):
    member = np.arange(model.problem.n) % 3 == 0
    return (member * model.problem.y - np.mean(member * model.problem.y)) / model.problem.n


def _nearest_row(free):
    return int(np.where(free.problem.weights > 0, abs(free.margins - 1), np.inf).argmin())


# (model, the solution without terms) → g, of the constraint g ≤ t, and a t > 0 that some point meets with room.
TERMS = {
    "idle": lambda m, free: (m.scores[0], 1000 * (1 + abs(free.margins[0]))),
    "budget": lambda m, free: (cp.norm1(m.w), abs(free.w).sum() / 2 or 1),
    "ball": lambda m, free: (cp.norm2(m.w), free.w_norm / 2 or 1),
    "one weight": lambda m, free: (np.sign(free.w[0]) * m.w[0], abs(free.w[0]) / 2 or 1),
    "fair": lambda m, free: (
        cp.abs(_contrast(m) @ m.scores),
        abs(_contrast(m) @ (free.margins * m.problem.y)) / 2 + 1e-3,
    ),
    "intercept": lambda m, free: (cp.abs(m.b), abs(free.b) / 2 + 1e-3),
    "class error": lambda m, free: (cp.sum(m.xi[m.problem.y > 0]), free.xi[m.problem.y > 0].sum() / 2 + 1e-2),
    "sure row": lambda m, free: (3 - m.problem.y[_nearest_row(free)] * m.scores[_nearest_row(free)], 1),
}
ON_W, UNDER_A_HARD_MARGIN = {"budget", "ball", "one weight"}, {"idle", "sure row"}
