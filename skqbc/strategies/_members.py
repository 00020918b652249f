"""Poll the members of any ensemble."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from skqbc._utils.typing import Floats, Labels, Rows
from skqbc.inference._posterior import leading_gap, member_margin
from skqbc.strategies._model import HasMembers, HasScores, Model


class Poll(NamedTuple):
    shares: Floats  # of the votes, (rows, classes)
    margin: Floats  # how far each row is from splitting the committee, in any unit


def poll(committee: Any, X: Rows) -> Poll:
    if isinstance(committee, HasScores):
        scores = committee.sample_scores(X)
        if scores.ndim == 3:
            return Poll(_shares(scores), member_margin(scores))
        second = np.count_nonzero(scores > 0, axis=0) / len(scores)
        return Poll(np.column_stack([1 - second, second]), member_margin(scores[:, :, None]))
    proba = member_proba(committee, X)
    margin = leading_gap(proba.mean(axis=0))
    voters = [] if isinstance(committee, HasMembers) else _voters(committee, X)
    if voters and all(_has_only_scores(voter) for voter, _ in voters):
        scores = [
            np.reshape(voter.decision_function(rows), (len(margin), -1)) for voter, rows in voters
        ]
        margin = np.mean([leading_gap(score) for score in scores], axis=0)
    return Poll(_shares(proba), margin)


def member_proba(committee: Any, X: Rows) -> Floats:
    """Return (members, rows, classes). A member without probabilities is sure of its vote."""
    if isinstance(committee, HasMembers):
        return committee.sample_proba(X)
    voters = _voters(committee, X)
    classes = np.unique(np.concatenate([voter.classes_ for voter, _ in voters]))
    proba = np.array([_proba(voter, rows, classes) for voter, rows in voters])
    if proba.shape[1] > 10 and (proba == proba[0]).all():
        warnings.warn(
            "All members of the committee agree exactly, so it cannot rank rows by disagreement. "
            "Train them on different resamples, or use GibbsCommitteeClassifier.",
            stacklevel=2,
        )
    return proba


def _voters(committee: Any, X: Rows) -> list[tuple[Any, Rows]]:
    """Pair each member with the rows as it expects them."""
    if members := Model.of(committee).members:
        return [(member.classifier, member.transform(X)) for member in members]
    voters = list(getattr(committee, "estimators_", ()))
    # One-against-the-rest classifiers also have estimators_, but each answers another question.
    splits_classes = type(committee).__module__ == "sklearn.multiclass"
    if not voters or splits_classes or not all(_is_voter(voter) for voter in voters):
        raise ValueError(
            f"This strategy needs a committee, but {type(committee).__name__} has neither "
            "sample_proba nor classifiers in estimators_. Use GibbsCommitteeClassifier, an "
            "ensemble such as BaggingClassifier, or the Margin strategy."
        )
    if hasattr(X, "columns") and not hasattr(voters[0], "feature_names_in_"):
        X = np.asarray(X)
    if hasattr(committee, "estimators_features_"):
        X = np.asarray(X) if isinstance(X, list | tuple) else X
        return [
            (v, X[:, used]) for v, used in zip(voters, committee.estimators_features_, strict=True)
        ]
    return [(voter, X) for voter in voters]


def _is_voter(member: Any) -> bool:
    return hasattr(member, "__sklearn_tags__") and is_classifier(member)


def _has_only_scores(voter: Any) -> bool:
    return hasattr(voter, "decision_function") and not hasattr(voter, "predict_proba")


def _proba(voter: Any, X: Rows, classes: Labels) -> Floats:
    if not hasattr(voter, "predict_proba"):
        return (voter.predict(X)[:, None] == classes).astype(float)
    return voter.predict_proba(X) @ (np.asarray(voter.classes_)[:, None] == classes)


def _shares(preferences: Floats) -> Floats:
    votes = preferences.argmax(axis=2)
    return np.column_stack([(votes == k).mean(axis=0) for k in range(preferences.shape[2])])
