"""skqbc inside modAL as released, whose ``teach`` needs a scikit-learn before 1.8."""

import numpy as np
import pytest
import sklearn
from modAL.disagreement import vote_entropy_sampling
from modAL.models import ActiveLearner, Committee
from modAL.uncertainty import uncertainty_sampling
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from skqbc import (
    AMPClassifier,
    EPClassifier,
    GibbsCommitteeClassifier,
    PerceptronCommitteeClassifier,
)
from skqbc.strategies import ALAMP, CommitteeDisagreement, InformationGain, Margin

pytestmark = pytest.mark.skipif(
    tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 8),
    reason="released modAL cannot teach on scikit-learn 1.8 or later",
)

X, Y = load_breast_cancer(return_X_y=True)
X = scale(X)


def label(model, pool, y, sizes, **teaching):
    rest = np.arange(len(y))
    for size in sizes:
        positions, rows = model.query(pool[rest], n_instances=size)
        assert len(set(positions)) == size
        model.teach(rows, y[rest[positions]], **teaching)
        rest = np.delete(rest, positions)


@pytest.mark.parametrize(
    ("estimator", "strategy"),
    [
        (GibbsCommitteeClassifier(random_state=0), CommitteeDisagreement(random_state=0)),
        (PerceptronCommitteeClassifier(random_state=0), CommitteeDisagreement(random_state=0)),
        (AMPClassifier(random_state=0), ALAMP(random_state=0)),
        (EPClassifier(random_state=0), InformationGain(random_state=0)),
        (EPClassifier(random_state=0), uncertainty_sampling),
    ],
    ids=["gibbs", "perceptrons", "amp", "ep", "ep with modAL's strategy"],
)
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_matrix])
def test_a_learner_from_no_labels(estimator, strategy, wrap):
    learner = ActiveLearner(clone(estimator), strategy)
    label(learner, wrap(X), Y, [1, 2, 19, 6, 6, 6])
    assert learner.X_training.shape == (40, 30)
    assert learner.score(X, Y) > 0.9


def test_text_through_a_pipeline():
    texts = np.array([f"{'benign' if y else 'malignant'} case{i}" for i, y in enumerate(Y)])
    learner = ActiveLearner(
        make_pipeline(TfidfVectorizer(), EPClassifier()), Margin(random_state=0)
    )
    label(learner, texts, np.array(["no", "yes"])[Y], [1, 8, 4, 4])
    assert learner.predict(["benign", "malignant"]).tolist() == ["yes", "no"]


def test_our_estimators_in_a_committee():
    members = [ActiveLearner(GibbsCommitteeClassifier(1, random_state=i)) for i in range(5)]
    committee = Committee(members, vote_entropy_sampling)
    label(committee, X, Y, [22, 6, 6, 6])
    assert committee.score(X, Y) > 0.9


def test_our_strategy_on_a_committee():
    members = [
        ActiveLearner(LogisticRegression(), X_training=X[i::40], y_training=Y[i::40])
        for i in range(5)
    ]
    committee = Committee(members, CommitteeDisagreement(random_state=0))
    for _ in range(4):
        positions, rows = committee.query(X)
        assert committee.vote(rows).sum() in (2, 3)
        committee.teach(rows, Y[positions])
