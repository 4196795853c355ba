"""The colours, shapes and legends that all the plots share."""

from collections.abc import Sequence
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from svm_qp.problem import BaseProblem, TwoClassProblem

# From Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN = "#0072B2", "#D55E00", "#009E73"
INK, GREY, PALE = "#222222", "#777777", "#D9D9D9"

CLASS_STYLES: dict[int, dict[str, Any]] = {-1: {"color": BLUE, "marker": "o"}, 1: {"color": VERMILION, "marker": "^"}}
GREEK = {"nu": "ν", "epsilon": "ε", "quantile": "τ"}
CHINESE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Hiragino Sans GB", "Microsoft YaHei", "SimHei")

Entry = tuple[Artist, str]  # one line of a legend


def verbatim() -> dict[str, Any]:
    """Text properties that show a user's words as typed. matplotlib's own font has no Chinese, so add one."""
    installed = set(font_manager.get_font_names())
    fallbacks = [name for name in CHINESE_FONTS if name in installed]
    return {"parse_math": False, "usetex": False, "fontfamily": [*rcParams["font.family"], *fallbacks[:1]]}


def symbol(**style: Any) -> Line2D:
    """A marker for a legend."""
    return Line2D([], [], linestyle="none", **style)


def class_entries(problem: TwoClassProblem) -> list[Entry]:
    labels = problem.classes.tolist()
    names = ["class −1", "class +1"] if labels == [-1, 1] else [f"{labels[0]} (−1)", f"{labels[1]} (+1)"]
    return [(symbol(**style), name) for style, name in zip(CLASS_STYLES.values(), names, strict=True)]


def legend_below(ax: Axes, entries: Sequence[Entry], columns: int = 3, note: str = "", extra_lines: float = 0) -> None:
    """Hang a legend under the x label, where it can cover no data. Tall tick labels need `extra_lines` of room."""
    drop = ScaledTranslation(0, -(3.6 + extra_lines) * rcParams["font.size"] / 72, ax.figure.dpi_scale_trans)
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": ax.transAxes + drop}
    add_legend(ax, entries, note, ncols=columns, borderaxespad=0, **place)


def add_legend(owner: Any, entries: Sequence[Entry], note: str, **place: Any) -> None:
    """Give an Axes or a Figure a legend, with the note as its title."""
    # The labels go in afterwards, because matplotlib may drop one that starts with an underscore.
    legend = owner.legend(
        [handle for handle, _ in entries],
        [""] * len(entries),
        title=note or None,
        frameon=False,
        fontsize="small",
        title_fontsize="small",
        columnspacing=1.2,
        **place,
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **verbatim())


def title_of(problem: BaseProblem) -> str:
    return f"{problem.kernel!r}, {penalty_of(problem)}"


def penalty_of(problem: BaseProblem) -> str:
    words = {
        name: f"{value:.4g}"
        for name in problem._parameters()
        if isinstance(value := getattr(problem, name, None), float)
    }
    return ", ".join(
        "hard margin" if name == "C" and problem.is_hard else f"{GREEK.get(name, name)} = {value}"
        for name, value in (problem._parameters() | words).items()
    )
