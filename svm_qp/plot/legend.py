"""Legends that hang below their panel, and fit it."""

from collections.abc import Sequence
from typing import Any
from unicodedata import bidirectional

from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.legend_handler import HandlerTuple
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from svm_qp.plot.style import Shades, is_dark, shades_on
from svm_qp.plot.text import LINE, inches_of, verbatim, wrapped
from svm_qp.problem import BaseProblem, TwoClassProblem

CLASS_LETTERS = 22  # on one line of a class's name
# A legend that is larger than these multiples of its panel makes the layout shrink the panel, so it shrinks instead.
WIDEST_LEGEND, TALLEST_LEGEND = 1.28, 0.45
SLIGHTLY_SMALLER, SMALLEST_TEXT = 0.85, 0.55  # of the usual text. Below the first, fewer columns are tried.
LEGEND_TEXT = 0.833  # of font.size, which is matplotlib's "small"
LEFT_TO_RIGHT = "\u200e"  # After Arabic or Hebrew, "(−1)" would otherwise be drawn as "(1−)".

Entry = tuple[Artist | tuple[Artist, ...], str]  # one line of a legend: a mark or several, and their meaning


def symbol(**style: Any) -> Line2D:
    """A marker for a legend."""
    return Line2D([], [], linestyle="none", **style)


def class_names(problem: TwoClassProblem) -> list[str]:
    if (labels := problem.classes.tolist()) == [-1, 1]:
        return ["class −1", "class +1"]
    names = [wrapped(str(label), CLASS_LETTERS) for label in labels]
    names = [name + LEFT_TO_RIGHT * any(bidirectional(letter) in ("R", "AL") for letter in name) for name in names]
    return [f"{names[0]} (−1)", f"{names[1]} (+1)"]


def slack_entry(colours: Sequence[str], name: str) -> Entry:
    return tuple(Line2D([], [], color=colour, linewidth=1.1) for colour in sorted(set(colours))), name


def room_for_names(problem: BaseProblem) -> float:
    """The inches of height that a boundary's figure needs besides, for names that take several lines."""
    classes = class_names(problem) if isinstance(problem, TwoClassProblem) else []
    column = wrapped(str(problem.columns[0]), 2 * CLASS_LETTERS) if problem.columns else ""
    return LINE * "".join([*classes, column]).count("\n")


def legend_below(ax: Axes, entries: Sequence[Entry], columns: int = 3, note: str = "", extra_lines: float = 0) -> None:
    """Hang a legend under the x label, where it can cover no data. Tall tick labels need `extra_lines` of room."""
    lines = 3.6 + extra_lines + 1.2 * ax.get_xlabel().count("\n")
    drop = ScaledTranslation(0, -lines * rcParams["font.size"] / 72, ax.figure.dpi_scale_trans)
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": ax.transAxes + drop}
    width, height = inches_of(ax)
    for count in range(columns, min(columns, 2) - 1, -1):
        legend = add_legend(ax, entries, note, ncols=count, borderaxespad=0, **place)
        size = legend.get_window_extent().size
        scale = min(WIDEST_LEGEND * width / size[0], TALLEST_LEGEND * height / size[1]) * ax.figure.dpi
        if scale > SLIGHTLY_SMALLER:
            break
    if scale < 1:
        legend = add_legend(ax, entries, note, max(scale, SMALLEST_TEXT), ncols=count, borderaxespad=0, **place)
    if is_dark(ax, ax.figure) != is_dark(ax.figure):
        _give_ground(legend, shades_on(ax))


def _give_ground(legend: Legend, shades: Shades) -> None:
    """The marks are made for their panel's background, and would be lost on the figure's."""
    legend.set_frame_on(True)
    legend.get_frame().set(facecolor=shades.paper, alpha=1)
    for text in (legend.get_title(), *legend.get_texts()):
        text.set_color(shades.ink)


def add_legend(owner: Any, entries: Sequence[Entry], note: str, scale: float = 1, **place: Any) -> Legend:
    """Give an Axes or a Figure a legend, with the note as its title."""
    most_marks = max((len(marks) for marks, _ in entries if isinstance(marks, tuple)), default=1)
    # The labels go in afterwards, because matplotlib may drop one that starts with an underscore.
    legend = owner.legend(
        [marks for marks, _ in entries],
        [""] * len(entries),
        title=note or None,
        handler_map={tuple: HandlerTuple(ndivide=None, pad=0.2)},
        handlelength=max(2, most_marks),
        frameon=False,
        fontsize=(points := scale * LEGEND_TEXT * rcParams["font.size"]),
        title_fontsize=points,
        markerscale=scale,
        columnspacing=1.2,
        **place,
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **verbatim(label))
    return legend
