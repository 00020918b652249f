"""modAL's habits and strategies on skqbc's learner, and on modAL's mended classes."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from modAL import models
from modAL.batch import uncertainty_batch_sampling
from modAL.disagreement import (
    consensus_entropy_sampling,
    max_disagreement_sampling,
    max_std_sampling,
    vote_entropy_sampling,
)
from modAL.multilabel import SVM_binary_minimum, avg_score
from modAL.uncertainty import entropy_sampling, margin_sampling, uncertainty_sampling
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skqbc
from skqbc._utils.rows import take_rows
from skqbc.integrations.modal import ActiveLearner, Committee
from skqbc.strategies import ALAMP, CommitteeDisagreement, Margin

X, Y = load_iris(return_X_y=True)
NAMES = np.array(["setosa", "versicolor", "virginica"])[Y]
SHUFFLED = np.random.default_rng(0).permutation(150)
TEXTS = [f"kind{label} flower id{i}" for i, label in enumerate(Y)]
READER = make_pipeline(TfidfVectorizer(), MultinomialNB())
POOLS = {
    "array": (X, MultinomialNB()),
    "sparse": (sparse.csr_array(X), MultinomialNB()),
    "numbered columns": (pd.DataFrame(np.tile(X, 40), index=SHUFFLED), MultinomialNB()),
    "list of text": (TEXTS, READER),
    "shuffled series": (pd.Series(TEXTS, index=SHUFFLED), READER),
}


@pytest.fixture(autouse=True)
def _seed_as_modal_scripts_do():
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture(params=["mended", "skqbc"])
def Learner(request):
    seeds = iter(range(100))
    if request.param == "mended":
        return ActiveLearner
    return lambda *a, **k: skqbc.ActiveLearner(*a, random_state=next(seeds), **k)


def seeded(Learner, estimator, strategy=uncertainty_sampling, **arguments):
    return Learner(estimator, strategy, X[::10], Y[::10], **arguments)


def committee_of(Learner, **arguments):
    members = [Learner(GaussianNB(), X_training=X[i::13], y_training=Y[i::13]) for i in range(4)]
    return Committee(members, **arguments)


def same_rows(one, other):
    one, other = (x.toarray() if sparse.issparse(x) else x for x in (one, other))
    return np.array_equal(one, other)


def test_the_mended_classes_are_modals_own():
    assert issubclass(ActiveLearner, models.ActiveLearner)
    assert issubclass(Committee, models.Committee)
    estimator = GaussianNB()
    learner = ActiveLearner(estimator)
    learner.teach(X[:1], Y[:1])
    learner.teach(X[50:54], Y[50:54])
    assert learner.estimator is estimator
    assert estimator.class_count_.tolist() == [1, 4]


def test_four_seed_rows_and_one_more(Learner):
    learner = Learner(GaussianNB(), X_training=X[48:52], y_training=Y[48:52])
    learner.teach(X[100].reshape(1, -1), Y[100])
    assert learner.X_training.shape == (5, 4)
    assert learner.estimator.class_count_.tolist() == [2, 2, 1]
    assert learner.fit(X[::50], Y[::50]).y_training.tolist() == [0, 1, 2]


@pytest.mark.parametrize("name", POOLS)
@pytest.mark.parametrize("host", ["learner", "committee"])
def test_every_container_from_a_cold_start(Learner, name, host):
    (pool, estimator), y = POOLS[name], pd.Series(NAMES, index=SHUFFLED)
    learners = [Learner(clone(estimator), uncertainty_sampling) for _ in range(3)]
    model = learners[0] if host == "learner" else Committee(learners)
    with pytest.raises(NotFittedError):
        model.predict(pool)
    labelled = []
    for size in (1, 8, 3, 3):
        positions, rows = model.query(pool, size, exclude=labelled)
        assert same_rows(rows, take_rows(pool, positions))
        model.teach(rows, y.iloc[positions], bootstrap=host == "committee")
        labelled.extend(positions)
    assert len(set(labelled)) == 15
    assert len(set(Y[labelled[:9]])) > 1
    assert same_rows(model.X_training, take_rows(pool, np.array(labelled)))
    assert set(model.predict(pool)) <= set(NAMES)


@pytest.mark.parametrize(
    "strategy",
    [
        uncertainty_sampling,
        margin_sampling,
        entropy_sampling,
        partial(uncertainty_batch_sampling, metric="cosine"),
    ],
    ids=["uncertainty", "margin", "entropy", "ranked batch"],
)
def test_modals_strategies_pick_what_they_pick_in_stock_modal(Learner, strategy):
    stock = seeded(models.ActiveLearner, GaussianNB(), strategy)
    learner = seeded(Learner, GaussianNB(), strategy)
    for arguments in ({}, {"n_instances": 3}):
        expected = stock.query(X, return_metrics=True, **arguments)
        for part, wanted in zip(
            learner.query(X, return_metrics=True, **arguments), expected, strict=True
        ):
            np.testing.assert_array_equal(part, wanted)


def test_a_cold_ranked_batch_keeps_its_size_and_never_repeats(Learner):
    learner = Learner(GaussianNB(), partial(uncertainty_batch_sampling, n_instances=3))
    assert sorted(learner.query(np.ones((3, 2)))[0]) == [0, 1, 2]


@pytest.mark.parametrize("name", POOLS)
def test_ranked_batches_from_every_container(Learner, name):
    pool, estimator = POOLS[name]
    known = take_rows(pool, np.arange(0, 150, 10))
    learner = Learner(clone(estimator), uncertainty_batch_sampling, known, Y[::10])
    for model in (learner, Committee([learner, learner], uncertainty_batch_sampling)):
        assert len(set(model.query(pool, 4)[0])) == 4
        assert not model.on_transformed


@pytest.mark.parametrize("estimator", [READER, None], ids=["text", "pandas output"])
def test_distances_after_the_transformers(Learner, estimator):
    pool = TEXTS if estimator else pd.DataFrame(X, columns=list("abcd"))
    estimator = estimator or make_pipeline(StandardScaler(), GaussianNB()).set_output(
        transform="pandas"
    )
    learner = Learner(clone(estimator), uncertainty_batch_sampling, on_transformed=True)
    assert learner.transform_without_estimating(pool).shape[0] == 150
    learner.teach(pool[::10], Y[::10])
    assert same_rows(
        learner.transform_without_estimating(pool), learner.estimator[0].transform(pool)
    )
    assert len(set(learner.query(pool, 4)[0])) == 4


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        (lambda model, pool: 7, [7]),
        (lambda model, pool: np.argmax(pool[:, 0]), [131]),
        (lambda model, pool: (7, pool[7]), [7]),
        (lambda model, pool: np.array([4, 9]), [4, 9]),
        (lambda model, pool, first=1: [first, 5], [1, 5]),
    ],
)
def test_every_way_that_a_function_answers(Learner, strategy, expected):
    positions, rows = seeded(Learner, GaussianNB(), strategy).query(X)
    assert positions.tolist() == expected
    np.testing.assert_array_equal(rows, X[expected])


def test_a_function_sees_only_the_rows_on_offer(Learner):
    learner = Learner(GaussianNB(), lambda model, pool, step: [0, step])
    assert learner.query(X, step=2, exclude=[0, 2], pending=[3])[0].tolist() == [1, 5]


def test_a_function_that_fails_is_called_once(Learner):
    calls = []

    def interrupted(model, pool):
        calls.append(pool)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Learner(GaussianNB(), interrupted).query(X)
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("strategy", "pool", "n", "message"),
    [
        (lambda model, pool: [3, 3], X, 1, "twice"),
        (lambda model, pool: [150], X, 1, "from 0 to 149"),
        (lambda model, pool: 0, X, 2, "named n_instances"),
        (uncertainty_sampling, X, 151, "more than the 150"),
        (uncertainty_sampling, X[:0], 1, "empty"),
    ],
)
def test_bad_queries_are_named(Learner, strategy, pool, n, message):
    with pytest.raises(ValueError, match=message):
        seeded(Learner, GaussianNB(), strategy).query(pool, n)


def test_active_regression(Learner):
    pool = np.linspace(0, 6, 61).reshape(-1, 1)
    truth = np.sin(pool)
    learner = Learner(GaussianProcessRegressor(), max_std_sampling, pool[:1], truth[:1])
    for _ in range(7):
        positions, rows = learner.query(pool)
        learner.teach(rows.reshape(1, -1), truth[positions].reshape(1, -1))
    mean, deviation = learner.predict(pool, return_std=True)
    assert np.abs(mean - truth[:, 0]).max() < 0.05
    assert deviation.max() < 0.3


@pytest.mark.parametrize("strategy", [avg_score, SVM_binary_minimum])
def test_several_labels_per_row(Learner, strategy):
    tags = (X.mean(axis=0) < X).astype(int)
    learner = Learner(OneVsRestClassifier(LogisticRegression()), strategy, X[::5], tags[::5])
    positions, rows = learner.query(X)
    learner.teach(rows, tags[positions])
    assert learner.y_training.shape == (31, 4)
    assert np.mean(learner.predict(X) == tags) > 0.8
    with pytest.raises(ValueError, match="same form"):
        learner.teach(rows, [1])
    with pytest.raises(ValueError, match="several labels"):
        Margin()(learner, X)


def test_clone_pickle_and_cross_validation(Learner):
    learner, committee = seeded(Learner, GaussianNB()), committee_of(Learner)
    assert learner.get_params()["estimator__var_smoothing"] == 1e-9
    for model in (learner, committee):
        assert is_classifier(model)
        assert "GaussianNB" in repr(model)
        assert model.classes_.tolist() == [0, 1, 2]
        assert clone(model).X_training is None
        assert pickle.loads(pickle.dumps(model)).query(X)[0] == model.query(X)[0]
        np.testing.assert_allclose(
            cross_val_score(model, X, Y), cross_val_score(GaussianNB(), X, Y)
        )


def test_a_failed_fit_is_undone_in_place():
    pipeline = make_pipeline(StandardScaler(), GaussianNB(priors=[0.5, 0.5]))
    learner = ActiveLearner(pipeline, X_training=X[:100], y_training=Y[:100])
    proba = learner.predict_proba(X)
    for call in (learner.teach, learner.fit, partial(learner.teach, only_new=True)):
        with pytest.raises(ValueError, match="priors"):
            call(X, Y)
        assert len(learner.X_training) == len(learner.y_training) == 100
        np.testing.assert_array_equal(pipeline.predict_proba(X), proba)
    assert learner.estimator is pipeline


def test_a_lesson_that_one_member_refuses_is_undone_for_all(Learner):
    committee = Committee([seeded(Learner, GaussianNB()), seeded(Learner, MultinomialNB())])
    proba = committee.vote_proba(X)
    with pytest.raises(ValueError, match="Negative"):
        committee.teach(-X[:3], Y[:3])
    assert [len(member.y_training) for member in committee] == [15, 15]
    np.testing.assert_array_equal(committee.vote_proba(X), proba)


@pytest.mark.parametrize(
    "strategy", [vote_entropy_sampling, consensus_entropy_sampling, max_disagreement_sampling]
)
def test_committee_queries_equal_stock_modals(Learner, strategy):
    stock = models.Committee(committee_of(models.ActiveLearner).learner_list, strategy)
    positions, _, scores = committee_of(Learner, query_strategy=strategy).query(
        X, 5, return_metrics=True
    )
    expected = stock.query(X, n_instances=5, return_metrics=True)
    np.testing.assert_array_equal(positions, expected[0])
    np.testing.assert_allclose(scores, expected[2])


@pytest.mark.parametrize("labels", [NAMES, Y.astype(str)], ids=["names", "digits as text"])
def test_members_that_know_different_classes_are_aligned(Learner, labels):
    halves = slice(0, 100), slice(50, 150)
    committee = Committee(
        [Learner(GaussianNB(), X_training=X[h], y_training=labels[h]) for h in halves]
    )
    assert committee.vote(X[:1]).tolist() == [[labels[0], labels[50]]]
    np.testing.assert_allclose(committee.vote_proba(X[:1]), [[[1, 0, 0], [0, 1, 0]]], atol=1e-3)
    np.testing.assert_allclose(committee.query(X, 2, return_metrics=True)[2], np.log(2))


def test_rebagging_draws_new_resamples(Learner):
    committee = Committee([Learner(GaussianNB()) for _ in range(3)])
    assert committee.fit(X, Y) is committee
    with pytest.warns(UserWarning, match="agree exactly"):
        committee.query(X)
    counts = set()
    for _ in range(2):
        committee.rebag()
        counts |= {tuple(member.estimator.class_count_) for member in committee}
    assert len(counts) == 6


def test_a_committee_of_perceptrons_votes_and_predicts(Learner):
    committee = Committee([seeded(Learner, Perceptron(random_state=i)) for i in range(3)])
    committee.query_strategy = CommitteeDisagreement()
    assert len(set(committee.vote(committee.query(X)[1])[0])) > 1
    assert committee.score(X, Y) > 0.5


def test_a_committee_can_be_a_learners_estimator(Learner):
    learner = Learner(committee_of(Learner))
    assert len(learner.query(X, 2)[0]) == 2
    learner.teach(X[:1], Y[:1], bootstrap=True)
    learner.teach(X[::5], Y[::5], bootstrap=True)
    assert learner.score(X, Y) > 0.8


def test_stock_modals_committee_teaches_our_learners():
    committee = models.Committee(
        [skqbc.ActiveLearner(GaussianNB(), random_state=i) for i in range(3)]
    )
    committee.teach(X[::5], Y[::5], bootstrap=True)
    positions, rows = committee.query(X)
    assert len(set(committee.vote(rows)[0])) > 1
    committee.teach(rows, Y[positions])
    assert [member.estimator.class_count_.sum() for member in committee] == [31] * 3


@pytest.mark.parametrize("host", [ActiveLearner, models.ActiveLearner], ids=["mended", "stock"])
def test_our_estimators_and_strategies_pick_the_same_in_modal(host):
    for estimator, strategy in [
        (skqbc.GibbsCommitteeClassifier(8, random_state=0), CommitteeDisagreement(batch="top")),
        (skqbc.AMPClassifier(random_state=0), ALAMP(batch="top")),
        (skqbc.EPClassifier(random_state=0), Margin(batch="top")),
    ]:
        assert len(set(host(clone(estimator), strategy).query(X, n_instances=2)[0])) == 2
        learner = seeded(host, estimator, strategy)
        _, _, scores = learner.query(X, n_instances=2, return_metrics=True)
        np.testing.assert_allclose(scores, np.sort(strategy.scores(estimator, X))[:-3:-1])


@pytest.mark.parametrize("members", [[], [GaussianNB()], GaussianNB()])
def test_a_committee_needs_learners(members):
    with pytest.raises(ValueError, match="learner_list"):
        Committee(members)
