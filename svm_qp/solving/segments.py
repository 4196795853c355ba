"""The optimum for every C in a range, as straight segments.

C scales all boxes and sums, so a homotopy follows it. It goes a leg at a time, each on a new factor. The middle of each
segment is checked, and tells which side of its target every piece is on there.
"""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from svm_qp.certificate import Space, pieces_in, space_of
from svm_qp.errors import NotCertifiedError
from svm_qp.kernels.gram import FAST
from svm_qp.problem.pieces import Pieces
from svm_qp.solution import Solution
from svm_qp.solving.following import at_the_optimum, beta_of, measured, merged_pieces, semidefinite_gram, solve_from
from svm_qp.support.arrays import EPS, Array
from svm_qp.support.clock import Clock
from svm_qp.support.report import rounded_down

LEG_RATIO, LEG_PIVOTS = 4, 200  # A leg ends at this many times its first C, or after this many pivots.
MOST_RETRIES = 3  # of a leg that gets nowhere, each with four times the pivots
SAME_C = 1e-10  # Events within this share of C are ties.
MOST_GROWTH = 1000  # of the rounding, within a leg
NOISE = 30  # A residual within this many times the rounding of the free ones is 0.


class Vertex(NamedTuple):
    """β over C, without the many entries that are at a bound."""

    C: float
    at_cap: Array  # +1 at the top of the box, −1 at the bottom
    free: Array
    values: Array

    @classmethod
    def of(cls, C: float, beta: Array, pieces: Pieces) -> Self:
        free = np.flatnonzero(is_free := pieces.is_free(beta)).astype(np.int32)
        return cls(C, (np.sign(beta) * ~is_free).astype(np.int8), free, beta[free] / C)

    def per_C(self, pieces: Pieces) -> Array:
        beta = np.where(self.at_cap > 0, pieces.high, pieces.low * (self.at_cap < 0))
        beta[self.free] = self.values
        return beta


class Segments:
    def __init__(self, problem: Any, tol: float):
        self.problem, self.tol = problem, tol
        self.merged = merged_pieces(pieces_in(problem.with_C(1.0), self.space), self.space)
        self._segments: list[tuple[Vertex, Vertex]] = []

    @cached_property
    def space(self) -> Space:
        return space_of(self.problem, FAST)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "space"}

    def follow(self, C_min: float, C_max: float, clock: Clock) -> Iterator[tuple[float, Array]]:
        """Each segment's first C, and the signs of the problem's pieces' residuals along it."""
        per_C, first = self.merged.pieces, solve_from(None, self.problem.with_C(C_min), self.space, self.tol, clock)
        K = semidefinite_gram(self.space, self.space.place[self.merged.kept], 2, "The exact path")
        C, beta, is_basic, retries = C_min, self.merged.collapse(beta_of(first)), None, 0
        while C_max > C * (1 + SAME_C):
            homotopy = at_the_optimum(per_C.scaled(C), K, beta, is_basic)
            if homotopy is None or retries > MOST_RETRIES or clock.expired:
                self._give_up(C, clock)
            aim = C_max if C_max < (LEG_RATIO + 1) * C else LEG_RATIO * C
            leg = homotopy.follow(per_C.scaled(aim), LEG_PIVOTS * 4**retries, traced=True)
            Cs = [C, *np.where(leg.trace[:, -1] == 1, aim, C + leg.trace[:, -1] * (aim - C)).tolist()]
            betas, beta, is_basic, reached = [homotopy.beta, *leg.trace[:, :-1]], leg.beta, leg.is_basic, Cs[-1]
            vertices = []
            for place, own_C in enumerate(Cs):
                betas[place] = homotopy.tidied(pieces := per_C.scaled(own_C), betas[place])
                vertices.append(Vertex.of(own_C, betas[place], pieces))
            for place, signs in self._checked(vertices, K):
                if signs is None:  # Rounding has built up, so a new factor goes on from here.
                    beta, is_basic, reached = betas[place], None, Cs[place]
                    break
                self._segments.append((vertices[place], vertices[place + 1]))
                yield Cs[place], self.merged.copied(signs)
            C, retries = reached, 0 if reached > C * (1 + SAME_C) else retries + 1

    def beta(self, C: float) -> Array:
        """Of the problem's own pieces."""
        place = bisect_right(self._segments, C, key=lambda segment: segment[0].C)
        return C * self.merged.expand(self._between(*self._segments[max(place - 1, 0)], C))

    def solution(self, C: float) -> Solution:
        return solve_from(self.beta(C), self.problem.with_C(C), self.space, self.tol, Clock())

    def _between(self, start: Vertex, end: Vertex, C: float) -> Array:
        """β over C. That is linear in 1/C, and an entry that is at a bound at both ends stays exactly there."""
        first, last = start.per_C(self.merged.pieces), end.per_C(self.merged.pieces)
        share = (C - start.C) / (end.C - start.C) * end.C / C
        return last if share >= 1 else self.merged.pieces.clip(first + share * (last - first))

    def _checked(self, vertices: list[Vertex], K: Array) -> Iterator[tuple[int, Array | None]]:
        """For each step that has a length, its place, and the signs at its middle if that is optimal."""
        steps = {place: ends for place, ends in enumerate(pairwise(vertices)) if ends[1].C > ends[0].C * (1 + SAME_C)}
        Cs = [(start.C + end.C) / 2 for start, end in steps.values()]
        betas = np.reshape(
            [C * self._between(*ends, C) for C, ends in zip(Cs, steps.values(), strict=True)], (-1, len(K))
        )
        longest, allowed = K.diagonal().max(), 0.0
        for place, C, beta, scores in zip(steps, Cs, betas, betas @ K, strict=True):
            pieces = self.merged.pieces.scaled(C)
            _, residual, violation, is_optimal = measured(pieces, beta, scores, self.tol)
            noise = max(violation * pieces.unit, EPS * (pieces.unit + abs(beta).sum() * longest))
            allowed = allowed or MOST_GROWTH * noise
            signs = np.sign(residual) * (abs(residual) > NOISE * noise)
            yield place, signs if is_optimal and noise <= allowed else None

    def _give_up(self, C: float, clock: Clock) -> NoReturn:
        if clock.expired:
            raise NotCertifiedError(f"The exact path reached C = {C:.6g} in max_time={clock.max_time:g} s. Raise that.")
        raise NotCertifiedError(
            f"The exact path cannot be followed beyond C = {rounded_down(C)}: rounding hides which row moves next. "
            "Use smaller values of C, or scale the columns. path(problem, Cs) solves at any C, without the breakpoints."
        )
