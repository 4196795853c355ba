"""What a fitted estimator costs, beside scikit-learn's. Here a share below 1 means that ours costs less."""

import pickle
import string
import subprocess
import sys
from functools import partial

import numpy as np
from sklearn import datasets, svm
from sklearn.feature_extraction.text import HashingVectorizer

import svm_qp as sq
from benchmarks.measure import measure, timed


def hashed_texts():
    random, y = np.random.default_rng(0), np.arange(200) % 20
    words = ["".join(random.choice(list(string.ascii_lowercase), 6)) for _ in range(3000)]
    texts = [" ".join(words[k] for k in random.integers(100 * c, 100 * c + 1000, 60)) for c in y]
    return HashingVectorizer().transform(texts), y


def many_classes():
    random, y = np.random.default_rng(0), np.arange(600) % 300
    return 3 * random.normal(size=(300, 10))[y] + random.normal(size=(600, 10)), y


WORK = {
    "iris": (partial(datasets.load_iris, return_X_y=True), "rbf"),
    "digits": (partial(datasets.load_digits, return_X_y=True), "rbf"),
    "breast cancer, a frame": (partial(datasets.load_breast_cancer, return_X_y=True, as_frame=True), "linear"),
    "200 hashed texts, 20 classes": (hashed_texts, "linear"),
    "the same, RBF": (hashed_texts, "rbf"),
    "300 classes of two rows": (many_classes, "rbf"),
}


def shipping(_):
    """`SVC`: the pickle, the memory that a fit and a prediction add to a new process, and one row's prediction"""
    for name in WORK:
        ours, theirs = (
            np.array(subprocess.check_output([sys.executable, "-m", __name__, name, library]).split(), float)
            for library in ("svm_qp", "scikit-learn")
        )
        cells = {"pickle": "{:.0f} kB", "memory": "{:.1f} MB", "one row": "{:.2f} ms"}
        yield {"workload": name} | {
            column: f"{shown.format(a)} against {shown.format(b)}"
            for (column, shown), a, b in zip(cells.items(), ours, theirs, strict=True)
        }


def _costs(name, library):
    (read, kernel), SVC = WORK[name], sq.SVC if library == "svm_qp" else svm.SVC
    X, y = read()
    few = np.flatnonzero(y < 3)
    for _ in range(6):  # for the imports, of which Numba's comes only after a few small fits
        SVC(kernel=kernel).fit(X.iloc[few] if hasattr(X, "iloc") else X[few], y[few]).predict(X[:1])
    model = SVC(kernel=kernel)
    megabytes = measure(lambda: model.fit(X, y).predict(X[:1]), runs=0).megabytes
    seconds = np.median([timed(partial(model.predict, X[:1]))[0] for _ in range(200)])
    return len(pickle.dumps(model)) / 1e3, megabytes, 1e3 * seconds


if __name__ == "__main__":
    print(*_costs(*sys.argv[1:]))
