"""A linear problem that no process could hold, on a Dask cluster of two workers."""

import resource
import subprocess
import sys
from functools import partial

import dask.array as da
import numpy as np
from distributed import Client

import svm_qp as sq
from benchmarks.data import curve
from benchmarks.measure import timed

ROWS, COLUMNS, CHUNK = 50_000_000, 50, 500_000
WORKLOADS = ("a curved, noisy boundary", "sorted by label, and unscaled", "the 0.9 quantile")


def chunk(workload, block_id):
    """Its rows, with y as the last column."""
    random = np.random.default_rng(block_id[0])
    table = random.standard_normal((CHUNK, COLUMNS + 1))
    table[:, -1] = curve(X := table[:, :-1], table[:, -1])
    if workload == WORKLOADS[0]:
        table[:, -1] = table[:, -1] > 0
    elif workload == WORKLOADS[1]:  # Each chunk has one class, and the first column is like a time in seconds.
        table[:, -1] = label = block_id[0] >= 0.6 * ROWS / CHUNK
        X[:, ::5] += 0.5 * label
        X *= np.logspace(7, -3, COLUMNS)
        X[:, 0] += 1.7e9
    return table


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def solve(workload):
    chunks = ((CHUNK,) * (ROWS // CHUNK), (COLUMNS + 1,))
    table = da.map_blocks(chunk, workload, chunks=chunks, meta=np.empty((0, 0)))
    kind = partial(sq.QuantileProblem, quantile=0.9) if workload == WORKLOADS[2] else sq.Problem
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        seconds, solution = timed(lambda: sq.solve_primal(kind(table[:, :-1], table[:, -1]), progress=False))
        workers = max(client.run(peak_megabytes).values())
    passes = 1 + int(solution.route.split()[0])
    print(passes, f"{seconds:.0f} s", f"{solution.certificate.relative_gap:.0e}", sep="|", end="|")
    print(f"{peak_megabytes():.0f} MB", f"{workers:.0f} MB", sep="|")


def larger_than_memory(_):
    """`Problem` and `solve_primal` on 50,000,000 × 50 rows (20 GB), made anew in each pass, with each process's peak"""
    for workload in WORKLOADS:  # Each has a process of its own, since a peak never falls.
        printed = subprocess.run(
            [sys.executable, "-m", __name__, workload], check=True, stdout=subprocess.PIPE, text=True
        )
        names = "passes", "time", "gap", "client", "each worker"
        yield {"workload": workload} | dict(zip(names, printed.stdout.strip().split("|"), strict=True))


if __name__ == "__main__":
    solve(sys.argv[1])
