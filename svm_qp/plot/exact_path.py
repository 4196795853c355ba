"""Each α against C."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from svm_qp.analysis.exact_path import ExactPath
from svm_qp.errors import InvalidProblemError
from svm_qp.plot.arguments import one_axes
from svm_qp.plot.legend import Entry, class_names, legend_below
from svm_qp.plot.style import BLUE, VERMILION, kernel_of, shades_on
from svm_qp.plot.text import write
from svm_qp.problem import TubeProblem

SMOOTH, MOST_BREAKPOINTS = 200, 400  # values of C. On a logarithmic axis, a straight segment is a curve.
FEW_BREAKPOINTS = 100  # More would merge into a band.
DEPTH = 30  # The axis begins at this many times less than the first α's.


def exact_path(path: ExactPath, ax: Axes | None = None) -> Axes:
    """Draw each row's α against C, on logarithmic axes.

    A row at its cap follows a diagonal. A line that falls off the bottom has reached α = 0.

    Parameters
    ----------
    path : ExactPath
        The result of `exact_path`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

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
    >>> exact = sq.exact_path(sq.Problem(*sq.datasets.overlapping(20)), 0.01, 10)
    >>> sq.plot.exact_path(exact).get_title()
    'Linear(): 20 breakpoints'
    """
    if not isinstance(path, ExactPath):
        raise InvalidProblemError(
            f"This plot takes an ExactPath, not {type(path).__name__}. Pass the result of exact_path."
        )
    ax, problem, breakpoints = one_axes(ax), path.problem, path.breakpoints
    Cs = np.union1d(
        np.geomspace(path.C_min, path.C_max, SMOOTH), breakpoints[:: 1 + len(breakpoints) // MOST_BREAKPOINTS]
    )
    alphas = np.array([path.alpha(C) for C in Cs.clip(path.C_min, path.C_max)]).T
    if isinstance(problem, TubeProblem):
        groups = [(np.maximum(-alphas, 0), BLUE), (np.maximum(alphas, 0), VERMILION)]
        names = ["α*, of a row below f", "α, of a row above f"]
    else:
        groups = [(alphas[problem.y < 0], BLUE), (alphas[problem.y > 0], VERMILION)]
        names = class_names(problem)

    top = abs(alphas).max() or path.C_max
    bottom, opacity = (abs(alphas[:, 0]).max() or path.C_min) / DEPTH, min(0.8, max(8 / np.sqrt(problem.n), 0.15))
    entries: list[Entry] = []
    for (values, colour), name in zip(groups, names, strict=True):
        lines = [np.column_stack([Cs, np.maximum(line, bottom / 2)]) for line in values[values.any(axis=1)]]
        ax.add_collection(LineCollection(lines, colors=colour, linewidths=0.9, alpha=opacity, gid="alpha"))
        entries.append((Line2D([], [], color=colour), name))
    if 0 < len(breakpoints) <= FEW_BREAKPOINTS:
        marks: dict[str, Any] = {"marker": "|", "color": shades_on(ax).grey, "linestyle": "none"}
        ax.plot(breakpoints, np.full(len(breakpoints), 0.985), transform=ax.get_xaxis_transform(), **marks)
        entries.append((Line2D([], [], **marks), "breakpoint"))
    ax.set(xscale="log", yscale="log", xlim=(path.C_min, path.C_max), ylim=(bottom, 2 * top), xlabel="C", ylabel="α")
    write(ax, "title", f"{kernel_of(problem)}: {len(breakpoints):,} breakpoints", fontsize="medium")
    legend_below(ax, entries)
    return ax
