"""Slips that new users make, and what they are told."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

from skqbc import (
    ActiveLearner,
    AMPClassifier,
    Campaign,
    EPClassifier,
    GibbsCommitteeClassifier,
    PerceptronCommitteeClassifier,
)
from skqbc.strategies import CommitteeDisagreement, Margin

TABLE = pd.DataFrame({"text": [f"word{i} filler" for i in range(12)]})
WORDS = make_pipeline(TfidfVectorizer(), EPClassifier())


@pytest.mark.parametrize(
    "call",
    [
        lambda: ActiveLearner(WORDS).query(TABLE, 2),
        lambda: ActiveLearner(WORDS).teach(TABLE, np.arange(12) % 2),
        lambda: Campaign(TABLE, learner=WORDS).ask(2),
    ],
)
def test_a_table_is_given_where_texts_are_expected(call):
    with pytest.raises(ValueError, match=r"TfidfVectorizer turned 12 rows into 1.*Series"):
        call()


def test_labels_come_in_another_order_than_their_rows():
    X, learner = pd.DataFrame({"x": [0.0, 1.0, 2.0]}, index=list("abc")), ActiveLearner()
    with pytest.warns(UserWarning, match="another order") as caught:
        learner.teach(X, pd.Series([0, 1, 1], index=list("cab")))
    assert caught[0].filename == __file__
    assert list(learner.y_training) == [0, 1, 1]


def test_a_campaign_is_told_labels_in_another_order_than_their_positions():
    campaign = Campaign(pd.DataFrame({"x": [0.0, 1.0, 2.0]}, index=list("abc")))
    with pytest.warns(UserWarning, match="another order") as caught:
        campaign.tell([2, 0], pd.Series([0, 1], index=list("ac")))
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (EPClassifier(kernel="nope"), "kernel"),
        (EPClassifier(fit_intercept="no"), "fit_intercept"),
        (AMPClassifier(flip_rate=10), "flip_rate"),
        (GibbsCommitteeClassifier(kernel="auto"), "kernel"),
        (GibbsCommitteeClassifier(noise=-1), "noise"),
        (PerceptronCommitteeClassifier(0), "n_members"),
    ],
)
def test_a_bad_setting_shows_before_any_label_is_paid_for(estimator, name):
    with pytest.raises(ValueError, match=name):
        estimator.query(np.eye(4))
    with pytest.raises(ValueError, match=name):
        Campaign(np.eye(4), learner=estimator).ask(2)
    with pytest.raises(ValueError, match=name):
        ActiveLearner(estimator).teach(np.eye(4), [0, 1, 0, 1])


@pytest.mark.parametrize("strategy", [Margin("nonsense"), CommitteeDisagreement("nonsense")])
def test_a_strategy_refuses_a_bad_setting_at_the_first_query(strategy):
    with pytest.raises(ValueError, match="nonsense"):
        ActiveLearner(query_strategy=strategy).query(np.eye(4))


def test_a_mask_is_given_for_positions():
    with pytest.raises(ValueError, match="flatnonzero") as caught:
        ActiveLearner().query(np.eye(500), exclude=np.zeros(500, bool))
    assert len(str(caught.value)) < 250


def test_labels_are_looked_up_by_index_label_in_place_of_position():
    X = pd.DataFrame({"x": [0.0, 1.0, 2.0, 3.0]}, index=[2, 3, 1, 0])
    y, positions = X["x"] > 1, [1, 3]
    with pytest.warns(UserWarning, match="iloc"):
        ActiveLearner().teach(X.iloc[positions], y[positions])
    with pytest.warns(UserWarning, match="iloc"):
        Campaign(X).tell(positions, y[positions])
    with warnings.catch_warnings(action="error"):
        for right in (y.iloc[positions], pd.Series([False, True])):
            ActiveLearner().teach(X.iloc[positions], right)
            Campaign(X).tell(positions, right)


@pytest.mark.parametrize("n_labels", [0, 10])
@pytest.mark.parametrize("bad", [12, 4999])
def test_a_row_that_cannot_be_read_is_named_and_can_be_left_out(n_labels, bad):
    X = np.random.default_rng(0).standard_normal((5000, 3))
    campaign = Campaign(X, random_state=0)
    X[bad, 1] = np.nan
    campaign.tell(range(n_labels), X[:n_labels, 0] > 0)
    with pytest.raises(ValueError, match=f"position {bad} cannot be used: Input X contains NaN"):
        campaign.ask(3)
    campaign.skip(bad)
    assert len(campaign.ask(3)) == 3


def test_no_row_is_blamed_for_a_fault_of_all():
    learner = ActiveLearner().fit(np.eye(3), [0, 1, 1])
    with pytest.raises(ValueError, match=r"^X has 4 features"):
        learner.query(np.eye(4))


@pytest.mark.parametrize(
    "store",
    [lambda texts: texts.convert_dtypes(dtype_backend="pyarrow"), lambda texts: pa.array(texts)],
)
def test_texts_are_held_by_arrow(store):
    texts, y = store(TABLE["text"]), np.arange(12) % 2
    assert ActiveLearner(WORDS).fit(texts, y).score(texts, y) >= 0.5


@pytest.mark.filterwarnings("error::FutureWarning")
def test_a_target_encoder_is_seeded_like_any_other_step():
    rng = np.random.default_rng(0)
    X, y = rng.integers(6, size=(60, 2)), rng.integers(2, size=60)
    pipeline = make_pipeline(TargetEncoder(), EPClassifier(kernel="linear"))
    first, again, other = (
        ActiveLearner(pipeline, random_state=seed).fit(X, y).predict_proba(X) for seed in (0, 0, 1)
    )
    assert (first == again).all()
    assert (first != other).any()
    assert pipeline[0].cv == 5


def test_an_error_estimate_says_when_only_one_class_has_been_seen():
    campaign = Campaign(np.eye(8))
    campaign.tell([0, 1], ["a", "a"])
    assert "only one class" in str(campaign.estimate_error())
    campaign.tell(2, "b")
    assert "only one class" not in str(campaign.estimate_error())
