"""One thread pool, as large as the BLAS thread limit that threadpoolctl or joblib has set."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  SciPy's own BLAS must be loaded before the controller looks for it.
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

_in_a_task = ContextVar("in_a_task", default=False)  # The threads are taken, so a nested map runs in place.


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _allowed_threads() -> int:
    """As many as BLAS may use. A BLAS built without threads, as CVXPY brings one, says nothing about that."""
    threaded = [blas for blas in _blas().lib_controllers if getattr(blas, "threading_layer", None) != "disabled"]
    if threaded:
        return max(blas.num_threads for blas in threaded)
    from joblib import cpu_count  # Apple's Accelerate cannot be asked, but reads the same variables.

    limits = (os.environ.get(name, "") for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"))
    return next((int(limit) for limit in limits if limit.isdigit() and int(limit)), cpu_count())


class Cores:
    """While they are held, BLAS runs on one thread and `map` runs on the threads that BLAS would have used.

    The BLAS limit belongs to the process, and only the thread that set it can give it back. So the first to come
    sets it, and restores it on leaving. Whoever comes meanwhile leaves it alone, and shares the pool.
    """

    def __init__(self) -> None:
        self.count = 1
        self._users = 0
        self._holder: int | None = None  # the thread that has limited BLAS
        self._lock = threading.RLock()
        self._pool: ThreadPoolExecutor | None = None

    @contextmanager
    def held(self) -> Iterator[None]:
        with ExitStack() as undo:
            with self._lock:
                self._users += 1
                undo.callback(self._leave)
                if self._holder is None:
                    self.count = _allowed_threads()
                    undo.callback(setattr, self, "_holder", None)
                    self._holder = threading.get_ident()
                    undo.enter_context(_blas().limit(limits=1))
            yield

    @contextmanager
    def lent_to_blas(self) -> Iterator[None]:
        """Hand the threads back to BLAS, for one large factorization."""
        is_alone = self._users == 1 and self._holder == threading.get_ident()
        with _blas().limit(limits=self.count) if is_alone else ExitStack():
            yield

    def map(self, task: Callable[[int], T], count: int) -> list[T]:
        """[task(0), ..., task(count − 1)]. The caller works too, so Ctrl-C is heard between tasks."""
        if count <= 1 or _in_a_task.get():
            return [task(number) for number in range(count)]
        results: dict[int, T] = {}
        waiting = list(range(count))[::-1]

        def work() -> None:
            _in_a_task.set(True)
            try:
                while True:
                    with self._lock:
                        if not waiting:
                            return
                        number = waiting.pop()
                    results[number] = task(number)
            finally:
                with self._lock:
                    waiting.clear()

        with self.held():
            helpers = [self._executor().submit(copy_context().run, work) for _ in range(min(self.count, count) - 1)]
            copy_context().run(work)
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        return [results[number] for number in range(count)]

    def _executor(self) -> ThreadPoolExecutor:
        with self._lock:
            self._pool = self._pool or ThreadPoolExecutor(max(self.count - 1, 1), "svm_qp")
            return self._pool

    def _leave(self) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0 and self._pool is not None:
                self._pool.shutdown(wait=False)  # Ctrl-C must not wait for a helper.
                self._pool = None


cores = Cores()
