"""Each strategy's scores against their definition, and the models that each one takes."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import chisquare, entropy
from sklearn import ensemble
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression, LogisticRegression, Perceptron
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from skqbc import (
    ActiveLearner,
    AMPClassifier,
    EPClassifier,
    GibbsCommitteeClassifier,
    PerceptronCommitteeClassifier,
)
from skqbc.strategies import (
    ALAMP,
    CommitteeDisagreement,
    InformationGain,
    LabelInformedALAMP,
    Margin,
    RandomSampling,
    Strategy,
)

X, Y = load_iris(return_X_y=True)
X = X - X.mean(axis=0)
NAMES = np.array(["setosa", "versicolor", "virginica"])[Y]


def test_margin_is_the_gap_between_the_two_leaders():
    model = LogisticRegression().fit(X[::5], Y[::5])
    proba, raw = np.sort(model.predict_proba(X)), np.sort(model.decision_function(X))
    np.testing.assert_allclose(Margin().scores(model, X), 1 - proba[:, -1] + proba[:, -2])
    np.testing.assert_allclose(Margin("score").scores(model, X), raw[:, -2] - raw[:, -1])


def test_margin_on_score_is_the_papers_rule():
    model = EPClassifier(kernel="linear", noise=0, fit_intercept=False).fit(X[::5], X[::5, 0] > 0)
    np.testing.assert_allclose(Margin("score").scores(model, X), -np.abs(X @ model.coef_[0]))


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "make", [AMPClassifier, GibbsCommitteeClassifier, PerceptronCommitteeClassifier]
)
def test_margin_on_score_loses_no_precision_on_single_precision_rows(make, wrap):
    model = make(random_state=0).fit(X[::9], Y[::9])
    pool = wrap(np.tile(X, (2, 1)).astype(np.float32))
    raw = np.sort(model.latent_scores(pool))
    np.testing.assert_allclose(Margin("score").scores(model, pool), raw[:, -2] - raw[:, -1], 1e-10)


def test_margin_still_ranks_rows_whose_probability_rounds_to_one():
    model = LogisticRegression().fit([[-1], [1]], [0, 1])
    assert Margin()(model, [[-900], [-300], [-600]])[0] == [1]


def test_margin_of_a_list_of_models_uses_their_average():
    models = [GaussianNB().fit(X[i::7], NAMES[i::7]) for i in range(3)]
    proba = np.sort(np.mean([model.predict_proba(X) for model in models], axis=0))
    np.testing.assert_allclose(
        Margin().scores(models, X), 1 - proba[:, -1] + proba[:, -2], atol=1e-12
    )


def test_alamp_is_the_score_in_standard_deviations():
    model = GibbsCommitteeClassifier(noise=0.5, random_state=0).fit(X[::9], Y[::9] == 2)
    draws = X @ model.members_.T + model.member_intercepts_
    expected = -np.abs(draws.mean(axis=1)) / draws.std(axis=1)
    np.testing.assert_allclose(ALAMP().scores(model, X), expected, rtol=0.02)


def test_label_informed_alamp_is_the_surprise_of_the_label():
    model = LogisticRegression().fit(X[::5], NAMES[::5])
    expected = -np.log(model.predict_proba(X)[np.arange(150), Y])
    np.testing.assert_allclose(LabelInformedALAMP().scores(model, X, pd.Series(NAMES)), expected)


def test_label_informed_alamp_goes_for_an_unseen_class():
    model = EPClassifier(kernel="linear").fit(X[:100:10], Y[:100:10])
    assert (Y[LabelInformedALAMP(batch="top")(model, X, 3, y_pool=Y)[0]] == 2).all()


@pytest.mark.parametrize(
    ("y_pool", "message"),
    [(None, "pass y_pool"), (Y[:9], "9 labels for 150 rows"), (NAMES, "mix text and numbers")],
)
def test_label_informed_alamp_checks_the_labels(y_pool, message):
    with pytest.raises(ValueError, match=message):
        LabelInformedALAMP()(GaussianNB().fit(X, Y), X, y_pool=y_pool)


def test_random_sampling_is_uniform():
    picks = [
        RandomSampling(random_state=s)(GaussianNB(), X[:12], 2, exclude=[3]) for s in range(550)
    ]
    counts = np.bincount(np.concatenate([positions for positions, _ in picks]))
    assert counts[3] == 0
    assert chisquare(np.delete(counts, 3)).pvalue > 0.01


def test_random_sampling_reaches_the_whole_of_a_long_pool():
    positions, _ = RandomSampling(random_state=0)(GaussianNB(), np.empty((200_000, 1)), 2000)
    assert chisquare(np.bincount(positions // 20_000, minlength=10)).pvalue > 0.01


@pytest.mark.parametrize("labels", [Y, NAMES, Y.astype(str), 2 * Y - 1], ids=lambda y: str(y[0]))
def test_disagreement_measures_on_a_forest(labels):
    forest = ensemble.RandomForestClassifier(9, max_depth=1, random_state=0).fit(X, labels)
    proba = np.array([tree.predict_proba(X) for tree in forest.estimators_])
    shares = np.eye(3)[proba.argmax(axis=2)].mean(axis=0)
    expected = {
        "vote_entropy": entropy(shares, axis=1),
        "vote_balance": 1 - np.sort(shares)[:, -1] + np.sort(shares)[:, -2],
        "kl": entropy(proba, proba.mean(axis=0)[None], axis=2).mean(axis=0),
    }
    for measure, values in expected.items():
        scores = CommitteeDisagreement(measure).scores(forest, X)
        np.testing.assert_allclose(scores, values, atol=1e-8)


VOTERS = [("a", GaussianNB()), ("b", LinearSVC()), ("c", DecisionTreeClassifier(max_depth=1))]


@pytest.mark.parametrize(
    "committee",
    [
        ensemble.ExtraTreesClassifier(5, random_state=0),
        ensemble.BaggingClassifier(n_estimators=5, max_features=2, max_samples=4, random_state=0),
        ensemble.BaggingClassifier(Perceptron(), n_estimators=5, random_state=0),
        ensemble.AdaBoostClassifier(n_estimators=5, random_state=0),
        ensemble.VotingClassifier(VOTERS),
        ensemble.StackingClassifier(VOTERS, cv=2),
        GibbsCommitteeClassifier(8, random_state=0),
        PerceptronCommitteeClassifier(8, random_state=0),
        AMPClassifier(random_state=0),
        EPClassifier(random_state=0),
    ],
    ids=lambda committee: type(committee).__name__,
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_any_ensemble_is_a_committee(committee):
    table = pd.DataFrame(X, columns=list("abcd"))
    committee.fit(table[::7], NAMES[::7])
    for strategy in (CommitteeDisagreement(), InformationGain()):
        assert strategy(committee, table, 3)[1][0] > 0.01
    with pytest.raises(ValueError, match="same order"):
        CommitteeDisagreement()(committee, table[list("dcba")])


def test_a_forest_takes_sparse_rows_and_gaps():
    gaps = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    for data in (sparse.csr_array(X), gaps):
        forest = ensemble.RandomForestClassifier(9, random_state=0).fit(data[::5], Y[::5])
        assert len(set(CommitteeDisagreement()(forest, data, 5)[0])) == 5


@pytest.mark.parametrize("measure", ["vote_entropy", "vote_balance", "kl"])
@pytest.mark.parametrize(
    "committee",
    [
        GibbsCommitteeClassifier(noise=0, fit_intercept=False, random_state=0),
        PerceptronCommitteeClassifier(fit_intercept=False, random_state=0),
    ],
    ids=["gibbs", "perceptrons"],
)
def test_a_unanimous_committee_asks_for_the_row_nearest_its_boundary(committee, measure):
    committee.fit([[1, 0.3], [1, -0.3], [-1, 0.2], [0.1, 1], [-0.1, 1]], [1, 1, 0, 1, 0])
    pool = np.array([[1, 0], [1, 1], [0.3, 1], [-1, 0.5]])
    assert (committee.sample_proba(pool).argmax(axis=2) == [1, 1, 1, 0]).all()
    assert CommitteeDisagreement(measure)(committee, pool)[0] == [2]


def test_a_member_with_one_class_still_votes():
    members = [
        ActiveLearner(GaussianNB(), None, X[rows], Y[rows] > 0) for rows in ([0], slice(None))
    ]
    scores = CommitteeDisagreement().scores(members, X)
    np.testing.assert_allclose(scores, np.log(2) * (Y > 0), atol=1e-8)
    assert (Y[CommitteeDisagreement(random_state=0)(members, X, 2)[0]] > 0).all()


def test_equal_members_warn():
    with pytest.warns(UserWarning, match="agree exactly"):
        CommitteeDisagreement()([GaussianNB().fit(X, Y)] * 5, X)


@pytest.mark.parametrize(
    ("strategy", "model", "message"),
    [
        (CommitteeDisagreement(), GaussianNB(), "neither sample_proba nor"),
        (CommitteeDisagreement(), OneVsRestClassifier(GaussianNB()), "needs a committee"),
        (InformationGain(), ensemble.GradientBoostingClassifier(n_estimators=2), "a committee"),
        (CommitteeDisagreement("votes"), ensemble.BaggingClassifier(), "measure must be"),
        (ALAMP(), GaussianNB(), "posterior variance"),
        (Margin("score"), GaussianNB(), "no decision_function"),
        (Margin("gap"), GaussianNB(), "on must be"),
        (Margin(), SVC(decision_function_shape="ovo"), "one score per class"),
        (Margin(), LinearRegression(), "predicts numbers"),
    ],
)
def test_an_unsuitable_model_is_named(strategy, model, message):
    with pytest.raises(ValueError, match=message):
        strategy(model.fit(X, Y), X)


def test_a_users_strategy_must_give_numbers():
    class Broken(Strategy):
        def score_rows(self, classifier, X):
            return np.full(len(X), np.nan)

    with pytest.raises(ValueError, match="one score that is a number"):
        Broken()(GaussianNB().fit(X, Y), X)
