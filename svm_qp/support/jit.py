"""How inner loops are compiled. Importing this file loads Numba."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any

from numba import njit

from svm_qp.support.background import in_background


def compiled(fastmath: set[str]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator for loops that Python calls. They fill arrays and return none: Numba runs Python code to
    return an array, and a Ctrl-C that lands there comes out as a SystemError."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        loop, seen = njit(nogil=True, fastmath=fastmath, error_model="numpy")(function), set()
        with suppress(RuntimeError):  # With no folder to write to, each process compiles for itself.
            loop.enable_caching()

        @wraps(function)
        def call(*arguments: Any) -> Any:
            precision = getattr(arguments[0], "dtype", None)  # Each is compiled for separately.
            if precision in seen:
                return loop(*arguments)
            result = in_background(partial(loop, *arguments))  # The compiler would swallow a Ctrl-C.
            seen.add(precision)
            return result

        return call

    return decorate
