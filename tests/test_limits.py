"""Time, memory, threads, Ctrl-C and what gets imported."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn import svm
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

import svm_qp as sq
from svm_qp.support import memory, threads
from tests.conftest import clouds
from tests.hard_cases import HARD_CASES

posix = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")
SETUP = """
import sys, numpy as np, svm_qp as sq
def noise(n, d): return np.random.default_rng(0).normal(size=(n, d)), np.arange(n) % 2
"""


def run(script):
    done = subprocess.run([sys.executable, "-c", SETUP + textwrap.dedent(script)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_small_solves_load_neither_numba_nor_matplotlib():
    script = """
        for kernel in sq.Linear(), sq.RBF():
            problem = sq.Problem(*noise(200, 3), kernel=kernel)
            sq.compare(sq.solve_primal(problem), sq.solve_dual(problem)).dual.predict(noise(50_000, 3)[0])
        print({"numba", "matplotlib"} & set(sys.modules))
    """
    assert run(script) == "set()\n"


@pytest.mark.parametrize(
    "build", [sq.Dual, lambda p: sq.Primal(p).cvxpy, lambda p: sq.Primal(p).solve(), sq.solve_primal]
)
def test_a_model_past_its_limit_points_to_solve_dual(build):
    with pytest.raises(sq.InvalidProblemError, match=r"GB.*solve_dual"):
        build(sq.Problem(*clouds(60_000, 20), kernel=sq.RBF()))


@posix
@pytest.mark.parametrize(("limit", "used"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_an_rlimit_is_heard_before_allocating(limit, used):
    script = f"""
        import resource, psutil
        problem, Dual = sq.Problem(*noise(4500, 3), kernel=sq.RBF()), sq.Dual
        cap = psutil.Process().memory_info().{used} + 10**9
        resource.setrlimit(resource.{limit}, (cap, cap))
        try: Dual(problem)
        except sq.InvalidProblemError as error: print(error)
    """
    assert "3.8 GB" in run(script)


@pytest.mark.parametrize(
    ("membership", "folder", "cap", "usage", "cache"),
    [
        ("0::/pod/job", "pod", "memory.max", "memory.current", "inactive_file"),
        ("0::/", "", "memory.max", "memory.current", "inactive_file"),
        ("4:memory:/docker/abc", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    ],
)
def test_a_containers_cap_is_heard(membership, folder, cap, usage, cache, tmp_path, monkeypatch):
    group = f"sys/fs/cgroup/{folder}"
    files = {"proc/self/cgroup": membership, "sys/fs/cgroup/pod/job/memory.max": "max"}
    files |= {f"{group}/{cap}": 10**9, f"{group}/{usage}": 9 * 10**8, f"{group}/memory.stat": f"{cache} 200000000"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "ROOT", tmp_path)
    assert memory.fits(2.9e8) and not memory.fits(3.1e8)
    with pytest.raises(sq.InvalidProblemError, match="more than is free"):
        sq.Dual(sq.Problem(*clouds(2000), kernel=sq.RBF()))


@pytest.mark.parametrize(("kernel", "name"), [(sq.RBF(), "auto"), (sq.RBF(), "OSQP"), (sq.Linear(), "auto")], ids=str)
def test_max_time_ends_with_the_best_solution_so_far(kernel, name):
    with pytest.raises(sq.NotCertifiedError, match="max_time") as caught:
        sq.solve_dual(sq.Problem(*clouds(20_000, 10), 100, kernel), solver=name, max_time=1e-4)
    certificate = caught.value.solution.certificate
    assert certificate.dual < certificate.primal < np.inf and not certificate.holds


@posix
@pytest.mark.parametrize("name", ["SMO", "CLARABEL", "OSQP", "SCS"])
def test_ctrl_c(name):
    """Each of these would run for minutes, so ending by KeyboardInterrupt shows that the signal was heard."""
    script = f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if "{name}" == "SMO":
            problem = sq.Problem(*noise(200_000, 20), 100, sq.RBF())
            task = lambda: sq.solve_dual(problem)
        else:
            model = sq.Primal(sq.Problem(*noise(1800, 1100)))
            task = lambda: model.subject_to(signs=model.w >= 0).solve("{name}")
            if "{name}" == "SCS":  # It drops a signal that comes while it sets up.
                from svm_qp.models.solvers import SETTINGS
                model, SETTINGS["SCS"] = sq.Primal(sq.Problem(*noise(400, 30))), dict(eps=0, max_iters=10**8)
        threading.Timer(2, print, ["now"], dict(flush=True)).start()
        task()
    """
    command = [sys.executable, "-c", SETUP + textwrap.dedent(script)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=90)[1]
            assert errors.count("Traceback") == 1 and errors.rstrip().endswith("KeyboardInterrupt")
            assert process.returncode == -signal.SIGINT
        finally:
            process.kill()


