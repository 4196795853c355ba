"""A time limit."""

import math
import time


class Clock:
    def __init__(self, max_time: float = math.inf):
        self.max_time, self._start = max_time, time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    @property
    def seconds_left(self) -> float:
        return self.max_time - self.elapsed

    @property
    def expired(self) -> bool:
        return self.seconds_left <= 0
