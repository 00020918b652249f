"""Checks for anyone who writes a sampler of version spaces, or an estimator built on one."""

from skqbc.testing._invariants import check_estimator_invariants
from skqbc.testing._sampler import check_sampler
from skqbc.testing._strategies import version_spaces

__all__ = ["check_estimator_invariants", "check_sampler", "version_spaces"]
