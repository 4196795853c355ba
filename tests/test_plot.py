"""The plots draw the solution's own numbers, for every kind of problem, and stay readable."""

import os
import subprocess
import sys
from functools import cache

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.metrics.pairwise import chi2_kernel

import svm_qp as sq
from svm_qp import plot

pytestmark = pytest.mark.filterwarnings("error::UserWarning:matplotlib", "error::UserWarning:svm_qp.plot")

X, y = sq.datasets.overlapping(20)
WEIGHTS = np.resize([0, 1, 2.5], 20)
PLANAR = {
    "linear": lambda: sq.Problem(X, y),
    "rbf": lambda: sq.Problem(X, y, kernel=sq.RBF(1.0)),
    "custom": lambda: sq.Problem(X - X.min(axis=0), y, kernel=sq.Custom(lambda A, B: chi2_kernel(A.copy(), B.copy()))),
    "sparse": lambda: sq.Problem(sparse.csr_array(X), y),
    "sparse rbf": lambda: sq.Problem(sparse.csr_array(X), y, kernel=sq.RBF(1.0)),
    "hard": lambda: sq.Problem(*sq.datasets.separable(20), C=np.inf),
    "hard, weightless stray": lambda: sq.Problem(*sq.datasets.stray(20), C=np.inf, sample_weight=[1] * 20 + [0]),
    "weighted": lambda: sq.Problem(X, y, sample_weight=WEIGHTS),
    "constant": lambda: sq.Problem(*sq.datasets.xor(4, noise=0)),
    "flat column": lambda: sq.Problem(X * [1, 0], y),
    "unlike units": lambda: sq.Problem(X * [1, 1000], y),
}
OTHERS = {
    "one column": lambda: sq.Problem(X[:, :1], y),
    "three columns": lambda: sq.Problem(np.column_stack([X, X[:, 0] ** 2]), y),
    "precomputed": lambda: sq.Problem(X @ X.T, y, kernel=sq.Precomputed()),
}


@pytest.fixture(autouse=True)
def no_window(monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda *args, **kwargs: pytest.fail("a plot called show"))
    yield
    plt.close("all")


@cache
def solved(name):
    problem = (PLANAR | OTHERS)[name]()
    return sq.compare(sq.solve_primal(problem), sq.solve_dual(problem))


