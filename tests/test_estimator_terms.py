"""The user's terms in the estimators, and in scikit-learn's tools around them."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import sklearn
from pytest import approx
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svm_qp as sq
from tests.conftest import clouds

ROWS, y = clouds(120)
TABLE = pd.DataFrame(ROWS, columns=["Income", "Debt", "Age"], index=[f"secret{k}" for k in range(120)])
YOUNG, NEW = TABLE.Age < 0, np.linspace([-2, 0, 0], [2, 0, 0], 5)


def rules(model, young):
    centred = (young - young.mean()) / len(young)
    return model.subject_to(cap=model.w["Income"] <= 0.1, fair=cp.abs(centred @ model.scores) <= 0.01)


def falling(model):
    return model.subject_to(falls=cp.diff(model.f(NEW)) <= -0.01, first=model.scores[0] <= 9)


def pipeline():
    return make_pipeline(StandardScaler(), sq.SVC(kernel="linear", terms=rules)).set_output(transform="pandas")


def test_the_fit_is_the_models_solution():
    fitted = clone(sq.SVC(kernel="linear", terms=rules)).fit(TABLE, y, young=YOUNG)
    solution = rules(sq.Primal(sq.Problem(TABLE, y)), YOUNG.to_numpy()).solve()
    assert fitted.coef_[0] == approx(solution.w) and fitted.solution_.coefficients["Income"] == 0.1
    assert dict(fitted.prices_) == approx(dict(solution.prices)) and not sq.SVC().fit(TABLE, y).prices_


@pytest.mark.parametrize("routed", [False, True])
def test_each_fold_gets_its_own_rows(routed):
    with sklearn.config_context(enable_metadata_routing=routed):
        data = {"young" if routed else "svc__young": YOUNG}
        folds = KFold(3, shuffle=True, random_state=0)
        found = cross_validate(pipeline(), TABLE, y, cv=folds, params=data, return_estimator=True, return_indices=True)
    for fitted, rows in zip(found["estimator"], found["indices"]["train"], strict=True):
        covariance = np.cov(YOUNG.iloc[rows], fitted.decision_function(TABLE.iloc[rows]), bias=True)[0, 1]
        assert abs(covariance) == approx(0.01)


def test_a_search_on_joblibs_workers():
    search = GridSearchCV(pipeline(), {"svc__C": [0.1, 1]}, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(TABLE, y, svc__young=YOUNG).best_estimator_[-1].prices_.binds == {"cap": True, "fair": True}


@pytest.mark.parametrize("kind", [sq.SVC, sq.NuSVC, sq.SVR, sq.NuSVR, sq.QuantileSVR, sq.OneClassSVM])
def test_every_estimator_keeps_a_shape_also_when_pickled(kind):
    fitted = kind(terms=falling).fit(TABLE.set_axis(range(3), axis=1), y)
    pickled = pickle.dumps(fitted)
    for model in (fitted, pickle.loads(pickled)):
        scores = getattr(model, "decision_function", model.predict)(NEW)
        assert np.diff(scores) / fitted._scale(fitted.solution_) == approx(
            np.diff(fitted.solution_.decision_function(NEW))
        )
        assert np.diff(scores).max() < 0 and model.prices_.binds["falls"]
    assert b"secret" not in pickled and "row secret0" in fitted.prices_.to_frame().entry.tolist()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_each_pair_of_classes_gets_its_rows(kernel, n_jobs):
    X, labels = load_iris(return_X_y=True)

    def own_rows(model, copy_of_X):
        assert np.array_equal(copy_of_X, model.problem.X)
        return model.subject_to(low=model.f(X[-1:] + 0.1) <= 0.25)

    fitted = sq.SVC(kernel=kernel, terms=own_rows, n_jobs=n_jobs, decision_function_shape="ovo")
    fitted.fit(X, labels, copy_of_X=X)
    assert -fitted.decision_function(X[-1:] + 0.1) == approx(np.full((1, 3), 0.25))
    assert list(fitted.prices_) == [(0, 1), (0, 2), (1, 2)] and fitted.solutions_[1, 2].prices.binds["low"]
    assert not hasattr(fitted, "solution_")


def test_probabilities_and_penalties():
    fitted = sq.SVC(kernel="linear", probability=True, terms=lambda m: m.penalize(lasso=40 * cp.norm1(m.w))).fit(
        ROWS, y
    )
    assert fitted.predict_proba(ROWS).sum(axis=1) == approx(1) and abs(fitted.coef_).sum() < 1


@pytest.mark.parametrize(
    ("terms", "data", "words"),
    [
        (None, {"young": YOUNG}, "only a terms function"),
        ("w >= 0", {}, "Give a function"),
        (rules, {}, "missing a required argument: 'young'"),
        (rules, {"yong": YOUNG}, "Did you mean 'young'"),
        (rules, {"young": YOUNG[:9]}, "one value for each row"),
        (lambda model: model.w >= 0, {}, "Return the model that it is given"),
        (lambda model: sq.Primal(sq.Problem(ROWS, y)), {}, "Return the model that it is given"),
    ],
)
def test_mistakes_are_explained(terms, data, words):
    with pytest.raises(sq.InvalidProblemError, match=words):
        sq.SVC(kernel="linear", terms=terms).fit(TABLE, y, **data)


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_calibration_shows_the_terms_no_held_out_row(kernel):
    seen = []

    def record(model, sample_weight):
        seen.append((model.problem.n, len(sample_weight)))
        return model.subject_to(sure=model.scores[model.problem.y < 0] <= 0.5)

    sq.SVC(kernel=kernel, probability=True, terms=record).fit(ROWS if kernel == "rbf" else sq.RBF(1)(ROWS), y)
    assert seen == [(120, 120)] + [(96, 96)] * 5


def test_a_margin_that_the_terms_made_negative():
    with pytest.warns(UserWarning, match="Your terms made rho -"):
        sq.NuSVC(kernel="linear", terms=lambda model: model.subject_to(back=model.w <= -1)).fit(ROWS, y)
