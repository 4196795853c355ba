"""Each section yields the rows of one table. A ratio is the peer's time over ours, so above 1 we are faster."""

from functools import partial

import numpy as np
from scipy.linalg import eigh
from sklearn import svm
from sklearn.model_selection import GridSearchCV

import svm_qp as sq
from benchmarks import peers
from benchmarks.data import DENSE, RBF, WIDE, curved, load, read, sample, synthetic
from benchmarks.measure import cell, measure, peer_gap

GAMMAS = {name: gamma for name, _, gamma in RBF} | {"spambase": 1 / 57}


def ours(solve, X, y, *arguments):
    return measure(lambda: solve(sq.Problem(X, y, *arguments), progress=False))


def fit(make, X, y):
    return make().fit(X, y)


def versus(name, run, others, solution=None):
    """A row of ours against the fastest of the others, with true gaps if our solution is given."""
    row = {"workload": name, "svm_qp": cell(run, solution and solution.certificate.relative_gap)}
    row |= {peer: cell(other, solution and peer_gap(solution, other.result)) for peer, other in others.items()}
    return row | {"ratio": min(other.seconds for other in others.values()) / run.seconds}


def rbf(folder):
    """RBF `solve_dual`, then `predict` and `decision_function` on 10,000 of the rows"""
    for name, C, gamma in RBF:
        X, y = load(folder, name)
        run = ours(sq.solve_dual, X, y, C, sq.RBF(gamma))
        fits = {peer: measure(partial(fit, make, X, y)) for peer, make in peers.kernel_peers(C=C, gamma=gamma).items()}
        row, quickest = versus(f"{name}, C = {C}", run, fits, run.result), fits.get("intelex", fits["scikit-learn"])
        for method in ("predict", "decision_function"):
            own, peers_own = (measure(partial(getattr(m.result, method), X[:10_000])).seconds for m in (run, quickest))
            row[f"`{method}` ratio"] = peers_own / own
        yield row


def many_free(folder):
    """Thousands of free support vectors, on magic. The peers get the Laplacian as a Gram matrix, and each runs once"""
    for n, C, kernel in [(19_020, 10, sq.RBF(2)), (19_020, 100, sq.Laplacian(0.1)), (7000, 10_000, sq.RBF(0.1))]:
        X, y = sample(folder, "magic", n)
        run, is_rbf = ours(sq.solve_dual, X, y, C, kernel), isinstance(kernel, sq.RBF)
        makers = peers.kernel_peers(C=C, gamma=kernel.gamma, kernel="rbf" if is_rbf else "precomputed")
        fits = {
            peer: measure(lambda m=make, k=kernel, as_rows=is_rbf, X=X, y=y: fit(m, X if as_rows else k(X), y), runs=0)
            for peer, make in makers.items()
        }
        yield versus(f"{n:,} rows, {kernel!r}, C = {C:,}", run, fits, run.result) | {"free": len(run.result.free)}


def unseen(_):
    """Other kernels and C, on 6,000 × 20 synthetic rows. The peer gets the Laplacian as a Gram matrix"""
    X, y = synthetic(6000, 20)
    kernels = {"poly": sq.Polynomial(3, 0.05, 1), "rbf": sq.RBF(0.05), "precomputed": sq.Laplacian(0.05)}
    for name, kernel in kernels.items():
        for C in (0.01, 1, 100, 10_000):
            run, make = (
                ours(sq.solve_dual, X, y, C, kernel),
                partial(svm.SVC, C=C, gamma=0.05, coef0=1, cache_size=2000),
            )
            peer = measure(
                lambda make=make, name=name, kernel=kernel: make(kernel=name).fit(
                    kernel(X) if name == "precomputed" else X, y
                )
            )
            yield versus(f"{type(kernel).__name__}, C = {C:g}", run, {"scikit-learn": peer}, run.result)


def linear(folder):
    """Linear `solve_primal` and `solve_dual`, against the whole CVXPY primal on Clarabel"""
    for name, C in DENSE.items():
        yield both_forms(folder, name, C, "whole CVXPY", partial(peers.whole_primal, C=C))


def wide(folder):
    """Linear, on sparse and wide rows"""
    for name, C in (WIDE | {"fashion_0v6": 0.1}).items():
        yield both_forms(folder, name, C, "scikit-learn", svm.SVC(C=C, kernel="linear", cache_size=2000).fit)


def both_forms(folder, name, C, peer_name, solve_peer):
    X, y = load(folder, name)
    primal, dual, peer = (
        ours(sq.solve_primal, X, y, C),
        ours(sq.solve_dual, X, y, C),
        measure(partial(solve_peer, X, y)),
    )
    row = versus(name, primal, {peer_name: peer}, primal.result)
    row["primal ratio"] = row.pop("ratio")
    return row | {"dual ratio": peer.seconds / dual.seconds, "solver": primal.result.solver}


