"""Slips that new users make, and what they are told."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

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
