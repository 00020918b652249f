"""Poll the members of any ensemble."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import validate_data

from skqbc._utils.labels import align_proba
from skqbc._utils.pipelines import tags_of
from skqbc._utils.typing import Floats, Labels, Rows
from skqbc.inference._posterior import leading_gap, member_margin
from skqbc.strategies._model import HasMembers, HasScores, Model

# On a handful of rows, members that differ may agree by chance.
_ROWS_TO_TELL_MEMBERS_APART = 10
_ANY_TABLE: dict[str, Any] = {"accept_sparse": "csr", "dtype": None, "ensure_all_finite": False}


class Poll(NamedTuple):
    shares: Floats  # of the votes, (rows, classes)
    margin: Floats  # how far each row is from splitting the committee, in any unit


def poll(committee: Any, X: Rows) -> Poll:
    """Count the votes on each row."""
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
        raw = [voter.decision_function(rows).reshape(len(margin), -1) for voter, rows in voters]
        margin = np.mean([leading_gap(member) for member in raw], axis=0)
    return Poll(_shares(proba), margin)


def member_proba(committee: Any, X: Rows) -> Floats:
    """Return (members, rows, classes). A member without probabilities is sure of its vote."""
    if isinstance(committee, HasMembers):
        return committee.sample_proba(X)
    proba = voters_proba(committee, X)
    if proba.shape[1] > _ROWS_TO_TELL_MEMBERS_APART and (proba == proba[0]).all():
        warn_of_equal_members()
    return proba


def voters_proba(committee: Any, X: Rows) -> Floats:
    """Return `member_proba` for whole models, with a column for each class that any one knows."""
    voters = _voters(committee, X)
    classes = np.unique(np.concatenate([voter.classes_ for voter, _ in voters]))
    return np.array([_proba(voter, rows, classes) for voter, rows in voters])


def warn_of_equal_members() -> None:
    warnings.warn(
        "All members of the committee agree exactly on these rows, so it cannot rank them by "
        "disagreement. Train the members on different resamples, or use GibbsCommitteeClassifier.",
        stacklevel=2,
    )


def _voters(committee: Any, X: Rows) -> list[tuple[Any, Rows]]:
    """Pair each member with the rows as it expects them."""
    if members := Model.of(committee).members:
        return [
            (m.classifier, m.transform(X)) if m.stand_in is None else (m.stand_in, X)
            for m in members
        ]
    voters = list(getattr(committee, "estimators_", ()))
    # One-against-the-rest classifiers also have estimators_, but each answers another question.
    splits_classes = type(committee).__module__ == "sklearn.multiclass"
    if not voters or splits_classes or not all(map(_is_voter, voters)):
        raise ValueError(
            f"This strategy needs a committee, but {type(committee).__name__} has neither "
            "sample_proba nor classifiers in estimators_. Use GibbsCommitteeClassifier, an "
            "ensemble such as BaggingClassifier, or the Margin strategy."
        )
    # Voting and stacking hand rows on as they are; forests, bagging and boosting make an array.
    if not hasattr(committee, "named_estimators_"):
        X = validate_data(committee, X, reset=False, **_ANY_TABLE)
    if hasattr(committee, "estimators_features_"):
        columns = committee.estimators_features_
        return [(voter, X[:, used]) for voter, used in zip(voters, columns, strict=True)]
    return [(voter, X) for voter in voters]


def _is_voter(member: Any) -> bool:
    return (tags := tags_of(member)) is not None and tags.estimator_type == "classifier"


def _has_only_scores(voter: Any) -> bool:
    return hasattr(voter, "decision_function") and not hasattr(voter, "predict_proba")


def _proba(voter: Any, X: Rows, classes: Labels) -> Floats:
    if not hasattr(voter, "predict_proba"):
        return (voter.predict(X)[:, None] == classes).astype(float)
    return align_proba(voter.predict_proba(X), voter.classes_, classes)


def _shares(preferences: Floats) -> Floats:
    votes = preferences.argmax(axis=2)
    return np.column_stack([(votes == k).mean(axis=0) for k in range(preferences.shape[2])])
