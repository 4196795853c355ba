"""Progress bars. They appear only on a long job, in a terminal or notebook, and leave nothing behind."""

import math
import threading
from typing import Any, NamedTuple, TypeAlias

from svm_qp.support.clock import Clock

QUIET_SECONDS = 2.0  # A bar would only flicker on a shorter job.


class Bar:
    def __init__(self, total: float, clock: Clock, is_wanted: bool):
        self._total, self._clock, self._is_wanted = total, clock, is_wanted
        self._tqdm: Any = None
        self._done, self._lock = 0.0, threading.RLock()

    @property
    def is_due(self) -> bool:
        return self._is_wanted and self._clock.elapsed > QUIET_SECONDS

    def draw(self, done: float, text: str) -> None:
        self._done = done
        if not self.is_due:
            return
        if self._tqdm is None:
            from tqdm.auto import tqdm

            self._tqdm = tqdm(
                desc=text, total=self._total, disable=None, leave=False, bar_format="{desc} |{bar}| {elapsed}"
            )
        self._tqdm.set_description_str(text, refresh=False)
        self._tqdm.update(done - self._tqdm.n)

    def advance(self, amount: int, noun: str) -> None:
        """Count finished work, from any thread."""
        with self._lock:
            self.draw(self._done + amount, f"{self._done + amount:,.0f} of {self._total:,} {noun}")

    def close(self) -> None:
        if self._tqdm is not None:
            self._tqdm.n = self._total  # A notebook keeps an unfinished bar, in red.
            self._tqdm.close()
            self._tqdm = None


class Stage(NamedTuple):
    """One solve's part of a longer job's bar."""

    bar: Bar
    number: int
    name: str


Progress: TypeAlias = bool | Stage


class ProgressBar:
    """Shows how many of the digits that a solve needs it has reached."""

    def __init__(self, tol: float, clock: Clock, progress: Progress):
        self._tol, self._stage = tol, progress if isinstance(progress, Stage) else None
        self._bar = self._stage.bar if self._stage else Bar(1, clock, bool(progress))

    @property
    def is_due(self) -> bool:
        return self._bar.is_due

    def show(self, step: str, gap: float) -> None:
        if self.is_due:
            share = min(1, math.log(max(gap, 1e-300)) / math.log(self._tol)) if gap < 1 else 0
            before, name = (self._stage.number, f"{self._stage.name}, ") if self._stage else (0, "")
            self._bar.draw(before + share, f"{name}{step}: gap {gap:.1e}, aiming at {self._tol:g}")

    def close(self) -> None:
        if self._stage is None:
            self._bar.close()
