"""A search's scores over C and γ."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from svm_qp.errors import InvalidProblemError
from svm_qp.plot.arguments import one_axes
from svm_qp.plot.legend import legend_below, symbol
from svm_qp.plot.style import BLUE, VERMILION
from svm_qp.plot.text import write
from svm_qp.support.arrays import Array
from svm_qp.support.report import listed

BEST: dict[str, Any] = {
    "marker": "s",
    "markersize": 11,
    "markerfacecolor": "none",
    "markeredgecolor": VERMILION,
    "markeredgewidth": 2,
}
MOST_LABELLED = 12  # values on an axis


def search(fitted: Any, ax: Axes | None = None, score: str | None = None) -> Axes:
    """Draw a search's mean held-out score over C and γ, or over C alone if there is one γ.

    The lowest quarter of the scores share one colour, so that the good ones can be told apart.

    Parameters
    ----------
    fitted : SVCCV or SVRCV
        After its ``fit``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    score : str, optional
        With several scorers, the name of the one to draw. By default, the one that chose the best.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that were drawn on.

    Raises
    ------
    InvalidProblemError
        If an argument is not as described.

    Examples
    --------
    >>> import svm_qp as sq
    >>> search = sq.SVCCV(Cs=[0.1, 10, 1000], gammas=[0.01, 1, 100]).fit(*sq.datasets.moons())
    >>> sq.plot.search(search).get_ylabel()
    'γ'
    """
    results = getattr(fitted, "cv_results_", {})
    if "param_C" not in results:
        raise InvalidProblemError(
            f"This plot takes a fitted search, which this {type(fitted).__name__} is not. Pass SVCCV().fit(X, y)."
        )
    names = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
    if (name := score or (fitted.refit if fitted.refit in names else names[0])) not in names:
        raise InvalidProblemError(f"The search has no score {name!r}. It has {listed([repr(each) for each in names])}.")
    means, ax = results[f"mean_test_{name}"], one_axes(ax, (7.4, 4.2))
    label = f"mean held-out {fitted.scoring if isinstance(fitted.scoring, str) else name}"

    Cs, gammas = list(results["param_C"]), list(results.get("param_gamma", [0] * len(means)))
    best = int(np.nanargmax(means))
    if len(set(gammas)) == 1 and np.isfinite(Cs).all():
        place = _over_C(ax, np.array(Cs), means, results[f"std_test_{name}"], label)[best]
    else:
        place = _over_both(ax, Cs, gammas, means, label)[best]
    ax.plot(*place, linestyle="none", gid="best", **BEST)
    at = ", ".join(f"{key.replace('gamma', 'γ')} = {_word(value)}" for key, value in results["params"][best].items())
    legend_below(ax, [(symbol(**BEST), f"highest: {means[best]:.4g}, at {at}")])
    return ax


def _over_C(ax: Axes, Cs: Array, means: Array, deviations: Array, label: str) -> Array:
    order = np.argsort(Cs)
    ax.plot(Cs[order], means[order], color=BLUE, marker="o", markersize=3.5, gid="scores")
    ax.fill_between(Cs[order], (means - deviations)[order], (means + deviations)[order], color=BLUE, alpha=0.15, lw=0)
    ax.set(xscale="log", xlabel="C")
    write(ax, "ylabel", f"{label} ± its standard deviation")
    return np.column_stack([Cs, means])


def _over_both(ax: Axes, Cs: list[Any], gammas: list[Any], means: Array, label: str) -> Array:
    across, up = sorted(set(Cs)), sorted(set(gammas), key=lambda gamma: (isinstance(gamma, str), gamma))
    places = np.array([(across.index(C), up.index(gamma)) for C, gamma in zip(Cs, gammas, strict=True)])
    table = np.full((len(up), len(across)), np.nan)
    table[places[:, 1], places[:, 0]] = means
    # The poor corner of a grid would otherwise use up the colours.
    finite = means[np.isfinite(means)]
    least = np.quantile(finite, 0.25)
    image = ax.imshow(table, origin="lower", aspect="auto", cmap="viridis", vmin=least, gid="scores")
    write(ax.figure.colorbar(image, ax=ax, extend="min" if finite.min() < least else "neither").ax, "ylabel", label)
    for axis, values in ((ax.xaxis, across), (ax.yaxis, up)):
        ticks = range(0, len(values), 1 + (len(values) - 1) // MOST_LABELLED)
        axis.set_ticks(ticks, [_word(values[tick]) for tick in ticks], fontsize="small")
    ax.set(xlabel="C", ylabel="γ")
    return places


def _word(value: Any) -> str:
    return value if isinstance(value, str) else f"{float(f'{value:.3g}'):g}"
