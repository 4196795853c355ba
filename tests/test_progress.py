"""A long job has one bar, which leaves nothing behind."""

import io
from contextlib import suppress

import numpy as np
import pytest
import tqdm.auto
from tqdm import notebook

import svm_qp as sq
from tests.conftest import clouds

X, y = clouds(700)
PROBLEM = sq.Problem(X, y, kernel=sq.RBF())


def constrained_path(progress):
    model = sq.Primal(PROBLEM)
    sq.path(model.subject_to(b=model.b >= 1), [1, 2, 30], progress=progress)


JOBS = {
    "C = 30 (3 of 3)": lambda progress: sq.path(PROBLEM, [1, 2, 30], progress=progress),
    "C = 2 (2 of 3)": constrained_path,
    "12 of 12 fits": lambda progress: sq.SVCCV(Cs=[1, 2], gammas=[0.1, 1], cv=3, verbose=progress).fit(X, y),
    "rows left out": lambda progress: sq.leave_one_out(sq.solve_dual(PROBLEM, progress=False), progress),
    "changes": lambda progress: sq.exact_path(PROBLEM, 1, 2, progress=progress),
    "SMO: gap": lambda progress: sq.solve_dual(PROBLEM, progress=progress),
}


@pytest.fixture
def bars(monkeypatch):
    """Each bar that is made, as a notebook would show it, with all that it has said."""
    made = []

    class Recorded(notebook.tqdm):
        def __init__(self, **options):
            self.said = []
            made.append(self)
            super().__init__(**options | {"disable": False, "display": False})

        def set_description_str(self, text, refresh):
            self.said.append(text)

    monkeypatch.setattr("svm_qp.support.progress.QUIET_SECONDS", 0)
    monkeypatch.setattr(tqdm.auto, "tqdm", Recorded)
    return made


@pytest.mark.filterwarnings("ignore:The best point")
@pytest.mark.parametrize("words", JOBS)
def test_one_bar_says_where_the_job_is(words, bars):
    JOBS[words](False)
    assert bars == []
    JOBS[words](True)
    (bar,) = bars
    assert any(words in text for text in bar.said) and bar.container.comm is None  # which is a closed widget


def test_a_bar_is_cleared_after_a_failure(bars):
    with suppress(sq.InfeasibleError):
        sq.path(sq.Problem(X, y), [1, np.inf, 2])
    assert bars[0].container.comm is None


@pytest.mark.parametrize("is_terminal", [True, False])
def test_it_shows_only_on_a_terminal(is_terminal, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setattr("svm_qp.support.progress.QUIET_SECONDS", 0)
    sq.solve_dual(PROBLEM)
    assert ("SMO: gap" in screen.getvalue()) == is_terminal
