"""scikit-learn classifiers that carry a posterior. Import them from ``skqbc``."""

from skqbc.estimators._amp import AMPClassifier
from skqbc.estimators._ep import EPClassifier
from skqbc.estimators._gibbs import GibbsCommitteeClassifier
from skqbc.estimators._perceptron import PerceptronCommitteeClassifier

__all__ = [
    "AMPClassifier",
    "EPClassifier",
    "GibbsCommitteeClassifier",
    "PerceptronCommitteeClassifier",
]
