"""Bayesian active learning for scikit-learn."""

from skqbc._utils.errors import EmptyVersionSpaceError

__all__ = ["EmptyVersionSpaceError"]
