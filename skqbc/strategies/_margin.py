"""Label the rows nearest to the decision boundary."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from skqbc._utils.checks import check_choice
from skqbc._utils.random import RandomState
from skqbc._utils.rows import row_chunks
from skqbc._utils.typing import Floats, Rows
from skqbc.inference._posterior import leading_gap
from skqbc.strategies._base import Strategy
from skqbc.strategies._members import voters_proba
from skqbc.strategies._model import Model

_JUDGED_ON = ("proba", "score")
_CELLS_IN_CACHE = 2**16


class Margin(Strategy):
    """Margin sampling, for any scikit-learn classifier.

    Parameters
    ----------
    on : {"proba", "score"}, default="proba"
        ``"proba"`` scores a row by one minus the gap between its two likeliest classes.
        ``"score"`` uses minus the size of its raw score, or of the gap between its two leading
        scores; it needs no variances, so it is the fastest. A classifier without probabilities
        is always judged by its scores.
    batch, random_state
        As in `Strategy`.

    Examples
    --------
    >>> from sklearn.svm import LinearSVC
    >>> from skqbc.strategies import Margin
    >>> model = LinearSVC().fit([[-2.0], [2.0]], ["no", "yes"])
    >>> Margin()(model, [[-1.5], [0.1], [3.0]])[0]
    array([1])
    """

    _seeks_boundary = True

    def __init__(
        self, on: str = "proba", *, batch: str = "diverse", random_state: RandomState = None
    ) -> None:
        super().__init__(batch=batch, random_state=random_state)
        self.on = on

    def score_rows(self, classifier: Any, X: Rows) -> Floats:
        on = check_choice("on", self.on, _JUDGED_ON)
        if on == "proba" and Model.of(classifier).members:
            return closeness(voters_proba(classifier, X).mean(axis=0))
        if on == "proba" and hasattr(classifier, "predict_proba"):
            return closeness(classifier.predict_proba(X))
        scores = raw_scores(classifier, X)
        return -leading_gap(scores.reshape(len(scores), -1))

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("on", self.on, _JUDGED_ON)


def closeness(proba: Floats) -> Floats:
    """One minus the gap between the two likeliest classes, exact where the first rounds to 1."""
    others = np.sort(proba, axis=1)[:, :-1]
    return others.sum(axis=1) + others[:, -1]


def raw_scores(classifier: Any, X: Rows) -> Floats:
    if getattr(classifier, "decision_function_shape", None) == "ovo":
        raise ValueError('Margin needs one score per class. Set decision_function_shape="ovr".')
    if (scores := _linear_scores(classifier, X)) is not None:
        return scores
    for method in ("latent_scores", "decision_function"):
        if hasattr(classifier, method):
            return getattr(classifier, method)(X)
    raise ValueError(
        f"{type(classifier).__name__} has no decision_function, so it has no raw scores. "
        'Use Margin(on="proba") with a classifier that has predict_proba.'
    )


def _linear_scores(classifier: Any, X: Rows) -> Floats | None:
    """Score plain numbers in one read. None leaves any other rows to the classifier's checks."""
    is_plain = (type(X) in (np.ndarray, np.memmap) or sparse.issparse(X)) and X.dtype.kind == "f"
    is_linear = hasattr(classifier, "latent_scores") and hasattr(classifier, "coef_")
    if not (is_plain and is_linear) or hasattr(classifier, "feature_names_in_"):
        return None
    weights = classifier.coef_.T
    if X.shape[1:] != weights.shape[:1]:
        return None
    # Single precision is widened for the product. In small blocks that copy stays in the cache.
    size = X.shape[0] if sparse.issparse(X) else max(1, _CELLS_IN_CACHE // X.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        blocks = row_chunks(X if sparse.issparse(X) else np.asarray(X), size)
        scores = np.concatenate([rows @ weights for _, rows in blocks]) + classifier.intercept_
    return scores if np.isfinite(scores).all() else None
