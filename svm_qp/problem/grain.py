"""How coarsely given kernel values were rounded, as far as the values themselves show."""

from typing import NamedTuple

import numpy as np

from svm_qp.support.arrays import EPS, Array

DIGITS = range(3, 13)  # after the point. Values with fewer are taken to be exact.
FINE_GRID = 2.0**-12  # of the largest value. Values on a coarser binary grid are taken to be exact.
ROUNDINGS = 8  # A value in float32 has usually been through some arithmetic there.
SAMPLE = 4000  # values


class Grain(NamedTuple):
    """A value v may be wrong by relative·|v| + absolute."""

    relative: float = 0.0
    absolute: float = 0.0

    @property
    def is_known(self) -> bool:
        """Whether it is more than float64's own."""
        return self.relative > ROUNDINGS * EPS or self.absolute > 0


def grain_of(values: Array) -> Grain:
    values = abs(values[values != 0])
    values = values[:: 1 + len(values) // SAMPLE]
    with np.errstate(over="ignore", under="ignore"):
        for dtype, bits, roundings in ((np.float16, np.int16, 2), (np.float32, np.int32, ROUNDINGS)):
            # Small whole numbers fit these types too, but leave their last bit unused.
            if np.array_equal(narrow := values.astype(dtype), values) and (narrow.view(bits) & 1).any():
                return Grain(roundings * float(np.finfo(dtype).eps) / 2, float(np.finfo(dtype).smallest_subnormal))
        if _is_whole(values):
            return Grain(ROUNDINGS * EPS)
        if np.array_equal(narrow, values):  # Centring in float32 leaves the grid of the larger values before it.
            fractions, exponents = np.frexp(values)
            digits = np.ldexp(fractions, 24).astype(np.int64)
            grid = float(np.ldexp(digits & -digits, exponents - 24).min())
            return Grain(absolute=ROUNDINGS * grid) if grid <= FINE_GRID * values.max() else Grain(ROUNDINGS * EPS)
        # As text, they may have so many decimals, or so many significant digits.
        return Grain(
            max(_half_a_digit(values / 10 ** np.floor(np.log10(values))), ROUNDINGS * EPS), _half_a_digit(values)
        )


def _half_a_digit(values: Array) -> float:
    decimals = next((count for count in range(DIGITS.stop) if _is_whole(values * 10**count)), None)
    return 10.0**-decimals / 2 if decimals is not None and decimals in DIGITS else 0.0


def _is_whole(values: Array) -> bool:
    return bool((abs(values - np.rint(values)) <= 8 * EPS * values).all())
