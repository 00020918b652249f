"""Bayesian active learning for scikit-learn."""

from skqbc._utils.errors import EmptyVersionSpaceError
from skqbc.estimators import (
    AMPClassifier,
    EPClassifier,
    GibbsCommitteeClassifier,
    PerceptronCommitteeClassifier,
)
from skqbc.learning._learner import ActiveLearner
from skqbc.learning._simulate import simulate

__all__ = [
    "AMPClassifier",
    "ActiveLearner",
    "EPClassifier",
    "EmptyVersionSpaceError",
    "GibbsCommitteeClassifier",
    "PerceptronCommitteeClassifier",
    "simulate",
]
