"""The colours, shapes and titles that all the plots share."""

import re
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb, to_rgba

from svm_qp.problem import BaseProblem
from svm_qp.support.arrays import Array

# From Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN = "#0072B2", "#D55E00", "#009E73"

CLASS_STYLES: dict[int, dict[str, Any]] = {-1: {"color": BLUE, "marker": "o"}, 1: {"color": VERMILION, "marker": "^"}}
GREEK = {"nu": "ν", "epsilon": "ε", "quantile": "τ"}


class Shades(NamedTuple):
    """From the strongest to the background's own."""

    ink: str
    grey: str
    pale: str
    paper: str


def shades_on(ax: Axes) -> Shades:
    """Dark on a light background, and light on a dark one."""
    paper, on_dark = _colour_behind(ax, ax.figure), is_dark(ax, ax.figure)
    strengths = (0.9, 0.65, 0.3, 0) if on_dark else (0.87, 0.53, 0.15, 0)
    farthest = 1.0 if on_dark else 0.0  # white or black
    return Shades(*(to_hex(tuple(paper + strength * (farthest - paper))) for strength in strengths))


def is_dark(*layers: Any) -> bool:
    """Of the background that these Axes and Figures make, from the top one down."""
    return bool(_colour_behind(*layers).mean() < 0.5)


def _colour_behind(*layers: Any) -> Array:
    """Of the first that is opaque. If none is, the style's text tells what it is meant to be drawn on."""
    opaque = [layer.get_facecolor() for layer in layers if to_rgba(layer.get_facecolor())[3] > 0.5]
    return np.array(to_rgb(opaque[0])) if opaque else 1 - np.array(to_rgb(rcParams["text.color"]))


def title_of(problem: BaseProblem) -> str:
    return f"{kernel_of(problem)}, {penalty_of(problem)}"


def kernel_of(problem: BaseProblem) -> str:
    """With four digits of a measured gamma."""
    return re.sub(r"\d+\.\d{5,}(e[-+]\d+)?", lambda number: f"{float(number[0]):.4g}", repr(problem.kernel))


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
