"""Time, memory, threads, Ctrl-C and what gets imported."""

import io
import signal
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import svm_qp as sq
from tests.conftest import clouds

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


@pytest.mark.parametrize("build", [sq.Dual, sq.Primal, sq.solve_primal])
def test_a_model_past_its_limit_points_to_solve_dual(build):
    with pytest.raises(sq.InvalidProblemError, match=r"GB.*solve_dual"):
        build(sq.Problem(*clouds(60_000, 20), kernel=sq.RBF()))


@posix
def test_a_memory_cap_is_heard_before_allocating():
    script = """
        import resource, psutil
        problem, Dual = sq.Problem(*noise(4500, 3), kernel=sq.RBF()), sq.Dual
        cap = psutil.Process().memory_info().vms + 10**9
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        try: Dual(problem)
        except sq.InvalidProblemError as error: print(error)
    """
    assert "3.8 GB" in run(script)


@pytest.mark.parametrize(("kernel", "name"), [(sq.RBF(), "auto"), (sq.RBF(), "OSQP"), (sq.Linear(), "auto")], ids=str)
def test_max_time_ends_with_the_best_solution_so_far(kernel, name):
    with pytest.raises(sq.NotCertifiedError, match="max_time") as caught:
        sq.solve_dual(sq.Problem(*clouds(20_000, 10), 100, kernel), solver=name, max_time=1e-4)
    certificate = caught.value.solution.certificate
    assert certificate.dual < certificate.primal < np.inf and not certificate.holds


@posix
@pytest.mark.parametrize("name", ["SMO", "CLARABEL", "OSQP"])
def test_ctrl_c(name):
    """Each of these would run for minutes, so ending by KeyboardInterrupt shows that the signal was heard."""
    script = f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if "{name}" == "SMO":
            problem = sq.Problem(*noise(200_000, 20), 100, sq.RBF())
            sq.solve_dual(sq.Problem(*noise(1500, 20), 1, sq.RBF()))  # Numba can miss a signal while it compiles.
            task = lambda: sq.solve_dual(problem)
        else:
            model = sq.Primal(sq.Problem(*noise(2500, 1300)))
            task = lambda: model.subject_to(signs=model.w >= 0).solve("{name}")
        threading.Timer(2, print, ["now"], dict(flush=True)).start()
        task()
    """
    command = [sys.executable, "-c", SETUP + textwrap.dedent(script)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


def test_thread_limits_are_respected_and_restored():
    threads = set()

    def kernel(X, Z):
        threads.add(threading.get_ident())
        return (1 + X @ Z.T) ** 2

    problem, before = sq.Problem(*clouds(1500), kernel=sq.Custom(kernel)), threadpool_info()
    threads.clear()
    with threadpool_limits(1):
        sq.solve_dual(problem)
    assert threads == {threading.get_ident()}
    sq.solve_dual(problem)
    assert threadpool_info()[: len(before)] == before


@pytest.mark.parametrize(("is_terminal", "progress"), [(True, True), (True, False), (False, True)])
def test_the_progress_bar_shows_only_on_a_terminal(is_terminal, progress, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setattr("svm_qp.solving.search.QUIET_SECONDS", 0)
    sq.solve_dual(sq.Problem(*clouds(1500), kernel=sq.RBF()), progress=progress)
    assert ("SMO: gap" in screen.getvalue()) == (is_terminal and progress)


def test_a_program_ends_cleanly_after_max_time():
    script = """
        model = sq.Primal(sq.Problem(*noise(40_000, 20)))
        try: model.subject_to(cap=model.scores <= 3).solve(max_time=0.5)
        except sq.NotCertifiedError as error: print(error)
    """
    assert "max_time" in run(script)
