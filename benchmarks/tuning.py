"""Searches over C and γ, leave-one-out and the exact path. A ratio is the peer's time over ours."""

import warnings
from functools import partial

import numpy as np
from sklearn import svm
from sklearn.model_selection import GridSearchCV

import svm_qp as sq
from benchmarks import peers
from benchmarks.data import REGRESSION, sample
from benchmarks.measure import cell, measure, timed

FINE, COARSE = np.logspace(-1, 2, 10), 2.0 ** np.arange(-5, 16, 2)
WIDE = ("fashion_0v6", "a9a")  # scikit-learn's own SVC takes several times as long as intelex's on these.


def _searches(folder, rows_by_name, Cs):
    """Workers are started before the clock, for the peers as for us."""
    warnings.filterwarnings("ignore", "The best point is on the edge")
    for name, n in rows_by_name.items():
        (X, y), kind = sample(folder, name, n), "SVR" if name in REGRESSION else "SVC"
        gammas = 2.0 ** np.arange(-2, 3) / (X.shape[1] * X.var())
        ours = partial(getattr(sq, f"{kind}CV"), Cs=Cs, gammas=gammas, verbose=False)
        threads = measure(partial(ours().fit, X, y), runs=3)
        ours(n_jobs=2).fit(X[:1000], y[:1000])
        workers, seconds = measure(partial(ours(n_jobs=2).fit, X, y), runs=3), {}
        makers = peers.kernel_peers(kind)
        for peer in ["intelex"] if name in WIDE and "intelex" in makers else makers:
            GridSearchCV(makers[peer](), {"C": [1]}, n_jobs=2).fit(X[:200], y[:200])
            search = GridSearchCV(makers[peer](), {"C": Cs, "gamma": gammas}, n_jobs=2)
            seconds[peer] = timed(partial(search.fit, X, y))[0]
        row = {"workload": f"{name}, {len(y):,} rows", "threads": cell(threads), "n_jobs=2": f"{workers.seconds:.3g} s"}
        row |= {peer: f"{time:.3g} s" for peer, time in seconds.items()}
        yield row | {
            "ratio": min(seconds.values()) / workers.seconds,
            "threads' ratio": min(seconds.values()) / threads.seconds,
        }


def search(folder):
    """`SVCCV` on 5 folds × 10 C × 5 γ, against `GridSearchCV(n_jobs=2)`"""
    return _searches(
        folder, dict.fromkeys(["magic", "letter", "spambase", "fashion_0v6"], 3000) | {"a9a": 10_000}, FINE
    )


def search_regression(folder):
    """`SVRCV` on the same grid"""
    return _searches(folder, {"abalone": 3000, "cpusmall": 3000}, FINE)


def search_coarse(folder):
    """`SVCCV` with C from 2⁻⁵ to 2¹⁵, in steps of 4"""
    return _searches(folder, dict.fromkeys(["magic", "letter", "spambase"], 3000), COARSE)


def leave_one_out(folder):
    """`solve_dual` and `leave_one_out` on 2,000 rows with RBF, against n fits of scikit-learn's `SVC` on two cores"""
    for name in ("magic", "letter", "spambase", "a9a", "fashion_0v6"):
        X, y = sample(folder, name, 2000)
        for C in (1, 100):
            problem = sq.Problem(X, y, C, sq.RBF())
            run = measure(lambda problem=problem: sq.leave_one_out(sq.solve_dual(problem), progress=False))
            refits = measure(partial(svm.SVC(C=C).fit, X, y)).seconds * len(y) / 2
            yield {
                "workload": f"{name}, C = {C}",
                "svm_qp": cell(run),
                "n fits": f"{refits:.3g} s",
                "ratio": refits / run.seconds,
            }


def exact_path(folder):
    """`exact_path` from C = 0.001 to 10,000, on 3,000 rows"""
    for name, kernel in [("magic", sq.Linear()), ("magic", sq.RBF()), ("letter", sq.RBF()), ("abalone", sq.RBF())]:
        problem = (sq.RegressionProblem if name in REGRESSION else sq.Problem)(
            *sample(folder, name, 3000), kernel=kernel
        )
        run = measure(partial(sq.exact_path, problem, 1e-3, 1e4, progress=False), runs=0)
        yield {
            "workload": f"{name}, {type(kernel).__name__}",
            "svm_qp": cell(run),
            "breakpoints": len(run.result.breakpoints),
        }
