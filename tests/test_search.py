"""SVCCV and SVRCV give what GridSearchCV gives over our own estimators."""

import pickle
import warnings
import weakref

import joblib
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from sklearn import config_context
from sklearn import model_selection as splitters
from sklearn.datasets import make_blobs
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.metrics import f1_score, make_scorer
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import svm_qp as sq
from svm_qp.kernels.stored import StoredGram
from svm_qp.methods.smo import SMO
from tests.family import data

pytestmark = pytest.mark.filterwarnings("ignore:The best point is on the edge", "ignore:Every candidate has")

GRID = {"C": [3, 0.1, 1], "gamma": [0.2, "scale"]}
X, y, t = data(150)
WEIGHTS = np.resize([1, 0, 2.5, 1], 150)
OF_THE_SEARCH = ("cv", "scoring", "refit", "return_train_score")


def mean_square(model, X, y):
    """A score that any change in f shows in."""
    return np.mean(getattr(model, "decision_function", model.predict)(X) ** 2)


def assert_as_grid_search(X, y, kind=sq.SVC, grid=GRID, fit=None, **options):
    options = {"cv": 3, "scoring": mean_square} | options
    ours = (sq.SVCCV if kind is sq.SVC else sq.SVRCV)(Cs=grid["C"], gammas=grid.get("gamma"), **options)
    model = kind(**{name: value for name, value in options.items() if name not in OF_THE_SEARCH})
    theirs = GridSearchCV(model, grid, **{name: options[name] for name in OF_THE_SEARCH if name in options})
    found, expected = (search.fit(X, y, **fit or {}).cv_results_ for search in (ours, theirs))
    assert found.keys() - expected.keys() == {"relative_gap"} and found["params"] == expected["params"]
    for key in expected:
        if key.endswith("_time") or key.startswith("param"):
            assert len(found[key]) == len(found["params"])
        elif not key.startswith("rank"):
            assert found[key] == approx(expected[key], rel=2e-5, abs=1e-7), key
    assert (found["relative_gap"] <= 1e-6).all() and ours.best_score_ == approx(theirs.best_score_, rel=2e-5)
    return ours, theirs


@pytest.mark.parametrize("n", [150, 1500])
@pytest.mark.parametrize("kind", [sq.SVC, sq.SVR])
def test_the_scores_and_the_refit(kind, n):
    X, y, t = data(n)
    ours, theirs = assert_as_grid_search(X, y if kind is sq.SVC else t, kind, scoring=None, return_train_score=True)
    assert np.array_equal(ours.cv_results_["rank_test_score"], theirs.cv_results_["rank_test_score"])
    assert (ours.best_params_, ours.best_index_, ours.n_splits_) == (theirs.best_params_, theirs.best_index_, 3)
    assert ours.predict(X) == approx(theirs.predict(X)) and ours.score(X, y) == approx(theirs.score(X, y))


@pytest.mark.parametrize(
    "options",
    [
        {"class_weight": "balanced"},
        {"class_weight": {1: 3}},
        {"loss": "squared_hinge"},
        {"fit_intercept": False},
        {"kernel": "poly", "coef0": 1, "degree": 2},
        {"kernel": "laplacian"},
        {"solver": "CLARABEL"},
        {"probability": True, "scoring": "neg_log_loss"},
        {"scoring": "roc_auc"},
        {"scoring": make_scorer(f1_score, pos_label=-1)},
        {"scoring": {"area": "roc_auc", "right": "accuracy"}, "refit": "area"},
        {"scoring": lambda model, X, y: {"C": model.C, "f": mean_square(model, X[::2] + 1, y)}, "refit": "f"},
    ],
    ids=" and ".join,
)
@pytest.mark.filterwarnings("ignore:The scor.* sample_weight")
def test_options(options):
    assert_as_grid_search(X, y, fit={"sample_weight": WEIGHTS}, **options)


def test_weights_reach_the_scorer():
    weighted, _ = assert_as_grid_search(X, y, fit={"sample_weight": WEIGHTS}, scoring="accuracy")
    assert_as_grid_search(X, t, sq.SVR, fit={"sample_weight": WEIGHTS}, scoring="neg_mean_absolute_error")
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        weighted.set_params(scoring=mean_square).fit(X, y, WEIGHTS)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["linear", "precomputed", laplacian_kernel, sq.RBF() + sq.Linear()])
def test_kernels_with_no_gamma(kernel, classes):
    X, y = make_blobs(120, 3, centers=classes, cluster_std=6, random_state=0)
    X = laplacian_kernel(X / 6) if kernel == "precomputed" else X / 6
    assert_as_grid_search(X, y, grid={"C": GRID["C"]}, kernel=kernel)


def test_a_precomputed_kernel_is_cut_where_each_fit_stands_alone():
    assert_as_grid_search(laplacian_kernel(X), y, grid={"C": [1, 2]}, kernel="precomputed", solver="CLARABEL")


