"""One thread pool, as large as the BLAS thread limit that threadpoolctl or joblib has set."""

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


class Cores:
    """While entered, BLAS runs on one thread and `map` runs on the threads that BLAS would have used.

    The BLAS limit belongs to the process, so nested and concurrent users share one entry and one pool.
    """

    def __init__(self) -> None:
        self.count = 1
        self._users = 0
        self._lock = threading.Lock()
        self._exit = ExitStack()
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> "Cores":
        with self._lock:
            if self._users == 0:
                libraries = _blas().lib_controllers
                limits = [library.num_threads for library in libraries]
                self.count = min(limits, default=1)
                for library, limit in zip(libraries, limits, strict=True):
                    library.set_num_threads(1)
                    self._exit.callback(library.set_num_threads, limit)
            self._users += 1
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._pool = None
                self._exit.close()

    @contextmanager
    def lent_to_blas(self) -> Iterator[None]:
        """Hand the threads back to BLAS, for one large factorization."""
        with self, _blas().limit(limits=self.count if self._users == 1 else 1):
            yield

    def map(self, task: Callable[[int], T], count: int) -> list[T]:
        """[task(0), ..., task(count − 1)]. The caller works too, so Ctrl-C is heard between tasks."""
        if count == 1 or _in_a_task.get():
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

        with self:
            helpers = [self._executor().submit(copy_context().run, work) for _ in range(min(self.count, count) - 1)]
            copy_context().run(work)
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        return [results[number] for number in range(count)]

    def _executor(self) -> ThreadPoolExecutor:
        with self._lock:
            if self._pool is None:
                self._pool = ThreadPoolExecutor(self.count - 1, "svm_qp")
                self._exit.callback(self._pool.shutdown, wait=False)  # Ctrl-C must not wait for a helper.
            return self._pool


cores = Cores()
