"""Bayesian active learning for scikit-learn."""

from skqbc._utils.errors import EmptyVersionSpaceError
from skqbc.estimators import (
    AMPClassifier,
    EPClassifier,
    GibbsCommitteeClassifier,
    PerceptronCommitteeClassifier,
)
from skqbc.learning._campaign import Campaign
from skqbc.learning._constructed import construct_queries
from skqbc.learning._error_estimate import ErrorEstimate
from skqbc.learning._fingerprint import PoolChangedError
from skqbc.learning._learner import ActiveLearner
from skqbc.learning._simulate import Simulation, simulate
from skqbc.learning._stopping import StopDecision
from skqbc.learning._store import CampaignFileError
from skqbc.learning._stream import QueryStream, StreamQuery

__all__ = [
    "AMPClassifier",
    "ActiveLearner",
    "Campaign",
    "CampaignFileError",
    "EPClassifier",
    "EmptyVersionSpaceError",
    "ErrorEstimate",
    "GibbsCommitteeClassifier",
    "PerceptronCommitteeClassifier",
    "PoolChangedError",
    "QueryStream",
    "Simulation",
    "StopDecision",
    "StreamQuery",
    "construct_queries",
    "simulate",
]
