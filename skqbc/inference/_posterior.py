"""What every fitted model can say about new rows, however it was inferred."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from skqbc._utils.typing import Floats, Matrix
from skqbc.inference._likelihood import class_log_proba


class Posterior(ABC):
    """An immutable belief about latent scores: one score for two classes, else one per class.

    Methods take one chunk of checked float64 rows. No row's result depends on the other rows.
    """

    @abstractmethod
    def log_proba(self, X: Matrix) -> Floats:
        """Log probability of each class, of shape (rows, classes)."""

    @abstractmethod
    def mean_scores(self, X: Matrix) -> Floats:
        """Posterior mean of the scores, of shape (rows, scores)."""

    @abstractmethod
    def margin(self, X: Matrix) -> Floats:
        """|Mean score|, or the gap between the two leading ones, over its standard deviation."""

    @abstractmethod
    def member_scores(self, X: Matrix, n_members: int | None) -> Floats:
        """Scores of the same draws on every call, of shape (members, rows, scores)."""

    @abstractmethod
    def member_proba(self, X: Matrix, n_members: int | None) -> Floats:
        """Those draws' probabilities, of shape (members, rows, classes)."""

    def coefficients(self) -> tuple[Floats, Floats] | None:
        """Mean coefficients (scores, features) and intercepts (scores,), if the model is linear."""
        return None


def leading_gap(scores: Floats) -> Floats:
    """How far each row is from a change of prediction, in the units of its scores."""
    if scores.shape[1] == 1:
        return np.abs(scores[:, 0])
    leading = np.partition(scores, -2, axis=1)
    return leading[:, -1] - leading[:, -2]


def member_margin(scores: Floats) -> Floats:
    """`Posterior.margin` from draws of shape (members, rows, scores)."""
    if scores.shape[2] == 1:
        lead = scores[:, :, 0]
    else:
        second, first = np.argsort(scores.mean(axis=0), axis=1)[:, -2:].T
        rows = np.arange(scores.shape[1])
        lead = scores[:, rows, first] - scores[:, rows, second]
    return in_deviations(np.abs(lead.mean(axis=0)), lead.std(axis=0))


def in_deviations(gap: Floats, spread: Floats) -> Floats:
    # A row whose score no weights can move has nothing to teach.
    return np.divide(gap, spread, np.full(len(gap), np.inf), where=spread > 0)


def proba_given_scores(scores: Floats, noise_variance: float, flip_rate: float = 0.0) -> Floats:
    """Turn members' scores, of shape (members, rows, scores), into class probabilities."""
    flat = scores.reshape(-1, scores.shape[2])
    log_proba = class_log_proba(flat, noise_variance, flip_rate)
    return np.exp(log_proba).reshape(*scores.shape[:2], -1)


def prior_member_proba(
    X: Matrix, n_classes: int, n_members: int, rng: np.random.Generator
) -> Floats:
    """The votes of linear members that have seen no label, as probabilities."""
    n_scores = 1 if n_classes == 2 else n_classes
    scores = X @ rng.standard_normal((n_members * n_scores, X.shape[1])).T
    return proba_given_scores(scores.reshape(-1, n_members, n_scores).transpose(1, 0, 2), 0.0)
