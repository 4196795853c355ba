"""Users' labels show as typed: in any script, at any length, on any background, and in a notebook's tables."""

import os
import pickle
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.lines import Line2D
from sklearn.svm import SVC

import svm_qp as sq
from svm_qp import plot
from tests.test_plot import X, assert_legends_are_clear, no_window, y  # noqa: F401

LONG = "Customers who cancelled WITHOUT any notice, group 1", "Customers who renewed within thirty days, in group 2"
# No real font has these two, which are for private use, so that the machine's own fonts do not matter.
RARE = "\U00104e2d\U00106587"
DRAW = f"""
import warnings
import numpy as np, pandas as pd, svm_qp as sq

X, y = sq.datasets.overlapping(20)
frame = pd.DataFrame(X, columns=list({RARE!a}), index=[{RARE!a}] * 20)
solution = sq.solve_dual(sq.Problem(frame, np.where(y > 0, *{RARE!a})))
with warnings.catch_warnings(record=True, action="always") as caught:
    for draw in (sq.plot.multipliers, sq.plot.coefficients, sq.plot.boundary):
        (ax := draw(solution)).figure.savefig("picture.png")
print(ax.xaxis.label.get_fontfamily()[-1], *(warning.message for warning in caught), sep="\\n")
"""


def labelled(names, columns=None):
    return sq.Problem(pd.DataFrame(X, columns=columns), np.where(y > 0, *names[::-1]))


def all_plots(problem):
    solution = sq.solve_primal(problem)
    yield from (draw(solution) for draw in (plot.boundary, plot.alpha_against_margin, plot.multipliers))
    yield plot.comparison(sq.compare(solution, sq.solve_dual(problem)))
    yield plot.gallery(sq.path(problem, [0.1, 1, 10]))
    yield plot.exact_path(sq.exact_path(problem, 0.1, 10))
    yield plot.path(sq.path(problem, [0.1, 1, 10]))


