"""One problem for each pair of classes, solved here or through joblib."""

from itertools import pairwise
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from svm_qp.api import solve_as
from svm_qp.certificate import space_of
from svm_qp.kernels import Kernel
from svm_qp.kernels.gram import FAST
from svm_qp.problem import Problem, inputs
from svm_qp.problem.convexity import made_convex
from svm_qp.solution import Solution
from svm_qp.solving.plan import Request
from svm_qp.support.arrays import Array, Matrix, take
from svm_qp.support.threads import cores


def pair_problem(
    X: Matrix, y: Array, weights: Array, rows: Array, kernel: Kernel, C: float, named: dict[str, Any]
) -> Problem:
    if len(rows) < len(y):
        X, y, weights = take(X, rows) if kernel.reads_rows else X[rows][:, rows], y[rows], weights[rows]
        index = rows if named["index"] is None else named["index"][rows]
        named = {"index": index, "columns": named["columns"] if kernel.reads_rows else None}
    classes, signs = inputs.read_labels(y, len(y))
    X, shift = made_convex(kernel, X, weights)
    return Problem.trusted(
        X=X,
        y=signs,
        weights=weights,
        kernel=kernel,
        C=inputs.read_positive(C, "C", ""),
        loss="hinge",
        intercept=True,
        classes=classes,
        diagonal_shift=shift,
        **named,
    )


def solve_pairs(problems: list[Problem], n_jobs: int | None, *options: Any) -> list[Solution]:
    jobs = min(effective_n_jobs(n_jobs), len(problems)) if len(problems) > 1 else 1
    if jobs == 1:
        return _solve_batch(problems, *options)
    bounds = np.linspace(0, len(problems), min(len(problems), 4 * jobs) + 1).astype(int)
    batches = (delayed(_solve_batch)(problems[a:b], *options) for a, b in pairwise(bounds))
    return [solution for batch in Parallel(n_jobs, max_nbytes=None)(batches) for solution in batch]


def _solve_batch(
    problems: list[Problem], solver: str, tol: float, max_time: float | None, progress: bool
) -> list[Solution]:
    def solve(number: int) -> Solution:
        request, problem = Request(None if solver == "auto" else "dual", solver), problems[number]
        return solve_as(request, problem, tol, max_time, progress, space_of(problem, FAST))

    with cores.held():
        # Many middling pairs fill the cores better side by side than one after another.
        if solver == "auto" and len(problems) >= 4 * cores.count and 500 < problems[0].n < 8000:
            return cores.map(solve, len(problems))
        return [solve(number) for number in range(len(problems))]
