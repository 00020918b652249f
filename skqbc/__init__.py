"""Bayesian active learning for scikit-learn."""

from skqbc._utils.errors import EmptyVersionSpaceError
from skqbc.estimators import AMPClassifier, EPClassifier
from skqbc.learning._learner import ActiveLearner

__all__ = ["AMPClassifier", "ActiveLearner", "EPClassifier", "EmptyVersionSpaceError"]
