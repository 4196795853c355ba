"""Why somebody's numbers do not certify. Each cause is a repair, and is stated only if the repaired numbers certify."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq

from svm_qp.api import solve_as
from svm_qp.certificate import Assessment, Certificate, Space, assess, pieces_in, space_of
from svm_qp.errors import NotCertifiedError
from svm_qp.problem import BaseProblem, Problem, TubeProblem, TwoClassProblem
from svm_qp.solution import Solution
from svm_qp.solving.plan import Request
from svm_qp.support.arrays import Array
from svm_qp.support.report import Table, listed

MOST_LISTED, LEAST_SHARE = 5, 0.005  # rows, and the share of the gap that a listed one carries
NEGLIGIBLE_ALPHA = 1e-4  # of the largest
MOST_FACTOR = 1e12  # Another C is sought within this factor of the problem's.


@dataclass(frozen=True, repr=False, kw_only=True)
class Diagnosis(Certificate):
    """A certificate that also says what is wrong, if it does not hold."""

    gap_by_row: Array = field(compare=False)  # each row's part of the gap
    _given: "Numbers" = field(compare=False)
    _has_alpha: bool = field(compare=False)

    @cached_property
    def causes(self) -> tuple[str, ...]:
        """The likely ones. They are sought when first read, which without α takes some solves."""
        find = causes_with_alpha if self._has_alpha else causes_without_alpha
        with np.errstate(all="ignore"):
            return () if self.holds else tuple(find(self._given, self.tol))

    @property
    def worst_rows(self) -> Array:
        """The numbers of the few rows that carry most of the gap, the worst first. Empty if the certificate holds."""
        worst = np.argsort(-self.gap_by_row, kind="stable")[: 0 if self.holds else MOST_LISTED]
        return worst[self.gap_by_row[worst] > LEAST_SHARE * self._whole_gap]

    @property
    def _whole_gap(self) -> float:
        return max(self.gap, self.gap_by_row.sum()) if self.gap < math.inf else self.gap_by_row.sum()

    def _table(self) -> Table:
        table, notes = super()._table(), [f"Likely cause: {cause}" for cause in self.causes]
        if shares := [f"{row} ({self.gap_by_row[row] / self._whole_gap:.0%})" for row in self.worst_rows]:
            notes.append(f"The rows that carry most of the gap: {listed(shares)}.")
        return table._replace(notes=[*notes, *table.notes])


class Numbers(NamedTuple):
    """For a problem. What is None follows from the rest."""

    problem: BaseProblem
    beta: Array
    w: Array | None
    offsets: Array | None

    def assessed(self, tol: float, space: Space | None = None) -> Assessment:
        space = space or space_of(self.problem)
        pieces = pieces_in(self.problem, space)
        found = assess(pieces, space, self.beta, self.w, self.offsets, tol)
        if self.w is None and pieces.may_cost_nothing and not found.certificate.holds:  # α may give 0 but for rounding.
            at_zero = assess(pieces, space, self.beta, np.zeros(len(found.coefficients)), self.offsets, tol)
            return at_zero if at_zero.certificate.holds else found
        return found

    def hold(self, tol: float) -> bool:
        return self.assessed(tol).certificate.holds


def optimum_of(problem: BaseProblem, tol: float) -> Solution:
    """Any β gives a true bound, so the best will do where none is certified."""
    try:
        return solve_as(Request(form=None), problem, min(tol / 10, 1e-7), None, progress=False)
    except NotCertifiedError as error:
        return error.solution


def beta_of(solution: Solution) -> Array:
    return solution.problem._layout.beta(solution._answer.alpha)


def causes_with_alpha(given: Numbers, tol: float) -> list[str]:
    for cause, repaired in _repairs_of_alpha(given, tol):
        alone = repaired._replace(w=None, offsets=None)
        if alone.hold(tol) or (repaired.w is not None and repaired._replace(offsets=None).hold(tol)):
            return [cause] * bool(cause) + _causes_in_f(repaired, tol, "alpha is optimal, and " * (not cause))
    return []


def causes_without_alpha(given: Numbers, tol: float) -> list[str]:
    """`given` has the optimal β."""
    problem, w = given.problem, given.w
    assert w is not None
    if given._replace(offsets=None).hold(tol):
        return _causes_in_f(given, tol, "w is optimal, and ")
    if given._replace(w=-w, offsets=None).hold(tol):
        return _causes_in_f(given, tol, "")
    if isinstance(problem, Problem) and problem.intercept and not np.any(given.offsets):
        without = problem._changed(intercept=False)
        if Numbers(without, beta_of(optimum_of(without, tol)), w, None).hold(tol):
            return ["b is missing. This w is optimal for the problem with no intercept."]
    if (factor := _factor_by_norm(problem, float(np.linalg.norm(w)), tol)) is not None:
        for tried in (1 / 2, factor):
            other = _with_factor(problem, tried)
            repaired = given._replace(problem=other, beta=beta_of(optimum_of(other, tol)))
            if repaired._replace(offsets=None).hold(tol):
                return [_another_C(problem, tried), *_causes_in_f(repaired, tol, "")]
    return []


def _repairs_of_alpha(given: Numbers, tol: float) -> Iterator[tuple[str, Numbers]]:
    problem, beta = given.problem, given.beta
    yield "", given
    if isinstance(problem, TwoClassProblem):
        signed = given._replace(beta=problem.y * beta)
        yield "alpha is already signed by y, as scikit-learn's dual_coef_ is. Pass alpha * y.", signed
        yield (
            "alpha is signed by -y, as if the labels were swapped. Pass -alpha * y.",
            signed._replace(beta=-signed.beta),
        )
    if isinstance(problem, TubeProblem):
        layout, net = problem._layout, beta.reshape(problem.n, -1).sum(axis=1)
        swapped = given._replace(beta=layout.beta(layout.alpha(-net)))
        yield "alpha and alpha_star are swapped. alpha is for the rows above f.", swapped
    yield "alpha has the wrong sign, as a solver's multipliers can. Pass -alpha.", given._replace(beta=-beta)
    if not hasattr(problem, "C") and 0 < (scale := abs(beta).sum() / abs(problem._pieces().sums).sum()) < math.inf:
        cause = f"alpha is {scale:.6g} times too large, as on LIBSVM's scale. Divide it, b and rho by that."
        yield cause, Numbers(problem, beta / scale, None, None)
    if isinstance(problem, Problem) and problem.intercept:
        cause = "the balance sum(alpha y) = 0 is missing. These numbers are optimal for the problem with no intercept."
        yield cause, Numbers(problem._changed(intercept=False), beta, None, None)
        if problem.kernel.reads_rows:
            penalized = problem._changed(intercept=False, kernel=problem.kernel + 1)
            cause = "the balance sum(alpha y) = 0 is missing, and b is penalized as a weight on a column of ones is."
            yield cause, Numbers(penalized, beta, None, None)
    if not hasattr(problem, "C"):
        return
    for factor, cause in (
        (2, "the 1/2 is missing from the dual's quadratic term. Twice this alpha is optimal for twice this C."),
        (1 / 2, "the 1/2 is missing from the primal's |w|^2. Half this alpha is optimal for half this C."),
    ):
        yield cause, Numbers(_with_factor(problem, factor), factor * beta, None, None)
    if 1 / MOST_FACTOR < (factor := _factor_by_alpha(given, tol)) < MOST_FACTOR:
        yield _another_C(problem, factor), given._replace(problem=_with_factor(problem, factor))


def _causes_in_f(given: Numbers, tol: float, lead: str) -> list[str]:
    """Of the w and b that came with an optimal α."""
    w, offsets, problem = given.w, given.offsets, given.problem
    if given.hold(tol):
        return []
    if w is not None and not given._replace(offsets=None).hold(tol):
        if given._replace(w=-w, offsets=None if offsets is None else -offsets[::-1]).hold(tol):
            what = "w has" if offsets is None else "w and b have"
            return [f"{lead}{what} the wrong sign. The greater label is +1, and f is w.x + b."]
        if given._replace(w=-w, offsets=None).hold(tol):
            return [f"{lead}w has the wrong sign.", *_causes_in_f(given._replace(w=-w), tol, "")]
        cause = f"{lead}w is not sum({problem._formulas.beta} x)."
        return [cause, *_causes_in_f(given._replace(w=None), tol, "")]
    assert offsets is not None
    best = problem._named_offsets(given._replace(offsets=None).assessed(tol).offsets)
    right = listed([f"{name} should be {best[name]:.6g}" for name in problem._offset_names])
    is_negated = given._replace(offsets=-offsets[::-1]).hold(tol)
    return [f"{lead}{problem._offset_names[0]} has the wrong sign: {right}." if is_negated else f"{lead}{right}."]


def _with_factor(problem: Any, factor: float) -> BaseProblem:
    return problem.with_C(factor * problem.C)


def _another_C(problem: Any, factor: float) -> str:
    cause = f"these numbers are optimal for another C: {factor * problem.C:.6g}, and not {problem.C:g}."
    if math.isclose(factor, 1 / 2, rel_tol=1e-3):
        return f"{cause} That is so if the 1/2 is missing from |w|^2."
    if math.isclose(factor * problem.weights.sum(), 1, rel_tol=1e-3):
        return f"{cause} That is so if the losses are averaged, and not summed."
    return cause


def _factor_by_alpha(given: Numbers, tol: float) -> float:
    """On C: the one that puts the largest α at its cap, or under a square makes α = 2Cξ."""
    pieces, beta = given.problem._pieces(), given.beta
    if pieces.stiffness is not None:
        free = abs(beta) > NEGLIGIBLE_ALPHA * abs(beta).max()  # On these, the residual is b plus the give.
        residual = pieces.target - given._replace(offsets=np.zeros(len(pieces.sums))).assessed(tol).scores
        system = np.column_stack([pieces.give(beta), pieces.membership()])[free]
        return float(1 / np.linalg.lstsq(system, residual[free])[0][0]) if free.any() else 0.0
    caps = np.where(beta > 0, pieces.high, pieces.low)
    return float(np.divide(beta, caps, out=np.zeros(len(beta)), where=caps != 0).max())


def _factor_by_norm(problem: Any, norm: float, tol: float) -> float | None:
    """On C: the one whose optimal w has this length, which only grows with C."""
    if not (hasattr(problem, "C") and math.inf > problem.C and norm > 0):
        return None

    def excess(exponent: float) -> float:
        return optimum_of(_with_factor(problem, math.exp(exponent)), tol).w_norm / norm - 1

    near, at_near = 0.0, excess(0.0)
    stride = -math.copysign(math.log(10), at_near)
    while abs(near) < math.log(MOST_FACTOR):
        if (at_far := excess(near + stride)) * at_near <= 0:
            return math.exp(brentq(excess, near, near + stride, xtol=tol / 10))
        if math.isclose(at_far, at_near, abs_tol=1e-9) and stride > 0:  # C no longer matters.
            break
        near, at_near = near + stride, at_far
    return None


def gap_by_row(given: Numbers, found: Assessment) -> Array:
    """What each row's loss exceeds its α's share of it by. The rest of the gap is ½‖w − Σβφ‖², and α's repair."""
    pieces = given.problem._pieces()
    beta, residual = pieces.clip(given.beta), pieces.target - found.scores
    if pieces.stiffness is None:
        boxes = pieces.capped(np.where(pieces.is_finite, np.inf, abs(beta).sum() or 1))
        gaps = (np.where(residual > 0, boxes.high, boxes.low) - beta) * residual
    else:
        gaps = pieces.stiffness * np.maximum(pieces.side * residual, 0) ** 2 / 2 - beta * (
            residual - pieces.give(beta) / 2
        )
    gaps = np.nan_to_num(gaps + abs((given.beta - beta) * pieces.target))
    return gaps.reshape(given.problem.n, -1).sum(axis=1)


def diagnosed(given: Numbers, tol: float, has_alpha: bool) -> Diagnosis:
    found = given.assessed(tol)
    return Diagnosis(**vars(found.certificate), gap_by_row=gap_by_row(given, found), _given=given, _has_alpha=has_alpha)
