"""Wait for native code from outside, since it hears neither Ctrl-C nor a deadline, or garbles them."""

import atexit
import math
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

T = TypeVar("T")

POLL_SECONDS = 0.1  # On Windows, Ctrl-C does not end a wait.


def in_background(task: Callable[[], T], seconds: float = math.inf, ends_soon: bool = True) -> T:
    """The task's result, or TimeoutError. If the wait is cut short, the task runs on.

    Native code that returns into a closing interpreter can abort it, so the exit waits for a task that `ends_soon`.
    """
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(task())
        except BaseException as error:
            outcome.set_exception(error)

    thread, deadline = Thread(target=work, daemon=True), time.monotonic() + seconds
    try:
        thread.start()
        while time.monotonic() < deadline and not outcome.done():
            wait([outcome], POLL_SECONDS)
        return outcome.result(timeout=0)
    finally:
        if ends_soon and thread.is_alive() and not outcome.done():
            atexit.register(thread.join)
