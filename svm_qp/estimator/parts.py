"""The problems of one fit, made and solved a few at a time: one for each pair of classes, or else just one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from svm_qp.api import solve_as
from svm_qp.certificate import assess
from svm_qp.estimator.terms import UsersTerms
from svm_qp.kernels import Kernel
from svm_qp.kernels.gram import FAST
from svm_qp.problem import BaseProblem
from svm_qp.solution import Solution
from svm_qp.solving.incumbent import Candidate
from svm_qp.solving.outcome import best_solution
from svm_qp.solving.plan import Request
from svm_qp.solving.state import State
from svm_qp.solving.steps import SMO
from svm_qp.support.arrays import Array, Matrix, take
from svm_qp.support.clock import Clock
from svm_qp.support.columns import NARROW_ENOUGH, on_columns, used_columns
from svm_qp.support.threads import cores

SIDE_BY_SIDE = range(501, 8000)  # Pairs of this many rows fill the cores better at once than one after another.
BATCH = 32  # pairs for each core that are held at a time


class Options(NamedTuple):
    solver: str
    tol: float
    max_time: float | None
    progress: bool

    def solve(self, problem: BaseProblem) -> Solution:
        request = Request(None if self.solver == "auto" else "dual", self.solver)
        return solve_as(request, problem, self.tol, self.max_time, self.progress, FAST)

    def confirm(self, problem: BaseProblem, beta: Array, b: float) -> Solution:
        """The solution that has this β and b, which SMO found."""
        state = State.of(problem, self.tol, Clock(), False)
        state.route.add(SMO, "on the dual")
        with state.working():
            best, given = (assess(state.pieces, state.space, beta, None, at, self.tol) for at in (None, np.array([b])))
            state.incumbent.keep(Candidate(beta, given._replace(offset_range=best.offset_range), SMO))
        return best_solution(state)


@dataclass(frozen=True)
class Parts:
    kind: Any  # of problem
    fields: dict[str, Any]  # its parameters, and the names of the rows and columns
    X: Matrix
    y: Array | None  # with `classes`, each row's place in them
    weights: Array
    kernel: Kernel
    classes: Array | None = None
    terms: UsersTerms | None = None

    @cached_property
    def present(self) -> Array:
        """The numbers of the classes that have weight."""
        return np.int32([0, 1] if self.classes is None else np.flatnonzero(np.bincount(self.y, self.weights)))  # type: ignore[arg-type, return-value]

    @cached_property
    def pairs(self) -> Array:
        """The numbers of each part's two classes."""
        return pairs_of(self.present)

    @property
    def class_count(self) -> int:
        """A single function is laid out as that of two classes."""
        return 2 if self.classes is None else len(self.classes)

    @property
    def places(self) -> int:
        return self.class_count * (self.class_count - 1) // 2

    def place(self, number: int) -> int:
        """A part's place among all pairs of classes."""
        first, second = self.pairs[number].tolist()
        return place_of_pair(first, second, self.class_count)

    def rows(self, number: int) -> Array:
        if self.class_count == 2:
            return np.arange(len(self.weights))
        return np.flatnonzero((self.y == self.pairs[number, 0]) | (self.y == self.pairs[number, 1]))

    def on_rows(self, rows: Array) -> Self:
        if len(rows) == len(self.weights):
            return self
        X, fields = take(self.X, rows) if self.kernel.reads_rows else self.X[rows][:, rows], dict(self.fields)
        fields["index"] = rows if fields["index"] is None else fields["index"][rows]
        fields["columns"] = fields["columns"] if self.kernel.reads_rows else None
        y, terms = None if self.y is None else self.y[rows], self.terms and self.terms.on_rows(rows)
        return replace(self, fields=fields, X=X, y=y, weights=self.weights[rows], terms=terms)

    def problem(self, number: int) -> BaseProblem:
        own = self.on_rows(self.rows(number))
        X, y, weights, fields = own.X, own.y, own.weights, dict(own.fields)
        if self.classes is not None:
            fields["classes"], y = self.classes[self.pairs[number]], np.where(y == self.pairs[number, 1], 1.0, -1.0)
        return self.kind._checked(X=X, weights=weights, kernel=self.kernel, **fields, **({} if y is None else {"y": y}))

    def solve(self, number: int, options: Options) -> Solution:
        if self.terms is None:
            return options.solve(self.problem(number))
        return self.terms.on_rows(self.rows(number)).solve(self.problem(number), *options)

    @cached_property
    def columns(self) -> Array | None:
        """Those that the solves need, if that is far from all."""
        return used_columns(self.X) if self.kernel.always_valid and self.terms is None else None

    def narrowed(self) -> Self:
        return self if self.columns is None else replace(self, X=on_columns(self.X, self.columns, NARROW_ENOUGH))


def pairs_of(classes: Array) -> Array:
    """Every pair, in LIBSVM's order."""
    if len(classes) == 2:
        return classes[None]
    places, pairs = np.arange(len(classes)), np.empty((len(classes), len(classes), 2), classes.dtype)
    pairs[..., 0], pairs[..., 1] = classes[:, None], classes
    return pairs[places[:, None] < places]


def place_of_pair(first: Any, second: Any, class_count: int) -> Any:
    return first * (2 * class_count - first - 3) // 2 + second - 1


def solved_parts(parts: Parts, options: Options, numbers: Array, n_jobs: int | None) -> Iterator[Solution]:
    """In order, on the narrowed rows. They are solved here, or through joblib."""
    parts, count = parts.narrowed(), len(numbers)
    jobs = min(effective_n_jobs(n_jobs), count) if count > 1 else 1
    if jobs == 1:
        return _solved_here(parts, options, numbers.tolist())
    tasks = (delayed(_solved_there)(parts, options, some.tolist()) for some in np.array_split(numbers, jobs))
    return chain.from_iterable(Parallel(n_jobs, max_nbytes=None)(tasks))


def _solved_there(parts: Parts, options: Options, numbers: Any) -> list[Solution]:
    """Without their problems, which would send the rows back many times over."""
    return [replace(solution, problem=None) for solution in _solved_here(parts, options, numbers)]


def _solved_here(parts: Parts, options: Options, numbers: Any) -> Iterator[Solution]:
    with cores.held():
        is_middling = 2 * len(parts.weights) // parts.class_count in SIDE_BY_SIDE
        needs_no_cvxpy = options.solver == "auto" and parts.terms is None  # which is not safe on threads
        size = BATCH * cores.count if needs_no_cvxpy and is_middling and len(numbers) >= 4 * cores.count else 1
        for start in range(0, len(numbers), size):
            batch = numbers[start : start + size]
            yield from cores.map(lambda i, batch=batch: parts.solve(batch[i], options), len(batch))  # type: ignore[misc]