def test_thread_limits_are_respected_and_restored():
    seen = set()

    def kernel(X, Z):
        seen.add(threading.get_ident())
        return (1 + X @ Z.T) ** 2

    problem, before = sq.Problem(*clouds(1500), kernel=sq.Custom(kernel)), threadpool_info()
    seen.clear()
    with threadpool_limits(1):
        sq.solve_dual(problem)
    assert seen == {threading.get_ident()}
    sq.solve_dual(problem)
    assert threadpool_info()[: len(before)] == before


def test_a_program_ends_cleanly_after_max_time():
    script = """
        model = sq.Primal(sq.Problem(*noise(40_000, 20)))
        try: model.subject_to(cap=model.xi <= 3).solve(max_time=0.5)
        except sq.NotCertifiedError as error: print(error)
    """
    assert "max_time" in run(script)


def test_path_and_audit_take_max_time():
    X, y = clouds(3000, 10)
    with pytest.raises(sq.NotCertifiedError, match="max_time"):
        sq.path(sq.Problem(X, y, kernel=sq.RBF()), [1, 10], max_time=1e-4)
    with pytest.raises(sq.NotCertifiedError, match="max_time"):
        sq.audit(svm.SVC().fit(X, y), X, y, max_time=1e-4)


def test_a_path_whose_block_overflows_ends():
    X, y = sq.datasets.moons(60_000, noise=0.5)
    X = np.column_stack([X, np.random.default_rng(0).normal(size=(60_000, 8))])
    solutions = sq.path(sq.Problem(X[:14_000], y[:14_000], kernel=sq.RBF(0.5)), [1, 3, 10], max_time=300)
    assert solutions.to_frame().objective.is_monotonic_increasing


def test_highs_stops_where_it_cycles():
    with pytest.raises(sq.NotCertifiedError, match="HIGHS did not get there"):
        sq.solve_dual(HARD_CASES["timestamps_year"][0](), "HIGHS", max_time=300)


def test_a_plain_cvxpy_solve_takes_no_threads_away():
    script = """
        import cvxpy as cp
        from threadpoolctl import threadpool_limits
        from svm_qp.support.threads import cores
        cp.Problem(cp.Minimize(cp.Variable() ** 2)).solve("CLARABEL")
        with threadpool_limits(2), cores.held(): print(cores.count)
    """
    assert run(script) == "2\n"


@pytest.mark.parametrize(("limit", "expected"), [("", 7), ("3", 3)])
def test_threads_where_blas_cannot_be_asked(limit, expected, monkeypatch):
    monkeypatch.setattr(threads, "_blas", lambda: ThreadpoolController().select(user_api="absent"))
    monkeypatch.setattr("joblib.cpu_count", lambda: 7)
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", limit)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threads.cores.held():
        assert threads.cores.count == expected


def test_overlapping_fits_give_blas_back():
    def blas_threads():
        return {blas["num_threads"] for blas in threadpool_info() if blas["prefix"] == "libscipy_openblas"}

    before, first, second = blas_threads(), threads.cores.held(), threads.cores.held()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == before
        with threadpool_limits(1):  # The threads that fitted still live, and must have let go of the limit.
            assert blas_threads() <= {1}


def test_a_fit_where_numba_can_write_no_cache(tmp_path):
    shutil.copytree(Path(sq.__file__).parent, tmp_path / "svm_qp", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [*(file.parent / "__pycache__" for file in tmp_path.rglob("__init__.py")), tmp_path / "home"]:
        folder.touch()  # Even root cannot make a folder where a file is.
    homeless = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home")) | {"NUMBA_CACHE_DIR": ""}
    script = "import svm_qp as sq; print(sq.SVC().fit([[0], [1]], [0, 1]).predict([[1]]), sq.__file__)"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=homeless, capture_output=True, text=True)
    assert done.stdout.startswith(f"[1] {tmp_path}"), done.stderr
