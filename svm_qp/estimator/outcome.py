"""What a fit keeps of its solutions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from svm_qp.estimator.functions import Collector
from svm_qp.estimator.parts import Options, Parts, place_of_pair
from svm_qp.estimator.solutions import Solutions
from svm_qp.estimator.stacks import Stacked
from svm_qp.solution import Solution


class Outcome:
    """Takes the solutions of the parts as they come. `scale` gives LIBSVM's f over the textbook's."""

    def __init__(self, parts: Parts, options: Options, scale: Callable[[Solution], float], keeps: bool = True):
        self.parts, self._scale = parts, scale
        self.collector, self.solutions = Collector(parts), Solutions(parts, options, keeps)
        self.stages = np.zeros(parts.places, np.int32)

    def add(self, number: int, solution: Solution) -> None:
        self.collector.add(number, solution, self._scale(solution))
        self._record(number, solution)

    def add_stack(self, stacked: Stacked) -> None:
        self.collector.add_stack(stacked)
        self.solutions.add_stack(stacked)
        first, second = self.parts.pairs[stacked.numbers].T
        self.stages[place_of_pair(first, second, self.parts.class_count)] = 1

    def add_chunked(self, number: int, solution: Any) -> None:
        """Of a problem on Dask, whose support vectors are too many to keep."""
        self.collector.add_plane(number, solution.w, solution.b)
        self._record(number, solution)

    def _record(self, number: int, solution: Solution) -> None:
        self.solutions.add(number, solution)
        self.stages[self.parts.place(number)] = len(solution.route.split(", "))
