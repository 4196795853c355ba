"""A loop that Python runs itself, until the process has spent long enough in it to make Numba worth loading."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

COLD_STEPS = 30_000  # They take about as long as loading Numba does.
CALL = 7000  # Each call counts as so many more, since a process that has come back a few times will come often.
UNLIMITED = 2**62


def compiled_when_hot(function: Callable[..., int]) -> Callable[..., None]:
    """The function takes the most steps that it may make as its last argument, and returns how many it made. Called
    again, it must go on where it stopped. Without sums or fused operations, both ways give the same bits."""
    steps_left = COLD_STEPS

    @cache
    def hot() -> Callable[..., int]:
        from svm_qp.support.jit import compiled

        return compiled(fastmath=set())(function)

    @wraps(function)
    def call(*arguments: Any) -> None:
        nonlocal steps_left
        if (most := steps_left) > 0:
            steps = function(*arguments, most)
            steps_left -= CALL + steps
            if steps < most:
                return
        hot()(*arguments, UNLIMITED)

    return call
