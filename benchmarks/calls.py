"""Every public call at three sizes, to show anything that grows faster than its job."""

import io
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_moons
from sklearn.svm import SVC, LinearSVC

import svm_qp as sq
from benchmarks.measure import measure

SIZES = (100, 10_000, 100_000)


def calls(_):
    """Milliseconds for each public call on two noisy moons, as linear / RBF"""
    table = {}
    with tempfile.TemporaryDirectory() as folder:
        for n in SIZES:
            for kernel in (sq.Linear(), sq.RBF(1)):
                for name, task in tasks(n, kernel, Path(folder, "solution.npz")).items():
                    shown = f"{1e3 * measure(task).seconds:,.1f}"
                    table.setdefault(name, {}).setdefault(f"{n:,} rows", []).append(shown)
    return [{"call": name} | {size: " / ".join(pair) for size, pair in row.items()} for name, row in table.items()]


def tasks(n, kernel, file):
    X, y = make_moons(n, noise=0.2, random_state=1)
    problem = sq.Problem(X, y, 1, kernel)
    primal, dual, Cs = sq.solve_primal(problem), sq.solve_dual(problem), np.logspace(-1, 1, 5)
    fitted = (LinearSVC() if problem.is_linear else SVC(gamma=1)).fit(X, y)

    def drawn(plot):
        figure = Figure()
        plot(dual, ax=figure.subplots())
        figure.savefig(io.BytesIO())

    return {
        "Problem": lambda: sq.Problem(X, y, 1, kernel),
        "solve_primal": lambda: sq.solve_primal(problem, progress=False),
        "solve_dual": lambda: sq.solve_dual(problem, progress=False),
        "compare": lambda: sq.compare(primal, dual),
        "certify": lambda: sq.certify(problem, alpha=dual.alpha),
        "audit": lambda: sq.audit(fitted, X, y),
        "path, 5 values": lambda: sq.path(problem, Cs, progress=False),
        "predict": lambda: dual.predict(X),
        "to_frame": dual.to_frame,
        "printing": lambda: str(dual),
        "plot.boundary": lambda: drawn(sq.plot.boundary),
        "plot.multipliers": lambda: drawn(sq.plot.multipliers),
        "save": lambda: dual.save(file),
        "load": lambda: sq.load(file),
    }
