"""ActiveLearner's loop: containers, labels, cold starts, laziness and bad input."""

import pickle

import numpy as np
import pandas as pd
import pyarrow
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skqbc import (
    ActiveLearner,
    AMPClassifier,
    EmptyVersionSpaceError,
    EPClassifier,
    GibbsCommitteeClassifier,
)
from skqbc._utils.pipelines import _SPARSE_TAG_IS_WRONG
from skqbc._utils.rows import take_rows
from skqbc.strategies import LabelInformedALAMP, RandomSampling

X, Y = load_iris(return_X_y=True)
SHUFFLED = np.random.default_rng(0).permutation(150)
TEXTS = [f"a flower of kind{label} with id{i}" for i, label in enumerate(Y)]


def run(learner, pool, y=Y, rounds=3, size=4):
    labelled = []
    for _ in range(rounds):
        positions, rows = learner.query(pool, size, exclude=labelled)
        learner.teach(rows, take_rows(y, positions))
        labelled.extend(positions)
    assert len(set(labelled)) == rounds * size
    return np.array(labelled)


def dense(rows):
    return rows.toarray() if sparse.issparse(rows) else np.asarray(rows)


@pytest.mark.parametrize("estimator", [None, LogisticRegression()], ids=["default", "logistic"])
@pytest.mark.parametrize(
    "pool",
    [
        X,
        X.astype(np.float32),
        X.tolist(),
        pd.DataFrame(X),
        pd.DataFrame(X, columns=list("abcd"), index=SHUFFLED).astype({"a": "Float64"}),
        sparse.csr_matrix(X),
        sparse.csr_array(X),
    ],
    ids=lambda pool: type(pool).__name__,
)
def test_rows_come_back_by_position_in_their_container(pool, estimator):
    learner = ActiveLearner(estimator, random_state=0)
    labelled = run(learner, pool)
    assert type(learner.X_training) is type(pool)
    np.testing.assert_allclose(dense(learner.X_training).astype(float), X[labelled], rtol=1e-6)
    np.testing.assert_array_equal(learner.y_training, Y[labelled])
    assert learner.score(pool, Y) > 0.6


@pytest.mark.parametrize(
    "pool",
    [sparse.coo_matrix(X), sparse.csc_array(X), pyarrow.table(list(X.T), names=list("abcd"))],
    ids=["coo", "csc", "arrow"],
)
def test_containers_without_row_access_are_converted(pool):
    learner = ActiveLearner(LogisticRegression(), random_state=0)
    labelled = run(learner, pool)
    np.testing.assert_array_equal(dense(learner.X_training), X[labelled])


@pytest.mark.parametrize(
    "pool",
    [TEXTS, np.array(TEXTS), pd.Series(TEXTS, index=SHUFFLED + 100), pd.Series(TEXTS).array],
    ids=["list", "array", "series", "pandas array"],
)
def test_text_through_a_pipeline(pool):
    learner = ActiveLearner(make_pipeline(TfidfVectorizer(), EPClassifier()), random_state=0)
    labelled = run(learner, pool)
    assert list(learner.X_training) == [TEXTS[i] for i in labelled]
    assert learner.score(pool, Y) > 0.9


