"""The selection rules of Cui, Saglietti and Zdeborová (arXiv:1912.03927)."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skqbc._utils.labels import as_labels, check_same_kind
from skqbc._utils.typing import Floats, Ints, Labels, Rows
from skqbc.strategies._base import Strategy
from skqbc.strategies._model import HasScores, Model
from skqbc.strategies._pool import Pool
from skqbc.strategies._request import Request


class ALAMP(Strategy):
    """AL-AMP: label the row that comes nearest to halving the posterior's volume.

    A row's score is minus its mean latent score in posterior standard deviations. With more than
    two classes, the difference of the two leading scores takes its place. It works on AMP, EP and
    Gibbs posteriors.

    Parameters
    ----------
    batch, random_state
        As in `Strategy`.

    Examples
    --------
    >>> from skqbc import AMPClassifier
    >>> from skqbc.strategies import ALAMP
    >>> model = AMPClassifier(fit_intercept=False).fit([[1, 0], [-1, 0]], ["yes", "no"])
    >>> ALAMP()(model, [[0.2, 0], [0.5, 3], [-2, 1]])[0]
    array([1])
    """

    _seeks_boundary = True

    def score_rows(self, classifier: Any, X: Rows) -> Floats:
        if not isinstance(classifier, HasScores):
            raise ValueError(
                f"ALAMP needs the posterior variance of a score, which {type(classifier).__name__} "
                "lacks. Use one of skqbc's classifiers, or the Margin strategy."
            )
        return -classifier.latent_margin(X)


class LabelInformedALAMP(Strategy):
    """Pick the row whose known label the model finds least probable.

    That label shrinks the posterior's volume most, so this builds a small, informative subset of
    data that is already labelled. A row's score is the surprise of its label, in nats.

    Parameters
    ----------
    batch, random_state
        As in `Strategy`.

    Examples
    --------
    >>> from skqbc import AMPClassifier
    >>> from skqbc.strategies import LabelInformedALAMP
    >>> model = AMPClassifier(fit_intercept=False).fit([[1, 0], [-1, 0]], ["yes", "no"])
    >>> LabelInformedALAMP()(model, [[0, 1], [1, 1]], y_pool=["yes", "no"])[0]
    array([1])
    """

    def score_rows(self, classifier: Any, X: Rows, y: ArrayLike | None = None) -> Floats:
        if hasattr(classifier, "predict_log_proba"):
            with np.errstate(divide="ignore"):  # an impossible label is infinitely surprising
                log_proba = classifier.predict_log_proba(X)
        elif hasattr(classifier, "predict_proba"):
            log_proba = np.log(np.maximum(classifier.predict_proba(X), np.finfo(float).tiny))
        else:
            raise ValueError(
                f"LabelInformedALAMP needs predict_proba, which {type(classifier).__name__} "
                "lacks. Use one of skqbc's classifiers."
            )
        labels, classes = _check_pool_labels(y, len(log_proba)), np.asarray(classifier.classes_)
        check_same_kind(classes, labels)
        return -np.where(labels[:, None] == classes, log_proba, -np.inf).max(axis=1)

    def scores(self, model: Any, X_pool: Rows, y_pool: ArrayLike | None = None) -> Floats:
        """Return the surprise of each row's label in ``y_pool``."""
        model, pool = Model.of(model), Pool(X_pool)
        labels = _check_pool_labels(y_pool, pool.n_rows)
        return self._scores(model, pool, partial(self._surprise, model, labels))

    def __call__(
        self,
        model: Any,
        X_pool: Rows,
        n_instances: int = 1,
        *,
        y_pool: ArrayLike | None = None,
        exclude: ArrayLike = (),
        pending: ArrayLike = (),
        random_tie_break: bool = True,
    ) -> tuple[Ints, Floats]:
        """Choose rows as `Strategy` does, given ``y_pool``, the label of every row."""
        model, request = Model.of(model), Request.of(X_pool, n_instances, exclude, pending)
        labels = _check_pool_labels(y_pool, request.pool.n_rows)
        return self._choose(model, request, partial(self._surprise, model, labels))

    def _surprise(self, model: Model, labels: Labels, X: Rows, positions: Ints) -> Floats:
        return self.score_rows(model.classifier, X, labels[positions])


def _check_pool_labels(y_pool: ArrayLike | None, n_rows: int) -> Labels:
    if y_pool is None:
        raise ValueError(
            "LabelInformedALAMP needs the pool's labels: pass y_pool=. Without them use ALAMP."
        )
    labels = as_labels(y_pool)
    if len(labels) != n_rows:
        raise ValueError(f"y_pool has {len(labels)} labels for {n_rows} rows. Pass one per row.")
    return labels