@pytest.mark.parametrize("form", [list, pd.Series, lambda words: pd.DataFrame({"word": words})])
def test_a_kernel_function_gets_the_samples_as_they_were_given(form):
    def shared_letters(A, B):
        A, B = (samples["word"] if isinstance(samples, pd.DataFrame) else samples for samples in (A, B))
        return np.array([[len(set(a.lower()) & set(b.lower())) for b in B] for a in A], float)

    words, labels = form(["ab", "ac", "ad", "xy", "xz", "xw"]), [1, 1, 1, 0, 0, 0]
    ours, _ = assert_as_grid_search(words, labels, grid={"C": [1]}, kernel=shared_letters, scoring="accuracy")
    assert ours.best_score_ == 1


def test_groups_are_routed_to_it():
    search, groups = sq.SVCCV(Cs=[1], gammas=[1], cv=splitters.GroupKFold(2)), np.arange(150) % 7
    with config_context(enable_metadata_routing=True):
        scores = splitters.cross_val_score(search, X, y, cv=2, params={"groups": groups})
    assert scores == approx(splitters.cross_val_score(sq.SVC(gamma=1), X, y, cv=2))


def test_the_default_grid_reaches_the_small_columns_of_a_linear_model():
    with_noise = np.column_stack([X, 1e5 * np.random.default_rng(5).normal(size=150)])
    plain, noisy = (sq.SVCCV(kernel="linear", cv=3).fit(rows, y).best_score_ for rows in (X, with_noise))
    assert noisy == approx(plain, abs=0.03) and plain > np.mean(y > 0) + 0.05
    with pytest.warns(UserWarning, match="Every candidate has the score"):
        sq.SVCCV(kernel="linear", Cs=[1e-9, 1e-8]).fit(X, y)


def test_several_classes_with_balanced_weights():
    X, y = make_blobs([90, 40, 20], 3, cluster_std=6, random_state=0)
    assert_as_grid_search(X / 6, np.array(list("cab"))[y], class_weight="balanced", decision_function_shape="ovo")


def test_a_class_that_a_split_does_not_train_on_is_never_predicted():
    labels = np.where(np.arange(150) < 20, 7, y)
    assert_as_grid_search(X, labels, cv=splitters.KFold(3), scoring="accuracy")


@pytest.mark.parametrize(
    "cv",
    [
        splitters.GroupKFold(3),
        splitters.ShuffleSplit(2, test_size=0.2, train_size=0.4, random_state=0),
        splitters.TimeSeriesSplit(3),
        [(np.random.default_rng(0).integers(0, 150, 150), np.arange(50))],
    ],
    ids=["groups", "shuffled", "time", "rows drawn twice"],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_splitters(cv):
    assert_as_grid_search(X, y, fit={"groups": np.arange(150) % 7}, cv=cv, class_weight="balanced")


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, pd.DataFrame, np.ndarray.tolist, np.float32])
def test_data_as_users_hold_it(form):
    labels = pd.Series(np.where(y > 0, "yes", "no"), index=np.arange(150)[::-1])
    assert_as_grid_search(form(X.round(1)), labels, scoring="accuracy")


def test_sparse_rows_that_use_few_of_their_columns():
    wide = sparse.hstack([sparse.csr_array(X), sparse.csr_array((150, 200_000))], format="csr")
    assert_as_grid_search(wide, y, grid={"C": [1, 2], "gamma": [0.2]})
    assert_as_grid_search(wide, y, grid={"C": [1, 2]}, kernel="linear")


def test_terms_get_only_their_splits_rows():
    def fair(model, group):
        return model.subject_to(fair=model.scores @ (group - group.mean()) == 0)

    assert_as_grid_search(X, y, grid={"C": [1, 2]}, fit={"group": 1.0 * (X[:, 0] > 2)}, kernel="linear", terms=fair)


@pytest.mark.parametrize(("megabytes", "matrices"), [(1000, 2), (30, 2), (0, 0)])
def test_a_gram_matrix_is_made_once_for_all_splits_if_it_fits(megabytes, matrices, monkeypatch):
    made, of = [], StoredGram.of
    monkeypatch.setattr("svm_qp.search.schedule.STORED_BYTES", megabytes * 1e6)
    monkeypatch.setattr(StoredGram, "of", lambda gram: made.append(weakref.ref((own := of(gram)).values)) or own)
    assert_as_grid_search(*data(1700)[:2], grid={"C": [1, 3], "gamma": [0.1, 0.3]})
    assert len(made) == matrices * (megabytes > 0) or (megabytes == 30 and joblib.cpu_count() > 2)
    assert not any(matrix() is not None for matrix in made)


def test_each_C_starts_from_the_one_before(monkeypatch):
    cold, start = [], SMO.__init__
    monkeypatch.setattr(
        SMO, "__init__", lambda *given, **named: cold.append(given[4] is None) or start(*given, **named)
    )
    sq.SVCCV(Cs=[1, 2, 4, 8], gammas=[0.2], cv=3, refit=False).fit(*data(1500)[:2])
    assert (len(cold), sum(cold)) == (12, 3)