def test_a_batch_is_diverse_after_the_transformers():
    pool = [
        f"{topic} {'!' * i}"
        for topic in ("red", "blue", "green", "grey", "pink")
        for i in range(20)
    ]
    learner = ActiveLearner(make_pipeline(TfidfVectorizer(), LogisticRegression()))
    for _ in range(2):
        assert len(set(learner.query(pool, 5)[0] // 20)) == 5
        learner.teach(["red blue green", "grey pink"], [0, 1])


def test_a_mixed_table_keeps_its_names_and_types():
    table = pd.DataFrame(
        {
            "length": np.where(SHUFFLED < 30, np.nan, X[:, 2]),
            "count": np.arange(150),
            "shape": pd.Categorical(np.where(X[:, 3] > 1, "wide", "narrow")),
            "note": TEXTS,
            "day": pd.date_range("2020-01-01", periods=150),
        },
        index=[f"row{i}" for i in SHUFFLED],
    )
    columns = make_column_transformer(
        (SimpleImputer(), ["length"]),
        (OneHotEncoder(handle_unknown="ignore"), ["shape"]),
        (TfidfVectorizer(), "note"),
    )
    learner = ActiveLearner(make_pipeline(columns, EPClassifier()), random_state=0)
    labelled = run(learner, table, pd.Series(Y, index=table.index))
    pd.testing.assert_frame_equal(learner.X_training, table.iloc[labelled])


@pytest.mark.parametrize("estimator", [EPClassifier(kernel="linear"), GaussianNB()], ids=repr)
@pytest.mark.parametrize(
    "y",
    [
        Y == 0,
        2 * Y - 1,
        Y.astype(float),
        Y.astype(np.uint8),
        Y.astype(str).tolist(),
        np.array(["a", "bb", "ccc"], dtype=object)[Y],
        pd.Series(Y, index=SHUFFLED, dtype="Int64"),
        pd.Series(Y.astype(str), dtype="category"),
        pd.Series(Y.astype(str), dtype="string"),
    ],
    ids=["bool", "signs", "float", "uint", "digits", "object", "Int64", "category", "string"],
)
def test_any_type_of_label(y, estimator):
    learner = ActiveLearner(estimator, random_state=0)
    run(learner, X, y, size=6)
    predicted, given = learner.predict(X).tolist(), np.array(y).tolist()
    assert type(predicted[0]) is type(given[0])
    assert np.mean([a == b for a, b in zip(predicted, given, strict=True)]) > 0.6


ESTIMATORS = [
    None,
    LogisticRegression(),
    make_pipeline(StandardScaler(), AMPClassifier()),
    GibbsCommitteeClassifier(8),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=["default", "logistic", "amp", "gibbs"])
def test_no_labels_then_one_class_then_a_late_class(estimator):
    learner = ActiveLearner(estimator, random_state=0)
    assert learner.X_training is learner.y_training is None
    with pytest.raises(NotFittedError, match="no labels"):
        learner.predict(X)
    assert len(set(Y[learner.query(X, 6)[0]])) > 1
    learner.teach(X[:1], "m")
    assert set(learner.predict(X)) == {"m"}
    assert learner.predict_proba(X).tolist() == [[1.0]] * 150
    assert Y[learner.query(X, 3)[0]].max() > 0
    learner.teach(X[100:104], ["z"] * 4)
    learner.teach(X[50:54], ["early"] * 4)
    assert learner.classes_.tolist() == ["early", "m", "z"]
    assert learner.predict_proba(X[100:104]).mean(axis=0).argmax() == 2


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=["default", "logistic", "amp", "gibbs"])
def test_declared_classes_each_have_a_column(estimator):
    learner = ActiveLearner(estimator, classes=set(range(10)), random_state=0)
    for rows, label in ((X[:5], 7), (X[50:55], 2), (X[100:105], 4)):
        learner.teach(rows, [label] * 5)
        proba = learner.predict_proba(X)
        assert proba.shape == (150, 10)
        np.testing.assert_allclose(proba.sum(axis=1), 1)
        np.testing.assert_array_equal(proba.argmax(axis=1), learner.predict(X))
        assert len(learner.query(X, 2)[0]) == 2
    with pytest.raises(ValueError, match=r"\[10\] are not among the declared"):
        learner.teach(X[:1], [10])


def test_classes_declared_inside_a_pipeline_count_too():
    learner = ActiveLearner(make_pipeline(StandardScaler(), EPClassifier(classes=["a", "b"])))
    learner.teach(X[:1], ["b"])
    assert learner.predict_proba(X[:1]).tolist() == [[0, 1]]
    with pytest.raises(ValueError, match="not among the declared"):
        learner.teach(X[:1], ["c"])


class Counting(GaussianNB):
    fits = 0

    def fit(self, X, y, **arguments):
        Counting.fits += 1
        return super().fit(X, y, **arguments)


def test_many_lessons_cost_one_fit(monkeypatch):
    monkeypatch.setattr(Counting, "fits", 0)
    learner = ActiveLearner(Counting())
    for i in range(300):
        learner.teach(X[[i % 150]], Y[i % 150])
    assert Counting.fits == 0
    learner.query(X)
    learner.predict(X)
    assert Counting.fits == 1
    assert learner.estimator.class_count_.sum() == 300


def test_a_fitted_model_is_used_as_it_is_and_never_changed(monkeypatch):
    fitted = Counting().fit(X, Y)
    before = pickle.dumps(fitted)
    monkeypatch.setattr(Counting, "fits", 0)
    learner = ActiveLearner(fitted)
    assert learner.query(X)[0] == fitted.predict_proba(X).max(axis=1).argmin()
    assert learner.score(X, Y) == fitted.score(X, Y)
    assert Counting.fits == 0
    learner.teach(X[::10], Y[::10])
    assert learner.estimator.class_count_.sum() == 15
    assert pickle.dumps(fitted) == before


def test_an_earlier_estimator_stays_as_it_was():
    learner = ActiveLearner(EPClassifier(kernel="linear", noise=0.5), None, X[::10], Y[::10])
    earlier, proba = learner.estimator, learner.predict_proba(X)
    learner.teach(X[1::10], Y[1::10])
    cold = EPClassifier(kernel="linear", noise=0.5).fit(learner.X_training, learner.y_training)
    np.testing.assert_allclose(learner.predict_proba(X), cold.predict_proba(X), atol=0.02)
    np.testing.assert_array_equal(earlier.predict_proba(X), proba)


@pytest.mark.parametrize("rows", [X[:2].copy(), X[:2].tolist()], ids=["array", "list"])
def test_the_callers_rows_may_be_reused(rows):
    labels = np.array([0, 1])
    learner = ActiveLearner(None, None, rows, labels)
    rows[0][0] = -1.0
    labels[0] = 5
    np.testing.assert_array_equal(learner.X_training, X[:2])
    assert learner.y_training.tolist() == [0, 1]


def test_bootstrap_follows_the_seed_and_keeps_every_label():
    def counts(seed):
        learner = ActiveLearner(GaussianNB(), None, X, Y, bootstrap_init=True, random_state=seed)
        np.testing.assert_array_equal(learner.y_training, Y)
        return learner.estimator.class_count_.tolist()

    assert counts(0) == counts(0) != counts(1)
    assert sum(counts(0)) == 150


def test_only_new_fits_these_rows_alone():
    learner = ActiveLearner(GaussianNB(), None, X, Y)
    learner.teach(X[::10], Y[::10], only_new=True)
    assert (learner.estimator.class_count_.sum(), len(learner.y_training)) == (15, 150)
    learner.teach(X[:1], Y[:1])
    assert learner.estimator.class_count_.sum() == 151


def test_only_new_keeps_what_a_warm_started_model_knows():
    learner = ActiveLearner(SGDClassifier(warm_start=True, random_state=0), None, X, Y)
    learner.teach(X[::9], Y[::9], only_new=True)
    twin = SGDClassifier(warm_start=True, random_state=0).fit(X, Y).fit(X[::9], Y[::9])
    with pytest.raises(ValueError, match=r"class|coef_init"):
        learner.teach(X[:1], Y[:1], only_new=True)
    np.testing.assert_array_equal(learner.estimator.coef_, twin.coef_)


def test_arguments_reach_the_estimator_and_the_strategy():
    learner = ActiveLearner(GaussianNB(), LabelInformedALAMP(), X, Y, sample_weight=Y + 1.0)
    assert learner.estimator.class_count_.tolist() == [50, 100, 150]
    wrong = np.where(np.arange(150) == 7, 2, Y)
    positions, _, scores = learner.query(X, y_pool=wrong, return_metrics=True)
    assert (positions.tolist(), scores.shape) == ([7], (1,))


def test_a_seeded_random_strategy_moves_on_as_labels_come():
    learner = ActiveLearner(GaussianNB(), RandomSampling(random_state=0))
    picks = []
    for i in range(6):
        picks.append(learner.query(X)[0][0])
        learner.teach(X[[i]], [0])
    assert len(set(picks)) > 3


def test_even_an_unseeded_learner_resumes_from_a_pickle():
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    for estimator in (None, RandomForestClassifier(5), GibbsCommitteeClassifier(8)):
        learner = ActiveLearner(estimator)
        labelled = run(learner, X)
        twin = pickle.loads(pickle.dumps(learner))
        np.testing.assert_array_equal(
            twin.query(X, 5, exclude=labelled)[0], learner.query(X, 5, exclude=labelled)[0]
        )
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize(
    "seed", [int, np.random.default_rng, np.random.RandomState], ids=lambda f: f.__name__
)
def test_the_seed_decides_the_whole_run(seed):
    first, again, other = (
        run(ActiveLearner(RandomForestClassifier(5), random_state=seed(i)), X) for i in (0, 0, 1)
    )
    assert first.tolist() == again.tolist() != other.tolist()


@pytest.mark.parametrize("n_known", [1, 15], ids=["one class", "three classes"])
@pytest.mark.parametrize("wrap", [np.array, lambda x: x.tolist(), pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize(
    "estimator",
    [
        EPClassifier(kernel="linear"),
        make_pipeline(StandardScaler(with_mean=False), SGDClassifier()),
    ],
    ids=["bare", "pipeline"],
)
def test_a_bad_lesson_is_refused_at_once_and_changes_nothing(estimator, wrap, n_known):
    learner = ActiveLearner(estimator, None, wrap(X[::10][:n_known]), Y[::10][:n_known])
    before = pickle.dumps(learner)
    for rows, labels, message in [
        (wrap(X[:2] * np.nan), [0, 1], "NaN"),
        (wrap(X[:2] * np.inf), [0, 1], "infinity"),
        (wrap(X[:2, :3]), [0, 1], "shape|columns"),
        ([["a", "b", "c", "d"]], [0], "convert|dtype|string|data types"),
        (wrap(X[:2]), [0], "2 rows and 1 labels"),
        (wrap(X[:0]), [], "0 rows"),
        (X[0], [0], "two-dimensional"),
        (wrap(X[:2]), [0, None], "position 1 is missing"),
        (wrap(X[:2]), [0, np.nan], "position 1 is missing"),
        (wrap(X[:2]), [0, "a"], "mix text and numbers"),
        (wrap(X[:2]), ["a", "b"], "mix text and numbers"),
        (wrap(X[:2]), [0.5, 1.5], "continuous"),
        (wrap(X[:2]), np.eye(2), "one label per row"),
    ]:
        with pytest.raises(ValueError, match=message):
            learner.teach(rows, labels)
        assert pickle.dumps(learner) == before
    for call in (learner.query, learner.predict):
        with pytest.raises(ValueError, match=r"features|shape|columns"):
            call(wrap(X[:, :3]))
    learner.teach(wrap(X[-2:]), Y[-2:])
    assert len(learner.query(wrap(X), 2)[0]) == 2


@pytest.mark.parametrize(
    ("estimator", "rows", "message"),
    [
        (None, TEXTS[:2], "TfidfVectorizer"),
        (make_pipeline(StandardScaler(), GaussianNB()), [["a"], ["b"]], "could not convert"),
        (make_pipeline(TfidfVectorizer(min_df=2), EPClassifier()), ["ab", None], "missing cells"),
        (make_pipeline(TfidfVectorizer(), EPClassifier()), pd.Series(["ab", None]), "missing"),
        (make_pipeline(PCA(3), EPClassifier()), X[:2] * np.nan, "NaN"),
        pytest.param(
            GaussianNB(),
            sparse.csr_array(X[:2]),
            "dense",
            marks=pytest.mark.skipif(_SPARSE_TAG_IS_WRONG, reason="the tags do not tell"),
        ),
        (MultinomialNB(), -X[:2], "Negative"),
        (None, [[1, 2], [3]], "shape"),
    ],
)
def test_a_first_lesson_that_could_never_be_fitted_is_refused(estimator, rows, message):
    learner = ActiveLearner(estimator)
    with pytest.raises(ValueError, match=message):
        learner.teach(rows, [0, 1])
    assert learner.X_training is None


def test_too_few_rows_is_no_reason_to_refuse_a_lesson():
    gaps = np.where(np.eye(150, 4) == 1, np.nan, X)
    learner = ActiveLearner(make_pipeline(SimpleImputer(), PCA(3), GaussianNB()))
    learner.teach(gaps[:2], [0, 1])
    with pytest.raises(ValueError, match=r"(?s)n_components.*2 labels, which are kept"):
        learner.predict(gaps)
    learner.teach(gaps[2:], Y[2:])
    assert learner.score(gaps, Y) > 0.7


@pytest.mark.parametrize("make", [GibbsCommitteeClassifier, EPClassifier, AMPClassifier])
def test_contradictions_are_refused_at_once_without_noise(make):
    estimator = make(noise=0, fit_intercept=False)
    if make is EPClassifier:
        estimator.set_params(kernel="linear")
    learner = ActiveLearner(estimator, None, [[1, 0], [0, 1], [-1, -1]], [1, 1, 0])
    with pytest.raises(EmptyVersionSpaceError, match="noise=") as caught:
        learner.teach([[2, 0]], [0])
    assert {0, 3} <= set(caught.value.rows)
    assert len(learner.y_training) == 3
    assert learner.predict([[2, 0]]) == [1]


def test_a_failed_fit_keeps_the_earlier_labels():
    learner = ActiveLearner(GaussianNB(), None, X, Y)
    with pytest.raises(ValueError, match="NaN"):
        learner.fit(X * np.nan, Y)
    assert learner.estimator.class_count_.sum() == len(learner.y_training) == 150


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimator": GaussianNB}, "must be a classifier"),
        ({"estimator": "forest"}, "must be a classifier"),
        ({"query_strategy": RandomSampling}, "like Margin"),
        ({"query_strategy": "margin"}, "like Margin"),
        ({"X_training": X}, "together"),
        ({"classes": [1]}, "two or more"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ActiveLearner(**arguments)


def test_a_misspelt_setting_is_refused():
    with pytest.raises(TypeError, match="random_sate"):
        ActiveLearner(random_sate=0)
