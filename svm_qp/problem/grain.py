"""How coarsely given kernel values were rounded, as far as the values themselves show."""

from typing import NamedTuple

import numpy as np

from svm_qp.support.arrays import EPS, Array

FEWEST_DECIMALS = 3  # Values with fewer are taken to be exact.
MOST_DIGITS = 13  # Any float64 looks rounded to a few more than this.
FINE_GRID = 2.0**-12  # of the largest value. Values on a coarser binary grid are taken to be exact.
ROUNDINGS = 8  # A value in float32 has usually been through some arithmetic there.
SAMPLE = 4000  # values


class Grain(NamedTuple):
    """A value v may be wrong by relative·|v| + absolute."""

    relative: float = ROUNDINGS * EPS
    absolute: float = 0.0
    is_known: bool = False  # whether the values surely went through something coarser than float64


def grain_of(values: Array) -> Grain:
    values = abs(values[values != 0])
    values = values[:: 1 + len(values) // SAMPLE]
    with np.errstate(over="ignore", under="ignore"):
        is_whole = _is_whole(values)
        for dtype, bits, roundings in ((np.float16, np.int16, 2), (np.float32, np.int32, ROUNDINGS)):
            # Small whole numbers fit these types too, but leave their last bit unused. Large ones may be exact.
            if np.array_equal(narrow := values.astype(dtype), values) and (narrow.view(bits) & 1).any():
                limits = np.finfo(dtype)
                return Grain(roundings * float(limits.eps) / 2, float(limits.smallest_subnormal), not is_whole)
        if is_whole:
            return Grain()
        if np.array_equal(narrow, values):  # Centring in float32 leaves the grid of the larger values before it.
            fractions, exponents = np.frexp(values)
            digits = np.ldexp(fractions, 24).astype(np.int64)
            grid = float(np.ldexp(digits & -digits, exponents - 24).min())
            return Grain(absolute=ROUNDINGS * grid, is_known=True) if grid <= FINE_GRID * values.max() else Grain()
        # As text, they may have so many significant digits, or so many decimals.
        relative, absolute = _half_a_digit(values / 10 ** np.floor(np.log10(values))), _half_a_digit(values)
        return Grain(max(relative, ROUNDINGS * EPS), absolute, relative + absolute > 0)


def _half_a_digit(values: Array) -> float:
    visible = int(MOST_DIGITS - np.log10(values.max()))
    decimals = next((count for count in range(visible) if _is_whole(values * 10.0**count)), 0)
    return 10.0**-decimals / 2 if decimals >= FEWEST_DECIMALS else 0.0


def _is_whole(values: Array) -> bool:
    return bool((abs(values - np.rint(values)) <= 8 * EPS * values).all())
