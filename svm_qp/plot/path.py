"""What changes with C."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from svm_qp.analysis.path import Path
from svm_qp.plot.arguments import panels, read_solutions
from svm_qp.plot.style import BLUE, GREEN, GREY, INK, VERMILION, Entry, legend_below
from svm_qp.solution import Solution
from svm_qp.support.arrays import Array

PANELS = {
    "objective": "objective",
    "margin_width": "margin width, 2/‖w‖",
    "soft_error": "soft error",
    "n_support": "support vectors",
}


def path(solutions: Iterable[Solution], ax: Any = None) -> Array:
    """Draw the objective, margin width, soft error and number of support vectors against C, on four Axes.

    C = inf has no place on the axis, so the hard margin is a dashed level in each panel.
    """
    frame = Path(read_solutions(solutions)).to_frame().sort_values("C")
    soft, hard = frame[np.isfinite(frame["C"])], frame[np.isinf(frame["C"])]
    axes = panels(ax, len(PANELS), 2, (4.6, 3.0))

    for panel, (column, name) in zip(axes, PANELS.items(), strict=True):
        panel.set(xscale="log", xlabel="C", ylabel=name)
        values = frame[column].replace(np.inf, np.nan)
        panel.plot(soft["C"], values[soft.index], color=INK, marker="o", markersize=3.5, gid=column)
        for level in values[hard.index].dropna()[:1]:
            panel.axhline(level, color=GREEN, linestyle="dashed", linewidth=1.2, gid="hard margin")
        if column in ("objective", "margin_width") and values.max() > 20 * values.min() > 0:
            panel.set_yscale("log")
        if values.isna().any():
            panel.set_title("infinite where w = 0, and not drawn there", fontsize="small", color=GREY)

    counts = axes[-1]
    entries: list[Entry] = [(Line2D([], [], color=INK, marker="o", markersize=3.5), "all")]
    for column, name, colour, marker in (("n_at_C", "at C", VERMILION, "s"), ("n_free", "free", BLUE, "D")):
        (line,) = counts.plot(
            soft["C"], soft[column], color=colour, marker=marker, markersize=3, linewidth=1, gid=column
        )
        entries.append((line, name))
    counts.yaxis.get_major_locator().set_params(integer=True)
    legend_below(counts, entries)
    if len(hard):
        legend_below(axes[-2], [(Line2D([], [], color=GREEN, linestyle="dashed"), "hard margin, C = ∞")])
    return axes
