"""A seeded generator of awkward problems. Each mixes one to three kinds of trouble with a random kernel."""

import numpy as np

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


def awkward_problem(seed, rows=None):
    """The problem for this seed, and the kinds that went into it."""
    random = np.random.default_rng(seed)

    def magnitude(low, high, size=None):
        return 10 ** random.uniform(low, high, size)

    kinds = set(random.choice(KINDS, random.integers(1, 4), replace=False).tolist())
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
