"""How closely a primal and a dual solution agree, and how well the KKT conditions hold."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from svm_qp.analysis.comparison import Check, Comparison
from svm_qp.certificate import Certificate
from svm_qp.errors import InvalidProblemError
from svm_qp.plot.arguments import one_axes, panels
from svm_qp.plot.legend import Entry, legend_below
from svm_qp.plot.rows import draw_by_side, rows_of
from svm_qp.plot.sample import sample
from svm_qp.plot.style import GREEN, VERMILION, shades_on
from svm_qp.plot.text import verbatim
from svm_qp.solution import Solution
from svm_qp.support.arrays import Array


def comparison(report: Comparison, ax: Any = None) -> Array:
    """Draw `plot.alpha_against_alpha` and `plot.residuals` side by side.

    Parameters
    ----------
    report : Comparison
        The result of `compare`.
    ax : array of Axes, optional
        Two, in any shape. By default, a new figure.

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
    >>> problem = sq.Problem(*sq.datasets.overlapping())
    >>> report = sq.compare(sq.solve_primal(problem), sq.solve_dual(problem))
    >>> sq.plot.comparison(report)[1].get_title()
    'The models agree'
    """
    _require_comparison(report)
    axes = panels(ax, 2, 2, (5.3, 4.4))
    alpha_against_alpha(report, axes[0])
    residuals(report, axes[1])
    return axes


def alpha_against_alpha(report: Comparison, ax: Axes | None = None) -> Axes:
    """Draw the primal's multipliers α against the dual's variables α. Where they agree, rows lie on the diagonal.

    If a CVXPY model missed the optimum, its own α is drawn, and not the certified one.

    Parameters
    ----------
    report : Comparison
        The result of `compare`.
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
    >>> problem = sq.Problem(*sq.datasets.overlapping())
    >>> report = sq.compare(sq.solve_primal(problem), sq.solve_dual(problem))
    >>> sq.plot.alpha_against_alpha(report).get_xlabel()
    'α from the dual'
    """
    _require_comparison(report)
    ax, rows = one_axes(ax, (5.3, 4.8)), rows_of(report.dual)
    primal, dual = _own_alpha(report.primal), _own_alpha(report.dual)
    top = max(primal.max(), dual.max())
    (diagonal,) = ax.plot([0, top], [0, top], color=shades_on(ax).pale, linewidth=4, zorder=1)

    # Rows that differ are a kind of their own, so that sampling cannot hide them.
    differs, is_free = abs(primal - dual) > 1e-3 * top, (rows.alpha > 0) & (rows.mu > 0)
    drawn = sample(rows.side * (1 + (rows.alpha > 0) + is_free + 3 * differs))
    entries = draw_by_side(report.dual, ax, dual[drawn.rows], primal[drawn.rows], rows.side[drawn.rows])

    not_unique = any(check.excuse == "not unique" for check in report.checks)
    ax.set(xlabel="α from the dual", ylabel="α from the primal")
    ax.set_title("α is not unique, so the two may differ" if not_unique else "Primal α against dual α")
    legend_below(ax, [*entries, (diagonal, "equal")], note=drawn.note)
    return ax


def residuals(report: Comparison | Certificate | Solution, ax: Axes | None = None) -> Axes:
    """Draw how far each KKT condition is from holding, on a log scale, beside its tolerance if it has one.

    An exact zero is given in words, and so is a check that does not apply.

    Parameters
    ----------
    report : Comparison, Certificate or Solution
        Whose checks to draw.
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
    >>> solution = sq.solve_primal(sq.Problem(*sq.datasets.overlapping()))
    >>> sq.plot.residuals(solution).get_title()
    'Proved optimal'
    """
    checks, title = _checks(report)
    ax = one_axes(ax)
    ink, grey, pale, _ = shades_on(ax)
    values, tolerances = np.array([(check.residual, check.tolerance) for check in checks]).T
    counts = np.array([not check.excuse for check in checks])
    failed, places = counts & (values > tolerances), np.arange(len(checks))
    has_dot, has_tolerance = (counts & (v > 0) & (v < math.inf) for v in (values, tolerances))

    ax.set_xscale("log")
    entries: list[Entry] = []
    for name, x, chosen, style in (
        ("residual", values, has_dot & ~failed, {"marker": "o", "color": GREEN}),
        ("too large", values, has_dot & failed, {"marker": "X", "color": VERMILION, "markersize": 8}),
        ("tolerance", tolerances, has_tolerance, {"marker": "|", "color": ink, "markersize": 12}),
    ):
        if chosen.any():
            entries.append((ax.plot(x[chosen], places[chosen], linestyle="none", gid=name, **style)[0], name))
    for place in places[~has_dot]:
        words = checks[place].excuse or ("exactly 0" if values[place] == 0 else f"{values[place]:g}")
        ax.text(0.02, place, words, transform=ax.get_yaxis_transform(), va="center", color=grey, fontsize="small")

    drawn = np.concatenate([values[has_dot], tolerances[has_tolerance]])
    ax.set_xlim(drawn.min(initial=1e-12) / 1e3, drawn.max(initial=1e-6) * 10)
    meanings = [check.meaning for check in checks]
    ax.set_yticks(places, meanings, fontsize="small", **verbatim(*meanings))
    ax.set(ylim=(len(checks) - 0.5, -0.5), xlabel="size of the residual", title=title)
    ax.grid(axis="x", color=pale, linewidth=0.5)
    legend_below(ax, entries)
    return ax


def _own_alpha(side: Solution) -> Array:
    """Where a model missed, its own α. The certified one would hide that. A regression's is |α − α*|."""
    alpha = side.problem._answer_in(side.readout if side.readout and side.form is None else side).alpha
    return abs((side.problem._layout.signs * alpha).sum(axis=1))


def _checks(report: object) -> tuple[list[Check], str]:
    if isinstance(report, Comparison):
        return list(report.checks), report.verdict
    if isinstance(report, Solution):
        report = report.certificate
    if not isinstance(report, Certificate):
        raise InvalidProblemError(
            f"residuals takes a Comparison, a Certificate or a Solution, not {type(report).__name__}. "
            "Pass the result of compare, certify or a solve."
        )
    # A certificate judges only the gap. Its residuals say where a gap comes from.
    checks = [Check("gap", "relative gap", abs(report.relative_gap), report.tol)]
    checks += [Check(name, name.replace("_", " "), abs(value), math.nan) for name, value in report.residuals.items()]
    return checks, "Proved optimal" if report.holds else "NOT proved optimal"


def _require_comparison(report: object) -> None:
    if not isinstance(report, Comparison):
        raise InvalidProblemError(
            f"This plot takes a Comparison, not {type(report).__name__}. Pass compare(primal, dual)."
        )
