"""Solve and certify a classifier's small pairs together, since alone each would spend most of its time in Python."""

from collections.abc import Iterator
from contextlib import nullcontext
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np

from svm_qp.certificate import Certificate
from svm_qp.certificate.stack import certify_stack
from svm_qp.estimator.parts import Options, Parts, pairs_of, place_of_pair
from svm_qp.kernels.gram import SMALL, arithmetic_for
from svm_qp.methods.stack import solve_stack
from svm_qp.problem import Problem, inputs
from svm_qp.problem.stack import Stack, StackedPieces
from svm_qp.support.arrays import EPS, Array, take
from svm_qp.support.repeats import Repeats
from svm_qp.support.threads import cores

MOST_ROWS, MOST_CLASSES = 1024, 16  # in a set of classes. A stack has the pairs within one set, or between two.
SHORTEST_BOX, LONGEST_BOX = 1e-50, 1e5  # times k(x, x). Beyond these, products underflow or SMO is slow.
WORTH_A_TRY = 5000  # Its steps grow with that box times a pair's rows, and the gain with the number of pairs.
SAME_SCORES = 1e-10  # If β gives a pair's scores this closely, its w need not be kept.


class Stacked(NamedTuple):
    """A line or an entry for each pair."""

    numbers: Array
    rows: Array  # ascending, and then padded with any
    signs: Array  # y, or 0 for the padding
    beta: Array
    b: Array
    certificates: Certificate
    is_certified: Array


def solved_stacks(parts: Parts, options: Options) -> Iterator[Stacked]:
    """Any pair that these leave uncertified is to be solved alone."""
    fields, kernel = parts.fields, parts.kernel
    is_textbook = parts.kind is Problem and fields["loss"] == "hinge" and fields["intercept"] and fields["C"] < np.inf
    if not (is_textbook and parts.terms is None and options.solver == "auto" and kernel.always_valid):
        return
    inputs.start_clock(options.max_time)  # only to check it
    sizes = np.bincount(np.asarray(parts.y))[parts.present]
    small = np.flatnonzero(sizes <= SMALL - sizes.min())
    if len(small) < 2:
        return
    per_set = min(MOST_ROWS // int(sizes[small].max()), MOST_CLASSES)
    sets, parts = [small[start : start + per_set] for start in range(0, len(small), per_set)], parts.narrowed()
    if len(sets) == 2:
        sets = [small]
    with cores.held() if len(parts.weights) > SMALL else nullcontext():
        for one, other in combinations_with_replacement(sets, 2):
            pairs = pairs_of(one) if one is other else np.array(list(product(one.tolist(), other.tolist())))
            if len(pairs) and (stacked := _solved(parts, pairs, options.tol)) is not None:
                yield stacked


@np.errstate(all="ignore")  # A pair that overflows fails to certify.
def _solved(parts: Parts, pairs: Array, tol: float) -> Stacked | None:
    """The pairs are of places among the classes that have weight."""
    classes, codes = parts.present[pairs], np.asarray(parts.y)
    is_member = np.zeros(parts.class_count, bool)
    is_member[classes] = True
    used = np.flatnonzero(is_member[codes])
    X, codes, everyone = take(parts.X, used), codes[used], np.arange(len(used))
    penalties = inputs.times_weights(parts.fields["C"], parts.weights[used], "Use C=float('inf') for the hard margin.")
    gram = parts.kernel.gram(X, X, arithmetic_for(len(used))).with_level()
    longest, pair_rows = gram.size.max() ** 2, 2 * len(used) / np.count_nonzero(is_member)
    if not SHORTEST_BOX < penalties.max() * longest < min(LONGEST_BOX, WORTH_A_TRY * len(pairs) / pair_rows):
        return None
    gram.extend(K := np.empty((len(used), len(used))), everyone, 0)

    is_in_pair = (codes == classes[:, :1]) | (codes == classes[:, 1:])
    counts = is_in_pair.sum(axis=1, keepdims=True)
    is_real = np.arange(counts.max()) < counts
    rows = np.zeros(is_real.shape, np.intp)
    rows[is_real] = is_in_pair.nonzero()[1]
    signs = np.where(codes[rows] == classes[:, 1:], 1.0, -1.0) * is_real
    bounds = signs * penalties[rows]
    pieces = StackedPieces.one_sided(signs, bounds, [0])
    beta, b, is_solved = solve_stack(stack := Stack(pieces, rows, K))
    if (repeats := Repeats.of_rows(X)).exist:
        _share_among_repeats(beta, bounds, repeats.which[rows], np.bincount(repeats.which))

    certificates = certify_stack(stack, gram, beta, b, tol)
    is_certified = is_solved & (certificates.gap / certificates.primal <= tol)
    if parts.kernel.power_series():
        is_certified &= EPS * abs(beta).sum(axis=1) * longest <= SAME_SCORES
    numbers = place_of_pair(pairs[:, 0], pairs[:, 1], len(parts.present))
    return Stacked(numbers, used[rows], signs, beta, b, certificates, is_certified)


def _share_among_repeats(beta: Array, bounds: Array, identities: Array, copies: Array) -> None:
    """In proportion to their boxes, as a solve of one problem does."""
    places = ((copies[identities] > 1) & (bounds != 0)).nonzero()
    keys = 2 * (places[0] * len(copies) + identities[places]) + (bounds[places] > 0)
    which = np.searchsorted(np.sort(keys), keys)
    beta[places] = bounds[places] * (
        np.bincount(which, beta[places])[which] / np.bincount(which, bounds[places])[which]
    )
