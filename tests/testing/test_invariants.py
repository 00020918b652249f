import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression

from skqbc import AMPClassifier, EPClassifier
from skqbc.samplers._geometry import unit
from skqbc.testing import check_estimator_invariants
from skqbc.testing._laws import rejection_sample


class RejectionCommittee(BaseEstimator):
    """Someone else's estimator, with one fault or none."""

    def __init__(self, n_members=2, fault=None, random_state=None):
        self.n_members, self.fault, self.random_state = n_members, fault, random_state

    def fit(self, X, y):
        self.X_, self.y_ = X, y
        rows, rng = X * (2 * y - 1)[:, None], np.random.default_rng(self.random_state)
        members = rejection_sample(
            rows[:1] if self.fault == "forgets" else rows, self.n_members, rng
        )
        pulls = {
            "long rows": unit(unit(rows).T @ (np.linalg.norm(rows, axis=1) ** 4)),
            "centre": members.mean(axis=0),
            "first member": unit(members[np.argmax(members @ rows[0])]),
            "axis": unit(members[np.argmax(np.abs(members[:, 0]))]),
        }
        if self.fault in pulls:
            moved = unit(members + 0.3 * pulls[self.fault])
            members = np.where((moved @ rows.T > 0).all(axis=1)[:, None], moved, members)
        self.members_ = 2 * members if self.fault == "long members" else members
        return self

    def partial_fit(self, X, y):
        self.fit(np.vstack([self.X_, X]), np.append(self.y_, y))
        if self.fault == "warm":
            self.members_ = unit(self.members_ + 0.3 * self.members_.mean(axis=0))
        return self


class OverconfidentEP(EPClassifier):
    def fit(self, X, y):
        self.log_evidence_ = 2 * super().fit(X, y).log_evidence_
        return self


class BackwardsEP(EPClassifier):
    def fit(self, X, y):
        self.log_evidence_ = -super().fit(X, y).log_evidence_
        return self


@pytest.mark.parametrize("estimator", [RejectionCommittee(), EPClassifier(), AMPClassifier()])
def test_sound_estimators_pass_and_are_left_as_they_were(estimator):
    before = dict(vars(estimator))
    assert check_estimator_invariants(estimator) is None
    assert vars(estimator) == before


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (RejectionCommittee(fault="forgets"), "contradicts a label"),
        (RejectionCommittee(fault="long members"), "unit length"),
        (RejectionCommittee(fault="first member"), "Reordering"),
        (RejectionCommittee(fault="long rows"), "Scaling"),
        (RejectionCommittee(fault="axis"), "Rotating"),
        (RejectionCommittee(fault="warm"), "partial_fit"),
        (RejectionCommittee(fault="centre"), "not uniform"),
        (OverconfidentEP(), "two labels of a query"),
        (BackwardsEP(), "grows the volume"),
        (LogisticRegression(), "no log_evidence_"),
    ],
)
def test_faults_are_caught_and_named(estimator, message):
    with pytest.raises(AssertionError, match=message):
        check_estimator_invariants(estimator)


def test_a_class_is_not_an_estimator():
    with pytest.raises(ValueError, match="must be a scikit-learn classifier"):
        check_estimator_invariants(EPClassifier)
