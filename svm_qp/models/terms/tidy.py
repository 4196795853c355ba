"""A solver's answer under the user's terms, on all rows, and with the traces that it leaves of 0 cleared."""

import numpy as np

from svm_qp.kernels.factor import Factor
from svm_qp.models.terms.model_run import Outcome
from svm_qp.models.terms.stated import TermsOnFeatures
from svm_qp.models.terms.terms import Terms
from svm_qp.problem.answer import Layout
from svm_qp.support.arrays import Array

MOST_GROWTH = 1e-9  # by which w and b may grow, to lift the free rows onto their margin
NEGLIGIBLE_SCORE = 1e-8  # A weight that moves no score by more units is a solver's trace of 0.


def alpha_of(terms: Terms, layout_of_all: Layout, outcome: Outcome, is_tidied: bool) -> Array:
    """α on all rows. Under a term on ξ it has no cap."""
    (_, layout, raw, _, readout, *_), pool, unit = outcome.answer, outcome.answer.pool, outcome.unit
    own_caps = layout.caps(pool.pieces)
    caps = np.full(own_caps.shape, np.inf) if terms.uses_xi else own_caps
    alpha = np.clip(raw.alpha, 0, caps)
    if is_tidied:  # Of α and its constraint's surplus, one is zero, and likewise of C − α and ξ.
        ordinary = max(alpha.max(), abs(readout.objective) / unit / len(alpha))
        scale = np.minimum(own_caps + alpha.max() * (own_caps == 0), ordinary) / unit
        at_cap = (caps - alpha <= scale * raw.xi) & (caps < np.inf)
        tidy = np.where(alpha <= scale * (raw.xi - raw.shortfall), 0, np.where(at_cap, caps, alpha))
        holds_sums = not (terms.uses_offsets or terms.probes)
        sums = pool.pieces.sums if holds_sums else pool.pieces.by_group(layout.beta(alpha))
        for group, missing in enumerate(sums - pool.pieces.by_group(layout.beta(tidy))):
            room = np.minimum(tidy, caps - tidy) * (layout.signed(pool.pieces.group == group) != 0)
            if room.any():  # The free rows take up what that did to the sum.
                tidy = np.clip(tidy + layout.signs * room * missing / room.sum(), 0, caps)
        alpha = tidy
    return alpha if terms.uses_xi else layout_of_all.alpha(pool.expand(layout.beta(alpha)))


def function_of(
    stated: TermsOnFeatures, factor: Factor | None, outcome: Outcome, is_tidied: bool
) -> tuple[Array, Array | None]:
    """The coefficients of the function in the space that certifies it, and any offsets that the features tell."""
    (_, layout, raw, w, readout, *_), space, unit = outcome.answer, stated.space, stated.unit
    assert w is not None
    # A large C would magnify any shortfall of a row that should be on its margin.
    has_no_slack = (raw.xi < 1e3 * MOST_GROWTH * unit) & (layout.caps(outcome.answer.pool.pieces) > 0)
    growth = 1 + 2 * np.clip(raw.shortfall[has_no_slack].max(initial=0) / unit, 0, MOST_GROWTH)
    growth = growth if is_tidied else 1.0  # Growing can itself break a tight bound on w.
    w = w * growth
    if is_tidied and stated.terms.uses_w:  # A trace of a negative weight would leave the domain of √w or w log w.
        is_trace = abs(w) * np.maximum(space.column_size, abs(space.origin)) < NEGLIGIBLE_SCORE * unit
        w = np.where(is_trace & (w**2 < NEGLIGIBLE_SCORE**2 * abs(readout.objective)), 0.0, w)
    offsets = raw.offsets * growth + float(stated.level - space.origin.astype(np.longdouble) @ w)
    if factor is None:
        return w, offsets
    return factor.coefficients(w), offsets if factor.anchor is None else None
