"""The best offsets b for a given w."""

from typing import Any

import numpy as np
from scipy.optimize import brentq

from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import EPS, Array

SORTED_WHOLE, SAMPLE = 20_000, 4000  # pieces
SPREAD = 200  # places in the sorted sample, to each side of its own minimum
MARGIN = 1 + 1e-9  # by which a slope must differ from 0, so that rounding cannot hide a range


def best_offsets(pieces: Pieces, kinks: Array) -> tuple[Array, Array]:
    """For each group, the ends of the range of b that costs least. At b = kinksⱼ, piece j has a residual of 0."""
    ranges = np.empty((2, len(pieces.sums)), kinks.dtype)
    for group, total in enumerate(pieces.sums):
        members = pieces.members(group)
        boxes = pieces.low[members], pieces.high[members]
        if pieces.stiffness is None:
            ranges[:, group] = _best_range(kinks[members], *boxes, total)
        else:
            ranges[:, group] = _best_under_squares(kinks[members], *boxes, total, pieces.stiffness[members])
    return ranges[0], ranges[1]


def best_offsets_around(pieces: Pieces, kinks: Array, middle: float) -> Array:
    """The best two offsets, middle + d and middle − d, for two groups. The second is mirrored, to make d one offset."""
    is_first = pieces.group == 0
    low, high = np.where(is_first, [pieces.low, pieces.high], [-pieces.high, -pieces.low])
    ends = _best_range(np.where(is_first, kinks - middle, middle - kinks), low, high, pieces.sums[0] - pieces.sums[1])
    return middle + np.mean(ends) * np.array([1, -1])


def sparing(pieces: Pieces, kinks: Array, beta: Array, low: Array, high: Array) -> Array:
    """The best offsets, moved just so far that a piece has a loss only if its β is at its far bound.

    Each group's boxes must all lie on the side of its sum.
    """
    offsets, is_spared = (low + high) / 2, abs(beta) < pieces.span
    for group, sign in enumerate(np.sign(pieces.sums)):
        offsets[group] = sign * (sign * kinks[is_spared & (pieces.group == group)]).max(initial=sign * offsets[group])
    return offsets


def _best_under_squares(kinks: Array, low: Array, high: Array, total: float, stiffness: Array) -> float:
    """The b at which the losses' slopes add up to the sum. They fall as b rises."""
    kinks = kinks.astype(np.float64, copy=False)
    beyond = 2 * abs(total) / stiffness[stiffness > 0].min()  # Any one piece could make up the sum from there.
    least, most = kinks.min() - beyond, kinks.max() + beyond
    if not 0 < most - least < np.inf:
        return least

    def excess(b: float) -> float:
        return stiffness @ np.minimum(np.maximum(kinks - b, low), high) - total  # The bounds are 0 or infinite.

    if not excess(least) > 0 > excess(most):  # A class is too light for the sum, or the rounding hides it.
        return least if excess(least) <= 0 else most
    return brentq(excess, least, most, xtol=EPS**2 * (most - least), disp=False)


def _best_range(kinks: Array, low: Array, high: Array, total: float) -> tuple[float, float]:
    """Infinite boxes confine b. Where they leave no room, the two ends cross."""
    span = high - low
    is_ordinary = (span > 0) & (span < np.inf)
    if is_ordinary.all():
        return _weighted_quantile(kinks, low, high, total)
    least, most = kinks[high == np.inf].max(initial=-np.inf), kinks[low == -np.inf].min(initial=np.inf)
    if least > most or not is_ordinary.any():
        return (least, most) if total == 0 or least > most else (least, least) if total > 0 else (most, most)
    first, last = _weighted_quantile(
        np.concatenate([[least], np.clip(kinks[is_ordinary], least, most), [most]]),
        np.pad(low[is_ordinary], 1),
        np.pad(high[is_ordinary], 1),
        total,
    )
    finite = kinks[span > 0]
    return max(first, finite.min()), min(last, finite.max())


def _weighted_quantile(kinks: Array, low: Array, high: Array, total: float) -> tuple[float, float]:
    """The cost is piecewise linear in b, with the slope total − Σ high above b − Σ low below b. A slope of zero
    makes the minimum a range."""
    kinks, low, high, rising, falling = _middle_part(kinks, low, high, max(total, 0), max(-total, 0))
    order = np.argsort(kinks.astype(np.float64, copy=False))
    # Summed from both ends, so that heavy pieces that cost nothing do not round the light ones away.
    rising = rising - np.cumsum(low[order])
    falling = falling + np.append(np.cumsum(high[order][:0:-1])[::-1], 0)
    rounding = 8 * EPS * np.sqrt(len(order))
    is_past_first, is_past_last = rising * (1 + rounding) >= falling, rising * (1 - rounding) > falling
    is_past_first[-1] = is_past_last[-1] = True
    return kinks[order[is_past_first.argmax()]], kinks[order[is_past_last.argmax()]]


def _middle_part(
    kinks: Array, low: Array, high: Array, rising: float, falling: float
) -> tuple[Array, Array, Array, Any, Any]:
    """The pieces between two kinks that the minimum lies between, and the slopes with the other pieces' added.

    Sorting is most of a large certificate's time, and a sample tells roughly where the minimum is.
    """
    if len(kinks) > SORTED_WHOLE:
        every = len(kinks) // SAMPLE | 1  # Odd, since a row may have two pieces.
        sample = np.sort(kinks[::every])
        guess = _weighted_quantile(kinks[::every], every * low[::every], every * high[::every], rising - falling)[0]
        place = int(np.searchsorted(sample, guess))
        is_below, is_above = (
            kinks < sample[max(place - SPREAD, 0)],
            kinks > sample[min(place + SPREAD, len(sample) - 1)],
        )
        outer_rising, outer_falling = rising - low @ is_below, falling + high @ is_above
        middle = np.flatnonzero(~(is_below | is_above))
        falls_at_first = outer_rising * MARGIN < outer_falling + high[middle].sum()
        if falls_at_first and outer_rising - low[middle].sum() > outer_falling * MARGIN:
            return kinks[middle], low[middle], high[middle], outer_rising, outer_falling
    return kinks, low, high, rising, falling
