"""Slips that new users make, and what they are told."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from skqbc import ActiveLearner, Campaign, EPClassifier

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


def test_a_mask_is_given_for_positions():
    with pytest.raises(ValueError, match="flatnonzero") as caught:
        ActiveLearner().query(np.eye(500), exclude=np.zeros(500, bool))
    assert len(str(caught.value)) < 250
