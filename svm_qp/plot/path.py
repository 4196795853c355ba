"""What changes with C or ν."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from svm_qp.analysis.path import Path
from svm_qp.plot.arguments import panels, read_solutions
from svm_qp.plot.legend import Entry, legend_below
from svm_qp.plot.style import BLUE, GREEK, GREEN, VERMILION, shades_on
from svm_qp.solution import Solution
from svm_qp.solution.kinds import NuSolution, OneClassSolution, RegressionSolution
from svm_qp.support.arrays import Array

PANELS = {
    "objective": "objective",
    "margin_width": "margin width",
    "soft_error": "soft error",
    "n_support": "support vectors",
}
WIDTHS: dict[type, str] = {
    Solution: "margin width, 2/‖w‖",
    NuSolution: "margin width, 2ρ/‖w‖",
    OneClassSolution: "margin width, ρ/‖w‖",
    RegressionSolution: "tube width, 2ε",
}


def path(solutions: Iterable[Solution], ax: Any = None) -> Array:
    """Draw the objective, margin width, soft error and number of support vectors against C or ν.

    The hard margin, C = ∞, is a dashed level in each panel. An infinite margin width is left out.

    Parameters
    ----------
    solutions : Path, or iterable of Solution
        The result of `path`. Its validation scores, if it has any, get a fifth panel.
    ax : array of Axes, optional
        Four, or five with validation scores, in any shape. By default, a new figure.

    Returns
    -------
    ndarray of Axes
        The panels, as a flat array.

    Raises
    ------
    InvalidProblemError
        If an argument is not as described.

    Examples
    --------
    >>> import svm_qp as sq
    >>> len(sq.plot.path(sq.path(sq.Problem(*sq.datasets.overlapping()), [0.01, 0.1, 1])))
    4
    """
    found = Path(read_solutions(solutions), getattr(solutions, "validation_scores", None))
    varied, first = found.parameter, found[0]
    frame = found.to_frame().sort_values(varied)
    soft, hard = frame[np.isfinite(frame[varied])], frame[np.isinf(frame[varied])]
    shown = PANELS | {"margin_width": WIDTHS[type(first)]}
    shown |= {"validation_score": "validation score"} if "validation_score" in frame else {}
    axes = panels(ax, len(shown), 2 if len(shown) == len(PANELS) else 3, (4.6, 3.0))
    ink, grey, *_ = shades_on(axes[0])

    for panel, (column, name) in zip(axes, shown.items(), strict=True):
        panel.set(xscale="log" if varied == "C" else "linear", xlabel=GREEK.get(varied, varied), ylabel=name)
        values = frame[column].replace(np.inf, np.nan)
        panel.plot(soft[varied], values[soft.index], color=ink, marker="o", markersize=3.5, gid=column)
        for level in values[hard.index].dropna()[:1]:
            panel.axhline(level, color=GREEN, linestyle="dashed", linewidth=1.2, gid="hard margin")
        if column in ("objective", "margin_width") and values.max() > 20 * values.min() > 0:
            panel.set_yscale("log")
        if values.isna().any():
            panel.set_title("infinite where w = 0, and not drawn there", fontsize="small", color=grey)

    counts = axes[3]
    entries: list[Entry] = [(Line2D([], [], color=ink, marker="o", markersize=3.5), "all")]
    for column, name, colour, marker in (
        ("n_at_C", "at C" if first.problem._formulas.cap == "C" else "at the cap", VERMILION, "s"),
        ("n_free", "free", BLUE, "D"),
    ):
        (line,) = counts.plot(
            soft[varied], soft[column], color=colour, marker=marker, markersize=3, linewidth=1, gid=column
        )
        entries.append((line, name))
    counts.yaxis.get_major_locator().set_params(integer=True)
    legend_below(counts, entries)
    if len(hard):
        legend_below(axes[2], [(Line2D([], [], color=GREEN, linestyle="dashed"), "hard margin, C = ∞")])
    return axes
