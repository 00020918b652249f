"""What the estimators whose posterior is a committee share."""

from __future__ import annotations

import copy
from collections.abc import Callable

from skqbc._utils.checks import check_count
from skqbc._utils.random import RandomState
from skqbc._utils.typing import Floats, Labels, Matrix, Rows
from skqbc.estimators._base import BayesianClassifier
from skqbc.estimators._members import LinearMembers, Members
from skqbc.inference._posterior import Posterior
from skqbc.strategies import CommitteeDisagreement, Strategy


class CommitteeClassifier(BayesianClassifier):
    """A classifier whose posterior is a committee."""

    n_members: int

    def _check_settings(self) -> None:
        super()._check_settings()
        check_count("n_members", self.n_members)

    def _per_member(self, compute: Callable[..., Floats], X: Rows, n_members: int | None) -> Floats:
        """If more members are asked for than were fitted, draw a larger committee from the seed."""
        members = getattr(self, "_posterior", None)
        n_asked = 0 if n_members is None else check_count("n_members", n_members)
        if isinstance(members, Members) and n_asked > members.n_members:
            larger = copy.copy(self)
            larger.n_members = n_asked
            larger._learn(self._X, self._y, previous=None)
            return larger._per_member(compute, X, None)
        return super()._per_member(compute, X, n_members)

    def _default_strategy(self, random_state: RandomState) -> Strategy:
        return CommitteeDisagreement(random_state=random_state)

    def _learn(self, X: Matrix, y: Labels, previous: Posterior | None) -> None:
        super()._learn(X, y, previous)
        members = self._posterior
        if isinstance(members, LinearMembers) and members.n_scores == 1:
            self.members_, self.member_intercepts_ = members.coef, members.intercept