def size(folder):
    """Large problems"""
    for name, make in {"clusters": synthetic, "a curved, noisy boundary": curved}.items():
        runs = {n: ours(sq.solve_primal, *make(n, 50)) for n in (100_000, 1_000_000)}
        for n, run in runs.items():
            row = {"workload": f"linear, {n:,} × 50, {name}", "svm_qp": cell(run), "X": f"{n * 400 / 1e6:.0f} MB"}
            yield row | {"growth": run.seconds / runs[100_000].seconds if n > 100_000 else ""}
    X, y = load(folder, "skin")
    rows = np.random.default_rng(0).permutation(len(y))[:200_000]
    run = ours(sq.solve_dual, X[rows], y[rows], 1, sq.RBF(1))
    yield {"workload": "RBF, 200,000 rows of skin", "svm_qp": cell(run), "X": "5 MB"}


def small(_):
    """`Problem`, both solves and `compare` on 200 × 10 rows, against the two raw CVXPY solves"""
    X, y = synthetic(200, 10)

    def compared(kernel):
        problem = sq.Problem(X, y, 1, kernel)
        return sq.compare(sq.solve_primal(problem), sq.solve_dual(problem))

    def raw(kernel):
        if kernel == sq.Linear():
            return peers.whole_primal(X, y, 1), peers.whole_dual(X, y, 1)
        values, vectors = eigh(kernel(X))
        return peers.whole_primal(vectors * np.sqrt(values.clip(0)), y, 1), peers.whole_dual(X, y, 1, kernel)

    for kernel in (sq.Linear(), sq.RBF(0.1)):
        yield versus(repr(kernel), measure(partial(compared, kernel)), {"raw CVXPY": measure(partial(raw, kernel))})


def path(folder):
    """`path` over 30 values of C with an RBF kernel, against refitting"""
    Cs = np.logspace(-2, 2, 30)

    def refit(make, X, y):
        return [make().set_params(C=C).fit(X, y) for C in Cs]

    for name in ("svmguide1", "banana", "spambase", "letter"):
        (X, y), gamma = load(folder, name), GAMMAS[name]
        X, y = (X[:5000], y[:5000]) if name == "letter" else (X, y)
        others = {peer: measure(partial(refit, make, X, y)) for peer, make in peers.kernel_peers(gamma=gamma).items()}
        yield versus(name, ours(partial(sq.path, Cs=Cs), X, y, 1, sq.RBF(gamma)), others)


def linear_fit(folder):
    """`SVC(kernel="linear").fit`. The peers penalize b, which is part of their gap"""
    for name, C in (DENSE | WIDE).items():
        X, y = load(folder, name)
        run = measure(partial(sq.SVC(kernel="linear", C=C).fit, X, y))
        others = {
            "LIBLINEAR": measure(partial(peers.liblinear, X, y, C)),
            "ReHLine": measure(partial(peers.rehline, X, y, C)),
        }
        yield versus(name, run, others, *run.result.solutions_.values())


def estimator(folder):
    """`SVC` with an RBF kernel. "On two cores" is scikit-learn's `SVC` under `n_jobs=2`"""
    X, y = load(folder, "letter", all_classes=True)
    makers = {"svm_qp": partial(sq.SVC, C=10, gamma=0.2)} | peers.kernel_peers(C=10, gamma=0.2)
    makers["on two cores"] = lambda: peers.by_pairs(makers["scikit-learn"]())
    fits = {name: measure(partial(fit, make, X, y)) for name, make in makers.items()}
    predictions = {name: measure(partial(fits[name].result.predict, X)) for name in fits if name != "on two cores"}
    yield versus("letter, 26 classes: fit", fits.pop("svm_qp"), fits)
    yield versus("letter, 26 classes: predict", predictions.pop("svm_qp"), predictions)

    X, y = sample(folder, "magic", 2000)
    grid = {"C": np.logspace(-1, 3, 5), "gamma": np.logspace(-3, 1, 5)}
    searches = (measure(partial(GridSearchCV(SVC(), grid, n_jobs=2).fit, X, y)) for SVC in (sq.SVC, svm.SVC))
    yield versus(
        "5 × 5 `GridSearchCV(n_jobs=2)`, 2,000 rows of magic", next(searches), {"on two cores": next(searches)}
    )


def refusal(folder):
    """`SVC(kernel="poly", gamma="auto")` on 2,000 rows of raw spambase, which float64 cannot certify"""
    X, y = load(folder, "spambase") if folder is None else read(folder, "spambase", 57)
    X = np.exp(2 * X) if folder is None else X.toarray()

    def outcome(rows):
        try:
            sq.SVC(kernel="poly", gamma="auto").fit(X[rows], y[rows])
        except sq.NotCertifiedError:
            return "refused"
        return "certified"

    for seed in range(3):
        run = measure(partial(outcome, np.random.default_rng(seed).permutation(len(y))[:2000]), runs=1)
        yield {"workload": f"sample {seed + 1}", "svm_qp": cell(run), "outcome": run.result}
