"""scikit-learn classifiers that carry a posterior. Import them from ``skqbc``."""

from skqbc.estimators._amp import AMPClassifier
from skqbc.estimators._ep import EPClassifier

__all__ = ["AMPClassifier", "EPClassifier"]
