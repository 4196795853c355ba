"""A progress bar that shows how many of the digits that a solve needs it has reached."""

import math
from typing import Any

from svm_qp.support.clock import Clock

QUIET_SECONDS = 2.0  # A bar would only flicker on a shorter solve.


class ProgressBar:
    def __init__(self, tol: float, clock: Clock, is_wanted: bool):
        self._tol, self._clock, self._is_wanted = tol, clock, is_wanted
        self._bar: Any = None

    @property
    def is_due(self) -> bool:
        return self._is_wanted and self._clock.elapsed > QUIET_SECONDS

    def show(self, step: str, gap: float) -> None:
        if not self.is_due:
            return
        digits = -math.log10(self._tol)
        if self._bar is None:
            from tqdm.auto import tqdm

            self._bar = tqdm(total=digits, disable=None, leave=False, bar_format="{desc} |{bar}| {elapsed}")
        self._bar.n = min(digits, -math.log10(max(gap, 1e-300))) if gap < 1 else 0
        self._bar.set_description_str(f"{step}: gap {gap:.1e}, aiming at {self._tol:g}")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
