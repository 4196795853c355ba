"""Fits and scripts that are over in a moment, where Python's own time counts most."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
from sklearn import datasets, svm

import svm_qp as sq
from benchmarks import peers
from benchmarks.data import synthetic
from benchmarks.measure import measure, timed
from benchmarks.speed import versus


def small_fits(_):
    """`SVC().fit`, and one row's `predict`"""
    random, labels = np.random.default_rng(0), np.arange(1000) % 100
    workloads = {name: getattr(datasets, f"load_{name}")(return_X_y=True) for name in ("iris", "wine", "digits")}
    workloads["150 rows, two classes"] = synthetic(150, 4)
    workloads["100 classes of ten rows"] = (
        2 * random.normal(size=(100, 10))[labels] + random.normal(size=(1000, 10)),
        labels,
    )
    for name, (X, y) in workloads.items():
        ours, theirs = (measure(partial(SVC().fit, X, y), runs=51) for SVC in (sq.SVC, svm.SVC))
        others = {"scikit-learn": theirs, "on two cores": measure(partial(peers.by_pairs(svm.SVC()).fit, X, y), runs=3)}
        one, peers_one = (measure(partial(run.result.predict, X[:1]), runs=51).seconds for run in (ours, theirs))
        yield versus(name, ours, others) | {"prediction ratio": peers_one / one}


def start(_):
    """A new process, from its first import to its answer"""
    data = "import numpy as np, svm_qp as sq; X = np.random.default_rng(0).normal(size=(2000, 4)); y = X[:, 0] > 0; "
    iris = "from sklearn.datasets import load_iris; X, y = load_iris(return_X_y=True); SVC().fit(X, y).score(X, y)"
    large = data + "sq.solve_dual(sq.Problem(X, y, kernel=sq.RBF()))"
    scripts = {
        "import svm_qp": "import svm_qp",
        "solve_primal on 100 rows": data + "sq.solve_primal(sq.Problem(X[:100], y[:100]))",
        "SVC on iris, with no Numba cache": "from svm_qp import SVC; " + iris,
        "the same with scikit-learn's SVC": "from sklearn.svm import SVC; " + iris,
        "SMO, compiling": large,
        "SMO, from Numba's cache": large,
    }
    with tempfile.TemporaryDirectory() as cache:
        for name, script in scripts.items():
            command = partial(
                subprocess.run, [sys.executable, "-c", script], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True
            )
            runs = 1 if "compiling" in name else 5
            yield {"workload": name, "seconds": float(np.median([timed(command)[0] for _ in range(runs)]))}
