"""Time this checkout against an earlier commit, in turns, on one process each.

python -m benchmarks.against COMMIT [--data folder] [words, of which a workload's name must have one]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import cvxpy as cp
import numpy as np
from sklearn.datasets import load_iris

import svm_qp as sq
from benchmarks.data import DENSE, RBF, WIDE, load, synthetic

SECONDS, FEWEST_TURNS, MOST_TURNS = 2.0, 3, 15  # for each workload and side


def workloads(folder):
    """By name, a function that loads the data and gives the task."""

    def on(name, task, rows=None, **options):
        return lambda: (lambda X, y: lambda: task(X[:rows], y[:rows]))(*load(folder, name, **options))

    def on_synthetic(n, d, task):
        return lambda: (lambda data: lambda: task(*data))(synthetic(n, d))

    def solving(solve, *arguments):
        return lambda X, y: solve(sq.Problem(X, y, *arguments), progress=False)

    def constrained(rule):
        return lambda X, y: (model := sq.Primal(sq.Problem(X, y))).subject_to(mine=rule(model)).solve(progress=False)

    def compared(kernel):
        return lambda X, y: sq.compare(sq.solve_primal(problem := sq.Problem(X, y, 1, kernel)), sq.solve_dual(problem))

    def along_a_path(kernel):
        return lambda X, y: sq.path(sq.Problem(X, y, 1, kernel), np.logspace(-2, 2, 30), progress=False)

    found = {f"RBF {name} C={C}": on(name, solving(sq.solve_dual, C, sq.RBF(gamma))) for name, C, gamma in RBF}
    for name, C in (DENSE | WIDE).items():
        found[f"linear primal {name}"] = on(name, solving(sq.solve_primal, C))
        found[f"linear SVC {name}"] = on(name, sq.SVC(kernel="linear", C=C).fit)
    for name in ("magic", "a9a", "skin"):
        found[f"terms signs {name}"] = on(name, constrained(lambda model: model.w >= 0))
        found[f"terms budget {name}"] = on(name, constrained(lambda model: cp.norm1(model.w) <= 1))
    for kernel in (sq.Linear(), sq.RBF(0.1)):
        found[f"small compare {kernel}"] = on_synthetic(200, 10, compared(kernel))
        found[f"path {kernel}"] = on_synthetic(4000, 10, along_a_path(kernel))
    for kernel in (sq.Polynomial(3, 0.05, 1), sq.Laplacian(0.05)):
        found[f"kernel {type(kernel).__name__}"] = on_synthetic(6000, 20, solving(sq.solve_dual, 100, kernel))
    found["large linear"] = on_synthetic(1_000_000, 50, solving(sq.solve_primal))
    found["small SVC iris"] = lambda: (lambda data: lambda: sq.SVC().fit(*data))(load_iris(return_X_y=True))
    found["SVC letter"] = on("letter", sq.SVC(C=10, gamma=0.2).fit, all_classes=True)
    return found


def serve(folder):
    """Time the workload that each line names."""
    known, loaded = workloads(folder), {}
    for name in map(str.strip, sys.stdin):
        loaded = loaded if name in loaded else {name: known[name]()}
        time.sleep(0.15)  # for the other side's threads to stop spinning
        start = time.perf_counter()
        loaded[name]()
        print(time.perf_counter() - start, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("words", nargs="*")
    parser.add_argument("--data")
    arguments = parser.parse_intermixed_args()
    folder, ratios = arguments.data and str(Path(arguments.data).resolve()), []
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.run(["git", "archive", arguments.commit, "svm_qp"], capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", earlier], input=archive.stdout, check=True)
        command = [sys.executable, "-c", f"from benchmarks.against import serve; serve({folder!r})"]
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        options["env"] = os.environ | {"PYTHONPATH": os.getcwd()}
        with subprocess.Popen(command, cwd=earlier, **options) as old, subprocess.Popen(command, **options) as new:
            for name in (name for name in workloads(folder) if any(word in name for word in arguments.words or [""])):
                times = []
                while len(times) <= FEWEST_TURNS or (np.sum(times[1:]) < 2 * SECONDS and len(times) <= MOST_TURNS):
                    times.append(
                        [side.stdin.write(f"{name}\n") and float(side.stdout.readline()) for side in (old, new)]
                    )
                before, now = np.median(times[1:], axis=0)
                ratios.append(before / now)
                print(f"{name:32} {1e3 * before:9.1f} ms {1e3 * now:9.1f} ms  {before / now:.2f}", flush=True)
    print(f"Times as fast as {arguments.commit}: geometric mean {geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
