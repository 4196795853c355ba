"""Seconds, added memory and the true gap of one contender, and the tables they are printed in."""

import ctypes
import gc
import sys
import threading
import time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil

import svm_qp as sq
from svm_qp.support.arrays import dense


class Run(NamedTuple):
    seconds: float
    megabytes: float
    result: Any


def measure(task, runs=9):
    """Memory is sampled in a warm-up. The time is the median of up to so many more runs, within about 3 seconds.

    A warm-up that takes over 10 seconds is itself the timed run.
    """
    gc.collect()
    if sys.platform == "linux":
        ctypes.CDLL("libc.so.6").malloc_trim(0)  # or memory freed earlier would hide this run's
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    first, result = timed(task)
    done.set()
    watcher.join()
    times = [first] if first > 10 or not runs else []
    time.sleep(0.1)  # for the last contender's threads to stop spinning
    while len(times) < runs and sum(times) < 3:
        times.append(timed(task)[0])
    return Run(float(np.median(times)), (max(sizes) - sizes[0]) / 1e6, result)


def timed(task):
    start = time.perf_counter()
    result = task()
    return time.perf_counter() - start, result


def peer_gap(solution, model):
    """(P − D)/P for a peer's model, against our certified D: how far it truly is above the optimum."""
    problem, alpha, w = solution.problem, np.zeros(solution.problem.n), None
    if problem.is_linear:
        w = dense(model.coef_)
    else:
        alpha[model.support_] = abs(dense(model.dual_coef_)).ravel()
    primal = sq.certify(problem, alpha=alpha, b=model.intercept_, w=w, tol=0.5).primal
    return (primal - solution.certificate.dual) / primal


def cell(run, gap=None):
    text = f"{run.seconds:.3g} s" if run.seconds >= 1 else f"{1e3 * run.seconds:.3g} ms"
    return f"{text}, {run.megabytes:.0f} MB" + ("" if gap is None else f", {gap:.0e}")


def markdown(title, rows):
    """A table, followed by the geometric mean and the least of any column named "ratio"."""
    table = pd.DataFrame(rows).fillna("")
    shown = table.map(lambda value: f"{value:.3g}" if isinstance(value, float) else str(value))
    lines = [table.columns, ["---"] * table.shape[1], *shown.to_numpy()]
    text = f"### {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines) + "\n"
    for name in table.columns[table.columns.str.contains("ratio")]:
        ratios = table[name].astype(float)
        text += (
            f"\n{name.capitalize()}: geometric mean {np.exp(np.log(ratios).mean()):.3g}, least {ratios.min():.3g}.\n"
        )
    return text
