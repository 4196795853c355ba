"""A seeded generator of awkward problems. Each mixes one to three kinds of trouble with a random kernel.

`awkward_case` goes further: sums and products of kernels, given Gram matrices, user terms, and thousands of rows.
`family_case` turns such a case into a problem of another model.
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


MODELS = ["squared hinge", "no intercept", "nu", "one class", "regression", "nu regression", "quantile"]
TARGET_KINDS = ["target offset", "target scale", "no noise", "outliers", "tied targets", "wide tube", "ordinary"]


def family_case(seed):
    """An awkward case, as a problem of one of the other models, with awkward targets and parameters too."""
    random = np.random.default_rng([2, seed])
    model, (base, kinds, term) = MODELS[seed % len(MODELS)], awkward_case(seed)
    if "distance" in kinds and model in ("no intercept", "one class"):  # That is a kernel only with an intercept.
        base, kinds = awkward_problem(seed, min(base.n, 520) if term else None)
    X, kernel, weights = base.X, base.kernel, base.weights
    C = 10 ** random.uniform(-2, 2) if base.is_hard else base.C
    nu = random.choice([random.uniform(0.02, 1), 10 ** random.uniform(-4, -1), 1], p=[0.8, 0.15, 0.05])
    if model in ("squared hinge", "no intercept"):
        is_separable = base.is_hard and base.is_linear and "offset" not in kinds
        loss = "squared_hinge" if model == "squared hinge" or random.random() < 0.25 else "hinge"
        C = np.inf if is_separable else C
        problem = sq.Problem(X, base.y, C, kernel, weights, loss=loss, intercept=model == "squared hinge")
    elif model == "nu":
        largest = 2 * min(weights[base.y == sign].sum() for sign in (1, -1)) / weights.sum()
        problem = sq.NuProblem(X, base.y, nu * largest, kernel, weights)
    elif model == "one class":
        problem = sq.OneClassProblem(X, nu, kernel, weights)
    else:
        kinds = [*kinds, *random.choice(TARGET_KINDS, 2, replace=False).tolist()]
        y, scale = _targets(base, kinds, random)
        C *= scale if random.random() < 0.5 else 1
        if model == "regression":
            epsilon = (
                np.ptp(y) * random.uniform(0.3, 0.7) if "wide tube" in kinds else scale * random.choice([0, 0.01, 0.3])
            )
            problem = sq.RegressionProblem(X, y, C, epsilon, kernel, weights)
        elif model == "nu regression":
            problem = sq.NuRegressionProblem(X, y, C, nu, kernel, weights)
        else:
            problem = sq.QuantileProblem(X, y, C, random.choice([0.5, 0.1, 0.9, 0.999]), kernel, weights)
    if term is not None:
        names = [name for name in TERMS if problem.is_linear or name not in ON_W]
        names = [name for name in names if not problem.is_hard or name == "idle"]
        barred = {"sure row"} | ({"intercept"} if "distance" in kinds or model == "no intercept" else set())
        barred |= {"class error"} if model == "no intercept" else set()  # With no b, it may be infeasible.
        term = str(random.choice([name for name in names if name not in barred]))
    return Case(problem, [model, *kinds], term)


def _targets(base, kinds, random):
    """y, and its unit."""
    spread = base.X.std(axis=0)
    signal = (base.X - base.X.mean(axis=0)) / np.where(spread > 0, spread, 1) @ random.normal(size=len(spread))
    y = signal / (signal.std() or 1) + (0 if "no noise" in kinds else random.normal(size=base.n) / 2 + base.y / 2)
    if "outliers" in kinds:
        y[:: 1 + base.n // 3] *= 10 ** random.uniform(1, 5)
    y = y.round() if "tied targets" in kinds else y
    scale = 10 ** random.uniform(-6, 8) if "target scale" in kinds else 1
    return scale * (y + (10 ** random.uniform(2, 7) if "target offset" in kinds else 0)), scale


def _contrast(model):
    member = (np.arange(model.problem.n) % 3 == 0) * _sides(model.problem)
    return (member - member.mean()) / model.problem.n


def _sides(problem):
    return problem.y if hasattr(problem, "classes") else np.resize([1, -1], problem.n)


def _nearest_row(free):
    return int(np.where(free.problem.weights > 0, abs(free.margins - 1), np.inf).argmin())


def _some(free, share):
    """A small share of the size of the scores."""
    return share * (1 if isinstance(free.problem, sq.Problem) else np.ptp(free.margins) or 1)


# (model, the solution without terms) → g, of the constraint g ≤ t, and a t > 0 that some point meets with room.
TERMS = {
    "idle": lambda m, free: (m.scores[0], 1000 * (_some(free, 1) + abs(free.scores[0]))),
    "budget": lambda m, free: (cp.norm1(m.w), abs(free.w).sum() / 2 or 1),
    "ball": lambda m, free: (cp.norm2(m.w), free.w_norm / 2 or 1),
    "one weight": lambda m, free: (np.sign(free.w[0]) * m.w[0], abs(free.w[0]) / 2 or 1),
    "fair": lambda m, free: (cp.abs(_contrast(m) @ m.scores), abs(_contrast(m) @ free.scores) / 2 + _some(free, 1e-3)),
    "intercept": lambda m, free: (cp.abs(m.b), abs(free.b) / 2 + _some(free, 1e-3)),
    "class error": lambda m, free: (
        cp.sum(m.xi[_sides(m.problem) > 0]),
        free.xi[_sides(m.problem) > 0].sum() / 2 + _some(free, 1e-2),
    ),
    "sure row": lambda m, free: (3 - m.problem.y[_nearest_row(free)] * m.scores[_nearest_row(free)], 1),
}
ON_W, UNDER_A_HARD_MARGIN = {"budget", "ball", "one weight"}, {"idle", "sure row"}


def _between_rows(model):
    """Six new rows on the way from one training row to another."""
    X = model.problem.X
    ends = X[[0, model.problem.n // 2]]
    return np.linspace(*(ends if isinstance(ends, np.ndarray) else ends.toarray()), 6)


def _shape(model, free):
    rises = np.diff(free.decision_function(rows := _between_rows(model)))
    return np.sign(rises.sum() or 1) * cp.diff(model.f(rows)), abs(rises).max() / 4 + _some(free, 1e-3)


def _new_row(model, free):
    f = free.decision_function(row := _between_rows(model)[2:3])[0]
    return model.f(row) - f + 2 * _some(free, 1 / 4), _some(free, 1 / 4)


MORE_AFFINE_TERMS = {
    "signs": lambda m, free: (-m.w, np.maximum(abs(free.w) / 100, abs(free.w).max() / 1e9 or 1)),
    "shape": _shape,
    "new row": _new_row,
}
AFFINE = ["idle", "one weight", "fair", "intercept", *MORE_AFFINE_TERMS]


def constrained_case(seed):
    """A problem of any kind, always under an affine constraint."""
    problem, kinds, _ = (family_case if seed % 2 else awkward_case)(seed)
    if isinstance(problem.kernel, sq.Precomputed) and not problem.weights.all():
        # family_case passes on a matrix that was mended on the rows with weight alone, and may be no kernel on all.
        problem, kinds, _ = awkward_case(seed)
    barred = set() if problem.is_linear else {"one weight", "signs"}
    if "distance" in kinds or "no intercept" in kinds:
        barred |= {"intercept", "new row"}
    names = ["idle"] if problem.is_hard else [name for name in AFFINE if name not in barred]
    return Case(problem, kinds, str(np.random.default_rng([3, seed]).choice(names)))