def install_font(folder):
    """Of medium weight alone, as some Chinese fonts are."""
    pen, font = TTGlyphPen(None), FontBuilder(1000, isTTF=True)
    pen.moveTo((0, 0)), pen.lineTo((400, 700)), pen.lineTo((800, 0)), pen.closePath()
    font.setupGlyphOrder(names := [".notdef", "rare"])
    font.setupCharacterMap(dict.fromkeys(map(ord, RARE), "rare"))
    font.setupGlyf(dict.fromkeys(names, pen.glyph()))
    font.setupHorizontalMetrics(dict.fromkeys(names, (900, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Unheard Of", "styleName": "Medium"})
    font.setupOS2(usWeightClass=500), font.setupPost()
    folder.mkdir()
    font.save(folder / "unheard_of.ttf")
    (folder / "damaged.ttf").write_bytes(b"no font")


@pytest.mark.skipif(os.name != "posix", reason="The font is installed where Linux and macOS look for it.")
def test_a_missing_font_gets_one_warning_whose_remedy_works(tmp_path):
    def drawn():
        folders = {"XDG_DATA_HOME": str(tmp_path), "MPLCONFIGDIR": str(tmp_path / "matplotlib"), "MPLBACKEND": "agg"}
        run = subprocess.run(
            [sys.executable, "-c", DRAW], cwd=tmp_path, env=os.environ | folders, capture_output=True, text=True
        )
        assert run.returncode == 0 and "findfont" not in run.stderr, run.stderr
        return run.stdout.splitlines()

    _, warning = drawn()
    assert "Install a font" in warning
    install_font(tmp_path / "fonts")  # matplotlib's own list of fonts is now out of date.
    assert drawn() == ["Unheard Of"]


@pytest.mark.parametrize("columns", [None, LONG])
def test_long_names_are_whole_and_leave_the_panels_their_size(columns):
    for short, long in zip(all_plots(labelled("ab")), all_plots(labelled(LONG, columns)), strict=True):
        assert_legends_are_clear(short), assert_legends_are_clear(long)
        for before, after in zip(np.ravel(short), np.ravel(long), strict=True):
            assert (after.bbox.size > 0.8 * before.bbox.size).all()
    ax = plot.boundary(sq.solve_primal(labelled(LONG, LONG)))
    shown = [text.get_text().replace("\n", " ") for text in (*ax.get_legend().get_texts()[:2], ax.yaxis.label)]
    assert shown == [f"{LONG[0]} (−1)", f"{LONG[1]} (+1)", LONG[1]]


def test_names_too_long_for_any_figure_keep_their_ends():
    ax = plot.boundary(sq.solve_primal(labelled(["a" + "x\t" * 900 + "b", "a" + "x\t" * 900 + "c"])))
    assert_legends_are_clear(ax)
    assert [text.get_text()[-6:] for text in ax.get_legend().get_texts()[:2]] == ["b (−1)", "c (+1)"]


@pytest.mark.parametrize("style", ["default", "dark_background", "ggplot"])
def test_every_line_stands_out_from_the_background(style):
    with plt.style.context(style):
        others = sq.RegressionProblem(X[:, :1], X[:, 1]), sq.OneClassProblem(X)
        drawn = [*all_plots(labelled("ab")), *(plot.boundary(sq.solve_dual(problem)) for problem in others)]
    for ax in (ax for axes in drawn for ax in np.ravel(axes)):
        lines = [line.get_color() for line in ax.lines if line.get_linewidth() < 4]  # A thick one is a backdrop.
        curves = [c for c in ax.collections if c.get_gid() not in (None, "tube")]
        colours = to_rgba_array([*lines, *(colour for c in curves for colour in c.get_edgecolor())])
        assert (abs(colours - ax.get_facecolor())[:, :3].max(axis=1) > 0.4).all()


def look(line):
    fill = "none" if line.get_fillstyle() == "none" else to_rgba(line.get_markerfacecolor())
    return line.get_marker(), to_rgba(line.get_markeredgecolor()), line.get_fillstyle(), fill


@pytest.mark.parametrize("draw", [plot.boundary, plot.alpha_against_margin])
@pytest.mark.parametrize(
    "problem",
    [
        sq.Problem(X, y, sample_weight=np.resize([0, 1, 2], 20)),
        sq.Problem(*sq.datasets.stray(), C=0.1),
        sq.Problem(*sq.datasets.separable(), C=np.inf),
        sq.RegressionProblem(X[:, :1], X[:, 1], epsilon=0.5),
        sq.OneClassProblem(X),
    ],
    ids=["weighted", "stray", "hard", "tube", "one class"],
)
def test_the_legend_has_the_marks_of_the_plot_and_no_others(problem, draw):
    ax = draw(sq.solve_dual(problem))
    in_plot, in_legend = (
        {look(line) for line in lines if line.get_marker() not in ("None", "")}
        for lines in (ax.lines, ax.get_legend().findobj(Line2D))
    )
    assert in_legend == in_plot


def test_a_notebook_shows_the_text_in_a_frame_as_typed():
    names = ["$5-$10", "<b>$10-$20"]
    problem = sq.Problem(pd.DataFrame(X, [f"${k}-${k + 1}" for k in range(20)], names), np.where(y > 0, *names))
    model, solution = sq.Primal(problem), sq.solve_primal(problem)
    prices = model.subject_to(signs=model.w >= 0).solve().prices
    audit = sq.audit(SVC().fit(X, problem.labels), X, problem.labels)
    for result in (solution, prices, audit, sq.leave_one_out(solution), sq.exact_path(problem, 0.1, 10)):
        frame = result.to_frame()
        for shown in (frame, frame.round(2).head(9), frame.iloc[::-1].T):
            assert "mathjax_ignore" in shown._repr_html_() and "<b>" not in shown._repr_html_()
        assert b"svm_qp" not in pickle.dumps(frame) and pickle.loads(pickle.dumps(frame)).equals(frame)
    assert pd.get_option("display.html.use_mathjax")


@pytest.mark.parametrize(("shape", "size"), [((2, 2), (6.4, 4.8)), ((1, 3), (9, 3)), ((1, 1), (3.5, 3))])
def test_a_legend_shrinks_to_suit_a_small_panel(shape, size):
    axes = np.ravel(plt.subplots(*shape, figsize=size, layout="compressed")[1])
    for ax in axes:
        plot.boundary(sq.solve_dual(labelled("ab")), ax)
    assert_legends_are_clear(axes)
    assert all(ax.bbox.width / ax.figure.dpi > 1 for ax in axes)


def test_the_legend_of_a_dark_panel_in_a_light_figure_is_dark_too():
    ax = plt.subplots(subplot_kw={"facecolor": "black"})[1]
    legend = plot.boundary(sq.solve_dual(labelled("ab")), ax).get_legend()
    assert legend.get_frame_on() and legend.get_frame().get_facecolor() == ax.get_facecolor()
    assert min(to_rgba(legend.get_texts()[0].get_color())) > 0.8