def test_workers_and_a_dask_cluster_give_the_serial_results():
    from dask.distributed import Client, LocalCluster

    def scores(n_jobs):
        search = sq.SVRCV(Cs=3, gammas=2, cv=3, n_jobs=n_jobs, refit=False).fit(*data(900)[::2])
        return search.cv_results_["split1_test_score"]

    assert scores(2) == approx(scores(None), rel=1e-9)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        spread = scores(-1)
        assert any(client.run(lambda: "svm_qp.search.trials" in __import__("sys").modules).values())
    assert spread == approx(scores(None), rel=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear", "poly"])
def test_the_default_grid_does_not_depend_on_the_units(kernel):
    moved = 1e3 * X + (kernel != "poly") * np.array([0, 0, 1e7])
    plain, scaled = (sq.SVCCV(kernel=kernel, Cs=4, cv=3, scoring="roc_auc").fit(rows, y) for rows in (X, moved))
    assert scaled.cv_results_["mean_test_score"] == approx(plain.cv_results_["mean_test_score"], abs=1e-3)
    assert plain.best_score_ > 0.8 and len(plain.cv_results_["params"]) == (4 if kernel == "linear" else 20)


def test_the_default_grid_follows_the_unit_of_y_and_of_the_weights():
    plain = sq.SVRCV(cv=3, gammas=1).fit(X, t)
    scaled = sq.SVRCV(cv=3, gammas=1, epsilon=1e3).fit(X, 1e4 * t + 5, sample_weight=np.full(150, 1e-3))
    assert scaled.cv_results_["mean_test_score"] == approx(plain.cv_results_["mean_test_score"], abs=1e-5)


def test_a_best_point_on_the_edge_is_reported():
    X, y = sq.datasets.moons(200)
    with pytest.warns(UserWarning, match=r"C = 0.2 is its highest and gamma = 0.3 is its highest.*Cs and gammas"):
        assert sq.SVCCV(Cs=[0.01, 0.05, 0.2], gammas=[0.01, 0.3]).fit(X, y).edges_ == {
            "C": "highest",
            "gamma": "highest",
        }
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert sq.SVCCV().fit(X, y).edges_ == {}
        assert sq.SVCCV(Cs=[1, 2, 3], kernel="linear").fit(*sq.datasets.separable()).edges_ == {}  # All tie.


def test_a_fit_that_fails_costs_only_its_own_score():
    search = sq.SVCCV(Cs=[0.1, np.inf, 1], kernel="linear", cv=3)
    with pytest.warns(FitFailedWarning, match=r"3 of 9 fits failed.*C = inf: No hyperplane"):
        results = search.fit(X, y).cv_results_
    assert np.isnan(results["mean_test_score"]).tolist() == [False, True, False] and results["rank_test_score"][1] == 3
    with pytest.raises(sq.InfeasibleError):
        search.set_params(error_score="raise").fit(X, y)
    assert search.cv_results_ is results
    with pytest.raises(sq.InvalidProblemError, match=r"9 of 9 fits failed.*(indefinite|semidefinite)"):
        sq.SVCCV(Cs=3, gammas=[1.0], kernel="sigmoid", cv=3).fit(X, y)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"Cs": []}, "Cs is"),
        ({"Cs": 0}, "Cs is"),
        ({"Cs": [1, -1]}, "C is -1"),
        ({"Cs": [[1, 2]]}, "C is"),
        ({"gammas": [0.1, "big"]}, "gamma='big'"),
        ({"gammas": [[1, 2]]}, "gamma="),
        ({"gammas": [1], "kernel": sq.RBF(2)}, "kernel object"),
        ({"scoring": "best"}, "scoring"),
        ({"scoring": ["accuracy", "f1"]}, "several scorers"),
        ({"cv": 1}, "n_splits"),
        ({"cv": []}, "no splits"),
        ({"cv": [([0, 1, 999], [2])]}, "cv"),
        ({"cv": splitters.GroupKFold()}, "groups"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"tol": 2}, "tol"),
        ({"max_time": -1}, "max_time"),
        ({"error_score": "skip"}, "error_score"),
    ],
)
def test_bad_settings(options, words):
    with pytest.raises(sq.InvalidProblemError, match=words):
        sq.SVCCV(**options).fit(X, y)


def test_it_ships_as_an_estimator():
    search = sq.SVCCV(Cs=3, gammas=2, cv=3)
    with pytest.raises(NotFittedError):
        search.predict(X)
    pipeline = make_pipeline(StandardScaler(), search).fit(X, y)
    assert np.array_equal(pickle.loads(pickle.dumps(pipeline)).predict(X), pipeline.predict(X))
    assert not hasattr(search, "predict_proba") and search.classes_.tolist() == [-1, 1]
    with pytest.raises(AttributeError, match="refit=False"):
        search.set_params(refit=False).fit(X, y).predict(X)
    assert search.set_params(refit=lambda results: 4).fit(X, y).best_params_ == search.cv_results_["params"][4]
    with pytest.raises(sq.InvalidProblemError, match="No one scorer"):
        search.set_params(scoring=["f1", "accuracy"]).fit(X, y).score(X, y)


@parametrize_with_checks([sq.SVCCV(Cs=[1, 2], gammas=["scale"], cv=2), sq.SVRCV(Cs=[1, 2], gammas=["scale"], cv=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
