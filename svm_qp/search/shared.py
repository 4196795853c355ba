"""What the trials with one kernel share: the test of its convexity, and its Gram matrix if that fits."""

import threading
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from svm_qp.certificate import KernelSpace, Space, space_of
from svm_qp.certificate.choose_space import kernel_space_of, prefers_monomials
from svm_qp.estimator.parts import Parts
from svm_qp.kernels import Kernel
from svm_qp.kernels.gram import FAST
from svm_qp.problem import BaseProblem


class SharedKernel:
    """With more than two classes, each pair has its own rows, so only the values of C share their work."""

    def __init__(self, kernel: Kernel, most_bytes: float):
        self.kernel, self._most_bytes, self._lock = kernel, most_bytes, threading.Lock()
        self._problem: Any = None
        self._space: KernelSpace | None = None

    def problem(self, parts: Parts, number: int) -> tuple[Any, Callable[[BaseProblem], Space]]:
        """One of a trial's problems, and how to get its space."""
        if parts.places > 1:
            return parts.problem(number), SharedKernel(self.kernel, self._most_bytes)._space_for
        with self._lock:
            if self._problem is None:  # Every row will have weight in some trial.
                self._problem = replace(parts, weights=np.ones(len(parts.weights))).problem(0)
        return self._problem._changed(weights=parts.weights), self._space_for

    def _space_for(self, problem: BaseProblem) -> Space:
        if problem.is_linear or prefers_monomials(problem):
            return space_of(problem, FAST)
        with self._lock:
            if self._space is None:
                self._space = kernel_space_of(problem, FAST)
                self._space.store(self._most_bytes)
        return copy(self._space)  # which keeps its own cache of scores