def parts(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def points(ax, gid):
    return np.vstack([np.empty((0, 2)), *(line.get_xydata() for line in parts(ax, gid))])


def row_marks(ax):
    return np.vstack([line.get_xydata() for line in ax.lines if line.get_marker() in ("o", "^")])


def as_set(rows):
    return set(map(tuple, rows))


def legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def assert_legends_are_clear(axes):
    """Each legend is inside the figure, and touches neither a panel nor its labels."""
    figure = np.ravel(axes)[0].figure
    figure.draw_without_rendering()
    legends = [*figure.legends, *filter(None, (ax.get_legend() for ax in figure.axes))]
    assert legends
    for box in (legend.get_window_extent() for legend in legends):
        assert all(figure.bbox.padded(1).contains(*corner) for corner in box.corners())
        for ax in figure.axes:
            assert not box.overlaps(ax.bbox) and not box.overlaps(ax.xaxis.label.get_window_extent())


@pytest.mark.parametrize("name", PLANAR)
def test_boundary_draws_every_row_and_the_true_level_sets(name):
    solution = solved(name).primal
    ax, rows = plot.boundary(solution), sparse.csr_array(solution.problem.X).toarray()
    assert_legends_are_clear(ax)
    assert as_set(row_marks(ax)) == as_set(rows)
    assert as_set(points(ax, "support")) == as_set(rows[solution.support])
    assert len(parts(ax, "boundary, f = 0")) == (not solution.is_constant)
    for contours in parts(ax, "boundary, f = 0") + parts(ax, "edges, f = ±1"):
        for level, curve in zip(contours.levels, contours.get_paths(), strict=True):
            assert solution.decision_function(curve.vertices) == pytest.approx(level, abs=0.02)


def test_shape_shows_the_class_and_fill_the_deviation():
    solution = solved("linear").primal
    ax, deviation = plot.boundary(solution), solution.to_frame()["deviation"]
    for kind, gid in {
        "none": "no deviation, ξ = 0",
        "small": "small deviation, 0 < ξ < 1",
        "large": "large deviation, ξ ≥ 1",
    }.items():
        drawn = {line.get_marker(): as_set(line.get_xydata()) for line in parts(ax, gid)}
        assert drawn == {"o": as_set(X[(deviation == kind) & (y < 0)]), "^": as_set(X[(deviation == kind) & (y > 0)])}


@pytest.mark.parametrize("name", ["linear", "weighted"])
def test_each_slack_runs_to_its_own_margin(name):
    solution = solved(name).primal
    starts, ends = np.array(parts(plot.boundary(solution), "slack")[0].get_segments()).transpose(1, 0, 2)
    rows = (solution.xi > 1e-6) & (solution.problem.weights > 0)
    assert np.array_equal(starts, X[rows])
    assert solution.decision_function(ends) == pytest.approx(y[rows])
    assert np.linalg.norm(ends - starts, axis=1) == pytest.approx(solution.xi[rows] / solution.w_norm)


def test_a_constant_model_says_so():
    assert "w = 0, so f = 0 everywhere" in plot.boundary(solved("constant").primal).get_title()


@pytest.mark.parametrize("name", OTHERS)
def test_only_a_plane_has_a_boundary(name):
    solution = solved(name).primal
    for draw in (plot.boundary, lambda solution: plot.gallery([solution])):
        with pytest.raises(sq.InvalidProblemError, match=r"(two dimensions|no coordinates).*plot\.multipliers"):
            draw(solution)
    assert plt.get_fignums() == []


@pytest.mark.parametrize("name", ["linear", "hard", "hard, weightless stray", "weighted", "constant", *OTHERS])
def test_multipliers_stack_to_C_and_lie_on_the_step(name):
    solution = solved(name).primal
    problem, ax = solution.problem, plot.multipliers(solution)
    weighted = problem.weights > 0
    rows = [int(label.get_text()) for label in ax.get_xticklabels()]
    assert sorted(rows) == list(np.flatnonzero(weighted))
    assert (np.diff(solution.margins[rows]) > -2e-5).all()
    assert parts(ax, "alpha")[0].get_data().values == pytest.approx(solution.alpha[rows])
    tops = [list(stack.get_data().values) for stack in parts(ax, "mu")]
    assert tops == ([] if problem.is_hard else [pytest.approx(problem.penalties[rows])])
    assert_legends_are_clear(ax)

    ax = plot.alpha_against_margin(solution)
    (margins, heights), top = row_marks(ax).T, points(ax, "step")[0, 1]
    assert len(margins) == weighted.sum()
    assert np.allclose(heights[margins < 1 - 1e-4], top) and np.allclose(heights[margins > 1 + 1e-4], 0)
    assert_legends_are_clear(ax)


def test_user_terms_are_drawn_as_they_are():
    model = sq.Primal(sq.Problem(X, y))
    squared = model.penalize(squares=cp.sum_squares(model.xi)).solve()
    assert parts(plot.multipliers(squared), "alpha")[0].get_data().values.max() == pytest.approx(squared.alpha.max())
    assert squared.alpha.max() > 2 and not parts(plot.alpha_against_margin(squared), "step")

    level = model.subject_to(level=model.w[0] == 0).solve()
    assert parts(plot.alpha_against_margin(level), "step")
    assert np.ptp(parts(plot.boundary(level), "boundary, f = 0")[0].get_paths()[0].vertices[:, 1]) < 1e-4
    assert "constraints" in [label.get_text() for label in plot.residuals(level).get_yticklabels()]


@pytest.mark.parametrize("name", ["linear", "hard", "weighted", "constant", *OTHERS])
def test_comparison_accounts_for_every_row_and_check(name):
    report = solved(name)
    alphas, residuals = axes = plot.comparison(report)
    assert as_set(row_marks(alphas)) == as_set(np.column_stack([report.dual.alpha, report.primal.alpha]))
    assert residuals.get_xscale() == "log"
    assert len(points(residuals, "residual")) + len(residuals.texts) == len(report.checks)
    assert all(value == report.checks[int(place)].residual for value, place in points(residuals, "residual"))
    assert_legends_are_clear(axes)


def test_a_failed_certificate_is_marked():
    certificate = sq.certify(sq.Problem(X, y), alpha=np.full(20, 0.5))
    ax = plot.residuals(certificate)
    assert ax.get_title() == "NOT proved optimal"
    assert points(ax, "too large").tolist() == [[certificate.relative_gap, 0]]


def test_path_sorts_C_and_draws_the_hard_margin_as_a_level():
    path = sq.path(sq.Problem(*sq.datasets.outlier()), [10, np.inf, 0.1, 1])
    axes, frame = plot.path(path), path.to_frame()
    for ax, column in zip(axes, ["objective", "margin_width", "soft_error", "n_support"], strict=True):
        assert np.array_equal(points(ax, column), frame.loc[[2, 3, 0], ["C", column]])
        assert points(ax, "hard margin")[0, 1] == frame.loc[1, column]
    assert_legends_are_clear(axes)
    assert_legends_are_clear(plot.path(path[1:2]))


def test_path_explains_an_infinite_width():
    axes = plot.path(sq.path(PLANAR["constant"](), [0.1, 1]))
    assert "infinite where w = 0" in axes[1].get_title()
    assert_legends_are_clear(axes)


def test_gallery_titles_give_what_differs():
    def titles(solutions):
        axes = plot.gallery(solutions)
        assert_legends_are_clear(axes)
        return [ax.get_title().partition("\n")[0] for ax in axes]

    linear, rbf = solved("linear").dual, solved("rbf").dual
    assert titles(sq.path(PLANAR["hard"](), [0.1, 1, 2, 3, np.inf]))[::4] == ["C = 0.1", "hard margin"]
    assert titles(iter([linear, rbf])) == ["Linear()", repr(rbf.problem.kernel)]
    assert titles({r"$\mine$": linear}) == [r"$\mine$"]


@pytest.mark.parametrize("labels", [("$5 to $10", "_other"), (r"$\broken{$", r"a\$b")])
def test_the_users_words_stay_as_typed(labels):
    frame = pd.DataFrame(X, columns=labels, index=[f"{labels[0]}{row}" for row in range(20)])
    problem = sq.Problem(frame, np.where(y > 0, labels[1], labels[0]))
    solution = sq.solve_primal(problem)
    plane, bars = plot.boundary(solution), plot.multipliers(solution)
    others = plot.alpha_against_margin(solution), plot.alpha_against_alpha(sq.compare(solution, solution))
    for ax in (plane, *others):
        assert legend_texts(ax)[:2] == [f"{labels[0]} (−1)", f"{labels[1]} (+1)"]
    for ax in (plane, bars, *others):
        assert_legends_are_clear(ax)
    assert (plane.get_xlabel(), plane.get_ylabel()) == labels
    texts = [plane.xaxis.label, plane.yaxis.label, *plane.get_legend().get_texts(), *bars.get_xticklabels()]
    assert not any(text.get_parse_math() for text in texts)


def test_many_rows_are_thinned_without_losing_the_rare_ones():
    rows, labels = sq.datasets.stray(20_000)
    solution = sq.solve_primal(sq.Problem(rows, labels), progress=False)
    plane, step = plot.boundary(solution), plot.alpha_against_margin(solution)
    assert points(plane, "large deviation, ξ ≥ 1").tolist() == [rows[-1].tolist()]
    for ax in (plane, step, plot.alpha_against_alpha(sq.compare(solution, solution))):
        assert len(row_marks(ax)) < 1500
        assert "of 20,001 rows drawn" in ax.get_legend().get_title().get_text()
    assert row_marks(step)[:, 0].min() == solution.margins.min()

    crowded = sq.solve_primal(sq.Problem(*sq.datasets.overlapping(20_000)), progress=False)
    for each in (solution, crowded):
        heights, edges, _ = parts(plot.multipliers(each), "alpha")[0].get_data()
        assert len(heights) <= 400
        assert heights @ np.diff(edges) == pytest.approx(each.alpha.sum())


def test_given_axes_are_used_and_returned():
    report = solved("linear")
    for draw, shown in [
        *((draw, report.primal) for draw in (plot.boundary, plot.multipliers, plot.alpha_against_margin)),
        *((draw, report) for draw in (plot.alpha_against_alpha, plot.residuals)),
    ]:
        ax = Figure().subplots()
        assert draw(shown, ax=ax) is ax and ax.has_data()
    both = [report.primal, report.dual]
    for draw, shown, shape in [
        (plot.comparison, report, (1, 2)),
        (plot.path, both, (2, 2)),
        (plot.gallery, both, (2, 1)),
    ]:
        axes = Figure().subplots(*shape)
        assert list(draw(shown, ax=axes)) == list(axes.flat) and all(ax.has_data() for ax in axes.flat)
    assert plt.get_fignums() == []


@pytest.mark.parametrize("name", plot.__all__)
def test_the_wrong_argument_is_refused(name):
    with pytest.raises(sq.InvalidProblemError, match=r"takes .* Pass "):
        getattr(plot, name)(sq.Problem(X, y))


def test_the_wrong_axes_are_refused():
    solution = solved("linear").primal
    with pytest.raises(sq.InvalidProblemError, match="one matplotlib Axes"):
        plot.boundary(solution, ax=Figure())
    with pytest.raises(sq.InvalidProblemError, match="4 panels"):
        plot.path([solution], ax=Figure().subplots())


def test_the_demo_saves_its_picture_anywhere_and_with_no_display(tmp_path):
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    command = [sys.executable, "-m", "svm_qp"]
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert "svm_qp_demo.png" in run.stdout
    assert plt.imread(tmp_path / "svm_qp_demo.png").std() > 0.05


def test_coefficients_by_column():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4)), columns=["$5-$10", "b", "c", "d" * 90])
    model = sq.Primal(sq.Problem(table, y))
    solution = model.subject_to(none=model.w["c"] == 0).solve()
    ax = plot.coefficients(solution, ax=Figure().subplots())
    drawn = {label.get_text()[:6]: bar.get_width() for label, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)}
    assert drawn == {name[:6]: w for name, w in solution.coefficients.items()} and sorted(drawn.values()) == [
        *drawn.values()
    ]
    assert not any(label.get_parse_math() or len(label.get_text()) > 60 for label in ax.get_yticklabels())
    assert "2 largest of 4" in plot.coefficients(solution, ax=Figure().subplots(), most=2).get_title()


