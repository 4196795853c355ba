"""The workloads: public data from a folder of LIBSVM files, or seeded stand-ins of a similar shape."""

from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file, make_classification
from sklearn.preprocessing import StandardScaler

# name → rows, columns, and how it is prepared
SHAPES = {
    "a1a": (1605, 123, "raw"),
    "a9a": (32561, 123, "raw"),
    "abalone": (4177, 10, "regression"),
    "banana": (5300, 2, "standardize"),
    "basehock": (1993, 4862, "sparse"),
    "california": (20640, 8, "regression"),
    "cod_rna": (59535, 8, "raw"),
    "colon": (62, 2000, "raw"),
    "cpusmall": (8192, 12, "regression"),
    "esl_mixture": (200, 2, "raw"),
    "fashion_0v6": (12000, 784, "pixels"),
    "heart_scale": (270, 13, "raw"),
    "letter": (20000, 16, "standardize"),
    "magic": (19020, 10, "standardize"),
    "skin": (245057, 3, "standardize"),
    "sms_spam": (5574, 8713, "sparse"),
    "spambase": (4601, 57, "standardize"),
    "svmguide1": (3089, 4, "standardize"),
    "w8a": (49749, 300, "raw"),
    "wine_white": (4898, 11, "regression"),
}
RBF = [
    ("a9a", 1, 0.05),
    ("w8a", 5, 0.05),
    ("magic", 1, 0.1),
    ("magic", 100, 0.1),
    ("letter", 10, 0.2),
    ("fashion_0v6", 10, 0.02),
    ("svmguide1", 10, 0.5),
    ("banana", 10, 1),
]
DENSE = {"spambase": 1, "magic": 1, "cod_rna": 1, "skin": 1, "a9a": 1, "w8a": 1, "fashion_0v6": 0.1}
REGRESSION = ["abalone", "wine_white", "cpusmall", "california"]
WIDE = {"sms_spam": 1, "basehock": 1, "colon": 1}


def read(folder, name, columns):
    path = next((path for path in (Path(folder, name), Path(folder, f"{name}.gz")) if path.exists()), None)
    if path is None:
        raise SystemExit(f"{folder} has neither {name} nor {name}.gz.")
    X, y = load_svmlight_file(str(path), n_features=columns)
    return sparse.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape), y


def load(folder, name, all_classes=False):
    _, d, preparation = SHAPES[name]
    if folder is None:
        return stand_in(name, 26 if all_classes else 2)
    X, y = read(folder, name, d)
    if name == "letter" and not all_classes:
        y = (y <= 12).astype(int)
    if preparation == "sparse":
        return X, y
    X = X.toarray() / (255 if preparation == "pixels" else 1)
    if preparation == "regression":
        return StandardScaler().fit_transform(X), (y - y.mean()) / y.std()
    return StandardScaler().fit_transform(X) if preparation == "standardize" else X, y


def stand_in(name, classes):
    n, d, preparation = SHAPES[name]
    if preparation == "sparse":
        X = sparse.random(n, d, density=30 / d, format="csr", random_state=0)
        return X, (X @ np.random.default_rng(0).normal(size=d) > 0).astype(int)
    X, y = synthetic(min(n, 200_000 if d < 10 else 20_000 if d < 100 else 8000), d, classes)
    if preparation == "regression":
        y = (X[:, 0] + np.tanh(X[:, 1] * X[:, 2]) + y) / 1.3
    return X * min(1, np.sqrt(12 / d)), y


def synthetic(n, d, classes=2):
    informative = min(d, 12)
    X, y = make_classification(
        n, d, n_informative=informative, n_redundant=0, n_classes=classes, flip_y=0.03, random_state=0
    )
    return np.ascontiguousarray(StandardScaler().fit_transform(X)), y


def sample(folder, name, n):
    X, y = load(folder, name)
    rows = np.random.default_rng(0).permutation(len(y))[:n]
    return X[rows], y[rows]


def curved(n, d):
    X, noise = np.random.default_rng(0).normal(size=(n, d)), np.random.default_rng(1).normal(size=n)
    return X, curve(X, noise) > 0


def curve(X, noise):
    return X[:, 0] + X[:, 1] ** 2 / 2 + np.sin(2 * X[:, 2]) - 1 / 2 + 0.7 * noise