@pytest.mark.filterwarnings("ignore:The best point")
def test_a_search_is_drawn_over_C_and_gamma():
    rows, labels = sq.datasets.moons()
    search = sq.SVCCV(Cs=[10, 0.1, 1], gammas=["scale", 5, 0.1], cv=3).fit(rows, labels)
    ax, means = plot.search(search, Figure().subplots()), search.cv_results_["mean_test_score"]
    assert np.array_equal(ax.images[0].get_array(), means.reshape(3, 3)[[1, 2, 0]][:, ::-1].T)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["0.1", "5", "scale"]
    across, up = ax.lines[0].get_xydata()[0].astype(int)
    assert ax.images[0].get_array()[up, across] == search.best_score_

    search.set_params(kernel="linear", gammas=None, scoring=["f1", "roc_auc"], refit="roc_auc").fit(rows, labels)
    for score in (None, "f1"):
        drawn = plot.search(search, Figure().subplots(), score).lines[0].get_ydata()
        assert np.array_equal(drawn, search.cv_results_[f"mean_test_{score or 'roc_auc'}"][[1, 2, 0]])
    for bad in (lambda: plot.search(sq.SVCCV()), lambda: plot.search(search, score="area")):
        with pytest.raises(sq.InvalidProblemError):
            bad()


@pytest.mark.parametrize("problem", [sq.Problem(X, y), sq.RegressionProblem(X, X[:, 0] ** 2)], ids=["hinge", "tube"])
def test_an_exact_path_has_a_line_for_each_alpha(problem):
    found = sq.exact_path(problem, 0.01, 3)
    ax, last = plot.exact_path(found, Figure().subplots()), found.at(3)
    ends = np.array([line[-1, 1] for lines in ax.collections for line in lines.get_segments()])
    alphas = last.alpha + getattr(last, "alpha_star", 0)
    assert np.allclose(np.sort(ends[ends > ax.get_ylim()[0]]), np.sort(alphas[alphas > 0]))
    assert np.array_equal(ax.lines[0].get_xdata(), found.breakpoints)


def test_a_path_with_validation_scores_has_a_fifth_panel():
    found = sq.path(sq.Problem(X, y), [1, 0.01], validation=(X + 1, y))
    axes = plot.path(found, Figure().subplots(1, 5))
    assert np.array_equal(axes[4].lines[0].get_ydata(), found.validation_scores[::-1])
